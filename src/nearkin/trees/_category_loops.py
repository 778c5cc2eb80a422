"""Compiled search for the best split of one column of categories, among which the gaps count as one more."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import jit
from nearkin.trees._rank_loops import sort_keys
from nearkin.trees._score_loops import (
    ABSOLUTE,
    Node,
    Tally,
    branch_information,
    clear_side,
    gain_of_side,
    merit,
    move,
)

_MOST_GROUPS_TRIED_IN_FULL = 10


class Groups(NamedTuple):
    """The categories that a node has: where their entries start, their sums, and the branch of each."""

    start: ndarray
    weight: ndarray
    sums: ndarray
    branch: ndarray
    keys: ndarray
    order: ndarray


@jit(inner=True)
def _merit_of_side(node: Node, tally: Tally, weight: float) -> float:
    return merit(node, tally, weight, np.bool_(False))


@jit(inner=True)
def _gather(entries: ndarray, node: Node, tally: Tally, groups: Groups) -> int:
    count = at = 0
    while at < len(entries):
        groups.start[count], category, weight = at, entries[at] >> 32, 0.0
        for slot in range(node.slots):
            tally.side[slot] = 0.0
        while at < len(entries) and entries[np.uintp(at)] >> 32 == category:
            weight += move(node, tally, entries[np.uintp(at)], 1.0)
            at += 1
        for slot in range(node.slots):
            groups.sums[count * node.slots + slot] = tally.side[slot]
        groups.weight[count] = weight
        count += 1
    groups.start[count] = at
    return count


@jit(inner=True)
def _move_group(entries: ndarray, node: Node, tally: Tally, groups: Groups, group: int, sign: float) -> None:
    if node.criterion == ABSOLUTE:
        for at in range(groups.start[group], groups.start[group + 1]):
            move(node, tally, entries[at], sign)
    else:
        for slot in range(node.slots):
            tally.side[slot] += sign * groups.sums[group * node.slots + slot]


@jit(inline=True)
def _rows(groups: Groups, group: int) -> int:
    return groups.start[group + 1] - groups.start[group]


@jit(inline=True)
def _is_small(node: Node, groups: Groups, group: int) -> bool:
    return _rows(groups, group) < node.min_rows or groups.weight[group] < node.min_weight


@jit(inner=True)
def _every_subset(entries: ndarray, node: Node, tally: Tally, groups: Groups, count: int) -> float:
    """In Gray-code order, so that each subset differs from the last by one category."""
    best, members, rows, weight = -np.inf, 0, 0, 0.0
    clear_side(node, tally)
    for step in range(1, 1 << (count - 1)):
        group = 0
        while not step >> group & 1:
            group += 1
        members ^= 1 << group
        sign = 1 if members >> group & 1 else -1
        _move_group(entries, node, tally, groups, group, float(sign))
        rows, weight = rows + sign * _rows(groups, group), weight + sign * groups.weight[group]
        gain = gain_of_side(node, tally, rows, weight)
        if gain > best + node.tolerance:
            best = gain
            for group in range(count):
                groups.branch[group] = members >> group & 1
    return best


@jit(inner=True)
def _ordered_subsets(
    entries: ndarray, node: Node, tally: Tally, groups: Groups, count: int, orderings: int
) -> float:
    """Cut the categories in the order of their mean for a slot.

    With two classes or one target the best subset is among these (Breiman et al. 1984, theorem 4.5).
    """
    best = -np.inf
    for slot in range(orderings):
        for group in range(count):
            groups.keys[group] = groups.sums[group * node.slots + slot] / groups.weight[group]
        sort_keys(groups.keys, groups.order, count)
        clear_side(node, tally)
        rows, weight, taken = 0, 0.0, 0
        for place in range(count - 1):
            group = groups.order[place]
            _move_group(entries, node, tally, groups, group, 1.0)
            rows, weight = rows + _rows(groups, group), weight + groups.weight[group]
            gain = gain_of_side(node, tally, rows, weight)
            if gain > best + node.tolerance:
                best, taken = gain, place + 1
        for place in range(count if taken else 0):
            groups.branch[groups.order[place]] = place < taken
    return best


@jit(inner=True)
def _branch_each(
    entries: ndarray, node: Node, tally: Tally, groups: Groups, count: int, has_gaps: bool
) -> tuple[float, float]:
    """Categories too small for a leaf share a branch; if that is still too small, the heaviest one's.

    With `has_gaps`, the group after the `count` others joins the branch where it gains most.
    """
    heaviest, small_rows, small_weight = -1, 0, 0.0
    for group in range(count):
        if _is_small(node, groups, group):
            small_rows, small_weight = small_rows + _rows(groups, group), small_weight + groups.weight[group]
        elif heaviest < 0 or groups.weight[group] > groups.weight[heaviest]:
            heaviest = group
    host = -1 if small_rows >= node.min_rows and small_weight >= node.min_weight else heaviest
    gain, information, branches = -node.merit, 0.0, 0
    gap_gain, gap_information = -np.inf if has_gaps else 0.0, 0.0
    for turn in range(count + 1):
        leader = turn if turn < count else -1
        if _is_small(node, groups, leader) if leader >= 0 else host >= 0:
            continue
        clear_side(node, tally)
        weight = 0.0
        for group in range(0 if leader == host else leader, count if leader == host else leader + 1):
            if group == leader or _is_small(node, groups, group):
                _move_group(entries, node, tally, groups, group, 1.0)
                groups.branch[group], weight = branches, weight + groups.weight[group]
        alone = _merit_of_side(node, tally, weight)
        if has_gaps:
            _move_group(entries, node, tally, groups, count, 1.0)
            joined = weight + groups.weight[count]
            change = _merit_of_side(node, tally, joined) - alone
            if change > gap_gain + node.tolerance:
                gap_gain, groups.branch[count] = change, branches
                gap_information = branch_information(node, joined) - branch_information(node, weight)
        gain, information, branches = (
            gain + alone,
            information + branch_information(node, weight),
            branches + 1,
        )
    return gain + gap_gain if branches > 1 else -np.inf, information + gap_information


@jit(inner=True)
def split_categories(
    entries: ndarray, gap: int, node: Node, tally: Tally, groups: Groups, is_multiway: bool, free_slots: int
) -> tuple[float, float, int]:
    """The best gain, the entropy of its branches' sizes, and the number of groups. Sets `groups.branch`."""
    count = _gather(entries, node, tally, groups)
    if is_multiway:
        has_gaps = entries[-1] >> 32 == gap
        gain, information = _branch_each(entries, node, tally, groups, count - has_gaps, has_gaps)
        if has_gaps and gain == -np.inf:
            gain, information = _branch_each(entries, node, tally, groups, count, not has_gaps)
        return gain, information, count
    order_suffices = free_slots == 1 and node.criterion != ABSOLUTE
    for group in range(count):
        order_suffices &= not _is_small(node, groups, group)
    if count <= _MOST_GROUPS_TRIED_IN_FULL and not order_suffices:
        gain = _every_subset(entries, node, tally, groups, count)
    else:
        orderings = 1 if free_slots == 1 and node.outputs == 1 else node.slots
        gain = _ordered_subsets(entries, node, tally, groups, count, orderings)
    first, weight = groups.branch[0], 0.0
    for group in range(count):
        groups.branch[group] = groups.branch[group] != first
        weight += groups.weight[group] * groups.branch[group]
    return gain, branch_information(node, weight) + branch_information(node, node.weight - weight), count
