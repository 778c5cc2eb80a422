"""nearkin explain"""

from typing import Annotated

from typer import Option

from nearkin import report, workflow
from nearkin.cli._arguments import load_for_file, read_options
from nearkin.cli._options import FileOptions, Json, ModelArgument, NewArgument
from nearkin.cli._output import print_answer


def explain(
    model: ModelArgument,
    new: NewArgument,
    *,
    row: Annotated[int, Option(min=1, metavar="N", help="Which row, counted from 1.")] = 1,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Show why a model decides one row as it does."""
    options = read_options(file)
    why = workflow.explain_row(load_for_file(model, options), new, options, row - 1)
    print_answer({"row": row} | why.to_dict() if as_json else f"Row {row}: {report.explanation_text(why)}")
