"""The edit distance between graphs."""

from itertools import chain
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from nearkin._runtime import NearkinError, checkpoint
from nearkin.data import Graph, Kind, Table
from nearkin.distances._bags import Bags
from nearkin.distances._graph_loops import improve_map, most_saved, node_savings, promise, start_map
from nearkin.distances._measure import Packed
from nearkin.distances._structure_edits import StructureEdit
from nearkin.distances._structures import (
    Chosen,
    Labels,
    cell_name,
    cells_of,
    joined,
    owners_of,
    starts_of,
)

MOST_EXACT_NODES = 8
MOST_NODES = 2_000
MOST_EDGES = 50_000

_RADII = 4


class Network:
    """Graphs as one, with the nodes numbered on. A gap has no nodes.

    Node u's links are at `firsts[u]:firsts[u + 1]` of `neighbours` and `edges`, where `edges` are places in
    `edge_labels`. An edge is a link of both its nodes; a loop is one link.
    """

    def __init__(self, table: Table) -> None:
        nothing = Graph()
        self.graphs = graphs = [nothing if cell is None else cell for cell in cells_of(table)]
        self.starts = starts_of(map(len, graphs))
        self.edge_counts = np.array([len(graph.edges) for graph in graphs], np.int64)
        self.node_labels = list(chain.from_iterable(graph.node_labels for graph in graphs))
        self.edge_labels = list(chain.from_iterable(graph.edge_labels for graph in graphs))
        ends = joined((graph.edges for graph in graphs), 2)
        ends += np.repeat(self.starts[:-1], self.edge_counts)[:, None]
        is_link = np.ones(ends.shape, dtype=bool)
        is_link[:, 1] = ends[:, 0] != ends[:, 1]
        links, ends = np.flatnonzero(is_link), ends.ravel()
        links = links[np.argsort(ends[links], kind="stable")]
        self.firsts = starts_of(np.bincount(ends[links], minlength=len(self.node_labels)))
        self.neighbours, self.edges = ends[links ^ 1], links >> 1


def _shapes(network: Network) -> np.ndarray:
    """For each node, digests of its unlabelled surroundings at growing radii. They only break ties."""
    shapes = np.empty((len(network.node_labels), _RADII), np.uint64)
    shape = np.ones(len(shapes), np.uint64)
    for radius in range(_RADII):
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(shape[network.neighbours])])
        shape = (np.diff(sums[network.firsts]) + (shape << 7)) * np.uint64(0x9E3779B97F4A7C15)
        shape = shapes[:, radius] = shape ^ (shape >> 29)
    return shapes


class _Graphs:
    def __init__(self, network: Network) -> None:
        self.graphs, self.starts, self.edge_counts = network.graphs, network.starts, network.edge_counts
        self.node_labels, self.shapes = Labels(network.node_labels), _shapes(network)
        nodes = owners_of(network.firsts)
        edge_labels = Labels(network.edge_labels)
        self.bags = [Bags(self.starts, self.node_labels), Bags(starts_of(self.edge_counts), edge_labels)]
        order = np.lexsort((edge_labels.codes[network.edges], nodes))
        self.link_labels = Labels([network.edge_labels[edge] for edge in network.edges[order].tolist()])
        self.firsts = network.firsts
        self.neighbours = network.neighbours[order] - self.starts[owners_of(self.starts)[nodes]]

    def arrays(self, rows: np.ndarray, other: "_Graphs") -> dict[int, tuple[np.ndarray, ...]]:
        """Some graphs as the compiled loops take them, with `other`'s codes for the labels."""
        labels, links = self.node_labels.like(other.node_labels), self.link_labels.like(other.link_labels)
        spans = {row: slice(self.starts[row], self.starts[row + 1]) for row in np.unique(rows).tolist()}
        return {
            row: (
                labels[span],
                self.firsts[span.start : span.stop + 1],
                self.neighbours,
                links,
                self.shapes[span],
            )
            for row, span in spans.items()
        }


class _Matcher:
    """Finds how much a map of one graph into another can save. Holds the scratch space for one thread."""

    def __init__(self, edge_labels: int) -> None:
        self._tally = np.zeros(edge_labels + 1, np.int64)  # the last place serves the code -1
        self._nodes = np.empty(MOST_NODES, np.int64)
        self._table = np.empty((2 * MOST_EXACT_NODES, MOST_EXACT_NODES), np.int64)
        self._stack = np.empty((5, MOST_EXACT_NODES + 1), np.int64)

    def saved(self, a: Any, b: Any) -> int:
        small, large = (a, b) if len(a[0]) <= len(b[0]) else (b, a)
        if not len(small[0]):
            return 0
        savings = np.empty((len(small[0]), len(large[0])), np.int32)
        node_savings(small, large, self._nodes, savings)
        if len(large[0]) <= MOST_EXACT_NODES:
            return most_saved(small, large, savings, self._table, self._stack)
        if len(small[0]) < len(large[0]):
            return self._assigned(small, large, savings)
        # Neither is the smaller, so both ways round, for symmetry.
        return max(self._assigned(large, small, savings.T.copy()), self._assigned(small, large, savings))

    def _assigned(self, small: Any, large: Any, savings: np.ndarray) -> int:
        worth, source = np.empty(savings.shape), self._nodes[: savings.shape[1]]
        promise(small, large, savings, self._tally, worth)
        image = linear_sum_assignment(worth, maximize=True)[1].astype(np.int64, copy=False)
        saved = start_map(small, large, image, source, savings)
        while gain := improve_map(small, large, image, source, savings):
            saved += gain
            checkpoint()
        return saved


class GraphEdit(StructureEdit):
    """The fewest nodes and edges to insert, delete or relabel to turn one graph into the other.

    Exact if neither graph has more than 8 nodes. Otherwise it is an upper bound, and so not a metric: the
    cost of the best assignment of nodes with their edges (Riesen and Bunke 2009), improved by swaps. A gap is
    a graph without nodes.

    >>> from nearkin.data import Graph
    >>> GraphEdit()(Graph([(0, 1), (0, 2)], "OHH"), Graph([(0, 1)], "HS"))
    3.0
    """

    _structure = Kind.GRAPH

    def _pack_columns(self, table: Table) -> Packed:
        network = Network(table)
        sizes = np.diff(network.starts)
        for row in np.flatnonzero((sizes > MOST_NODES) | (network.edge_counts > MOST_EDGES))[:1]:
            raise NearkinError(
                f"{cell_name(table, row)} has {sizes[row]:,} nodes and {network.edge_counts[row]:,} edges, "
                f"and {self!r} takes at most {MOST_NODES:,} and {MOST_EDGES:,}; "
                "use WeisfeilerLehman().distance()"
            )
        return Chosen(_Graphs(network))

    def _pairs(self, ours: Any, rows: np.ndarray, theirs: Any, columns: np.ndarray) -> np.ndarray:
        n, m = np.diff(ours.starts)[rows], np.diff(theirs.starts)[columns]
        costs = (np.maximum(n, m) + ours.edge_counts[rows] + theirs.edge_counts[columns]).astype(np.float64)
        first, second = ours.arrays(rows, theirs), theirs.arrays(columns, theirs)
        matcher = _Matcher(len(theirs.link_labels.vocabulary))
        for pair, (a, b) in enumerate(zip(rows.tolist(), columns.tolist())):
            checkpoint()
            is_same = n[pair] == m[pair] and ours.graphs[a] == theirs.graphs[b]
            costs[pair] = 0 if is_same else costs[pair] - matcher.saved(first[a], second[b])
        return costs
