"""Score pairs of rows by a distance that the user chose."""

import numpy as np
from scipy.spatial.distance import squareform

from nearkin.data import Data, spread_rows
from nearkin.distances import Distance
from nearkin.linkage._candidates import MOST_CANDIDATES, Candidates, without_self
from nearkin.neighbors import NearestNeighbors, fitted_search

_ROWS_FOR_USUAL = 100


class DistanceScorer:
    """The score is 1 at a distance of 0, and falls to 0 at the mean distance between the searched rows."""

    def __init__(self, distance: Distance, rows: Data, queries: Data | None) -> None:
        model = NearestNeighbors(metric=distance, scale="range").fit(rows)
        self._distance, self._packed = fitted_search(model)
        count, wanted = len(self._packed), MOST_CANDIDATES + (queries is None)
        some = self._packed[spread_rows(count, _ROWS_FOR_USUAL)]
        usual = self._distance.block(some, some).sum() / max(len(some) * (len(some) - 1), 1)
        self._usual = max(float(usual), 1e-300)
        distances, found = model.kneighbors(rows if queries is None else queries, min(wanted, count))
        padding = ((0, 0), (0, wanted - found.shape[1]))
        found = np.pad(found if queries is not None else without_self(found), padding, constant_values=-1)
        self.candidates = Candidates.ranked(found, np.pad(self._scores(distances), padding))

    def _scores(self, distances: np.ndarray) -> np.ndarray:
        return (1 - np.minimum(distances, self._usual) / self._usual).round(6)

    def among(self, groups: list[np.ndarray]) -> list[np.ndarray]:
        blocks = (self._distance.block(self._packed[each], self._packed[each]) for each in groups)
        return [self._scores(squareform(block, checks=False)) for block in blocks]
