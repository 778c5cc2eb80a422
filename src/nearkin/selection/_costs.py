"""Error costs, and probabilities that are good enough to weigh them with."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from nearkin._runtime import NearkinError, unknown
from nearkin.data import Saved, as_text, match_names
from nearkin.selection._metrics import METRICS, Metric, cost_metric
from nearkin.selection._protocols import Costs
from nearkin.selection._responses import DECISION_VALUES


def cost_matrix(costs: Costs | None, classes: np.ndarray, strict: bool = True) -> np.ndarray:
    """Costs as a matrix [actual, predicted]. Errors that a mapping does not name cost 1.

    A fold may lack a rare class, so costs of unknown classes are an error only if `strict`.
    """
    matrix: np.ndarray = 1 - np.eye(len(classes))
    names = [as_text(label) for label in classes]
    try:
        if isinstance(costs, Mapping):
            for pair, cost in costs.items():
                if not isinstance(pair, tuple) or len(pair) != 2:
                    raise TypeError
                actual, predicted = match_names(map(as_text, pair), names)
                if actual is not None and predicted is not None:
                    matrix[actual, predicted] = cost
                elif strict:
                    raise unknown("class in the costs:", pair[actual is not None], names)
        elif costs is not None:
            matrix = np.array(costs, dtype=np.float64)
    except NearkinError:
        raise
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (len(classes), len(classes)) or not np.isfinite(matrix).all():
        raise NearkinError(
            "costs must map (actual, predicted) to finite numbers, as in {('bad', 'good'): 5}, "
            f"or be a {len(classes)} x {len(classes)} matrix in the order of the sorted classes"
        )
    return matrix


@dataclass(frozen=True, eq=False)
class Calibration:
    """p = softmax(slope * scores + offsets): Platt's (1999) scaling, for any number of classes.

    It has a `floor` if it is given probabilities p, and the scores are then log(p + floor).
    """

    slope: Annotated[float, Saved()]
    offsets: Annotated[np.ndarray, Saved(shape=("classes",), finite=True)]
    floor: Annotated[float | None, Saved()] = None

    @classmethod
    def of_probabilities(cls, truth: np.ndarray, given: np.ndarray, weights: np.ndarray) -> "Calibration":
        """A count of votes needs a high floor under its zeros; a smooth model's tails need a low one."""
        found = [
            replace(cls.learn(truth, np.log(given + floor), weights), floor=floor) for floor in (1e-3, 1e-15)
        ]
        return min(found, key=lambda each: METRICS["log_loss"](truth, each.probabilities(given), weights))

    @classmethod
    def learn(cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Maximise the likelihood of held-out rows. Smoothed targets keep separable scores finite."""
        count = scores.shape[1]
        weights, sizes = weights / weights.sum(), np.bincount(truth, weights, count)
        smoothing = 1 / (sizes[truth] + 2)
        targets = np.repeat((smoothing / max(count - 1, 1))[None], count, axis=0)
        targets[truth, np.arange(len(truth))] = 1 - smoothing
        centred = np.ascontiguousarray((scores - scores.mean(axis=1, keepdims=True)).T)
        means = centred @ weights
        centred -= means[:, None]
        unit = float(np.sqrt(np.mean(centred**2 @ weights))) + 1e-9
        centred /= unit

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits = parameters[0] * centred + parameters[1:, None]
            logits -= logits.max(axis=0)
            logits -= np.log(np.exp(logits).sum(axis=0))
            excess = (np.exp(logits) - targets) * weights
            gradient = np.append((excess * centred).sum(), excess.sum(axis=1))
            return -(targets * logits).sum(axis=0) @ weights, gradient

        # A negative slope would only learn the folds: a held-out class is rarer in its training part.
        bounds = [(0, None), *[(None, None)] * count]
        start = np.append(0.0, np.log(targets @ weights))
        options = {"ftol": 1e-14, "gtol": 1e-9}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        slope = float(found[0] / unit)
        return cls(slope, found[1:] - slope * means)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        scores = scores if self.floor is None else np.log(scores + self.floor)
        return softmax(self.slope * scores + self.offsets, axis=1)


def cheapest(probabilities: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The class of least expected cost. The shift changes no decision, and keeps near ties exact."""
    return (probabilities @ (matrix - matrix.max(axis=1, keepdims=True))).argmin(axis=1)


def _decide(matrix: np.ndarray, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return cheapest(Calibration.learn(truth, scores, weights).probabilities(scores), matrix)


def calibrated_cost(matrix: np.ndarray) -> Metric:
    """For tuning: the cost after calibrating on the very held-out scores, which saves a level of folds."""
    return replace(cost_metric(matrix), response=DECISION_VALUES, prepare=partial(_decide, matrix))
