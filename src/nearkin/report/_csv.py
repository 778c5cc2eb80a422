"""CSV that a spreadsheet opens without running any of it."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from nearkin._runtime import counted, notify, one_line, quoted

_STARTS_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER_OR_SIGN = r"^[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?$"


def write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Text that would be a formula gets an apostrophe in front, with a notice."""
    escaped, example, is_terminal = 0, None, stream.isatty()
    for index, frame in enumerate(frames):
        for column in frame.select(pl.col(pl.String)):
            is_formula = column.str.contains(_STARTS_A_FORMULA) & ~column.str.contains(_NUMBER_OR_SIGN)
            if is_formula.any():
                escaped, example = escaped + int(is_formula.sum()), column.filter(is_formula)[0]
                column = ("'" + column).zip_with(is_formula, column).alias(column.name)
            frame = frame.with_columns(column.map_elements(one_line, pl.String) if is_terminal else column)
        stream.write(
            (frame.rename(one_line) if is_terminal else frame).write_csv(include_header=index == 0).encode()
        )
    if escaped:
        notify(
            f"put an apostrophe before {counted(escaped, 'value')} such as {quoted(example)}, "
            "so that a spreadsheet does not run them as formulas"
        )
