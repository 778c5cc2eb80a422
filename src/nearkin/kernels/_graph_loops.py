"""Compiled steps of the graph kernels. Graphs lie end to end; node u's edges are `starts[u]:starts[u + 1]`."""

import numpy as np
from numpy import ndarray

from nearkin._runtime.jit import jit

_MIX = np.uint64(0x9E3779B97F4A7C15)


@jit(inline=True)
def _mixed(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * _MIX
    return (value ^ (value >> np.uint64(29))) * _MIX


@jit()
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


@jit()
def relabel(
    starts: ndarray,
    neighbours: ndarray,
    edge_labels: ndarray,
    colours: ndarray,
    slots: ndarray,
    offsets: ndarray,
    signatures: ndarray,
    count: int,
    out: ndarray,
) -> int:
    """Give each node the number of its signature: its colour, then its sorted (edge label, colour) pairs.

    The `count` signatures known so far are `signatures[offsets[c]:offsets[c + 1]]`, and `slots` is a hash
    table of their numbers, with -1 where empty. Signatures are compared in full, so the hash decides nothing.
    New ones are added, for which there must be room. Returns the new count.
    """
    mask = len(slots) - 1
    for node in range(len(out)):
        first, degree = starts[node], starts[node + 1] - starts[node]
        signature = signatures[offsets[count] : offsets[count] + degree + 1]
        signature[0] = colours[node]
        for k in range(degree):
            signature[k + 1] = edge_labels[first + k] << 32 | colours[neighbours[first + k]]
        _sort(signature[1:])
        digest = np.uint64(degree)
        for k in range(degree + 1):
            digest = _mixed(digest + np.uint64(signature[k]))
        slot = np.int64(digest >> np.uint64(24)) & mask
        while slots[slot] >= 0:
            known = signatures[offsets[slots[slot]] : offsets[slots[slot] + 1]]
            same = 0
            while len(known) == len(signature) and same <= degree and known[same] == signature[same]:
                same += 1
            if same > degree:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = count
            offsets[count + 1] = offsets[count] + degree + 1
            count += 1
        out[node] = slots[slot]
    return count


@jit()
def count_paths(
    starts: ndarray,
    neighbours: ndarray,
    labels: ndarray,
    node: int,
    depths: ndarray,
    queue: ndarray,
    tally: ndarray,
    found: ndarray,
    steps_left: int,
) -> tuple[int, int]:
    """Search breadth first from each node from `node` on, while steps and room in `found` last.

    Writes columns (source node, label reached, length, how many) for labels not below the source's own.
    `depths` and `tally` are zeros, and are left so. Returns the next node, and the number of columns.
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
                        tally[labels[v]] += 1
                        seen += 1
            for place in range(ring, seen):
                label = labels[queue[place]]
                if tally[label] and label >= labels[node]:
                    found[0, count], found[1, count] = node, label
                    found[2, count], found[3, count] = depths[queue[place]] - 1, tally[label]
                    count += 1
                tally[label] = 0
            done = ring
        for place in range(seen):
            depths[queue[place]] = 0
        node += 1
    return node, count
