"""What a supervised measure is told about its training rows."""

from dataclasses import dataclass

import numpy as np

from nearkin._runtime import NearkinError, quietly
from nearkin.data import (
    CLASSIFICATION,
    RowIndex,
    Vector,
    as_target,
    checked_target,
    encode_classes,
    infer_task,
    labelled_rows,
    numeric_target,
    ravel_target,
)


@dataclass(frozen=True, eq=False)
class Target:
    """`values` has a column for each output: integers that number the classes, or else floats.

    A row without a target has -1 or NaN. Neither it nor a row of weight 0 is learned from.
    """

    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def inferred(cls, y: Vector, rows: int) -> "Target":
        """From a label or number for each row, where no learner says which. Some may be missing."""
        target = ravel_target(as_target(y))
        checked_target(np.zeros(target.shape), rows)
        with quietly():
            labelled, known = labelled_rows(target)
        is_classes = infer_task(known)[0] == CLASSIFICATION
        values = np.full((rows, 1), -1 if is_classes else np.nan)
        values[labelled, 0] = encode_classes(known)[1] if is_classes else numeric_target(known)
        return cls(values, np.ones(rows))

    @property
    def is_classes(self) -> bool:
        return self.values.dtype.kind == "i"

    def take(self, rows: RowIndex) -> "Target":
        return Target(self.values[rows], self.weights[rows])

    def usable_rows(self) -> np.ndarray:
        is_known = self.values >= 0 if self.is_classes else ~np.isnan(self.values)
        return np.flatnonzero(is_known.all(axis=1) & (self.weights > 0))


def truncated_weights(weights: np.ndarray) -> np.ndarray:
    """With a mean of 1 and none above the root of their number (Ionides 2008), though 10 is always allowed.

    Otherwise, one heavy row would be all that is learned from.
    """
    count, most = len(weights), max(np.sqrt(len(weights)), 10)
    weights = weights / weights.max()
    # The limit that results if just the k heaviest rows are cut to it. The true one is the least of these.
    cut = np.arange(np.ceil(count / most), dtype=np.int64)
    limits = most * np.cumsum(np.sort(weights))[count - 1 - cut] / (count - most * cut)
    weights = np.minimum(weights, limits.min())
    return weights / weights.mean()


def require_target(measure: object, target: Target | None) -> Target:
    if target is None or not target.values.size:
        raise NearkinError(
            f"{measure!r} learns from a target, and was given none; call fit(X, y), or use it in a "
            "classifier or regressor"
        )
    return target
