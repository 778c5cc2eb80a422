"""Grow a tree: on all threads, or best split first up to a number of leaves."""

import heapq
import threading

import numpy as np

from nearkin._runtime import checkpoint, parallel_map, thread_count
from nearkin.data import Kind, Table, writable_floats
from nearkin.trees import _grow_loops as loops
from nearkin.trees._category_loops import CategoryGroups
from nearkin.trees._conditions import thresholds_between
from nearkin.trees._fitted import TrainingSet
from nearkin.trees._median_loops import FenwickTrees
from nearkin.trees._ranking import rank_columns
from nearkin.trees._ranking_loops import Bins
from nearkin.trees._score_loops import ABSOLUTE, ENTROPY, NodeSums
from nearkin.trees._search_loops import GrowthSettings
from nearkin.trees._structure import TreeStructure, sorted_routes

# Entries between two returns to Python, where work changes hands and Ctrl-C is seen.
_MIN_BUDGET, _MAX_BUDGET = 50_000, 2_000_000
_MIN_ENTRIES_FOR_THREAD = 10_000
_MAX_TABULATED_MEAN_WEIGHT = 8


def grow_tree(
    data: TrainingSet, settings: GrowthSettings, max_leaves: int | None, seed: int, n_jobs: int | None
) -> tuple[TreeStructure, np.ndarray]:
    """The tree and each row's leaf."""
    table, weights = data.table, data.weights
    if table.is_sparse and table.is_category.any():  # a split on categories needs an entry for every row
        table = table.with_values(table.dense())
    ranked = rank_columns(table, n_jobs)
    bins, entries, rows = ranked.bins, ranked.entries, ranked.rows
    growth = loops.GrowthState(
        writable_floats(data.targets),
        weights,
        (entries, np.empty_like(entries)),
        ranked.entries_per_row(),
        order=np.arange(rows, dtype=np.uint32),
        node_at=np.zeros(rows, np.int32),
        is_used=np.zeros(2 * rows, bool),
        links=np.zeros((2 * rows, 5), np.int32),
        bounds=np.zeros((2 * rows, 3)),
    )
    growth.is_used[0] = True
    x_log_x = _x_log_x(weights, settings)
    threads = max(1, min(thread_count(n_jobs), len(entries) // _MIN_ENTRIES_FOR_THREAD))
    workers = [_Worker(growth, bins, settings, x_log_x) for _ in range(1 if max_leaves else threads)]
    refused = []
    if loops.can_split(growth.order, 0, growth.targets, settings):
        root = np.array([0, 0, rows, 0, len(entries), 0, seed])
        if max_leaves:
            refused = _grow_best_first(workers[0], root, max_leaves)
        else:
            _grow_depth_first(workers, root, min(max(len(entries) // 4, _MIN_BUDGET), _MAX_BUDGET))

    used = growth.is_used.nonzero()[0]
    tree = _structure(table, growth, used, np.concatenate([part for w in workers for part in w.routes]))
    leaves = np.empty(rows, np.int64)
    leaves[growth.order] = used.searchsorted(growth.node_at)
    if refused:
        is_end = np.isin(used, refused)
        smaller, kept = tree.cut(is_end)
        return smaller, (np.cumsum(kept) - 1)[tree.stops(is_end)[leaves]]
    return tree, leaves


def _x_log_x(weights: np.ndarray, settings: GrowthSettings) -> np.ndarray:
    total = weights.sum()
    if settings.criterion != ENTROPY or not settings.has_whole_weights:
        return np.empty(0)
    counts = np.arange(total + 1 if total <= _MAX_TABULATED_MEAN_WEIGHT * len(weights) else 0, dtype=float)
    return counts * np.log2(np.maximum(counts, 1))


class _Worker:
    """One thread's stack of tasks and its scratch arrays."""

    def __init__(
        self, growth: loops.GrowthState, bins: Bins, settings: GrowthSettings, x_log_x: np.ndarray
    ) -> None:
        (rows, outputs), width = growth.targets.shape, len(bins.common)
        slots = settings.classes or outputs
        categories = int((bins.start[1:] - bins.start[:-1])[bins.is_category].max(initial=2))
        medians = None
        if settings.criterion == ABSOLUTE:
            fenwick, rank = np.zeros((outputs, rows, 5)), np.empty((outputs, rows), np.int64)
            medians = FenwickTrees(fenwick, rank, np.empty(2 * rows), np.empty(2 * rows, np.int64))
        # Padded, so that two threads' busiest sums never share a cache line.
        total, side = (np.empty(slots + 32)[16:] for _ in range(2))
        sums = NodeSums(
            slot=np.empty(rows * outputs, np.uint32),
            amount=np.empty(rows * outputs),
            weight=np.empty(rows),
            total=total,
            side=side,
            x_log_x=x_log_x,
            medians=medians,
        )
        groups = CategoryGroups(
            start=np.empty(categories + 1, np.int64),
            weight=np.empty(categories),
            sums=np.empty(categories * slots),
            branch=np.zeros(categories, np.int64),
            keys=np.empty(2 * categories),
            order=np.empty(2 * categories, np.int64),
        )
        self._scratch = loops.ThreadBuffers(
            candidates=np.empty((width, 4), np.int64),
            scores=np.empty((width, 4)),
            slot_of_class=np.empty(settings.classes, np.int64),
            destination=np.empty(rows, np.int64),
            spare_rows=np.empty(rows, np.uint32),
            branch_sizes=np.empty((3, categories + 16), np.int64),
            branch_weights=np.empty(categories + 16),
            routes=np.empty((categories + 2048, 3), np.int64),
        )
        self._arguments = growth, bins, settings, sums, groups if bins.is_category.any() else None
        self.growth, self.routes = growth, [np.empty((0, 3), np.int64)]
        self.stack, self.top = np.empty((rows // 2 + 1, 7), np.int64), 0

    def start(self, task: np.ndarray) -> None:
        self.stack[0], self.top = task, 1

    def work(self, budget: int) -> None:
        checkpoint()
        self.top, routes = loops.grow(self.stack, self.top, budget, *self._arguments, self._scratch)
        if routes:
            self.routes.append(self._scratch.routes[:routes].copy())

    def give_largest(self) -> np.ndarray:
        tasks = self.stack[: self.top]
        largest = (tasks[:, loops.ROW_STOP] - tasks[:, loops.ROW_START]).argmax()
        task = tasks[largest].copy()
        tasks[largest], self.top = tasks[-1], self.top - 1
        return task


def _grow_depth_first(workers: list[_Worker], root: np.ndarray, budget: int) -> None:
    """Each thread works down its own subtree, and shares its largest tasks with those that run out."""
    if len(workers) == 1:
        workers[0].start(root)
        while workers[0].top:
            workers[0].work(budget)
        return
    offered, change = [root], threading.Condition()
    busy: set[_Worker] = set()

    def run(worker: _Worker) -> None:
        while True:
            with change:
                change.wait_for(lambda: offered or not busy)
                if not offered:
                    return
                worker.start(offered.pop())
                busy.add(worker)
            try:
                while worker.top:
                    worker.work(budget)
                    with change:
                        while worker.top > 1 and len(offered) < len(workers) - 1:
                            offered.append(worker.give_largest())
                            change.notify()
            finally:
                with change:
                    busy.remove(worker)
                    change.notify_all()

    parallel_map(run, workers, len(workers))


def _grow_best_first(worker: _Worker, root: np.ndarray, max_leaves: int) -> list[int]:
    """Returns the nodes that were split to learn their gain, but for whose leaves there is no room."""
    links, bounds = worker.growth.links, worker.growth.bounds
    waiting: list[tuple[float, int, np.ndarray]] = []
    tasks, refused, leaves = root[None], [], 1
    while leaves < max_leaves:
        for task in tasks:
            worker.start(task)
            worker.work(0)
            node = int(task[loops.NODE])
            if links[node, loops.BRANCHES]:
                gain = float(f"{bounds[node, loops.NODE_GAIN]:.10e}")  # rounding must not decide a tie
                heapq.heappush(waiting, (-gain, node, worker.stack[: worker.top].copy()))
        if not waiting:
            break
        _, node, tasks = heapq.heappop(waiting)
        if leaves + links[node, loops.BRANCHES] - 1 <= max_leaves:
            leaves += int(links[node, loops.BRANCHES]) - 1
        else:
            refused.append(node)
            tasks = tasks[:0]
    return refused + [node for _, node, _ in waiting]


def _structure(
    table: Table, growth: loops.GrowthState, used: np.ndarray, routes: np.ndarray
) -> TreeStructure:
    parent, column, missing_branch, other_branch, branches = growth.links[used].T.astype(np.int64, order="C")
    parent = used.searchsorted(parent)
    parent[0] = -1
    routes[:, 0] = used.searchsorted(routes[:, 0])
    is_split, (low, high, _) = branches > 0, growth.bounds[used].T
    is_category = is_split & table.is_category[column]
    threshold = np.where(is_category, np.nan, np.where(high == np.inf, np.inf, 0))
    numeric = is_split & (threshold == 0)
    dates = [position for position, kind in table.schema.kinds.items() if kind is Kind.DATE]
    is_date = np.isin(table.flat[column[numeric]], dates) if dates else False
    threshold[numeric] = thresholds_between(low[numeric], high[numeric], is_date)
    saw_missing = is_split & (missing_branch >= 0)
    return TreeStructure(
        parent,
        np.where(is_split, column, -1),
        threshold,
        np.where(saw_missing, missing_branch, other_branch),
        other_branch,
        saw_missing,
        sorted_routes(routes),
    )
