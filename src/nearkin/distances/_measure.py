"""What distances and kernels share: parameters, fitting, packing and blocks."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import clone

from nearkin._runtime import NearkinError, batches, listing, notify, parallel_map, unknown
from nearkin.data import (
    ColumnStatistics,
    Kind,
    KindOptions,
    Scaling,
    Schema,
    Table,
    as_input,
    concatenate,
    encode,
    is_identifier,
    learn_table,
    report_left_out,
    require_flat_columns,
)

# A measure's own form of some rows. It has a length, and is indexed by a slice or an array of rows.
Packed = Any

BLOCK_CELLS = 1 << 20


class Measure:
    """A number for each pair of items.

    A learner asks which columns the measure `_reads`, calls `_fit` on its training rows, has each set of rows
    `_pack`ed once, and then asks only for `_block`s. A new measure writes `_pack_columns` and `_block`, and
    `_learn` and `_prepare` if it depends on the training rows.
    """

    __array_ufunc__ = None  # so that a NumPy number times a measure is a measure

    _schema: Schema
    _positions: np.ndarray
    _learned: Any
    # Whether it was fitted on a compact table, and so also reads the `rest` of each row.
    _is_compact = False
    # The parameters that may give a number for each column. None if the measure cannot take a compact table.
    _column_params: tuple[str, ...] | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise unknown(f"parameter of {self!r}:", name, known)
        self.__dict__.pop("_schema", None)
        self._assign(params)
        return self

    def _assign(self, params: dict[str, Any]) -> None:
        self.__dict__.update(params)

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def __repr__(self) -> str:
        shown = [
            f"{name}={literal(getattr(self, name))}"
            for name, default in self._defaults().items()
            if not _is_same(getattr(self, name), default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Measure) or repr(self) != repr(other):
            return False
        ours, theirs = self.get_params(), other.get_params()
        return all(value == theirs[name] for name, value in ours.items() if callable(value))

    def __hash__(self) -> int:
        return hash(type(self))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what depends on the data, such as ranges, from the rows of X."""
        table = self._learn_table(X)
        self._fit(table)
        self._report_unread(table, self._positions)
        return self

    def __call__(self, a: Any, b: Any) -> float:
        """The value for one pair of rows or items."""
        if sparse.issparse(a) or hasattr(a, "columns"):
            return float(self.pairwise(a, b).item())
        if isinstance(a, Mapping):
            return float(self.pairwise(pl.DataFrame([a, b], strict=False))[0, 1])
        return float(self.pairwise([[a], [b]] if isinstance(a, Real) else [a, b])[0, 1])

    def pairwise(self, A: Any, B: Any = None, *, n_jobs: int | None = None) -> np.ndarray:
        """The matrix of A's rows against B's, or against A's own.

        A measure that was not fitted learns from A and B together, for this call only.
        """
        is_fitted = hasattr(self, "_schema")
        if is_fitted:
            first = encode(as_learned(A, self._schema), self._schema, self._positions, repr(self))
        else:
            first = self._learn_table(A)
        B = as_learned(B, first.schema)
        measure = self if is_fitted else clone(self)
        positions = self._positions if is_fitted else self._reads(first)
        if not is_fitted:
            self._report_unread(first, positions)
            first = self._select(first, positions)
        second = None if B is None else encode(B, first.schema, positions, repr(self), learning=not is_fitted)
        if not is_fitted:
            measure._fit(first if second is None else concatenate([first, second]))
        rows = measure._pack(first)
        if second is None and measure._is_costly:
            return measure._mirrored_matrix(rows, n_jobs)
        return measure._matrix(rows, rows if second is None else measure._pack(second), n_jobs)

    def _matrix(self, rows: Packed, columns: Packed, n_jobs: int | None = None) -> np.ndarray:
        matrix = np.empty((len(rows), len(columns)))
        n_jobs = 1 if self._calls_python or matrix.size < 1 << (6 if self._is_costly else 14) else n_jobs

        def fill(batch: slice) -> None:
            matrix[batch] = self._block(rows[batch], columns)

        largest = max(BLOCK_CELLS // max(len(columns), 1), 16)
        parallel_map(fill, batches(len(rows), largest, n_jobs), n_jobs, "Comparing rows")
        return matrix

    def _mirrored_matrix(self, rows: Packed, n_jobs: int | None) -> np.ndarray:
        """Rows against themselves, for about half the work."""
        matrix, step = np.empty((len(rows), len(rows))), 16

        def fill(start: int) -> None:
            block = self._block(rows[start : start + step], rows[start:])
            matrix[start : start + step, start:] = block
            matrix[start + step :, start : start + step] = block[:, step:].T

        parallel_map(fill, range(0, len(rows), step), n_jobs, "Comparing rows")
        return matrix

    @property
    def _calls_python(self) -> bool:
        """Slow for each pair, and not safe on several threads."""
        return False

    @property
    def _is_costly(self) -> bool:
        """Compiled, but so slow for each pair that even a few rows repay threads."""
        return False

    @property
    def _row_kind(self) -> Kind | None:
        """What each row of X is, where X has no column names to tell."""
        return None

    @property
    def _names_columns(self) -> bool:
        return False

    @property
    def _reads_rest(self) -> bool:
        """Whether it reads the columns that a compact table leaves unlisted."""
        return True

    def _singled_out(self, schema: Schema) -> np.ndarray:
        """The columns that a compact table must list, since the measure does not treat them like the rest."""
        params = [getattr(self, name) for name in self._column_params or ()]
        if self._column_params is None or not all(isinstance(p, Mapping | Real | None) for p in params):
            return np.arange(schema.width)
        named = [column for param in params if isinstance(param, Mapping) for column in param]
        return np.array([*map(schema.locate, named)], dtype=np.int64)

    def _with_columns_listed(self, table: Table) -> Table:
        if not table.is_compact or not len(named := self._singled_out(table.schema)):
            return table
        return table.select(np.union1d(table.flat, named), compact=True)

    def _select(self, table: Table, positions: np.ndarray) -> Table:
        """Training rows in the columns that it `_reads`."""
        return table.select(positions, table.is_compact and self._reads_rest)

    def _take_training(self, table: Table, rows: np.ndarray) -> Table:
        """The training table that these rows alone would make."""
        return table.take(rows)

    def _learn_table(self, X: Any, kinds: KindOptions | None = None, copy: bool = False) -> Table:
        """`learn_table`, with what this measure compares kept as it is.

        So later series may be of any length, strings with brackets are not trees, and a later "ANN" is not
        taken for the category "Ann".
        """
        if not isinstance(X, Table) and kinds is None and self._row_kind is not None:
            X = as_input(X, copy)
            if self._row_kind is Kind.SERIES and isinstance(X.matrix, np.ndarray):
                X, kinds = X.matrix, {0: Kind.SERIES}
            elif self._row_kind is Kind.TEXT and X.is_list and X.columns[0].dtype == pl.String:
                kinds = {0: Kind.TEXT}
        table = self._with_columns_listed(learn_table(X, kinds, copy))
        is_encoded = isinstance(X, Table)
        if not is_encoded and table.is_category.any() and len(texts := self._taken_for(Kind.TEXT, table)):
            return learn_table(X, {**(kinds or {}), **dict.fromkeys(texts.tolist(), Kind.TEXT)}, copy)
        return table

    def _report_unread(self, table: Table, used: np.ndarray) -> None:
        """Tell of the columns that it passes over, unless `.on()` chose the others."""
        if len(used) == 1 and is_identifier(table, int(used[0])) and not self._names_columns:
            notify(
                f"it learns only from the identifier {listing([table.schema.name(int(used[0]))])}, "
                "so a good score may reflect how the rows were numbered; add columns that describe them"
            )
        if len(used) < len(table.positions) and not self._names_columns:
            report_left_out(table, used)
            names = [table.schema.name(position) for position in np.setdiff1d(table.flat, used)]
            if names:
                notify(f"left out {listing(names)}, which {self!r} cannot use; add a measure .on() them")

    def _taken_for(self, kind: Kind, table: Table) -> np.ndarray:
        """The flat columns that it reads as text, or as the steps of a series."""
        return np.empty(0, dtype=np.int64)

    def _scaling(self, table: Table, scale: str | None, stats: ColumnStatistics | None = None) -> Scaling:
        """`Scaling.learn`, but the steps of a series stay as they are."""
        scaling = Scaling.learn(table, scale, stats)
        if scale is None:
            return scaling
        is_kept = np.isin(table.flat, self._taken_for(Kind.SERIES, table))
        return Scaling(np.where(is_kept, 0, scaling.offset), np.where(is_kept, 1, scaling.unit))

    def _reads(self, table: Table) -> np.ndarray:
        """The positions of the columns that this measure can use."""
        require_flat_columns(table, repr(self), "choose another measure")
        return table.flat

    def _fit(self, table: Table, learned: Any = None) -> None:
        """`learned` is an earlier fit's `_learned`, for a model that has kept only some of its rows."""
        self._positions = self._reads(table)
        table = self._select(table, self._positions)
        self._is_compact = table.is_compact
        self._learned = self._learn(table) if learned is None else learned
        self._prepare(table)
        self._schema = table.schema

    def _learn(self, table: Table) -> Any:
        """The fitted values, in a form that a model file holds."""
        return {}

    def _prepare(self, table: Table) -> None:
        """Check the parameters, and derive from them and `_learned` what blocks need."""

    def _pack(self, table: Table) -> Packed:
        return self._pack_columns(table.select(self._positions, self._is_compact))

    def _pack_columns(self, table: Table) -> Packed:
        raise NotImplementedError

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        """A new C-ordered float64 matrix of values."""
        raise NotImplementedError


def as_learned(X: Any, schema: Schema) -> Any:
    """Later rows for a schema from `_learn_table`, if they come as a frame or a table with other kinds."""
    if schema.width == 1 and schema.names is None and schema.kind(0) is Kind.SERIES:
        is_frame = len(getattr(X, "columns", ())) > 1
        table = learn_table(X) if is_frame else X
        if isinstance(table, Table) and not table.items and not table.is_category.any():
            return table.in_full().dense()
    if isinstance(X, Table) and (texts := [p for p in X.schema.categories if schema.kind(p) is Kind.TEXT]):
        items = {**X.items, **{p: X.cells(p) for p in texts if p in X.flat}}
        return replace(X.select(np.setdiff1d(X.flat, texts)), items=items)
    return X


def _is_same(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, Real | str | np.generic) and bool(value == default))


def literal(value: Any) -> str:
    """A parameter as the text that reads back as it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
    return getattr(value, "__name__", None) or repr(value)


def per_column(name: str, given: Any, table: Table) -> np.ndarray:
    """A number for each flat column, from one number, a list, or a mapping whose default is 1."""
    values = np.ones(len(table.flat))
    try:
        if isinstance(given, Mapping):
            for column, value in given.items():
                values[table.flat == table.schema.locate(column)] = value
        elif given is not None:
            values = np.array(given, dtype=np.float64) if np.ndim(given) else values * float(given)
    except NearkinError:
        raise
    except (TypeError, ValueError):
        raise NearkinError(f"{name} must be numbers, not {given!r}") from None
    if values.shape != table.flat.shape:
        columns = listing(table.schema.name(position) for position in table.flat[:100])
        raise NearkinError(
            f"{name} has {values.size} values; give one for each of {len(table.flat)}: {columns}"
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise NearkinError(f"{name} must be finite numbers, zero or more")
    if table.listed and not isinstance(given, Mapping):
        return values[np.argsort([p for p in dict.fromkeys(table.listed) if p in table.flat])]
    return values


def for_the_rest(given: Any) -> float:
    """What `per_column` gives the columns that a compact table leaves unlisted."""
    return float(given) if isinstance(given, Real) else 1.0
