"""Rounds of gradient boosting (Friedman 2001), each tree grown best leaf first.

The work is a series of short steps, too short to return to Python between them. Each step is cut into
*shards*, by rows or by features. Thread 0 plans a step and offers its shards; any other thread spins until it
can claim its own. Thread 0 does all that nobody has claimed, so it never waits for a thread that is asleep.

For a large leaf, each shard adds its own rows to a histogram of all features, and the histograms are merged.
For a small one that would cost more than the adding, so each shard adds all rows to its own features.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy import ndarray, uint64

from nearkin._runtime import (
    ArrayOf,
    Floats,
    Floats2D,
    Ints,
    Ints2D,
    UInt32s2D,
    compare_and_swap,
    jit,
    poll,
    publish,
)
from nearkin.boosting._gradient_loops import Objective, differentiate
from nearkin.boosting._histogram_loops import (
    CHUNK,
    FIRST_CANDIDATE,
    FIRST_SLOT,
    BinnedRows,
    RowState,
    add_leaf_values,
    add_to_histogram,
    divide_rows,
    expand,
    start_rows,
)
from nearkin.boosting._split_loops import (
    HESSIAN_MASK,
    Candidates,
    accumulate,
    best_candidate,
    best_feature,
    move_counts,
    range_of_bins,
    rank_candidates,
    subtract,
)
from nearkin.trees import splitmix64

BEGIN, GRADIENTS, DIVIDE, SEARCH, UPDATE, END = range(6)
# The fields of the plan. The newest leaf was split off from OLDER, and SMALLER is one of the two.
STEP, TREE, SEED, NEWEST, OLDER, SMALLER, NEEDS_SEARCH, IS_SMALL = range(8)
# The fields of a shard, which has two cache lines of its own. It lists some rows, and finds a best split for
# two leaves.
SHARD_FIELDS = 16
STATUS, LISTED, LISTED_TOTAL, BEST, BEST_CANDIDATE, FIRST_ROW, FIRST_FEATURE = 0, 1, 2, 3, 5, 8, 9
IDLE, OFFERED, CLAIMED, CLOSED = range(4)
# The fields of a growing leaf: whole numbers, and others. TABLE is its row of the candidates' sums.
TOTAL, COUNT, DEPTH, TABLE, BEST_FEATURE, CANDIDATE = range(6)
BEST_GAIN, LOWER, UPPER = range(3)
# The fields of a finished leaf. It took the rows of leaf PARENT that were outside a range of bins.
PARENT, FEATURE, LOW, SPAN, ROWS = range(5)

# The sums of 32 bits leave room for the rounding of this many rows.
MAX_ROWS = 250_000_000
_LARGEST_SUM = 2e9
_LIGHTEST_LEAF = 1e-3
_POLLS = 1 << 23


class TreeSettings(NamedTuple):
    learning_rate: float
    l2: float
    # The most that a leaf's value may be from zero, before the learning rate.
    max_step: float
    max_depth: int
    min_rows: int
    max_features: int
    # Of 1024.
    subsample: int
    seed: int


class Growth(NamedTuple):
    """The tree that is being grown."""

    plan: Ints
    # A row for each shard, and one more to end their ranges.
    shards: Ints2D
    leaves: Ints2D
    limits: Floats2D
    # What gradients and Hessians are multiplied by.
    scales: Floats
    # The most rows of a small leaf, up to CHUNK.
    small_leaf: int
    # For each shard.
    histograms: Ints2D
    listed: UInt32s2D
    scratch: Annotated[ndarray, ArrayOf("float32", 3)]


class GrownTrees(NamedTuple):
    """Room for the trees of one call, each with a place for every leaf that it may have."""

    first: int
    sizes: Ints
    splits: Annotated[ndarray, ArrayOf("int32", 3)]
    values: Floats2D
    gains: Floats2D
    # The held-out loss before each round, or just now if there is no room for a tree.
    losses: Floats


@jit(inner=True)
def _newton_step(total: int, scales: ndarray, l2: float, limits: ndarray) -> tuple[float, float]:
    """The best value for a leaf within its limits, and how much that lowers the loss, to second order."""
    gradient, hessian = (total >> 32) / scales[0], (total & HESSIAN_MASK) / scales[1] + l2
    value = min(max(-gradient / hessian if hessian > 0 else 0.0, limits[LOWER]), limits[UPPER])
    return value, -value * (gradient + hessian * value / 2)


@jit(inline=True)
def _can_split(leaf: ndarray, settings: TreeSettings) -> bool:
    return leaf[COUNT] >= 2 * settings.min_rows and leaf[DEPTH] < settings.max_depth


@jit(inner=True)
def _search(
    growth: Growth,
    data: BinnedRows,
    packed: ndarray,
    candidates: Candidates,
    settings: TreeSettings,
    shard: int,
) -> None:
    """Find the best splits of the two newest leaves, or of the root, among a shard's features."""
    plan, own, features, histogram = (
        growth.plan,
        growth.shards[shard],
        data.features,
        growth.histograms[shard],
    )
    first, last = own[FIRST_FEATURE], growth.shards[shard + 1, FIRST_FEATURE]
    start, stop = features[first, FIRST_CANDIDATE], features[last, FIRST_CANDIDATE]
    smaller, table = growth.leaves[plan[SMALLER]], plan[NEWEST]
    sums, counts = candidates.sums[table], candidates.counts[table]
    low, high = 2 * features[first, FIRST_SLOT], 2 * features[last, FIRST_SLOT]
    for other in range(len(growth.histograms)):
        if plan[IS_SMALL]:
            listed = growth.listed[other, : growth.shards[other, LISTED]]
            add_to_histogram(data, packed, listed, histogram, first, last)
        elif other != shard:
            move_counts(growth.histograms[other, low:high], histogram[low:])
    accumulate(features[first : last + 1], histogram, smaller[TOTAL], smaller[COUNT], sums, counts)
    if table:
        subtract(
            candidates, growth.leaves[plan[NEWEST] + plan[OLDER] - plan[SMALLER], TABLE], table, start, stop
        )
    lightest = math.ceil(min(_LIGHTEST_LEAF * growth.scales[1], _LARGEST_SUM))
    limits = settings.min_rows, lightest, settings.l2 * growth.scales[1]
    for child in range(2 if table else 1):
        leaf, best = growth.leaves[plan[NEWEST + child]], 0
        if _can_split(leaf, settings):
            seed = np.int64(splitmix64(uint64(plan[SEED] - 2 * table - child - 1)) >> uint64(2))
            rank_candidates(candidates, leaf[TABLE], (leaf[TOTAL], leaf[COUNT], seed), limits, start, stop)
            best = best_feature(features, candidates.ranks, settings.max_features, seed, first, last)
        own[BEST + child] = best
        if best:
            own[BEST_CANDIDATE + child] = best_candidate(features, candidates.ranks, best)


@jit(inner=True)
def _record_best(growth: Growth, sums: ndarray, l2: float, child: int) -> None:
    """Take the best of the shards' splits for one new leaf, and work out its gain in double precision."""
    index, best = growth.plan[NEWEST + child], 0
    leaf, limits = growth.leaves[index], growth.limits[index]
    for shard in range(len(growth.histograms)):
        if growth.shards[shard, BEST + child] > best:
            best, leaf[CANDIDATE] = (
                growth.shards[shard, BEST + child],
                growth.shards[shard, BEST_CANDIDATE + child],
            )
    if best:
        left, before = (
            sums[leaf[TABLE], leaf[CANDIDATE]],
            _newton_step(leaf[TOTAL], growth.scales, l2, limits)[1],
        )
        after = _newton_step(left, growth.scales, l2, limits)[1]
        after += _newton_step(leaf[TOTAL] - left, growth.scales, l2, limits)[1]
        leaf[BEST_FEATURE], limits[BEST_GAIN] = -best & HESSIAN_MASK, after - before - 1e-9 * abs(before)


@jit(inner=True)
def _split(
    growth: Growth, features: ndarray, candidates: Candidates, settings: TreeSettings, record: ndarray
) -> None:
    """Split the leaf OLDER into itself and NEWEST, and fill the new leaf's `record`."""
    plan, older, newest = growth.plan, growth.plan[OLDER], growth.plan[NEWEST]
    left, right, limits = growth.leaves[older], growth.leaves[newest], growth.limits
    feature, candidate, table = left[BEST_FEATURE], left[CANDIDATE], left[TABLE]
    size, counts = features[feature + 1, FIRST_SLOT] - features[feature, FIRST_SLOT], candidates.counts[table]
    record[PARENT], record[FEATURE] = older, feature
    record[LOW], record[SPAN] = range_of_bins(features[feature], size, counts, candidate, left[COUNT])
    right[TOTAL], right[COUNT] = (
        left[TOTAL] - candidates.sums[table, candidate],
        left[COUNT] - counts[candidate],
    )
    left[TOTAL], left[COUNT] = candidates.sums[table, candidate], counts[candidate]
    left[DEPTH] = right[DEPTH] = left[DEPTH] + 1
    # The larger child takes over the parent's sums, less those of the smaller.
    smaller, larger = (older, newest) if left[COUNT] < right[COUNT] else (newest, older)
    plan[SMALLER], growth.leaves[smaller, TABLE], growth.leaves[larger, TABLE] = smaller, newest, table
    plan[NEEDS_SEARCH] = (newest + 1 < len(limits)) & _can_split(growth.leaves[larger], settings)
    plan[IS_SMALL] = growth.leaves[smaller, COUNT] <= growth.small_leaf
    limits[older, BEST_GAIN] = limits[newest, BEST_GAIN] = 0.0
    limits[newest, LOWER], limits[newest, UPPER] = limits[older, LOWER], limits[older, UPPER]
    direction = candidates.directions[candidate]
    if direction != 0:
        middle = _newton_step(left[TOTAL], growth.scales, settings.l2, limits[older])[0] / 2
        middle += _newton_step(right[TOTAL], growth.scales, settings.l2, limits[older])[0] / 2
        limits[older if direction > 0 else newest, UPPER] = middle
        limits[newest if direction > 0 else older, LOWER] = middle


@jit(inner=True)
def _start_tree(
    growth: Growth, block_sums: ndarray, settings: TreeSettings, output: int, number: int
) -> None:
    plan, root, limits = growth.plan, growth.leaves[0], growth.limits[0]
    for index in range(2):
        total = 1e-20
        for block in range(len(block_sums)):
            total += block_sums[block, 2 * output + index]
        growth.scales[index] = math.ldexp(1.0, math.floor(math.log2(_LARGEST_SUM / total)))
    plan[SEED] = splitmix64(uint64(settings.seed + number)) >> uint64(2)
    plan[NEWEST] = plan[OLDER] = plan[SMALLER] = root[TOTAL] = root[COUNT] = root[DEPTH] = root[TABLE] = 0
    plan[NEEDS_SEARCH], plan[IS_SMALL] = 1, 0
    limits[BEST_GAIN], limits[LOWER], limits[UPPER] = 0.0, -settings.max_step, settings.max_step


@jit(inner=True)
def _next_step(
    growth: Growth,
    features: ndarray,
    candidates: Candidates,
    block_sums: ndarray,
    settings: TreeSettings,
    trees: GrownTrees,
) -> int:
    """Take in the results of the step that is done, and prepare the next."""
    plan, outputs = growth.plan, block_sums.shape[1] // 2
    step = plan[STEP]
    tree = plan[TREE] = plan[TREE] + (step == UPDATE)
    if step == BEGIN:
        return GRADIENTS
    if step == GRADIENTS:
        for block in range(len(block_sums)):
            trees.losses[tree // outputs] += block_sums[block, 2 * outputs]
    if tree == len(trees.sizes):
        return END
    if step == UPDATE and tree % outputs == 0:
        return GRADIENTS
    if (step == GRADIENTS) | (step == UPDATE):
        _start_tree(growth, block_sums, settings, tree % outputs, trees.first + tree)
        return DIVIDE
    if step == DIVIDE and plan[NEEDS_SEARCH]:
        for shard in range(0 if plan[NEWEST] else len(growth.histograms)):
            growth.leaves[0, TOTAL] += growth.shards[shard, LISTED_TOTAL]
            growth.leaves[0, COUNT] += growth.shards[shard, LISTED]
        return SEARCH
    size, best = plan[NEWEST] + 1, 0
    for child in range(min(size, 2) * (step == SEARCH)):
        _record_best(growth, candidates.sums, settings.l2, child)
    for leaf in range(size):
        best = leaf if growth.limits[leaf, BEST_GAIN] > growth.limits[best, BEST_GAIN] else best
    if growth.limits[best, BEST_GAIN] > 0 and size < len(growth.limits):
        plan[OLDER], plan[NEWEST], trees.gains[tree, size] = best, size, growth.limits[best, BEST_GAIN]
        _split(growth, features, candidates, settings, trees.splits[tree, size])
        return DIVIDE
    trees.sizes[tree] = size
    for leaf in range(size):
        value = _newton_step(growth.leaves[leaf, TOTAL], growth.scales, settings.l2, growth.limits[leaf])[0]
        trees.values[tree, leaf] = settings.learning_rate * value
        trees.splits[tree, leaf, ROWS] = growth.leaves[leaf, COUNT]
    return UPDATE


@jit()
def boost(
    thread: int,
    data: BinnedRows,
    objective: Objective,
    rows: RowState,
    candidates: Candidates,
    growth: Growth,
    settings: TreeSettings,
    trees: GrownTrees,
) -> None:
    """Thread 0 fills `trees` and adds them to the scores. Any other thread helps for as long as it does."""
    plan, shards, count = growth.plan, growth.shards, len(growth.histograms)
    while True:
        if thread == 0:
            plan[STEP] = _next_step(growth, data.features, candidates, objective.block_sums, settings, trees)
            for shard in range(count):
                publish(shards, shard * SHARD_FIELDS, CLOSED if plan[STEP] == END else OFFERED)
            if plan[STEP] == END:
                return
        else:
            status = polls = 0
            while status != OFFERED:
                status, polls = poll(shards, thread * SHARD_FIELDS), polls + 1
                if status == CLOSED or polls > _POLLS:
                    return
        for shard in range(thread, thread + 1 if thread else count):
            if not compare_and_swap(shards, shard * SHARD_FIELDS, OFFERED, CLAIMED):
                continue
            start, stop = shards[shard, FIRST_ROW], shards[shard + 1, FIRST_ROW]
            tree, newest, output = plan[TREE], plan[NEWEST], plan[TREE] % len(objective.scores)
            if plan[STEP] == GRADIENTS:
                differentiate(objective, start, stop, growth.scratch[shard])
            elif plan[STEP] == SEARCH:
                _search(growth, data, rows.packed, candidates, settings, shard)
            elif plan[STEP] == UPDATE:
                add_leaf_values(rows.leaves[start:], trees.values[tree], objective.scores[output, start:stop])
            else:
                record, listed, bins = trees.splits[tree, newest], growth.listed[shard], rows.expanded
                if not newest:
                    derivatives = objective.derivatives[output]
                    start_rows(rows, derivatives, growth.scales, settings.subsample, plan[SEED], start, stop)
                elif record[FEATURE] < len(data.by_feature):
                    bins = data.by_feature[record[FEATURE]]
                else:
                    expand(data, record[FEATURE], bins, start, stop)
                low, span = np.int64(record[LOW]), record[SPAN] if newest else 255
                split, histogram = (plan[OLDER], newest, low, span, plan[SMALLER]), growth.histograms[shard]
                step, total, listed_rows = stop if plan[IS_SMALL] else CHUNK, 0, 0
                for first in range(start, stop, step):
                    found = divide_rows(rows, bins, split, first, min(first + step, stop), listed)
                    listed_rows += found
                    if plan[NEEDS_SEARCH] > plan[IS_SMALL]:
                        total += add_to_histogram(
                            data, rows.packed, listed[:found], histogram, 0, len(data.offsets)
                        )
                shards[shard, LISTED], shards[shard, LISTED_TOTAL] = listed_rows, total
            publish(shards, shard * SHARD_FIELDS, IDLE)
        for shard in range(1, 0 if thread else count):
            while poll(shards, shard * SHARD_FIELDS) != IDLE:
                pass
