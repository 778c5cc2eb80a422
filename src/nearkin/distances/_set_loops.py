"""Compiled steps of the distances between sets."""

import numpy as np

from nearkin._runtime import Floats2D, Ints, UInt32s, jit


@jit(needed="rarely")
def count_shared(starts: Ints, firsts: Ints, lasts: Ints, holders: UInt32s, out: Floats2D) -> None:
    """Row i's members start at `starts[i]`; member m is in the columns `holders[firsts[m]:lasts[m]]`."""
    for row in range(len(out)):
        counts = out[row]
        for member in range(starts[row], starts[row + 1]):
            columns = holders[firsts[member] : lasts[member]]
            for k in range(len(columns)):
                counts[columns[k]] += 1


@jit(needed="rarely")
def keep_nearest(
    block: Floats2D,
    owners: Ints,
    first: int,
    their_owners: Ints,
    their_first: int,
    forward: Floats2D,
    backward: Floats2D,
) -> None:
    """Lower each member's distance to each set on the other side; both results have a row for each set.

    The block's rows are our members from `first` on, and its columns theirs from `their_first` on.
    """
    for i in range(len(block)):
        distances, nearest = block[i], backward[owners[i], their_first:]
        for j in range(len(distances)):
            nearest[j] = distances[j] if distances[j] < nearest[j] else nearest[j]
        least = np.inf
        for j in range(len(distances)):
            least = distances[j] if distances[j] < least else least
            if j + 1 == len(distances) or their_owners[j + 1] != their_owners[j]:
                forward[their_owners[j], first + i] = min(forward[their_owners[j], first + i], least)
                least = np.inf
