"""What an index does, and how its candidates become exact neighbourhoods in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.distances import FittedDistance
from nearkin.measures import P, Points
from nearkin.neighbors._collect_loops import TIE, Candidates, gather, sort_and_trim

# The candidates that one thread holds at a time, at 16 bytes each.
MAX_CANDIDATES = 1 << 21
OVERFLOW = "the distances overflow; look for a huge value among the rows, or scale them"


@dataclass(frozen=True)
class Neighborhoods:
    """Query i's neighbours are `rows[starts[i]:starts[i + 1]]`, nearest first if `is_sorted`."""

    starts: np.ndarray
    rows: np.ndarray
    distances: np.ndarray
    is_sorted: bool = True

    def __len__(self) -> int:
        return len(self.starts) - 1

    def first(self, k: int) -> np.ndarray:
        """The places of each query's k nearest, as a (queries, k) matrix."""
        return self.starts[:-1, None] + np.arange(k)

    def trimmed(self, k: int, radius: float = np.inf) -> "Neighborhoods":
        starts, rows, distances = self.starts.copy(), self.rows.copy(), self.distances.copy()
        sort_and_trim(starts, rows, distances, k, radius)
        return Neighborhoods(starts, rows[: starts[-1]], distances[: starts[-1]])

    def without(self, own_rows: np.ndarray) -> "Neighborhoods":
        keep = self.rows != np.repeat(own_rows, np.diff(self.starts))
        starts = np.append(0, np.cumsum(keep))[self.starts]
        return Neighborhoods(starts, self.rows[keep], self.distances[keep], self.is_sorted)


def new_candidates(k: int, room: int, bound: np.ndarray, stretch: float, slack: np.ndarray) -> Candidates:
    count = len(bound)
    return Candidates(
        smallest=np.full((count, k), np.inf),
        values=np.empty((count, room)),
        rows=np.empty((count, room), dtype=np.int64),
        held=np.zeros(count, dtype=np.int64),
        bound=bound,
        slack=slack,
        compacted_at=np.full(count, np.inf),
        overflow_min=np.full(count, np.inf),
        overflow_count=np.zeros(count, dtype=np.int64),
        stretch=stretch,
    )


class Index(Generic[P]):
    """Offers rows to `Candidates`, skipping only those that are sure to be out of bounds.

    The values offered are the norm's reduced ones where the distance has a norm, else distances.
    """

    # Queries in one batch: enough to amortise a pass, few enough to answer Ctrl-C.
    batch_size = 512

    def __init__(self, distance: FittedDistance, packed: P) -> None:
        self.distance, self.packed, self.norm = distance, packed, distance.norm

    def collect(self, queries: P, found: Candidates) -> None:
        raise NotImplementedError

    def order(self, queries: P) -> np.ndarray | None:
        """An order in which the queries are quicker to answer, if there is one."""
        return None

    def margins(self, queries: P) -> tuple[float, np.ndarray]:
        """The stretch and slack that keep every row tied with the k-th."""
        return 1 + 4 * TIE, np.full(len(queries), self.norm.floor if self.norm else 0.0)

    def distances(self, queries: P, found: Neighborhoods) -> np.ndarray:
        """The exact distances of gathered candidates."""
        return self.norm.finish(found.distances) if self.norm else found.distances

    def values(self, queries: P, rows: P) -> np.ndarray:
        if self.norm and isinstance(queries, Points) and isinstance(rows, Points):
            return self.norm.reduced_block(queries, rows)
        return self.distance.block(queries, rows)

    def room(self, k: int) -> int:
        return min(len(self.packed), 2 * k + 22 if k else 256)

    def search(self, queries: P, k: int, radius: float) -> Iterator[tuple[np.ndarray, Neighborhoods]]:
        """Neighbourhoods, a group of queries at a time. With k = 0, all rows within the radius."""
        stretch, slack = self.margins(queries)
        bound = (self.norm.reduce(radius) if self.norm else radius) * stretch + slack
        found = new_candidates(k, self.room(k), bound, stretch, slack)
        self.collect(queries, found)
        overflowed = (found.overflow_count > 0) & (found.overflow_min <= found.bound)
        complete = np.flatnonzero(~overflowed)
        if len(complete):
            kept = queries[complete] if overflowed.any() else queries
            yield complete, self._neighborhoods(kept, found, complete, k, radius)
        # The others have many ties. Their bounds are now known, and so is the room that they need.
        needs = found.held + found.overflow_count
        waiting = np.flatnonzero(overflowed)[np.argsort(-needs[overflowed], kind="stable")]
        room = 0
        while len(waiting):
            room = max(room, int(needs[waiting[0]]))
            group = waiting[: max(1, MAX_CANDIDATES // room)]
            again = new_candidates(0, room, found.bound[group], stretch, slack[group])
            self.collect(queries[group], again)
            # A matrix product may round differently for other queries, and so admit a few more rows.
            if again.overflow_count.any():
                room *= 2
                continue
            yield group, self._neighborhoods(queries[group], again, np.arange(len(group)), k, radius)
            waiting, room = waiting[len(group) :], 0

    def _neighborhoods(
        self, queries: P, found: Candidates, which: np.ndarray, k: int, radius: float
    ) -> Neighborhoods:
        most = found.held[which].sum()
        starts, rows, values = np.empty(len(which) + 1, np.int64), np.empty(most, np.int64), np.empty(most)
        gather(found, which, starts, rows, values)
        rows = rows[: starts[-1]]
        distances = self.distances(queries, Neighborhoods(starts, rows, values[: starts[-1]], False))
        nearest = Neighborhoods(starts, rows, distances, False).trimmed(k, radius)
        # Compiled voting counts on k neighbours, and no bound admits a distance that is NaN.
        if (np.diff(nearest.starts) < k).any():
            raise NearkinError(OVERFLOW)
        return nearest
