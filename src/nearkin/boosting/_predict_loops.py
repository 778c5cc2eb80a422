"""Add up trees over binned rows.

Of many rows, none walks a tree: each split is applied in turn to 64 rows at once, as it was in training.
Nothing here depends on a branch that the processor would have to guess.
"""

import numpy as np

from nearkin._runtime import (
    WORD,
    Floats,
    Floats2D,
    Int32s2D,
    Ints,
    Ints2D,
    UInt8s,
    UInt8s2D,
    UInt16s,
    bits_within,
    fill_where,
    jit,
)
from nearkin.boosting._binning_loops import first_at_least
from nearkin.boosting._grow_loops import FEATURE, LOW, PARENT, SPAN

# Two codes as one number, which a double holds exactly.
PAIR_FACTOR = 2.0**26
NODE_FIELDS, FIRST_LEAF = 4, 1 << 15


@jit()
def add_trees(
    bins: UInt8s2D, starts: Ints, splits: Int32s2D, values: Floats, leaves: UInt16s, scores: Floats2D
) -> None:
    """Tree t has the leaves from `starts[t]` on, and adds to the scores of output t modulo their number.

    `bins` is (features, rows) and `scores` (outputs, rows). The rows of `bins` and the length of `leaves`,
    which is scratch, are multiples of 64.
    """
    for first in range(0, scores.shape[1], len(leaves)):
        width = min(len(leaves), bins.shape[1] - first)
        for tree in range(len(starts) - 1):
            own, own_values = splits[starts[tree] : starts[tree + 1]], values[starts[tree] :]
            for row in range(width):
                leaves[row] = 0
            for leaf in range(1, len(own)):
                parent, low, span = own[leaf, PARENT], own[leaf, LOW], own[leaf, SPAN]
                offset = own[leaf, FEATURE] * bins.shape[1] + first
                for word in range(width >> 6):
                    row = word * WORD
                    moving = bits_within(leaves, row, parent, 0) & ~bits_within(bins, offset + row, low, span)
                    fill_where(leaves, row, moving, leaf)
            totals = scores[tree % len(scores), first : first + width]
            for row in range(len(totals)):
                totals[row] += own_values[leaves[row]]


@jit(unroll=False)
def walk_trees(
    values: Floats2D,
    features: Ints2D,
    edges: Floats,
    cell_bins: UInt8s,
    nodes: UInt16s,
    leaf_values: Floats,
    base: Floats,
    starts: Ints,
    scratch: Int32s2D,
    scores: Floats2D,
) -> None:
    """The (rows, outputs) scores of a few rows of a table, as `RowWalk` lays the model out.

    All trees go down a level at a time, without branches, so that their reads of memory overlap.
    """
    bins, at, moving, ends = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(values)):
        for feature in range(len(features)):
            first, second, start, count, table = features[feature]
            value = values[row, first]
            if table < 0:
                bins[feature] = first_at_least(edges, start, count, value) - start + (value == value)
                continue
            key = value + 1 if value == value else 0.0
            if second >= 0:
                value = values[row, second]
                key = key * PAIR_FACTOR + (value + 1 if value == value else 0.0)
            place = first_at_least(edges, start, count, key)
            bins[feature] = cell_bins[table + (place - start if edges[place] == key else count)]
        count = trees = len(starts) - 1
        for tree in range(trees):
            first = starts[tree]
            at[tree], moving[tree] = NODE_FIELDS * (first + (starts[tree + 1] > first + 1)), tree
        while count:
            kept = 0
            for index in range(count):
                node, walker = np.uintp(np.uint32(at[index])), np.uint32(moving[index])
                test = nodes[node + np.uintp(1)]
                moves = np.uint8(bins[nodes[node]] - test) > np.uint8(test >> 8)
                child = nodes[node + np.uintp(2 + moves)]
                at[np.uintp(kept)], moving[np.uintp(kept)], ends[walker] = node + child, walker, child
                kept += child < FIRST_LEAF
            count = kept
        for output in range(len(base)):
            total = base[output]
            for tree in range(output, trees, len(base)):
                total += leaf_values[np.uintp(starts[tree] + ends[tree] - FIRST_LEAF)]
            scores[row, output] = total
