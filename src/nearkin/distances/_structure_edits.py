"""What the edit distances between trees and between graphs share: blocks, and pruned search."""

from collections.abc import Iterator
from typing import Protocol, TypeVar

import numpy as np

from nearkin.distances._bags import Bags, shared_labels
from nearkin.distances._fitted import FittedDistance, NearBlock
from nearkin.measures import BLOCK_CELLS, Selection


class Structures(Protocol):
    """Trees or graphs end to end, with `bags` that hold the labels of each kind of part."""

    starts: np.ndarray
    bags: list[Bags]


S = TypeVar("S", bound=Structures)


def _bags_of(items: Selection[S]) -> list[Selection[Bags]]:
    return [Selection(bags, items.rows) for bags in items.store.bags]


def lower_bounds(rows: Selection[S], columns: Selection[S]) -> np.ndarray:
    """An edit mends at most one label of the larger bag that the smaller lacks."""
    bounds = np.zeros((len(rows), len(columns)))
    for ours, theirs in zip(_bags_of(rows), columns.index(_bags_of)):
        bounds += np.maximum.outer(ours.sizes, theirs.sizes)
        bounds -= shared_labels(ours, theirs)
    return bounds


class FittedEdit(FittedDistance[Selection[S]]):
    prunes = True

    def _pairs(self, ours: S, rows: np.ndarray, theirs: S, columns: np.ndarray) -> np.ndarray:
        """The distance from item `rows[p]` of one store to item `columns[p]` of another, for each p."""
        raise NotImplementedError

    def block(self, rows: Selection[S], columns: Selection[S]) -> np.ndarray:
        first, second = np.repeat(rows.rows, len(columns)), np.tile(columns.rows, len(rows))
        return self._pairs(rows.store, first, columns.store, second).reshape(len(rows), len(columns))

    def near(
        self, queries: Selection[S], rows: Selection[S], k: int, bounds: np.ndarray
    ) -> Iterator[NearBlock]:
        """Each query meets the rows in the order of their lower bounds, until those pass its bound."""
        step = max(1, BLOCK_CELLS // len(rows))
        for first in range(0, len(queries), step):
            least = lower_bounds(queries[first : first + step], rows)
            # As 16-bit numbers they sort in linear time; rounded down, they are still lower bounds.
            least = np.minimum(least, np.iinfo(np.uint16).max).astype(np.uint16)
            order, active = np.argsort(least, axis=1, kind="stable"), np.arange(len(least))
            start = 0
            while start < len(rows) and len(active):
                stop = start + max(k, 4, start // 2)
                candidates = order[active, start:stop]
                is_near = least[active[:, None], candidates] <= bounds[first + active, None]
                asking = queries.rows[first + active[np.nonzero(is_near)[0]]]
                distances = np.full(candidates.shape, np.inf)
                distances[is_near] = self._pairs(
                    queries.store, asking, rows.store, rows.rows[candidates[is_near]]
                )
                yield NearBlock(first + active, candidates, distances)
                start, active = stop, active[is_near[:, -1]]
