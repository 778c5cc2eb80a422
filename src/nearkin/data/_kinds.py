"""What a column holds, and how names and values are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from enum import StrEnum
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, unknown
from nearkin.data._graph import Graph, is_networkx
from nearkin.data._item_text import SET_SEPARATORS, looks_like_trees
from nearkin.data._tree import Tree


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    IDENTIFIER = "identifier"
    SERIES = "series"
    SET = "set"
    TREE = "tree"
    GRAPH = "graph"
    OTHER = "other"


# The kinds that a table holds as one number a cell.
FLAT_KINDS = frozenset({Kind.NUMBER, Kind.CATEGORY, Kind.DATE})
# The kinds whose cells have a structure of their own.
STRUCTURED_KINDS = frozenset({Kind.SERIES, Kind.SET, Kind.TREE, Kind.GRAPH})

KindOptions = Mapping[Any, str]
# The layout of categories whose letter case and spacing do not count.
ANY_CASE = "anycase"

_NUMBER = re.compile(r"\+?(-?)0*(\d+?)(?:(\.\d*[1-9])0*|\.0*)?")
_TRUTH_VALUES = {"true": True, "1": True, "false": False, "0": False}
_TRUTH_WORDS = ("true", "false"), ("yes", "no"), ("1", "0"), ("y", "n"), ("t", "f")
_FEWEST_ROWS_OF_IDENTIFIER = 10
_MOST_VALUES_OF_ANY_CATEGORY = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key)|id[\W_].*|index|idx|row|rowid|row[\W_]?(names?|num|number)|no\.?|nr\.?|#"
    r"|(serial|case|record|customer|patient|sample)([\W_]?(no\.?|nr\.?|number|id))?|unnamed(: \d+)?)"
    r"|.*[a-z]I[dD]"
)


def parse_kind(text: str) -> tuple[Kind, str | None]:
    """The kind in "category", "date:%d/%m/%Y" or "set:comma", and the layout if there is one."""
    name, _, layout = str(text).partition(":")
    name = name.strip().lower()
    choices = [kind.value for kind in Kind if kind is not Kind.OTHER]
    is_anycase = (name, layout) == (Kind.CATEGORY, ANY_CASE)
    if name not in choices or (layout and name not in (Kind.DATE, Kind.SET) and not is_anycase):
        raise unknown("kind", text, choices)
    if layout and name == Kind.SET and layout not in SET_SEPARATORS:
        raise unknown("separator of a set", layout, SET_SEPARATORS)
    return Kind(name), layout or None


def format_kind(kind: Kind, layout: str | None) -> str:
    """The reverse of `parse_kind`."""
    return f"{kind}:{layout}" if layout else kind.value


def is_gap(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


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
    if isinstance(dtype, pl.List | pl.Array):
        return _list_kind(dtype)
    if dtype == pl.Object:
        return next(filter(None, map(_item_kind, column)), Kind.OTHER)
    if dtype != pl.String:
        return Kind.OTHER
    values = column.drop_nulls()
    if looks_like_trees(values):
        return Kind.TREE
    distinct = values.n_unique()
    if distinct == len(values) >= _FEWEST_ROWS_OF_IDENTIFIER:
        return Kind.IDENTIFIER if is_identifier_name(name or "") else Kind.TEXT
    return Kind.CATEGORY if could_be_categories(distinct, len(values)) else Kind.TEXT


def could_be_categories(distinct: int, rows: int) -> bool:
    """Whether they could be the categories of so many rows."""
    return distinct <= max(_MOST_VALUES_OF_ANY_CATEGORY, rows / 2)


def _list_kind(dtype: pl.List | pl.Array) -> Kind:
    if dtype.inner in (pl.String, pl.Categorical, pl.Enum):
        return Kind.SET
    member = dtype.inner.inner if isinstance(dtype.inner, pl.List | pl.Array) else dtype.inner
    return Kind.SERIES if member.is_numeric() else Kind.OTHER


def _item_kind(cell: Any) -> Kind | None:
    """None if the cell does not tell, as an empty list."""
    if isinstance(cell, Tree):
        return Kind.TREE
    if isinstance(cell, Graph) or is_networkx(cell):
        return Kind.GRAPH
    if isinstance(cell, Set):
        return Kind.SET
    if not isinstance(cell, list | tuple | range) and not np.ndim(cell):
        return None
    member = next((member for member in cell if member is not None), None)
    if isinstance(member, str):
        return Kind.SET
    if isinstance(member, list | tuple | np.ndarray):
        member = next((step for step in member if step is not None), None)
    return None if member is None else Kind.SERIES if isinstance(member, Real) else Kind.OTHER


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER_NAME.fullmatch(name) is not None


def _numbers_the_rows(column: pl.Series, name: str) -> bool:
    # Timestamps and prices are distinct whole numbers too, so the name has to agree.
    if len(column) < _FEWEST_ROWS_OF_IDENTIFIER or not is_identifier_name(name):
        return False
    values = column.to_list()
    return len(set(values)) == len(values) and all(value is None or value % 1 == 0 for value in values)


def normalize_text(text: str) -> str:
    """Text without the differences of case, spacing, letter width and accent encoding."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def spelling_groups(names: Iterable[str]) -> list[list[str]]:
    """The names that differ only in letter case or spacing, in groups of two or more."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(normalize_text(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def usual_spellings(cells: pl.Series) -> dict[str, str]:
    """For each text that has a commoner spelling, that one."""
    counts = Counter(cells.drop_nulls().to_list())
    groups = spelling_groups(name for name, _ in counts.most_common())
    return {name: first for first, *others in groups for name in others}


def _loose(text: str) -> str:
    number = _NUMBER.fullmatch(text.strip())
    return "".join(number.groups("")) if number else normalize_text(text).replace(" ", "_")


def match_names(wanted: Iterable[str], known: Sequence[str]) -> list[int | None]:
    """Each wanted text's place in `known`: exactly, else the only one spelled alike ("yes", "01")."""
    exact = {text: place for place, text in enumerate(known)}
    wanted = list(wanted)
    if all(text in exact for text in wanted):
        return [exact[text] for text in wanted]
    alike: dict[str, int | None] = {}
    for place, key in enumerate(map(_loose, known)):
        alike[key] = None if key in alike else place
    return [exact[text] if text in exact else alike.get(_loose(text)) for text in wanted]


def missing_names(wanted: Sequence[str], names: Sequence[str]) -> tuple[list[int], list[str]]:
    """The places among `names` of the wanted columns that are there, and those that are not."""
    places = match_names(wanted, names)
    exact = {place for name, place in zip(wanted, places) if place is not None and names[place] == name}
    missing = [
        name
        for name, place in zip(wanted, places)
        if place is None or (place in exact and names[place] != name)
    ]
    return [place for place in places if place is not None], missing


def match_categories(texts: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """`match_names`, in which true and false match yes and no too, as libraries turn one into the other."""
    places = match_names(texts, known)
    truths = [i for i, place in enumerate(places) if place is None and texts[i].lower() in _TRUTH_VALUES]
    if truths:
        of_true, of_false = _truth_places(known)
        for index in truths:
            places[index] = of_true if _TRUTH_VALUES[texts[index].lower()] else of_false
    return places


def _truth_places(known: Sequence[str]) -> list[int | None]:
    """A digit or a letter means true or false only in a column that has nothing else."""
    for pair in _TRUTH_WORDS:
        places = match_names(pair, known)
        found = 2 - places.count(None)
        if found and (len(pair[0]) > 1 or found == len(known)):
            return places
    return [None, None]


def other_spellings(known: Sequence[str]) -> dict[str, int]:
    """The usual variants that `match_categories` finds, for a program that can only look a text up."""
    variants = []
    for name in [*known, *_TRUTH_VALUES]:
        plain = _loose(name) if _NUMBER.fullmatch(name.strip()) else name.strip()
        variants += [name, plain, plain.lower(), plain.upper(), plain.capitalize(), plain.title()]
        variants += [f"{plain}.0", f"{plain}.00"] * plain.lstrip("-").isdigit()
    return {
        each: place for each, place in zip(variants, match_categories(variants, known)) if place is not None
    }


def is_shortest_number(text: str) -> bool:
    """Whether it is a number without a needless zero, sign or space."""
    return bool(_NUMBER.fullmatch(text)) and text == _loose(text)


def split_names(text: str, known: Sequence[str]) -> list[str]:
    """A name with a comma in it comes first; only if there is none is "a,b" two names."""
    if match_names([text], known) != [None]:
        return [text]
    return [name.strip() for name in text.split(",") if name.strip()]


def locate_column(column: object, names: Sequence[str] | None, width: int) -> int:
    """The position of a column given by name or by position."""
    if isinstance(column, Integral):
        if not -width <= int(column) < width:
            raise NearkinError(f"there is no column {column}: positions run from 0 to {width - 1}")
        return int(column) % width
    if names is None:
        raise NearkinError(f"the data has no column names, so give a position in place of {column!r}")
    [position] = match_names([str(column)], names)
    if position is None:
        raise unknown("column", column, names)
    return position
