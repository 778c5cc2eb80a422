"""A column of trees or of graphs as flat arrays, for compiled code."""

from itertools import chain

import numpy as np

from nearkin.data import Graph, Table
from nearkin.measures._structures import cells_of, joined, owners_of, starts_of
from nearkin.measures._tree_loops import measure_subtrees


class TreeArrays:
    """Trees end to end, in preorder. A gap has no nodes."""

    def __init__(self, table: Table) -> None:
        self.cells = cells_of(table)
        trees = [tree for tree in self.cells if tree is not None]
        self.starts = starts_of(0 if tree is None else len(tree) for tree in self.cells)
        self.owners = owners_of(self.starts)
        self.labels = list(chain.from_iterable(tree.labels for tree in trees))
        own = joined(tree.parents for tree in trees)
        self.parents = np.where(own < 0, -1, own + self.starts[self.owners])
        self.sizes, self.depths = np.ones(len(own), np.int64), np.empty(len(own), np.int64)
        measure_subtrees(self.parents, self.sizes, self.depths)


class GraphLinks:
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
