"""Make the contents of an export, and check them where a runtime is installed."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

from nearkin._runtime import NearkinError, announce, notify, quietly
from nearkin.exporting._agreement import largest_difference
from nearkin.exporting._description import Description
from nearkin.exporting._runtimes import run_duckdb, run_onnx, run_sqlite, sqlite_has_logarithms
from nearkin.exporting._trial_rows import ROWS, trial_rows

# The bytes of a query.
_SLOW_TO_COMPILE, _SLOW_TO_CHECK = 100_000, 1_000_000


class Contents(NamedTuple):
    """`inputs` names each of the description's columns. Without a `runtime`, nothing was checked."""

    data: bytes
    inputs: list[str]
    outputs: list[str]
    runtime: str | None = None
    rows: int = 0
    difference: float | None = None


def as_onnx(model: Any, description: Description) -> Contents:
    if find_spec("onnx") is None:
        raise NearkinError("writing ONNX needs the onnx library; install nearkin with its extra [onnx]")
    from nearkin.exporting._onnx import input_names, onnx_bytes

    names = input_names(description)
    made = onnx_bytes(description, names), names, list(description.outputs)
    if find_spec("onnxruntime") is None:
        notify("the graph was not checked, since onnxruntime is not installed")
        return Contents(*made)
    rows, runtime = trial_rows(description), "ONNX Runtime"
    found = run_onnx(made[0], names, rows)
    return Contents(*made, runtime, ROWS, largest_difference(model, description, rows, found, runtime))


def as_sql(model: Any, description: Description, dialect: str, table: str, keep: Sequence[str]) -> Contents:
    """Without the dialect's own database, the same steps are checked in SQLite. No server is asked."""
    from nearkin.exporting._dialects import DIALECTS
    from nearkin.exporting._sql import output_names, sql_query

    query = sql_query(description, DIALECTS[dialect], keep)
    names = [column.name for column in description.columns]
    made = query.text(table).encode(), names, [*keep, *output_names(description)]
    if dialect == "postgres" and len(made[0]) > _SLOW_TO_COMPILE:
        notify("run SET jit = off before this query, or PostgreSQL may spend minutes compiling it")
    run = run_duckdb if dialect == "duckdb" and find_spec("duckdb") else run_sqlite
    if run is run_sqlite and not sqlite_has_logarithms():
        notify("the query was not checked, since this Python's SQLite has no mathematical functions")
        return Contents(*made)
    if run is run_sqlite and dialect != "sqlite":
        try:
            with quietly():
                query = sql_query(description, DIALECTS["sqlite"], keep)
        except NearkinError as reason:
            notify(f"the query was not checked, since {str(reason).partition(';')[0]}")
            return Contents(*made)
    rows, runtime = trial_rows(description), query.dialect.title
    if len(made[0]) > _SLOW_TO_CHECK:
        announce(f"The query has {len(made[0]) / 1e6:.1f} MB, so {runtime} takes a while to check it.")
    return Contents(
        *made, runtime, ROWS, largest_difference(model, description, rows, run(query, rows, keep), runtime)
    )
