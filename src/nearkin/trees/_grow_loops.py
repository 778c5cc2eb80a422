"""Compiled growth of a tree.

A node owns a stretch of the rows and a stretch of the sorted entries, which name its rows by their place in
the node. A split deals both out to the children in order, so nothing is sorted twice. A node of m rows also
owns 2m - 1 node numbers, the most that its subtree can need. Threads therefore share no memory, and the tree
is the same in whatever order its nodes are split.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import jit
from nearkin.trees._category_loops import Groups
from nearkin.trees._median_loops import rank_targets
from nearkin.trees._rank_loops import ROW_MASK
from nearkin.trees._score_loops import (
    ENTROPY,
    POISSON,
    SQUARES,
    Node,
    Tally,
    clear_side,
    merit,
)
from nearkin.trees._search_loops import (
    CUT,
    DRAWN,
    GAIN,
    GAPS_LEFT,
    START,
    STOP,
    Columns,
    Settings,
    choose_split,
    scramble,
)

# The fields of a task, which is a node waiting to be split.
NODE, ROW_START, ROW_STOP, ENTRY_START, ENTRY_STOP, DEPTH, SEED = range(7)
# The fields of a grown node. The last three are zero in a leaf, and the gap's branch is -1 if it saw no gaps.
PARENT, COLUMN, GAP_BRANCH, OTHER_BRANCH, BRANCHES = range(5)
# The values between which its threshold lies, and its gain.
LOW, HIGH, NODE_GAIN = range(3)

_TIE = 1e-11


class Growth(NamedTuple):
    """What all threads work on. Entries move between the two rows of `entries` at each level."""

    targets: ndarray
    weights: ndarray
    entries: ndarray
    entries_of_row: ndarray
    order: ndarray
    node_at: ndarray
    is_used: ndarray
    links: ndarray
    bounds: ndarray


class Scratch(NamedTuple):
    """One thread's own."""

    candidates: ndarray
    scores: ndarray
    slot_of_class: ndarray
    destination: ndarray
    spare_rows: ndarray
    branch_sizes: ndarray
    branch_weights: ndarray
    # (node, category, branch) for the splits on categories.
    routes: ndarray


@jit()
def can_split(rows: ndarray, depth: int, targets: ndarray, settings: Settings) -> bool:
    if depth < settings.max_depth and len(rows) >= settings.min_rows_to_split:
        for row in rows:
            for output in range(targets.shape[1]):
                if targets[row, output] != targets[rows[0], output]:
                    return True
    return False


@jit(inner=True)
def _tally_classes(rows: ndarray, targets: ndarray, tally: Tally, slot_of_class: ndarray) -> int:
    """Only the classes that the node has get a slot."""
    outputs, slots = targets.shape[1], 0
    for label in range(len(slot_of_class)):
        slot_of_class[label] = 0
    for i in range(len(rows)):
        for output in range(outputs):
            found = np.uint32(targets[rows[i], output])
            tally.slot[i * outputs + output], slot_of_class[found] = found, 1
    for label in range(len(slot_of_class)):
        tally.total[slots] = 0.0
        slot_of_class[label], slots = slots, slots + slot_of_class[label]
    for i in range(len(rows)):
        for at in range(i * outputs, (i + 1) * outputs):
            tally.slot[at], tally.amount[at] = slot_of_class[tally.slot[at]], tally.weight[i]
            tally.total[tally.slot[at]] += tally.weight[i]
    return slots


@jit(inner=True)
def _tally_targets(rows: ndarray, targets: ndarray, tally: Tally, criterion: int) -> float:
    """Targets are centred on the node, so that an offset costs no precision. Returns the scale of gains."""
    outputs, count, scale = targets.shape[1], len(rows), 0.0
    for output in range(outputs):
        origin, shift, weight = 0.0, 0.0, 0.0
        if criterion != POISSON:
            origin = targets[rows[0], output]
            for i in range(count):
                shift += tally.weight[i] * (targets[rows[i], output] - origin)
                weight += tally.weight[i]
            shift /= weight
        total = 0.0
        for i in range(count):
            target, at = targets[rows[i], output] - origin - shift, i * outputs + output
            tally.slot[at], tally.amount[at] = output, tally.weight[i] * target
            total += tally.amount[at]
            scale += tally.amount[at] * target if criterion == SQUARES else abs(tally.amount[at])
        tally.total[output] = total
    rank_targets(tally.medians, outputs, count, tally.weight, tally.amount)
    return scale


@jit(inner=True)
def _describe(
    rows: ndarray, growth: Growth, settings: Settings, tally: Tally, slot_of_class: ndarray
) -> tuple[Node, bool]:
    """Fill the tally. Also tells whether the constant-time scan serves, and is accurate enough."""
    outputs, weight, lightest = growth.targets.shape[1], 0.0, np.inf
    for i in range(len(rows)):
        tally.weight[i] = growth.weights[rows[i]]
        weight, lightest = weight + tally.weight[i], min(lightest, tally.weight[i])
    if settings.classes:
        slots = _tally_classes(rows, growth.targets, tally, slot_of_class)
        scale = weight * outputs * (1 + abs(np.log2(weight)) if settings.criterion == ENTROPY else 1.0)
    else:
        slots, scale = outputs, _tally_targets(rows, growth.targets, tally, settings.criterion)
    shape = (settings.criterion, outputs, len(rows), slots, weight)
    limits = (_TIE * scale, settings.min_rows, settings.min_weight)
    node = Node(*shape, 0.0, *limits)
    clear_side(node, tally)
    is_quick = settings.criterion == SQUARES and outputs == 1 and not settings.is_random
    is_accurate = lightest > weight * (1e-8 if settings.has_whole_weights else 1e-5)
    return Node(*shape, merit(node, tally, weight, np.bool_(True)), *limits), is_quick and is_accurate


@jit(inner=True)
def _send_by_threshold(
    span: ndarray, rows: int, columns: Columns, cut: int, gap_branch: int, branch_of: ndarray
) -> tuple[float, float]:
    """Set each row's branch. Returns the nearest values on the two sides; infinity if the right has none."""
    column = columns.column_of[span[0] >> 32]
    common, gap = columns.common[column], columns.gap[column]
    low, high = -1, gap
    if len(span) < rows:
        low, high = (common, gap) if common <= cut else (-1, common)
        for i in range(rows):
            branch_of[i] = common > cut
    for entry in span:
        found = entry >> 32
        branch_of[np.uintp(entry & ROW_MASK)] = gap_branch if found == gap else found > cut
        low, high = (max(low, found), high) if found <= cut else (low, min(high, found))
    return columns.value[low], columns.value[high]


@jit(inner=True)
def _send_by_category(
    span: ndarray,
    node: int,
    columns: Columns,
    starts: ndarray,
    chosen: ndarray,
    branch_of: ndarray,
    routes: ndarray,
) -> tuple[int, int, int, int]:
    """Set each row's branch, and write a route for each category.

    Returns the number of branches, that of the gaps, the same if they have it alone, and the routes written.
    """
    gap = columns.gap[columns.column_of[span[0] >> 32]]
    group = written = last_branch = 0
    while starts[group] < len(span):
        branch, category = chosen[group], span[starts[group]] >> 32
        for at in range(starts[group], starts[group + 1]):
            branch_of[span[at] & ROW_MASK] = branch
        if category != gap:
            routes[group, 0], routes[group, 1], routes[group, 2] = node, columns.value[category], branch
            written += 1
        group, last_branch = group + 1, max(last_branch, branch)
    gap_branch = gaps_alone = chosen[written] if written < group else -1
    for group in range(written):
        gaps_alone = -1 if chosen[group] == gap_branch else gaps_alone
    return last_branch + 1, gap_branch, gaps_alone, written


@jit(inner=True)
def _deal_entries(source: ndarray, target: ndarray, destination: ndarray, cursors: ndarray) -> None:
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
    stack: ndarray, top: int, branches: int, growth: Growth, settings: Settings, scratch: Scratch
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
            task[DEPTH], task[SEED] = depth + 1, scramble(seed, branch)
            top += 1
    if top > first_top:
        source = growth.entries[depth & 1][entry_start:entry_stop]
        _deal_entries(source, growth.entries[1 - (depth & 1)], destination, cursors[:branches])
    return top


@jit()
def grow(
    stack: ndarray,
    top: int,
    budget: int,
    growth: Growth,
    columns: Columns,
    settings: Settings,
    tally: Tally,
    groups: Groups | None,
    scratch: Scratch,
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
        node, is_quick = _describe(rows, growth, settings, tally, scratch.slot_of_class)
        winner = choose_split(
            entries,
            node,
            tally,
            groups,
            columns,
            settings,
            is_quick,
            seed,
            scratch.candidates,
            scratch.scores,
        )
        if winner < 0:
            continue
        split, link, bounds = scratch.candidates[winner], growth.links[number], growth.bounds[number]
        span = entries[split[START] : split[STOP]]
        column = columns.column_of[span[0] >> 32]
        has_gaps = span[-1] >> 32 == columns.gap[column]
        branches, gap_branch, gaps_alone = np.int64(2), 1 - split[GAPS_LEFT], -1
        if groups is not None and columns.is_category[column]:
            branches, gap_branch, gaps_alone, written = _send_by_category(
                span,
                number,
                columns,
                groups.start,
                groups.branch,
                scratch.destination,
                scratch.routes[n_routes:],
            )
            n_routes += written
        else:
            low, high = _send_by_threshold(
                span, len(rows), columns, split[CUT], gap_branch, scratch.destination
            )
            if settings.is_random and high < np.inf:
                drawn = scratch.scores[winner, DRAWN]
                reach = min(drawn - low, high - drawn)
                low, high = max(low, drawn - reach), min(high, drawn + reach)
            bounds[LOW], bounds[HIGH] = low, high
        top = _make_children(stack, top, branches, growth, settings, scratch)
        heaviest, most = 0, 0.0
        for branch in range(branches):
            if branch != gaps_alone and scratch.branch_weights[branch] >= most * (1 - _TIE):
                heaviest, most = branch, scratch.branch_weights[branch]
        link[COLUMN], link[BRANCHES], link[OTHER_BRANCH] = column, branches, heaviest
        link[GAP_BRANCH], bounds[NODE_GAIN] = gap_branch if has_gaps else -1, scratch.scores[winner, GAIN]
    return top, n_routes
