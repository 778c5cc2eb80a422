"""Choose the thresholds between bins, and find the bins of values."""

import numpy as np
from numpy import ndarray, uint64

from nearkin._runtime import Floats, Floats2D, Ints, UInt8s, UInt8s2D, jit


@jit(unroll=False)
def choose_thresholds(
    ordered: Floats, starts: Ints, zeros: Ints, max_bins: int, counts: Ints, thresholds: Floats, ends: Ints
) -> None:
    """For each column, thresholds that give its bins about equally many values, and last infinity.

    A column has its sorted values in `ordered`, which is overwritten, with NaN last. Its zero stands for
    `zeros` more rows. A value that would fill a bin alone counts as just one bin's worth.
    """
    done = 0
    for column in range(len(zeros)):
        values, distinct, rows = ordered[starts[column] : starts[column + 1]], 0, zeros[column]
        for index in range(len(values)):
            value = values[index]
            if value != value:
                break
            if distinct == 0 or value != values[distinct - 1]:
                values[distinct], counts[distinct] = value, zeros[column] * (value == 0)
                distinct += 1
            counts[distinct - 1] += 1
            rows += 1
        size, heavy = rows / max_bins, -1
        while distinct > max_bins:
            before, heavy, light = heavy, 0, 0
            for index in range(distinct):
                heavy += counts[index] > size
                light += counts[index] * (counts[index] <= size)
            size = light / (max_bins - heavy)
            if heavy == before:
                break
        filled, bins = 0.0, 1
        for index in range(distinct - 1):
            filled += min(counts[index], size)
            is_full = filled + min(counts[index + 1], size) / 2 > bins * size
            if distinct <= max_bins or (is_full and bins < max_bins):
                middle = values[index] / 2 + values[index + 1] / 2
                thresholds[done] = middle if values[index] <= middle < values[index + 1] else values[index]
                done, bins = done + 1, bins + 1
        thresholds[done] = np.inf
        done = ends[column] = done + 1


@jit()
def bin_columns(
    values: Floats2D,
    columns: Ints,
    thresholds: Floats,
    starts: Ints,
    cells: Floats,
    bins: UInt8s2D,
    first: int,
) -> None:
    """Write each column's bins into `bins[:, first:]`: 0 if missing, else 1 + the thresholds below the value.

    The binary searches of a block of rows, which `cells` has room for, advance together without branches.
    """
    for start in range(0, len(values), len(cells)):
        block = values[start : start + len(cells)]
        for index in range(len(columns)):
            own, column = thresholds[starts[index] : starts[index + 1]], uint64(columns[index])
            found, left = bins[index, first + start :], len(own)
            for row in range(len(block)):
                cells[row], found[row] = block[row, column], 0
            while left > 1:
                half = left >> 1
                later, left = own[half - 1 :], left - half
                for row in range(len(block)):
                    found[row] += half * (later[found[row]] < cells[row])
            for row in range(len(block)):
                found[row] += cells[row] == cells[row]


@jit(inner=True)
def first_at_least(ascending: ndarray, start: int, count: int, wanted: float) -> int:
    """Among `count` items from `start` on. It is the last of them if none is."""
    while count > 1:
        half = count >> 1
        start, count = start + half * (ascending[start + half - 1] < wanted), count - half
    return start


@jit(needed="rarely")
def bin_entries(values: Floats, features: Ints, thresholds: Floats, starts: Ints, bins: UInt8s) -> None:
    """The same for single values, each of its own feature."""
    for index in range(len(values)):
        value, first = values[index], starts[features[index]]
        count = starts[features[index] + 1] - first
        bins[index] = first_at_least(thresholds, first, count, value) - first + (value == value)
