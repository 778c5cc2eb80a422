"""Compiled passes over sparse rows."""

from nearkin._runtime import Floats, Floats2D, Int32s, Ints, UInt32s, jit


@jit(needed="on large tables")
def compress_rows(values: Floats2D, starts: Ints, columns: Int32s, data: Floats) -> int:
    """Write the cells that are not zero as CSR and give their count, or -1 if they do not fit."""
    rows, width = values.shape
    count = 0
    for i in range(rows):
        if count + width > len(data):
            return -1
        row = values[i]
        for j in range(width):
            columns[count], data[count] = j, row[j]
            count += row[j] != 0
        starts[i + 1] = count
    return count


@jit(needed="on large tables")
def add_sparse_gram(starts: Ints, columns: UInt32s, data: Floats, weights: Floats, out: Floats2D) -> None:
    """Add X' diag(weights) X, with each pair of columns on one side of the diagonal only."""
    for i in range(len(weights)):
        if weights[i] == 0:
            continue
        places, cells = columns[starts[i] : starts[i + 1]], data[starts[i] : starts[i + 1]]
        for a in range(len(places)):
            line, weighted = out[places[a]], weights[i] * cells[a]
            for b in range(a + 1):
                line[places[b]] += weighted * cells[b]
