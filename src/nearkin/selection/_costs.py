"""Error costs, and the decisions that they lead to."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from nearkin._runtime import NearkinError, unknown
from nearkin.data import as_text, match_names
from nearkin.selection._calibration import Calibration
from nearkin.selection._metrics import Metric, cost_metric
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


def cheapest(probabilities: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The class of least expected cost. The shift changes no decision, and keeps near ties exact."""
    return (probabilities @ (matrix - matrix.max(axis=1, keepdims=True))).argmin(axis=1)


def _decide(matrix: np.ndarray, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return cheapest(Calibration.learn(truth, scores, weights).probabilities(scores), matrix)


def calibrated_cost(matrix: np.ndarray) -> Metric:
    """For tuning: the cost after calibrating on the very held-out scores, which saves a level of folds."""
    return replace(cost_metric(matrix), response=DECISION_VALUES, prepare=partial(_decide, matrix))
