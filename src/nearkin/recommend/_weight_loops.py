"""One row's weights with all other rows of a matrix with missing values. Rows are users or items.

The weight of rows a and b is sum(a b) / sqrt(sum(a a) sum(b b)) * n / (n + shrinkage), over the n columns
that both fill. Walking the columns that a fills meets just those terms.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Ints, UInt32s, jit

# A correlation this small is a rounded 0; as a lone neighbour it would count in full.
ZERO = 1e-9
# The four sums of this many rows stay in the first-level cache.
TILE = 480


class RatingLists(NamedTuple):
    """List j is `members[starts[j]:starts[j + 1]]`, with a value for each member."""

    starts: Ints
    members: UInt32s
    values: Floats


class RatingColumns(NamedTuple):
    """Each column's rows. A well-filled one is also `dense[slots[column]]`, with NaN where missing."""

    lists: RatingLists
    slots: Ints  # -1 for the others
    dense: Floats2D  # ends in a column of NaN


class Weighting(NamedTuple):
    """The parameters of the weight's formula."""

    min_overlap: float
    shrinkage: float
    lowest: float  # 0 leaves out negative weights


class WeightBuffers(NamedTuple):
    weights: Floats  # (rows,), all 0 between uses
    sums: Floats  # (4 * rows,): each row's ab, aa, bb and n side by side, all 0 between uses
    touched: UInt32s  # (rows,)
    tile: Floats  # (4 * TILE,): all ab, then all aa, all bb, all n
    dense_slots: Ints  # (dense columns + 3,)
    dense_values: Floats


@jit(inline=True)
def _weight(ab: float, aa: float, bb: float, n: float, weighting: Weighting) -> float:
    norm = np.sqrt(aa * bb)
    weight = ab * n / (norm * (n + weighting.shrinkage))
    counts = (n >= weighting.min_overlap) & (abs(ab) > ZERO * norm) & (norm > 0) & (weight > weighting.lowest)
    return weight if counts else 0.0


@jit(inner=True)
def _add_list(a: float, rows: ndarray, values: ndarray, sums: ndarray) -> None:
    for j in range(len(rows)):
        b, at = values[j], np.uint64(rows[j]) * np.uint64(4)
        sums[at] += a * b
        sums[at + np.uint64(1)] += a * a
        sums[at + np.uint64(2)] += b * b
        sums[at + np.uint64(3)] += 1.0


@jit(inline=True)
def _terms(a: float, b: float) -> tuple[float, float, float, float]:
    filled = b == b
    b = b if filled else 0.0
    return a * b, (a * a if filled else 0.0), b * b, (1.0 if filled else 0.0)


@jit(inner=True)
def _add_four_dense(a: ndarray, b0: ndarray, b1: ndarray, b2: ndarray, b3: ndarray, tile: ndarray) -> None:
    """Four columns at once, so that each sum is loaded and stored a quarter as often."""
    a0, a1, a2, a3 = a[0], a[1], a[2], a[3]
    for j in range(min(len(b0), TILE)):
        p, q, r, s = _terms(a0, b0[j]), _terms(a1, b1[j]), _terms(a2, b2[j]), _terms(a3, b3[j])
        tile[j] += (p[0] + q[0]) + (r[0] + s[0])
        tile[j + TILE] += (p[1] + q[1]) + (r[1] + s[1])
        tile[j + 2 * TILE] += (p[2] + q[2]) + (r[2] + s[2])
        tile[j + 3 * TILE] += (p[3] + q[3]) + (r[3] + s[3])


@jit(inner=True)
def _weigh_all(dense: ndarray, n_dense: int, weighting: Weighting, scratch: WeightBuffers) -> None:
    tile, slots = scratch.tile, scratch.dense_slots
    for j in range(n_dense, n_dense + 3):
        slots[j], scratch.dense_values[j] = len(dense) - 1, 0.0
    for start in range(0, len(scratch.weights), TILE):
        stop = start + TILE
        weights, sums = scratch.weights[start:stop], scratch.sums[4 * start : 4 * stop]
        for j in range(len(weights)):
            for part in range(4):
                tile[j + part * TILE] = sums[4 * j + part]
        for j in range(len(sums)):
            sums[j] = 0.0
        for j in range(0, n_dense, 4):
            b0, b1 = dense[slots[j]][start:stop], dense[slots[j + 1]][start:stop]
            b2, b3 = dense[slots[j + 2]][start:stop], dense[slots[j + 3]][start:stop]
            _add_four_dense(scratch.dense_values[j:], b0, b1, b2, b3, tile)
        for j in range(len(weights)):
            weights[j] = _weight(tile[j], tile[j + TILE], tile[j + 2 * TILE], tile[j + 3 * TILE], weighting)


@jit(inner=True)
def _weigh_touched(filled: ndarray, lists: RatingLists, weighting: Weighting, scratch: WeightBuffers) -> int:
    sums, count = scratch.sums, 0
    for column in filled:
        for row in lists.members[lists.starts[column] : lists.starts[column + 1]]:
            at = 4 * np.int64(row)
            if sums[at + 3] > 0:
                scratch.weights[row] = _weight(sums[at], sums[at + 1], sums[at + 2], sums[at + 3], weighting)
                sums[at] = sums[at + 1] = sums[at + 2] = sums[at + 3] = 0.0
                scratch.touched[count] = row
                count += 1
    return count


@jit()
def weigh(
    filled: UInt32s, values: Floats, columns: RatingColumns, weighting: Weighting, scratch: WeightBuffers
) -> int:
    """Set `scratch.weights` for the row that has `values` in the columns `filled`.

    Returns how many rows are listed in `scratch.touched` as the only ones set, or -1 if all were set.
    """
    lists, n_dense, walked = columns.lists, np.int64(0), 0
    for j in range(len(filled)):
        column = filled[j]
        if columns.slots[column] >= 0:
            scratch.dense_slots[n_dense], scratch.dense_values[n_dense] = columns.slots[column], values[j]
            n_dense += 1
        else:
            start, stop = lists.starts[column], lists.starts[column + 1]
            _add_list(values[j], lists.members[start:stop], lists.values[start:stop], scratch.sums)
            walked += stop - start
    if n_dense == 0 and 2 * walked < len(scratch.weights):
        return _weigh_touched(filled, lists, weighting, scratch)
    _weigh_all(columns.dense, n_dense, weighting, scratch)
    return -1
