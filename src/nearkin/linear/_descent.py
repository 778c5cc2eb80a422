"""Minimise a quadratic plus an elastic-net penalty: the step that the lasso and L1 logistic fits share.

With d = b - start, the problem is  d'Hd / 2 - descent'd + sum(l1 * |b| + ridge * b^2 / 2),  b >= floor.
So `descent` is minus the gradient of the quadratic. Less the ridge term's gradient, it is a slope's
`correlation`, which in the lasso is that of its column with the residuals.
Coordinate descent (Friedman, Hastie and Tibshirani 2010) finds which slopes are not zero. Where H is
held, a Cholesky factor then gives their exact values, however alike the columns are (Osborne, Presnell
and Turlach 2000). Where it is too large to hold, conjugate gradients take the factor's place (Moré and
Toraldo 1991).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from nearkin._runtime import checkpoint
from nearkin.data import Matrix
from nearkin.linear._conjugate_gradients import conjugate_gradients
from nearkin.linear._descent_loops import column_epoch, gather, gram_epochs, orthant_steps
from nearkin.linear._matrix import index_arrays

# Callers give up, with a warning, after this many rounds in all of descent over columns.
MAX_COLUMN_ROUNDS = 500
_MAX_ROUNDS = 40
_COLUMN_EPOCHS = 3


class Penalty(NamedTuple):
    """For each slope: the weight of its size, of half its square, and its least value (0 or -inf)."""

    l1: np.ndarray
    ridge: np.ndarray
    floor: np.ndarray

    def take(self, chosen: np.ndarray) -> "Penalty":
        return Penalty(self.l1[chosen], self.ridge[chosen], self.floor[chosen])

    def value(self, slopes: np.ndarray) -> float:
        return float(self.l1 @ np.abs(slopes) + self.ridge @ np.square(slopes) / 2)

    def increase(self, slopes: np.ndarray, moved: np.ndarray) -> float:
        """value(moved) - value(slopes), without losing a small difference to rounding."""
        squares = (moved - slopes) * (moved + slopes)
        return float(self.l1 @ (np.abs(moved) - np.abs(slopes)) + self.ridge @ squares / 2)

    def signs(self, slopes: np.ndarray) -> np.ndarray:
        """The side of zero that each slope is on; 0 where the penalty has no corner there."""
        return np.sign(slopes) * ((self.l1 > 0) | (self.floor == 0))

    def strength(self, correlation: np.ndarray) -> np.ndarray:
        """The part of each correlation that can move a slope off zero."""
        return np.maximum(correlation, np.where(self.floor < 0, -correlation, 0))

    def violations(self, descent: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """How far each slope is from its optimality condition."""
        correlation = descent - self.ridge * slopes
        at_zero = np.maximum(self.strength(correlation) - self.l1, 0)
        return np.where(slopes == 0, at_zero, np.abs(correlation - self.l1 * np.sign(slopes)))


def working_set(slopes: np.ndarray, excess: np.ndarray, at_least: int) -> np.ndarray:
    """The slopes that are not zero, and at most as many again, or `at_least`, with the largest excess."""
    chosen = slopes != 0
    waiting = np.flatnonzero((excess > 0) & ~chosen)
    room = max(at_least, int(chosen.sum()))
    if len(waiting) > room:
        waiting = waiting[np.argpartition(-excess[waiting], room)[:room]]
    chosen[waiting] = True
    return np.flatnonzero(chosen)


def jittered_cholesky(matrix: np.ndarray) -> np.ndarray:
    """R with R'R = matrix, from its upper triangle, plus as little on the diagonal as makes it definite."""
    diagonal = np.maximum(matrix.diagonal(), 1e-200)
    for jitter in 10.0 ** np.arange(-14, 4, 2):
        jittered = matrix.copy()
        np.fill_diagonal(jittered, diagonal * (1 + jitter))
        factor, failed = lapack.dpotrf(jittered.T, lower=True, overwrite_a=True)
        if not failed:
            return factor.T
    return np.diag(np.sqrt(diagonal))


def descend_gram(
    gram: np.ndarray, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, tolerance: float
) -> int:
    """Improve `slopes` in place, and give the number of rounds. H is the leading block of `gram`."""
    size, descent = len(slopes), descent.copy()
    for rounds in range(1, _MAX_ROUNDS + 1):
        checkpoint()
        # About as much work as the factorisation that it may save.
        epochs = 3 + np.count_nonzero(slopes) // 40
        if gram_epochs(gram, descent, slopes, *penalty, int(epochs), tolerance) <= tolerance:
            return rounds
        if len(support := np.flatnonzero(slopes)):
            change = np.zeros(size)
            change[support] = _solve_on_support(gram, descent, slopes, penalty, support) - slopes[support]
            slopes += change
            descent -= gram[:size, :size] @ change
    return _MAX_ROUNDS


def _solve_on_support(
    gram: np.ndarray, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, support: np.ndarray
) -> np.ndarray:
    size, values, (l1, ridge, floor) = len(support), slopes[support], penalty.take(support)
    block = np.zeros((size, size))
    gather(gram, support.view(np.uint64), block)
    np.fill_diagonal(block, block.diagonal() + ridge)
    signs = penalty.signs(slopes)[support]
    correlation = descent[support] - ridge * values - l1 * signs
    factor, active, most = jittered_cholesky(block), np.arange(size), 1 + 100_000_000 // size**2
    while left := orthant_steps(factor, correlation, values, signs, active, np.empty(size), most):
        checkpoint()
        active = active[:left]
    return np.maximum(values, floor)


class ColumnQuadratic:
    """H in terms of a matrix X: slope j multiplies column `columns[j]` in the score of `classes[j]`.

    `weights` (classes, rows) is the curvature of each score. For softmax it is each row's weight times its
    probabilities, and `coupling` holds those probabilities.
    """

    def __init__(
        self,
        matrix: Matrix,
        columns: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
        coupling: np.ndarray | None = None,
    ) -> None:
        by_column = sparse.csc_matrix(matrix)
        self._matrix, self._compressed = matrix, (*index_arrays(by_column), by_column.data)
        self._coordinates, self._weights, self._coupling = (columns, classes), weights, coupling
        own = weights if coupling is None else weights * (1 - coupling)
        self._diagonal = (by_column.power(2).T @ own.T)[columns, classes]

    def _times(self, change: np.ndarray) -> np.ndarray:
        spread = np.zeros((self._matrix.shape[1], len(self._weights)))
        spread[self._coordinates] = change
        scores = self._matrix @ spread
        if self._coupling is not None:
            scores -= (scores * self._coupling.T).sum(axis=1, keepdims=True)
        return (self._matrix.T @ (scores * self._weights.T))[self._coordinates]

    def descend(self, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, tolerance: float) -> int:
        """Improve `slopes` in place, and give the number of rounds."""
        coupling = np.empty((0, 0)) if self._coupling is None else self._coupling
        curvature, (scores, rows) = (self._weights, coupling, self._diagonal), self._weights.shape
        problem = self._compressed, self._coordinates, curvature, tuple(penalty)
        for rounds in range(1, _MAX_ROUNDS + 1):
            start, moved = slopes.copy(), np.zeros((scores + 1, rows))
            for _ in range(_COLUMN_EPOCHS):
                checkpoint()
                if column_epoch(*problem, descent, slopes, moved) <= tolerance:
                    return rounds
            descent = descent - self._times(slopes - start)
            slopes[:], descent = self._improve_support(descent, slopes, penalty, min(20 * rounds, 200))
        return _MAX_ROUNDS

    def _improve_support(
        self, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Better slopes with the same signs or zero, and their descent."""
        signs = penalty.signs(slopes)

        def tried(goal: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            moved = np.where(goal * signs < 0, 0, goal)
            product = self._times(moved - slopes)
            increase = (moved - slopes) @ (product / 2 - descent) + penalty.increase(slopes, moved)
            return increase, moved, descent - product

        first = step = self._step(descent, slopes, penalty, most)
        moved = slopes
        # Cutting slopes off at zero upsets the balance among similar columns, which the rest then restore.
        for _ in range(3):
            increase, moved, after = tried(moved + step)
            if increase <= 0:
                return moved, after
            step = self._step(after, moved, penalty, most)
        crossing = (slopes + first) * signs < 0
        nearest = (-slopes[crossing] / first[crossing]).min(initial=1)
        for share in np.geomspace(1, nearest * (1 + 1e-12), 6)[1:]:
            increase, moved, after = tried(slopes + share * first)
            if increase <= 0:
                return moved, after
        return slopes, descent

    def _step(self, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, most: int) -> np.ndarray:
        """Towards the minimum over the slopes that are not zero, if their signs hold."""
        free, ridge = slopes != 0, penalty.ridge
        inverse = free / (self._diagonal + ridge + 1e-200)
        correlation = free * (descent - ridge * slopes - penalty.l1 * np.sign(slopes))
        # The slight damping bounds the step where the columns are collinear.
        damped = ridge + 1e-12 * self._diagonal
        step, _ = conjugate_gradients(
            lambda v: self._times(v) + damped * v, inverse.__mul__, correlation, 0.01, most
        )
        return step
