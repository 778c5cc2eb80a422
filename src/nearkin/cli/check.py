"""nearkin check"""

from typing import Annotated

from typer import Exit, Option

import nearkin as nk
from nearkin import workflow
from nearkin._runtime import NearkinError
from nearkin.cli._arguments import load_for_file, read_options
from nearkin.cli._options import FileOptions, Json, ModelArgument, NewArgument, NewTarget, Report
from nearkin.cli._output import check_output, print_answer, write_report

_HAS_DRIFTED = 3


def check(
    model: ModelArgument,
    new: NewArgument,
    *,
    target: NewTarget = None,
    fails: Annotated[
        bool,
        Option("--fail-on-drift", help="Exit with status 3 if a column has drifted or the score has fallen."),
    ] = False,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Score a model on new rows, and list the columns that have drifted."""
    check_output(report, model, new)
    options = read_options(file)
    loaded = load_for_file(model, options)
    rows = workflow.read_new(loaded, new, options, target)
    result = nk.check(loaded, rows.rows, rows.y, sample_weight=rows.weights)
    print_answer(result.to_dict() if as_json else str(result))
    write_report(result, report, new, rows.target)
    if fails and (result.drift or result.is_worse):
        raise Exit(_HAS_DRIFTED)
    if fails and not result.has_summary:
        raise NearkinError(
            "--fail-on-drift needs a model with a summary of its training columns; train it again"
        )
