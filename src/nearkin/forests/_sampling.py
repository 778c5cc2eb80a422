"""The rows on which each tree is grown."""

from numbers import Integral

import numpy as np

from nearkin._runtime import NearkinError, counted, notify
from nearkin.forests._grow_loops import fill_uniform
from nearkin.trees import TrainingSet

_MAX_DRAWS = 10**8
# A seed has 31 bits, so this one sets the draws of rows apart from those of the tree's columns.
_OWN_STREAM = 1 << 63


class RowSampler:
    """A tree's sample is a weight for each row: how often it was drawn, or without a bootstrap its own.

    As in scikit-learn, a bootstrap draws rows in proportion to their weights. Rows of weight zero are left
    out, and `kept` has the places of the others.
    """

    def __init__(self, data: TrainingSet, bootstrap: bool, max_samples: float | None, balances: bool) -> None:
        self.kept, weights = np.flatnonzero(data.weights), data.weights[data.weights > 0]
        self._weights, self._bootstrap = weights, bootstrap
        self._classes = data.targets[self.kept].astype(np.intp).T if balances else ()
        self._reached = np.cumsum(weights / weights.sum())[:-1] if np.ptp(weights) else None
        if max_samples is None or isinstance(max_samples, Integral):
            self._draws = int(max_samples or len(weights))
        else:
            self._draws = max(int(max_samples * weights.sum()), 1)
            if self._draws < min(max_samples * len(weights), 100) / 10:
                notify(
                    f"each tree draws only {counted(self._draws, 'row')}, since max_samples is a share of "
                    "the total weight; give it as a whole number of rows"
                )
        if self._draws > max(_MAX_DRAWS, len(weights)):
            raise NearkinError(
                f"max_samples asks for {self._draws:,} rows a tree; give a smaller whole number"
            )

    def rows(self, seed: int) -> np.ndarray:
        """The drawn rows, by their places among those that are kept."""
        if not self._bootstrap:
            return np.arange(len(self.kept))
        chances = np.empty(self._draws)
        fill_uniform(np.array([_OWN_STREAM | seed << 32], np.uint64), chances)
        if self._reached is None:
            return (chances * len(self.kept)).astype(np.intp)
        return np.searchsorted(self._reached, np.sort(chances), "right")

    def weights(self, seed: int) -> np.ndarray:
        if not self._bootstrap:
            return self._weights
        weights = counts = np.bincount(self.rows(seed), minlength=len(self.kept)).astype(float)
        for codes in self._classes:
            sizes = np.bincount(codes, counts)
            weights = weights * (self._draws / (np.count_nonzero(sizes) * sizes.clip(min=1)))[codes]
        return weights
