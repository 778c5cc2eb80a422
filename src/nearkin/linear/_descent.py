"""Minimise a quadratic plus an elastic-net penalty: the step that the lasso and L1 logistic fits share.

With d = b - start, the problem is  d'Hd / 2 - descent'd + sum(l1 * |b| + ridge * b^2 / 2),  b >= floor.
Coordinate descent (Friedman, Hastie and Tibshirani 2010) finds which slopes are not zero. Where H is
held, a Cholesky factor then gives their exact values, however alike the columns are (Osborne, Presnell
and Turlach 2000). Where it is too large to hold, Anderson extrapolation speeds the descent up (Bertrand
and Massias 2021).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from nearkin._runtime.threads import checkpoint
from nearkin.linear._descent_loops import column_epoch, gather, gram_epochs, orthant_steps
from nearkin.linear._matrix import index_arrays

_MOST_ROUNDS = 40
_ANDERSON_MEMORY = 6


class Penalty(NamedTuple):
    """For each slope: the weight of its size, of half its square, and its least value (0 or -inf)."""

    l1: np.ndarray
    ridge: np.ndarray
    floor: np.ndarray

    def take(self, chosen: np.ndarray) -> "Penalty":
        return Penalty(self.l1[chosen], self.ridge[chosen], self.floor[chosen])

    def value(self, slopes: np.ndarray) -> float:
        return float(self.l1 @ np.abs(slopes) + self.ridge @ np.square(slopes) / 2)

    def strength(self, pull: np.ndarray) -> np.ndarray:
        """The part of each pull that can move a slope off zero."""
        return np.maximum(pull, np.where(self.floor < 0, -pull, 0))

    def violations(self, descent: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """How far each slope is from its optimality condition."""
        pull = descent - self.ridge * slopes
        at_zero = np.maximum(self.strength(pull) - self.l1, 0)
        return np.where(slopes == 0, at_zero, np.abs(pull - self.l1 * np.sign(slopes)))


def working_set(slopes: np.ndarray, excess: np.ndarray, fewest: int) -> np.ndarray:
    """The slopes that are not zero, and at most as many again, or `fewest`, with the most excess pull."""
    chosen = slopes != 0
    waiting = np.flatnonzero((excess > 0) & ~chosen)
    room = max(fewest, int(chosen.sum()))
    if len(waiting) > room:
        waiting = waiting[np.argpartition(-excess[waiting], room)[:room]]
    chosen[waiting] = True
    return np.flatnonzero(chosen)


def steadied_cholesky(matrix: np.ndarray) -> np.ndarray:
    """R with R'R = matrix, from its upper triangle, plus as little on the diagonal as makes it definite."""
    diagonal = np.maximum(matrix.diagonal(), 1e-200)
    for lift in 10.0 ** np.arange(-14, 4, 2):
        lifted = matrix.copy()
        np.fill_diagonal(lifted, diagonal * (1 + lift))
        factor, failed = lapack.dpotrf(lifted.T, lower=True, overwrite_a=True)
        if not failed:
            return factor.T
    return np.diag(np.sqrt(diagonal))


def descend_gram(
    gram: np.ndarray, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, tolerance: float
) -> int:
    """Improve `slopes` in place, and give the number of rounds. H is the leading block of `gram`."""
    size, descent = len(slopes), descent.copy()
    for rounds in range(1, _MOST_ROUNDS + 1):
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
    return _MOST_ROUNDS


def _solve_on_support(
    gram: np.ndarray, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, support: np.ndarray
) -> np.ndarray:
    size, values, (l1, ridge, floor) = len(support), slopes[support], penalty.take(support)
    block = np.zeros((size, size))
    gather(gram, support.view(np.uint64), block)
    np.fill_diagonal(block, block.diagonal() + ridge)
    signs = np.sign(values) * ((l1 > 0) | (floor == 0))
    pull = descent[support] - ridge * values - l1 * signs
    most = 10 + 200_000_000 // size**2
    orthant_steps(steadied_cholesky(block), pull, values, signs, np.arange(size), np.empty(size), most)
    return np.maximum(values, floor)


class ColumnQuadratic:
    """H in terms of a CSC matrix X: slope j multiplies column `columns[j]` in the score of `classes[j]`.

    `weights` (classes, rows) is the curvature of each score. For softmax it is each row's weight times its
    probabilities, and `coupling` holds those probabilities.
    """

    def __init__(
        self,
        matrix: Any,
        columns: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
        coupling: np.ndarray | None = None,
    ) -> None:
        self._matrix, self._coordinates = (*index_arrays(matrix), matrix.data), (columns, classes)
        own = weights if coupling is None else weights * (1 - coupling)
        diagonal = (matrix.power(2).T @ own.T)[columns, classes]
        self._curvature = weights, np.empty((0, 0)) if coupling is None else coupling, diagonal

    def descend(self, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, tolerance: float) -> int:
        """Improve `slopes` in place, and give the number of rounds."""
        weights, start = self._curvature[0], slopes.copy()
        problem = self._matrix, self._coordinates, self._curvature, tuple(penalty), descent
        moved = np.zeros((len(weights) + 1, weights.shape[1]))
        past_slopes, past_moved = (np.empty((_ANDERSON_MEMORY, *array.shape)) for array in (slopes, moved))

        def objective(slopes: np.ndarray, moved: np.ndarray) -> float:
            bend = np.vdot(weights, np.square(moved[:-1] - moved[-1])) / 2
            return float(bend - descent @ (slopes - start)) + penalty.value(slopes)

        for rounds in range(1, _MOST_ROUNDS + 1):
            for epoch in range(_ANDERSON_MEMORY):
                checkpoint()
                if column_epoch(*problem, slopes, moved) <= tolerance:
                    return rounds
                past_slopes[epoch], past_moved[epoch] = slopes, moved
            mix = _anderson_mix(np.diff(past_slopes, axis=0))
            guess = mix @ past_slopes[1:], np.tensordot(mix, past_moved[1:], 1)
            # The last round ends on plain descent, whose zeros are exact.
            feasible = rounds < _MOST_ROUNDS and (guess[0] >= penalty.floor).all()
            if feasible and objective(*guess) < objective(slopes, moved):
                slopes[:], moved[:] = guess
        return _MOST_ROUNDS


def _anderson_mix(steps: np.ndarray) -> np.ndarray:
    """The weights, adding up to one, under which the steps most nearly cancel."""
    steps = steps / max(np.abs(steps).max(), 1e-300)
    overlap = steps @ steps.T
    mix = np.linalg.solve(overlap + 1e-12 * (1 + overlap.trace()) * np.eye(len(steps)), np.ones(len(steps)))
    return mix / mix.sum()
