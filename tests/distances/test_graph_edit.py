import itertools

import networkx as nx
import numpy as np
import pytest

import nearkin as nk
from nearkin._runtime.errors import NearkinError
from nearkin.data._graph import Graph
from nearkin.distances import _graphs, check_distance
from nearkin.distances._graphs import GraphEdit


def random_graphs(sizes, seed=0, node_labels="CNO", edge_labels="-="):
    random, graphs = np.random.default_rng(seed), []
    for size in sizes:
        pairs = list(itertools.combinations_with_replacement(range(size), 2))
        edges = [pair for pair in pairs if random.random() < (0.1 if pair[0] == pair[1] else 0.4)]
        labels = random.choice([*node_labels], size), random.choice([*edge_labels], len(edges))
        graphs.append(Graph(edges, *labels))
    return graphs


def by_every_map(a, b):
    """Pad both graphs with absent nodes, and count the differences under each permutation."""
    size, codes = max(len(a), len(b)), {}
    nodes, edges = np.zeros((2, size), np.int8), np.zeros((2, size, size), np.int8)
    for side, graph in enumerate([a, b]):
        nodes[side, : len(graph)] = [codes.setdefault(label, len(codes) + 1) for label in graph.node_labels]
        for (u, v), label in zip(graph.edges, graph.edge_labels):
            edges[side, u, v] = edges[side, v, u] = codes.setdefault(label, len(codes) + 1)
    maps, (u, v) = np.array(list(itertools.permutations(range(size))), int), np.triu_indices(size)
    costs = (nodes[1][maps] != nodes[0]).sum(1) + (edges[1][maps[:, u], maps[:, v]] != edges[0][u, v]).sum(1)
    return costs.min()


def as_networkx(graph):
    result = nx.Graph()
    result.add_nodes_from((node, {"label": label}) for node, label in enumerate(graph.node_labels))
    edges = zip(graph.edges.tolist(), graph.edge_labels)
    result.add_edges_from((u, v, {"label": label}) for (u, v), label in edges if u != v)
    return result


def test_up_to_eight_nodes_it_is_the_best_of_all_maps_whatever_it_was_fitted_on():
    A = random_graphs([0, 1, 2, 3, 5, 6, 7, 8], 0, "CNOS", "-=#")
    B = random_graphs([0, 1, 4, 5, 6, 8], 1, "PONC", "~=-")
    expected = [[by_every_map(a, b) for b in B] for a in A]
    assert GraphEdit().fit([Graph([(0, 1)])]).pairwise(A, B).tolist() == expected
    assert GraphEdit().pairwise(A + B)[: len(A), len(A) :].tolist() == expected


def test_it_agrees_with_networkx():
    graphs = [as_networkx(graph) for graph in random_graphs([1, 3, 4, 4, 5, 5, 6, 3, 8, 4], seed=2)]
    for a, b in itertools.pairwise(graphs):
        assert GraphEdit()(a, b) == nx.graph_edit_distance(a, b, dict.__eq__, dict.__eq__)


def test_the_assignment_is_a_close_upper_bound(monkeypatch):
    X = random_graphs([3, 5, 6, 7, 8, 8] * 5)
    exact = GraphEdit().pairwise(X)
    monkeypatch.setattr(_graphs, "MOST_EXACT_NODES", 0)
    bound = GraphEdit().pairwise(X)
    assert (bound >= exact).all()
    assert exact.sum() < bound.sum() < 1.1 * exact.sum()


def test_large_graphs_keep_the_laws_that_are_declared():
    X = random_graphs([9, 12, 12, 12, 20, 20, 5]) + random_graphs([12, 20], 1, "SC", "#=-")
    distance = GraphEdit().fit(X[:1])
    assert check_distance(distance, X) == ["non-negative", "zero to itself", "symmetric"]
    np.testing.assert_array_equal(distance.pairwise(X, X[::-1])[:, ::-1], distance.pairwise(X))
    np.testing.assert_array_equal(distance.pairwise(X[-2:], X[:-2]), distance.pairwise(X)[-2:, :-2])


def test_a_renumbered_copy_with_one_new_label_is_one_edit_away():
    [graph] = random_graphs([30])
    order = np.random.default_rng(0).permutation(30)
    labels = np.array([*graph.node_labels[:-1], "X"])[np.argsort(order)]
    assert GraphEdit()(graph, Graph(order[graph.edges], labels, graph.edge_labels)) == 1


def test_pruned_search_is_exact():
    training, queries = random_graphs([0, 2, 4, 6, 8, 9, 12] * 8), random_graphs(range(14), 1, "SCN", "#=-")
    model = nk.NearestNeighbors(n_neighbors=3, metric=GraphEdit()).fit(training)
    nearest = np.argsort(GraphEdit().pairwise(queries, training), kind="stable")[:, :3]
    np.testing.assert_array_equal(model.kneighbors(queries)[1], nearest)


def test_a_gap_is_a_graph_without_nodes():
    assert GraphEdit().pairwise([Graph([(0, 1), (1, 2)]), None, Graph()])[1].tolist() == [5, 0, 0]


@pytest.mark.parametrize("edges", [[(0, 2000)], list(itertools.combinations(range(320), 2))])
def test_a_graph_past_the_limits_is_refused_by_row(edges):
    with pytest.raises(NearkinError, match="row 1 has .* takes at most"):
        GraphEdit().pairwise([Graph([(0, 1)]), Graph(edges)])
