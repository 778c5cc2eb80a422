"""nearkin audit"""

from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin.cli._arguments import TrainingData
from nearkin.cli._listing import Distance, Ignore, deliver, parse_distance
from nearkin.cli._options import DataArgument, FileOptions, Json, Seed, TableOutput, TargetOptions
from nearkin.cli._output import check_output


def audit(
    data: DataArgument,
    *,
    target: Annotated[
        str | None, Option("--target", "-c", metavar="COLUMN", help="The labels. [default: the last]")
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="classification or regression.")] = None,
    ignore: Ignore = None,
    distance: Distance = None,
    seed: Seed = 0,
    output: TableOutput = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """List the labels that are probably wrong, and the rows that are unlike all others."""
    check_output(output, data)
    given = TrainingData.read(data, file, TargetOptions(target, task, ignore), wants_copies=True)
    table = given.dataset
    result = nk.audit(
        table.rows, table.y, distance=parse_distance(distance), task=given.task, kinds=table.kinds, seed=seed
    )
    deliver(result, [table], output, as_json)
