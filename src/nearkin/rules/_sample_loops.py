"""Among many rows, search a sample for a condition, then let all the rows nearby move its threshold."""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, UInt8s, UInt32s, jit
from nearkin.rules._index_loops import BinIndex
from nearkin.rules._loops import ROUNDING, BestCondition, cut_between, foil_gain
from nearkin.trees import Bins


@jit(needed="on large tables")
def sample_rows(
    rows: UInt32s,
    is_positive: UInt8s,
    weights: Floats,
    sums: Floats,
    size: int,
    phase: float,
    sample: UInt32s,
    sample_weights: Floats,
) -> int:
    """Draw up to `size` positive and `size` negative rows, in proportion to weight. Returns their number.

    It is a systematic sample, which starts at the share `phase` of its step. `sums` is the negative and the
    positive weight, which the sample's weights estimate. A row heavier than the step keeps its own weight.
    """
    count = 0
    for side in range(2):
        step = sums[side] / size
        ahead = phase * step
        for row in rows:
            if is_positive[row] != side:
                continue
            if weights[row] < step:
                ahead -= weights[row]
                if ahead >= 0:
                    continue
                ahead += step
            sample[count], sample_weights[row] = row, max(weights[row], step)
            count += 1
    return count


@jit(needed="on large tables")
def has_gain(
    rows: UInt32s,
    column: UInt32s,
    low: int,
    high: int,
    is_positive: UInt8s,
    weights: Floats,
    sums: Floats,
    min_positive: float,
) -> bool:
    """Whether a span of a `column` of bins gains on all the rows, and keeps `min_positive` positives."""
    positive, negative, tolerance = 0.0, 0.0, ROUNDING * (sums[0] + sums[1])
    for row in rows:
        weight = weights[row] * ((low <= column[row]) & (column[row] < high))
        positive += weight * is_positive[row]
        negative += weight * (1 - is_positive[row])
    prior = (sums[1] + 1) / (sums[0] + sums[1] + 1)
    return foil_gain(positive, negative, prior, min_positive, tolerance) > tolerance


@jit(inline=True)
def _weights_in_bin(
    index: BinIndex, bin: int, level: int, depths: ndarray, is_positive: ndarray, weights: ndarray
) -> tuple[float, float]:
    positive, negative = 0.0, 0.0
    for entry in range(index.bin_starts[bin], index.bin_starts[bin + 1]):
        row = index.bin_rows[entry]
        if depths[row] == level:
            positive += weights[row] * is_positive[row]
            negative += weights[row] * (1 - is_positive[row])
    return positive, negative


@jit(needed="on large tables")
def refine_threshold(
    bins: Bins,
    index: BinIndex,
    found: BestCondition,
    level: int,
    depths: UInt32s,
    is_positive: UInt8s,
    weights: Floats,
    sums: Floats,
    min_positive: float,
    reach: tuple[int, float],
) -> tuple[int, int]:
    """Move a threshold to where it gains most, among the rows of depth `level`.

    Each way it may go past the nearest row by `reach`, in bins and in weight, but not past the common bin.
    """
    low, high, positive, negative, direction = found
    column, tolerance = bins.column[low], ROUNDING * (sums[0] + sums[1])
    first, end, common = bins.start[column], bins.start[column + 1], bins.common[column]
    end -= np.isinf(bins.value[end - 1])

    bin, steps, passed = high - 1 if direction > 0 else low, 0, 0.0
    while low <= bin < high and bin != common and (steps <= reach[0] or passed <= reach[1]):
        bin_positive, bin_negative = _weights_in_bin(index, bin, level, depths, is_positive, weights)
        positive, negative = positive - bin_positive, negative - bin_negative
        bin, passed = bin - direction, passed + bin_positive + bin_negative
        steps += passed > 0
    # What a sample estimated may be less than what was found.
    positive, negative = max(positive, 0.0), max(negative, 0.0)

    prior, previous = (sums[1] + 1) / (sums[0] + sums[1] + 1), common if low <= bin == common < high else -1
    best, inside, outside, steps, passed = tolerance, -1, -1, 0, 0.0
    while first <= bin + direction < end:
        bin += direction
        steps += passed > 0
        bin_positive, bin_negative = _weights_in_bin(index, bin, level, depths, is_positive, weights)
        if bin_positive + bin_negative > 0 or bin == common:
            gain = foil_gain(positive, negative, prior, max(min_positive - tolerance, tolerance), best)
            if gain > best + tolerance and previous >= 0:
                best, inside, outside = gain, previous, bin
            if bin == common or (steps > reach[0] and passed > reach[1]):
                break
            positive, negative, previous = positive + bin_positive, negative + bin_negative, bin
            passed += 0.0 if low <= bin < high else bin_positive + bin_negative
    if inside < 0:
        return low, high
    cut = cut_between(bins.value, min(inside, outside), max(inside, outside))
    return (low, cut) if direction > 0 else (cut, high)
