"""nearkin show"""

from nearkin.cli._options import Json, ModelArgument
from nearkin.cli._output import print_json, print_text


def show(model: ModelArgument, *, as_json: Json = False) -> None:
    """Print a saved model: its tree, rules or coefficients."""
    import nearkin as nk
    from nearkin.report import model_fields, model_text

    loaded = nk.load(model)
    if as_json:
        print_json(model_fields(loaded) | {"text": str(loaded)})
    else:
        print_text(model_text(loaded))
