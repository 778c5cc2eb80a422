"""nearkin predict"""

import sys
from contextlib import nullcontext
from typing import Annotated

from typer import Option

from nearkin import report, workflow
from nearkin._runtime import atomic_write
from nearkin.cli._arguments import load_for_file, read_options
from nearkin.cli._options import FileOptions, Json, ModelArgument, NewArgument, Positive, TableOutput
from nearkin.cli._output import check_output


def predict(
    model: ModelArgument,
    new: NewArgument,
    *,
    output: TableOutput = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Copy these into the output: id,name or all.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Only the N rows likeliest to be positive, or highest.")
    ] = None,
    reasons: Annotated[
        int, Option(min=0, max=100, metavar="N", help="Add each row's N largest reasons.")
    ] = 0,
    positive: Positive = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Predict new rows, as CSV with probabilities."""
    check_output(output, model, new)
    options = read_options(file)
    frames = workflow.predict_file(
        load_for_file(model, options), new, options, keep or (), top, reasons, positive
    )
    with nullcontext(sys.stdout.buffer) if output is None else atomic_write(output) as stream:
        report.table_writer(output, as_json)(frames, stream)
