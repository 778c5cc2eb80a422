"""Scores of predictions. Each takes the truth, a response and row weights, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp

from nearkin._runtime import NearkinError, listing, unknown
from nearkin.data import CLASSIFICATION, REGRESSION
from nearkin.selection._responses import DECISION_VALUES, PREDICTIONS, PROBABILITIES, Response

Array = np.ndarray


@dataclass(frozen=True)
class Metric:
    """A score of held-out responses.

    `sign` is 1 if higher is better and -1 if lower is. A metric of rankings is computed `within_folds`, since
    different fits score on different scales. `prepare` turns all folds' responses into what `function` takes.
    If it `broadcasts`, responses and weights may have more axes in front of the rows', and give many scores.
    """

    name: str
    task: str
    function: Callable[[Array, Array, Array], float]
    sign: int = 1
    response: Response = PREDICTIONS
    within_folds: bool = False
    prepare: Callable[[Array, Array, Array], Array] | None = None
    broadcasts: bool = False

    def __call__(self, truth: Array, response: Array, weights: Array | None = None) -> float:
        """NaN where the rows do not define it."""
        weights = np.ones(len(truth)) if weights is None else weights
        with np.errstate(all="ignore"):
            return float(self.function(truth, response, weights)) if weights.any() else np.nan


def _mean(values: Array, weights: Array) -> float:
    return (values * weights).sum(axis=-1) / weights.sum(axis=-1)


def class_totals(
    truth: Array, predicted: Array, weights: Array, count: int = 0
) -> tuple[Array, Array, Array]:
    """For each class, the weight that has it, that is given it, and that is given it rightly."""
    count = max(count, truth.max() + 1, predicted.max() + 1)
    right = np.bincount(truth, weights * (truth == predicted), count)
    return np.bincount(truth, weights, count), np.bincount(predicted, weights, count), right


def _accuracy(truth: Array, predicted: Array, weights: Array) -> float:
    return _mean(truth == predicted, weights)


def _balanced_accuracy(truth: Array, predicted: Array, weights: Array) -> float:
    actual, _, right = class_totals(truth, predicted, weights)
    return np.mean(right[actual > 0] / actual[actual > 0])


def _kappa(truth: Array, predicted: Array, weights: Array) -> float:
    actual, given, right = class_totals(truth, predicted, weights / weights.sum())
    chance = actual @ given
    return (right.sum() - chance) / (1 - chance) if chance < 1 - 1e-12 else np.nan


def _f1_macro(truth: Array, predicted: Array, weights: Array) -> float:
    actual, given, right = class_totals(truth, predicted, weights)
    present = actual + given > 0
    return np.mean(2 * right[present] / (actual + given)[present])


def _area(is_positive: Array, scores: Array, weights: Array) -> float:
    _, ranks = np.unique(scores, return_inverse=True)
    positive, negative = np.bincount(ranks, weights * is_positive), np.bincount(ranks, weights * ~is_positive)
    return positive @ (np.cumsum(negative) - negative / 2) / (positive.sum() * negative.sum())


def _auc(truth: Array, scores: Array, weights: Array) -> float:
    if scores.shape[1] == 2:
        return _area(truth == 1, scores[:, 1] - scores[:, 0], weights)
    shares = scores - logsumexp(scores, axis=1, keepdims=True)
    return float(np.mean([_area(truth == c, shares[:, c], weights) for c in np.unique(truth[weights > 0])]))


def _precision_area(is_positive: Array, scores: Array, weights: Array) -> float:
    _, ranks = np.unique(-scores, return_inverse=True)
    found, called = np.bincount(ranks, weights * is_positive), np.bincount(ranks, weights).cumsum()
    return found @ (found.cumsum() / np.where(called > 0, called, 1)) / found.sum()


def _average_precision(positive: int | None, truth: Array, scores: Array, weights: Array) -> float:
    if scores.shape[1] == 2:
        positive = rarest_class(truth) if positive is None else positive
        return _precision_area(truth == positive, scores[:, positive] - scores[:, 1 - positive], weights)
    shares, present = scores - logsumexp(scores, axis=1, keepdims=True), np.unique(truth[weights > 0])
    return float(np.mean([_precision_area(truth == c, shares[:, c], weights) for c in present]))


def rarest_class(truth: Array, weights: Array | None = None) -> int:
    """Of equally rare classes, the last."""
    sizes = np.bincount(truth, weights)
    return len(sizes) - 1 - int(np.where(sizes > 0, sizes, np.inf)[::-1].argmin())


def average_precision_metric(positive: int | None = None) -> Metric:
    """Of two classes, that of `positive` or else of the rarer one. Of more, the mean over the classes."""
    function = partial(_average_precision, positive)
    return Metric("average_precision", CLASSIFICATION, function, response=DECISION_VALUES)


def _log_loss(truth: Array, probabilities: Array, weights: Array) -> float:
    least = np.finfo(np.float64).eps
    return -_mean(np.log(np.clip(probabilities[np.arange(len(truth)), truth], least, 1 - least)), weights)


def _mse(truth: Array, predicted: Array, weights: Array) -> float:
    return _mean((truth - predicted) ** 2, weights)


def _rmse(truth: Array, predicted: Array, weights: Array) -> float:
    return np.sqrt(_mse(truth, predicted, weights))


def _mae(truth: Array, predicted: Array, weights: Array) -> float:
    return _mean(np.abs(truth - predicted), weights)


def _r2(truth: Array, predicted: Array, weights: Array) -> float:
    error = _mse(truth, predicted, weights)
    if np.ptp(truth[weights > 0]) == 0:
        return float(error == 0) if len(truth) > 1 else np.nan
    return 1 - error / _mean((truth - _mean(truth, weights)) ** 2, weights)


def _cost(matrix: Array, truth: Array, predicted: Array, weights: Array) -> float:
    return _mean(matrix[truth, predicted], weights)


def cost_metric(matrix: Array) -> Metric:
    """The mean of `matrix[actual, predicted]`."""
    return Metric("cost", CLASSIFICATION, partial(_cost, matrix), sign=-1, broadcasts=True)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", CLASSIFICATION, _accuracy, broadcasts=True),
        Metric("balanced_accuracy", CLASSIFICATION, _balanced_accuracy),
        Metric("kappa", CLASSIFICATION, _kappa),
        Metric("f1_macro", CLASSIFICATION, _f1_macro),
        Metric("auc", CLASSIFICATION, _auc, response=DECISION_VALUES, within_folds=True),
        average_precision_metric(),
        Metric("log_loss", CLASSIFICATION, _log_loss, sign=-1, response=PROBABILITIES),
        Metric("rmse", REGRESSION, _rmse, sign=-1, broadcasts=True),
        Metric("mse", REGRESSION, _mse, sign=-1, broadcasts=True),
        Metric("mae", REGRESSION, _mae, sign=-1, broadcasts=True),
        Metric("r2", REGRESSION, _r2),
    )
}

# scikit-learn's scorers whose value is `sign` times the metric's.
SCORER_NAMES = {
    **{name: name for name in ("accuracy", "balanced_accuracy", "f1_macro", "r2")},
    "roc_auc": "auc",
    "neg_log_loss": "log_loss",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
}


def find_metric(name: str | None, task: str) -> Metric:
    """A metric by our name or scikit-learn's; by default accuracy or RMSE."""
    suited = [metric.name for metric in METRICS.values() if metric.task == task]
    key = suited[0] if name is None else str(name).lower().replace("-", "_")
    key = SCORER_NAMES.get(key, key)
    if key not in METRICS:
        raise unknown("metric", name, suited)
    if key not in suited:
        raise NearkinError(f"the metric {key} does not judge {task}; choose from {listing(suited)}")
    return METRICS[key]
