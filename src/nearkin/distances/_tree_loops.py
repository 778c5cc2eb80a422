"""Compiled tree edit distance (Zhang and Shasha 1989).

Trees lie end to end in flat arrays. Side 0 holds each in postorder, and side 1 holds its mirror image, which
has the same distances. A keyroot is a root, or a node with a sibling on its left.
"""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Int32s, Ints, Ints2D, UInt32s2D, jit

# Starts, labels, sizes, the keyroots' starts, keyroots, and the work on each side.
PackedTrees = tuple[Ints, Ints2D, UInt32s2D, Ints, Ints2D, Floats2D]


@jit(inline=True)
def _compare_forests(
    labels: ndarray,
    sizes: ndarray,
    their_labels: ndarray,
    their_sizes: ndarray,
    between: ndarray,
    stride: int,
    forests: ndarray,
) -> None:
    """Compare all prefixes of two keyroots' subtrees.

    `between[i * stride + j]` is the distance between the subtrees at i and j. It is written where both nodes
    are on the leftmost paths, and was written for an earlier pair of keyroots everywhere else.
    """
    one = np.uint64(1)  # unsigned indices need no test for wrapping round
    width = np.uint64(len(their_labels))
    for j in range(width + one):
        forests[j] = j
    for i in range(len(labels)):
        above, known = np.uint64(i) * (width + one), np.uint64(i * stride)
        here, before = above + width + one, np.uint64(i + 1 - sizes[i]) * (width + one)
        value = forests[here] = i + 1
        if before:
            for j in range(width):
                matched = forests[before + j + one - their_sizes[j]] + between[known + j]
                value = forests[here + j + one] = min(value + 1, min(forests[above + j + one] + 1, matched))
            continue
        for j in range(width):
            rest = j + one - their_sizes[j]
            if rest:
                matched = np.int64(rest) + between[known + j]
            else:
                matched = forests[above + j] + (labels[i] != their_labels[j])
            value = forests[here + j + one] = min(value + 1, min(forests[above + j + one] + 1, matched))
            if not rest:
                between[known + j] = value


@jit(inline=True)
def _are_equal(labels: ndarray, sizes: ndarray, their_labels: ndarray, their_sizes: ndarray) -> bool:
    if len(labels) != len(their_labels):
        return False
    same = 0
    while same < len(labels) and labels[same] == their_labels[same] and sizes[same] == their_sizes[same]:
        same += 1
    return same == len(labels)


@jit(needed="rarely")
def edit_distances(
    ours: PackedTrees,
    rows: Ints,
    theirs: PackedTrees,
    columns: Ints,
    between: Int32s,
    forests: Int32s,
    progress: Ints,
    steps_left: int,
    out: Floats,
) -> None:
    """Fill `out` for the pairs (rows[p], columns[p]), until the steps run out.

    `progress` holds the pair, and the pair of keyroots within it, at which the next call goes on.
    """
    starts, all_labels, all_sizes, key_starts, all_keys, work = ours
    their_starts, all_their_labels, all_their_sizes, their_key_starts, all_their_keys, their_work = theirs
    for pair in range(progress[0], len(out)):
        a, b = rows[pair], columns[pair]
        side = int(work[1, a] * their_work[1, b] < work[0, a] * their_work[0, b])
        labels = all_labels[side, starts[a] : starts[a + 1]]
        sizes = all_sizes[side, starts[a] : starts[a + 1]]
        their_labels = all_their_labels[side, their_starts[b] : their_starts[b + 1]]
        their_sizes = all_their_sizes[side, their_starts[b] : their_starts[b + 1]]
        keys = all_keys[side, key_starts[a] : key_starts[a + 1]]
        their_keys = all_their_keys[side, their_key_starts[b] : their_key_starts[b + 1]]
        n, m = len(labels), len(their_labels)
        if n == 0 or m == 0 or _are_equal(labels, sizes, their_labels, their_sizes):
            out[pair] = abs(n - m)
            continue
        for key in range(progress[1], len(keys)):
            stop = keys[key] + 1
            start = stop - sizes[stop - 1]
            for their_key in range(progress[2], len(their_keys)):
                if steps_left <= 0:
                    progress[0], progress[1], progress[2] = pair, key, their_key
                    return
                their_stop = their_keys[their_key] + 1
                their_start = their_stop - their_sizes[their_stop - 1]
                _compare_forests(
                    labels[start:stop],
                    sizes[start:stop],
                    their_labels[their_start:their_stop],
                    their_sizes[their_start:their_stop],
                    between[start * m + their_start :],
                    m,
                    forests,
                )
                steps_left -= (stop - start + 1) * (their_stop - their_start + 1)
            progress[2] = 0
        progress[1] = 0
        out[pair] = between[n * m - 1]
    progress[0] = len(out)
