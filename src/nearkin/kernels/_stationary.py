"""Kernels that depend only on the difference of two rows."""

from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError
from nearkin.data import Schema, Table, check_finite
from nearkin.distances import Packed, for_the_rest, gap_floors, learn_columns, per_column, stays_sparse
from nearkin.kernels._embedding import Embedded, Embedding, decay
from nearkin.kernels._kernel import Kernel


def _positive(name: str, given: Any, table: Table) -> np.ndarray:
    values = per_column(name, given, table)
    if given is None or not values.all():
        raise NearkinError(f"{name} must be above 0")
    return values


class Stationary(Kernel):
    length_scale: Any
    variance: float
    _column_params: tuple[str, ...] = ("length_scale",)

    @property
    def is_psd(self) -> bool:
        return True

    def _learn(self, table: Table) -> Any:
        return learn_columns(table)

    def _stretch(self, table: Table) -> np.ndarray:
        check_finite("variance", self.variance, 0)
        return 1 / _positive("length_scale", self.length_scale, table)

    def _prepare(self, table: Table) -> None:
        self._embed(table, self._stretch(table), stays_sparse(table))

    def _embed(self, table: Table, stretch: np.ndarray, is_sparse: bool) -> None:
        rest_stretch = 1 / for_the_rest(self.length_scale)
        self._embedding = Embedding(table, self._learned, stretch, is_sparse, rest_stretch)

    def _pack_columns(self, table: Table) -> Packed:
        return self._embedding.apply(table, centred=True)

    def _peak(self) -> float | None:
        return float(self.variance)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return rows.bell(columns, self._peak())

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return np.full(len(packed), float(self.variance))


class RBF(Stationary):
    """variance * exp(-r^2 / 2), where r is the `Mixed` distance with each column divided by its length scale.

    `length_scale`, here and in the other stationary kernels, is one number, a list with one a column, or a
    mapping from some columns to numbers (the rest get 1). scikit-learn's gamma is 1 / (2 length_scale^2).

    >>> round(RBF(2)(0, 1), 6)
    0.882497
    """

    def __init__(self, length_scale: Any = 1, variance: float = 1) -> None:
        self.length_scale = length_scale
        self.variance = variance


class RationalQuadratic(Stationary):
    """variance * (1 + r^2 / (2 alpha))^-alpha, with r as in `RBF`: a mixture of RBFs of all length scales.

    >>> round(RationalQuadratic(2, alpha=2)(0, 1), 6)
    0.885813
    """

    def __init__(self, length_scale: Any = 1, alpha: float = 1, variance: float = 1) -> None:
        self.length_scale = length_scale
        self.alpha = alpha
        self.variance = variance

    def _prepare(self, table: Table) -> None:
        check_finite("alpha", self.alpha, 0, above=True)
        super()._prepare(table)

    def _peak(self) -> float | None:
        return None

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = rows.exponents(columns)
        block *= -1 / self.alpha
        if self.alpha == 1:
            block += 1
            return np.divide(self.variance, block, out=block)
        return decay(np.negative(np.log1p(block, out=block), out=block), self.alpha, self.variance)


class Periodic(Stationary):
    """variance * exp(-2 sum_j sin^2(pi (a_j - b_j) / period_j) / length_scale_j^2).

    That is `RBF` on each number's point on a circle, which is also how it treats categories and gaps.
    `period` is given like `length_scale`; dates count in seconds.

    >>> round(Periodic(4, 2)(0, 1), 6)
    0.778801
    """

    _column_params = ("length_scale", "period")

    def __init__(self, period: Any = 1, length_scale: Any = 1, variance: float = 1) -> None:
        self.period = period
        self.length_scale = length_scale
        self.variance = variance

    def _learn(self, table: Table) -> Any:
        learned = learn_columns(_on_circles(table, _positive("period", self.period, table), self.period))
        # A sine near zero does not show that its column is nearly constant.
        of_sines = learned["deviation"][: len(table.flat)]
        np.maximum(of_sines, gap_floors(table), out=of_sines)
        return learned

    def _prepare(self, table: Table) -> None:
        self._periods, stretch = _positive("period", self.period, table), self._stretch(table)
        stretch = np.append(stretch, stretch[~table.is_category])
        self._embed(
            _on_circles(table.take(slice(0)), self._periods, self.period), stretch, stays_sparse(table)
        )

    def _pack_columns(self, table: Table) -> Packed:
        return self._embedding.apply(_on_circles(table, self._periods, self.period), centred=True)


class LocalPeriodic(Periodic):
    """`Periodic(period, length_scale) * RBF(length_scale)`: a pattern that repeats and fades.

    >>> round(LocalPeriodic(4, 2)(0, 1), 6)
    0.687289
    """

    def _learn(self, table: Table) -> Any:
        return {"circles": super()._learn(table), "lines": learn_columns(table)}

    def _prepare(self, table: Table) -> None:
        self._circles = Periodic(self.period, self.length_scale, self.variance)
        self._lines = RBF(self.length_scale)
        self._circles._fit(table, self._learned["circles"])
        self._lines._fit(table, self._learned["lines"])

    def _pack_columns(self, table: Table) -> Packed:
        return Embedded.joined([self._circles._pack(table), self._lines._pack(table)])


def _on_circles(table: Table, periods: np.ndarray, given_period: Any) -> Table:
    """Each number becomes the sine of its phase, with the cosine less 1 in a new column: zeros stay zeros."""

    def halved_phases(values: np.ndarray, period: Any) -> np.ndarray:
        return np.fmod(values, period) * (np.pi / period)  # fmod is exact, however large the number

    def of_entries(matrix: Any, period: Any) -> Any:
        sines, cosines, angles = matrix.copy(), matrix.copy(), halved_phases(matrix.data, period)
        sines.data, cosines.data = np.sin(2 * angles), -2 * np.sin(angles) ** 2
        return sparse.hstack([sines, cosines], format="csr")

    rest = None if table.rest is None else of_entries(table.rest, for_the_rest(given_period))
    if table.is_sparse:
        values = of_entries(table.values, periods[table.values.indices])
    else:
        numbers = np.flatnonzero(~table.is_category)
        angles = halved_phases(table.values[:, numbers], periods[numbers])
        values = np.ascontiguousarray(np.hstack([table.values, -2 * np.sin(angles) ** 2]))
        values[:, numbers] = np.sin(2 * angles)
    categories = dict.fromkeys(np.flatnonzero(table.is_category).tolist(), ())
    return Table(
        Schema(values.shape[1], categories=categories), np.arange(values.shape[1]), values, rest=rest
    )
