"""nearkin export"""

from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin.cli._options import Json, ModelArgument
from nearkin.cli._output import check_output, print_answer


def export(
    model: ModelArgument,
    *,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="A name that ends in .onnx or .sql.")
    ],
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="For SQL: duckdb (the default), sqlite or postgres.")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="For SQL: the table to read. The default is data.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="For SQL: copy these into the result: id,name or all."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a model as an ONNX graph or an SQL query, which runs without nearkin."""
    check_output(output, model)
    result = nk.export(nk.load(model), output, dialect=dialect, table=table, keep=keep or ())
    print_answer(result.to_dict() if as_json else str(result))
