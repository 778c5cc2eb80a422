"""An undirected graph with labels on its nodes and edges."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np

from nearkin._runtime import NearkinError, counted, listing, notify
from nearkin.data._labels import as_text
from nearkin.data._state import Saved

# Without labels, the highest number in the edges sets the size.
_MOST_UNLABELLED_NODES = 1 << 24


class Graph:
    """An immutable, undirected graph with labels on its nodes and edges.

    The nodes are numbered from 0. An edge listed twice, in either direction, counts once. Two graphs are
    equal if they agree node for node; this is no test of isomorphism.

    Parameters
    ----------
    edges : iterable of (int, int), default=()
        The pairs of nodes that are joined.
    node_labels : iterable, optional
        A label for each node, kept as text. By default every label is "", and the highest number in `edges`
        sets the number of nodes.
    edge_labels : iterable, optional
        A label for each edge, kept as text. By default every label is "".

    Attributes
    ----------
    edges : ndarray of shape (n_edges, 2)
        Each edge once, in increasing order.
    node_labels : tuple of str
        The label of each node.
    edge_labels : tuple of str
        The label of each row of `edges`.

    Examples
    --------
    >>> water = Graph([(1, 0), (0, 2)], ["O", "H", "H"])
    >>> water.edges.tolist(), water.node_labels
    ([[0, 1], [0, 2]], ('O', 'H', 'H'))
    """

    __slots__ = ("_edge_labels", "_edges", "_node_labels")
    _node_labels: Annotated[tuple[str, ...], Saved(write=list)]
    _edges: Annotated[np.ndarray, Saved(dtype=None)]
    _edge_labels: Annotated[tuple[str, ...], Saved(write=list)]

    def __init__(
        self,
        edges: Iterable[Sequence[int]] | np.ndarray = (),
        node_labels: Iterable[object] | None = None,
        edge_labels: Iterable[object] | None = None,
    ) -> None:
        pairs = _pairs(edges)
        nodes = None if node_labels is None else _texts(node_labels)
        size = _MOST_UNLABELLED_NODES if nodes is None else len(nodes)
        if len(pairs) and not 0 <= pairs.min() <= pairs.max() < size:
            edge = pairs[((pairs < 0) | (pairs >= size)).any(axis=1)][0]
            raise NearkinError(
                f"the edge {tuple(edge.tolist())} leaves the graph; number the nodes from 0 to {size - 1}"
            )
        labels = ("",) * len(pairs) if edge_labels is None else _texts(edge_labels)
        if len(labels) != len(pairs):
            raise NearkinError(
                f"the graph has {counted(len(pairs), 'edge')} but {counted(len(labels), 'edge label')}; "
                "give one for each"
            )
        self._node_labels = ("",) * (int(pairs.max(initial=-1)) + 1) if nodes is None else nodes
        self._edges, self._edge_labels = _each_once(pairs, labels, size)
        self._edges.flags.writeable = False

    @classmethod
    def from_networkx(
        cls, graph: Any, node_label: str | None = "label", edge_label: str | None = "label"
    ) -> Self:
        """Convert a NetworkX graph.

        Parameters
        ----------
        graph : networkx.Graph
            An undirected graph without parallel edges.
        node_label, edge_label : str or None, default="label"
            The attributes that hold the labels. None takes no labels.

        Returns
        -------
        Graph
            The same graph, with its nodes numbered in NetworkX's order.
        """
        if graph.is_directed() or graph.is_multigraph():
            raise NearkinError(
                "a graph must be undirected, without parallel edges; pass networkx.Graph(graph)"
            )
        nodes, edges = dict(graph.nodes(data=True)), list(graph.edges(data=True))
        attributes = {name for data in nodes.values() for name in data}
        if node_label is not None and attributes and node_label not in attributes:
            notify(
                f"a graph's nodes have no {node_label!r}, only {listing(sorted(map(str, attributes)))}, "
                "so they are unlabelled; choose with Graph.from_networkx(graph, node_label=...)"
            )
        places = {node: place for place, node in enumerate(nodes)}
        return cls(
            [(places[first], places[second]) for first, second, _ in edges],
            [data.get(node_label, "") for data in nodes.values()],
            [data.get(edge_label, "") for _, _, data in edges],
        )

    @property
    def node_labels(self) -> tuple[str, ...]:
        return self._node_labels

    @property
    def edges(self) -> np.ndarray:
        """An (m, 2) array in rising order: each edge once, its lower node first. A loop is (i, i)."""
        return self._edges

    @property
    def edge_labels(self) -> tuple[str, ...]:
        """One for each row of `edges`."""
        return self._edge_labels

    def __len__(self) -> int:
        return len(self._node_labels)

    def _key(self) -> tuple[object, ...]:
        return self._node_labels, self._edges.tobytes(), self._edge_labels

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Graph) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"<Graph of {counted(len(self), 'node')} and {counted(len(self._edges), 'edge')}>"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._edges, self._node_labels, self._edge_labels)

    def _after_load(self) -> None:
        Graph.__init__(self, self._edges, self._node_labels, self._edge_labels)


def is_networkx(value: object) -> bool:
    return hasattr(value, "is_multigraph") and hasattr(value, "nodes")


def _texts(labels: Iterable[object]) -> tuple[str, ...]:
    if isinstance(labels, Mapping | set | frozenset) or not isinstance(labels, Iterable):
        raise NearkinError(f"give a graph's labels as a list in order, not as a {type(labels).__name__}")
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return tuple(label if type(label) is str else as_text(label) for label in labels)


def _pairs(edges: Iterable[Sequence[int]] | np.ndarray) -> np.ndarray:
    if is_networkx(edges):
        raise NearkinError("convert a NetworkX graph with Graph.from_networkx(graph)")
    try:
        pairs = edges if isinstance(edges, np.ndarray) else np.array(list(edges))
    except (TypeError, ValueError):
        pairs = np.array(None)
    if pairs.shape[:1] == (0,):
        return np.empty((0, 2), np.int64)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu":
        raise NearkinError("a graph's edges are pairs of node numbers, like [(0, 1), (1, 2)]")
    return pairs.astype(np.int64)


def _each_once(pairs: np.ndarray, labels: tuple[str, ...], size: int) -> tuple[np.ndarray, tuple[str, ...]]:
    pairs = np.sort(pairs, axis=1)
    _, firsts, places = np.unique(pairs[:, 0] * size + pairs[:, 1], return_index=True, return_inverse=True)
    kept = tuple(labels[first] for first in firsts.tolist())
    for row, place in enumerate(places.tolist()):
        if labels[row] != kept[place]:
            raise NearkinError(
                f"the edge {tuple(pairs[row].tolist())} has the labels "
                f"{listing([kept[place], labels[row]])}; keep one"
            )
    return pairs[firsts], kept
