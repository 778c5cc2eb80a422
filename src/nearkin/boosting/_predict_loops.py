"""Add up trees over binned rows.

No row walks a tree. Each split is applied in turn to 64 rows at once, as it was in training, so nothing
depends on a branch that the processor would have to guess.
"""

from nearkin._runtime import (
    WORD,
    Floats,
    Floats2D,
    Int32s2D,
    Ints,
    UInt8s2D,
    UInt16s,
    bits_within,
    fill_where,
    jit,
)
from nearkin.boosting._grow_loops import FEATURE, LOW, PARENT, SPAN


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
