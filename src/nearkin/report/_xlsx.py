"""An Excel workbook in which text stays text."""

import datetime
import functools
import math
import tempfile
from collections.abc import Iterable
from typing import Any, BinaryIO

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from nearkin._runtime import NearkinError, quoted
from nearkin.report._cells import as_plain_column

# Excel's own limits. It keeps 15 digits of a number, and has no dates before March 1900.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_FIRST_DAY = datetime.date(1900, 3, 1)
_PLAIN_NUMBER = r"^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d+)$"
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}
_NARROWEST, _WIDEST = 10, 60


def write_xlsx(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """A column of text becomes numbers or dates only if Excel then shows every cell as it was written."""
    table = _whole(frames)
    columns = [_within_limits(_typed(as_plain_column(column))) for column in table]
    are_numbers = [*map(_holds_numbers, columns)]
    with tempfile.TemporaryDirectory() as folder:
        book = Workbook(stream, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet, bold = book.add_worksheet("predictions"), book.add_format({"bold": True})
        shown_as = functools.cache(lambda pattern: book.add_format({"num_format": pattern}))
        sheet.freeze_panes(1, 0)
        for place, column in enumerate(columns):
            first = [] if column.dtype.is_float() else column.head(1000).drop_nulls().to_list()
            longest = max(_NARROWEST, *(len(str(each)) for each in [column.name, *first]))
            sheet.set_column(place, place, min(longest, _WIDEST) + 2)
            _write_text(sheet, 0, place, column.name[:_MOST_CHARACTERS], bold)
        for row, cells in enumerate(pl.DataFrame(columns).iter_rows(), 1):
            for place, cell in enumerate(cells):
                if cell is None or cell == "":
                    continue
                if are_numbers[place]:
                    decimals = len(cell.partition(".")[2])
                    sheet.write_number(
                        row, place, float(cell), shown_as("0." + "0" * decimals if decimals else "0")
                    )
                elif type(cell) in _DATE_FORMATS:
                    sheet.write_datetime(row, place, cell, shown_as(_DATE_FORMATS[type(cell)]))
                elif isinstance(cell, bool) or (isinstance(cell, int | float) and math.isfinite(cell)):
                    sheet.write(row, place, cell)
                else:
                    _write_text(sheet, row, place, str(cell))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _whole(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    parts, rows = [], 1
    for frame in frames:
        parts.append(frame)
        rows += len(frame)
        if rows > _MOST_ROWS or frame.width > _MOST_COLUMNS:
            raise NearkinError(
                f"an Excel sheet holds at most {_MOST_ROWS - 1:,} rows and {_MOST_COLUMNS:,} columns; "
                "write a .csv or .parquet file, or only the first rows with --top"
            )
    return pl.concat(parts, how="vertical_relaxed")


def _typed(column: pl.Series) -> pl.Series:
    """Text as dates or flags, if each cell is written just as Excel will show it."""
    if column.dtype != pl.String or not len(cells := column.filter(column != "")):
        return column
    if cells.is_in(["TRUE", "FALSE"]).all():
        return column.replace_strict({"TRUE": True, "FALSE": False}, default=None)
    for dtype, layout in ((pl.Date, "%Y-%m-%d"), (pl.Datetime, "%Y-%m-%d %H:%M:%S")):
        dates = column.str.strptime(dtype, layout, strict=False)
        if (
            dates.drop_nulls().dt.to_string(layout).equals(cells)
            and not (dates.cast(pl.Date) < _FIRST_DAY).any()
        ):
            return dates
    return column


def _within_limits(column: pl.Series) -> pl.Series:
    """As text, if Excel could not hold its values as they are."""
    dtype = column.dtype
    if dtype.is_integer() or dtype == pl.Decimal:
        return column.cast(pl.String)
    if dtype in (pl.Date, pl.Datetime):
        is_early = (column.cast(pl.Date) < _FIRST_DAY).any()
        return column.cast(pl.String) if is_early or getattr(dtype, "time_zone", None) else column
    if dtype == pl.String and (column.str.len_chars() > _MOST_CHARACTERS).any():
        raise NearkinError(
            f"column {quoted(column.name)} has a text of more than {_MOST_CHARACTERS:,} characters, which an "
            "Excel cell cannot hold; write a .csv or .parquet file"
        )
    return column


def _holds_numbers(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    cells = column.filter(column != "")
    is_short = cells.str.count_matches(r"\d") <= _MOST_DIGITS
    return bool((cells.str.contains(_PLAIN_NUMBER) & is_short).all())


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any = None) -> None:
    # XlsxWriter would take such a text for markup of its own, and copy it into the file unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, place, text, style)
