"""Compiled ranking of columns. `_ranking.py` explains bins and entries."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, Int32s, Ints, UInt32s, UInt64s, jit

ROW_MASK = 0xFFFFFFFF


class Bins(NamedTuple):
    """The distinct values of a table's columns, numbered by column and then by value."""

    # For each bin: its value, which is infinity for missing values, and its column.
    value: Floats
    column: UInt32s
    # For each column, and one past the last: its first bin.
    start: Ints
    # For each column: the bin whose rows are not listed, or -1; and whether it holds categories.
    common: Ints
    is_category: Bools


@jit(inline=True)
def missing_bin(bins: Bins, column: int) -> int:
    return bins.start[column + 1] - 1


@jit(inner=True)
def sort_keys(keys: ndarray, order: ndarray, count: int) -> None:
    """Merge-sort `keys[:count]`, stably; `order` tells where each came from. Both need twice that room."""
    for i in range(count):
        order[i] = i
    source, target, run = 0, count, 1
    while run < count:
        for start in range(0, count, 2 * run):
            left = source + start
            right = middle = source + min(start + run, count)
            stop = source + min(start + 2 * run, count)
            for out in range(target + start, target + stop - source):
                if left < middle and right < stop:
                    from_right = int(keys[np.uintp(right)] < keys[np.uintp(left)])
                else:
                    from_right = int(right < stop)
                taken = np.uintp(left + (-from_right & (right - left)))
                keys[np.uintp(out)], order[np.uintp(out)] = keys[taken], order[taken]
                left, right = left + 1 - from_right, right + from_right
        source, target, run = target, source, 2 * run
    if source:
        for i in range(count):
            keys[i], order[i] = keys[count + i], order[count + i]


@jit()
def copy_columns(values: Floats2D, first: int, out: Floats2D) -> None:
    """Row j of `out` becomes column `first + j`, with infinity for a missing value and 0.0 for -0.0."""
    for start in range(0, len(values), 64):
        for j in range(len(out)):
            for i in range(start, min(start + 64, len(values))):
                value = values[np.uintp(i), np.uintp(first + j)]
                out[j, np.uintp(i)] = value + 0.0 if value == value else np.inf


@jit(inner=True)
def _number_values(
    cells: ndarray, bits: ndarray, table: ndarray, ids: ndarray, keys: ndarray, counts: ndarray
) -> int:
    """Number the distinct values as they arrive, through a hash table. Zero and missing come first."""
    size, shift = 8, 61
    while size < 2 * len(cells) + 4:
        size, shift = 2 * size, shift - 1
    for place in range(size):
        table[place] = 0
    # Zero hashes to place 0, so it is entered already. The table holds numbers plus one.
    keys[0], keys[1], counts[0], counts[1], table[0], found = 0.0, np.inf, 0, 0, 1, 2
    for i in range(len(cells)):
        value, number = cells[i], 1
        if value < np.inf:
            mixed = (bits[i] ^ (bits[i] >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            at = mixed >> np.uint64(shift)
            while table[at] and keys[np.uintp(table[at] - 1)] != value:
                at = (at + np.uint64(1)) & np.uint64(size - 1)
            if table[at] == 0:
                keys[found], counts[found], table[at] = value, 0, found + 1
                found += 1
            number = table[at] - 1
        ids[i] = number
        counts[np.uintp(number)] += 1
    return found


@jit(unroll=False)
def rank_cells(
    cells: Floats,
    bits: UInt64s,
    starts: Ints,
    rows: Ints,
    is_sparse: bool,
    omits: Bools,
    scratch: tuple[Int32s, Int32s, Floats, Ints, Ints, Ints],
    out: tuple[Ints, Floats, Ints, Ints],
) -> tuple[int, int]:
    """Rank the columns `cells[starts[j]:starts[j + 1]]`. Returns the numbers of entries and bins written.

    Where `omits[j]`, the column's most frequent value (zero, if sparse) gets a bin but no entries.
    `out` takes the entries, each bin's value, and for each column that bin's rank and the number of bins.
    """
    table, ids, keys, order, counts, bins = scratch
    entries, values, common, bin_counts = out
    n_entries = n_bins = 0
    for j in range(len(starts) - 1):
        start, stop = starts[j], starts[j + 1]
        found = _number_values(cells[start:stop], bits[start:stop], table, ids, keys, counts)
        omitted = 0
        if not omits[j]:
            omitted = -1
        elif not is_sparse:
            for number in range(2, found):
                omitted = number if counts[number] > counts[omitted] else omitted
        sort_keys(keys, order, found)
        for rank in range(found):
            number = order[rank]
            values[n_bins + rank], bins[number] = keys[rank], n_bins + rank
            size = 0 if number == omitted else counts[number]
            counts[number] = n_entries
            n_entries += size
        if omitted >= 0:
            common[j] = bins[omitted] - n_bins
            counts[omitted] = n_entries  # its cells all land on one spare place, which saves a branch
        for i in range(stop - start):
            at = np.uintp(ids[i])
            entries[np.uintp(counts[at])] = bins[at] << 32 | (rows[start + i] if is_sparse else i)
            counts[at] += ids[i] != omitted
        bin_counts[j], n_bins = found, n_bins + found
    return n_entries, n_bins


@jit()
def count_entries(entries: Ints, per_row: Int32s) -> None:
    for entry in entries:
        per_row[np.uintp(entry & ROW_MASK)] += 1
