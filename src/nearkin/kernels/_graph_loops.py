"""Compiled steps of the graph kernels. Node u's links are at `starts[u]:starts[u + 1]`."""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Int32s, Ints, Ints2D, jit

Dictionary = tuple[Int32s, Ints, Ints]

_MIX = np.uint64(0x9E3779B97F4A7C15)


@jit(inline=True)
def _mixed(value: np.uint64) -> np.uint64:
    return (value ^ (value >> np.uint64(31))) * _MIX


@jit(inner=True)
def _sort(values: ndarray) -> None:
    """Shell sort: insertion sort for the usual few neighbours, and not quadratic for a hub."""
    gap = 1
    while gap < len(values) // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(values)):
            value, j = values[i], i
            while j >= gap and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value
        gap //= 3


@jit(inner=True)
def _slot_of(signature: ndarray, digest: np.uint64, dictionary: Dictionary) -> np.int64:
    """Where the signature is, or else the empty slot where it belongs."""
    slots, offsets, signatures = dictionary
    slot = np.int64(digest >> np.uint64(24)) & (len(slots) - 1)
    while slots[slot] >= 0:
        other = signatures[offsets[slots[slot]] : offsets[slots[slot] + 1]]
        if len(other) == len(signature):
            same = 0
            while same < len(other) and other[same] == signature[same]:
                same += 1
            if same == len(other):
                break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@jit(needed="rarely")
def relabel(
    starts: Ints,
    neighbours: Ints,
    edge_labels: Ints,
    colours: Ints,
    known: Dictionary,
    fresh: Dictionary,
    out: Ints,
) -> int:
    """Give each node the number of its signature: its colour, then its sorted (edge label, colour) pairs.

    A dictionary is (slots, offsets, signatures): number c is `signatures[offsets[c]:offsets[c + 1]]`, and
    `slots` is a hash table of the numbers, with -1 where empty. Signatures are compared in full, so the hash
    decides nothing. Those not `known` go into `fresh` and are numbered on; returns how many there were.
    """
    slots, offsets, signatures = fresh
    count = 0
    for node in range(len(out)):
        first, degree = starts[node], starts[node + 1] - starts[node]
        signature = signatures[offsets[count] : offsets[count] + degree + 1]
        signature[0] = colours[node]
        for k in range(degree):
            signature[k + 1] = edge_labels[first + k] << 32 | colours[neighbours[first + k]]
        _sort(signature[1:])
        digest = np.uint64(degree)
        for k in range(degree + 1):
            digest = _mixed(_mixed(digest) + np.uint64(signature[k]))
        out[node] = known[0][_slot_of(signature, digest, known)]
        if out[node] < 0:
            slot = _slot_of(signature, digest, fresh)
            if slots[slot] < 0:
                slots[slot] = count
                offsets[count + 1] = offsets[count] + degree + 1
                count += 1
            out[node] = len(known[1]) - 1 + slots[slot]
    return count


@jit(needed="rarely")
def count_paths(
    starts: Ints,
    neighbours: Ints,
    labels: Ints,
    node: int,
    depths: Ints,
    queue: Ints,
    counts: Ints,
    found: Ints2D,
    steps_left: int,
) -> tuple[int, int]:
    """Search breadth first from each node from `node` on, while steps and room in `found` last.

    Writes columns (source node, label reached, length, how many).
    `depths` and `counts` are zeros, and are left so. Returns the next node, and the number of columns.
    """
    count, reach = 0, len(queue)
    while node < len(labels) and steps_left > 0 and count + reach <= found.shape[1]:
        queue[0], depths[node], done, seen = node, 1, 0, 1
        while done < seen:
            ring = seen
            for place in range(done, ring):
                u = queue[place]
                steps_left -= starts[u + 1] - starts[u] + 1
                for edge in range(starts[u], starts[u + 1]):
                    v = neighbours[edge]
                    if not depths[v]:
                        depths[v], queue[seen] = depths[u] + 1, v
                        counts[labels[v]] += 1
                        seen += 1
            for place in range(ring, seen):
                label = labels[queue[place]]
                if counts[label]:
                    found[0, count], found[1, count] = node, label
                    found[2, count], found[3, count] = depths[queue[place]] - 1, counts[label]
                    count += 1
                counts[label] = 0
            done = ring
        for place in range(seen):
            depths[queue[place]] = 0
        node += 1
    return node, count
