"""Compiled prediction by many binary trees."""

import numpy as np

from nearkin._runtime import Floats, Floats2D, Int32s2D, Ints, UInt32s, jit
from nearkin.forests._grow_loops import COLUMN, JUMP, MISSING_BRANCH

ROWS_IN_BLOCK = 128


@jit()
def add_trees(
    roots: Ints,
    keys: Floats2D,
    nodes: tuple[Int32s2D, Floats2D, Floats2D],
    cells: tuple[Floats, int, Ints, Ints],
    slots: UInt32s,
    rows: Ints,
    scratch: tuple[UInt32s, Ints],
    leaves: Ints,
    sums: Floats2D,
) -> None:
    """Add each tree's values for these rows to theirs in `sums`. `leaves` ends with those in the last tree.

    A cell is tested as its number plus the tree's key for its slot. A block of rows goes down a level at a
    time without branches, so that their reads of memory overlap.
    """
    links, numbers, values = nodes
    data, width, row_starts, columns = cells
    moving, firsts = scratch
    for tree in range(len(roots)):
        key, root = keys[tree], roots[tree]
        for start in range(0, len(rows), ROWS_IN_BLOCK):
            block, at = rows[start : start + ROWS_IN_BLOCK], leaves[start:]
            for i in range(len(block)):
                moving[i], firsts[i], at[i] = i, block[i] * width, root
            count = len(block) if links[root, COLUMN] >= 0 else 0
            while count:
                kept = 0
                for k in range(count):
                    i = moving[k]
                    node = np.uintp(at[i])
                    column = links[node, COLUMN]
                    if width:
                        cell = np.uintp(firsts[i] + column)
                        value = data[cell] + key[slots[cell]] if len(slots) else data[cell]
                    else:
                        low, high = row_starts[block[i]], row_starts[block[i] + 1]
                        value = 0.0
                        while low < high:
                            middle = (low + high) >> 1
                            value = data[middle] if columns[middle] == column else value
                            low, high = (middle + 1, high) if columns[middle] < column else (low, middle)
                    branch, jump = np.int64(value > numbers[node, 0]), links[node, JUMP]
                    if value != value:
                        branch = links[node, MISSING_BRANCH]
                        if branch < 0:
                            branch = np.int64(2 * numbers[at[i] + jump, 1] >= numbers[node, 1])
                    child = at[i] + 1 + (-branch & (jump - 1))
                    at[i], moving[np.uintp(kept)] = child, i
                    kept += links[np.uintp(child), COLUMN] >= 0
                count = kept
            for i in range(len(block)):
                for output in range(sums.shape[1]):
                    sums[np.uintp(block[i]), output] += values[np.uintp(at[i]), output]
