"""nearkin match"""

from typing import Annotated

from typer import Argument, Option

import nearkin as nk
from nearkin.cli._listing import Distance, Files, Ignore, Threshold, deliver, parse_distance
from nearkin.cli._options import FileOptions, Json, TableOutput
from nearkin.cli._output import check_output


def match(
    first: Annotated[str, Argument(metavar="A", help="The rows to find matches for.")],
    second: Annotated[str, Argument(metavar="B", help="The rows to choose from.")],
    *,
    on: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Compare only these: city,name=title. [default: all shared]"),
    ] = None,
    one_to_one: Annotated[bool, Option("--one-to-one", help="Use each row of B at most once.")] = False,
    threshold: Threshold = None,
    ignore: Ignore = None,
    distance: Distance = None,
    output: TableOutput = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Find the row of B that is the same thing as each row of A."""
    check_output(output, first, second)
    files = Files.read([first, second], file, ignore, on)
    A, B = tables = files.tables
    result = nk.match(
        A.rows,
        B.rows,
        on=files.on,
        one_to_one=one_to_one,
        threshold=threshold,
        distance=parse_distance(distance),
        kinds=B.kinds | A.kinds,
    )
    deliver(result, tables, output, as_json)
