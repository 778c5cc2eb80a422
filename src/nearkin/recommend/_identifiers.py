"""Users and items, named by values of any type, as numbers from 0."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

import narwhals as nw
import numpy as np
import polars as pl
from scipy import sparse

from nearkin._runtime import NearkinError, cached_property, counted, notify, quoted, row_label
from nearkin.data import Saved, as_text, is_gap, is_text, match_names, normalize_text, object_array

_ROW_TYPES: Any = (tuple, list, np.ndarray, np.void)
_Cells = pl.Series | np.ndarray | list[Hashable]
_PAIRS = "give (user, item) pairs: a list of tuples, or an array or frame with two columns"


@dataclass(frozen=True)
class CodedColumn:
    """Row r holds `distinct[codes[r]]`."""

    distinct: list[Hashable]
    codes: np.ndarray


@dataclass(frozen=True)
class UserItemPairs:
    users: CodedColumn
    items: CodedColumn
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.users.codes)

    def take(self, rows: np.ndarray) -> "UserItemPairs":
        users, items = (CodedColumn(part.distinct, part.codes[rows]) for part in (self.users, self.items))
        return UserItemPairs(users, items, self.names)


class Identifiers:
    """Distinct identifiers, each with its place."""

    def __init__(self, values: Iterable[Hashable] = ()) -> None:
        self.values = list(values)
        self._places = {value: place for place, value in enumerate(self.values)}
        if len(self._places) < len(self.values):
            raise ValueError("an identifier occurs twice")

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def learn(cls, column: CodedColumn) -> tuple["Identifiers", np.ndarray]:
        """Those that occur, sorted so that the order of the rows leaves no trace, and each row's place."""
        used = np.flatnonzero(np.bincount(column.codes, minlength=len(column.distinct))).tolist()
        used.sort(key=lambda code: _sort_key(column.distinct[code]))
        places = np.zeros(len(column.distinct), dtype=np.int32)
        places[used] = np.arange(len(used))
        return cls(column.distinct[code] for code in used), places[column.codes]

    @cached_property
    def _places_by_text(self) -> dict[str, int]:
        return {as_text(value): place for place, value in enumerate(self.values)}

    def place(self, value: Hashable) -> int:
        """That of the equal identifier, else of one written the same (7 and "7"), else -1."""
        place = self._places.get(value)
        return self._places_by_text.get(as_text(value), -1) if place is None else place

    def places(self, values: Sequence[Hashable]) -> np.ndarray:
        return np.fromiter(map(self.place, values), np.int64, len(values))

    def append(self, value: Hashable) -> None:
        self._places_by_text[as_text(value)] = self._places[value] = len(self.values)
        self.values.append(value)

    def as_array(self) -> np.ndarray:
        whole = all(type(value) is int and abs(value) < 1 << 63 for value in self.values)
        return np.array(self.values, dtype=np.int64) if whole else object_array(self.values)


def _written(identifiers: Identifiers) -> list[Hashable]:
    """Numbers, text and tuples of them as they are; others as their text, by which they are found."""
    if others := [value for value in identifiers.values if not _is_storable(value)]:
        kind = type(others[0]).__name__
        if type(others[0]).__str__ is object.__str__ and type(others[0]).__repr__ is object.__repr__:
            raise NearkinError(f"identifiers of type {kind} cannot be saved; use numbers or text")
        notify(f"identifiers of type {kind} are saved as text")
    return [value if _is_storable(value) else as_text(value) for value in identifiers.values]


def _read(values: object) -> Identifiers:
    if not isinstance(values, list) or not all(map(_is_storable, map(_as_tuples, values))):
        raise ValueError("an identifier is neither a number nor text")
    return Identifiers(map(_as_tuples, values))


SavedIdentifiers = Annotated[Identifiers, Saved(write=_written, read=_read)]


def _sort_key(value: Hashable) -> tuple[int, Any]:
    if isinstance(value, str):
        return 1, value
    return (0, value) if isinstance(value, int | Real) else (2, repr(value))


def _is_storable(value: Hashable) -> bool:
    return all(map(_is_storable, value)) if isinstance(value, tuple) else isinstance(value, int | float | str)


def _as_tuples(value: Hashable | list) -> Hashable:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def identifier(value: object, role: str) -> Hashable:
    """A user's or item's name as a Python value."""
    if is_gap(value) or not isinstance(value, Hashable):
        raise NearkinError(f"{quoted(value)} cannot name the {role}; use a number or text")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if abs(float(value)) >= 2.0 ** (np.finfo(np.result_type(value)).nmant + 1):
            raise NearkinError(
                f"the {role} {value} is a float too large to tell identifiers apart; "
                "keep them as integers or text"
            )
        return int(value)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    return value.item() if isinstance(value, np.generic) else value


def as_pairs(X: Any, names: Sequence[str] | None = None) -> UserItemPairs:
    """`names` are the user and item columns of the training frame, which a later frame may hold anywhere."""
    if isinstance(X, UserItemPairs):
        return X
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame, names)
    if isinstance(frame, nw.Series):
        X = frame.to_list()
    if isinstance(X, np.ndarray) and X.ndim == 2:
        _require_two(X.shape[1])
        return UserItemPairs(_column(X[:, 0], "user"), _column(X[:, 1], "item"))
    if isinstance(X, str | bytes | Mapping) or sparse.issparse(X) or not isinstance(X, Iterable):
        raise NearkinError(f"{_PAIRS}, not {type(X).__name__}")
    rows = list(X)
    if not (set(map(type, rows)) <= {tuple, list} and set(map(len, rows)) == {2}):
        for row, pair in enumerate(rows):
            if not isinstance(pair, _ROW_TYPES) or len(pair) != 2:
                raise NearkinError(f"{_PAIRS}; {row_label(row)} is {quoted(pair)}")
    return UserItemPairs(
        _column([pair[0] for pair in rows], "user"), _column([pair[1] for pair in rows], "item")
    )


def _require_two(width: int) -> None:
    if width != 2:
        raise NearkinError(f"{_PAIRS}, not {counted(width, 'column')}")


def _from_frame(frame: nw.DataFrame, names: Sequence[str] | None) -> UserItemPairs:
    labels = [str(label) for label in frame.columns]
    found = match_names(names or (), labels)
    places = [place for place in found if place is not None]
    if len(set(places)) < 2:
        _require_two(len(labels))
        first, second = (normalize_text(label).startswith("user") for label in labels)
        places = [1, 0] if found in ([1, None], [None, 0]) or (second and not first) else [0, 1]
    users, items = (_cells(frame[:, place]) for place in places)
    is_named = all(isinstance(label, str) for label in frame.columns)
    chosen = tuple(labels[place] for place in places) if is_named else None
    return UserItemPairs(_column(users, "user"), _column(items, "item"), chosen)


def _cells(series: nw.Series) -> _Cells:
    native = series.to_native()
    if isinstance(native, pl.Series) and is_text(native):
        return native.cast(pl.String)
    is_plain = (series.dtype.is_integer() or series.dtype.is_float()) and not series.null_count()
    return series.to_numpy() if is_plain else series.to_list()


def _are_small_counts(cells: np.ndarray) -> bool:
    """Whole numbers that a table can look up, which is quicker than a sort."""
    is_whole = cells.dtype.kind in "iu" and len(cells) > 0
    return is_whole and cells.min() >= 0 and cells.max() < 8 * len(cells)


def _column(cells: _Cells, role: str) -> CodedColumn:
    # Only those parts of Polars that need no threads, which would not survive a fork.
    if isinstance(cells, pl.Series) and not cells.has_nulls():
        distinct = cells.unique().to_list()
        codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).to_numpy()
    elif isinstance(cells, np.ndarray) and _are_small_counts(cells):
        occurs = np.bincount(cells.astype(np.int64)) > 0
        distinct, codes = np.flatnonzero(occurs).tolist(), (np.cumsum(occurs, dtype=np.int32) - 1)[cells]
    elif isinstance(cells, np.ndarray) and cells.dtype != object:
        found, codes = np.unique(cells, return_inverse=True)
        distinct = found.tolist() if found.dtype.kind in "iu" else list(found)
    else:
        try:
            distinct = list(dict.fromkeys(cells))
        except TypeError as error:
            raise NearkinError(f"a value cannot name the {role} ({error}); use numbers or text") from None
        places = {value: code for code, value in enumerate(distinct)}
        codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    if set(map(type, distinct)) <= {int, str}:
        return CodedColumn(distinct, codes)
    if gaps := [code for code, value in enumerate(distinct) if is_gap(value)]:
        row = int(np.isin(codes, gaps).argmax())
        raise NearkinError(f"the {role} is missing in {row_label(row)}; fill it in or drop the row")
    return CodedColumn([identifier(value, role) for value in distinct], codes)
