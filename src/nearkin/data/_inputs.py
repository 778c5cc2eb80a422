"""Whatever a user passes as X, brought to one of two forms: a matrix of numbers, or typed columns."""

import datetime
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils import check_array

from nearkin._runtime import NearkinError, listing
from nearkin.data._graph import is_networkx
from nearkin.data._kinds import is_gap
from nearkin.data._labels import as_text, check_unicode, text_column
from nearkin.data._types import writable_floats


@dataclass(frozen=True)
class Input:
    """Either `matrix` (float64, dense or CSR) or `columns` is set."""

    names: tuple[str, ...] | None = None
    matrix: Any = None
    columns: Sequence[pl.Series] = ()
    # One item a row (a string, a set, ...) and not a table.
    is_list: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        if self.matrix is not None:
            return self.matrix.shape
        return (len(self.columns[0]) if self.columns else 0), len(self.columns)

    def column(self, position: int) -> pl.Series:
        if self.matrix is None:
            return self.columns[position]
        values = self.matrix[:, [position]]
        return pl.Series((values.toarray() if sparse.issparse(values) else values).ravel(), nan_to_null=True)

    def take(self, rows: np.ndarray) -> "Input":
        matrix = None if self.matrix is None else self.matrix[rows]
        return Input(self.names, matrix, [column[rows] for column in self.columns], self.is_list)


def plain_matrix(X: object, copy: bool = False) -> np.ndarray | None:
    """X as a table's values, if it is a bare 2-D array of real numbers, which needs no closer look."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype.kind not in "fiub" or not X.size:
        return None
    return X.astype(np.float64, order="C") if copy else writable_floats(X)


def as_input(X: Any, copy: bool = False, rows_are_items: bool = False) -> Input:
    """With `rows_are_items`, the rows of a 2-D array are series or sets that happen to be equally long."""
    if isinstance(X, Input):
        return X
    if X is None or (isinstance(X, str | bytes | dict) and not sparse.issparse(X)):
        advice = "; make a data frame of it, as in pandas.DataFrame(X)" * isinstance(X, dict)
        raise NearkinError(f"X must be a table or a list with one item a row, not {type(X).__name__}{advice}")
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    _refuse_repeats(getattr(X, "column_names", getattr(X, "columns", ())))
    if isinstance(X, pl.DataFrame):
        return Input(_column_names(X.columns), columns=X.get_columns())
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return Input(_column_names(frame.columns), columns=[*map(_from_series, frame.iter_columns())])
    if isinstance(frame, nw.Series):
        X = frame.to_numpy() if frame.dtype.is_numeric() else object_array(frame.to_list())
    if not sparse.issparse(X):
        X = _as_array(X)
        is_item_column = X.shape[1:] == (1,) and X.dtype == object and not all(map(np.isscalar, X.flat))
        if X.ndim == 3 or (X.ndim == 2 and rows_are_items and not is_item_column):
            return Input(columns=[object_column(list(X))], is_list=True)
        if X.ndim == 1 and X.dtype.kind in "OUS" and (items := typed_column(X.tolist())).dtype != pl.Float64:
            return Input(columns=[items], is_list=True)
        if X.ndim == 2 and X.dtype.kind in "OUSMm" and X.size:
            return Input(
                columns=[typed_column(column.tolist(), in_table=True) for column in _python_dates(X).T]
            )
    matrix = check_array(
        X, accept_sparse="csr", dtype=np.float64, order="C", ensure_all_finite=False, copy=copy
    )
    if sparse.issparse(matrix):
        matrix = sparse.csr_matrix(matrix, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return Input(matrix=matrix)


def object_array(items: Sequence[object]) -> np.ndarray:
    """One cell an item, even where the items are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def object_column(items: Sequence[object], name: str = "") -> pl.Series:
    return pl.Series(name, list(items), dtype=pl.Object)


def _python_dates(array: np.ndarray) -> np.ndarray:
    """In microseconds, because NumPy gives finer dates and durations as plain integers."""
    return array.astype(f"{array.dtype.kind}8[us]") if array.dtype.kind in "Mm" else array


def _as_array(X: object) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.float64), np.nan)
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    if X and (all(isinstance(item, str) for item in X) or any(map(_is_item, X[:100]))):
        return object_array(X)
    if (
        X
        and _is_mixed_row(X[0])
        and all(isinstance(row, list | tuple) and len(row) == len(X[0]) for row in X)
    ):
        return np.stack([object_array(row) for row in X])
    try:
        array = np.asarray(X)
    except ValueError:  # items of unequal length
        return object_array(X)
    # NumPy would turn the numbers of a mixed row into text.
    return np.array(X, dtype=object) if array.dtype.kind in "US" else array


def _is_item(value: object) -> bool:
    return isinstance(value, Set) or is_networkx(value)


def _is_mixed_row(row: object) -> bool:
    """A table's row that has a series, set or graph in some of its cells."""
    if not isinstance(row, list | tuple):
        return False
    nested = [isinstance(cell, list | tuple | np.ndarray) for cell in row]
    return any(map(_is_item, row)) or (any(nested) and not all(nested))


def typed_column(values: list[Any], in_table: bool = False) -> pl.Series:
    """A column of Python values, under the one type that holds them all."""
    values = [None if is_gap(value) else value for value in values]
    types = {type(value) for value in values if value is not None}

    def all_are(*allowed: type) -> bool:
        return all(issubclass(found, allowed) for found in types)

    if all_are(Real, np.bool_, Decimal):
        return pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
    if all_are(str, Real, np.bool_):
        return text_column([None if value is None else as_text(value) for value in values])
    if any(map(all_are, (datetime.date, datetime.time, datetime.timedelta))):
        return pl.Series(values, strict=False)
    if in_table and any(issubclass(found, Real) for found in types):
        found = listing(sorted(found.__name__ for found in types))
        raise TypeError(f"a cell's argument must be a string or a number, but one column mixes {found}")
    return object_column(values)


def _refuse_repeats(names: Iterable[object]) -> None:
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise NearkinError(f"the column name {listing(repeated)} occurs twice; rename one")


def _column_names(labels: Sequence[object]) -> tuple[str, ...] | None:
    check_unicode(labels, "column name")
    return tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else None


def _from_series(series: nw.Series) -> pl.Series:
    dtype = series.dtype
    if dtype.is_numeric() and dtype != nw.Decimal:
        values = series.cast(nw.Float64).to_numpy()
        if dtype in (nw.Int64, nw.UInt64) and (np.abs(values) >= 2**53).any():  # doubles would merge codes
            cells = [None if is_gap(cell) else cell for cell in series.to_list()]
            return pl.Series(cells, dtype=pl.Int64 if dtype == nw.Int64 else pl.UInt64)
        return pl.Series(values, nan_to_null=True)
    if dtype == nw.Datetime:
        return pl.Series(series.dt.timestamp("us").cast(nw.Float64).to_numpy(), nan_to_null=True).cast(
            pl.Datetime("us")
        )
    if dtype == nw.Duration:
        return pl.Series(_python_dates(series.to_numpy()))
    column = typed_column(series.to_list())
    if isinstance(dtype, nw.Enum):
        declared = category_text(typed_column(list(dtype.categories))).unique(maintain_order=True)
        return category_text(column).cast(pl.Enum(declared))
    if dtype == nw.Categorical:
        return category_text(column).cast(pl.Categorical)
    return column


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def category_text(column: pl.Series) -> pl.Series:
    """Each cell as the name of a category."""
    if is_text(column) or column.dtype.is_integer():
        return column.cast(pl.String)
    cells = [None if is_gap(value) else as_text(value) for value in column.to_list()]
    return text_column(cells, column.name)
