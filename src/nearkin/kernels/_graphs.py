"""Kernels on graphs."""

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, checkpoint
from nearkin.data import Kind, SparseMatrix, Table, check_flag, check_number
from nearkin.kernels._features import FittedFeatures
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._graph_loops import Dictionary, count_paths, relabel
from nearkin.kernels._kernel import Kernel
from nearkin.measures import (
    STEPS_PER_CALL,
    FitOptions,
    GraphLinks,
    StructureMeasure,
    Traits,
    cell_name,
    cells_of,
    codes_in,
    joined,
    numbered,
    owners_of,
)

MOST_ROUNDS = 100
MOST_PATH_NODES = 10_000

# A path's key holds two labels and its length.
_LABEL_BITS, _LENGTH_BITS = 24, 14


class _GraphKernel(StructureMeasure, Kernel):
    _structure = Kind.GRAPH
    _traits = Traits(row_kind=_structure, has_vocabulary=True)
    is_psd = True


class _FittedGraphKernel(FittedFeatures):
    """Learning the vocabulary counts the training rows too, so those counts wait for the packing."""

    def __init__(self, kernel: Kernel, table: Table) -> None:
        super().__init__(kernel, table)
        self._waiting = (cells_of(table), self._count_features(table, learning=True))

    def _count(self, table: Table) -> SparseMatrix:
        cells, counts = self.__dict__.pop("_waiting", (None, None))
        return counts if cells is cells_of(table) else self._count_features(table, learning=False)

    def _count_features(self, table: Table, learning: bool) -> SparseMatrix:
        raise NotImplementedError


def _new_dictionary(nodes: int, links: int) -> Dictionary:
    slots = np.full(1 << (2 * nodes).bit_length(), -1, np.int32)
    return slots, np.zeros(nodes + 1, np.int64), np.empty(nodes + links, np.int64)


class WeisfeilerLehman(_GraphKernel):
    """The pairs of nodes, one from each graph, that have the same label, summed over rounds of relabelling.

    Each round gives a node a new label, which stands for its old one and those of its neighbours
    (Shervashidze and others 2011). A missing value is a graph without nodes.

    Parameters
    ----------
    rounds : int, default=5
        The number of rounds. The given labels count as well, as round 0.
    edge_labels : bool, default=False
        Whether a new label also stands for the labels of the node's edges.

    Examples
    --------
    >>> from nearkin import Graph
    >>> WeisfeilerLehman(rounds=1)(Graph([(0, 1), (0, 2)], "OHH"), Graph([(0, 1)], "OH"))
    5.0
    """

    def __init__(self, rounds: int = 5, edge_labels: bool = False) -> None:
        self.rounds = rounds
        self.edge_labels = edge_labels

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        check_number("rounds", self.rounds, 0, whole=True)
        check_flag("edge_labels", self.edge_labels)
        if self.rounds > MOST_ROUNDS:
            raise NearkinError(f"rounds must be at most {MOST_ROUNDS}, not {self.rounds}")
        return _FittedWeisfeilerLehman(self, table)


class _FittedWeisfeilerLehman(_FittedGraphKernel):
    def __init__(self, kernel: WeisfeilerLehman, table: Table) -> None:
        self._rounds, self._reads_edges = kernel.rounds, kernel.edge_labels
        super().__init__(kernel, table)

    def _count_features(self, table: Table, learning: bool) -> SparseMatrix:
        linked = GraphLinks(table)
        colours = self._colours(linked, learning)
        seen = np.array([len(self._node_codes), *(len(offsets) - 1 for _, offsets, _ in self._dictionaries)])
        if learning:
            self._width = int(seen.sum())
        # The labels of the vocabulary come round by round, and so do the others after them.
        nodes, rounds = colours.shape[1], np.arange(len(seen))
        shifts = (np.cumsum(seen) - seen)[:, None], (self._width + rounds * nodes - seen)[:, None]
        features = (colours + np.where(colours < seen[:, None], *shifts)).T.ravel()
        shape = (len(table), self._width + len(features))
        return sparse.csr_matrix((np.ones(len(features)), features, linked.starts * len(seen)), shape)

    def _colours(self, linked: GraphLinks, learning: bool) -> np.ndarray:
        """Each node's label in each round, as a number."""
        if learning:
            self._node_codes = numbered(linked.node_labels)
            self._edge_codes = numbered(linked.edge_labels) if self._reads_edges else {}
            self._dictionaries = [_new_dictionary(0, 0)] * self._rounds
        colours = np.empty((self._rounds + 1, len(linked.node_labels)), np.int64)
        colours[0] = codes_in(self._node_codes, linked.node_labels)
        links = np.zeros_like(linked.edges)
        if self._reads_edges:
            links = codes_in(self._edge_codes, linked.edge_labels)[linked.edges]
        for done, known in enumerate(self._dictionaries):
            checkpoint()
            slots, offsets, signatures = fresh = _new_dictionary(colours.shape[1], len(links))
            count = relabel(
                linked.firsts, linked.neighbours, links, colours[done], known, fresh, colours[done + 1]
            )
            if learning:
                self._dictionaries[done] = (
                    slots,
                    offsets[: count + 1].copy(),
                    signatures[: offsets[count]].copy(),
                )
        return colours


class ShortestPath(_GraphKernel):
    """The pairs of shortest paths, one from each graph, with the same length and labels at the ends.

    Each ordered pair of distinct, connected nodes has one path, whose length is its number of edges
    (Borgwardt and Kriegel 2005). A missing value is a graph without nodes.

    Examples
    --------
    >>> from nearkin import Graph
    >>> ShortestPath()(Graph([(0, 1), (0, 2)], "OHH"), Graph([(0, 1)], "OH"))
    4.0
    """

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedShortestPath(self, table)


class _FittedShortestPath(_FittedGraphKernel):
    def _count_features(self, table: Table, learning: bool) -> SparseMatrix:
        linked = GraphLinks(table)
        sizes = np.diff(linked.starts)
        for row in np.flatnonzero(sizes > MOST_PATH_NODES)[:1]:
            raise NearkinError(
                f"{cell_name(table, row)} has {sizes[row]:,} nodes, and {self!r} takes at most "
                f"{MOST_PATH_NODES:,}; use WeisfeilerLehman()"
            )
        if learning:
            self._node_codes = numbered(linked.node_labels)
        labels = codes_in(self._node_codes, linked.node_labels)
        if labels.max(initial=0) >> _LABEL_BITS:
            raise NearkinError(f"{self!r} takes at most {1 << _LABEL_BITS:,} distinct labels; merge some")
        rows, keys, counts = _paths(linked, labels)
        distinct, places = np.unique(keys, return_inverse=True)
        if learning:
            self._keys, self._width = distinct, len(distinct)
        features = np.searchsorted(self._keys, distinct)
        is_unseen = features == np.searchsorted(self._keys, distinct, "right")
        features[is_unseen] = self._width + np.arange(is_unseen.sum())
        return sparse.csr_matrix(
            (counts, (rows, features[places])), (len(table), self._width + len(distinct))
        )


def _paths(linked: GraphLinks, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Graphs, keys of paths, and how many such paths; a graph and key may come more than once."""
    owners, largest = owners_of(linked.starts), int(np.diff(linked.starts).max(initial=0))
    depths, counts_by_label = np.zeros(len(labels), np.int64), np.zeros(labels.max(initial=0) + 1, np.int64)
    queue, found = np.empty(largest, np.int64), np.empty((4, largest + (1 << 17)), np.int64)
    node, pieces = 0, []
    while node < len(labels):
        checkpoint()
        node, count = count_paths(
            linked.firsts,
            linked.neighbours,
            labels,
            node,
            depths,
            queue,
            counts_by_label,
            found,
            STEPS_PER_CALL,
        )
        sources, reached, lengths, counts = found[:, :count]
        keys = (labels[sources] << _LABEL_BITS | reached) << _LENGTH_BITS | lengths
        # Add up as we go, so that memory follows the distinct paths and not the pairs of nodes.
        keys, places = np.unique(keys, return_inverse=True)
        entries, places = np.unique(owners[sources] * len(keys) + places, return_inverse=True)
        rows, columns = np.divmod(entries, len(keys))
        pieces.append((rows, keys[columns], np.bincount(places, counts).astype(np.int64)))
    return tuple(joined(piece[part] for piece in pieces) for part in range(3))
