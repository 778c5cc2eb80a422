"""Choose an index, and run queries through it in parallel batches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nearkin._runtime import NearkinError, batches, notify, parallel_map, setting
from nearkin.data import Table, distinct_rows
from nearkin.distances import Distance
from nearkin.measures import FitOptions, Packed, bind, fit_measure
from nearkin.neighbors._ball_tree import BallTree
from nearkin.neighbors._brute import AllRowsIndex, BlockIndex, PruningIndex, ScreenIndex, SmallIndex
from nearkin.neighbors._index import MAX_CANDIDATES, Index, Neighborhoods
from nearkin.neighbors._kd_tree import KDTree
from nearkin.neighbors._projected import ProjectedIndex
from nearkin.symbolic import Expression

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")

# Turns a batch's neighbourhoods into arrays with one entry a query.
Reducer = Callable[[Neighborhoods], Sequence[np.ndarray]]

_MAX_KD_COLUMNS = 24
_MIN_TREE_ROWS = 2000
_MIN_TREE_QUERIES = 100


class Search:
    """The training rows that are present, scaled and packed. Indexes are built when a query first needs one.

    Neighbours are known by their place in `table`; `numbers` has their places among all training rows.
    """

    def __init__(
        self,
        measure: Distance,
        scale: str | None,
        algorithm: str,
        leaf_size: int,
        table: Table,
        is_present: np.ndarray,
        options: FitOptions,
    ) -> None:
        self._binding = binding = bind(measure, table, is_present, scale)
        self.table, self.numbers = binding.table, binding.numbers
        self.measure, self.leaf_size = measure, leaf_size
        self._absent = None if is_present.all() else table.take(np.flatnonzero(~is_present))
        scaled, shared = binding.scale(binding.table), table.shared_values if algorithm == "auto" else None
        self.distance = fit_measure(measure, scaled, replace(options, shared=shared))
        self.packed = self.distance.pack(scaled)
        self.algorithm = self._usable(algorithm)
        self._indexes: dict[str, Index] = {}
        self._queries_seen = 0

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_indexes": {}}

    def _usable(self, algorithm: str) -> str:
        distance = self.distance
        is_usable = {"kd_tree": distance.norm is not None, "ball_tree": self.measure.is_metric}
        if is_usable.get(algorithm, True):
            return algorithm
        if algorithm == "ball_tree" and distance.traits.calls_python:
            notify(
                f"{self.measure!r} is not declared a metric (is_metric=True), so brute force replaces the "
                "ball tree"
            )
        elif self.table.is_sparse or self.table.is_compact:
            notify(f"brute force replaces the {algorithm} on sparse rows")
        else:
            needs = "a metric" if algorithm == "ball_tree" else "one distance over coordinates"
            raise NearkinError(
                f"a {algorithm} needs {needs}, which {self.measure!r} is not; "
                f"use {setting('algorithm', 'auto')}"
            )
        return "brute"

    def pack(self, table: Table) -> Packed:
        return self.distance.pack(self._binding.scale(table))

    def symbolic(self, cells: Expression) -> Expression:
        """The distance to each row."""
        if not self.distance.traits.is_precomputed:
            cells = self._binding.scaling.symbolic(cells)[np.isin(self.table.flat, self.distance.positions)]
        return self.distance.symbolic(cells, self.packed).per_stored_row()

    def index(self, queries: int, k: int, n_jobs: int | None) -> Index:
        self._queries_seen += queries
        return self._named(
            self._choose(queries, k) if self.algorithm == "auto" else self.algorithm, k, n_jobs
        )

    def _choose(self, queries: int, k: int) -> str:
        rows, norm = len(self.packed), self.distance.norm
        if self.distance.prunes:
            return "pruning"
        if (
            norm is not None
            and 0 < k <= rows
            and queries * rows <= SmallIndex.MOST_PAIRS
            and self.table.is_small
        ):
            return "small"
        if self._queries_seen < _MIN_TREE_QUERIES or 20 * k > rows:
            return "brute"
        if norm is None:
            is_large = rows >= (300 if self.distance.traits.calls_python else 50_000)
            return (
                "ball_tree" if is_large and self.measure.is_metric and not self.table.is_sparse else "brute"
            )
        if ScreenIndex.suits(norm) and ProjectedIndex.may_pay(rows, len(norm.weights), queries, k):
            return "projected"
        return "kd_tree" if rows >= _MIN_TREE_ROWS and len(norm.weights) <= _MAX_KD_COLUMNS else "brute"

    def _named(self, name: str, k: int, n_jobs: int | None) -> Index:
        if name not in self._indexes:
            self._indexes[name] = self._build(name, k, n_jobs)
        return self._indexes[name]

    def _build(self, name: str, k: int, n_jobs: int | None) -> Index:
        if name == "small":
            return SmallIndex(self.distance, self.packed)
        distance, packed, screens = self.distance, self.packed, ScreenIndex.suits(self.distance.norm)
        if name == "pruning":
            return PruningIndex(distance, packed)
        if name == "projected":
            return ProjectedIndex(distance, packed, n_jobs)
        if name == "kd_tree":
            is_automatic = self.algorithm == "auto"
            tree = KDTree(distance, packed, max(self.leaf_size, 64) if is_automatic else self.leaf_size)
            pays = not is_automatic or tree.share_visited(k) < (0.15 if screens else 0.6)
            return tree if pays else self._named("brute", k, n_jobs)
        if name == "ball_tree":
            # A node costs a call from Python, which only a large leaf repays.
            smallest = 1 if distance.traits.calls_python else math.isqrt(len(packed))
            return BallTree(distance, packed, max(self.leaf_size, smallest))
        return ScreenIndex(distance, packed, n_jobs) if screens else BlockIndex(distance, packed)

    def _min_batch_size(self) -> int:
        """Threads pay only from about a millisecond of work."""
        if norm := self.distance.norm:
            pair = max(len(norm.weights), 8)
        elif self.distance.traits.is_costly:
            pair = 4096
        else:
            pair = max(len(self.table.flat), 256 if self.table.items else 8)
        return max(1, (1 << 22) // (len(self.packed) * pair))

    def run(
        self, table: Table | None, k: int, reducer: Reducer, n_jobs: int | None, radius: float = math.inf
    ) -> list[np.ndarray]:
        """Reduce the neighbourhood of each row: its k nearest and their ties, or with k = 0 a radius.

        Without a table the queries are the training rows, none of which is its own neighbour.
        """
        # Where queries repeat, so do the training rows, and each query has a great many ties.
        if table is not None and radius == math.inf and (repeats := distinct_rows(table)):
            firsts, places = repeats
            return [result[places] for result in self._run(table.take(firsts), k, reducer, n_jobs, radius)]
        results = self._run(table, k, reducer, n_jobs, radius)
        if table is not None or self._absent is None:
            return results
        absent = np.delete(np.arange(len(self.table) + len(self._absent)), self.numbers)
        order = np.argsort(np.append(self.numbers, absent))
        others = self._run(self._absent, k, reducer, n_jobs, radius)
        return [np.concatenate(both)[order] for both in zip(results, others)]

    def _run(
        self, table: Table | None, k: int, reducer: Reducer, n_jobs: int | None, radius: float
    ) -> list[np.ndarray]:
        n_jobs = 1 if self.distance.traits.calls_python else n_jobs
        packed = self.packed if table is None else self.pack(table)
        count, wanted = len(packed), k + (table is None and k > 0)
        if count == 0:
            raise NearkinError("there are no rows to answer for; X is empty")
        takes_all = k == 0 and radius == math.inf
        index = AllRowsIndex(self.distance, self.packed) if takes_all else self.index(count, wanted, n_jobs)
        order = index.order(packed)

        def answer(batch: slice) -> list[tuple[np.ndarray, Sequence[np.ndarray]]]:
            parts, numbers = [], np.arange(batch.start, batch.stop) if order is None else order[batch]
            for which, found in index.search(packed[batch if order is None else numbers], wanted, radius):
                if table is None:
                    found = found.without(numbers[which])
                parts.append((numbers[which], reducer(found.trimmed(k) if table is None and k else found)))
            return parts

        smallest = min(index.batch_size, self._min_batch_size())
        slices = batches(count, min(index.batch_size, MAX_CANDIDATES // index.room(wanted)), n_jobs, smallest)
        if isinstance(index, SmallIndex) and len(slices) == 1:
            [(_, arrays)] = answer(slices[0])
            return list(arrays)
        parts = [part for done in parallel_map(answer, slices, n_jobs, "Finding neighbours") for part in done]
        results = [np.empty((count, *array.shape[1:]), array.dtype) for array in parts[0][1]]
        for which, arrays in parts:
            for result, array in zip(results, arrays):
                result[which] = array
        return results
