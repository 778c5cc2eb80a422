"""Compiled walks through a grown tree, in which every node comes after its parent."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, Ints, Ints2D, jit


class TableArrays(NamedTuple):
    """A table's values: dense rows of `width` cells, or the arrays of a CSR matrix if that is 0."""

    data: Floats
    width: int
    starts: Ints
    columns: Ints


class RoutingArrays(NamedTuple):
    """The arrays of a `TreeStructure` that lead a row to its leaf."""

    column: Ints
    threshold: Floats
    missing_branch: Ints
    other_branch: Ints
    child_start: Ints
    children: Ints
    route_start: Ints
    route_code: Ints
    route_branch: Ints


@jit(inner=True)
def _find(ascending: ndarray, start: int, stop: int, wanted: float) -> int:
    """The place of `wanted` in `start:stop`, or -1."""
    end = stop
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if ascending[middle] < wanted else (start, middle)
    return start if start < end and ascending[start] == wanted else -1


@jit(inline=True)
def branch_of(tree: RoutingArrays, cells: TableArrays, node: int, row: int) -> int:
    at = np.uintp(node)
    if cells.width:
        value = cells.data[np.uintp(row * cells.width + tree.column[at])]
    else:
        place = _find(cells.columns, cells.starts[row], cells.starts[row + 1], float(tree.column[at]))
        value = cells.data[place] if place >= 0 else 0.0
    if value != value:
        return tree.missing_branch[at]
    if tree.threshold[at] == tree.threshold[at]:
        return int(value > tree.threshold[at])
    place = _find(tree.route_code, tree.route_start[node], tree.route_start[node + 1], value)
    return tree.route_branch[place] if place >= 0 else tree.other_branch[at]


@jit(inline=True)
def leaf_of(tree: RoutingArrays, cells: TableArrays, node: int, row: int) -> int:
    while tree.column[np.uintp(node)] >= 0:
        node = tree.children[np.uintp(tree.child_start[np.uintp(node)] + branch_of(tree, cells, node, row))]
    return node


@jit()
def find_leaves(tree: RoutingArrays, cells: TableArrays, first: int, leaves: Ints) -> None:
    for i in range(len(leaves)):
        leaves[i] = leaf_of(tree, cells, np.int64(0), first + i)


@jit()
def find_depths(parent: Ints, depth: Ints) -> None:
    depth[0] = 0
    for node in range(1, len(parent)):
        depth[node] = depth[parent[node]] + 1


@jit()
def find_stops(parent: Ints, is_end: Bools, stop: Ints) -> None:
    """For each node, the first on its path that `is_end`, or else itself."""
    stop[0] = 0
    for node in range(1, len(parent)):
        above = stop[parent[node]]
        stop[node] = above if is_end[above] else node


@jit()
def add_upwards(parent: Ints, sums: Floats) -> None:
    for node in range(len(parent) - 1, 0, -1):
        sums[parent[node]] += sums[node]


@jit()
def add_along_paths(parent: Ints, leaves: Ints, slots: Ints2D, amounts: Floats2D, sums: Floats2D) -> None:
    """Row by row, so that a node's sums do not depend, even in rounding, on the splits below it."""
    for row in range(len(leaves)):
        for output in range(slots.shape[1]):
            node, slot, amount = leaves[row], np.uintp(slots[row, output]), amounts[row, output]
            while node >= 0:
                sums[np.uintp(node), slot] += amount
                node = parent[np.uintp(node)]


@jit(unroll=False)
def add_losses(
    parent: Ints,
    leaves: Ints,
    predictions: Floats2D,
    targets: Floats2D,
    weights: Floats,
    power: int,
    losses: Floats,
) -> None:
    """What each node would lose on its rows as a leaf: |error| to the power of 0, 1 or 2."""
    for row in range(len(leaves)):
        node = leaves[row]
        while node >= 0:
            for output in range(targets.shape[1]):
                error = abs(predictions[node, output] - targets[row, output])
                loss = error * error if power == 2 else error if power == 1 else 1.0 * (error > 0)
                losses[node] += weights[row] * loss
            node = parent[node]


@jit()
def list_paths(parent: Ints, leaves: Ints, ends: Ints, nodes: Ints) -> None:
    for row in range(len(leaves)):
        node, at = leaves[row], ends[row]
        while node >= 0:
            at -= 1
            nodes[at], node = node, parent[node]
