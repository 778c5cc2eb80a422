"""Run an export on some rows, in this process. Each gives its outputs as columns, the prediction first."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, one_line
from nearkin.data import Kind, Table
from nearkin.exporting._sql_steps import Query

Columns = Sequence[Any]
_TYPES = {Kind.NUMBER: "DOUBLE", Kind.CATEGORY: "TEXT", Kind.DATE: "TIMESTAMP"}


def run_onnx(graph: bytes, names: Sequence[str], rows: Table) -> Columns:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    inputs = {}
    for name, position, values in zip(names, rows.flat.tolist(), rows.dense().T):
        is_text = rows.schema.kind(position) is Kind.CATEGORY
        inputs[name] = (
            np.array([cell or "" for cell in rows.cells(position)], object) if is_text else values.copy()
        )
    return [column for output in session.run(None, inputs) for column in output.reshape(len(rows), -1).T]


def _stored(query: Query, rows: Table, others: Sequence[str]) -> tuple[str, Columns]:
    """The statement that makes a table for the rows, with dates as text; and the cells of its columns."""
    positions, schema = rows.flat.tolist(), rows.schema
    types = {schema.name(position): _TYPES[schema.kind(position)] for position in positions}
    cells = [
        [str(cell) if hasattr(cell, "year") else cell for cell in rows.cells(each)] for each in positions
    ]
    types |= {name: "TEXT" for name in others if name not in types}
    listed = ", ".join(f"{query.dialect.identifier(name)} {own}" for name, own in types.items())
    return f"CREATE TABLE data ({listed})", [*cells, *[[None] * len(rows)] * (len(types) - len(cells))]


def sqlite_has_logarithms() -> bool:
    with closing(sqlite3.connect(":memory:")) as database:
        return ("ENABLE_MATH_FUNCTIONS",) in database.execute("PRAGMA compile_options").fetchall()


def run_sqlite(query: Query, rows: Table, keep: Sequence[str]) -> Columns:
    statement, cells = _stored(query, rows, keep)
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(statement)
            database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(cells))})", zip(*cells))
            return [*zip(*database.execute(query.text("data")))][len(keep) :]
        except sqlite3.Error as error:
            raise _refusal(query, error) from None


def run_duckdb(query: Query, rows: Table, keep: Sequence[str]) -> Columns:
    import duckdb

    statement, cells = _stored(query, rows, keep)
    with duckdb.connect(config={"enable_external_access": False}) as database:
        try:
            database.execute(statement)
            database.execute(f"INSERT INTO data SELECT {', '.join(['UNNEST(?)'] * len(cells))}", cells)
            return [*zip(*database.execute(query.text("data")).fetchall())][len(keep) :]
        except duckdb.Error as error:
            raise _refusal(query, error) from None


def _refusal(query: Query, error: Exception) -> NearkinError:
    reason = one_line(str(error))[:200]
    return NearkinError(f"{query.dialect.title} cannot run the query ({reason}); export the model to ONNX")
