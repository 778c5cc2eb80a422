"""The steps of growing one rule: split the rows, find the best condition by counting, apply it."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, Int32s, UInt8s, UInt32s, jit
from nearkin.rules._index_loops import BinIndex
from nearkin.trees import Bins, splitmix64

BLOCK = 16
# Sums of fractional weights differ by rounding; a difference of this share of the total is ignored.
ROUNDING = 1e-12


class BinWeights(NamedTuple):
    """The weight in each bin during one search. `totals` and `touched` are zero between searches."""

    # The negative and the positive weight in each bin, for a whole number of blocks.
    totals: Floats2D
    # For each block of bins, whether it holds any weight.
    touched: Bools
    occupied: UInt32s


class BestCondition(NamedTuple):
    """A span of bins, and the weight that it keeps."""

    low: int
    high: int
    positive: float
    negative: float
    # 1 if `high` is a threshold, -1 if `low` is, and otherwise 0.
    direction: int


@jit(inline=True)
def _held_before(position: float, seed: np.uint64) -> float:
    """How much of the cumulative weight up to `position` is held out."""
    triple = np.floor(position / 3)
    chosen = ((splitmix64(seed + np.uint64(triple)) >> np.uint64(32)) * np.uint64(3)) >> np.uint64(32)
    return triple + min(max(position - 3 * triple - np.float64(chosen), 0.0), 1.0)


@jit()
def split_weights(rows: UInt32s, weights: Floats, seed: np.uint64, growing: Floats, held: Floats) -> None:
    """Divide each row's weight between growing and pruning, so that a third of the total is held out.

    The cumulative weight is cut into intervals of three units, and a random unit of each is held out.
    A row of weight 6 gives 4 to growing and 2 to pruning, as six copies side by side would.
    """
    position, before = 0.0, 0.0
    for row in rows:
        position += weights[row]
        after = _held_before(position, seed)
        held[row] = min(max(after - before, 0.0), weights[row])
        growing[row] = weights[row] - held[row]
        before = after


@jit()
def apply_condition(
    rows: UInt32s, column: UInt32s, low: int, high: int, depths: UInt32s, chosen: UInt32s
) -> int:
    """A row's depth is how many of a rule's first conditions it passes. Add one, on a `column` of bins.

    `rows` pass the earlier ones. Copy those that pass it to `chosen`, which may be `rows`, and count them.
    """
    count = 0
    for row in rows:
        passes = (low <= column[row]) & (column[row] < high)
        depths[row] += passes
        chosen[np.uint64(count)] = row
        count += passes
    return count


@jit()
def select(rows: UInt32s, depths: UInt32s, level: int, weights: Floats, chosen: UInt32s) -> int:
    """Copy the rows with some weight that reach `level` to `chosen`, which may be `rows`, and count them."""
    count = 0
    for row in rows:
        chosen[np.uint64(count)] = row
        count += (depths[row] >= level) & (weights[row] > 0)
    return count


@jit()
def select_uncovered(rows: UInt32s, times_covered: Int32s, chosen: UInt32s) -> int:
    count = 0
    for row in rows:
        chosen[np.uint64(count)] = row
        count += times_covered[row] == 0
    return count


@jit()
def sum_weights(rows: UInt32s, is_positive: UInt8s, weights: Floats, sums: Floats) -> None:
    """Put the rows' negative and positive weight in `sums`."""
    negative, positive = 0.0, 0.0
    for row in rows:
        negative += weights[row] * (1 - is_positive[row])
        positive += weights[row] * is_positive[row]
    sums[0], sums[1] = negative, positive


@jit()
def sum_weights_by_depth(
    rows: UInt32s, depths: UInt32s, is_positive: UInt8s, weights: Floats, totals: Floats2D
) -> None:
    """Add up the negative and the positive weight that reaches each depth."""
    for row in rows:
        totals[depths[row], is_positive[row]] += weights[row]
    for depth in range(len(totals) - 2, -1, -1):
        for side in range(2):
            totals[depth, side] += totals[depth + 1, side]


@jit(inner=True)
def _count(
    index: BinIndex, rows: ndarray, is_positive: ndarray, weights: ndarray, counts: BinWeights
) -> tuple[float, float, int]:
    """Fill the counts; give the positive weight, the negative weight and the number of occupied bins."""
    totals, touched, occupied = counts
    positive, negative, size = 0.0, 0.0, 0
    for row in rows:
        weight, side = weights[row], is_positive[row]
        positive += weight * side
        negative += weight * (1 - side)
        for bin in index.row_bins[index.row_starts[row] : index.row_starts[row + 1]]:
            totals[bin, side] += weight
            touched[np.uint32(bin // BLOCK)] = True
    for block in range(len(touched)):
        if touched[block]:
            touched[block] = False
            for place in range(np.uint64(block * BLOCK), np.uint64(block * BLOCK + BLOCK)):
                occupied[np.uint64(size)] = place
                size += totals[place, 0] + totals[place, 1] > 0
    return positive, negative, size


@jit(inline=True)
def foil_gain(positive: float, negative: float, prior: float, min_positive: float, to_beat: float) -> float:
    """FOIL's gain, p log(precision / prior), or 0 where it cannot be more than `to_beat`."""
    covered = (positive + negative + 1) * prior
    # log(x) <= x - 1 spares most logarithms.
    if positive < min_positive or positive * (positive + 1 - covered) <= to_beat * covered:
        return 0.0
    return positive * math.log((positive + 1) / covered)


@jit()
def cut_between(values: Floats, below: int, above: int) -> int:
    """The first bin past the midpoint of two bins' values."""
    middle = values[below] / 2 + values[above] / 2
    while above - below > 1:
        probe = (below + above) // 2
        if values[probe] <= middle:
            below = probe
        else:
            above = probe
    return above


@jit(unroll=False)
def best_condition(
    bins: Bins,
    index: BinIndex,
    rows: UInt32s,
    is_positive: UInt8s,
    weights: Floats,
    min_positive: float,
    counts: BinWeights,
) -> BestCondition:
    """The span of bins with the highest gain that keeps `min_positive` positives; (0, 0) if none gains.

    Of equal gains the first wins, so that the earlier column does.
    """
    positive, negative, size = _count(index, rows, is_positive, weights, counts)
    totals, occupied, values = counts.totals, counts.occupied, bins.value
    tolerance = ROUNDING * (positive + negative)
    prior, min_positive = (positive + 1) / (positive + negative + 1), max(min_positive - tolerance, tolerance)
    best, found, stop = tolerance, BestCondition(0, 0, 0.0, 0.0, 0), 0
    # A threshold may lie anywhere between these two bins.
    below, above = 0, 0
    while stop < size:
        start, column = stop, bins.column[occupied[stop]]
        first, end, common = bins.start[column], bins.start[column + 1], bins.common[column]
        rest_positive, rest_negative = positive, negative
        while stop < size and occupied[stop] < end:
            rest_positive -= totals[occupied[stop], 1]
            rest_negative -= totals[occupied[stop], 0]
            stop += 1
        common_pending = rest_positive + rest_negative > tolerance
        if common_pending:
            totals[common, 1], totals[common, 0] = rest_positive, rest_negative
        known_positive, known_negative, known_end = positive, negative, end
        if np.isinf(values[end - 1]):
            known_end = end - 1
            known_positive -= totals[known_end, 1]
            known_negative -= totals[known_end, 0]

        below_positive, below_negative, previous, place = 0.0, 0.0, -1, start
        while place < stop or common_pending:
            if common_pending and (place == stop or common < occupied[place]):
                bin, common_pending = common, False
            else:
                bin = np.int64(occupied[place])
                place += 1
            bin_positive, bin_negative = totals[np.uint64(bin), 1], totals[np.uint64(bin), 0]
            totals[np.uint64(bin), 1] = totals[np.uint64(bin), 0] = 0.0
            if bins.is_category[column] or bin == known_end:
                gain = foil_gain(bin_positive, bin_negative, prior, min_positive, best)
                if gain > best + tolerance:
                    best, found = gain, BestCondition(bin, bin + 1, bin_positive, bin_negative, 0)
            elif previous >= 0:
                gain = foil_gain(below_positive, below_negative, prior, min_positive, best)
                if gain > best + tolerance:
                    best, below, above = gain, previous, bin
                    found = BestCondition(first, bin, below_positive, below_negative, 1)
                above_positive = known_positive - below_positive
                above_negative = known_negative - below_negative
                gain = foil_gain(above_positive, above_negative, prior, min_positive, best)
                if gain > best + tolerance:
                    best, below, above = gain, previous, bin
                    found = BestCondition(bin, known_end, above_positive, above_negative, -1)
            if bin == known_end:
                gain = foil_gain(known_positive, known_negative, prior, min_positive, best)
                if gain > best + tolerance:
                    best, found = gain, BestCondition(first, known_end, known_positive, known_negative, 0)
            below_positive += bin_positive
            below_negative += bin_negative
            previous = bin
    low, high, positive, negative, direction = found
    cut = cut_between(values, below, above) if direction else 0
    return BestCondition(
        cut if direction < 0 else low, cut if direction > 0 else high, positive, negative, direction
    )
