"""Rows of text cells, from a delimited file or a spreadsheet, to a typed frame."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from nearkin._runtime.errors import NearkinError, counted, notify, option
from nearkin.data._numbers import parse_numbers, without_gaps
from nearkin.readers._columns import typed_columns
from nearkin.readers._header import Record, column_names, find_header
from nearkin.readers._source import ReadOptions, check_cells

SAMPLE_ROWS = 1000
_CHUNK_CELLS = 1 << 20
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def frame_from_records(records: Iterable[Record], options: ReadOptions) -> pl.DataFrame:
    filled = (record for record in records if any(map(str.strip, record[1])))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        raise NearkinError("the file is empty; it needs a header and rows of data")
    header = find_header(sample, options)
    body = sample[header.body :]
    # Separators after the last column are optional.
    least = max(j + 1 for j, cell in enumerate(header.names or sample[header.body][1]) if cell.strip())
    columns, lines = _text_columns(chain(body, filled), header.width, least)
    given = header.names or [""] * header.width
    kept = [j for j, name in enumerate(given) if name or columns[j].null_count() < len(lines)]
    if header.names is None:
        kept = list(range(max(kept, default=0) + 1))
    names = column_names(header.names and [given[j] for j in kept], len(kept), options)
    columns = [columns[j].alias(name) for j, name in zip(kept, names)]
    if _ends_in_totals(columns):
        notify(f"left out the row of totals on line {lines[-1]}")
        columns = [column[:-1] for column in columns]
    return pl.DataFrame(typed_columns(columns, lines, options))


def _chunks(records: Iterator[Record], width: int, least: int, lines: list[int]) -> Iterator[list[str]]:
    cells: list[str] = []
    for line, row in records:
        if len(row) != width:
            if len(row) < least or any(map(str.strip, row[width:])):
                raise NearkinError(
                    f"line {line} has {counted(len(row), 'field')} but the table has {width}; correct the "
                    f"line, quote values that hold the separator, or name it, as in {option('separator', ';')}"
                )
            row = (row + [""] * width)[:width]
        cells += row
        lines.append(line)
        if len(cells) >= _CHUNK_CELLS:
            check_cells(len(lines), width)
            yield cells
            cells = []
    yield cells


def _text_columns(records: Iterator[Record], width: int, least: int) -> tuple[list[pl.Series], list[int]]:
    """Cells become Arrow text a chunk at a time: as Python strings they would take five times the room."""
    lines: list[int] = []
    parts: list[list[pl.Series]] = [[] for _ in range(width)]
    for chunk in _chunks(records, width, least, lines):
        rows = len(chunk) // width
        by_column = np.arange(len(chunk)).reshape(rows, width).T.ravel()
        cells = without_gaps(pl.Series(chunk, dtype=pl.String).str.normalize("NFC")).gather(by_column)
        for j, part in enumerate(parts):
            part.append(cells.slice(j * rows, rows))
    return [part[0] if len(part) == 1 else pl.concat(part) for part in parts], lines


def _ends_in_totals(columns: list[pl.Series]) -> bool:
    """The last row says "Total", alone in its column, and has an empty cell or a true sum."""
    if len(columns[0]) < 3:
        return False
    last = [column[-1] for column in columns]
    if not any(
        _TOTAL.fullmatch(cell or "") and (column == cell).sum() == 1 for cell, column in zip(last, columns)
    ):
        return False
    numbers = (parse_numbers(column).cast(pl.Float64).to_numpy() for column in columns)
    return None in last or any(np.isclose(np.nansum(values[:-1]), values[-1]) for values in numbers)
