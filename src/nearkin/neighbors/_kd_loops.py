"""Compiled steps of the KD-tree."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, Floats3D, Ints, Ints2D, UInt16s, UInt32s, jit
from nearkin.measures import accumulate, power_norm
from nearkin.neighbors._collect_loops import Candidates, offer

# A node's fields. Its children are FIRST_CHILD and the node after; a leaf has 0 there.
START, STOP, FIRST_CHILD = 0, 1, 2
_SAMPLE = 32


class KDArrays(NamedTuple):
    columns: Floats2D  # (columns, rows), rows in tree order
    rows: Ints  # their original numbers
    nodes: Ints2D  # (nodes, 3)
    boxes: Floats3D  # (nodes, 2, columns): lowest and highest


@jit(inline=True)
def _choose_split(
    columns: ndarray, start: int, stop: int, step: int, weights: ndarray, is_category: ndarray
) -> tuple[int, float]:
    """The column with the widest spread among every `step`-th row, and a value that parts those rows."""
    best, best_spread, threshold = -1, 0.0, 0.0
    for j in range(len(columns)):
        lowest, highest, total, count = np.inf, -np.inf, 0.0, 0
        for i in range(start, stop, step):
            value = columns[j, np.uint64(i)]
            lowest, highest = (value if value < lowest else lowest), (value if value > highest else highest)
            total, count = total + value, count + 1
        spread = weights[j] * (min(highest - lowest, 1.0) if is_category[j] else highest - lowest)
        if spread > best_spread:
            mean = total / count
            best, best_spread, threshold = j, spread, mean if lowest < mean <= highest else highest
    return best, threshold


@jit(inline=True)
def _partition(
    tree: KDArrays, start: int, stop: int, column: int, threshold: float, misplaced: ndarray
) -> int:
    """Move the rows below the threshold to the front, without branching on them."""
    values, below = tree.columns[column, start:stop], 0
    for i in range(len(values)):
        below += values[i] < threshold
    count = 0
    for i in range(below):
        misplaced[np.uint64(count)] = i
        count += values[i] >= threshold
    swaps = count
    for i in range(below, len(values)):
        misplaced[np.uint64(count)] = i
        count += values[np.uint64(i)] < threshold
    left, right = misplaced[:swaps], misplaced[swaps:count]
    for j in range(len(tree.columns)):
        values = tree.columns[j, start:stop]
        for i in range(swaps):
            values[left[i]], values[right[i]] = values[right[i]], values[left[i]]
    rows = tree.rows[start:stop]
    for i in range(swaps):
        rows[left[i]], rows[right[i]] = rows[right[i]], rows[left[i]]
    return start + below


@jit(needed="on large tables")
def grow(
    tree: KDArrays,
    progress: Ints,
    leaf_size: int,
    weights: Floats,
    is_category: Bools,
    misplaced: UInt32s,
    work: int,
) -> None:
    """Split nodes, breadth first, until done or out of nodes or work. `progress` is (next node, nodes)."""
    nodes = tree.nodes
    while progress[0] < progress[1] <= len(nodes) - 2 and work > 0:
        node, child = progress[0], progress[1]
        start, stop = nodes[node, START], nodes[node, STOP]
        column, threshold, step = -1, 0.0, (stop - start) // _SAMPLE + 1
        while stop - start > leaf_size and column < 0 and step > 0:
            column, threshold = _choose_split(tree.columns, start, stop, step, weights, is_category)
            step = 1 if step > 1 else 0  # the sample was all alike, so look at every row
        if column >= 0:
            middle = _partition(tree, start, stop, column, threshold, misplaced)
            nodes[node, FIRST_CHILD] = child
            nodes[child, START], nodes[child, STOP] = start, middle
            nodes[child + 1, START], nodes[child + 1, STOP] = middle, stop
            progress[1] += 2
        progress[0] += 1
        work -= (stop - start) * len(tree.columns)


@jit(needed="on large tables")
def fit_boxes(tree: KDArrays) -> int:
    """Fill in the tight box of each node, and return the tree's depth."""
    nodes, boxes = tree.nodes, tree.boxes
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, FIRST_CHILD]
        for j in range(len(tree.columns)):
            lowest, highest = np.inf, -np.inf
            if child:
                lowest = min(boxes[child, 0, j], boxes[child + 1, 0, j])
                highest = max(boxes[child, 1, j], boxes[child + 1, 1, j])
            else:
                for value in tree.columns[j, nodes[node, START] : nodes[node, STOP]]:
                    lowest = value if value < lowest else lowest
                    highest = value if value > highest else highest
            boxes[node, 0, j], boxes[node, 1, j] = lowest, highest
    depth = level_end = next_end = 0
    for node in range(len(nodes)):
        if node > level_end:
            depth, level_end = depth + 1, next_end
        next_end = max(next_end, nodes[node, FIRST_CHILD] + 1)
    return depth


@jit(inline=True)
def _box_distance(
    query: ndarray,
    boxes: ndarray,
    node: int,
    weights: ndarray,
    is_category: ndarray,
    power: float,
    total: float,
    steps: ndarray,
) -> float:
    """A lower bound on the reduced distance to any row in the node's box."""
    for j in range(len(query)):
        under, over = boxes[node, 0, j] - query[j], query[j] - boxes[node, 1, j]
        step = under if under > over else over
        step = step if step > 0 else 0.0
        if is_category[j]:
            total += weights[j] if step > 0 else 0.0
        elif power == 2:
            total += weights[j] * (step * step)
        elif power == 1:
            total += weights[j] * step
        elif power == np.inf:
            total = max(total, weights[j] * step)
        else:
            steps[j] = step
    if power == 1 or power == 2 or power == np.inf:
        return total
    return power_norm(steps, weights, len(query), power) * (1 - 1e-12)


@jit(needed="on large tables")
def search(
    tree: KDArrays,
    queries: Floats2D,
    initial: Floats,
    first: int,
    weights: Floats,
    is_category: Bools,
    power: float,
    scratch: tuple[Ints, Floats, Floats, Floats],
    max_work: int,
    found: Candidates,
) -> tuple[int, int]:
    """Search depth first, nearer child first. Returns the next query, and the work done in rows."""
    stack, stack_bounds, steps, values = scratch
    nodes, work = tree.nodes, 0
    for q in range(first, len(queries)):
        if work > max_work:
            return q, work
        query, bound = queries[q], found.bound[q]
        stack[0], stack_bounds[0], height = 0, 0.0, 1
        while height:
            height -= 1
            if stack_bounds[height] > bound:
                continue
            node = stack[height]
            child = nodes[node, FIRST_CHILD]
            if child:
                left = _box_distance(query, tree.boxes, child, weights, is_category, power, initial[q], steps)
                right = _box_distance(
                    query, tree.boxes, child + 1, weights, is_category, power, initial[q], steps
                )
                right_first = right < left
                stack[height], stack_bounds[height] = child + 1 - right_first, left if right_first else right
                stack[height + 1] = child + right_first
                stack_bounds[height + 1] = right if right_first else left
                height, work = height + 2, work + 16
                continue
            for start in range(nodes[node, START], nodes[node, STOP], len(values)):
                out = values[: nodes[node, STOP] - start]
                for i in range(len(out)):
                    out[i] = initial[q]
                accumulate(query, tree.columns, start, weights, is_category, power, steps, out)
                for i in range(len(out)):
                    if out[i] <= bound:
                        bound = offer(found, q, out[i], tree.rows[start + i])
                work += len(out) + 16
    return len(queries), work


@jit(needed="on large tables")
def locate(tree: KDArrays, queries: Floats2D, levels: int, out: UInt16s) -> None:
    """The turns of each query's way down, as bits. Queries with like bits read the same rows."""
    for q in range(len(queries)):
        node = turns = 0
        for _ in range(levels):
            child, lead = tree.nodes[node, FIRST_CHILD], 0.0
            for j in range(queries.shape[1] if child else 0):
                x = queries[q, j]
                lead += max(tree.boxes[child, 0, j] - x, x - tree.boxes[child, 1, j], 0.0)
                lead -= max(tree.boxes[child + 1, 0, j] - x, x - tree.boxes[child + 1, 1, j], 0.0)
            node, turns = child + (lead > 0) if child else node, 2 * turns + (lead > 0)
        out[q] = turns
