"""One sequence of boosted trees, which can be grown further."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from nearkin._runtime import WORD, parallel_map
from nearkin.boosting._features import padded
from nearkin.boosting._gradient_loops import BLOCK, QUANTILE, Objective
from nearkin.boosting._grow_loops import (
    BEGIN,
    FEATURE,
    FIRST_FEATURE,
    FIRST_ROW,
    IDLE,
    PARENT,
    ROWS,
    SHARD_FIELDS,
    STATUS,
    STEP,
    TREE,
    GrownTrees,
    Growth,
    TreeSettings,
    boost,
)
from nearkin.boosting._histogram_loops import CHUNK, FIRST_CANDIDATE, FIRST_SLOT, BinnedRows, RowState
from nearkin.boosting._losses import Loss, group_quantiles
from nearkin.boosting._split_loops import NOISE_SHIFTS, Candidates
from nearkin.boosting._trees import Trees

# A further thread pays only if it gets this many cells.
_CELLS_PER_THREAD = 20_000
_CACHE_LINE = 64
# A leaf is small up to this many rows for each slot of its histogram.
_ROWS_PER_SLOT = 2
# A feature's share of a histogram takes about as long as the search of this many candidates.
_CANDIDATES_PER_FEATURE = 200


@dataclass(frozen=True, eq=False)
class Recipe:
    """What all the sequences of a fit share."""

    loss: Loss
    settings: TreeSettings
    max_leaves: int
    # For each candidate split, as in `Candidates`.
    directions: np.ndarray
    noise: float
    _spare_tables: list[tuple[np.ndarray, ...]] = field(default_factory=list)

    @contextmanager
    def tables(self) -> Iterator[tuple[np.ndarray, ...]]:
        """Lend the first three fields of `Candidates`. They are large, and only a growing tree needs them."""
        try:
            tables = self._spare_tables.pop()
        except IndexError:
            sums = np.empty((self.max_leaves, len(self.directions)), np.int64)
            tables = sums, sums.view(np.int32), np.empty(sums.shape, np.int32)
        yield tables
        self._spare_tables.append(tables)


def _aligned_zeros(rows: int, width: int) -> np.ndarray:
    """Whole numbers whose rows start on cache lines of their own, so that threads do not share any."""
    width = padded(width, _CACHE_LINE // 8)
    room = np.zeros(rows * width + _CACHE_LINE // 8, np.int64)
    skip = -room.ctypes.data % _CACHE_LINE // 8
    return room[skip : skip + rows * width].reshape(rows, width)


def _bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, bitorder="little").view("<u8").astype(np.uint64)


class BoostingSequence:
    """Trains on the rows that have `weights`, and keeps the loss of those that have `held_out_weights`."""

    def __init__(
        self,
        recipe: Recipe,
        data: BinnedRows,
        weights: np.ndarray,
        held_out_weights: np.ndarray | float,
        seed: int,
        threads: int,
    ) -> None:
        loss, rows, fields = recipe.loss, data.by_feature.shape[1], data.features
        self._recipe, self._data, self._settings = recipe, data, recipe.settings._replace(seed=seed)
        self._parts: list[Trees] = []
        self._gains: list[np.ndarray] = []
        self.rounds, self.losses = 0, list[float]()

        targets, both = np.zeros(rows), np.zeros((2, rows), np.float32)
        targets[: len(weights)] = loss.targets
        both[0, : len(weights)], both[1, : len(weights)] = weights, held_out_weights
        self._objective = Objective(
            loss.code,
            loss.quantile,
            targets,
            both[0],
            both[1],
            np.repeat(loss.start[:, None], rows, axis=1),
            np.empty((loss.outputs, 2, rows), np.float32),
            np.zeros((rows // BLOCK, 2 * loss.outputs + 1)),
        )
        is_training = _bits(both[0] > 0)
        self._rows = RowState(
            np.empty(rows, np.uint16),
            np.empty(rows, np.int64),
            is_training,
            is_training.copy(),
            np.zeros(rows, np.uint8),
        )
        leaves, width = recipe.max_leaves, fields[-1, FIRST_CANDIDATE]
        noise = np.ones(width + NOISE_SHIFTS, np.float32)
        if recipe.noise:
            noise = np.exp(recipe.noise * np.random.default_rng(seed).standard_normal(len(noise), np.float32))
        self._by_candidate = recipe.directions, noise, np.empty(width, np.int32)

        cells = data.by_row.size + len(data.row_slots)
        self._threads = count = max(1, min(threads, cells // _CELLS_PER_THREAD, rows // BLOCK))
        shards, shares = _aligned_zeros(count + 1, SHARD_FIELDS), np.arange(count + 1)
        shards[:, FIRST_ROW] = rows // BLOCK * shares // count * BLOCK
        work = fields[:, FIRST_CANDIDATE] + _CANDIDATES_PER_FEATURE * np.arange(len(fields))
        shards[:, FIRST_FEATURE] = np.searchsorted(work, work[-1] * shares // count)
        self._growth = Growth(
            _aligned_zeros(1, 8)[0],
            shards,
            np.zeros((leaves, 6), np.int64),
            np.zeros((leaves, 3)),
            np.ones(2),
            0 if len(data.row_slots) else min(_ROWS_PER_SLOT * int(fields[-1, FIRST_SLOT]), CHUNK),
            _aligned_zeros(count, 2 * fields[-1, FIRST_SLOT]),
            np.empty((count, CHUNK + WORD), np.uint32),
            np.empty((count, 2, BLOCK), np.float32),
        )

    def grow(self, rounds: int) -> None:
        """Add rounds of trees. `losses` then has the held-out loss, summed, after 0, 1, ... `self.rounds`."""
        del self.losses[self.rounds :]
        if self._recipe.loss.code == QUANTILE:
            for _ in range(rounds):
                scores = self._objective.scores[0].copy()
                self._keep(self._refitted(self._boost(1), scores))
        else:
            self._keep(self._boost(rounds))
        if self._objective.held_out_weights.any():
            self.losses += self._boost(0).losses.tolist()

    def _boost(self, rounds: int) -> GrownTrees:
        outputs, growth = self._recipe.loss.outputs, self._growth
        shape = rounds * outputs, self._recipe.max_leaves
        grown = GrownTrees(
            self.rounds * outputs,
            np.zeros(shape[0], np.int64),
            np.zeros((*shape, 5), np.int32),
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(max(rounds, 1)),
        )
        growth.plan[STEP], growth.plan[TREE], growth.shards[:, STATUS] = BEGIN, 0, IDLE
        with self._recipe.tables() as (sums, halves, counts):
            candidates = Candidates(sums, halves, counts, *self._by_candidate)
            state = self._data, self._objective, self._rows, candidates, growth, self._settings, grown
            if self._threads == 1 or not rounds:
                boost(0, *state)
            else:
                parallel_map(lambda thread: boost(thread, *state), range(self._threads), self._threads)
        return grown

    def _keep(self, grown: GrownTrees) -> None:
        is_leaf = np.arange(self._recipe.max_leaves) < grown.sizes[:, None]
        self._parts.append(
            Trees(np.append(0, np.cumsum(grown.sizes)), grown.splits[is_leaf], grown.values[is_leaf])
        )
        self._gains.append(grown.gains[is_leaf])
        self.rounds += len(grown.losses)
        self.losses += grown.losses.tolist()

    def _refitted(self, grown: GrownTrees, scores: np.ndarray) -> GrownTrees:
        """The pinball loss has no curvature, so each leaf takes the quantile of its rows' residuals."""
        objective, leaves, size = self._objective, self._rows.leaves, grown.sizes[0]
        rows = np.flatnonzero(
            np.unpackbits(self._rows.is_drawn.astype("<u8").view(np.uint8), bitorder="little")
        )
        residuals = objective.targets[rows] - scores[rows]
        values = group_quantiles(residuals, objective.weights[rows], leaves[rows], size, objective.quantile)
        if self._recipe.directions.any():
            splits = grown.splits[0, :size]
            signs = self._recipe.directions[self._data.features[splits[1:, FEATURE], FIRST_CANDIDATE]]
            values = _made_monotone(values, splits, np.append(0, signs))
        grown.values[0, :size] = self._settings.learning_rate * values
        objective.scores[0] = scores + grown.values[0, leaves]
        return grown

    def trees(self) -> tuple[Trees, np.ndarray]:
        """All trees so far, and the gain of the split that made each leaf."""
        return Trees.joined(self._parts), np.concatenate(self._gains)


def _made_monotone(values: np.ndarray, splits: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Clip a tree's values so that the middle of each constrained split lies between its two sides."""
    rows, parents = splits[:, ROWS].clip(min=1).astype(float), splits[:, PARENT]
    sums, means = values * rows, np.zeros(len(values))
    for leaf in range(len(values) - 1, 0, -1):
        parent = parents[leaf]
        means[leaf] = (sums[leaf] / rows[leaf] + sums[parent] / rows[parent]) / 2
        sums[parent], rows[parent] = sums[parent] + sums[leaf], rows[parent] + rows[leaf]
    lower, upper = np.full(len(values), -np.inf), np.full(len(values), np.inf)
    for leaf, parent in enumerate(parents[1:], 1):
        lower[leaf], upper[leaf] = lower[parent], upper[parent]
        if signs[leaf]:
            below, above = (parent, leaf) if signs[leaf] > 0 else (leaf, parent)
            upper[below] = lower[above] = min(max(means[leaf], lower[leaf]), upper[leaf])
    return values.clip(lower, upper)
