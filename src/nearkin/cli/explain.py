"""nearkin explain"""

from typing import Annotated

from typer import Option

from nearkin.cli._options import FileOptions, Json, ModelArgument, NewArgument
from nearkin.cli._output import print_json, print_text


def explain(
    model: ModelArgument,
    new: NewArgument,
    *,
    row: Annotated[int, Option(min=1, metavar="N", help="Which row, counted from 1.")] = 1,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Show why a model decides one row as it does."""
    import nearkin as nk
    from nearkin.cli._data import read_options
    from nearkin.report import explanation_text
    from nearkin.workflow import explain_row

    explanation = explain_row(nk.load(model), new, read_options(file), row - 1)
    if as_json:
        print_json({"row": row} | explanation.to_dict())
    else:
        print_text(f"Row {row}: {explanation_text(explanation)}")
