"""Find the best split of a leaf from its histogram.

A split keeps the rows in a range of one feature's bins on the left. For sums of gradients G and Hessians H,
and a penalty l, it should maximise G_L^2 / (H_L + l) + G_R^2 / (H_R + l) (Chen and Guestrin 2016).

A feature of B bins has B *candidates* for the ranges [0, t], which send missing values left. It may have B
more for a second test: [1, t], which sends them right, or [t, t], which singles out a category. Each leaf
keeps the packed sum and the count on the left of every candidate.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int32, ndarray, uint64

from nearkin._runtime import Int32s, Int32s2D, Ints2D, Singles, jit
from nearkin.boosting._histogram_loops import FIRST_CANDIDATE, FIRST_SLOT, SECOND_TEST, ZERO_BIN
from nearkin.trees import splitmix64

NO_TEST, MISSING_RIGHT, EQUALITY = range(3)
HESSIAN_MASK = (1 << 32) - 1
# How much longer `noise` is than the list of candidates.
NOISE_SHIFTS = 1 << 12

_ZERO = float32(0)


class Candidates(NamedTuple):
    # (leaves, candidates)
    sums: Ints2D
    # The same memory as each Hessian followed by its gradient, of which a vector holds twice as many.
    halves: Int32s2D
    counts: Int32s2D
    # 1 where the left may not be above the right, -1 for the reverse, and otherwise 0.
    directions: Singles
    # Random factors for the gains. Each leaf reads them from a place of its own.
    noise: Singles
    # The bits of each gain in the leaf being searched, which order as the gains do.
    ranks: Int32s


@jit(inner=True)
def move_counts(source: ndarray, target: ndarray) -> None:
    """Add one histogram to another, and clear it."""
    for index in range(len(source)):
        target[index] += source[index]
        source[index] = 0


@jit(inner=True)
def accumulate(
    features: ndarray, histogram: ndarray, total: int, count: int, sums: ndarray, counts: ndarray
) -> None:
    """Turn a histogram into the candidates' sums and counts, and clear it.

    `features` has one row more than those to do. `total` and `count` are of the whole leaf.
    """
    for feature in range(len(features) - 1):
        slots = histogram[2 * features[feature, FIRST_SLOT] : 2 * features[feature + 1, FIRST_SLOT]]
        size, first = len(slots) >> 1, features[feature, FIRST_CANDIDATE]
        own_sums, own_counts, left, rows = sums[first:], counts[first:], 0, 0
        for bin_ in range(size):
            left, rows = left + slots[uint64(2 * bin_)], rows + slots[uint64(2 * bin_ + 1)]
            own_sums[bin_], own_counts[bin_] = left, rows
        if rows < count:  # a sparse feature does not list its zeros
            for bin_ in range(features[feature, ZERO_BIN], size):
                own_sums[bin_] += total - left
                own_counts[bin_] += count - rows
        more_sums, more_counts = own_sums[size:], own_counts[size:]
        if features[feature, SECOND_TEST] == MISSING_RIGHT:
            left, rows = slots[0], slots[1]
            for bin_ in range(size):
                more_sums[bin_], more_counts[bin_] = own_sums[bin_] - left, own_counts[bin_] - rows
        elif features[feature, SECOND_TEST] == EQUALITY:
            for bin_ in range(size):
                more_sums[bin_], more_counts[bin_] = slots[uint64(2 * bin_)], slots[uint64(2 * bin_ + 1)]
    used = histogram[2 * features[0, FIRST_SLOT] : 2 * features[-1, FIRST_SLOT]]
    for index in range(len(used)):
        used[index] = 0


@jit(inner=True)
def subtract(candidates: Candidates, whole: int, part: int, start: int, stop: int) -> None:
    sums, less_sums = candidates.sums[whole, start:stop], candidates.sums[part, start:stop]
    counts, less_counts = candidates.counts[whole, start:stop], candidates.counts[part, start:stop]
    for index in range(len(sums)):
        sums[index] -= less_sums[index]
        counts[index] -= less_counts[index]


@jit(inner=True)
def rank_candidates(
    candidates: Candidates,
    table: int,
    leaf: tuple[int, int, int],
    limits: tuple[int, int, float],
    start: int,
    stop: int,
) -> None:
    """With a = H_L + l and b = H_R + l, the gain rises with (G_L b - G_R a)^2 / (a b).

    Single precision is enough for that form, which does not take the parent's score from its children's.
    """
    total, count, seed = leaf
    fewest, lightest, l2 = int32(limits[0]), int32(limits[1]), float32(limits[2])
    gradient, hessian, most = int32(total >> 32), int32(total & HESSIAN_MASK), int32(count - fewest)
    heaviest, unit = int32(hessian - lightest), float32(1 / (hessian + 2 * limits[2]))
    halves, counts = candidates.halves[table, 2 * start :], candidates.counts[table, start:stop]
    directions, ranks = candidates.directions[start:], candidates.ranks[start:]
    noise = candidates.noise[start + (seed & NOISE_SHIFTS - 1) :]
    for index in range(len(counts)):
        left_hessian, left_gradient = halves[uint64(2 * index)], halves[uint64(2 * index + 1)]
        rows = counts[index]
        a, b = (float32(left_hessian) + l2) * unit, (float32(int32(hessian - left_hessian)) + l2) * unit
        difference = float32(left_gradient) * b - float32(int32(gradient - left_gradient)) * a
        gain = difference * difference / (a * b) * noise[index]
        is_valid = (rows >= fewest) & (rows <= most) & (left_hessian >= lightest) & (left_hessian <= heaviest)
        is_valid &= difference * directions[index] >= _ZERO
        ranks[index] = float32(gain if is_valid else _ZERO).view(int32)


@jit(inner=True)
def best_feature(features: ndarray, ranks: ndarray, wanted: int, seed: int, start: int, stop: int) -> int:
    """The highest rank among some features, and the first that has it, as `rank * 2^32 - feature`; or 0.

    Only `wanted` of all the features are drawn, by selection sampling (Knuth's Algorithm S).
    """
    best, left = 0, len(features) - 1
    for feature in range(stop):
        is_drawn = (
            wanted >= left or np.int64(splitmix64(uint64(seed + feature)) >> uint64(32)) * left >> 32 < wanted
        )
        wanted, left = wanted - int(is_drawn), left - 1
        if is_drawn and feature >= start:
            own = ranks[features[feature, FIRST_CANDIDATE] : features[feature + 1, FIRST_CANDIDATE]]
            highest = int32(0)
            for index in range(len(own)):
                highest = max(highest, own[index])
            best = max(best, int(np.int64(highest) << 32) - feature)
    return best


@jit(inner=True)
def best_candidate(features: ndarray, ranks: ndarray, best: int) -> int:
    """The candidate that `best_feature` found."""
    feature = -best & HESSIAN_MASK
    candidate = features[feature, FIRST_CANDIDATE]
    while ranks[candidate] != (best + feature) >> 32:
        candidate += 1
    return candidate


@jit(inner=True)
def range_of_bins(fields: ndarray, size: int, counts: ndarray, candidate: int, count: int) -> tuple[int, int]:
    """A candidate's lowest bin and the number that follow it, for a feature of `size` bins.

    A threshold goes to the middle of any bins that the leaf has no rows in. If it has no missing values,
    those of new rows go to the larger side.
    """
    first = fields[FIRST_CANDIDATE]
    is_second, rows = candidate >= first + size, counts[candidate]
    base = first + size * is_second
    if is_second and fields[SECOND_TEST] == EQUALITY:
        return candidate - base, 0
    lowest, highest, last = candidate, candidate, base + size - 1
    while lowest > base and counts[lowest - 1] == rows:
        lowest -= 1
    while highest < last and counts[highest + 1] == rows:
        highest += 1
    if lowest == base or highest == last:  # the missing values against all others
        return (1, 254) if is_second else (0, 0)
    low = int(is_second if counts[first] else 2 * rows < count)
    return low, (lowest + highest) // 2 - base - low
