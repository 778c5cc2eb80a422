"""Distances between rows of numbers."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, counted, quietly, row_label
from nearkin.data import Schema, SparseMatrix, Table, check_number
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance
from nearkin.measures import (
    AnyPoints,
    FitOptions,
    Norm,
    PerColumn,
    Points,
    SparsePoints,
    Traits,
    columns_named_in,
    count_channels,
    for_the_rest,
    per_column,
    read_series,
    refuse_categories,
    refuse_gaps,
    series_column,
    series_columns,
    stays_sparse,
    with_rest_appended,
)


class WeightedDistance(Distance):
    def __init__(self, weights: PerColumn = None) -> None:
        self.weights = weights

    @property
    def _traits(self) -> Traits:
        return Traits(listed_columns=columns_named_in(self.weights))


class FittedNorm(FittedDistance[AnyPoints]):
    """A `Norm` of the difference between packed rows."""

    is_sparse: bool

    def set_formula(self, formula: Norm) -> None:
        self.formula = formula
        self.norm = None if self.is_sparse or self.schema.is_compact else formula

    def _matrix_of(self, table: Table) -> Any:
        return sparse.csr_matrix(table.values) if self.is_sparse else table.dense()

    def _points(self, matrix: Any, rest: Any = None, unit: float = 1.0) -> AnyPoints:
        if unit != 1:
            matrix, rest = matrix / unit, None if rest is None else rest / unit
        return SparsePoints(matrix, rest) if self.is_sparse else Points(matrix, rest=rest)

    def block(self, rows: AnyPoints, columns: AnyPoints) -> np.ndarray:
        return self.formula.block(rows, columns)


def safe_unit(table: Table, least: float = 0.0) -> float:
    return unit_for(max(table.statistics.magnitude, least, float(table.is_category.any())))


def unit_for(magnitude: float) -> float:
    """1, or a power of two in which numbers this large or small can be squared."""
    return 1.0 if magnitude == 0 or 1e-100 < magnitude < 1e100 else 2.0 ** math.floor(math.log2(magnitude))


class _OnNumbers(WeightedDistance):
    """Reads the numbers of a table or, if it has none, a column of series of one length."""

    def _columns(self, table: Table) -> np.ndarray:
        is_series = not len(table.flat) and series_columns(table)
        return series_column(self, table) if is_series else super()._columns(table)


class _FittedOnNumbers(FittedNorm):
    def _learn_numbers(self, table: Table) -> Table:
        if table.items:
            with quietly():  # packing will tell of missing values
                self._series_shape = read_series(table, count_channels(table)).item(0).shape
                table = self._numbers(table)
        refuse_categories(self, table)
        return table

    def _numbers(self, table: Table) -> Table:
        """A series becomes a row, channel after channel."""
        if not table.items:
            return table
        length, channels = self._series_shape
        series = read_series(table, channels)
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

    @property
    def is_metric(self) -> bool:
        return bool(self.p >= 1)

    def _fit(self, table: Table, options: FitOptions) -> "FittedPNorm":
        check_number("p", self.p, 0, above=True)
        return FittedPNorm(self, table)


class FittedPNorm(_FittedOnNumbers):
    def __init__(self, distance: _PNorm, table: Table) -> None:
        super().__init__(distance, table)
        table, power = self._learn_numbers(table), float(distance.p)
        self.is_sparse, self.unit = stays_sparse(table), safe_unit(table)
        weights, rest = per_column("weights", distance.weights, table), for_the_rest(distance.weights)
        self.set_formula(Norm(power, weights, table.is_category, power == 2, self.unit, rest_weight=rest))

    def _pack(self, table: Table) -> AnyPoints:
        table = self._numbers(table)
        refuse_gaps(self, table)
        return self._points(self._matrix_of(table), table.rest, self.unit)


class Euclidean(_PNorm):
    """The straight-line distance, sqrt(sum_j w_j (a_j - b_j)^2). It is a metric.

    Parameters
    ----------
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Euclidean()((0, 0), (3, 4))
    5.0
    """

    p = 2


class Manhattan(_PNorm):
    """The sum of the absolute differences, sum_j w_j abs(a_j - b_j). It is a metric.

    Parameters
    ----------
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Manhattan()((0, 0), (3, 4))
    7.0
    """

    p = 1


class Chebyshev(_PNorm):
    """The largest absolute difference, max_j w_j abs(a_j - b_j). It is a metric.

    Parameters
    ----------
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Chebyshev()((0, 0), (3, 4))
    4.0
    """

    p = math.inf


class Minkowski(_PNorm):
    """The p-norm of the difference, (sum_j w_j abs(a_j - b_j)^p)^(1/p).

    Parameters
    ----------
    p : float, default=2
        The power. The distance is a metric from 1 on, and infinity gives `Chebyshev`.
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Minkowski(p=1, weights=[2, 1])((0, 0), (3, 4))
    10.0
    """

    def __init__(self, p: float = 2, weights: PerColumn = None) -> None:
        self.p = p
        self.weights = weights


class Cosine(_OnNumbers):
    """One minus the cosine of the angle between two rows. It is not a metric.

    The inner product is sum_j w_j a_j b_j. A row of zeros is at 1 from every other row, and at 0 from a row
    of zeros.

    Parameters
    ----------
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Cosine()((1, 0), (0, 2))
    1.0
    """

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedCosine(self, table)


class _FittedCosine(_FittedOnNumbers):
    def __init__(self, distance: Cosine, table: Table) -> None:
        super().__init__(distance, table)
        table = self._learn_numbers(table)
        self.is_sparse = stays_sparse(table) or table.is_compact
        self._factors = np.sqrt(per_column("weights", distance.weights, table))
        self._rest_factor = math.sqrt(for_the_rest(distance.weights))
        # Half the squared distance between unit vectors, which keeps its precision at small angles.
        width = len(table.flat) + 1
        self.set_formula(Norm(2.0, np.ones(width), np.zeros(width, dtype=bool), factor=0.5, floor=1e-29))

    def _pack(self, table: Table) -> AnyPoints:
        """Unit vectors; a zero vector points along an extra axis."""
        table = self._numbers(table)
        refuse_gaps(self, table)
        if self.is_sparse:
            return self._points(*self._sparse_directions(self._matrix_of(table).copy(), table.rest))
        points = np.empty((len(table), len(self._factors) + 1))
        vectors = np.multiply(table.dense(), self._factors, out=points[:, :-1])
        largest = np.maximum(vectors.max(axis=1), -vectors.min(axis=1))
        points[:, -1] = largest == 0
        points /= np.where(largest == 0, 1, largest)[:, None]  # so that squares cannot overflow
        points /= np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
        return self._points(points)

    def _sparse_directions(self, matrix: Any, rest: Any) -> tuple[SparseMatrix, SparseMatrix | None]:
        matrix.data *= self._factors[matrix.indices]
        width = matrix.shape[1]
        if rest is not None:
            matrix = with_rest_appended(matrix, rest * self._rest_factor)
        matrix.eliminate_zeros()
        lengths = np.diff(matrix.indptr)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        matrix.data /= abs(matrix).max(axis=1).toarray().ravel()[rows]
        matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2, len(lengths)))[rows]
        if rest is not None:
            matrix, rest = matrix[:, :width], matrix[:, width:]
        is_zero = sparse.csr_matrix((lengths == 0)[:, None], dtype=float)
        return sparse.hstack([matrix, is_zero], format="csr"), rest
