"""Number the distinct values of each column, and index the rows by them."""

from typing import NamedTuple

import numpy as np

from nearkin._runtime import jit

# The sorted entry that stands for all the zeros that a sparse column leaves out.
UNSTORED = -1


class Bins(NamedTuple):
    """A bin is one value of one column. They are numbered by column, then by value, with gaps last."""

    values: np.ndarray
    columns: np.ndarray
    # By column: its first bin (and one past the last column's), its commonest bin, and its kind.
    starts: np.ndarray
    usual: np.ndarray
    is_category: np.ndarray


class Index(NamedTuple):
    """Each row's bins and each bin's rows. Usual bins are left out: they hold whatever the others do not."""

    row_starts: np.ndarray
    row_bins: np.ndarray
    bin_starts: np.ndarray
    bin_rows: np.ndarray


@jit(inline=True)
def scrambled(key: np.uint64) -> np.uint64:
    """A step of SplitMix64 (Steele, Lea and Flood 2014)."""
    key += np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@jit()
def find_runs(
    values: np.ndarray,
    rows: np.ndarray,
    column_starts: np.ndarray,
    run_starts: np.ndarray,
    first_bins: np.ndarray,
    usual: np.ndarray,
) -> int:
    """Make a bin of each run of equal entries in the sorted columns, and count them."""
    count = 0
    for column in range(len(usual)):
        first_bins[column], start, longest = count, column_starts[column], 0
        for stop in range(start + 1, column_starts[column + 1] + 1):
            if stop < column_starts[column + 1] and (
                values[stop] == values[start] or np.isnan(values[start])
            ):
                continue
            length = len(values) if rows[start] == UNSTORED else stop - start
            if length > longest:
                usual[column], longest = count, length
            run_starts[count], start = start, stop
            count += 1
    first_bins[len(usual)], run_starts[count] = count, len(values)
    return count


@jit()
def hash_rows(
    bins: Bins, run_starts: np.ndarray, rows: np.ndarray, salt: np.uint64, keys: np.ndarray
) -> None:
    """Add to each key a hash of the row's bins, the same whichever bins are the usual ones."""
    common = np.uint64(0)
    for column in range(len(bins.usual)):
        usual = scrambled(salt + np.uint64(bins.usual[column]))
        common += usual
        for bin in range(bins.starts[column], bins.starts[column + 1]):
            if bin != bins.usual[column]:
                change = scrambled(salt + np.uint64(bin)) - usual
                for entry in range(run_starts[bin], run_starts[bin + 1]):
                    keys[rows[entry]] += change
    for row in range(len(keys)):
        keys[row] += common


@jit()
def fill_index(
    bins: Bins, run_starts: np.ndarray, rows: np.ndarray, places: np.ndarray, index: Index
) -> None:
    """Index each row under its number in `places`, unless that is negative. `row_starts` comes as zeros."""
    row_starts, row_bins, bin_starts, bin_rows = index
    size = 0
    for bin in range(len(bins.values)):
        bin_starts[bin] = size
        if bin != bins.usual[bins.columns[bin]]:
            for entry in range(run_starts[bin], run_starts[bin + 1]):
                place = places[rows[entry]]
                if place >= 0:
                    bin_rows[size] = place
                    row_starts[place] += 1
                    size += 1
    bin_starts[len(bins.values)] = size
    for row in range(1, len(row_starts)):
        row_starts[row] += row_starts[row - 1]
    # Each row fills from its end, which leaves `row_starts` at its start.
    for bin in range(len(bins.values) - 1, -1, -1):
        for entry in range(bin_starts[bin], bin_starts[bin + 1]):
            row_starts[bin_rows[entry]] -= 1
            row_bins[row_starts[bin_rows[entry]]] = bin


@jit()
def fill_column(bins: Bins, index: Index, column: int, cells: np.ndarray) -> None:
    """Each row's bin in one column."""
    for row in range(len(cells)):
        cells[row] = bins.usual[column]
    for bin in range(bins.starts[column], bins.starts[column + 1]):
        for entry in range(index.bin_starts[bin], index.bin_starts[bin + 1]):
            cells[index.bin_rows[entry]] = bin
