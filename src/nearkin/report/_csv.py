"""CSV that a spreadsheet opens without running any of it."""

import io
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from nearkin._runtime import counted, notify, one_line, quoted
from nearkin.report._cells import as_plain_column

_STARTS_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER_OR_SIGN = r"^ *[+-]([.,]?\d[\d.,]*([eE][+-]?\d+|%)?)? *$"


def write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO, separator: str) -> None:
    """Text that would be a formula gets an apostrophe in front, with a notice."""
    escaped, example, is_terminal = 0, None, stream.isatty()

    def harmless(column: pl.Series) -> pl.Series:
        nonlocal escaped, example
        if column.dtype != pl.String:
            return column
        if (is_formula := _formulas(column)) is not None:
            escaped, example = escaped + int(is_formula.sum()), column.filter(is_formula)[0]
            column = ("'" + column).zip_with(is_formula, column).alias(column.name)
        return column.map_elements(one_line, pl.String) if is_terminal else column

    for index, frame in enumerate(frames):
        if index == 0:
            _write_rows(
                pl.DataFrame([harmless(pl.Series(frame.columns)).to_list()], orient="row"), stream, separator
            )
        _write_rows(pl.DataFrame([harmless(as_plain_column(column)) for column in frame]), stream, separator)
    if escaped:
        notify(
            f"put an apostrophe before {counted(escaped, 'value')} such as {quoted(example)}, "
            "so that a spreadsheet does not run them as formulas"
        )


def _formulas(column: pl.Series) -> pl.Series | None:
    """None if it has none, which the range of most columns shows at once."""
    first, last = str(column.min()), str(column.max())
    if (first >= "0" and last < "=") or (first >= "A" and last < "\x80"):
        return None
    if (is_formula := column.str.contains(_STARTS_A_FORMULA)).any():
        is_formula &= ~column.str.contains(_NUMBER_OR_SIGN)
    return is_formula if is_formula.any() else None


def _write_rows(frame: pl.DataFrame, stream: BinaryIO, separator: str) -> None:
    """Through a buffer, so that a closed pipe or a full disk raises Python's own error."""
    frame.write_csv(buffer := io.BytesIO(), include_header=False, separator=separator)
    stream.write(buffer.getbuffer())
