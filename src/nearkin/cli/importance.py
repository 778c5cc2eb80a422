"""nearkin importance"""

from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin import workflow
from nearkin._runtime import NearkinError, quoted
from nearkin.cli._arguments import load_for_file, read_options
from nearkin.cli._options import (
    FileOptions,
    Json,
    ModelArgument,
    NewArgument,
    NewTarget,
    Positive,
    Report,
    Seed,
)
from nearkin.cli._output import check_output, print_answer, write_report


def importance(
    model: ModelArgument,
    new: NewArgument,
    *,
    target: NewTarget = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="A metric of evaluate. [default: the model's own]")
    ] = None,
    positive: Positive = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Rank the columns by how much a model needs them, on rows with a target."""
    check_output(report, model, new)
    options = read_options(file)
    loaded = load_for_file(model, options)
    rows = workflow.read_new(loaded, new, options, target)
    if rows.y is None:
        name = (loaded.origin_ or {}).get("target")
        lacking = f"has no column {quoted(name)}" if name else "needs a target"
        raise NearkinError(f"{new} {lacking} to score the model by; name it with --target COLUMN")
    result = nk.importance(
        loaded, rows.rows, rows.y, metric=metric, positive=positive, sample_weight=rows.weights, seed=seed
    )
    print_answer(result.to_dict() if as_json else str(result))
    write_report(result, report, new, rows.target)
