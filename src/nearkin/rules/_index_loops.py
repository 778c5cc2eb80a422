"""Compiled steps that turn ranked columns into an index of distinct rows."""

from typing import NamedTuple

import numpy as np

from nearkin._runtime import Floats, Int32s, Ints, UInt32s, UInt64s, jit
from nearkin.trees import ROW_MASK, Bins, splitmix64


class BinIndex(NamedTuple):
    """Each row's bins and each bin's rows. Common bins are left out: they hold whatever the others do not."""

    row_starts: Ints
    row_bins: UInt32s
    bin_starts: Ints
    bin_rows: UInt32s


@jit(unroll=False)
def list_occupied(
    ranked: Bins, entries: Ints, row_count: int, out: tuple[Floats, Ints, Int32s, Ints, Ints]
) -> int:
    """Renumber the bins that hold rows, leaving out the columns that hold only zeros. Returns their number.

    `out` takes each new bin's value and first place in `rows`; those rows; and each column's first bin and
    common bin. That is the ranking's common bin if it holds rows, and otherwise the first of the largest.
    """
    values, run_starts, rows, starts, common = out
    count = size = at = 0
    for column in range(len(common)):
        starts[column], largest, end = count, 0, ranked.start[column + 1]
        lists_all = at + row_count <= len(entries) and entries[at + row_count - 1] >> 32 < end
        for bin in range(ranked.start[column], end):
            run_starts[count] = size
            while at < len(entries) and entries[at] >> 32 == bin:
                rows[size] = entries[at] & ROW_MASK
                size, at = size + 1, at + 1
            length = row_count if bin == ranked.common[column] and not lists_all else size - run_starts[count]
            if length > largest:
                common[column], largest = count, length
            values[count] = ranked.value[bin]
            count += length > 0
        if count == starts[column] + 1 and values[count - 1] == 0:
            count, size = count - 1, run_starts[count - 1]
    starts[len(common)], run_starts[count] = count, size
    return count


@jit()
def hash_rows(bins: Bins, run_starts: Ints, rows: Int32s, salt: np.uint64, keys: UInt64s) -> None:
    """Add to each key a hash of the row's bins, the same whichever bins are the common ones."""
    base = np.uint64(0)
    for column in range(len(bins.common)):
        common = splitmix64(salt + np.uint64(bins.common[column]))
        base += common
        for bin in range(bins.start[column], bins.start[column + 1]):
            if bin != bins.common[column]:
                change = splitmix64(salt + np.uint64(bin)) - common
                for entry in range(run_starts[bin], run_starts[bin + 1]):
                    keys[rows[entry]] += change
    for row in range(len(keys)):
        keys[row] += base


@jit(unroll=False)
def fill_index(bins: Bins, run_starts: Ints, rows: Int32s, places: Int32s, index: BinIndex) -> None:
    """Index each row under its number in `places`, unless that is negative. `row_starts` comes as zeros."""
    row_starts, row_bins, bin_starts, bin_rows = index
    size = 0
    for bin in range(len(bins.value)):
        bin_starts[bin] = size
        if bin != bins.common[bins.column[bin]]:
            for entry in range(run_starts[bin], run_starts[bin + 1]):
                place = places[rows[entry]]
                if place >= 0:
                    bin_rows[size] = place
                    row_starts[place] += 1
                    size += 1
    bin_starts[len(bins.value)] = size
    for row in range(1, len(row_starts)):
        row_starts[row] += row_starts[row - 1]
    # Each row fills from its end, which leaves `row_starts` at its start.
    for bin in range(len(bins.value) - 1, -1, -1):
        for entry in range(bin_starts[bin], bin_starts[bin + 1]):
            row_starts[bin_rows[entry]] -= 1
            row_bins[row_starts[bin_rows[entry]]] = bin


@jit()
def fill_column(bins: Bins, index: BinIndex, column: int, cells: UInt32s) -> None:
    """Each row's bin in one column."""
    for row in range(len(cells)):
        cells[row] = bins.common[column]
    for bin in range(bins.start[column], bins.start[column + 1]):
        for entry in range(index.bin_starts[bin], index.bin_starts[bin + 1]):
            cells[index.bin_rows[entry]] = bin
