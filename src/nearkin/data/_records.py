"""New rows that come as dicts, read cell by cell. A frame would take far longer to build."""

import datetime
import math
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from operator import itemgetter
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, counted, listing, quoted, row_label
from nearkin.data._dates import EPOCH
from nearkin.data._inputs import typed_column
from nearkin.data._kinds import FLAT_KINDS, Kind, is_gap, missing_names
from nearkin.data._labels import as_text
from nearkin.data._schema import Schema
from nearkin.data._table import Table
from nearkin.data._types import is_sparse

# Up to so many rows take the short paths. A `Profile` needs more in order to find a whole column unusual.
FEW_ROWS = 8
_MICROSECOND = datetime.timedelta(microseconds=1)
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?", re.ASCII)
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?(Z|[+-]\d\d:[0-5]\d)?)?", re.ASCII
)
_LARGEST, _NUMBER_TYPES = sys.float_info.max, frozenset({float, int})


def is_record(X: object) -> TypeGuard[Mapping[Any, Any]]:
    """One of SciPy's sparse matrices is a dict too."""
    return type(X) is dict or (isinstance(X, Mapping) and not is_sparse(X))


def as_records(X: object, schema: Schema) -> Sequence[Mapping[Any, Any]] | None:
    """X as a list of dicts, if it is one, or is a single dict."""
    if is_record(X):
        return [X]
    if not (isinstance(X, list | tuple) and X and is_record(X[0])):
        return None
    # To a measure of the user's, a dict may be an item like any other.
    if schema.names is None and schema.input_width == 1 and schema.kind(0) in (Kind.OTHER, Kind.SET):
        return None
    for row, record in enumerate(X):
        if not is_record(record):
            raise NearkinError(f"the first row is a dict, but {row_label(row)} is {quoted(record)}")
    return X


def records_of_small_frame(X: Any) -> Sequence[Mapping[Any, Any]] | None:
    """The rows of a frame of Polars or pandas, if they are few and its columns have names of their own."""
    if type(X) is pl.DataFrame:
        return X.to_dicts() if 0 < X.height <= FEW_ROWS else None
    if type(X) is not getattr(sys.modules.get("pandas"), "DataFrame", None) or not 0 < len(X) <= FEW_ROWS:
        return None
    names = X.columns.tolist()
    if set(map(type, names)) != {str} or len(set(names)) < len(names):
        return None
    return [dict(zip(names, cells)) for cells in X.to_numpy(dtype=object).tolist()]


def is_row_of_pandas(X: Any, schema: Schema) -> bool:
    """Whether it is a Series with columns of the model among its labels, as `frame.iloc[0]` is."""
    if type(X) is not getattr(sys.modules.get("pandas"), "Series", None) or schema.names is None:
        return False
    # The labels of a model's only column may be any words.
    may_be_column = len(schema.names) == 1 and X.name in (None, *schema.names)
    return not may_be_column and X.index.isin(schema.names).any()


def plain_number(cell: Any) -> float | None:
    """None for a cell that takes more than a glance, such as "1,250"."""
    if isinstance(cell, str):
        return float(cell) if _PLAIN_NUMBER.fullmatch(cell) else None if cell else math.nan
    if is_gap(cell):
        return math.nan
    if not isinstance(cell, Real | np.bool_) or isinstance(cell, np.timedelta64):
        return None
    try:
        return float(cell)
    except OverflowError:
        return math.inf


def plain_date(cell: Any) -> float | None:
    """Seconds since 1970 in UTC, or None for a cell that is neither a date nor one written as in ISO 8601."""
    cell = cell.astype("M8[us]").item() if isinstance(cell, np.datetime64) else cell
    if is_gap(cell) or (isinstance(cell, str) and not cell):
        return math.nan
    try:
        if isinstance(cell, str) and _ISO_DATE.fullmatch(cell):
            cell = datetime.datetime.fromisoformat(cell)
        if type(cell) is datetime.date:
            cell = datetime.datetime(cell.year, cell.month, cell.day)
        if not isinstance(cell, datetime.datetime):
            return None
        since = cell - (EPOCH if cell.tzinfo is None else EPOCH.replace(tzinfo=datetime.UTC))
    except (ValueError, OverflowError):
        return None
    return since // _MICROSECOND / 1e6


def plain_reader(schema: Schema, position: int) -> Callable[[Any], float | None]:
    """For a column of numbers or dates. Text in a date format of the user's is never plain."""
    if schema.kind(position) is Kind.NUMBER:
        return plain_number
    return plain_date if schema.layouts.get(position) in (None, "dmy", "mdy") else _date_unless_text


def _date_unless_text(cell: Any) -> float | None:
    return None if isinstance(cell, str) else plain_date(cell)


@dataclass(frozen=True)
class RecordColumns:
    """The cells of some dicts, as a list for each column that a model reads."""

    cells: Sequence[list[Any]]
    shape: tuple[int, int]
    matrix = None

    @classmethod
    def of(
        cls, records: Sequence[Mapping[Any, Any]], schema: Schema, positions: np.ndarray
    ) -> "RecordColumns":
        names = [schema.name(position) for position in positions.tolist()]
        keys_of: dict[tuple, list[Any]] = {}
        rows = []
        for row, record in enumerate(records):
            if (own := tuple(record)) not in keys_of:
                keys_of[own] = _keys(names, own, "the row" if len(records) == 1 else row_label(row))
            rows.append([record[key] for key in keys_of[own]])
        columns = [list(cells) for cells in zip(*rows)]
        for name, position, cells in zip(names, positions.tolist(), columns):
            if schema.kind(position) in (*FLAT_KINDS, Kind.TEXT) and any(map(_holds_several, cells)):
                raise NearkinError(
                    f"{quoted(name)} holds several values, but a dict is one row; "
                    "for several rows, give a list of dicts or a data frame"
                )
        return cls(columns, (len(records), len(names)))

    def column(self, place: int) -> pl.Series:
        return typed_column(self.cells[place])


def _holds_several(cell: object) -> bool:
    return hasattr(cell, "__len__") and not isinstance(cell, str | bytes)


def _keys(names: list[str], keys: tuple, where: str) -> list[Any]:
    """A key that is left out is not taken for a missing value, as it may only be misspelled."""
    places, missing = missing_names(names, [*map(str, keys)])
    if missing:
        raise NearkinError(
            f"{where} lacks {counted(len(missing), 'column')} that the model needs: {listing(missing)}; "
            f"give None for a missing value (it has {listing(keys) or 'no keys'})"
        )
    return [keys[place] for place in places]


class _Codes(dict[Any, float]):
    """The code of each category. A cell that is not its very text is looked up by its own."""

    def __missing__(self, cell: object) -> float:
        if is_gap(cell):
            return math.nan
        if not isinstance(cell, int | float) or (text := as_text(cell)) not in self:
            raise KeyError(cell)
        return self[text]


class UsualRows:
    """Encodes a few rows in one loop, provided that nothing in them needs a notice, a limit or parsing."""

    def __init__(self, schema: Schema, positions: np.ndarray) -> None:
        steps, given = schema.preprocessing, schema.input_positions(positions)
        self._positions, listed = positions, given.tolist()
        self._calendar = [(listed.index(each.source), each) for each in steps.calendar] if steps else []
        self._is_possible = (
            set(map(schema.kind, listed)) <= FLAT_KINDS
            and len(listed) + len(self._calendar) == len(positions)
            and np.array_equal(given, positions[: len(given)])
        )
        if not self._is_possible:
            return
        # With a second name, `itemgetter` gives a tuple even for one column.
        self._cells_of = itemgetter(*map(schema.name, listed), schema.name(listed[0]))
        low, high = np.full(len(given), -_LARGEST), np.full(len(given), _LARGEST)
        if schema.profile is not None:
            least, most = schema.profile.widened_ranges(given)
            low, high = np.fmax(low, least), np.fmin(high, most)
        if steps and steps.bounds:
            bounds = steps.bounds.of_columns(given)
            low, high = np.maximum(low, bounds.lowest), np.minimum(high, bounds.highest)
        self._categories: list[tuple[int, _Codes]] = []
        self._numbers: list[tuple[int, float, float]] = []
        self._dates: list[tuple[int, Callable[[Any], float | None]]] = []
        for place, position in enumerate(listed):
            if (names := schema.categories.get(position)) is not None:
                self._categories.append((place, _Codes(zip(names, map(float, range(len(names)))))))
            elif schema.kind(position) is Kind.NUMBER:
                self._numbers.append((place, float(low[place]), float(high[place])))
            else:
                self._dates.append((place, plain_reader(schema, position)))

    def table(self, records: Sequence[Mapping[Any, Any]], schema: Schema) -> Table | None:
        if not self._is_possible or len(records) > FEW_ROWS:
            return None
        rows = []
        for record in records:
            try:
                row = [*self._cells_of(record)][:-1]
                for place, codes in self._categories:
                    row[place] = codes[row[place]]
                for place, low, high in self._numbers:
                    cell = row[place]
                    if type(cell) not in _NUMBER_TYPES or not low <= cell <= high:
                        row[place] = cell = plain_number(cell)
                        if cell is None or cell < low or cell > high:
                            return None
            except (KeyError, TypeError):  # a name or category that is not known, or a list for a category
                return None
            for place, read in self._dates:
                row[place] = read(row[place])
                if row[place] is None:
                    return None
            for source, column in self._calendar:
                row.append(column.value(row[source]))
            rows.append(row)
        return Table.of_matrix(schema, self._positions, np.array(rows, np.float64))


def usual_table(records: Sequence[Mapping[Any, Any]], schema: Schema, positions: np.ndarray) -> Table | None:
    """What `encode_table` gives, or None if the rows are many or anything in them is out of the ordinary."""
    readers, key = schema.readers, positions.tobytes()
    if (reader := readers.get(key)) is None:
        if schema.is_compact or not len(positions):
            return None
        reader = readers[key] = UsualRows(schema, positions)
    return reader.table(records, schema)
