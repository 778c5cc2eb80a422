"""nearkin show"""

import nearkin as nk
from nearkin import report
from nearkin.cli._options import Json, ModelArgument
from nearkin.cli._output import print_answer


def show(model: ModelArgument, *, as_json: Json = False) -> None:
    """Print a saved model: its tree, rules or coefficients."""
    loaded = nk.load(model)
    print_answer(
        report.model_fields(loaded) | {"text": str(loaded)} if as_json else report.model_text(loaded)
    )
