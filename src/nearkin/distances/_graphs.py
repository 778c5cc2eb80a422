"""The edit distance between graphs."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from nearkin._runtime import NearkinError, checkpoint
from nearkin.data import Kind, Table
from nearkin.distances._bags import Bags
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance
from nearkin.distances._graph_loops import (
    GraphArrays,
    assignment_values,
    improve_map,
    most_saved,
    node_savings,
    start_map,
)
from nearkin.distances._structure_edits import FittedEdit
from nearkin.measures import (
    FitOptions,
    GraphLinks,
    LabelCodes,
    Selection,
    StructureMeasure,
    Traits,
    cell_name,
    owners_of,
    starts_of,
)

MOST_EXACT_NODES = 8
MOST_NODES = 2_000
MOST_EDGES = 50_000

_RADII = 4


def _shapes(linked: GraphLinks) -> np.ndarray:
    """For each node, digests of its unlabelled surroundings at growing radii. They only break ties."""
    shapes = np.empty((len(linked.node_labels), _RADII), np.uint64)
    shape = np.ones(len(shapes), np.uint64)
    for radius in range(_RADII):
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(shape[linked.neighbours])])
        shape = (np.diff(sums[linked.firsts]) + (shape << 7)) * np.uint64(0x9E3779B97F4A7C15)
        shape = shapes[:, radius] = shape ^ (shape >> 29)
    return shapes


class _Graphs:
    def __init__(self, linked: GraphLinks) -> None:
        self.graphs, self.starts, self.edge_counts = linked.graphs, linked.starts, linked.edge_counts
        self.node_labels, self.shapes = LabelCodes(linked.node_labels), _shapes(linked)
        nodes = owners_of(linked.firsts)
        edge_labels = LabelCodes(linked.edge_labels)
        self.bags = [Bags(self.starts, self.node_labels), Bags(starts_of(self.edge_counts), edge_labels)]
        order = np.lexsort((edge_labels.codes[linked.edges], nodes))
        self.link_labels = LabelCodes([linked.edge_labels[edge] for edge in linked.edges[order].tolist()])
        self.firsts = linked.firsts
        self.neighbours = linked.neighbours[order] - self.starts[owners_of(self.starts)[nodes]]

    def arrays(self, rows: np.ndarray, other: "_Graphs") -> dict[int, GraphArrays]:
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
        self._counts = np.zeros(edge_labels + 1, np.int64)  # the last place serves the code -1
        self._nodes = np.empty(MOST_NODES, np.int64)
        self._table = np.empty((2 * MOST_EXACT_NODES, MOST_EXACT_NODES), np.int64)
        self._stack = np.empty((5, MOST_EXACT_NODES + 1), np.int64)

    def saved(self, a: GraphArrays, b: GraphArrays) -> int:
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

    def _assigned(self, small: GraphArrays, large: GraphArrays, savings: np.ndarray) -> int:
        worth, source = np.empty(savings.shape), self._nodes[: savings.shape[1]]
        assignment_values(small, large, savings, self._counts, worth)
        image = linear_sum_assignment(worth, maximize=True)[1].astype(np.int64, copy=False)
        saved = start_map(small, large, image, source, savings)
        while gain := improve_map(small, large, image, source, savings):
            saved += gain
            checkpoint()
        return saved


class GraphEdit(StructureMeasure, Distance):
    """The fewest nodes and edges to insert, delete or relabel to turn one graph into the other.

    It is exact if neither graph has more than 8 nodes. Otherwise it is an upper bound, and so not a metric:
    the cost of the best assignment of nodes with their edges (Riesen and Bunke 2009), improved by swaps.
    A missing value is a graph without nodes.

    Examples
    --------
    >>> from nearkin import Graph
    >>> GraphEdit()(Graph([(0, 1), (0, 2)], "OHH"), Graph([(0, 1)], "HS"))
    3.0
    """

    _structure = Kind.GRAPH
    _traits = Traits(row_kind=_structure, is_costly=True)

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedGraphEdit(self, table)


class _FittedGraphEdit(FittedEdit[_Graphs]):
    def _pack(self, table: Table) -> Selection[_Graphs]:
        linked = GraphLinks(table)
        sizes = np.diff(linked.starts)
        for row in np.flatnonzero((sizes > MOST_NODES) | (linked.edge_counts > MOST_EDGES))[:1]:
            raise NearkinError(
                f"{cell_name(table, row)} has {sizes[row]:,} nodes and {linked.edge_counts[row]:,} edges, "
                f"and {self!r} takes at most {MOST_NODES:,} and {MOST_EDGES:,}; "
                "use WeisfeilerLehman().distance()"
            )
        return Selection(_Graphs(linked))

    def _pairs(self, ours: _Graphs, rows: np.ndarray, theirs: _Graphs, columns: np.ndarray) -> np.ndarray:
        n, m = np.diff(ours.starts)[rows], np.diff(theirs.starts)[columns]
        costs = (np.maximum(n, m) + ours.edge_counts[rows] + theirs.edge_counts[columns]).astype(np.float64)
        first, second = ours.arrays(rows, theirs), theirs.arrays(columns, theirs)
        matcher = _Matcher(len(theirs.link_labels.vocabulary))
        for pair, (a, b) in enumerate(zip(rows.tolist(), columns.tolist())):
            checkpoint()
            is_same = n[pair] == m[pair] and ours.graphs[a] == theirs.graphs[b]
            costs[pair] = 0 if is_same else costs[pair] - matcher.saved(first[a], second[b])
        return costs
