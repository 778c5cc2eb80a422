"""Each loss's targets and first scores, in the units that the trees are grown in."""

from dataclasses import dataclass

import numpy as np

from nearkin._runtime import NearkinError, row_label, setting
from nearkin.boosting._gradient_loops import LOG_LOSS, POISSON, QUANTILE, SQUARED

# Where the Hessian is nearly zero, Newton's step on a logarithmic scale would be absurdly long.
_MAX_LOG_STEP = 10.0
# Only a target's side matters to a quantile, so one this many ranges away, such as a fill value of 1e37, is
# moved in before it can swamp the held-out loss.
_FARTHEST = 1e9
# Each category gets a mean for at most this many classes, the most frequent ones.
_MAX_CLASS_MEANS = 8


@dataclass(frozen=True, eq=False)
class Loss:
    """The trained scores begin at `start`. The model's are `offset + scale * score`."""

    code: int
    targets: np.ndarray
    start: np.ndarray
    offset: float = 0.0
    scale: float = 1.0
    quantile: float = 0.5
    # Turns the loss that is trained on into the one that was asked for.
    unit: float = 1.0

    @property
    def outputs(self) -> int:
        return len(self.start)

    @property
    def max_step(self) -> float:
        return _MAX_LOG_STEP if self.code in (LOG_LOSS, POISSON) else np.inf

    def category_targets(self, weights: np.ndarray) -> np.ndarray:
        """What categories get the means of: a row for each statistic, with a mean of zero."""
        if self.outputs > 1:
            targets = self.targets == np.argsort(-self.start, kind="stable")[:_MAX_CLASS_MEANS, None]
        elif self.code == QUANTILE:  # ranks, so that outliers count no more than they do in the loss
            targets = np.searchsorted(np.sort(self.targets), self.targets)[None] / len(weights)
        else:
            targets = self.targets[None]
        return targets - (targets @ weights / weights.sum())[:, None]

    def least(self, weights: np.ndarray) -> float:
        """What compiled code would add up for a perfect fit of rows that have these weights."""
        if self.code != POISSON:
            return 0.0
        return float(weights @ (self.targets * (1 - np.log(np.where(self.targets > 0, self.targets, 1)))))


def log_loss(codes: np.ndarray, weights: np.ndarray, classes: int) -> Loss:
    totals = np.bincount(codes, weights, classes)
    logs = np.log(np.maximum(totals / totals.sum(), 1e-15))
    return Loss(LOG_LOSS, codes.astype(float), logs[1:] - logs[0] if classes == 2 else logs - logs.mean())


def check_counts(y: np.ndarray, weights: np.ndarray) -> None:
    loss = setting("loss", "poisson")
    for row in np.flatnonzero(y < 0)[:1]:
        raise NearkinError(f"{loss} needs targets of zero or more, but {row_label(row)} has {y[row]:g}")
    if not weights @ (y > 0):
        raise NearkinError(f"{loss} needs at least one target above zero")


def regression_loss(name: str, quantile: float, y: np.ndarray, weights: np.ndarray) -> Loss:
    """The targets are rescaled, so that single precision can hold their gradients."""
    if name == "poisson":
        mean = (weights / weights.sum()) @ y
        return Loss(POISSON, y / mean, np.zeros(1), np.log(mean), unit=2 * mean)
    code, quantile = SQUARED if name == "squared_error" else QUANTILE, quantile if name == "quantile" else 0.5
    if code == SQUARED:
        centre = y[0] + (weights / weights.sum()) @ (y - y[0])
    else:
        centre = group_quantiles(y, weights, np.zeros(len(y), np.uint16), 1, quantile)[0]
        if reach := _FARTHEST * float(np.ptp(np.quantile(y, [0.01, 0.99], method="nearest"))):
            y = y.clip(centre - reach, centre + reach)
    scale = float(np.abs(y - centre).max()) or 1.0
    unit = scale * {"squared_error": scale, "absolute_error": 2, "quantile": 1}[name]
    return Loss(code, (y - centre) / scale, np.zeros(1), float(centre), scale, quantile, unit)


def group_quantiles(
    values: np.ndarray, weights: np.ndarray, groups: np.ndarray, count: int, quantile: float
) -> np.ndarray:
    """Each group's lowest value with that share of the weight at or below it, or 0 if it is empty."""
    order = np.argsort(values)
    order = order[np.argsort(groups[order], kind="stable")]
    sizes = np.bincount(groups, minlength=count)
    ends, below = np.cumsum(sizes), np.append(0, np.cumsum(weights[order], dtype=float))
    wanted = below[ends - sizes] + quantile * (below[ends] - below[ends - sizes])
    places = (np.searchsorted(below, wanted) - 1).clip(ends - sizes, ends - 1)
    return np.where(sizes > 0, np.append(values[order], 0)[places], 0)
