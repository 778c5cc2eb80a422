"""Write a table that comes in batches, in the format that a file's name asks for."""

import json
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nearkin._runtime import notify
from nearkin.data import to_jsonable
from nearkin.report._cells import as_plain_column
from nearkin.report._csv import write_csv

TableWriter = Callable[[Iterable[pl.DataFrame], BinaryIO], None]


def table_writer(path: str | None, as_json: bool = False) -> TableWriter:
    """CSV, unless the name ends in .tsv, .parquet or .xlsx."""
    suffix = "" if path is None else Path(path).suffix.lower()
    if as_json:
        return _write_json
    if suffix == ".xlsx":
        from nearkin.report._xlsx import write_xlsx  # which loads a library of its own

        return write_xlsx
    if suffix in (".xls", ".xlsm", ".ods"):
        notify(f"{path} is written as CSV; for a workbook, end its name in .xlsx")
    if suffix in (".parquet", ".parq", ".pq"):
        return _write_parquet
    return partial(write_csv, separator="\t" if suffix == ".tsv" else ",")


def _write_json(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """A list with an object for each row."""
    for index, frame in enumerate(frames):
        stream.write(b",\n" if index else b"[\n")
        stream.write(",\n".join(json.dumps(to_jsonable(row)) for row in frame.iter_rows(named=True)).encode())
    stream.write(b"\n]\n")


def _write_parquet(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Polars cannot add to a file, so each batch gets one of its own, and those are joined."""
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for index, frame in enumerate(frames):
            parts.append(Path(folder, f"{index}.parquet"))
            columns = [as_plain_column(each) if each.dtype == pl.Object else each for each in frame]
            pl.DataFrame(columns).write_parquet(parts[-1], compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False, low_memory=True).sink_parquet(stream, row_group_size=50_000)
