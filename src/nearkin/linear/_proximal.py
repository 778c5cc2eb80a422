"""Minimise the log loss plus an elastic-net penalty by proximal Newton steps on a working set.

Each step minimises the penalty plus the loss's quadratic model, then searches along the way there
(Yuan, Ho and Lin 2012).
"""

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data import Matrix, is_sparse
from nearkin.linear._descent import MAX_COLUMN_ROUNDS, ColumnQuadratic, Penalty, descend_gram, working_set
from nearkin.linear._likelihood import Likelihood
from nearkin.linear._matrix import MAX_GRAM_SIZE
from nearkin.linear._newton import NEGLIGIBLE_OBJECTIVE, NewtonResult

_RELATIVE_GAIN = 1e-10
_MAX_STEPS = 300
_MIN_NEW_COLUMNS = 100
_MAX_SPARSE_GRAM_SIZE = 600


class ProximalNewton:
    """Works on the slopes as one vector, score after score."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self._column_rounds = 0

    def minimise(self, start: np.ndarray, l1: np.ndarray, ridge: np.ndarray) -> NewtonResult:
        """`l1` and `ridge` have one weight for each column."""
        likelihood, slopes = self._likelihood, start.T.flatten()
        scores = likelihood.scores
        penalty = Penalty(np.tile(l1, scores), np.tile(ridge, scores), np.full(len(slopes), -np.inf))
        objective, precision = likelihood.start(start) + penalty.value(slopes), 0.1
        self._column_rounds = 0
        for steps in range(1, _MAX_STEPS + 1):
            descent = -likelihood.gradient().T.ravel()
            excess = np.abs(descent) - penalty.l1
            chosen = working_set(slopes, np.where(penalty.l1 == 0, np.inf, excess), _MIN_NEW_COLUMNS)
            goal = slopes.copy()
            goal[chosen] = self._model_minimum(chosen, descent, slopes, penalty, precision)
            decrement = descent @ (goal - slopes) - penalty.increase(slopes, goal)
            moved, objective = self._line_search(slopes, goal, penalty, objective, decrement)
            if objective < NEGLIGIBLE_OBJECTIVE:
                return NewtonResult(self._shaped(moved), steps)
            if (
                decrement <= _RELATIVE_GAIN * objective
                or moved is slopes
                or self._column_rounds > MAX_COLUMN_ROUNDS
            ):
                return NewtonResult(self._shaped(moved), steps, decrement <= 1e-6 * objective)
            slopes, precision = moved, min(0.1, (decrement / objective) ** 0.25)
        return NewtonResult(self._shaped(slopes), _MAX_STEPS, converged=False)

    def _shaped(self, slopes: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(slopes.reshape(self._likelihood.scores, -1).T)

    @cached_property
    def _by_column(self) -> Matrix:
        matrix = self._likelihood.matrix
        return matrix.tocsc() if is_sparse(matrix) else matrix

    def _model_minimum(
        self, chosen: np.ndarray, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, precision: float
    ) -> np.ndarray:
        likelihood = self._likelihood
        descent, values, penalty = descent[chosen], slopes[chosen], penalty.take(chosen)
        classes, columns = np.divmod(chosen, likelihood.width)
        worst = penalty.violations(descent, values).max(initial=0)
        if not worst:
            return values
        if len(chosen) <= (_MAX_SPARSE_GRAM_SIZE if likelihood.is_sparse else MAX_GRAM_SIZE):
            hessian = likelihood.hessian([columns[classes == k] for k in range(likelihood.scores)])
            # A little damping bounds the step where every row is certain and the model is flat.
            np.fill_diagonal(hessian, hessian.diagonal() + 1e-14 * worst)
            descend_gram(hessian, descent, values, penalty, max(1e-6 * worst, 1e-17))
        else:
            used, places = np.unique(columns, return_inverse=True)
            quadratic = ColumnQuadratic(
                self._by_column[:, used], places, classes, *likelihood.row_curvature()
            )
            self._column_rounds += quadratic.descend(descent, values, penalty, precision * worst / 3)
        return values

    def _line_search(
        self, slopes: np.ndarray, goal: np.ndarray, penalty: Penalty, objective: float, decrement: float
    ) -> tuple[np.ndarray, float]:
        step, moved, loss = 1.0, goal, self._likelihood.set_direction(self._shaped(goal - slopes))[0]
        while not (value := loss + penalty.value(moved)) <= objective * (1 + 1e-13) - 1e-4 * step * decrement:
            step /= 2
            if step < 1e-30:
                return slopes, objective
            moved, loss = slopes + step * (goal - slopes), self._likelihood.try_step(step)[0]
        self._likelihood.accept(step)
        return moved, value
