"""Compiled scores of a node's splits.

A row adds an *amount* to one *slot* for each output: its weight to its class, or its weighted target to the
output. The *score* of a set of rows is minus its weight times its impurity, up to terms that every split
shares, so a split's *gain* is the score of its branches less that of the node. With sums s and weight w:

    Gini, squared error   sum(s^2) / w
    entropy               sum(s log2 s) - outputs w log2 w
    Poisson               sum(s log(s / w))
    absolute error        minus the distances to the weighted median
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, UInt32s, jit
from nearkin.trees._median_loops import FenwickTrees, add_to_ranks, clear_ranks, distance_to_median
from nearkin.trees._ranking_loops import ROW_MASK

SQUARES, ENTROPY, POISSON, ABSOLUTE = range(4)


class NodeSummary(NamedTuple):
    """What every candidate split of a node is measured against."""

    criterion: int
    # Whether `scan_squares` applies, and is accurate enough for these weights.
    is_fast: bool
    outputs: int
    rows: int
    slots: int
    weight: float
    score: float
    # Gains closer than this are tied.
    tolerance: float
    min_rows: int
    min_weight: float


class NodeSums(NamedTuple):
    """A node's rows, numbered from 0, and the sums of all of them and of those moved to one `side`."""

    slot: UInt32s
    amount: Floats
    weight: Floats
    total: Floats
    side: Floats
    # x log2 x of whole numbers; empty if some weight is not whole.
    x_log_x: Floats
    medians: FenwickTrees | None


@jit(inline=True)
def clear_side(node: NodeSummary, sums: NodeSums) -> None:
    for slot in range(node.slots):
        sums.side[slot] = 0.0
    clear_ranks(sums.medians, node.outputs, node.rows)


@jit(inline=True)
def move(node: NodeSummary, sums: NodeSums, entry: int, sign: float) -> float:
    """Add an entry's row to the side, or take it away. Returns the change in weight."""
    row = entry & ROW_MASK
    weight = sign * sums.weight[np.uintp(row)]
    for output in range(node.outputs):
        at = np.uintp(row * node.outputs + output)
        sums.side[sums.slot[at]] += sign * sums.amount[at]
        add_to_ranks(sums.medians, output, row, node.rows, weight, sign * sums.amount[at])
    return weight


@jit(inline=True)
def _x_log_x(table: ndarray, x: float) -> float:
    if len(table):
        return table[np.uintp(np.int64(x))]
    return x * np.log2(x) if x > 0 else 0.0


@jit(inline=True)
def score(node: NodeSummary, sums: NodeSums, weight: float, rest: bool) -> float:
    """The score of the side, or of the `rest` of the node, which has this weight."""
    result = 0.0
    for slot in range(node.slots):
        amount = sums.total[slot] - sums.side[slot] if rest else sums.side[slot]
        if node.criterion == SQUARES:
            result += amount * amount
        elif node.criterion == ENTROPY:
            result += _x_log_x(sums.x_log_x, amount)
        elif node.criterion == ABSOLUTE:
            result -= distance_to_median(sums.medians, slot, node.rows, weight, amount, rest)
        elif amount > 1e-13 * sums.total[slot]:
            result += amount * np.log(amount / weight)
        elif sums.total[slot] > 0:
            return -np.inf  # a Poisson leaf must not predict zero
    if node.criterion == ENTROPY:
        return result - node.outputs * _x_log_x(sums.x_log_x, weight)
    return result / weight if node.criterion == SQUARES else result


@jit(inline=True)
def is_allowed(node: NodeSummary, rows: int, weight: float) -> bool:
    """Whether a side of this size and the rest are both large enough."""
    lighter = min(weight, node.weight - weight)
    return min(rows, node.rows - rows) >= node.min_rows and lighter >= node.min_weight and lighter > 0


@jit(inline=True)
def gain_of_side(node: NodeSummary, sums: NodeSums, rows: int, weight: float) -> float:
    if not is_allowed(node, rows, weight):
        return -np.inf
    gain = -node.score
    for branch in range(2):
        gain += score(node, sums, node.weight - weight if branch else weight, branch == 1)
    return gain


@jit(inner=True)
def branch_entropy(node: NodeSummary, weight: float) -> float:
    """One branch's term in the entropy of the branches' sizes."""
    return -weight / node.weight * np.log2(weight / node.weight)
