"""Compiled search for the best split of one column of categories, where missing values count as one more."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Ints, jit
from nearkin.trees._ranking_loops import sort_keys
from nearkin.trees._score_loops import (
    ABSOLUTE,
    NodeSummary,
    NodeSums,
    branch_entropy,
    clear_side,
    gain_of_side,
    move,
    score,
)

_MAX_GROUPS_TRIED_IN_FULL = 10


class CategoryGroups(NamedTuple):
    """The categories that a node has: where their entries start, their sums, and the branch of each."""

    start: Ints
    weight: Floats
    sums: Floats
    branch: Ints
    keys: Floats
    order: Ints


@jit(inner=True)
def _score_of_side(node: NodeSummary, sums: NodeSums, weight: float) -> float:
    return score(node, sums, weight, np.bool_(False))


@jit(inner=True)
def _sum_categories(entries: ndarray, node: NodeSummary, sums: NodeSums, groups: CategoryGroups) -> int:
    count = at = 0
    while at < len(entries):
        groups.start[count], category, weight = at, entries[at] >> 32, 0.0
        for slot in range(node.slots):
            sums.side[slot] = 0.0
        while at < len(entries) and entries[np.uintp(at)] >> 32 == category:
            weight += move(node, sums, entries[np.uintp(at)], 1.0)
            at += 1
        for slot in range(node.slots):
            groups.sums[count * node.slots + slot] = sums.side[slot]
        groups.weight[count] = weight
        count += 1
    groups.start[count] = at
    return count


@jit(inner=True)
def _move_group(
    entries: ndarray, node: NodeSummary, sums: NodeSums, groups: CategoryGroups, group: int, sign: float
) -> None:
    if node.criterion == ABSOLUTE:
        for at in range(groups.start[group], groups.start[group + 1]):
            move(node, sums, entries[at], sign)
    else:
        for slot in range(node.slots):
            sums.side[slot] += sign * groups.sums[group * node.slots + slot]


@jit(inline=True)
def _rows(groups: CategoryGroups, group: int) -> int:
    return groups.start[group + 1] - groups.start[group]


@jit(inline=True)
def _is_small(node: NodeSummary, groups: CategoryGroups, group: int) -> bool:
    return _rows(groups, group) < node.min_rows or groups.weight[group] < node.min_weight


@jit(inner=True)
def _every_subset(
    entries: ndarray, node: NodeSummary, sums: NodeSums, groups: CategoryGroups, count: int
) -> float:
    """In Gray-code order, so that each subset differs from the last by one category."""
    best, members, rows, weight = -np.inf, 0, 0, 0.0
    clear_side(node, sums)
    for step in range(1, 1 << (count - 1)):
        group = 0
        while not step >> group & 1:
            group += 1
        members ^= 1 << group
        sign = 1 if members >> group & 1 else -1
        _move_group(entries, node, sums, groups, group, float(sign))
        rows, weight = rows + sign * _rows(groups, group), weight + sign * groups.weight[group]
        gain = gain_of_side(node, sums, rows, weight)
        if gain > best + node.tolerance:
            best = gain
            for group in range(count):
                groups.branch[group] = members >> group & 1
    return best


@jit(inner=True)
def _ordered_subsets(
    entries: ndarray, node: NodeSummary, sums: NodeSums, groups: CategoryGroups, count: int, orderings: int
) -> float:
    """Cut the categories in the order of their mean for a slot.

    With two classes or one target the best subset is among these (Breiman et al. 1984, theorem 4.5).
    """
    best = -np.inf
    for slot in range(orderings):
        for group in range(count):
            groups.keys[group] = groups.sums[group * node.slots + slot] / groups.weight[group]
        sort_keys(groups.keys, groups.order, count)
        clear_side(node, sums)
        rows, weight, taken = 0, 0.0, 0
        for place in range(count - 1):
            group = groups.order[place]
            _move_group(entries, node, sums, groups, group, 1.0)
            rows, weight = rows + _rows(groups, group), weight + groups.weight[group]
            gain = gain_of_side(node, sums, rows, weight)
            if gain > best + node.tolerance:
                best, taken = gain, place + 1
        for place in range(count if taken else 0):
            groups.branch[groups.order[place]] = place < taken
    return best


@jit(inner=True)
def _multiway_split(
    entries: ndarray, node: NodeSummary, sums: NodeSums, groups: CategoryGroups, count: int, has_missing: bool
) -> tuple[float, float]:
    """A branch for each category. Returns the gain and the entropy of the branches' sizes.

    Categories too small for a leaf share a branch; if that is still too small, they join the heaviest one.
    With `has_missing`, the group after the `count` others joins the branch where it gains most.
    """
    heaviest, small_rows, small_weight = -1, 0, 0.0
    for group in range(count):
        if _is_small(node, groups, group):
            small_rows, small_weight = small_rows + _rows(groups, group), small_weight + groups.weight[group]
        elif heaviest < 0 or groups.weight[group] > groups.weight[heaviest]:
            heaviest = group
    host = -1 if small_rows >= node.min_rows and small_weight >= node.min_weight else heaviest
    gain, entropy, branches = -node.score, 0.0, 0
    missing_gain, missing_entropy = -np.inf if has_missing else 0.0, 0.0
    for attempt in range(count + 1):
        leader = attempt if attempt < count else -1
        if _is_small(node, groups, leader) if leader >= 0 else host >= 0:
            continue
        clear_side(node, sums)
        weight = 0.0
        for group in range(0 if leader == host else leader, count if leader == host else leader + 1):
            if group == leader or _is_small(node, groups, group):
                _move_group(entries, node, sums, groups, group, 1.0)
                groups.branch[group], weight = branches, weight + groups.weight[group]
        alone = _score_of_side(node, sums, weight)
        if has_missing:
            _move_group(entries, node, sums, groups, count, 1.0)
            joined = weight + groups.weight[count]
            change = _score_of_side(node, sums, joined) - alone
            if change > missing_gain + node.tolerance:
                missing_gain, groups.branch[count] = change, branches
                missing_entropy = branch_entropy(node, joined) - branch_entropy(node, weight)
        gain += alone
        entropy += branch_entropy(node, weight)
        branches += 1
    return gain + missing_gain if branches > 1 else -np.inf, entropy + missing_entropy


@jit(inner=True)
def split_categories(
    entries: ndarray,
    missing: int,
    node: NodeSummary,
    sums: NodeSums,
    groups: CategoryGroups,
    is_multiway: bool,
    free_slots: int,
) -> tuple[float, float, int]:
    """The best gain, the entropy of its branches' sizes, and the number of groups. Sets `groups.branch`."""
    count = _sum_categories(entries, node, sums, groups)
    if is_multiway:
        has_missing = entries[-1] >> 32 == missing
        gain, entropy = _multiway_split(entries, node, sums, groups, count - has_missing, has_missing)
        if has_missing and gain == -np.inf:
            gain, entropy = _multiway_split(entries, node, sums, groups, count, not has_missing)
        return gain, entropy, count
    order_suffices = free_slots == 1 and node.criterion != ABSOLUTE
    for group in range(count):
        order_suffices &= not _is_small(node, groups, group)
    if count <= _MAX_GROUPS_TRIED_IN_FULL and not order_suffices:
        gain = _every_subset(entries, node, sums, groups, count)
    else:
        orderings = 1 if free_slots == 1 and node.outputs == 1 else node.slots
        gain = _ordered_subsets(entries, node, sums, groups, count, orderings)
    first, weight = groups.branch[0], 0.0
    for group in range(count):
        groups.branch[group] = groups.branch[group] != first
        weight += groups.weight[group] * groups.branch[group]
    return gain, branch_entropy(node, weight) + branch_entropy(node, node.weight - weight), count
