"""The order in which items are recommended."""

import numpy as np

from nearkin.data import check_number
from nearkin.recommend._baseline import RatingBaseline

_ENOUGH_NEIGHBORS, _ENOUGH_RATINGS = 5, 50
_PRIOR_RATINGS = 5


class ItemRanking:
    """Among thousands of items, the highest predictions are the noisy ones that rest on few ratings.

    So items with too few ratings or neighbours go last. The defaults shrink with the data, but never to one.
    """

    def __init__(self, baseline: RatingBaseline, min_neighbors: int | None, min_ratings: int | None) -> None:
        for name, least in (("min_neighbors", min_neighbors), ("min_ratings", min_ratings)):
            if least is not None:
                check_number(name, least, 1, whole=True)
        counts, self._min_neighbors = baseline.item_counts, min_neighbors
        self._is_rare = counts < (min_ratings or np.clip(counts.max() / 10, 2, _ENOUGH_RATINGS))
        self._shrunk_bias = (baseline.item_levels - baseline.mean) * counts / (counts + _PRIOR_RATINGS)

    def order(self, items: np.ndarray, scores: np.ndarray, n_neighbors: np.ndarray) -> np.ndarray:
        """Places among `items`, best first. Equal scores go by the item's overall rating."""
        enough = self._min_neighbors or np.clip(n_neighbors.max(initial=0) / 2, 2, _ENOUGH_NEIGHBORS)
        is_weak, is_rare = n_neighbors < enough, self._is_rare[items]
        keys = (n_neighbors < min(2, enough), is_rare, is_weak, n_neighbors == 0, -scores)
        return np.lexsort((-self._shrunk_bias[items], *reversed(keys)))
