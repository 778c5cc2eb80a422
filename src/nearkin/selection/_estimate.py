"""A score pooled over folds, with its standard error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from nearkin._runtime import NearkinError, cached_property
from nearkin.selection._metrics import Metric

_MOST_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Estimate:
    """`by_block` has jackknife pseudo-values (Tukey 1958): for a mean, simply each block's own score.

    They exist where a block's own score does not, as for R^2 on one row.
    """

    value: float
    by_block: np.ndarray

    @property
    def std_error(self) -> float:
        return standard_error(self.by_block)

    def paired_error(self, other: "Estimate") -> float:
        """The standard error of the difference from an estimate on the same blocks."""
        return standard_error(self.by_block - other.by_block)

    def p_value(self, other: "Estimate", overlap: float) -> float:
        """Of the corrected paired t-test (Nadeau and Bengio 2003), on the same blocks.

        `overlap` is all tested rows over the rows of one training part: shared rows make folds alike.
        """
        noise, difference = self.paired_error(other) * np.sqrt(1 + overlap), abs(self.value - other.value)
        if not difference > 1e-12 or np.isnan(noise):
            return 1.0
        return float(2 * stdtr(len(self.by_block) - 1, -difference / noise)) if noise else 0.0

    def without(self, is_left_out: np.ndarray) -> "Estimate":
        """The estimate from the other blocks. It is exact for one block, and for blocks of equal weight."""
        kept = self.by_block[~is_left_out]
        total = len(self.by_block) * self.value - self.by_block[is_left_out].sum()
        return Estimate(float(total / len(kept)), kept) if len(kept) else self


class HeldOut:
    """The test rows of all folds in turn: their targets, weights, and blocks for the standard error."""

    def __init__(self, truth: np.ndarray, weights: np.ndarray | None, blocks: np.ndarray) -> None:
        self.truth, self.blocks = truth, blocks
        self.weights = np.ones(len(truth)) if weights is None else weights

    @cached_property
    def _masks(self) -> np.ndarray:
        return self.blocks == np.unique(self.blocks)[:, None]

    def estimates(self, metric: Metric, responses: Sequence[np.ndarray | None]) -> list[Estimate | None]:
        """The `estimate` of each response that there is, in one pass where the metric allows."""
        given, blocks = [each for each in responses if each is not None], len(self._masks)
        is_direct = metric.broadcasts and metric.prepare is None and not metric.within_folds
        if not is_direct or not 0 < len(given) * self._masks.size <= _MOST_CELLS_AT_ONCE:
            return [None if each is None else self.estimate(metric, each) for each in responses]
        weights = np.concatenate([self.weights[None], self.weights * ~self._masks])
        with np.errstate(all="ignore"):
            scores = np.asarray(metric.function(self.truth, np.array(given)[:, None], weights))
            values, without = scores[:, :1], scores[:, 1:]
            by_block = blocks * values - (blocks - 1) * np.where(np.isnan(without), values, without)
        found = map(Estimate, values[:, 0].tolist(), by_block)
        return [None if each is None else next(found) for each in responses]

    def estimate(self, metric: Metric, response: np.ndarray) -> Estimate:
        truth, weights = self.truth, self.weights
        if metric.prepare is not None:
            response = metric.prepare(truth, response, weights)
        masks = self._masks
        if metric.within_folds:
            own = np.array([metric(truth[mask], response[mask], weights[mask]) for mask in masks])
            if np.isfinite(own).all():
                return Estimate(float(own.mean()), own)
        value = metric(truth, response, weights)
        without = np.array([metric(truth, response, weights * ~mask) for mask in masks])
        without = np.where(np.isnan(without), value, without)
        return Estimate(value, len(masks) * value - (len(masks) - 1) * without)


def standard_error(values: np.ndarray) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan


def best_or_default(estimates: Sequence[Estimate | None], default: int | None, sign: int) -> int:
    """The index of the best if it leads the default by a standard error, as the best of many is biased."""
    valid = {i: each for i, each in enumerate(estimates) if each is not None and not np.isnan(each.value)}
    if not valid:
        raise NearkinError("the metric is not defined on these rows; choose another, or add rows")
    best = max(valid, key=lambda index: sign * valid[index].value)
    if default is None or default not in valid:
        return best
    lead = sign * (valid[best].value - valid[default].value)
    return best if lead > valid[best].paired_error(valid[default]) + 1e-12 else default
