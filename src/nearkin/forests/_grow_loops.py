"""Compiled growth of one of a forest's trees, by Gini impurity or squared error.

A single tree keeps every column sorted in every node. A forest's node searches only a few columns, so here a
node owns only a range of the rows. For each column that it draws, it sums its rows by *bin*, the rank of a
value in its column, and puts the bins that occur in order through a bitmap, in linear time.

A row adds an *amount* to one *slot*: its weighted target, or its weight to its class. With the node's weight
W and mean amounts m, a side of weight w and sums s lowers the impurity by sum((s - m w)^2) / (w (W - w)).
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Int32s2D, Ints, Ints2D, UInt32s, UInt64s, jit
from nearkin.trees import splitmix64

# The fields of a node's links. Its left child follows it, and its right child lies JUMP nodes on.
# COLUMN is -1 in a leaf. MISSING_BRANCH is -1 if the node saw no missing values.
COLUMN, JUMP, MISSING_BRANCH = range(3)

# The sums of a column of up to COPIED_BINS bins need room for so many copies.
COPIES, COPIED_BINS = 4, 256

_TIE_TOLERANCE = 1e-11
# Multiplying a power of two by a de Bruijn sequence gives each exponent its own top six bits.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_EXPONENTS = np.argsort([(int(_DE_BRUIJN) << exponent) % 2**64 >> 58 for exponent in range(64)])


class BinnedCells(NamedTuple):
    """The bin of each cell, column by column. Bins are numbered within their column."""

    bins: UInt32s
    # The row of each cell. It is empty if all cells are listed; otherwise the rest lie in the bin of zero.
    rows: UInt32s
    # For each column, and one past the last: its first cell, its first bin, its bin of zero, and whether it
    # holds categories.
    columns: Ints2D
    # For each bin: its value, which is infinity if missing; and the bin that a category has in this tree.
    values: Floats
    new_bins: UInt32s


class Limits(NamedTuple):
    """A node draws `column_share` of the columns. Weight and gain are per unit of the root's weight."""

    is_random: bool
    column_share: float
    max_depth: int
    min_rows_to_split: int
    min_rows: int
    min_weight: float
    min_gain: float


@jit(inline=True)
def _uniform(state: ndarray) -> float:
    state[0] += np.uint64(1)
    return np.int64(splitmix64(state[0]) >> np.uint64(11)) / 2.0**53


@jit()
def fill_uniform(state: UInt64s, chances: Floats) -> None:
    """Draw from [0, 1). Starting one of NumPy's generators takes longer than growing a small tree."""
    for index in range(len(chances)):
        chances[index] = _uniform(state)


@jit(inline=True)
def _lowest_bit(word: np.uint64) -> int:
    return _EXPONENTS[(word & -word) * _DE_BRUIJN >> np.uint64(58)]


@jit(inline=True)
def _sort_bins(found: ndarray, count: int, words: ndarray, groups: ndarray, last_bin: int) -> None:
    """Sort `found[:count]` into `found[1:]`. `words` marks bins, `groups` marks words; both end as zeros."""
    for k in range(count):
        words[found[k] >> 6] |= np.uint64(1 << (found[k] & 63))
        groups[found[k] >> 12] |= np.uint64(1 << (found[k] >> 6 & 63))
    k = 1
    for group in range((last_bin >> 12) + 1):
        marked, groups[group] = groups[group], 0
        while marked:
            at = np.uintp(64 * group + _lowest_bit(marked))
            word, words[at], marked = words[at], 0, marked & (marked - np.uint64(1))
            while word:
                found[np.uintp(k)] = 64 * np.int64(at) + _lowest_bit(word)
                k, word = k + 1, word & (word - np.uint64(1))


@jit(inline=True)
def _summarise(
    rows: ndarray,
    targets: ndarray,
    weights: ndarray,
    value: ndarray,
    slots: ndarray,
    terms: ndarray,
    means: ndarray,
) -> tuple[float, float, int]:
    """Write the node's `value`, its rows' slots, weights and amounts, and the slots' means.

    Returns its weight, its impurity and the number of slots. Two classes take one slot, as 0 and 1.
    """
    weight = total = squares = 0.0
    origin, classes, present = targets[rows[0]], len(value), 0
    for label in range(classes):
        value[label] = 0.0
    if classes > 2:
        for row in rows:
            value[np.uintp(targets[row])] += weights[row]
        for label in range(classes):
            means[present], means[classes + label] = value[label], present
            present += value[label] > 0
    for i in range(len(rows)):
        own, target = weights[rows[i]], targets[rows[i]]
        # Targets are measured from one of the node's, so that an offset costs no precision.
        offset = target - origin if classes == 1 else np.float64(target != origin)
        slots[i] = np.int64(means[np.uintp(classes + target)]) if present > 2 else 0
        terms[np.uintp(2 * i)], terms[np.uintp(2 * i + 1)] = own, own if present > 2 else own * offset
        weight, total, squares = weight + own, total + own * offset, squares + own * offset * offset
    mean = total / weight
    impurity = max(squares / weight - mean * mean, 1e-300) if squares else 0.0
    if classes == 1:
        value[0] = origin + mean
    elif classes == 2:
        value[np.uintp(origin)], value[np.uintp(1 - origin)] = 1 - mean, mean
    else:
        for label in range(classes):
            value[label] /= weight
    if present <= 2:
        means[0] = mean
        return weight, impurity, 1
    impurity = 1.0
    for slot in range(present):
        means[slot] /= weight
        impurity -= means[slot] * means[slot]
    return weight, max(impurity, 1e-300), present


@jit(inline=True)
def _fetch(
    cells: BinnedCells, column: int, rows: ndarray, place_of: ndarray, places: ndarray, bins: ndarray
) -> int:
    """List the node's cells in a column: their bins and, if it is sparse, their rows' places in the node."""
    start, stop, count = cells.columns[column, 0], cells.columns[column + 1, 0], len(rows)
    if len(cells.rows):
        count = 0
        for at in range(start, stop):
            place = place_of[cells.rows[at]]  # out of date unless the row is in this node
            if place < len(rows) and rows[place] == cells.rows[at]:
                places[count], bins[count] = place, cells.bins[at]
                count += 1
    else:
        own = cells.bins[start:stop]
        for i in range(count):
            bins[i] = own[rows[i]]
    if cells.columns[column, 3]:
        new_bins = cells.new_bins[cells.columns[column, 1] :]
        for i in range(count):
            bins[i] = new_bins[bins[i]]
    return count


@jit(inline=True)
def _draw_threshold(bins: ndarray, count: int, values: ndarray, chance: float) -> float:
    """Draw a value within the cells' range, and move each cell to the outermost bin of its side."""
    known = len(values) - (values[-1] == np.inf)
    low, high = known, 0
    for k in range(count):
        low, high = min(low, bins[k]), max(high, bins[k] * (bins[k] < known))
    if low >= high:
        return np.inf
    drawn = values[low] * (1 - chance) + values[high] * chance
    drawn = drawn if values[low] <= drawn < values[high] else values[low]
    for k in range(count):
        bins[k] = max(low + (high - low) * (values[bins[k]] > drawn), bins[k] * (bins[k] >= known))
    return drawn


@jit(inline=True)
def _add_row(sums: ndarray, at: int, slot: int, terms: ndarray, row: int) -> None:
    """A bin's sums are its weight, its count and an amount for each slot."""
    sums[np.uintp(at)] += terms[np.uintp(2 * row)]
    sums[np.uintp(at + 1)] += 1.0
    sums[np.uintp(at + 2 + slot)] += terms[np.uintp(2 * row + 1)]


@jit(inline=True)
def _sum_into_all_bins(
    bins: ndarray, slots: ndarray, terms: ndarray, count: int, stride: int, sums: ndarray, found: ndarray
) -> int:
    """Sum a node's rows into a column's `count` bins. List those that occur in `found[1:]`, and count them.

    An addition waits for the last one to the same bin, so many rows take turns among copies of the sums.
    """
    span, distinct = count * stride, 0
    last_copy = COPIES - 1 if count <= COPIED_BINS and len(bins) >= 2 * COPIES * count else 0
    if stride == 3:  # most nodes have one slot, and then this loop's variables fit the registers
        for i in range(len(bins)):
            _add_row(sums, 3 * bins[i] + (i & last_copy) * span, 0, terms, i)
    else:
        for i in range(len(bins)):
            _add_row(sums, stride * bins[i] + (i & last_copy) * span, slots[i], terms, i)
    for copy in range(last_copy):
        other = sums[(copy + 1) * span :]
        for index in range(span):
            sums[index] += other[index]
            other[index] = 0.0
    for own in range(count):
        found[np.uintp(distinct + 1)] = own
        distinct += sums[np.uintp(own * stride + 1)] > 0
    return distinct


@jit(inline=True)
def _scan(
    found: ndarray,
    sums: ndarray,
    means: ndarray,
    side: ndarray,
    node: tuple[int, float, int, float],
    min_rows: int,
    min_weight: float,
    best: float,
) -> tuple[float, int]:
    """The highest gain above `best` of a cut after one of the bins `found`, and that bin's place or -1."""
    rows, weight, slots, tolerance = node
    counts, amounts, mean = sums[1:], sums[2:], means[0]
    left = left_rows = first = 0.0
    cut = -1
    for slot in range(1, slots):
        side[slot] = 0.0
    for k in range(len(found)):
        at = np.uintp(found[k] * (slots + 2))
        left, left_rows, first = left + sums[at], left_rows + counts[at], first + amounts[at]
        squares = (first - mean * left) ** 2
        for slot in range(1, slots):
            side[slot] += amounts[at + np.uintp(slot)]
            squares += (side[slot] - means[slot] * left) ** 2
        right = weight - left
        is_better = squares > (best + tolerance) * (left * right)
        if is_better and min(left_rows, rows - left_rows) >= min_rows and min(left, right) >= min_weight:
            best, cut = squares / (left * right), k
    return best, cut


@jit()
def grow(
    top: int,
    count: int,
    budget: int,
    stack: Ints2D,
    state: UInt64s,
    order: UInt32s,
    columns: Ints,
    targets: Floats,
    weights: Floats,
    cells: BinnedCells,
    limits: Limits,
    nodes: tuple[Int32s2D, Floats2D, Floats2D],
    by_row: tuple[UInt32s, UInt32s, UInt32s, UInt32s, Floats],
    by_bin: tuple[UInt32s, Floats, UInt64s, UInt64s],
    by_slot: tuple[Floats, Floats],
) -> tuple[int, int]:
    """Do the tasks `stack[:top]` depth first, for about `budget` cells. Returns `top` and the nodes' `count`.

    A task holds a range of `order`, the depth, the parent if this is its right child, and how many of the
    first `columns` are known to be constant there.
    """
    links, numbers, node_values = nodes
    place_of, places, bins, slot_of, terms = by_row
    found, sums, words, groups = by_bin
    means, side = by_slot
    counts, amounts = sums[1:], sums[2:]
    while top and budget > 0:
        top, node, count = top - 1, count, count + 1
        start, stop, depth = stack[top, 0], stack[top, 1], stack[top, 2]
        parent, constants = stack[top, 3], stack[top, 4]
        if parent >= 0:
            links[parent, JUMP] = node - parent
        rows, size = order[start:stop], stop - start
        weight, impurity, slots = _summarise(rows, targets, weights, node_values[node], slot_of, terms, means)
        scale = 2 if slots == 1 and node_values.shape[1] > 1 else 1  # Gini impurity is twice the variance
        links[node, COLUMN], links[node, JUMP], links[node, MISSING_BRANCH] = -1, 0, -1
        numbers[node, 0], numbers[node, 1], numbers[node, 2] = 0.0, weight, scale * impurity
        if impurity == 0 or depth >= limits.max_depth or size < limits.min_rows_to_split:
            continue
        for i in range(size if len(cells.rows) else 0):
            place_of[rows[i]] = i
        summary, stride = (size, weight, slots, _TIE_TOLERANCE * impurity), slots + 2
        min_weight = max(limits.min_weight * numbers[0, 1], 1e-14 * weight)
        best, winner, threshold, missing_branch = -impurity, -1, 0.0, -1
        tried = skipped = constants
        wanted = tried + int(limits.column_share * (len(columns) - tried) + _uniform(state))
        # The search goes on until some column varies, and ends early at a split that none could beat.
        while tried < len(columns) and (tried < wanted or tried == skipped) and best < impurity * (1 - 1e-9):
            drawn = tried + int(_uniform(state) * (len(columns) - tried))
            column, columns[drawn] = columns[drawn], columns[tried]
            columns[tried], tried, budget = column, tried + 1, budget - size
            values = cells.values[cells.columns[column, 1] : cells.columns[column + 1, 1]]
            listed = _fetch(cells, column, rows, place_of, places, bins)
            bins[listed], chosen, distinct = cells.columns[column, 2], np.inf, 0
            if limits.is_random:
                chosen = _draw_threshold(bins, listed + (listed < size), values, _uniform(state))
            has_few_bins = len(values) <= 2 * size and not len(cells.rows)
            if has_few_bins:
                distinct = _sum_into_all_bins(bins[:size], slot_of, terms, len(values), stride, sums, found)
            for k in range(0 if has_few_bins else listed):
                i, cell = places[k], bins[k] * stride
                found[np.uintp(distinct)], distinct = bins[k], distinct + (sums[np.uintp(cell + 1)] == 0)
                _add_row(sums, cell, slot_of[i], terms, i)
            if listed < size:  # the zeros of a sparse column are whatever the other cells leave over
                zero = bins[listed] * stride
                for slot in range(stride):
                    rest = weight if slot == 0 else size if slot == 1 else means[slot - 2] * weight
                    for k in range(distinct):
                        rest -= sums[found[k] * stride + slot]
                    sums[zero + slot] += rest
                found[distinct], distinct = bins[listed], distinct + (counts[zero] == size - listed)
            if distinct == 1:
                columns[tried - 1], columns[skipped], skipped = columns[skipped], column, skipped + 1
                found[1] = found[int(has_few_bins)]
            elif not has_few_bins:
                _sort_bins(found, distinct, words, groups, len(values) - 1)
            # Missing values lie in the last bin. A second scan starts with them, and so sends them left.
            found[0] = found[distinct]
            has_missing = distinct > 1 and values[found[0]] == np.inf
            for first in range(1, -1 if has_missing else 0, -1):
                gain, cut = _scan(
                    found[first : first + distinct - 1],
                    sums,
                    means,
                    side,
                    summary,
                    limits.min_rows,
                    min_weight,
                    best,
                )
                if cut >= 0 and cut + first > 0:
                    low, high = values[found[cut + first]], values[found[cut + first + 1]]
                    middle = low / 2 + high / 2
                    threshold = (
                        high
                        if high == np.inf
                        else chosen
                        if limits.is_random
                        else middle
                        if middle < high
                        else low
                    )
                    best, winner, missing_branch = gain, column, first if has_missing else -1
            for k in range(distinct):
                at = np.uintp(found[k + 1] * stride)
                sums[at] = counts[at] = amounts[at] = 0.0
                for slot in range(1, slots):
                    amounts[at + np.uintp(slot)] = 0.0
        if winner < 0 or scale * (best + summary[3]) * weight < limits.min_gain * numbers[0, 1]:
            continue
        links[node, COLUMN], links[node, MISSING_BRANCH], numbers[node, 0] = winner, missing_branch, threshold
        values = cells.values[cells.columns[winner, 1] :]
        listed = _fetch(cells, winner, rows, place_of, places, bins)
        for i in range(size if listed < size else 0):
            slot_of[i] = threshold < 0
        for k in range(listed):
            value = values[bins[k]]
            slot_of[places[k]] = missing_branch if value == np.inf else value > threshold
        left = right = 0
        for i in range(size):  # a stable partition without branches
            rows[np.uintp(left)] = bins[np.uintp(right)] = rows[i]
            left, right = left + 1 - slot_of[i], right + slot_of[i]
        for i in range(right):
            rows[np.uintp(left + i)] = bins[i]
        for is_left in range(2):
            stack[top, 0], stack[top, 1] = (start, start + left) if is_left else (start + left, stop)
            stack[top, 2], stack[top, 3], stack[top, 4] = depth + 1, -1 if is_left else node, skipped
            top += 1
    return top, count
