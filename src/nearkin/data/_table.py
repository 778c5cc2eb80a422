"""Rows in the one form that measures and learners read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import index
from typing import Annotated, Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, cached_property, quoted, row_label
from nearkin.data._dates import as_datetime
from nearkin.data._inputs import object_array
from nearkin.data._items import restored_items
from nearkin.data._kinds import FLAT_KINDS, Kind
from nearkin.data._schema import Schema
from nearkin.data._sparse import scatter_columns, split_columns, used_columns
from nearkin.data._state import Saved, from_state
from nearkin.data._statistics import ColumnStatistics, column_statistics
from nearkin.data._types import Matrix, SparseMatrix, is_sparse

RowIndex = np.ndarray | slice

_SMALL_ROWS, _SMALL_CELLS = 400, 10_000


def _float_matrix(values: Matrix) -> Matrix:
    return values.astype(np.float64) if is_sparse(values) else np.ascontiguousarray(values, float)


def _as_lists(items: Mapping[int, np.ndarray]) -> dict[int, list[object]]:
    return {position: column.tolist() for position, column in items.items()}


def _as_arrays(items: Mapping[int, list[object]]) -> dict[int, np.ndarray]:
    return {index(position): object_array(column) for position, column in items.items()}


@dataclass(frozen=True, eq=False)
class Table:
    """Some or all columns of a schema.

    `values` (float64, C-ordered or CSR) holds the columns at the ascending positions `flat`: numbers,
    dates as seconds since 1970, categories as their place in the schema's list, missing values as NaN.
    `items` holds the other columns as arrays of Python objects, with None where missing: text as str, a
    series as a C-ordered float64 array (channels, time) that may hold NaN, a set as a frozenset, a Tree
    or a Graph.

    Under a compact schema the table has every column, though `flat` lists only some. `rest` then holds any
    entries in the others, as a CSR matrix of the schema's width. Training rows have none.
    """

    schema: Schema
    flat: Annotated[np.ndarray, Saved(dtype=np.int64, increasing=True)]
    values: Annotated[Any, Saved(read=_float_matrix)]
    items: Annotated[Mapping[int, np.ndarray], Saved(write=_as_lists, read=_as_arrays)] = field(
        default_factory=dict
    )
    # The positions in the order in which the user named them, where that is not the table's own.
    listed: Sequence[int] = ()
    rest: SparseMatrix | None = None
    # Values of measures among the items, which the folds of a cross-validation share. See `measures`.
    shared_values: Any = None
    # Each row's group or rank in time, for a learner that holds rows out inside a cross-validation.
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    # The models of text columns that the learners of a comparison share, by their training rows.
    text_fits: dict[Any, Any] | None = None

    @classmethod
    def of_matrix(cls, schema: Schema, flat: np.ndarray, values: np.ndarray) -> "Table":
        """`Table(schema, flat, values)`, without the frozen constructor, which is slow for one row."""
        table = object.__new__(cls)
        vars(table).update(schema=schema, flat=flat, values=values, items={})
        return table

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def is_small(self) -> bool:
        """Whether a fit on it spends more time in Python than in arithmetic."""
        values = self.values
        is_plain = type(values) is np.ndarray and not self.items and not self.schema.is_compact
        return is_plain and values.shape[0] <= _SMALL_ROWS and values.size <= _SMALL_CELLS

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def is_compact(self) -> bool:
        return self.schema.is_compact

    @property
    def width(self) -> int:
        """How many flat columns it has, listed or not."""
        return self.schema.width if self.is_compact else len(self.flat)

    @property
    def positions(self) -> np.ndarray:
        return np.union1d(self.flat, list(self.items)).astype(np.int64) if self.items else self.flat

    @property
    def texts(self) -> list[int]:
        """The positions of its columns of text."""
        return [position for position in self.items if self.schema.kind(position) is Kind.TEXT]

    @cached_property
    def is_category(self) -> np.ndarray:
        categories = self.schema.categories
        return np.isin(self.flat, list(categories)) if categories else np.zeros(len(self.flat), bool)

    @cached_property
    def statistics(self) -> ColumnStatistics:
        return column_statistics(self.values)

    def flat_name(self, column: int) -> str:
        return self.schema.name(int(self.flat[column]))

    def dense(self) -> np.ndarray:
        return self.values.toarray() if self.is_sparse else self.values

    def take(self, rows: RowIndex) -> "Table":
        items = {position: column[rows] for position, column in self.items.items()}
        rest = None if self.rest is None else self.rest[rows]
        groups = None if self.groups is None else self.groups[rows]
        times = None if self.times is None else self.times[rows]
        values = self.values[rows]
        return Table(
            self.schema, self.flat, values, items, (), rest, self.shared_values, groups, times, self.text_fits
        )

    def select(self, positions: Iterable[int] | np.ndarray, compact: bool = False) -> "Table":
        """Only these columns; or, if `compact`, all columns with only these listed."""
        if positions is self.flat and not self.items and compact == self.schema.is_compact:
            return self
        wanted = positions if isinstance(positions, np.ndarray) else np.fromiter(positions, np.int64)
        if not self.items and compact == self.is_compact and np.array_equal(wanted, self.flat):
            return self
        if compact or self.is_compact:
            return self._relisted(np.unique(wanted).astype(np.int64), compact)
        keep = np.isin(self.flat, wanted)
        values = self.values
        if not keep.all():
            values = values[:, keep].sorted_indices() if self.is_sparse else values.compress(keep, axis=1)
        items = {position: column for position, column in self.items.items() if position in wanted}
        return replace(self, flat=self.flat[keep], values=values, items=items, rest=None)

    def _relisted(self, flat: np.ndarray, compact: bool) -> "Table":
        values, rest = self.values, self.rest
        if not np.array_equal(flat, self.flat):
            values, rest = split_columns(self.spread(), flat)
            values = values if self.is_sparse else values.toarray()
        compact = compact and len(flat) < self.schema.width
        schema = replace(self.schema, is_compact=compact)
        rest = rest if compact else None
        return Table(schema, flat, values, {}, self.listed, rest, None, self.groups, self.times)

    def spread(self) -> SparseMatrix:
        """The flat columns as a CSR matrix of the schema's width."""
        matrix = scatter_columns(self.values, self.flat, self.schema.width)
        return matrix if self.rest is None else matrix + self.rest

    def like(self, other: "Table") -> "Table":
        """In the columns of `other`."""
        if self.flat is other.flat and self.schema is other.schema and not (self.items or other.items):
            return self
        is_alike = self.is_compact == other.is_compact and np.array_equal(self.positions, other.positions)
        return self if is_alike else self.select(other.positions, other.is_compact)

    def without_items(self) -> "Table":
        return self.select(self.flat, self.is_compact)

    def with_rest_listed(self) -> "Table":
        if self.rest is None:
            return self
        return self.select(np.union1d(self.flat, used_columns(self.rest)), compact=True)

    def in_full(self) -> "Table":
        """With every column listed, at a cost that follows the width."""
        return self.select(np.arange(self.schema.width)) if self.is_compact else self

    def listed_as(self, positions: Sequence[int]) -> "Table":
        return replace(self, listed=positions)

    def with_values(self, values: Matrix) -> "Table":
        return replace(self, values=values)

    def first_cell(self, is_wanted: Callable[[np.ndarray], np.ndarray]) -> str | None:
        """Where `is_wanted(values)` first holds, in words."""
        if self.rest is not None:
            return self.with_rest_listed().first_cell(is_wanted)
        if self.is_sparse:
            cells = self.values.tocoo()
            found = is_wanted(cells.data)
            rows, columns = cells.row[found], cells.col[found]
        else:
            rows, columns = np.nonzero(is_wanted(self.values))
        return f"column {quoted(self.flat_name(columns[0]))}, {row_label(rows[0])}" if len(rows) else None

    def refuse_infinity(self) -> None:
        if self.is_small:
            has_infinity = bool(np.count_nonzero(np.isinf(self.values)))
        else:
            stats = self.statistics
            extremes = stats.lowest, stats.highest, () if self.rest is None else self.rest.data
            has_infinity = any(np.isinf(values).any() for values in extremes)
        if has_infinity:
            raise NearkinError(f"{self.first_cell(np.isinf)} holds infinity; make it a number or a gap")

    def cells(self, position: int) -> np.ndarray:
        """A column in the user's own terms, with None for a missing value."""
        if position in self.items:
            return self.items[position]
        kind, names = self.schema.kind(position), self.schema.categories.get(position, ())

        def decode(value: float) -> object:
            if np.isnan(value):
                return None
            if kind is Kind.DATE:
                return as_datetime(value)
            return names[int(value)] if kind is Kind.CATEGORY else value

        return object_array([decode(value) for value in self.select([position]).dense().ravel().tolist()])

    def _after_load(self) -> None:
        schema = self.schema
        unflat = [position for position, kind in schema.kinds.items() if kind not in FLAT_KINDS]
        fits = (
            self.values.shape[1:] == self.flat.shape
            and ((self.positions >= 0) & (self.positions < schema.width)).all()
            and set(self.items) <= set(unflat)
            and not np.isin(self.flat, unflat).any()
            and not (self.is_compact and not np.isin(list(schema.kinds), self.flat).all())
            and all(len(column) == len(self) for column in self.items.values())
        )
        if not fits:
            raise ValueError("the rows do not fit the schema")
        for position, column in self.items.items():
            column[:] = object_array(restored_items(column.tolist(), schema.kind(position), str(position)))
        self.refuse_infinity()
        for position in self.flat[self.is_category].tolist():
            codes = self.select([position]).dense()
            if not np.isin(codes[~np.isnan(codes)], np.arange(len(schema.categories[position]))).all():
                raise ValueError("a category is not in the schema")


def loaded_table(schema: Schema, flat: Sequence[int] | np.ndarray, values: Matrix) -> Table:
    """Values from a model file as a table of flat columns. Raises unless they fit the schema."""
    return from_state(Table, {"flat": flat, "values": values, "items": {}}, schema)


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Tables of the same columns, each encoded under the schema of the one before."""
    last, rest = tables[-1], None
    if any(table.is_compact for table in tables):
        tables = [table.like(last) for table in tables]
    if any(table.rest is not None for table in tables):
        rest = split_columns(sparse.vstack([table.spread() for table in tables], format="csr"), last.flat)[1]
    if tables[0].is_sparse:
        values = sparse.vstack([sparse.csr_matrix(table.values) for table in tables], format="csr")
    else:
        values = np.concatenate([table.dense() for table in tables])
    items = {position: np.concatenate([table.items[position] for table in tables]) for position in last.items}
    return Table(last.schema, last.flat, values, items, rest=rest)
