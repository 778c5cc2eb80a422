"""Compiled pruning."""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, Ints, Ints2D, jit
from nearkin.trees._walk_loops import RoutingArrays, TableArrays, branch_of, leaf_of

# C4.5 prefers the smaller tree unless the larger is better by this many errors.
_SLACK = 0.1


@jit(inner=True)
def _meld(first: int, second: int, alpha: ndarray, left: ndarray, right: ndarray) -> int:
    """Join two skew heaps, each with its largest alpha on top."""
    top = last = -1
    while first >= 0 or second >= 0:
        if first < 0 or (second >= 0 and alpha[second] > alpha[first]):
            first, second = second, first
        if last < 0:
            top = first
        else:
            left[last] = first
        if second < 0:
            break
        last, first = first, right[first]
        right[last], left[last] = left[last], -1
    return top


@jit(unroll=False)
def weakest_links(parent: Ints, saved: Floats, added: Ints, alpha: Floats, heaps: Ints2D) -> None:
    """The alpha at which cost-complexity pruning (Breiman et al. 1984) makes each node a leaf or removes it.

    A split saves `saved` impurity for `added` more leaves. From the bottom up, it absorbs the splits below
    that are stronger than itself, since they can only go with it. Absorbed splits end with `added` 0.
    """
    heap, left, right = heaps[0], heaps[1], heaps[2]
    for node in range(len(parent) - 1, -1, -1):
        if added[node] == 0:
            alpha[node] = -np.inf
            continue
        top = heap[node]
        while top >= 0 and alpha[top] >= saved[node] / added[node] * (1 - 1e-12):
            saved[node] += saved[top]
            added[node] += added[top]
            added[top], top = 0, _meld(left[top], right[top], alpha, left, right)
        alpha[node] = saved[node] / added[node]
        if node:
            heap[parent[node]] = _meld(
                heap[parent[node]], _meld(top, node, alpha, left, right), alpha, left, right
            )
    for node in range(1, len(parent)):
        if alpha[node] > -np.inf and added[node] == 0:
            alpha[node] = np.inf
        alpha[node] = min(alpha[node], alpha[parent[node]])


@jit()
def reduce_error(parent: Ints, is_leaf: Bools, losses: Floats, below: Floats) -> None:
    """From the bottom up, make a leaf of each node that then loses no more (Quinlan 1987)."""
    for node in range(len(parent) - 1, -1, -1):
        is_leaf[node] |= losses[node] <= below[node] * (1 + 1e-12)
        if node:
            below[parent[node]] += losses[node] if is_leaf[node] else below[node]


@jit(inner=True)
def _upper_limit(weight: float, errors: float, z: float) -> float:
    if errors + 0.5 >= weight:
        return weight
    rate, spread = (errors + 0.5) / weight, z * z / weight
    width = np.sqrt(spread * (rate * (1 - rate) + spread / 4))
    return weight * (rate + spread / 2 + width) / (1 + spread)


@jit()
def expected_errors(counts: Floats, confidence: float, z: float) -> float:
    """C4.5's upper confidence limit on the errors of a leaf.

    Exact with no errors, Wilson's with a continuity correction from one error on, and linear in between.
    """
    weight = most = 0.0
    for count in counts:
        weight, most = weight + count, max(most, count)
    errors = weight - most
    if errors >= 1:
        return _upper_limit(weight, errors, z)
    error_free = weight * (1 - confidence ** (1 / weight))
    return error_free + errors * (max(_upper_limit(weight, 1.0, z), 1.0) - error_free)


@jit(inner=True)
def _partition(
    tree: RoutingArrays, cells: TableArrays, node: int, rows: ndarray, spare: ndarray, ends: ndarray
) -> None:
    """Order the rows by their branch; `ends` tells where each branch's rows end."""
    for branch in range(len(ends)):
        ends[branch] = 0
    for i in range(len(rows)):
        spare[0, i], spare[1, i] = rows[i], branch_of(tree, cells, node, rows[i])
        ends[spare[1, i]] += 1
    before = 0
    for branch in range(len(ends)):
        ends[branch], before = before, before + ends[branch]
    for i in range(len(rows)):
        rows[ends[spare[1, i]]] = spare[0, i]
        ends[spare[1, i]] += 1


@jit(unroll=False)
def prune_pessimistically(
    tree: RoutingArrays,
    cells: TableArrays,
    labels: Ints,
    weights: Floats,
    confidence: float,
    z: float,
    state: tuple[Ints2D, Ints, Ints2D, Ints, Floats2D, Floats2D, Floats, Floats, Bools],
    top: int,
    budget: int,
) -> int:
    """Replace each subtree by a leaf or by its heaviest branch if no more errors are expected (Quinlan 1993).

    Changes the tree's `column` and `children`, whose last place holds the root. A task on the stack is such
    a place, a range of the rows, and whether the children are done. Returns how many tasks are left.
    """
    stack, order, spare, ends, counts, trial, expected, node_weight, is_tried = state
    while top and budget > 0:
        top -= 1
        place, start, stop, is_ready = stack[top]
        node, rows = tree.children[place], order[start:stop]
        first, last = tree.child_start[node], tree.child_start[node + 1]
        budget -= len(rows)
        if tree.column[node] >= 0 and not is_ready:
            _partition(tree, cells, node, rows, spare, ends[first:last])
            stack[top, 3] = 1
            for child in range(first, last):
                top += 1
                stack[top, 0], stack[top, 1] = child, start + (ends[child - 1] if child > first else 0)
                stack[top, 2], stack[top, 3] = start + ends[child], 0
            top += 1
            continue
        node_weight[node] = 0.0
        for label in range(counts.shape[1]):
            counts[node, label] = 0.0
        for row in rows:
            counts[node, labels[row]] += weights[row]
            node_weight[node] += weights[row]
        expected[node] = as_leaf = expected_errors(counts[node], confidence, z)
        if tree.column[node] < 0:
            continue
        as_tree, heaviest = 0.0, first
        for child in range(first, last):
            as_tree += expected[tree.children[child]]
            if node_weight[tree.children[child]] > node_weight[tree.children[heaviest]]:
                heaviest = child
        # Only the rows of the other branches are new to the heaviest one.
        raised, tried = tree.children[heaviest], 0
        own_start = ends[heaviest - 1] if heaviest > first else 0
        for i in range(len(rows)):
            if own_start <= i < ends[heaviest]:
                continue
            leaf = leaf_of(tree, cells, raised, rows[i])
            if not is_tried[leaf]:
                is_tried[leaf], spare[0, tried], tried = True, leaf, tried + 1
                for label in range(counts.shape[1]):
                    trial[leaf, label] = counts[leaf, label]
            trial[leaf, labels[rows[i]]] += weights[rows[i]]
        as_branch = expected[raised]
        for leaf in spare[0, :tried]:
            as_branch += expected_errors(trial[leaf], confidence, z) - expected[leaf]
            is_tried[leaf] = False
        if as_leaf <= min(as_tree, as_branch) + _SLACK:
            tree.column[node] = -1
        elif as_branch <= as_tree + _SLACK:
            tree.children[place], stack[top, 3] = raised, 0
            top += 1
        else:
            expected[node] = as_tree
    return top


@jit()
def find_parents(tree: RoutingArrays, parent: Ints) -> None:
    """After pruning, the parent of each node that can be reached. The others keep -2."""
    parent[tree.children[-1]] = -1
    for node in range(len(parent)):
        if parent[node] > -2 and tree.column[node] >= 0:
            for child in tree.children[tree.child_start[node] : tree.child_start[node + 1]]:
                parent[child] = node
