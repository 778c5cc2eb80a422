"""Excel workbooks. Cells go through the same search for header and kinds as a text file's."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from nearkin._runtime.errors import NearkinError, listing, notify, option, quoted, unknown
from nearkin.data._kinds import as_text, match
from nearkin.readers._grid import read_grid
from nearkin.readers._source import MOST_BYTES, Contents, ReadOptions, check_cells, read_bytes

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def read_xlsx(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    data = read_bytes(path)
    try:
        _check_size(zipfile.ZipFile(data))
        data.seek(0)
        workbook = CalamineWorkbook.from_filelike(data)
        cells = _sheet_rows(workbook, options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise NearkinError(
            f"it is not a readable xlsx workbook ({error}); save it again from Excel"
        ) from None
    records = ((line, [_cell_text(cell) for cell in row]) for line, row in enumerate(cells, 1))
    return read_grid(lambda: records, replace(options, decimal=options.decimal or "."), None)


def _check_size(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise NearkinError(f"it unpacks to more than {MOST_BYTES >> 30} GiB; save it as Parquet")
    for name in archive.namelist():
        # A sheet is loaded as a full rectangle, so one stray far cell could take all memory.
        if name.startswith("xl/worksheets/") and (extent := _EXTENT.search(archive.open(name).read(4096))):
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(extent[1])))
            check_cells(int(extent[2]), columns)


def _sheet_rows(workbook: CalamineWorkbook, wanted: str | None) -> list[list[object]]:
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        [place] = match([wanted], names)
        if place is None:
            raise unknown("sheet", wanted, names)
        names = [names[place]]
    for index, name in enumerate(names):
        if rows := workbook.get_sheet_by_name(name).to_python(skip_empty_area=False):
            if others := names[index + 1 :]:
                notify(
                    f"read the sheet {quoted(name)}, not {listing(others)}; "
                    f"choose with {option('sheet', others[0])}"
                )
            return [list(row) for row in rows]
    return []


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()  # as Excel writes it in a CSV file
    return as_text(cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell)
