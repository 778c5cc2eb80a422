from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin._runtime.errors import NearkinError
from nearkin.data._encoding import learn_table
from nearkin.data._graph import Graph
from nearkin.kernels import _graphs, check_kernel
from nearkin.kernels._graph_loops import relabel
from nearkin.kernels._graphs import ShortestPath, WeisfeilerLehman


@st.composite
def graphs(draw):
    labels = draw(st.text("CCNOS", max_size=7))
    node = st.integers(0, max(len(labels) - 1, 0))
    edge = st.tuples(node, node).map(lambda ends: tuple(sorted(ends)))
    edges = draw(st.dictionaries(edge, st.sampled_from("--=#"), max_size=2 * len(labels)))
    return Graph(edges, labels, edges.values())


graph_lists = st.lists(graphs(), min_size=1, max_size=4)


def as_networkx(graph):
    result = nx.empty_graph(len(graph))
    result.add_edges_from((*edge, {"label": x}) for edge, x in zip(graph.edges.tolist(), graph.edge_labels))
    return result


def subtree_patterns(graph, kernel):
    """Labels that spell out all that they stand for."""
    network, labels = as_networkx(graph), graph.node_labels
    counts = Counter(labels)
    for _ in range(kernel.rounds):
        labels = [
            (labels[u], *sorted((x["label"] * kernel.edge_labels, labels[v]) for v, x in network[u].items()))
            for u in network
        ]
        counts.update(labels)
    return counts


def paths(graph, kernel):
    labels, lengths = graph.node_labels, nx.all_pairs_shortest_path_length(as_networkx(graph))
    return Counter((labels[u], labels[v], d) for u, row in lengths for v, d in row.items() if d)


def plain(kernel, A, B):
    count = paths if isinstance(kernel, ShortestPath) else subtree_patterns
    first, second = ([count(graph, kernel) for graph in side] for side in (A, B))
    return np.array([[sum(n * b[key] for key, n in a.items()) for b in second] for a in first])


KERNELS = [WeisfeilerLehman(0), WeisfeilerLehman(3), WeisfeilerLehman(2, edge_labels=True), ShortestPath()]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@given(training=graph_lists, A=graph_lists, B=graph_lists)
def test_values_follow_the_definition_whatever_was_seen_in_training(kernel, training, A, B):
    kernel = type(kernel)(**kernel.get_params())
    np.testing.assert_array_equal(kernel.pairwise(A, B), plain(kernel, A, B))
    np.testing.assert_array_equal(kernel.fit(training).pairwise(A, B), plain(kernel, A, B))
    # What a learner sees: new rows against the fitted ones, and with themselves.
    new, known = kernel._fitted.pack(learn_table(A + training)), kernel._fitted.pack(learn_table(training))
    np.testing.assert_array_equal(kernel._fitted.block(new, known), plain(kernel, A + training, training))
    np.testing.assert_array_equal(kernel._fitted.diagonal(new)[: len(A)], plain(kernel, A, A).diagonal())


@pytest.mark.parametrize("kernel", KERNELS[1:], ids=repr)
def test_hubs_and_their_laws(kernel):
    random = np.random.default_rng(0)
    labels = [*random.choice([*"abcdefgh"], 120)]
    stars = [Graph([(0, leaf) for leaf in range(1, 121)], ["x", *random.permutation(labels)]) for _ in "ab"]
    X = [*stars, Graph([(0, 1)], "xa"), Graph([], "a")]
    np.testing.assert_array_equal(kernel.pairwise(X), plain(kernel, X, X))
    assert "positive semi-definite" in check_kernel(kernel.normalized(), [*X, None])


def test_signatures_that_share_a_slot_stay_apart():
    # Seven signatures in eight slots must collide.
    nothing, colours, out = np.empty(0, np.int64), np.tile(np.arange(7), 2), np.empty(14, np.int64)
    fresh = np.full(8, -1, np.int32), np.zeros(15, np.int64), np.empty(14, np.int64)
    assert (
        relabel(np.zeros(15, np.int64), nothing, nothing, colours, _graphs._new_dictionary(0, 0), fresh, out)
        == 7
    )
    np.testing.assert_array_equal(out, colours)


def test_paths_are_the_same_in_small_steps(monkeypatch):
    X = [nx.path_graph(9), nx.petersen_graph(), nx.empty_graph(3)]
    expected = ShortestPath().pairwise(X)
    monkeypatch.setattr(_graphs, "STEPS_PER_CALL", 5)
    np.testing.assert_array_equal(ShortestPath().pairwise(X), expected)


def test_more_paths_than_one_buffer_holds():
    assert ShortestPath().pairwise([nx.path_graph(500)]) == sum((2 * k) ** 2 for k in range(500))


def test_a_normalized_kernel_is_finite_on_one_node():
    X = [Graph([], "C"), Graph([], "O"), Graph([(0, 1)], "CO")]
    assert ShortestPath().normalized().pairwise(X).round(12).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (WeisfeilerLehman(-1), "rounds must be"),
        (WeisfeilerLehman(1.5), "rounds must be"),
        (WeisfeilerLehman(101), "at most 100"),
        (WeisfeilerLehman(edge_labels="yes"), "True or False"),
        (ShortestPath(), "row 0 has 10,001 nodes"),
    ],
)
def test_refusals(kernel, message):
    with pytest.raises(NearkinError, match=message):
        kernel.pairwise([Graph([(0, 10_000)])])
