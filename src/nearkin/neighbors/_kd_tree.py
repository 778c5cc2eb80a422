"""A KD-tree with tight boxes (Friedman, Bentley and Finkel 1977), for any distance that has a norm."""

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.distances import FittedDistance
from nearkin.measures import Norm, Points
from nearkin.neighbors._collect_loops import Candidates
from nearkin.neighbors._index import Index, new_candidates
from nearkin.neighbors._kd_loops import STOP, KDArrays, fit_boxes, grow, locate, search

_WORK_PER_CALL = 1 << 26
_CELLS_IN_CACHE = 1 << 19


class KDTree(Index[Points]):
    """Each node splits its widest column at the mean of a sample, which needs no sorting."""

    batch_size = 4096
    norm: Norm

    def __init__(self, distance: FittedDistance, packed: Points, leaf_size: int) -> None:
        super().__init__(distance, packed)
        count, width = packed.values.shape
        leaf_size = min(leaf_size, count)
        nodes = np.zeros((4 * count // leaf_size + 3, 3), dtype=np.int64)
        nodes[0, STOP] = count
        tree = KDArrays(packed.values.T.copy(), np.arange(count), nodes, np.empty((0, 2, width)))
        weights = np.sqrt(self.norm.weights) if self.norm.power == 2 else self.norm.weights
        progress, misplaced = np.array([0, 1]), np.empty(count + 1, dtype=np.uint32)
        while progress[0] < progress[1]:
            checkpoint()
            if progress[1] > len(tree.nodes) - 2:
                tree = tree._replace(nodes=np.concatenate([tree.nodes, np.zeros_like(tree.nodes)]))
            grow(tree, progress, leaf_size, weights, self.norm.is_category, misplaced, _WORK_PER_CALL)
        self._tree = tree._replace(nodes=tree.nodes[: progress[1]], boxes=np.empty((progress[1], 2, width)))
        self._depth = fit_boxes(self._tree)

    def collect(self, queries: Points, found: Candidates) -> None:
        self._walk(queries, found)

    def order(self, queries: Points) -> np.ndarray | None:
        if self._tree.columns.size < _CELLS_IN_CACHE or len(queries) < self.batch_size:
            return None
        turns = np.empty(len(queries), np.uint16)
        locate(self._tree, queries.values, 10, turns)
        return np.argsort(turns, kind="stable")

    def share_visited(self, k: int) -> float:
        """The work of a query, as a share of brute force's, judged on a few training rows."""
        queries = self.packed[np.arange(0, len(self.packed), max(1, len(self.packed) // 32))]
        found = new_candidates(k + 1, 0, np.full(len(queries), np.inf), *self.margins(queries))
        return self._walk(queries, found) / (len(queries) * len(self.packed))

    def _walk(self, queries: Points, found: Candidates) -> int:
        norm, height = self.norm, self._depth + 2
        scratch = np.empty(height, np.int64), np.empty(height), np.empty(len(norm.weights)), np.empty(256)
        form = norm.weights, norm.is_category, norm.power, scratch, _WORK_PER_CALL // len(norm.weights)
        initial, done, total = norm.initial(queries), 0, 0
        while done < len(queries):
            checkpoint()
            done, work = search(self._tree, queries.values, initial, done, *form, found)
            total += work
        return total
