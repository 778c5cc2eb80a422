"""Distances between rows of numbers."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, counted, quietly, quoted, row_label
from nearkin.data import NARROW, Schema, Table, check_number
from nearkin.distances._distance import Distance
from nearkin.distances._measure import Packed, for_the_rest, per_column
from nearkin.distances._norm import Norm, Points, SparsePoints
from nearkin.distances._sequences import count_channels, read_series, series_column, series_columns

_MOST_DENSIFIED_CELLS = 1 << 25


def stays_sparse(table: Table) -> bool:
    """Dense arithmetic is so much quicker that a narrow or well-filled matrix is better made dense."""
    if not table.is_sparse or table.is_compact:
        return table.is_sparse
    rows, width = table.values.shape
    return rows * width > _MOST_DENSIFIED_CELLS or (width > 256 and table.values.nnz < 0.05 * rows * width)


def is_wide(table: Table) -> bool:
    """Whether even a measure that only works on dense rows should make just a few dense at a time."""
    return table.is_compact or (stays_sparse(table) and table.width > NARROW)


def with_rest_appended(matrix: Any, rest: Any) -> Any:
    """One CSR matrix, in which the rest's columns follow the listed ones."""
    matrix = sparse.csr_matrix(matrix)
    return matrix if rest is None else sparse.hstack([matrix, rest], format="csr")


def rest_with(table: Table, gap: float) -> Any:
    """A copy of the table's rest, with this value for its gaps."""
    if table.rest is None:
        return None
    rest = table.rest.copy()
    np.nan_to_num(rest.data, copy=False, nan=gap)
    return rest


def refuse_gaps(measure: object, table: Table) -> None:
    cells = table.values.data if table.is_sparse else table.values
    if np.isnan(cells).any() or (table.rest is not None and np.isnan(table.rest.data).any()):
        raise NearkinError(
            f"{table.first_cell(np.isnan)} is a gap (NaN), which {measure!r} cannot use here; fill it, "
            "or use Mixed() or Gower()"
        )


def refuse_categories(measure: object, table: Table) -> None:
    for column in np.flatnonzero(table.is_category)[:1]:
        raise NearkinError(
            f"column {quoted(table.flat_name(column))} holds categories, which {measure!r} cannot use; "
            "use Mixed(), Gower() or Hamming(), or choose columns with .on()"
        )


class NormDistance(Distance):
    """A distance that is a `Norm` of the difference between packed rows."""

    _formula: Norm
    _is_sparse: bool
    weights: Any
    _column_params = ("weights",)

    def __init__(self, weights: Any = None) -> None:
        self.weights = weights

    @property
    def is_metric(self) -> bool:
        return True

    def _norm(self) -> Norm | None:
        return None if self._is_sparse or self._is_compact else self._formula

    def _matrix_of(self, table: Table) -> Any:
        return sparse.csr_matrix(table.values) if self._is_sparse else table.dense()

    def _points(self, matrix: Any, rest: Any = None, unit: float = 1.0) -> Packed:
        if unit != 1:
            matrix, rest = matrix / unit, None if rest is None else rest / unit
        return SparsePoints(matrix, rest) if self._is_sparse else Points(matrix, rest=rest)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return self._formula.block(rows, columns)


def safe_unit(table: Table, least: float = 0.0) -> float:
    return unit_for(max(table.statistics.magnitude, least, float(table.is_category.any())))


def unit_for(magnitude: float) -> float:
    """1, or a power of two in which numbers this large or small can be squared."""
    return 1.0 if magnitude == 0 or 1e-100 < magnitude < 1e100 else 2.0 ** math.floor(math.log2(magnitude))


class _OnNumbers(NormDistance):
    """Reads the numbers of a table or, if it has none, a column of series of one length."""

    _series_shape: tuple[int, ...]

    def _reads(self, table: Table) -> np.ndarray:
        is_series = not len(table.flat) and series_columns(table)
        return series_column(self, table) if is_series else super()._reads(table)

    def _numbers(self, table: Table, learning: bool = False) -> Table:
        """A series becomes a row, channel after channel."""
        if not table.items:
            return table
        if learning:
            with quietly():  # packing will tell of gaps
                series = read_series(table, count_channels(table))
            self._series_shape = series.item(0).shape
        else:
            series = read_series(table, self._series_shape[1])
        length, channels = self._series_shape
        for row in np.flatnonzero(series.lengths != length)[:1]:
            raise NearkinError(
                f"{self!r} needs series of one length, but {row_label(row)} has "
                f"{counted(series.lengths[row], 'step')} and another has {length}; use DTW()"
            )
        values = series.values.reshape(len(table), length, channels).transpose(0, 2, 1)
        width = length * channels
        return Table(Schema(width), np.arange(width), np.ascontiguousarray(values).reshape(len(table), width))


class _PNorm(_OnNumbers):
    p: float

    def _prepare(self, table: Table) -> None:
        table = self._numbers(table, learning=True)
        check_number("p", self.p, 0, above=True)
        refuse_categories(self, table)
        self._is_sparse, self._unit = stays_sparse(table), safe_unit(table)
        weights = per_column("weights", self.weights, table)
        self._formula = Norm(
            float(self.p),
            weights,
            table.is_category,
            self.p == 2,
            self._unit,
            rest_weight=for_the_rest(self.weights),
        )

    def _pack_columns(self, table: Table) -> Packed:
        table = self._numbers(table)
        refuse_gaps(self, table)
        return self._points(self._matrix_of(table), table.rest, self._unit)


class Euclidean(_PNorm):
    """sqrt(sum_j w_j (a_j - b_j)^2).

    `weights`, here and in every vector distance, is a list with one number a column, or a mapping from some
    columns to numbers; the default is 1.

    >>> Euclidean()((0, 0), (3, 4))
    5.0
    """

    p = 2


class Manhattan(_PNorm):
    """sum_j w_j |a_j - b_j|."""

    p = 1


class Chebyshev(_PNorm):
    """max_j w_j |a_j - b_j|."""

    p = math.inf


class Minkowski(_PNorm):
    """(sum_j w_j |a_j - b_j|^p)^(1/p). A metric for p >= 1; Chebyshev for p = inf."""

    def __init__(self, p: float = 2, weights: Any = None) -> None:
        self.p = p
        self.weights = weights

    @property
    def is_metric(self) -> bool:
        return bool(self.p >= 1)


class Cosine(_OnNumbers):
    """1 - <a, b> / (|a| |b|), with <a, b> = sum_j w_j a_j b_j. Not a metric.

    A zero vector is at 1 from every other vector and at 0 from a zero vector.
    """

    @property
    def is_metric(self) -> bool:
        return False

    def _prepare(self, table: Table) -> None:
        table = self._numbers(table, learning=True)
        refuse_categories(self, table)
        self._is_sparse = stays_sparse(table) or table.is_compact
        self._stretch = np.sqrt(per_column("weights", self.weights, table))
        # Half the squared distance between unit vectors, which keeps its precision at small angles.
        width = len(table.flat) + 1
        self._formula = Norm(2.0, np.ones(width), np.zeros(width, dtype=bool), factor=0.5, floor=1e-29)

    def _pack_columns(self, table: Table) -> Packed:
        """Unit vectors; a zero vector points along an extra axis."""
        table = self._numbers(table)
        refuse_gaps(self, table)
        if self._is_sparse:
            return self._points(*self._sparse_directions(self._matrix_of(table).copy(), table.rest))
        points = np.empty((len(table), len(self._stretch) + 1))
        vectors = np.multiply(table.dense(), self._stretch, out=points[:, :-1])
        largest = np.maximum(vectors.max(axis=1), -vectors.min(axis=1))
        points[:, -1] = largest == 0
        points /= np.where(largest == 0, 1, largest)[:, None]  # so that squares cannot overflow
        points /= np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
        return self._points(points)

    def _sparse_directions(self, matrix: Any, rest: Any) -> tuple[Any, Any]:
        matrix.data *= self._stretch[matrix.indices]
        width = matrix.shape[1]
        if rest is not None:
            matrix = with_rest_appended(matrix, rest * math.sqrt(for_the_rest(self.weights)))
        matrix.eliminate_zeros()
        lengths = np.diff(matrix.indptr)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        matrix.data /= abs(matrix).max(axis=1).toarray().ravel()[rows]
        matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2, len(lengths)))[rows]
        if rest is not None:
            matrix, rest = matrix[:, :width], matrix[:, width:]
        is_zero = sparse.csr_matrix((lengths == 0)[:, None], dtype=float)
        return sparse.hstack([matrix, is_zero], format="csr"), rest
