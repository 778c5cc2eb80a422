"""Among many rows, search a sample for a condition, then let all the rows nearby move its threshold."""

import numpy as np

from nearkin._runtime import jit
from nearkin.rules._bin_loops import Bins, Index
from nearkin.rules._loops import ROUNDING, Found, cut_between, gain_over


@jit()
def sample_rows(
    rows: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    size: int,
    phase: float,
    sample: np.ndarray,
    sample_weights: np.ndarray,
) -> int:
    """Draw up to `size` rows of each sign, in proportion to weight, that weigh as much as all. Count them.

    It is a systematic sample, which starts at the share `phase` of its step. `sums` is each sign's weight.
    A row that is heavier than the step keeps its own weight.
    """
    count = 0
    for sign in range(2):
        step = sums[sign] / size
        ahead = phase * step
        for row in rows:
            if signs[row] != sign:
                continue
            if weights[row] < step:
                ahead -= weights[row]
                if ahead >= 0:
                    continue
                ahead += step
            sample[count], sample_weights[row] = row, max(weights[row], step)
            count += 1
    return count


@jit()
def gains(
    rows: np.ndarray,
    column: np.ndarray,
    low: int,
    high: int,
    signs: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    fewest: float,
) -> bool:
    """Whether a span of a `column` of bins has some gain on all the rows, and keeps `fewest` positives."""
    positive, negative, nothing = 0.0, 0.0, ROUNDING * (sums[0] + sums[1])
    for row in rows:
        weight = weights[row] * ((low <= column[row]) & (column[row] < high))
        positive += weight * signs[row]
        negative += weight * (1 - signs[row])
    return gain_over(positive, negative, (sums[1] + 1) / (sums[0] + sums[1] + 1), fewest, nothing) > nothing


@jit(inline=True)
def _weigh_bin(
    index: Index, bin: int, level: int, depths: np.ndarray, signs: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    positive, negative = 0.0, 0.0
    for entry in range(index.bin_starts[bin], index.bin_starts[bin + 1]):
        row = index.bin_rows[entry]
        if depths[row] == level:
            positive += weights[row] * signs[row]
            negative += weights[row] * (1 - signs[row])
    return positive, negative


@jit()
def refine_threshold(
    bins: Bins,
    index: Index,
    found: Found,
    level: int,
    depths: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    fewest: float,
    reach: tuple[int, float],
) -> tuple[int, int]:
    """Move a threshold to where it gains most, among the rows of depth `level`.

    Each way it may go past the nearest row by `reach`, in bins and in weight, but not past the usual bin.
    """
    low, high, positive, negative, outwards = found
    column, nothing = bins.columns[low], ROUNDING * (sums[0] + sums[1])
    first, end, usual = bins.starts[column], bins.starts[column + 1], bins.usual[column]
    end -= np.isnan(bins.values[end - 1])

    bin, steps, passed = high - 1 if outwards > 0 else low, 0, 0.0
    while low <= bin < high and bin != usual and (steps <= reach[0] or passed <= reach[1]):
        bin_positive, bin_negative = _weigh_bin(index, bin, level, depths, signs, weights)
        positive, negative = positive - bin_positive, negative - bin_negative
        bin, passed = bin - outwards, passed + bin_positive + bin_negative
        steps += passed > 0
    # What a sample estimated may be less than what was found.
    positive, negative = max(positive, 0.0), max(negative, 0.0)

    prior, previous = (sums[1] + 1) / (sums[0] + sums[1] + 1), usual if low <= bin == usual < high else -1
    best, inside, outside, steps, passed = nothing, -1, -1, 0, 0.0
    while first <= bin + outwards < end:
        bin += outwards
        steps += passed > 0
        bin_positive, bin_negative = _weigh_bin(index, bin, level, depths, signs, weights)
        if bin_positive + bin_negative > 0 or bin == usual:
            gain = gain_over(positive, negative, prior, max(fewest - nothing, nothing), best)
            if gain > best + nothing and previous >= 0:
                best, inside, outside = gain, previous, bin
            if bin == usual or (steps > reach[0] and passed > reach[1]):
                break
            positive, negative, previous = positive + bin_positive, negative + bin_negative, bin
            passed += 0.0 if low <= bin < high else bin_positive + bin_negative
    if inside < 0:
        return low, high
    cut = cut_between(bins.values, min(inside, outside), max(inside, outside))
    return (low, cut) if outwards > 0 else (cut, high)
