"""Kernels that depend only on the difference of two rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError
from nearkin.data import Matrix, Schema, SparseMatrix, Table, check_finite
from nearkin.kernels._algebra import FittedRBF, ProductOfRBFs
from nearkin.kernels._embedding import Embedded, Embedding, scaled_exp
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.measures import (
    FitOptions,
    PerColumn,
    Traits,
    columns_named_in,
    fit_measure,
    for_the_rest,
    gap_floors,
    learn_columns,
    per_column,
    stays_sparse,
)
from nearkin.symbolic import Expression


def _positive(name: str, given: PerColumn, table: Table) -> np.ndarray:
    values = per_column(name, given, table)
    if given is None or not values.all():
        raise NearkinError(f"{name} must be above 0")
    return values


class _Stationary(Kernel):
    length_scale: PerColumn
    variance: float
    is_psd = True

    @property
    def _traits(self) -> Traits:
        return Traits(is_cheap=True, listed_columns=columns_named_in(self.length_scale))

    def _factors(self, table: Table) -> np.ndarray:
        check_finite("variance", self.variance, 0)
        return 1 / _positive("length_scale", self.length_scale, table)

    def _embedding(self, table: Table, options: FitOptions) -> Embedding:
        learned, factors = learn_columns(table, options), self._factors(table)
        return Embedding(table, learned, factors, stays_sparse(table), 1 / for_the_rest(self.length_scale))


class _FittedStationary(FittedRBF):
    def __init__(self, kernel: _Stationary, table: Table, embedding: Embedding) -> None:
        super().__init__(kernel, table, embedding.learned)
        self._embedding, self.rbf_variance = embedding, float(kernel.variance)

    def _pack(self, table: Table) -> Embedded:
        return self._embedding.apply(table, centred=True)

    def symbolic(self, cells: Expression, rows: Embedded) -> Expression:
        if not isinstance(self.measure, RBF):
            return super().symbolic(cells, rows)
        squares = self._embedding.symbolic(cells, centred=True).squared_distances(rows)
        return (-0.5 * squares).exp() * self.measure.variance


class RBF(_Stationary):
    """The Gaussian or radial basis function kernel, variance * exp(-r^2 / 2).

    Here r is the `Mixed` distance with each column divided by its length scale. scikit-learn's gamma is
    1 / (2 length_scale^2).

    Parameters
    ----------
    length_scale : float, list or dict, default=1
        One number for all columns, a list with one for each, or a dict from some columns to numbers, which
        leaves the others at 1.
    variance : float, default=1
        The value of the kernel for a row with itself.

    Examples
    --------
    >>> round(RBF(2)(0, 1), 6)
    0.882497
    """

    def __init__(self, length_scale: PerColumn = 1, variance: float = 1) -> None:
        self.length_scale = length_scale
        self.variance = variance

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedStationary(self, table, self._embedding(table, options))


class RationalQuadratic(_Stationary):
    """A mixture of RBF kernels of all length scales: variance * (1 + r^2 / (2 alpha))^-alpha.

    Here r is as in `RBF`.

    Parameters
    ----------
    length_scale : float, list or dict, default=1
        One number for all columns, a list with one for each, or a dict from some columns to numbers, which
        leaves the others at 1.
    alpha : float, default=1
        The larger it is, the nearer the kernel is to `RBF`.
    variance : float, default=1
        The value of the kernel for a row with itself.

    Examples
    --------
    >>> round(RationalQuadratic(2, alpha=2)(0, 1), 6)
    0.885813
    """

    def __init__(self, length_scale: PerColumn = 1, alpha: float = 1, variance: float = 1) -> None:
        self.length_scale = length_scale
        self.alpha = alpha
        self.variance = variance

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        check_finite("alpha", self.alpha, 0, above=True)
        return _FittedRationalQuadratic(self, table, self._embedding(table, options))


class _FittedRationalQuadratic(FittedKernel[Embedded]):
    def __init__(self, kernel: RationalQuadratic, table: Table, embedding: Embedding) -> None:
        super().__init__(kernel, table, embedding.learned)
        self._embedding, self._alpha, self._variance = embedding, kernel.alpha, float(kernel.variance)

    def _pack(self, table: Table) -> Embedded:
        return self._embedding.apply(table, centred=True)

    def block(self, rows: Embedded, columns: Embedded) -> np.ndarray:
        block = rows.exponents(columns)
        block *= -1 / self._alpha
        if self._alpha == 1:
            block += 1
            return np.divide(self._variance, block, out=block)
        return scaled_exp(np.negative(np.log1p(block, out=block), out=block), self._alpha, self._variance)

    def diagonal(self, packed: Embedded) -> np.ndarray:
        return np.full(len(packed), self._variance)


class Periodic(_Stationary):
    """A kernel for patterns that repeat.

    It is variance * exp(-2 sum_j sin^2(pi (a_j - b_j) / period_j) / length_scale_j^2). That is `RBF` on each
    number's point on a circle, which is also how it treats categories and missing values.

    Parameters
    ----------
    period : float, list or dict, default=1
        The length of one cycle, given like `length_scale`. Dates count in seconds.
    length_scale : float, list or dict, default=1
        One number for all columns, a list with one for each, or a dict from some columns to numbers, which
        leaves the others at 1.
    variance : float, default=1
        The value of the kernel for a row with itself.

    Examples
    --------
    >>> round(Periodic(4, 2)(0, 1), 6)
    0.778801
    """

    def __init__(self, period: PerColumn = 1, length_scale: PerColumn = 1, variance: float = 1) -> None:
        self.period = period
        self.length_scale = length_scale
        self.variance = variance

    @property
    def _traits(self) -> Traits:
        return Traits(is_cheap=True, listed_columns=columns_named_in(self.length_scale, self.period))

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedPeriodic(self, table, options)


class _FittedPeriodic(_FittedStationary):
    def __init__(self, kernel: Periodic, table: Table, options: FitOptions) -> None:
        self._periods = _positive("period", kernel.period, table), for_the_rest(kernel.period)
        circles = _on_circles(table if options.learned is None else table.take(slice(0)), *self._periods)
        learned, factors = learn_columns(circles, options), kernel._factors(table)
        if options.learned is None:
            # A sine near zero does not show that its column is nearly constant.
            of_sines = learned["deviation"][: len(table.flat)]
            np.maximum(of_sines, gap_floors(table, options), out=of_sines)
        factors, rest = np.append(factors, factors[~table.is_category]), 1 / for_the_rest(kernel.length_scale)
        super().__init__(kernel, table, Embedding(circles, learned, factors, stays_sparse(table), rest))

    def _pack(self, table: Table) -> Embedded:
        return super()._pack(_on_circles(table, *self._periods))


class LocalPeriodic(Periodic):
    """A kernel for patterns that repeat and fade: `Periodic(period, length_scale) * RBF(length_scale)`.

    Parameters
    ----------
    period : float, list or dict, default=1
        The length of one cycle, given like `length_scale`. Dates count in seconds.
    length_scale : float, list or dict, default=1
        One number for all columns, a list with one for each, or a dict from some columns to numbers, which
        leaves the others at 1.
    variance : float, default=1
        The value of the kernel for a row with itself.

    Examples
    --------
    >>> round(LocalPeriodic(4, 2)(0, 1), 6)
    0.687289
    """

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        kernels = {
            "circles": Periodic(self.period, self.length_scale, self.variance),
            "lines": RBF(self.length_scale),
        }
        parts = {
            name: fit_measure(
                kernel, table, replace(options, learned=options.learned and options.learned[name])
            )
            for name, kernel in kernels.items()
        }
        return ProductOfRBFs(
            self, table, {name: part.learned for name, part in parts.items()}, [*parts.values()]
        )


def _on_circles(table: Table, periods: np.ndarray, rest_period: float) -> Table:
    """Each number becomes the sine of its phase, with the cosine less 1 in a new column: zeros stay zeros."""

    def halved_phases(values: np.ndarray, period: np.ndarray | float) -> np.ndarray:
        return np.fmod(values, period) * (np.pi / period)  # fmod is exact, however large the number

    def of_entries(matrix: SparseMatrix, period: np.ndarray | float) -> SparseMatrix:
        sines, cosines, angles = matrix.copy(), matrix.copy(), halved_phases(matrix.data, period)
        sines.data, cosines.data = np.sin(2 * angles), -2 * np.sin(angles) ** 2
        return sparse.hstack([sines, cosines], format="csr")

    rest = None if table.rest is None else of_entries(table.rest, rest_period)
    values: Matrix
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
