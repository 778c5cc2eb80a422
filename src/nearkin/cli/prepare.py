"""nearkin prepare"""

import nearkin as nk
from nearkin.cli._output import print_answer


def prepare() -> None:
    """Compile everything now, so that no later command waits."""
    nk.prepare()
    print_answer("All code is compiled for this machine.")
