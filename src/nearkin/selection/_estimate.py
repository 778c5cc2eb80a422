"""A score pooled over folds, with its standard error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from nearkin.selection._metrics import Metric


@dataclass(frozen=True, eq=False)
class Estimate:
    """`by_block` has jackknife pseudo-values (Tukey 1958): for a mean, simply each block's own score.

    They exist where a block's own score does not, as for R^2 on one row.
    """

    value: float
    by_block: np.ndarray

    @classmethod
    def of(
        cls,
        metric: Metric,
        truth: np.ndarray,
        answer: np.ndarray,
        weights: np.ndarray | None,
        blocks: np.ndarray,
    ) -> "Estimate":
        weights = np.ones(len(truth)) if weights is None else weights
        if metric.prepare is not None:
            answer = metric.prepare(truth, answer, weights)
        masks = [blocks == block for block in np.unique(blocks)]
        if metric.within_folds:
            own = np.array([metric(truth[mask], answer[mask], weights[mask]) for mask in masks])
            if np.isfinite(own).all():
                return cls(float(own.mean()), own)
        value = metric(truth, answer, weights)
        without = np.array([metric(truth, answer, weights * ~mask) for mask in masks])
        return cls(value, len(masks) * value - (len(masks) - 1) * np.where(np.isnan(without), value, without))

    @property
    def std_error(self) -> float:
        return standard_error(self.by_block)

    def differs_from(self, other: "Estimate", overlap: float) -> bool:
        """The corrected paired t-test at 5% (Nadeau and Bengio 2003), on the same blocks.

        `overlap` is all tested rows over the rows of one training part: shared rows make folds alike.
        """
        noise = standard_error(self.by_block - other.by_block) * np.sqrt(1 + overlap)
        return bool(abs(self.value - other.value) > stdtrit(len(self.by_block) - 1, 0.975) * noise + 1e-12)


def standard_error(values: np.ndarray) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan
