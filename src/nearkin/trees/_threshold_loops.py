"""Compiled search for the best threshold on one numeric column.

The rows with the column's most common value have no entries. So one scan comes up from the lowest value and
another down from the highest, and each stops there. Of tied thresholds the lowest wins.
"""

import numpy as np
from numpy import ndarray

from nearkin._runtime import jit
from nearkin.trees._ranking_loops import ROW_MASK
from nearkin.trees._score_loops import (
    NodeSummary,
    NodeSums,
    branch_entropy,
    clear_side,
    gain_of_side,
    is_allowed,
    move,
)


@jit(inner=True)
def first_of_bin(entries: ndarray, start: int, stop: int, wanted: int) -> int:
    """The first place in `start:stop` whose bin is at least `wanted`."""
    key, count = wanted << 32, stop - start
    while count > 1:
        half = count >> 1
        start += -int(entries[np.uintp(start + half - 1)] < key) & half
        count -= half
    return start + int(count == 1 and entries[np.uintp(start)] < key)


@jit(inline=True)
def _last_bin_on_left(entry: int, step: int) -> int:
    return (entry >> 32) - (step < 0)


@jit(inline=True)
def scan_squares(
    entries: ndarray, below: int, node: NodeSummary, sums: NodeSums, to_beat: float
) -> tuple[float, int]:
    """Gini or squared error, for one output and no missing values, in constant time per entry.

    With a the side's sums and t the node's, the rest has sum((t - a)^2) = sum(t^2) - 2 sum(t a) + sum(a^2).
    Returns the best gain and its last bin on the left, which is -1 if no gain is above `to_beat`.
    """
    slot, amount, weight, total, side = sums.slot, sums.amount, sums.weight, sums.total, sums.side
    best, cut = to_beat + node.score, -1
    for step in range(1, -2, -2):
        at, count = (0, below) if step > 0 else (len(entries) - 1, len(entries) - below)
        for s in range(node.slots if count else 0):
            side[s] = 0.0
        to_exceed, moved, squares, rest_less_side = best + node.tolerance, 0.0, 0.0, node.score * node.weight
        for taken in range(1, count + 1):
            entry = entries[np.uintp(at)]
            at += step
            following = entries[np.uintp(at)] if taken < count else -1
            row = np.uintp(entry & ROW_MASK)
            place, added = slot[row], amount[row]
            before = side[place]
            side[place] = before + added
            squares += added * (before + before + added)
            rest_less_side -= (added + added) * total[place]
            moved += weight[row]
            numerator = squares * node.weight + rest_less_side * moved
            denominator = moved * (node.weight - moved)
            is_better = (numerator > to_exceed * denominator) & (entry >> 32 != following >> 32)
            if is_better and is_allowed(node, taken, moved):
                best, cut = numerator / denominator, _last_bin_on_left(entry, step)
                to_exceed = best + step * node.tolerance
    return best - node.score, cut


@jit(inner=True)
def scan_thresholds(
    entries: ndarray, below: int, known: int, node: NodeSummary, sums: NodeSums, only: int
) -> tuple[float, float, int, bool]:
    """Any criterion. Entries from `known` on are missing values, which are tried on each side and alone.

    Unless `only` is negative, one threshold is tried: that with so many entries on its left, where the common
    value counts as one. Returns the best gain, the entropy of its branches' sizes, its last bin on the left,
    and whether missing values go left.
    """
    n_missing = len(entries) - known
    best, best_weight, cut, missing_left = -np.inf, 0.0, -1, False
    for scan in range(4 if n_missing else 2):
        step, sends_left = 1 - 2 * (scan & 1), scan >= 2
        at, count = (0, below) if step > 0 else (known - 1, known - below)
        clear_side(node, sums)
        carried, weight = n_missing if sends_left == (step > 0) else 0, 0.0
        for place in range(known, known + carried):
            weight += move(node, sums, entries[place], 1.0)
        to_exceed = best + node.tolerance
        for taken in range(1, count + 1):
            entry = entries[np.uintp(at)]
            at += step
            weight += move(node, sums, entry, 1.0)
            if taken < count and entries[np.uintp(at)] >> 32 == entry >> 32:
                continue
            if taken + n_missing < node.rows and (only < 0 or only == (at if step > 0 else at + 2)):
                gain = gain_of_side(node, sums, carried + taken, weight)
                if gain > to_exceed:
                    best, best_weight, missing_left = gain, weight, sends_left
                    cut, to_exceed = _last_bin_on_left(entry, step), gain + step * node.tolerance
    if n_missing:
        clear_side(node, sums)
        weight = 0.0
        for place in range(known, len(entries)):
            weight += move(node, sums, entries[place], 1.0)
        gain = gain_of_side(node, sums, n_missing, weight)
        if gain > best + node.tolerance:
            best, best_weight, cut, missing_left = gain, weight, (entries[known] >> 32) - 1, False
    entropy = branch_entropy(node, best_weight) + branch_entropy(node, node.weight - best_weight)
    return best, entropy, cut, missing_left
