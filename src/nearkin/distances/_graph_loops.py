"""Compiled steps of the graph edit distance.

With unit costs some best edit path maps every node of the smaller graph to a node of its own in the larger.
Its cost is the larger's nodes plus the edges of both, less what the map *saves*: 1 for a node mapped to the
same label, 1 for an edge mapped to an edge, and 1 more if that has the same label.

A graph is (labels, starts, neighbours, edge labels, shapes): node u's edges are at `starts[u]:starts[u + 1]`,
with equal labels together. A loop is listed once.
"""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats2D, Int32s2D, Ints, Ints2D, UInt64s2D, jit

GraphArrays = tuple[Ints, Ints, Ints, Ints, UInt64s2D]

NO_EDGE = -2  # -1 is a label that the other side does not have


@jit(inline=True)
def _edge_saving(label: int, their_label: int) -> int:
    return 0 if label == NO_EDGE or their_label == NO_EDGE else 1 + (label == their_label)


@jit(inner=True)
def _label_between(graph: GraphArrays, u: int, v: int) -> int:
    _, starts, neighbours, edge_labels, _ = graph
    for edge in range(starts[u], starts[u + 1]):
        if neighbours[edge] == v:
            return edge_labels[edge]
    return NO_EDGE


@jit(needed="rarely")
def node_savings(small: GraphArrays, large: GraphArrays, loops: Ints, savings: Int32s2D) -> None:
    """What mapping u to v saves by itself: its label and its loop."""
    for v in range(len(large[0])):
        loops[v] = _label_between(large, v, v)
    for u in range(len(savings)):
        label, loop = small[0][u], _label_between(small, u, u)
        for v in range(savings.shape[1]):
            savings[u, v] = (label == large[0][v]) + _edge_saving(loop, loops[v])


@jit(needed="rarely")
def most_saved(
    small: GraphArrays, large: GraphArrays, savings: Int32s2D, table: Ints2D, stack: Ints2D
) -> int:
    """The best of all maps, by depth-first branch and bound. `table` and `stack` are scratch."""
    n, m = savings.shape
    image, saved, nodes_left, edges_left, their_edges_left = stack[0], stack[1], stack[2], stack[3], stack[4]
    their_edges = 0
    for v in range(m):
        for w in range(m):
            table[v, w] = _label_between(large, v, w)
            their_edges += w < v and table[v, w] != NO_EDGE
    nodes_left[n] = edges_left[n] = 0
    for u in range(n - 1, -1, -1):
        most, edges = 0, 0
        for v in range(m):
            most = max(most, savings[u, v])
        for earlier in range(u):
            table[m + u, earlier] = _label_between(small, u, earlier)
            edges += table[m + u, earlier] != NO_EDGE
        nodes_left[u], edges_left[u] = nodes_left[u + 1] + most, edges_left[u + 1] + edges
    best, used, u = 0, 0, 0
    image[0], saved[0], their_edges_left[0] = -1, 0, their_edges
    while u >= 0:
        image[u] += 1
        v = image[u]
        if v == m:
            u -= 1
            used ^= 1 << image[u] if u >= 0 else 0
        elif not used >> v & 1:
            total, left = saved[u] + savings[u, v], their_edges_left[u]
            for earlier in range(u):
                their_label = table[v, image[earlier]]
                total += _edge_saving(table[m + u, earlier], their_label)
                left -= their_label != NO_EDGE
            if u == n - 1:
                best = max(best, total)
            elif total + nodes_left[u + 1] + 2 * min(edges_left[u + 1], left) > best:
                used |= 1 << v
                u += 1
                image[u], saved[u], their_edges_left[u] = -1, total, left
    return best


@jit(needed="rarely")
def assignment_values(
    small: GraphArrays, large: GraphArrays, savings: Int32s2D, counts: Ints, out: Floats2D
) -> None:
    """What mapping u to v could save at most, with half of each edge; like surroundings break ties.

    `counts` is all zeros, with a place for each edge label, and is left so.
    """
    _, starts, _, edge_labels, shapes = small
    _, their_starts, _, their_edge_labels, their_shapes = large
    for u in range(len(out)):
        for edge in range(starts[u], starts[u + 1]):
            counts[edge_labels[edge]] += 1
        for v in range(out.shape[1]):
            half_edges = min(starts[u + 1] - starts[u], their_starts[v + 1] - their_starts[v])
            previous, repeats = NO_EDGE, 0
            for edge in range(their_starts[v], their_starts[v + 1]):
                label = their_edge_labels[edge]
                previous, repeats = label, repeats + 1 if label == previous else 0
                half_edges += repeats < counts[label]
            alike = 0
            for radius in range(shapes.shape[1]):
                alike += shapes[u, radius] == their_shapes[v, radius]
            out[u, v] = savings[u, v] + half_edges / 2 + alike / (4 * shapes.shape[1])
        for edge in range(starts[u], starts[u + 1]):
            counts[edge_labels[edge]] = 0


@jit(inner=True)
def _place(small: GraphArrays, large: GraphArrays, u: int, v: int, sign: int, savings: ndarray) -> None:
    """Add or take back what u's neighbours would save next to v, given that u is mapped to v."""
    _, starts, neighbours, edge_labels, _ = small
    _, their_starts, their_neighbours, their_edge_labels, _ = large
    for edge in range(starts[u], starts[u + 1]):
        for theirs in range(their_starts[v], their_starts[v + 1]):
            if neighbours[edge] != u and their_neighbours[theirs] != v:
                saving = 1 + (edge_labels[edge] == their_edge_labels[theirs])
                savings[neighbours[edge], their_neighbours[theirs]] += sign * saving


@jit(needed="rarely")
def start_map(small: GraphArrays, large: GraphArrays, image: Ints, source: Ints, savings: Int32s2D) -> int:
    """What the map `image` saves.

    Makes `source` its inverse, and `savings[u, v]` what u would save at v with all others where they are.
    """
    twice = 0
    for v in range(len(source)):
        source[v] = -1
    for u in range(len(image)):
        source[image[u]] = u
        twice += savings[u, image[u]]
    for u in range(len(image)):
        _place(small, large, u, image[u], np.int64(1), savings)
    for u in range(len(image)):
        twice += savings[u, image[u]]
    return twice // 2


@jit(needed="rarely")
def improve_map(small: GraphArrays, large: GraphArrays, image: Ints, source: Ints, savings: Int32s2D) -> int:
    """One pass that moves or swaps each node wherever that saves more. Returns how much more."""
    total = 0
    for u in range(len(image)):
        for v in range(len(source)):
            old, other = image[u], source[v]
            gain = savings[u, v] - savings[u, old]
            if other >= 0 and other != u:
                gain += savings[other, old] - savings[other, v]
                # An edge between the two is kept by the swap, but was subtracted for both.
                if gain > -4:
                    gain += 2 * _edge_saving(_label_between(small, u, other), _label_between(large, old, v))
            if gain > 0:
                total += gain
                _place(small, large, u, old, np.int64(-1), savings)
                _place(small, large, u, v, np.int64(1), savings)
                image[u], source[v], source[old] = v, u, other
                if other >= 0:
                    _place(small, large, other, v, np.int64(-1), savings)
                    _place(small, large, other, old, np.int64(1), savings)
                    image[other] = old
    return total
