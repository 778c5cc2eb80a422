"""nearkin audit"""

import nearkin as nk
from nearkin._runtime import NearkinError
from nearkin.cli._arguments import TrainingData
from nearkin.cli._listing import Distance, deliver, parse_distance
from nearkin.cli._options import DataArgument, FileOptions, Json, Seed, TableOutput, TargetOptions
from nearkin.cli._output import check_output


def audit(
    data: DataArgument,
    *,
    target: TargetOptions,
    distance: Distance = None,
    seed: Seed = 0,
    output: TableOutput = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """List the labels that are probably wrong, and the rows that are unlike all others."""
    check_output(output, data)
    if target.drop_duplicates:
        raise NearkinError("an audit reports the file's own row numbers; leave out --drop-duplicates")
    given = TrainingData.read(data, file, target, wants_copies=True)
    table = given.dataset
    result = nk.audit(
        table.rows, table.y, distance=parse_distance(distance), task=given.task, kinds=table.kinds, seed=seed
    )
    deliver(result, [table], output, as_json)
