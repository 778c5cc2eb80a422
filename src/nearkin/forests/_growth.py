"""Grow a forest's trees, each on one thread and from a seed of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nearkin._runtime import batches, checkpoint, parallel_map
from nearkin.data import Table, writable_floats
from nearkin.forests._categories import CategorySlots, KeySampler
from nearkin.forests._ensemble import Nodes
from nearkin.forests._grow_loops import COPIED_BINS, COPIES, BinnedCells, Limits, grow
from nearkin.forests._sampling import RowSampler
from nearkin.trees import ROW_MASK, DecisionTree, TrainingSet, rank_columns

_Grower = Callable[[np.ndarray, np.ndarray, int], Nodes]

# Cells searched between two returns to Python, where Ctrl-C is seen.
_BUDGET = 20_000_000
# Rows of all the trees that a thread takes at once; and the fewest in a tree that repay a second thread.
_ROWS_IN_BATCH, _MIN_ROWS_FOR_THREADS = 50_000, 400
# A sparse table that is fuller than this is searched as a dense one.
_MAX_SPARSE_SHARE = 1 / 16
_BINNED_CRITERIA = ("gini", "squared_error", "friedman_mse")


def grow_trees(
    template: DecisionTree, data: TrainingSet, sampler: RowSampler, seeds: Sequence[int], n_jobs: int | None
) -> list[Nodes]:
    """A tree with the template's parameters for each seed."""
    if len(sampler.kept) < len(data.weights):
        data = data.take(sampler.kept)
    if data.table.is_sparse and data.table.is_category.any():
        data = replace(data, table=data.table.with_values(data.table.dense()))
    slots, rows = CategorySlots.of_columns(data.table.schema, data.table.flat), len(data.weights)
    keys = KeySampler(slots, data) if len(slots) > 1 else None
    new_grower: Callable[[], _Grower]
    if _suits_bins(template, data):
        new_grower = partial(
            _BinnedGrower, _BinnedTable(data.table, keys, n_jobs), data, _limits(template, data)
        )
    else:
        new_grower = partial(_GeneralGrower, template, data, keys)

    def grow_batch(batch: slice) -> list[Nodes]:
        grower, trees = new_grower(), []
        for seed in seeds[batch]:
            weights = sampler.weights(seed)
            drawn = keys.draw(weights, np.random.default_rng(seed)) if keys else np.zeros(1)
            trees.append(grower(weights, drawn, seed))
        return trees

    threads = n_jobs if rows >= _MIN_ROWS_FOR_THREADS else 1
    parts = batches(len(seeds), _ROWS_IN_BATCH // rows, threads, 1)
    return [tree for trees in parallel_map(grow_batch, parts, threads, "growing trees") for tree in trees]


def _suits_bins(template: DecisionTree, data: TrainingSet) -> bool:
    is_cut_back = template.max_leaf_nodes is not None or template.ccp_alpha > 0
    has_one_target = data.targets.shape[1] == 1 and data.sizes != (1,)
    return template.criterion in _BINNED_CRITERIA and has_one_target and not is_cut_back


def _limits(template: DecisionTree, data: TrainingSet) -> Limits:
    settings, total = template._settings(data), float(data.weights.sum())
    return Limits(
        settings.is_random,
        min(settings.max_columns / settings.width, 1.0),
        settings.max_depth,
        settings.min_rows_to_split,
        settings.min_rows,
        settings.min_weight / total,
        settings.min_gain / total,
    )


class _BinnedTable:
    """The ranked columns, which all trees share, and the columns that are not constant."""

    def __init__(self, table: Table, keys: KeySampler | None, n_jobs: int | None) -> None:
        ranked, (rows, width) = rank_columns(table, n_jobs, omit_common=False), table.values.shape
        bins, entries = ranked.bins, ranked.entries
        starts, zeros = (
            np.searchsorted(entries, bins.start << 32),
            np.maximum(bins.common - bins.start[:-1], 0),
        )
        listed = np.flatnonzero(np.diff(starts))
        first, last = entries[starts[listed]] >> 32, entries[starts[listed + 1] - 1] >> 32
        self.varying = listed[(first != last) | (np.diff(starts)[listed] < rows)]
        if table.is_sparse and len(entries) < _MAX_SPARSE_SHARE * rows * width:
            own = (entries >> 32) - np.repeat(bins.start[:-1], np.diff(starts))
            cell_bins, cell_rows = own.astype(np.uint32), (entries & ROW_MASK).astype(np.uint32)
        else:
            matrix, cell_rows = (
                np.repeat(zeros.astype(np.uint32)[:, None], rows, axis=1),
                np.empty(0, np.uint32),
            )
            for column in listed.tolist():
                own = entries[starts[column] : starts[column + 1]]
                matrix[column, own & ROW_MASK] = (own >> 32) - bins.start[column]
            cell_bins, starts = matrix.ravel(), np.arange(width + 1) * rows
        columns = np.column_stack([starts, bins.start, np.append(zeros, 0), np.append(bins.is_category, 0)])
        self.cells = BinnedCells(cell_bins, cell_rows, columns, bins.value, np.empty(0, np.uint32))
        self.most_bins = int(np.diff(bins.start).max())
        # The slots of the categories that occur, and their bins, which ascend alike.
        self.slots = keys.present if keys else np.empty(0, np.int64)
        used = [np.unique(entries[starts[j] : starts[j + 1]] >> 32) for j in np.flatnonzero(bins.is_category)]
        self.slot_bins = np.concatenate([np.empty(0, np.int64), *used])
        self.slot_columns = bins.column[self.slot_bins].astype(np.int64)
        self.slot_ranks = np.arange(len(self.slots)) - np.searchsorted(self.slot_columns, self.slot_columns)


class _BinnedGrower:
    """One thread's working arrays for `grow`."""

    def __init__(self, table: _BinnedTable, data: TrainingSet, limits: Limits) -> None:
        rows, width, bins = len(data.weights), sum(data.sizes) or 1, table.most_bins
        self._table, self._limits, self._cells = table, limits, table.cells
        if len(table.slots):
            values = table.cells.values.copy()
            self._cells = table.cells._replace(values=values, new_bins=np.zeros(len(values), np.uint32))
        self._targets = writable_floats(data.targets[:, 0])
        self._stack = np.empty((rows + 1, 5), np.int64)
        self._nodes = np.empty((2 * rows, 3), np.int32), np.empty((2 * rows, 3)), np.empty((2 * rows, width))
        place_of, cell_bins, slots = np.zeros((3, rows + 1), np.uint32)
        marks = np.zeros(bins // 64 + 1, np.uint64), np.zeros(bins // 4096 + 1, np.uint64)
        self._scratch = (
            (place_of, np.arange(rows, dtype=np.uint32), cell_bins, slots, np.empty(2 * rows)),
            (np.zeros(bins + 2, np.uint32), np.zeros(max(bins, COPIES * COPIED_BINS) * (width + 2)), *marks),
            # Padded, so that two threads' busiest sums never share a cache line.
            (np.empty(2 * width + 32)[16:], np.empty(width + 32)[16:]),
        )

    def __call__(self, weights: np.ndarray, keys: np.ndarray, seed: int) -> Nodes:
        if len(self._table.slots):
            self._order_categories(keys[self._table.slots])
        order, state = weights.nonzero()[0].astype(np.uint32), np.array([seed << 32], np.uint64)
        self._stack[0] = 0, len(order), 0, -1, 0
        tree = self._stack, state, order, self._table.varying.copy(), self._targets, weights, self._cells
        top, count = 1, 0
        while top:
            checkpoint()
            top, count = grow(top, count, _BUDGET, *tree, self._limits, self._nodes, *self._scratch)
        links, numbers, values = (array[:count].copy() for array in self._nodes)
        return Nodes(links, numbers, values, keys)

    def _order_categories(self, keys: np.ndarray) -> None:
        table, cells = self._table, self._cells
        order = np.argsort(keys + table.slot_columns * (np.ptp(keys) + 1))
        cells.new_bins[table.slot_bins[order]] = table.slot_ranks
        cells.values[cells.columns[table.slot_columns, 1] + table.slot_ranks] = keys[order]


class _GeneralGrower:
    """The grower of single trees, for every other criterion, several targets, and trees that are cut back."""

    def __init__(self, template: DecisionTree, data: TrainingSet, keys: KeySampler | None) -> None:
        settings = template._settings(data)  # shares are of all the rows, and not of a tree's sample
        counts = {"min_samples_leaf": settings.min_rows, "min_samples_split": settings.min_rows_to_split}
        self._template, self._data, self._keys = template.shallow_copy(counts | {"n_jobs": 1}), data, keys

    def __call__(self, weights: np.ndarray, keys: np.ndarray, seed: int) -> Nodes:
        table = self._data.table
        if self._keys:
            values = table.values.copy()
            values[:, table.is_category] = keys[self._keys.cells]
            table = replace(table, schema=replace(table.schema, kinds={}, categories={}), values=values)
        model = self._template.shallow_copy({"random_state": seed})
        return Nodes.of_tree(model._fit_tree(replace(self._data, table=table, weights=weights)), keys)
