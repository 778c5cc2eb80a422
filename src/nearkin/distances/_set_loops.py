"""Compiled steps of the distances between sets."""

from numpy import ndarray

from nearkin._runtime.jit import jit


@jit()
def count_shared(starts: ndarray, firsts: ndarray, lasts: ndarray, holders: ndarray, out: ndarray) -> None:
    """Row i has the elements from `starts[i]` on; element e is in the columns `holders[firsts[e]:lasts[e]]`."""
    for row in range(len(out)):
        counts = out[row]
        for element in range(starts[row], starts[row + 1]):
            columns = holders[firsts[element] : lasts[element]]
            for k in range(len(columns)):
                counts[columns[k]] += 1


@jit()
def keep_nearest(
    block: ndarray, owners: ndarray, their_owners: ndarray, forward: ndarray, backward: ndarray
) -> None:
    """Lower each part's distance to each set on the other side. Both results have a row for each set."""
    for i in range(len(block)):
        distances, nearest = block[i], backward[owners[i]]
        for j in range(len(distances)):
            nearest[j] = distances[j] if distances[j] < nearest[j] else nearest[j]
        for j in range(len(distances)):
            if distances[j] < forward[their_owners[j], i]:
                forward[their_owners[j], i] = distances[j]
