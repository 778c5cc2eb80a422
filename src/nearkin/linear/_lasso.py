"""Minimise |y - Z b|^2 / 2 + sum(l1 * |b| + ridge * b^2 / 2), for one penalty after another.

Each round solves the problem on a working set of columns, then checks all columns and stops on the duality
gap, which bounds the distance to the minimum (Massias, Gramfort and Salmon 2018).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin._runtime import cached_property
from nearkin.data import Matrix, is_sparse, to_dense
from nearkin.linear._descent import MAX_COLUMN_ROUNDS, ColumnQuadratic, Penalty, descend_gram, working_set
from nearkin.linear._matrix import MAX_GRAM_SIZE, CentredMatrix

_RELATIVE_GAP = 1e-8
_MAX_ROUNDS = 200
_MIN_NEW_COLUMNS = 50
# Up to this many columns, the whole of Z'Z is worth having at once.
_MAX_WHOLE_GRAM = 600


@dataclass(frozen=True)
class PathPoint:
    """A solution on the path. `descent` is Z'(y - Z b)."""

    slopes: np.ndarray
    descent: np.ndarray
    gap: float = 0.0
    rounds: int = 1
    converged: bool = True


class _GramCache:
    """Z'Z for the columns met so far, which grows as the path goes on."""

    def __init__(self, Z: CentredMatrix) -> None:
        self._Z = Z
        self.is_whole = Z.shape[1] <= min(_MAX_WHOLE_GRAM, max(Z.shape[0], _MIN_NEW_COLUMNS))
        self.columns = np.arange(Z.shape[1] if self.is_whole else 0)
        self.gram = np.ascontiguousarray(Z.gram) if self.is_whole else np.empty((0, 0))
        self._copies = np.empty((0, Z.shape[0]))

    @cached_property
    def by_column(self) -> Matrix:
        return self._Z.values.tocsc() if is_sparse(self._Z.values) else self._Z.values

    def is_faster_for(self, size: int) -> bool:
        """Whether descent on the Gram matrix of `size` columns is faster than on the columns themselves."""
        if is_sparse(self._Z.values) and not self.is_whole:
            return size <= min(MAX_GRAM_SIZE, _MAX_WHOLE_GRAM + 4 * self._Z.values.nnz / self._Z.shape[1])
        return size <= min(MAX_GRAM_SIZE, _MAX_WHOLE_GRAM + 2 * self._Z.shape[0])

    def include(self, wanted: np.ndarray) -> None:
        new = np.setdiff1d(wanted, self.columns, assume_unique=True)
        if not len(new):
            return
        if len(self.columns) + len(new) > len(self.gram):
            self._make_room(np.flatnonzero(np.isin(self.columns, wanted)), len(wanted))
        old, self.columns = len(self.columns), np.concatenate([self.columns, new])
        size = len(self.columns)
        if is_sparse(self._Z.values):
            block = to_dense(self.by_column[:, new].T @ self.by_column[:, self.columns])
            block -= np.outer(self._Z.remainder[new], self._Z.remainder[self.columns])
        else:
            self._copies[old:size] = self._Z.values.take(new, axis=1).T
            block = self._copies[old:size] @ self._copies[:size].T
        self.gram[old:size, :size], self.gram[:size, old:size] = block, block.T

    def _make_room(self, staying: np.ndarray, needed: int) -> None:
        room, size = min(self._Z.shape[1], needed * 3 // 2 + _MIN_NEW_COLUMNS), len(staying)
        gram = np.empty((room, room))
        gram[:size, :size] = self.gram[staying][:, staying]
        self.gram, self.columns = gram, self.columns[staying]
        if not self._Z.is_sparse:
            copies = np.empty((room, self._Z.shape[0]))
            copies[:size] = self._copies[staying]
            self._copies = copies

    def fitted(self, slopes: np.ndarray) -> np.ndarray:
        """Z b."""
        held = slopes[self.columns]
        if self._Z.is_sparse or np.count_nonzero(held) < np.count_nonzero(slopes):
            return self._Z.dot(slopes)
        return held @ self._copies[: len(held)]


class LassoPath:
    def __init__(self, Z: CentredMatrix, y: np.ndarray, intercept: bool) -> None:
        self._Z, self._y, self._intercept = Z, y, intercept
        self._cache = _GramCache(Z)
        self._origin = PathPoint(np.zeros(Z.shape[1]), Z.transposed_dot(y))
        self._square = float(y @ y)

    def follow(self, strengths: Iterable[float], unit: Penalty) -> Iterator[PathPoint]:
        """The solution under each multiple of the penalty `unit`, strongest first."""
        past: list[tuple[float, PathPoint]] = []
        for strength in strengths:
            penalty = Penalty(strength * unit.l1, strength * unit.ridge, unit.floor)
            point = self._solve(penalty, *self._extrapolate(past, strength))
            past = [*past[-1:], (strength, point)]
            yield point

    def _extrapolate(
        self, past: list[tuple[float, PathPoint]], strength: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Slopes and descent. The path is piecewise linear, so the last two points predict the next."""
        last = past[-1][1] if past else self._origin
        if len(past) < 2 or not 0 < past[1][0] - strength <= 2 * (past[0][0] - past[1][0]):
            return last.slopes.copy(), last.descent
        reach, before = (past[1][0] - strength) / (past[0][0] - past[1][0]), past[0][1]
        slopes = last.slopes + reach * (last.slopes - before.slopes)
        descent = last.descent + reach * (last.descent - before.descent)
        return np.where(slopes * last.slopes > 0, slopes, 0), descent

    def _solve(self, penalty: Penalty, slopes: np.ndarray, descent: np.ndarray) -> PathPoint:
        rounds, column_rounds, precision = 0, 0, 1e-3
        for _ in range(_MAX_ROUNDS):
            # Columns just short of entering come along, which often saves a second pass over all of them.
            chosen = working_set(slopes, penalty.strength(descent) - 0.97 * penalty.l1, _MIN_NEW_COLUMNS)
            if self._cache.is_faster_for(len(chosen)):
                rounds += self._descend_gram(chosen, slopes, penalty)
            else:
                column_rounds += self._descend_columns(chosen, slopes, penalty, precision)
                precision /= 10
            descent = self._descent(slopes)
            gap, objective = self._gap(slopes, descent, penalty)
            converged = gap <= _RELATIVE_GAP * objective + 1e-15 * self._square
            if converged or column_rounds > MAX_COLUMN_ROUNDS:
                break
        return PathPoint(slopes, descent, gap, rounds + column_rounds, converged)

    def _descent(self, slopes: np.ndarray) -> np.ndarray:
        if self._cache.is_whole:
            return self._origin.descent - self._cache.gram @ slopes
        return self._Z.transposed_dot(self._y - self._cache.fitted(slopes))

    def _rounding(self, slopes: np.ndarray) -> float:
        """The error in a computed descent."""
        return 4e-15 * float(np.sqrt(self._square) + np.abs(slopes).sum())

    def _descend_gram(self, chosen: np.ndarray, slopes: np.ndarray, penalty: Penalty) -> int:
        products = self._cache
        if not products.is_whole:
            products.include(chosen)
        held, size = products.columns, len(products.columns)
        values = slopes[held]
        descent = self._origin.descent[held] - products.gram[:size, :size] @ values
        rounds = descend_gram(products.gram, descent, values, penalty.take(held), self._rounding(values) / 4)
        slopes[held] = values
        return rounds

    def _descend_columns(
        self, chosen: np.ndarray, slopes: np.ndarray, penalty: Penalty, precision: float
    ) -> int:
        matrix = self._cache.by_column[:, chosen]
        values, part = slopes[chosen], penalty.take(chosen)
        descent = self._Z.transposed_dot(self._y - self._Z.dot(slopes))[chosen]
        tolerance = max(precision * part.violations(descent, values).max(), self._rounding(values) / 4)
        if self._intercept and self._Z.is_sparse:
            # The columns still have their means, so the intercept moves as one more, unpenalised slope.
            matrix = sparse.hstack([matrix, sparse.csc_matrix(self._Z.root[:, None])], "csc")
            values, descent = np.append(values, 0.0), np.append(descent, 0.0)
            part = Penalty(*map(np.append, part, (0.0, 0.0, -np.inf)))
        size = len(values)
        quadratic = ColumnQuadratic(
            matrix, np.arange(size), np.zeros(size, np.int64), np.ones((1, len(self._y)))
        )
        rounds = quadratic.descend(descent, values, part, tolerance)
        slopes[chosen] = values[: len(chosen)]
        return rounds

    def _gap(self, slopes: np.ndarray, descent: np.ndarray, penalty: Penalty) -> tuple[float, float]:
        """The duality gap and the objective. The dual point is the residual, shrunk until it is feasible."""
        l1, ridge, _ = penalty
        squares = max(self._square - slopes @ (self._origin.descent + descent), 0) + ridge @ slopes**2
        correlation, size = descent - ridge * slopes, float(l1 @ np.abs(slopes))
        violations = penalty.violations(descent, slopes)
        # A condition that holds to within rounding counts as met.
        met = violations <= self._rounding(slopes) * (1 + np.sqrt(ridge))
        correlation = np.where(met, l1 * np.sign(slopes), correlation)
        strength = penalty.strength(correlation)
        over = strength > l1
        shrink = (l1[over] / strength[over]).min(initial=1)
        gap = squares * (1 - shrink) ** 2 / 2 + size - shrink * (slopes @ correlation)
        if ridge.all():  # strong convexity gives a second bound, which needs no L1 part
            gap = min(gap, np.square(violations[~met]) @ (0.5 / ridge[~met]))
        return max(float(gap), 0.0), float(squares / 2 + size)
