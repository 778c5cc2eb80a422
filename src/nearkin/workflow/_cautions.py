"""What a single score can hide: a rare class, or one row that makes up most of the error."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass

import numpy as np

from nearkin.data import Params
from nearkin.selection import HeldOut, Metric, class_totals, rarest_class

# A class is rare below this share of an even split: a fifth of the rows, if there are two classes.
_RARE, _FEWEST_OF_CLASS = 0.4, 3
_FEWEST_ROWS, _DOMINANT_SHARE = 30, 0.5


@dataclass(frozen=True)
class RareClass:
    """How the held-out rows of the rarest class fared. A precision is NaN if it was never predicted."""

    label: Hashable
    share: float
    recall: float
    precision: float
    baseline_recall: float
    baseline_precision: float


@dataclass(frozen=True)
class DominantRow:
    """A row, by its index in X, that makes up this `share` of the held-out error."""

    row: int
    share: float
    actual: float
    predicted: float
    score_without: float


def caution_fields(caution: RareClass | DominantRow | None) -> Params | None:
    return None if caution is None else asdict(caution)


def _rare_index(truth: np.ndarray, weights: np.ndarray, n_classes: int) -> int | None:
    # A class of one or two rows is more likely a slip than the one that matters.
    counted_weights = weights * (np.bincount(truth, weights > 0)[truth] >= _FEWEST_OF_CLASS)
    if not counted_weights.any():
        return None
    rare = rarest_class(truth, counted_weights)
    return rare if weights @ (truth == rare) / weights.sum() < _RARE / n_classes else None


def has_rare_class(truth: np.ndarray, weights: np.ndarray | None) -> bool:
    return (
        _rare_index(truth, np.ones(len(truth)) if weights is None else weights, truth.max() + 1) is not None
    )


def rare_class(
    classes: np.ndarray, held_out: HeldOut, predicted: np.ndarray, baseline: np.ndarray
) -> RareClass | None:
    truth, weights, figures = held_out.truth, held_out.weights, []
    if (rare := _rare_index(truth, weights, len(classes))) is None:
        return None
    for each in (predicted, baseline):
        actual, given, right = (totals[rare] for totals in class_totals(truth, each, weights))
        figures += [float(right / actual), float(right / given) if given else np.nan]
    return RareClass(classes.tolist()[rare], float(actual / weights.sum()), *figures)


def dominant_row(
    metric: Metric, held_out: HeldOut, predicted: np.ndarray, rows: np.ndarray
) -> DominantRow | None:
    """For regression. `rows` has the index in X of each held-out row."""
    truth, weights, errors = held_out.truth, held_out.weights, np.abs(predicted - held_out.truth)
    # An exact fit leaves only rounding.
    if np.count_nonzero(weights) < _FEWEST_ROWS or not errors.max() > 1e-9 * np.abs(truth).max():
        return None
    losses = weights * (errors / errors.max()) ** (1 if metric.name == "mae" else 2)
    worst = int(losses.argmax())
    if losses[worst] <= _DOMINANT_SHARE * losses.sum():
        return None
    others = rows != rows[worst]
    without, share = metric(truth[others], predicted[others], weights[others]), losses[worst] / losses.sum()
    return DominantRow(int(rows[worst]), float(share), float(truth[worst]), float(predicted[worst]), without)
