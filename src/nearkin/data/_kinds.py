"""What a column holds, and how names and values are matched."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime.errors import NearkinError, unknown


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    IDENTIFIER = "identifier"
    OTHER = "other"


# The kinds that a table holds as one number a cell.
FLAT_KINDS = frozenset({Kind.NUMBER, Kind.CATEGORY, Kind.DATE})

KindOptions = Mapping[Any, str]

_FEWEST_ROWS_OF_IDENTIFIER = 10
_MOST_VALUES_OF_ANY_CATEGORY = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key)|id[\W_].*|index|idx|row|rowid|row[\W_]?(names?|num|number)|no\.?|nr\.?|#"
    r"|(serial|case|record|customer|patient|sample)([\W_]?(no\.?|nr\.?|number|id))?|unnamed(: \d+)?)"
    r"|.*[a-z]I[dD]"
)


def parse_kind(text: str) -> tuple[Kind, str | None]:
    """The kind in "category" or "date:%d/%m/%Y", and the date format if there is one."""
    name, _, date_format = str(text).partition(":")
    name = name.strip().lower()
    choices = [kind.value for kind in Kind if kind is not Kind.OTHER]
    if name not in choices or (date_format and name != Kind.DATE):
        raise unknown("kind", text, choices)
    return Kind(name), date_format or None


def infer_kind(column: pl.Series, name: str | None = None) -> Kind:
    """The kind of a typed column, judged on all its rows."""
    dtype = column.dtype
    if dtype.is_numeric():
        return Kind.IDENTIFIER if name is not None and _numbers_the_rows(column, name) else Kind.NUMBER
    if dtype in (pl.Boolean, pl.Null, pl.Duration, pl.Time):
        return Kind.NUMBER
    if dtype in (pl.Date, pl.Datetime):
        return Kind.DATE
    if dtype in (pl.Categorical, pl.Enum):
        return Kind.CATEGORY
    if dtype != pl.String:
        return Kind.OTHER
    values = column.drop_nulls()
    distinct = values.n_unique()
    if distinct == len(values) >= _FEWEST_ROWS_OF_IDENTIFIER:
        return Kind.IDENTIFIER if _IDENTIFIER_NAME.fullmatch(name or "") else Kind.TEXT
    return Kind.TEXT if distinct > max(_MOST_VALUES_OF_ANY_CATEGORY, len(values) / 2) else Kind.CATEGORY


def _numbers_the_rows(column: pl.Series, name: str) -> bool:
    # Timestamps and prices are distinct whole numbers too, so the name has to agree.
    if len(column) < _FEWEST_ROWS_OF_IDENTIFIER or not _IDENTIFIER_NAME.fullmatch(name):
        return False
    return column.n_unique() == len(column) and bool((column.drop_nulls() % 1 == 0).all())


def fold(text: str) -> str:
    """Text without the differences of case, outer spaces and accent encoding."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def as_text(value: object) -> str:
    """A value as a category's name: 3, 3.0 and "3" are the same category."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _loose(text: str) -> str:
    number = re.fullmatch(r"\+?(-?)0*(\d+?)(?:(\.\d*[1-9])0*|\.0*)?", text.strip())
    return "".join(number.groups("")) if number else fold(text)


def match(wanted: Iterable[str], known: Sequence[str]) -> list[int | None]:
    """Each wanted text's place in `known`: exactly, else the only one spelled alike ("yes", "01")."""
    exact = {text: place for place, text in enumerate(known)}
    wanted = list(wanted)
    if all(text in exact for text in wanted):
        return [exact[text] for text in wanted]
    alike: dict[str, int | None] = {}
    for place, key in enumerate(map(_loose, known)):
        alike[key] = None if key in alike else place
    return [exact[text] if text in exact else alike.get(_loose(text)) for text in wanted]


def locate(column: object, names: Sequence[str] | None, width: int) -> int:
    """The position of a column given by name or by position."""
    if isinstance(column, Integral):
        if not -width <= int(column) < width:
            raise NearkinError(f"there is no column {column}: positions run from 0 to {width - 1}")
        return int(column) % width
    if names is None:
        raise NearkinError(f"the data has no column names, so give a position in place of {column!r}")
    [position] = match([str(column)], names)
    if position is None:
        raise unknown("column", column, names)
    return position
