"""A ball tree for any declared metric (Omohundro 1989; Uhlmann 1991).

Centres are real items, and all that it asks of the distance is blocks. So the queries of a batch go down
the tree together, and each node costs one block for those that can still have a neighbour in it.
"""

from dataclasses import dataclass, field

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.distances import FittedDistance
from nearkin.measures import Packed
from nearkin.neighbors._collect_loops import TIE, Candidates, offer_block
from nearkin.neighbors._index import Index


@dataclass
class _Ball:
    size: int
    centre: int
    radius: float
    # A leaf's rows, or an inner ball's two children and their centres; `packed` holds either.
    rows: np.ndarray
    packed: Packed
    children: list["_Ball"] = field(default_factory=list)


class BallTree(Index):
    batch_size = 4096

    def __init__(self, distance: FittedDistance, packed: Packed, leaf_size: int) -> None:
        super().__init__(distance, packed)
        self._leaf_size = leaf_size
        self._root = self._build(np.arange(len(packed)), self._between(packed[:1], packed)[0])

    def _between(self, first: Packed, second: Packed) -> np.ndarray:
        values = self.values(first, second)
        return self.norm.finish(values) if self.norm else values

    def _build(self, rows: np.ndarray, from_outside: np.ndarray) -> _Ball:
        """Halve the rows by which of two far-apart items is nearer. The depth is log2 of their number."""
        checkpoint()
        packed = self.packed[rows]

        def from_item(place: np.intp) -> np.ndarray:
            return self._between(packed[np.array([place])], packed)[0]

        from_first = from_item(from_outside.argmax())
        from_second = from_item(from_first.argmax())
        centre = np.maximum(from_first, from_second).argmin()
        from_centre = from_item(centre)
        ball = _Ball(len(rows), rows[centre], from_centre.max(), rows, packed)
        if len(rows) > self._leaf_size and ball.radius > 0:
            with np.errstate(invalid="ignore"):
                halves = np.array_split(np.argsort(from_first - from_second, kind="stable"), 2)
            ball.children = [self._build(rows[half], from_centre[half]) for half in halves]
            ball.rows = np.array([child.centre for child in ball.children])
            ball.packed = self.packed[ball.rows]
        return ball

    def collect(self, queries: Packed, found: Candidates) -> None:
        all_queries = np.arange(len(queries))
        if k := found.smallest.shape[1]:
            self._first_bounds(self._root, queries, all_queries, k, found)
        self._visit(self._root, queries, all_queries, found)

    def _first_bounds(
        self, ball: _Ball, queries: Packed, active: np.ndarray, k: int, found: Candidates
    ) -> None:
        """Bound each query by the k-th nearest row of the small ball that it falls into."""
        if ball.children and ball.children[1].size >= k:
            nearer = self._between(queries[active], ball.packed).argmin(axis=1)
            for index, child in enumerate(ball.children):
                if (nearer == index).any():
                    self._first_bounds(child, queries, active[nearer == index], k, found)
        elif ball.size >= k:
            some = self.packed[_rows_of(ball)[: max(2 * k, self._leaf_size)]]
            kth = np.partition(self.values(queries[active], some), k - 1, axis=1)[:, k - 1]
            found.bound[active] = np.minimum(found.bound[active], kth * found.stretch + found.slack[active])

    def _visit(self, ball: _Ball, queries: Packed, active: np.ndarray, found: Candidates) -> None:
        checkpoint()
        if not ball.children:
            for start in range(0, len(active), step := max(1, (1 << 20) // ball.size)):
                some = active[start : start + step]
                offer_block(found, self.values(queries[some], ball.packed), some, ball.rows[None])
            return
        to_centres = self._between(queries[active], ball.packed)
        for child, to_centre in zip(ball.children, to_centres.T):
            bound = self.norm.finish(found.bound[active]) if self.norm else found.bound[active]
            near = to_centre <= (bound + child.radius) * (1 + TIE)
            if near.any():
                self._visit(child, queries, active[near], found)


def _rows_of(ball: _Ball) -> np.ndarray:
    return np.concatenate([_rows_of(child) for child in ball.children]) if ball.children else ball.rows
