"""Values as the names of categories, nodes and edges."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, quoted

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def as_text(value: object) -> str:
    """3, 3.0 and "3" are the same name."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def check_unicode(values: Iterable[object], what: str) -> None:
    """Python's strings may hold half of a character, which no file or frame can."""
    for value in values:
        if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
            raise NearkinError(
                f"the {what} {quoted(value)} is not valid Unicode (it has a lone surrogate); "
                "correct it, or decode its source with the right encoding"
            ) from None


def text_column(cells: list[str | None], name: str = "") -> pl.Series:
    try:
        return pl.Series(name, cells, pl.String)
    except UnicodeEncodeError:
        check_unicode(cells, "text")
        raise
