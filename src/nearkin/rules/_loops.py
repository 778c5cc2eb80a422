"""The steps of growing one rule: split the rows, find the best condition by counting, apply it."""

import math
from typing import NamedTuple

import numpy as np

from nearkin._runtime import jit
from nearkin.rules._bin_loops import Bins, Index, scrambled

BLOCK = 16
# Sums of fractional weights differ by rounding; this share of the total counts as nothing.
ROUNDING = 1e-12


class Counts(NamedTuple):
    """Scratch. `totals` and `touched` are zero between searches."""

    # The negative and the positive weight in each bin, for a whole number of blocks.
    totals: np.ndarray
    # For each block of bins, whether it holds any weight.
    touched: np.ndarray
    occupied: np.ndarray


class Found(NamedTuple):
    """A span of bins, and the weight that it keeps."""

    low: int
    high: int
    positive: float
    negative: float
    # 1 if `high` is a threshold, -1 if `low` is, and otherwise 0.
    outwards: int


@jit(inline=True)
def _held_before(position: float, seed: np.uint64) -> float:
    triple = np.floor(position / 3)
    chosen = ((scrambled(seed + np.uint64(triple)) >> np.uint64(32)) * np.uint64(3)) >> np.uint64(32)
    return triple + min(max(position - 3 * triple - np.float64(chosen), 0.0), 1.0)


@jit()
def split_weights(
    rows: np.ndarray, weights: np.ndarray, seed: np.uint64, growing: np.ndarray, held: np.ndarray
) -> None:
    """Lay the rows' weights end to end, and hold out one unit, at random, of every three.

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
def deepen(
    rows: np.ndarray, column: np.ndarray, low: int, high: int, depths: np.ndarray, chosen: np.ndarray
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
def select(rows: np.ndarray, depths: np.ndarray, level: int, weights: np.ndarray, chosen: np.ndarray) -> int:
    """Copy the rows with some weight that reach `level` to `chosen`, which may be `rows`, and count them."""
    count = 0
    for row in rows:
        chosen[np.uint64(count)] = row
        count += (depths[row] >= level) & (weights[row] > 0)
    return count


@jit()
def select_uncovered(rows: np.ndarray, times_covered: np.ndarray, chosen: np.ndarray) -> int:
    count = 0
    for row in rows:
        chosen[np.uint64(count)] = row
        count += times_covered[row] == 0
    return count


@jit()
def weigh(rows: np.ndarray, signs: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Put the rows' negative and positive weight in `sums`."""
    negative, positive = 0.0, 0.0
    for row in rows:
        negative += weights[row] * (1 - signs[row])
        positive += weights[row] * signs[row]
    sums[0], sums[1] = negative, positive


@jit()
def weigh_by_depth(
    rows: np.ndarray, depths: np.ndarray, signs: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> None:
    """Add up the negative and the positive weight that reaches each depth."""
    for row in rows:
        totals[depths[row], signs[row]] += weights[row]
    for depth in range(len(totals) - 2, -1, -1):
        for sign in range(2):
            totals[depth, sign] += totals[depth + 1, sign]


@jit(inner=True)
def _count(
    index: Index, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray, counts: Counts
) -> tuple[float, float, int]:
    """Fill the counts; give the positive weight, the negative weight and the number of occupied bins."""
    totals, touched, occupied = counts
    positive, negative, size = 0.0, 0.0, 0
    for row in rows:
        weight, sign = weights[row], signs[row]
        positive += weight * sign
        negative += weight * (1 - sign)
        for bin in index.row_bins[index.row_starts[row] : index.row_starts[row + 1]]:
            totals[bin, sign] += weight
            touched[np.uint32(bin // BLOCK)] = True
    for block in range(len(touched)):
        if touched[block]:
            touched[block] = False
            for place in range(np.uint64(block * BLOCK), np.uint64(block * BLOCK + BLOCK)):
                occupied[np.uint64(size)] = place
                size += totals[place, 0] + totals[place, 1] > 0
    return positive, negative, size


@jit(inline=True)
def gain_over(positive: float, negative: float, prior: float, fewest: float, to_beat: float) -> float:
    """FOIL's gain, p log(precision / prior), or 0 where it cannot be more than `to_beat`."""
    covered = (positive + negative + 1) * prior
    # log(x) <= x - 1 spares most logarithms.
    if positive < fewest or positive * (positive + 1 - covered) <= to_beat * covered:
        return 0.0
    return positive * math.log((positive + 1) / covered)


@jit()
def cut_between(values: np.ndarray, below: int, above: int) -> int:
    """The first bin past the midpoint of two bins' values."""
    middle = values[below] / 2 + values[above] / 2
    while above - below > 1:
        probe = (below + above) // 2
        if values[probe] <= middle:
            below = probe
        else:
            above = probe
    return above


@jit()
def best_condition(
    bins: Bins,
    index: Index,
    rows: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    fewest: float,
    counts: Counts,
) -> Found:
    """The span of bins with the highest gain that keeps `fewest` positives; (0, 0) if none gains.

    Of equal gains the first wins, so that the earlier column does.
    """
    positive, negative, size = _count(index, rows, signs, weights, counts)
    totals, occupied, values = counts.totals, counts.occupied, bins.values
    nothing = ROUNDING * (positive + negative)
    prior, fewest = (positive + 1) / (positive + negative + 1), max(fewest - nothing, nothing)
    best, found, stop = nothing, Found(0, 0, 0.0, 0.0, 0), 0
    # A threshold may lie anywhere between these two bins.
    below, above = 0, 0
    while stop < size:
        start, column = stop, bins.columns[occupied[stop]]
        first, end, usual = bins.starts[column], bins.starts[column + 1], bins.usual[column]
        rest_positive, rest_negative = positive, negative
        while stop < size and occupied[stop] < end:
            rest_positive -= totals[occupied[stop], 1]
            rest_negative -= totals[occupied[stop], 0]
            stop += 1
        usual_waits = rest_positive + rest_negative > nothing
        if usual_waits:
            totals[usual, 1], totals[usual, 0] = rest_positive, rest_negative
        known_positive, known_negative, known_end = positive, negative, end
        if np.isnan(values[end - 1]):
            known_end = end - 1
            known_positive -= totals[known_end, 1]
            known_negative -= totals[known_end, 0]

        below_positive, below_negative, previous, place = 0.0, 0.0, -1, start
        while place < stop or usual_waits:
            if usual_waits and (place == stop or usual < occupied[place]):
                bin, usual_waits = usual, False
            else:
                bin = np.int64(occupied[place])
                place += 1
            bin_positive, bin_negative = totals[np.uint64(bin), 1], totals[np.uint64(bin), 0]
            totals[np.uint64(bin), 1] = totals[np.uint64(bin), 0] = 0.0
            if bins.is_category[column] or bin == known_end:
                gain = gain_over(bin_positive, bin_negative, prior, fewest, best)
                if gain > best + nothing:
                    best, found = gain, Found(bin, bin + 1, bin_positive, bin_negative, 0)
            elif previous >= 0:
                gain = gain_over(below_positive, below_negative, prior, fewest, best)
                if gain > best + nothing:
                    best, below, above = gain, previous, bin
                    found = Found(first, bin, below_positive, below_negative, 1)
                above_positive, above_negative = (
                    known_positive - below_positive,
                    known_negative - below_negative,
                )
                gain = gain_over(above_positive, above_negative, prior, fewest, best)
                if gain > best + nothing:
                    best, below, above = gain, previous, bin
                    found = Found(bin, known_end, above_positive, above_negative, -1)
            if bin == known_end:
                gain = gain_over(known_positive, known_negative, prior, fewest, best)
                if gain > best + nothing:
                    best, found = gain, Found(first, known_end, known_positive, known_negative, 0)
            below_positive += bin_positive
            below_negative += bin_negative
            previous = bin
    low, high, positive, negative, outwards = found
    cut = cut_between(values, below, above) if outwards else 0
    return Found(cut if outwards < 0 else low, cut if outwards > 0 else high, positive, negative, outwards)
