"""The steps of growing one rule: split the rows, find the best condition by counting, apply it."""

import math
from typing import NamedTuple

import numpy as np

from nearkin._runtime.jit import jit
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
def deepen(bins: Bins, index: Index, low: int, high: int, level: int, depths: np.ndarray) -> None:
    """A row's depth is how many of a rule's first conditions it passes. Add condition number `level`."""
    column, starts = bins.columns[low], index.bin_starts
    if not low <= bins.usual[column] < high:
        for row in index.bin_rows[starts[low] : starts[high]]:
            depths[row] += depths[row] == level
        return
    for place in range(len(depths)):
        depths[place] += depths[place] == level
    for row in index.bin_rows[starts[bins.starts[column]] : starts[low]]:
        depths[row] = min(depths[row], level)
    for row in index.bin_rows[starts[high] : starts[bins.starts[column + 1]]]:
        depths[row] = min(depths[row], level)


@jit()
def select(rows: np.ndarray, depths: np.ndarray, level: int, weights: np.ndarray, chosen: np.ndarray) -> int:
    """Copy the rows with some weight that reach `level` to `chosen`, which may be `rows`, and count them."""
    count = 0
    for row in rows:
        chosen[count] = row
        count += (depths[row] >= level) & (weights[row] > 0)
    return count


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


@jit()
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
def _gain(positive: float, negative: float, prior: float, fewest: float, to_beat: float) -> float:
    """FOIL's gain, p log(precision / prior), or 0 where it cannot be more than `to_beat`."""
    covered = (positive + negative + 1) * prior
    # log(x) <= x - 1 spares most logarithms.
    if positive < fewest or positive * (positive + 1 - covered) <= to_beat * covered:
        return 0.0
    return positive * math.log((positive + 1) / covered)


@jit()
def _cut_between(values: np.ndarray, below: int, above: int) -> int:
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
) -> tuple[int, int]:
    """The span of bins with the highest gain that keeps `fewest` positives; (0, 0) if none gains.

    Of equal gains the first wins, so that the earlier column does.
    """
    positive, negative, size = _count(index, rows, signs, weights, counts)
    totals, occupied, values = counts.totals, counts.occupied, bins.values
    nothing = ROUNDING * (positive + negative)
    prior, fewest = (positive + 1) / (positive + negative + 1), max(fewest - nothing, nothing)
    best, low, high, stop = nothing, 0, 0, 0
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
                gain = _gain(bin_positive, bin_negative, prior, fewest, best)
                if gain > best + nothing:
                    best, low, high = gain, bin, bin + 1
            elif previous >= 0:
                gain = _gain(below_positive, below_negative, prior, fewest, best)
                if gain > best + nothing:
                    best, low, high = gain, first, _cut_between(values, previous, bin)
                gain = _gain(
                    known_positive - below_positive, known_negative - below_negative, prior, fewest, best
                )
                if gain > best + nothing:
                    best, low, high = gain, _cut_between(values, previous, bin), known_end
            if bin == known_end:
                gain = _gain(known_positive, known_negative, prior, fewest, best)
                if gain > best + nothing:
                    best, low, high = gain, first, known_end
            below_positive += bin_positive
            below_negative += bin_negative
            previous = bin
    return low, high
