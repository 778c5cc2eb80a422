"""CSV that a spreadsheet opens without running any of it."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from nearkin._runtime import counted, notify, one_line, quoted
from nearkin.report._cells import as_plain_column

_STARTS_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER_OR_SIGN = r"^ *[+-]([.,]?\d[\d.,]*([eE][+-]?\d+|%)?)? *$"


def write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Text that would be a formula gets an apostrophe in front, with a notice."""
    escaped, example, is_terminal = 0, None, stream.isatty()

    def harmless(column: pl.Series) -> pl.Series:
        nonlocal escaped, example
        if column.dtype != pl.String:
            return column
        if (is_formula := column.str.contains(_STARTS_A_FORMULA)).any():
            is_formula &= ~column.str.contains(_NUMBER_OR_SIGN)
        if is_formula.any():
            escaped, example = escaped + int(is_formula.sum()), column.filter(is_formula)[0]
            column = ("'" + column).zip_with(is_formula, column).alias(column.name)
        return column.map_elements(one_line, pl.String) if is_terminal else column

    for index, frame in enumerate(frames):
        if index == 0:
            names = harmless(pl.Series(frame.columns))
            stream.write(
                pl.DataFrame([names.to_list()], orient="row").write_csv(include_header=False).encode()
            )
        columns = [harmless(as_plain_column(column)) for column in frame]
        stream.write(pl.DataFrame(columns).write_csv(include_header=False).encode())
    if escaped:
        notify(
            f"put an apostrophe before {counted(escaped, 'value')} such as {quoted(example)}, "
            "so that a spreadsheet does not run them as formulas"
        )
