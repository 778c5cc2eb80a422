import pickle

import networkx as nx
import numpy as np
import pytest

from nearkin import Graph, NearkinError, NearkinWarning
from nearkin.data import export_state, from_state


def test_each_edge_is_kept_once_with_its_label():
    graph = Graph([(2, 1), (0, 1), (1, 2), (3, 3)], "CONHH", [2, 1.0, 2, "loop"])
    assert graph.edges.tolist() == [[0, 1], [1, 2], [3, 3]]
    assert (graph.edge_labels, len(graph)) == (("1", "2", "loop"), 5)
    assert {graph} == {from_state(Graph, export_state(graph))} == {pickle.loads(pickle.dumps(graph))}
    assert not graph.edges.flags.writeable


def test_labels_are_optional():
    assert Graph([(0, 2)]) == Graph([(2, 0)], ["", "", ""], [""]) != Graph([(0, 2)], "abc")
    assert (Graph().edges.shape, len(Graph()), len(Graph([], ["C"]))) == ((0, 2), 0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([(0, 2)], "ab"), r"\(0, 2\) leaves the graph"),
        (([(0, -1)],), "leaves the graph"),
        (([(0, 10**12)],), "leaves the graph"),
        (([("a", "b")],), "pairs of node numbers"),
        (([(0, 1.5)],), "pairs of node numbers"),
        (([(0, 1), (2,)],), "pairs of node numbers"),
        ((np.eye(3, dtype=int),), "pairs of node numbers"),
        (([(0, 1)], {1: "a", 0: "b"}), "as a list"),
        (([(0, 1)], "ab", "xy"), "1 edge but 2 edge labels"),
        (([(0, 1), (1, 0)], "ab", "xy"), "has the labels 'x', 'y'"),
        ((nx.path_graph(2),), "from_networkx"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(NearkinError, match=message):
        Graph(*arguments)


def test_networkx():
    source = nx.Graph()
    source.add_nodes_from([("x", {"element": "C"}), ((1, 2), {"element": "O"})])
    source.add_edge((1, 2), "x", label="double")
    assert Graph.from_networkx(source, "element") == Graph([(0, 1)], "CO", ["double"])
    assert Graph.from_networkx(source, None, None) == Graph([(0, 1)])
    with pytest.warns(NearkinWarning, match="only 'element'"):
        assert Graph.from_networkx(source).node_labels == ("", "")
