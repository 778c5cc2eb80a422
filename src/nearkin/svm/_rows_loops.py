"""Copying and adding up rows of a kernel matrix."""

import numpy as np

from nearkin._runtime.jit import jit


@jit()
def gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source, line = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            line[j] = source[np.uint64(columns[j])]


@jit(reorder=True)
def subtract_rows(
    matrix: np.ndarray, rows: np.ndarray, amounts: np.ndarray, first: int, gradient: np.ndarray
) -> None:
    """gradient -= amounts @ matrix[rows], over the columns from `first` on. Two rows a pass."""
    last = first + len(gradient)
    for k in range(0, len(rows), 2):
        other = min(k + 1, len(rows) - 1)
        one, two = matrix[rows[k], first:last], matrix[rows[other], first:last]
        a, b = amounts[k], amounts[other] if other > k else 0.0
        for j in range(len(gradient)):
            gradient[j] -= a * one[j] + b * two[j]
