"""Send a leaf's rows to its children, and add up the histogram of one child.

Each row carries the number of its leaf, and a split tests 64 rows at a time, so no list of rows is sorted.

A row's gradient and Hessian are scaled to whole numbers and *packed* as `gradient * 2^32 + hessian`. One
addition then sums both, and the sums are exact: they do not depend on the order of the rows or on the number
of threads, and a parent's less one child's are those of the other child.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint64

from nearkin._runtime import (
    WORD,
    Ints,
    Ints2D,
    UInt8s,
    UInt8s2D,
    UInt16s,
    UInt32s,
    UInt64s,
    add_pair,
    bits_within,
    fill_where,
    jit,
    list_bits,
    prefetch,
)
from nearkin.trees import splitmix64

# The rows whose numbers are listed at once, few enough to stay in the cache.
CHUNK = 8192
SUBSAMPLE_BITS = 10
_ROWS_AHEAD = 16
# The fields of a feature. Its bins have the histogram's slots from FIRST_SLOT on.
FIRST_SLOT, FIRST_CANDIDATE, SECOND_TEST, ZERO_BIN, FIRST_ENTRY = range(5)


class BinnedRows(NamedTuple):
    """The bins of the training rows, where bin 0 is for missing values. The sparse features come last."""

    # A row of fields for each feature, and one more to end their ranges.
    features: Ints2D
    by_row: UInt8s2D
    by_feature: UInt8s2D
    # Twice the first slot of each dense feature.
    offsets: UInt32s
    # The cells of sparse features that are not zero: by row as twice their slots, and by feature as
    # `row * 256 + bin`.
    row_starts: Ints
    row_slots: UInt32s
    entries: Ints


class RowState(NamedTuple):
    """What the tree that is being grown knows of each row."""

    leaves: UInt16s
    packed: Ints
    # A bit for each row: whether it may be trained on, and whether this tree drew it.
    is_training: UInt64s
    is_drawn: UInt64s
    # One sparse feature's bins.
    expanded: UInt8s


@jit(inner=True)
def start_rows(
    rows: RowState, derivatives: ndarray, scales: ndarray, share: int, seed: int, start: int, stop: int
) -> None:
    """Put the rows in the root, pack their derivatives, and draw each with a chance of `share` in 1024."""
    gradients, hessians = derivatives[0, start:stop], derivatives[1, start:stop]
    leaves, packed = rows.leaves[start:stop], rows.packed[start:stop]
    gradient_scale, hessian_scale = np.float32(scales[0]), np.float32(scales[1])
    for row in range(len(packed)):
        gradient = np.int32(np.rint(gradients[row] * gradient_scale))
        packed[row] = (np.int64(gradient) << 32) + np.int32(np.rint(hessians[row] * hessian_scale))
        leaves[row] = 0
    if share >> SUBSAMPLE_BITS:
        return
    for word in range(start // WORD, stop // WORD):
        drawn = uint64(0)
        for digit in range(SUBSAMPLE_BITS):  # each binary digit of the chance halves it, or its complement
            coins = splitmix64(uint64(seed + word * SUBSAMPLE_BITS + digit))
            drawn = drawn | coins if share >> digit & 1 else drawn & coins
        rows.is_drawn[word] = drawn & rows.is_training[word]


@jit(inner=True)
def expand(data: BinnedRows, feature: int, expanded: ndarray, start: int, stop: int) -> None:
    """Write a sparse feature's bin for each of these rows."""
    own, zero = expanded[start:stop], data.features[feature, ZERO_BIN]
    for row in range(len(own)):
        own[row] = zero
    for entry in data.entries[data.features[feature, FIRST_ENTRY] : data.features[feature + 1, FIRST_ENTRY]]:
        if start <= entry >> 8 < stop:
            expanded[entry >> 8] = entry & 255


@jit(inner=True)
def divide_rows(
    rows: RowState,
    bins: ndarray,
    split: tuple[int, int, int, int, int],
    start: int,
    stop: int,
    listed: ndarray,
) -> int:
    """Move a leaf's rows outside a range of bins to a new leaf. List the drawn rows of one of the two."""
    leaf, new_leaf, low, span, listed_leaf = split
    count, leaves, is_drawn = 0, rows.leaves, rows.is_drawn
    for word in range(start // WORD, stop // WORD):
        first = word * WORD
        members, stay = bits_within(leaves, first, leaf, 0), bits_within(bins, first, low, span)
        fill_where(leaves, first, members & ~stay, new_leaf)
        side = stay if listed_leaf == leaf else ~stay
        count += list_bits(listed, count, members & side & is_drawn[uint64(word)], first)
    return count


@jit(inner=True)
def add_to_histogram(
    data: BinnedRows, packed: ndarray, listed: ndarray, histogram: ndarray, first: int, last: int
) -> int:
    """Add rows to some dense features and all sparse ones. A slot is a packed sum and a count.

    Returns the packed sum of the rows.
    """
    by_row, offsets, total = data.by_row, data.offsets[first:last], 0
    for place in range(len(listed)):
        row, later = listed[place], listed[uint64(min(place + _ROWS_AHEAD, len(listed) - 1))]
        prefetch(by_row, later * by_row.shape[1] + first)
        prefetch(packed, later)
        value = packed[row]
        total += value
        for feature in range(len(offsets)):
            add_pair(histogram, offsets[feature] + 2 * by_row[row, uint64(first + feature)], value, 1)
    if len(data.row_slots):
        for row in listed:
            value = packed[row]
            for slot in data.row_slots[data.row_starts[row] : data.row_starts[row + 1]]:
                add_pair(histogram, slot, value, 1)
    return total


@jit(inner=True)
def add_leaf_values(leaves: ndarray, values: ndarray, scores: ndarray) -> None:
    for row in range(len(scores)):
        scores[row] += values[leaves[row]]
