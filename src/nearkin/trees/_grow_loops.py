"""Compiled growth of a tree.

A node owns a range of the rows and a range of the sorted entries, which name its rows by their place in
the node. A split partitions both among the children, stably, so nothing is sorted twice. A node of m rows
also owns 2m - 1 node numbers, the most that its subtree can need. Threads therefore share no memory, and the
tree is the same in whatever order its nodes are split.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, Int32s, Int32s2D, Ints, Ints2D, UInt32s, jit
from nearkin.trees._category_loops import CategoryGroups
from nearkin.trees._median_loops import rank_targets
from nearkin.trees._random_loops import random_integer
from nearkin.trees._ranking_loops import ROW_MASK, Bins, missing_bin
from nearkin.trees._score_loops import ENTROPY, POISSON, SQUARES, NodeSummary, NodeSums, clear_side, score
from nearkin.trees._search_loops import (
    CUT,
    DRAWN,
    GAIN,
    MISSING_LEFT,
    START,
    STOP,
    GrowthSettings,
    choose_split,
)

# The fields of a task, which is a node waiting to be split.
NODE, ROW_START, ROW_STOP, ENTRY_START, ENTRY_STOP, DEPTH, SEED = range(7)
# The fields of a grown node. The last three are zero in a leaf. MISSING_BRANCH is -1 without missing values.
PARENT, COLUMN, MISSING_BRANCH, OTHER_BRANCH, BRANCHES = range(5)
# The values between which its threshold lies, and its gain.
LOW, HIGH, NODE_GAIN = range(3)

_TIE_TOLERANCE = 1e-11


class GrowthState(NamedTuple):
    """What all threads work on. Entries move between the two arrays of `entries` at each level."""

    targets: Floats2D
    weights: Floats
    entries: tuple[Ints, Ints]
    entries_of_row: Int32s
    order: UInt32s
    node_at: Int32s
    is_used: Bools
    links: Int32s2D
    bounds: Floats2D


class ThreadBuffers(NamedTuple):
    """The working arrays of one thread."""

    candidates: Ints2D
    scores: Floats2D
    slot_of_class: Ints
    destination: Ints
    spare_rows: UInt32s
    branch_sizes: Ints2D
    branch_weights: Floats
    # (node, category, branch) for the splits on categories.
    routes: Ints2D


@jit()
def can_split(rows: UInt32s, depth: int, targets: Floats2D, settings: GrowthSettings) -> bool:
    if depth < settings.max_depth and len(rows) >= settings.min_rows_to_split:
        for row in rows:
            for output in range(targets.shape[1]):
                if targets[row, output] != targets[rows[0], output]:
                    return True
    return False


@jit(inner=True)
def _sum_classes(rows: ndarray, targets: ndarray, sums: NodeSums, slot_of_class: ndarray) -> int:
    """Only the classes that the node has get a slot."""
    outputs, slots = targets.shape[1], 0
    for label in range(len(slot_of_class)):
        slot_of_class[label] = 0
    for i in range(len(rows)):
        for output in range(outputs):
            found = np.uint32(targets[rows[i], output])
            sums.slot[i * outputs + output], slot_of_class[found] = found, 1
    for label in range(len(slot_of_class)):
        sums.total[slots] = 0.0
        slot_of_class[label], slots = slots, slots + slot_of_class[label]
    for i in range(len(rows)):
        for at in range(i * outputs, (i + 1) * outputs):
            sums.slot[at], sums.amount[at] = slot_of_class[sums.slot[at]], sums.weight[i]
            sums.total[sums.slot[at]] += sums.weight[i]
    return slots


@jit(inner=True)
def _sum_targets(rows: ndarray, targets: ndarray, sums: NodeSums, criterion: int) -> float:
    """Targets are centred on the node, so that an offset costs no precision. Returns the scale of gains."""
    outputs, count, scale = targets.shape[1], len(rows), 0.0
    for output in range(outputs):
        origin, shift, weight = 0.0, 0.0, 0.0
        if criterion != POISSON:
            origin = targets[rows[0], output]
            for i in range(count):
                shift += sums.weight[i] * (targets[rows[i], output] - origin)
                weight += sums.weight[i]
            shift /= weight
        total = 0.0
        for i in range(count):
            target, at = targets[rows[i], output] - origin - shift, i * outputs + output
            sums.slot[at], sums.amount[at] = output, sums.weight[i] * target
            total += sums.amount[at]
            scale += sums.amount[at] * target if criterion == SQUARES else abs(sums.amount[at])
        sums.total[output] = total
    rank_targets(sums.medians, outputs, count, sums.weight, sums.amount)
    return scale


@jit(inner=True)
def _summarise_node(
    rows: ndarray, growth: GrowthState, settings: GrowthSettings, sums: NodeSums, slot_of_class: ndarray
) -> NodeSummary:
    """Fill `sums` with the node's rows, and describe the node."""
    outputs, weight, lightest = growth.targets.shape[1], 0.0, np.inf
    for i in range(len(rows)):
        sums.weight[i] = growth.weights[rows[i]]
        weight, lightest = weight + sums.weight[i], min(lightest, sums.weight[i])
    if settings.classes:
        slots = _sum_classes(rows, growth.targets, sums, slot_of_class)
        scale = weight * outputs * (1 + abs(np.log2(weight)) if settings.criterion == ENTROPY else 1.0)
    else:
        slots, scale = outputs, _sum_targets(rows, growth.targets, sums, settings.criterion)
    is_squares = settings.criterion == SQUARES and outputs == 1 and not settings.is_random
    is_accurate = lightest > weight * (1e-8 if settings.has_whole_weights else 1e-5)
    shape = (settings.criterion, is_squares and is_accurate, outputs, len(rows), slots, weight)
    limits = (_TIE_TOLERANCE * scale, settings.min_rows, settings.min_weight)
    node = NodeSummary(*shape, 0.0, *limits)
    clear_side(node, sums)
    return NodeSummary(*shape, score(node, sums, weight, np.bool_(True)), *limits)


@jit(inner=True)
def _assign_by_threshold(
    span: ndarray, rows: int, bins: Bins, cut: int, missing_branch: int, branch_of: ndarray
) -> tuple[float, float]:
    """Set each row's branch. Returns the nearest values on the two sides; infinity if the right has none."""
    column = bins.column[span[0] >> 32]
    common, missing = bins.common[column], missing_bin(bins, column)
    low, high = -1, missing
    if len(span) < rows:
        low, high = (common, missing) if common <= cut else (-1, common)
        for i in range(rows):
            branch_of[i] = common > cut
    for entry in span:
        found = entry >> 32
        branch_of[np.uintp(entry & ROW_MASK)] = missing_branch if found == missing else found > cut
        low, high = (max(low, found), high) if found <= cut else (low, min(high, found))
    return bins.value[low], bins.value[high]


@jit(inner=True)
def _assign_by_category(
    span: ndarray, node: int, bins: Bins, groups: CategoryGroups, branch_of: ndarray, routes: ndarray
) -> tuple[int, int, int, int]:
    """Set each row's branch, and write a route for each category.

    Returns the number of branches, the branch of missing values, the same again if nothing else takes that
    branch (or else -1), and the number of routes written.
    """
    missing = missing_bin(bins, bins.column[span[0] >> 32])
    starts, chosen = groups.start, groups.branch
    group = written = last_branch = 0
    while starts[group] < len(span):
        branch, category = chosen[group], span[starts[group]] >> 32
        for at in range(starts[group], starts[group + 1]):
            branch_of[span[at] & ROW_MASK] = branch
        if category != missing:
            routes[group, 0], routes[group, 1], routes[group, 2] = node, bins.value[category], branch
            written += 1
        group, last_branch = group + 1, max(last_branch, branch)
    missing_branch = missing_alone = chosen[written] if written < group else -1
    for group in range(written):
        missing_alone = -1 if chosen[group] == missing_branch else missing_alone
    return last_branch + 1, missing_branch, missing_alone, written


@jit(inner=True)
def _partition_entries(source: ndarray, target: ndarray, destination: ndarray, cursors: ndarray) -> None:
    """A stable partition, without branches. A row's destination is `branch << 32 | place in the child`."""
    if len(cursors) == 2:
        left, right = cursors[0], cursors[1]
        for entry in source:
            goal = destination[np.uintp(entry & ROW_MASK)]
            branch = goal >> 32
            target[np.uintp(left + (-branch & (right - left)))] = entry & ~ROW_MASK | goal & ROW_MASK
            left, right = left + 1 - branch, right + branch
    else:
        for entry in source:
            goal = destination[np.uintp(entry & ROW_MASK)]
            target[np.uintp(cursors[goal >> 32])] = entry & ~ROW_MASK | goal & ROW_MASK
            cursors[goal >> 32] += 1


@jit(inner=True)
def _make_children(
    stack: ndarray,
    top: int,
    branches: int,
    growth: GrowthState,
    settings: GrowthSettings,
    scratch: ThreadBuffers,
) -> int:
    """Replace the task at `top` by those of its children. `scratch.destination` holds each row's branch."""
    parent, row_start, row_stop, entry_start, entry_stop, depth, seed = stack[top]
    rows, destination = growth.order[row_start:row_stop], scratch.destination
    sizes, starts, cursors = scratch.branch_sizes[0], scratch.branch_sizes[1], scratch.branch_sizes[2]
    for branch in range(branches):
        sizes[branch], cursors[branch], scratch.branch_weights[branch] = 0, 0, 0.0
    for i in range(len(rows)):
        branch, row = destination[i], rows[i]
        destination[i], scratch.spare_rows[i] = branch << 32 | sizes[branch], row
        sizes[branch] += 1
        cursors[branch] += growth.entries_of_row[row]
        scratch.branch_weights[branch] += growth.weights[row]
    rows_before, entries_before = 0, entry_start
    for branch in range(branches):
        starts[branch], rows_before = rows_before, rows_before + sizes[branch]
        cursors[branch], entries_before = entries_before, entries_before + cursors[branch]
    for i in range(len(rows)):
        rows[starts[destination[i] >> 32] + (destination[i] & ROW_MASK)] = scratch.spare_rows[i]
    first_top = top
    for branch in range(branches):
        child, start = parent + 1 + 2 * starts[branch] - branch, row_start + starts[branch]
        stop = start + sizes[branch]
        growth.is_used[child], growth.links[child, PARENT] = True, parent
        for place in range(start, stop):
            growth.node_at[place] = child
        if can_split(growth.order[start:stop], depth + 1, growth.targets, settings):
            task = stack[top]
            task[NODE], task[ROW_START], task[ROW_STOP] = child, start, stop
            task[ENTRY_START] = cursors[branch]
            task[ENTRY_STOP] = cursors[branch + 1] if branch + 1 < branches else entry_stop
            task[DEPTH], task[SEED] = depth + 1, random_integer(seed, branch)
            top += 1
    if top > first_top:
        source = growth.entries[depth & 1][entry_start:entry_stop]
        _partition_entries(source, growth.entries[1 - (depth & 1)], destination, cursors[:branches])
    return top


@jit()
def grow(
    stack: Ints2D,
    top: int,
    budget: int,
    growth: GrowthState,
    bins: Bins,
    settings: GrowthSettings,
    sums: NodeSums,
    groups: CategoryGroups | None,
    scratch: ThreadBuffers,
) -> tuple[int, int]:
    """Split the tasks `stack[:top]`, depth first, for about `budget` entries.

    `groups` is None without categories, so that their code need not be compiled. Returns the number of tasks
    left and the number of routes written.
    """
    n_routes = 0
    while top and budget >= 0 and n_routes + len(scratch.branch_weights) <= len(scratch.routes):
        top -= 1
        number, row_start, row_stop, entry_start, entry_stop, depth, seed = stack[top]
        rows, entries = growth.order[row_start:row_stop], growth.entries[depth & 1][entry_start:entry_stop]
        budget -= len(entries) + len(rows)
        node = _summarise_node(rows, growth, settings, sums, scratch.slot_of_class)
        winner = choose_split(
            entries, node, sums, groups, bins, settings, seed, scratch.candidates, scratch.scores
        )
        if winner < 0:
            continue
        split, link, bounds = scratch.candidates[winner], growth.links[number], growth.bounds[number]
        span = entries[split[START] : split[STOP]]
        column = bins.column[span[0] >> 32]
        has_missing = span[-1] >> 32 == missing_bin(bins, column)
        branches, missing_branch, missing_alone = np.int64(2), 1 - split[MISSING_LEFT], -1
        if groups is not None and bins.is_category[column]:
            branches, missing_branch, missing_alone, written = _assign_by_category(
                span, number, bins, groups, scratch.destination, scratch.routes[n_routes:]
            )
            n_routes += written
        else:
            low, high = _assign_by_threshold(
                span, len(rows), bins, split[CUT], missing_branch, scratch.destination
            )
            if settings.is_random and high < np.inf:
                drawn = scratch.scores[winner, DRAWN]
                reach = min(drawn - low, high - drawn)
                low, high = max(low, drawn - reach), min(high, drawn + reach)
            bounds[LOW], bounds[HIGH] = low, high
        top = _make_children(stack, top, branches, growth, settings, scratch)
        heaviest, most = 0, 0.0
        for branch in range(branches):
            if branch != missing_alone and scratch.branch_weights[branch] >= most * (1 - _TIE_TOLERANCE):
                heaviest, most = branch, scratch.branch_weights[branch]
        link[COLUMN], link[BRANCHES], link[OTHER_BRANCH] = column, branches, heaviest
        link[MISSING_BRANCH] = missing_branch if has_missing else -1
        bounds[NODE_GAIN] = scratch.scores[winner, GAIN]
    return top, n_routes
