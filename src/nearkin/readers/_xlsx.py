"""Excel workbooks. Cells go through the same search for header and kinds as a text file's."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from nearkin._runtime import NearkinError, listing, notify, option, quietly, quoted, unknown
from nearkin.data import as_text, match_names
from nearkin.readers._header import Record, find_header, numbered_rows
from nearkin.readers._source import MAX_BYTES, Contents, ReadOptions, read_bytes
from nearkin.readers._text_table import SAMPLE_ROWS, read_text_table

MAX_SHEET_CELLS = 1 << 26

# The row and column of its first cell and of its last.
Area = tuple[tuple[int, int], tuple[int, int]]

# zipfile raises RuntimeError for a password, and NotImplementedError, one of its kind, for a strange method.
_DAMAGED = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_FILLED_CELL = re.compile(rb"""c (?:[^<>]{0,99} )??r=["']([A-Z]{1,9})(\d{1,12})["'][^<>/]{0,99}>""")


def read_xlsx(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    data = read_bytes(path)
    try:
        _check_size(zipfile.ZipFile(data))
        data.seek(0)
        workbook = CalamineWorkbook.from_filelike(data)
        cells, merged = _sheet_rows(workbook, options.sheet)
    except NearkinError:
        raise
    except _DAMAGED as error:
        raise NearkinError(
            f"it is not a readable xlsx workbook ({error}); save it again from Excel"
        ) from None
    decimal = options.decimal or "."  # for numbers that were typed as text

    def records() -> Iterator[Record]:
        return numbered_rows([_cell_text(cell, decimal) for cell in row] for row in cells)

    if merged and cells:
        _fill_merged(cells, merged, records, options)
    return read_text_table(records, replace(options, decimal=decimal), None)


def _fill_merged(
    cells: list[list[object]],
    merged: list[Area],
    records: Callable[[], Iterator[Record]],
    options: ReadOptions,
) -> None:
    """Give each cell of a merged area its value. One that spans a title or a note stays a single cell."""
    height, width = len(cells), len(cells[0])
    areas = [
        (range(top, min(bottom + 1, height)), range(left, min(right + 1, width)))
        for (top, left), (bottom, right) in merged
    ]
    areas = [(rows, columns) for rows, columns in areas if rows and columns]
    if sum(len(rows) * len(columns) for rows, columns in areas) > height * width:
        raise NearkinError("its merged cells overlap; save it again from Excel")
    used = {j for row in cells[:SAMPLE_ROWS] for j, cell in enumerate(row) if cell != ""}
    areas = [(rows, columns) for rows, columns in areas if not used <= set(columns)]
    for rows, columns in areas:
        for row in rows:
            cells[row][columns[0]] = cells[rows[0]][columns[0]]
    sample = list(islice((record for record in records() if record[1]), SAMPLE_ROWS))
    if not sample:
        return
    with quietly():
        last_above = find_header(sample, options).last_line
    for rows, columns in areas:
        for row in rows if rows[0] >= last_above else ():
            cells[row][columns[0] : columns[-1] + 1] = [cells[row][columns[0]]] * len(columns)


def _check_size(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise NearkinError(f"it unpacks to more than {MAX_BYTES >> 30} GiB; save it as Parquet")
    for name in archive.namelist():
        if name.endswith(".xml"):
            with archive.open(name) as part:
                letters, row = _extent(part)
            # A sheet is loaded as a full rectangle, so one stray far cell could take all memory.
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            if row * columns > MAX_SHEET_CELLS:
                raise NearkinError(
                    f"a sheet reaches to {letters.decode()}{row}, past the limit of {MAX_SHEET_CELLS:,} "
                    "cells; delete stray cells, or save the table as CSV"
                )


def _extent(part: IO[bytes]) -> tuple[bytes, int]:
    """The last column and row with a value. A sheet's stated size counts cells that are only formatted."""
    columns, last_row, tail = {b""}, 0, b""
    while chunk := part.read(1 << 22):
        if cells := _FILLED_CELL.findall(tail + chunk):
            letters, rows = zip(*cells)
            columns.update(letters)
            last_row = max(last_row, *map(int, rows))
        tail = chunk[-256:]
    return max(columns, key=lambda letters: (len(letters), letters)), last_row


def _sheet_rows(workbook: CalamineWorkbook, wanted: str | None) -> tuple[list[list[object]], list[Area]]:
    """The cells of the sheet, and its merged areas."""
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        [place] = match_names([wanted], names)
        if place is None:
            raise unknown("sheet", wanted, names)
        names = [names[place]]
    chosen: tuple[str, list[Any], list[Area]] | None = None
    for name in names:
        sheet = workbook.get_sheet_by_name(name)
        rows = sheet.to_python(skip_empty_area=False)
        # A sheet of notes has one cell a row, and gives way to a later table.
        is_table = any(len(row) - row.count("") > 1 for row in rows)
        chosen = (name, rows, sheet.merged_cell_ranges or []) if is_table or (rows and not chosen) else chosen
        if is_table:
            break
    if chosen is None:
        return [], []
    if others := [name for name in names if name != chosen[0]]:
        notify(
            f"read the sheet {quoted(chosen[0])}, not {listing(others)}; "
            f"choose with {option('sheet', others[0])}"
        )
    return chosen[1:]


def _cell_text(cell: object, decimal: str) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()  # as Excel writes it in a CSV file
    cell = cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell
    return as_text(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
