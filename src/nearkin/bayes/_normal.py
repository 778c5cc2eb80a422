"""A normal distribution for each class in each column of numbers."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from nearkin._runtime import checkpoint
from nearkin.data import Matrix, Saved, SparseMatrix, is_sparse, to_dense
from nearkin.symbolic import Expression, join, where

_CELLS_IN_BLOCK = 1 << 18
# A value so many deviations away counts as no farther, so that sums of squares stay finite.
_MAX_Z = 1e100
_TINY = np.finfo(float).tiny


@dataclass(frozen=True, eq=False)
class Normals:
    """The means and population deviations by class, and of all rows. Missing values are left out.

    A class without a value in a column takes those of all rows. A column whose `spread` is zero is not used.
    """

    means: Annotated[np.ndarray, Saved(shape=("classes", "numbers"), finite=True)]
    deviations: Annotated[np.ndarray, Saved(shape=("classes", "numbers"), finite=True, low=0)]
    centre: Annotated[np.ndarray, Saved(shape=("numbers",), finite=True)]
    spread: Annotated[np.ndarray, Saved(shape=("numbers",), finite=True, low=0)]

    @classmethod
    def learn(cls, values: Matrix, codes: np.ndarray, weights: np.ndarray, classes: int) -> "Normals":
        """`codes` holds each row's class, and all `weights` are positive."""
        rows, width = values.shape
        members = sparse.csc_array((weights, codes, np.arange(rows + 1)), (classes, rows))
        if is_sparse(values):
            # Only a column that is mostly filled can have a large offset, and it is cheap to make dense.
            is_full = np.bincount(values.indices, minlength=width) > rows / 2
            by_class, units = np.empty((3, classes, width)), np.empty((2, width))
            by_class[:, :, is_full], units[:, is_full] = _dense_sums(
                values[:, is_full].toarray(), codes, members
            )
            by_class[:, :, ~is_full], units[:, ~is_full] = _sparse_sums(values[:, ~is_full], codes, members)
        else:
            by_class, units = _dense_sums(values, codes, members)
        (known, means, squares), (origin, unit) = by_class, units
        total = np.maximum(known.sum(axis=0), _TINY)
        centre = (known * means).sum(axis=0) / total
        variance = (squares + known * (means - centre) ** 2).sum(axis=0) / total
        means = np.where(known > 0, means, centre)
        variances = np.where(known > 0, squares / np.maximum(known, _TINY), variance)
        return cls(
            (origin + means) * unit,
            np.sqrt(variances) * unit,
            (origin + centre) * unit,
            np.sqrt(variance) * unit,
        )

    def floored(self, floor: float) -> np.ndarray:
        """The deviations, with each variance at least this share of its column's."""
        with np.errstate(over="ignore"):
            return np.maximum(self.deviations, np.sqrt(floor) * self.spread).clip(_TINY, np.finfo(float).max)

    def log_densities(self, values: np.ndarray, floor: float) -> np.ndarray:
        """The (rows, classes, columns) logarithms of the densities, up to a constant; zero where not used."""
        return _log_density(values[:, None], self.means, self.floored(floor)) * (self.spread > 0)

    def symbolic(self, values: Expression, floor: float) -> Expression:
        """As `log_likelihoods`."""
        used, sums = self.spread > 0, []
        values = values[used]
        is_gap = values.is_gap()
        for means, deviations in zip(self.means[:, used], self.floored(floor)[:, used]):
            z = (abs(values - means) / deviations).filled(0).at_most(_MAX_Z)
            sums.append(where(is_gap, 0, -0.5 * z * z - np.log(deviations)).sum())
        return join(sums)

    def log_likelihoods(self, values: Matrix, floor: float) -> np.ndarray:
        """The (rows, classes) sums of `log_densities`. Sparse rows cost what their entries do."""
        deviations, is_dense = self.floored(floor), self.spread > 0
        sums = np.zeros((values.shape[0], len(self.means)))
        if is_sparse(values):
            is_small = is_dense & (np.abs(self.centre) <= self.spread)
            is_dense, cells = is_dense & ~is_small, values[:, is_small].tocoo()
            for own, means, spreads in zip(sums.T, self.means[:, is_small], deviations[:, is_small]):
                of_zero = _log_density(0.0, means, spreads)
                change = _log_density(cells.data, means[cells.col], spreads[cells.col]) - of_zero[cells.col]
                own += of_zero.sum() + np.bincount(cells.row, change, len(own))
        means, deviations = self.means[:, is_dense], deviations[:, is_dense]
        step = _CELLS_IN_BLOCK // (means.size + 1) + 1
        for start in range(0, len(sums), step):
            checkpoint()
            block = to_dense(values[start : start + step][:, is_dense])
            sums[start : start + step] += _log_density(block[:, None], means, deviations).sum(axis=2)
        return sums


def _log_density(values: np.ndarray | float, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        z = np.minimum(np.abs(values - means) / deviations, _MAX_Z)
    return np.where(np.isnan(z), 0, -0.5 * z * z - np.log(deviations))


def _unit(largest: np.ndarray) -> np.ndarray:
    """A power of two near each size. Dividing by it is exact, and keeps squares in range."""
    return np.ldexp(1.0, np.frexp(largest)[1] - 1)


def _dense_sums(
    values: np.ndarray, codes: np.ndarray, members: SparseMatrix
) -> tuple[np.ndarray, np.ndarray]:
    """By class, the known weight, mean and squared error of `values / unit - origin`; and origin and unit."""
    is_known = ~np.isnan(values)
    unit = _unit(np.fmax.reduce(np.abs(values), axis=0, initial=0))
    origin = np.nan_to_num(values[is_known.argmax(axis=0), np.arange(values.shape[1])]) / unit
    offsets, known = np.where(is_known, values / unit - origin, 0), members @ is_known
    means = members @ offsets / np.maximum(known, _TINY)
    return np.array([known, means, members @ ((offsets - means[codes]) * is_known) ** 2]), np.array(
        [origin, unit]
    )


def _sparse_sums(
    values: SparseMatrix, codes: np.ndarray, members: SparseMatrix
) -> tuple[np.ndarray, np.ndarray]:
    """As `_dense_sums`, with an origin of zero."""
    cells, (classes, width) = values.tocoo(), (members.shape[0], values.shape[1])
    places, is_known, largest = codes[cells.row] * width + cells.col, ~np.isnan(cells.data), np.zeros(width)

    def total(amounts: np.ndarray | float) -> np.ndarray:
        return np.bincount(places, members.data[cells.row] * amounts, classes * width).reshape(classes, width)

    numbers = np.nan_to_num(cells.data)
    np.maximum.at(largest, cells.col, np.abs(numbers))
    unit = _unit(largest)
    numbers /= unit[cells.col]
    has_zeros = (
        np.bincount(places, minlength=classes * width).reshape(classes, width)
        < np.bincount(codes, minlength=classes)[:, None]
    )
    zeros = np.maximum(members.sum(axis=1)[:, None] - total(1.0), 0) * has_zeros
    known = zeros + total(is_known)
    means = total(numbers) / np.maximum(known, _TINY)
    squares = total(is_known * (numbers - means.ravel()[places]) ** 2) + zeros * means**2
    return np.array([known, means, squares]), np.array([np.zeros(width), unit])
