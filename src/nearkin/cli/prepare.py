"""nearkin prepare"""

import nearkin as nk
from nearkin import _runtime
from nearkin.cli._output import print_answer


def prepare() -> None:
    """Compile everything now, so that no later command waits.

    The code is kept in the folder that NUMBA_CACHE_DIR names, or else in your user cache folder.
    """
    nk.prepare()
    print_answer(f"All code is compiled for this machine, in {_runtime.cache_folder()}")
