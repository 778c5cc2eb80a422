"""nearkin similar"""

from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin.cli._listing import Distance, Files, Ignore, deliver, parse_distance
from nearkin.cli._options import DataArgument, FileOptions, Json, TableOutput
from nearkin.cli._output import check_output


def similar(
    data: DataArgument,
    *,
    row: Annotated[
        int | None, Option(min=1, metavar="N", help="The row to ask about. [default: each]")
    ] = None,
    to: Annotated[str | None, Option(metavar="NEW", help="Ask about the rows of this file.")] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many to find for each.")] = 5,
    target: Annotated[
        str | None,
        Option("--target", "-c", metavar="COLUMN", help="Weigh the columns by what they tell of it."),
    ] = None,
    ignore: Ignore = None,
    distance: Distance = None,
    output: TableOutput = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Find the rows that are most like a row, and say in which columns."""
    check_output(output, data, to)
    searched, *new = Files.read([data, *filter(None, [to])], file, ignore, target=target).tables
    result = nk.similar(
        searched.rows,
        searched.y,
        row=None if row is None else row - 1,
        to=new[0].rows if new else None,
        top=top,
        distance=parse_distance(distance),
        kinds=searched.kinds,
    )
    deliver(result, [*(new or [searched]), searched], output, as_json)
