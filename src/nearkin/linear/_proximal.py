"""Minimise the log loss plus an elastic-net penalty by proximal Newton steps on a working set.

Each step minimises the penalty plus the loss's quadratic model, then searches along the way there
(Yuan, Ho and Lin 2012).
"""

from functools import cached_property
from typing import Any

import numpy as np

from nearkin.linear._descent import MOST_COLUMN_ROUNDS, ColumnQuadratic, Penalty, descend_gram, working_set
from nearkin.linear._likelihood import Likelihood
from nearkin.linear._matrix import WIDEST_GRAM
from nearkin.linear._newton import NOTHING_LEFT, Minimum

_RELATIVE_GAIN = 1e-10
_MOST_STEPS = 300
_FEWEST_NEWCOMERS = 100
_WIDEST_SPARSE_GRAM = 600


class ProximalNewton:
    """Works on the slopes as one vector, score after score."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self._column_rounds = 0

    def minimise(self, start: np.ndarray, l1: np.ndarray, ridge: np.ndarray) -> Minimum:
        """`l1` and `ridge` have one weight for each column."""
        likelihood, slopes = self._likelihood, start.T.flatten()
        scores = likelihood.scores
        penalty = Penalty(np.tile(l1, scores), np.tile(ridge, scores), np.full(len(slopes), -np.inf))
        objective, precision = likelihood.start(start) + penalty.value(slopes), 0.1
        self._column_rounds = 0
        for steps in range(1, _MOST_STEPS + 1):
            descent = -likelihood.gradient().T.ravel()
            excess = np.abs(descent) - penalty.l1
            chosen = working_set(slopes, np.where(penalty.l1 == 0, np.inf, excess), _FEWEST_NEWCOMERS)
            goal = slopes.copy()
            goal[chosen] = self._model_minimum(chosen, descent, slopes, penalty, precision)
            promise = descent @ (goal - slopes) - penalty.rise(slopes, goal)
            moved, objective = self._search(slopes, goal, penalty, objective, promise)
            if objective < NOTHING_LEFT:
                return Minimum(self._shaped(moved), steps)
            if (
                promise <= _RELATIVE_GAIN * objective
                or moved is slopes
                or self._column_rounds > MOST_COLUMN_ROUNDS
            ):
                return Minimum(self._shaped(moved), steps, promise <= 1e-6 * objective)
            slopes, precision = moved, min(0.1, (promise / objective) ** 0.25)
        return Minimum(self._shaped(slopes), _MOST_STEPS, converged=False)

    def _shaped(self, slopes: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(slopes.reshape(self._likelihood.scores, -1).T)

    @cached_property
    def _by_column(self) -> Any:
        return self._likelihood.matrix.tocsc() if self._likelihood.is_sparse else self._likelihood.matrix

    def _model_minimum(
        self, chosen: np.ndarray, descent: np.ndarray, slopes: np.ndarray, penalty: Penalty, precision: float
    ) -> np.ndarray:
        likelihood = self._likelihood
        descent, values, penalty = descent[chosen], slopes[chosen], penalty.take(chosen)
        classes, columns = np.divmod(chosen, likelihood.width)
        worst = penalty.violations(descent, values).max(initial=0)
        if not worst:
            return values
        if len(chosen) <= (_WIDEST_SPARSE_GRAM if likelihood.is_sparse else WIDEST_GRAM):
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

    def _search(
        self, slopes: np.ndarray, goal: np.ndarray, penalty: Penalty, objective: float, promise: float
    ) -> tuple[np.ndarray, float]:
        step, moved, loss = 1.0, goal, self._likelihood.aim(self._shaped(goal - slopes))[0]
        while not (value := loss + penalty.value(moved)) <= objective * (1 + 1e-13) - 1e-4 * step * promise:
            step /= 2
            if step < 1e-30:
                return slopes, objective
            moved, loss = slopes + step * (goal - slopes), self._likelihood.try_step(step)[0]
        self._likelihood.accept(step)
        return moved, value
