"""Copying and adding up rows of a kernel matrix."""

import numpy as np

from nearkin._runtime import Floats, Ints, Reals2D, jit


@jit()
def gather(matrix: Reals2D, rows: Ints, columns: Ints, out: Reals2D) -> None:
    in_order = True
    for j in range(len(columns)):
        in_order &= columns[j] == j
    for i in range(len(rows)):
        source, line = matrix[rows[i]], out[i]
        if in_order:
            for j in range(len(columns)):
                line[j] = source[j]
        else:
            for j in range(len(columns)):
                line[j] = source[np.uint64(columns[j])]


@jit(reorder=True)
def subtract_rows(matrix: Reals2D, rows: Ints, amounts: Floats, first: int, gradient: Floats) -> None:
    """gradient -= amounts @ matrix[rows], over the columns from `first` on. Two rows a pass."""
    last = first + len(gradient)
    for k in range(0, len(rows), 2):
        other = min(k + 1, len(rows) - 1)
        one, two = matrix[rows[k], first:last], matrix[rows[other], first:last]
        a, b = amounts[k], amounts[other] if other > k else 0.0
        for j in range(len(gradient)):
            gradient[j] -= a * one[j] + b * two[j]


@jit(needed="on large tables")
def extend_block(rows: Reals2D, members: Ints, old: int, block: Reals2D) -> None:
    """Give the symmetric `block` of the first `old` members the rows and columns of the others."""
    for i in range(old, len(members)):
        source, line = rows[i], block[i]
        for j in range(len(members)):
            line[j] = source[np.uint64(members[j])]
    for first in range(0, old, 16):  # a strip at a time, so that each cache line is read once
        for i in range(old, len(members)):
            for j in range(first, min(first + 16, old)):
                block[np.uint64(j), np.uint64(i)] = block[np.uint64(i), np.uint64(j)]
