"""Compiled distances to the weighted median of a changing set of rows, from Fenwick trees over their ranks.

Each function does nothing when given None, and Numba then leaves its code out: only those who ask for
absolute error wait for it to compile.
"""

from typing import NamedTuple

from numpy import ndarray

from nearkin._runtime import Floats, Floats3D, Ints, Ints2D, jit
from nearkin.trees._ranking_loops import sort_keys

# The fields of a rank: its target, then weight and amount for one side of a split and for the whole node.
_TARGET, _SIDE, _NODE = 0, 1, 3


class FenwickTrees(NamedTuple):
    """`fenwick` is (outputs, rows, 5) and `rank` (outputs, rows). The others are for sorting."""

    fenwick: Floats3D
    rank: Ints2D
    keys: Floats
    order: Ints


@jit(inner=True)
def _fenwick_add(fenwick: ndarray, rank: int, rows: int, field: int, weight: float, amount: float) -> None:
    while rank < rows:
        fenwick[rank, field] += weight
        fenwick[rank, field + 1] += amount
        rank |= rank + 1


@jit(inner=True)
def rank_targets(
    medians: FenwickTrees | None, outputs: int, rows: int, weight: ndarray, amount: ndarray
) -> None:
    if medians is not None:
        for output in range(outputs):
            for row in range(rows):
                medians.keys[row] = amount[row * outputs + output] / weight[row]
            sort_keys(medians.keys, medians.order, rows)
            fenwick = medians.fenwick[output]
            for rank in range(rows):
                fenwick[rank, _TARGET] = medians.keys[rank]
                fenwick[rank, _NODE] = fenwick[rank, _NODE + 1] = 0.0
            for rank in range(rows):
                row = medians.order[rank]
                medians.rank[output, row] = rank
                _fenwick_add(fenwick, rank, rows, _NODE, weight[row], amount[row * outputs + output])


@jit(inner=True)
def clear_ranks(medians: FenwickTrees | None, outputs: int, rows: int) -> None:
    if medians is not None:
        for output in range(outputs):
            for rank in range(rows):
                medians.fenwick[output, rank, _SIDE] = medians.fenwick[output, rank, _SIDE + 1] = 0.0


@jit(inline=True)
def add_to_ranks(
    medians: FenwickTrees | None, output: int, row: int, rows: int, weight: float, amount: float
) -> None:
    if medians is not None:
        _fenwick_add(medians.fenwick[output], medians.rank[output, row], rows, _SIDE, weight, amount)


@jit(inner=True)
def distance_to_median(
    medians: FenwickTrees | None, output: int, rows: int, weight: float, amount: float, rest: bool
) -> float:
    """For the side, or the `rest` of the node, which has this weight and amount."""
    if medians is None:
        return 0.0
    fenwick, step = medians.fenwick[output], 1
    while 2 * step <= rows:
        step *= 2
    below, weight_below, amount_below = 0, 0.0, 0.0
    while step:
        if below + step < rows:
            sums = fenwick[below + step - 1]
            more = sums[_NODE] - sums[_SIDE] if rest else sums[_SIDE]
            if 2 * (weight_below + more) < weight:
                below, weight_below = below + step, weight_below + more
                amount_below += sums[_NODE + 1] - sums[_SIDE + 1] if rest else sums[_SIDE + 1]
        step //= 2
    return amount - 2 * amount_below + fenwick[below, _TARGET] * (2 * weight_below - weight)
