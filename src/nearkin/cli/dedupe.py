"""nearkin dedupe"""

from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin.cli._listing import Distance, Files, Ignore, Threshold, deliver, parse_distance
from nearkin.cli._options import DataArgument, FileOptions, Json, TableOutput
from nearkin.cli._output import check_output


def dedupe(
    data: DataArgument,
    *,
    on: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Compare only these: a,b. [default: all but identifiers]"),
    ] = None,
    threshold: Threshold = None,
    ignore: Ignore = None,
    distance: Distance = None,
    output: TableOutput = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Group the rows that are the same thing, however they are written."""
    check_output(output, data)
    files = Files.read([data], file, ignore, on)
    [table] = files.tables
    result = nk.dedupe(
        table.rows,
        on=files.on,
        threshold=threshold,
        distance=parse_distance(distance),
        kinds=table.kinds,
    )
    deliver(result, [table], output, as_json)
