import functools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

import nearkin as nk
from nearkin._runtime.errors import NearkinError
from nearkin.data._encoding import learn_table
from nearkin.data._tree import Tree
from nearkin.distances import _structure_edits, _trees, check_distance
from nearkin.distances._trees import TreeEdit

labels = st.sampled_from("abcdé")
trees = st.recursive(
    labels.map(Tree), lambda below: st.builds(Tree, labels, st.lists(below, max_size=3)), max_leaves=7
)
tree_lists = st.lists(trees, min_size=1, max_size=4)


@functools.cache
def between_forests(F, G):
    """The definition: the first root is deleted, inserted or matched."""
    if not F or not G:
        return sum(map(len, F + G))
    a, b = F[0], G[0]
    return min(
        between_forests(a.children + F[1:], G) + 1,
        between_forests(F, b.children + G[1:]) + 1,
        between_forests(a.children, b.children) + between_forests(F[1:], G[1:]) + (a.label != b.label),
    )


def random_trees(count):
    random = np.random.default_rng(0)

    def grow(depth):
        return Tree(random.integers(4), [grow(depth - 1) for _ in range(random.integers(4) if depth else 0)])

    return [grow(3) for _ in range(count)]


def chain(length, last="a"):
    return Tree.parse("(a " * (length - 1) + f"({last})" + ")" * (length - 1))


def zigzag(turns, last):
    return Tree.parse("(a x (a " * turns + last + " x))" * turns)


@given(tree_lists, tree_lists, tree_lists)
def test_it_follows_the_definition_whatever_it_was_fitted_on(A, B, training):
    expected = [[between_forests((a,), (b,)) for b in B] for a in A]
    assert TreeEdit().fit(training).pairwise(A, B).tolist() == expected
    assert TreeEdit().pairwise(A + B)[: len(A), len(A) :].tolist() == expected


def test_the_published_pairs():
    pairs = json.loads(shared("trees/ted-pairs.json").read_text())
    assert len(pairs) == 77
    assert [TreeEdit()(pair["t1"], pair["t2"]) for pair in pairs] == [pair["d"] for pair in pairs]
    assert [TreeEdit()(pair["t2"], pair["t1"]) for pair in pairs] == [pair["d"] for pair in pairs]


def test_it_is_a_metric_with_gaps_as_empty_trees():
    X = [*random_trees(40), None]
    assert "triangle inequality" in check_distance(TreeEdit(), X)
    assert TreeEdit().pairwise(X, X)[-1].tolist() == [*map(len, X[:-1]), 0]


def test_work_that_is_interrupted_goes_on_where_it_stopped(monkeypatch):
    X = random_trees(8)
    expected = TreeEdit().pairwise(X, X)
    monkeypatch.setattr(_trees, "STEPS_PER_CALL", 7)
    np.testing.assert_array_equal(TreeEdit().pairwise(X, X), expected)


def test_deep_trees_need_no_recursion():
    assert TreeEdit()(chain(100_000), chain(3, "b")) == 99_998
    assert TreeEdit()(chain(2000), chain(2000, "b")) == 1
    assert TreeEdit()(chain(100_000), chain(100_000)) == 0


@pytest.mark.parametrize("text", ["(a x " * 1000 + "{}" + ")" * 1000, "(a " * 1000 + "{}" + " x)" * 1000])
def test_a_comb_is_taken_from_its_cheap_side(text):
    X = [Tree.parse(text.format(last)) for last in "yz"]
    distance = TreeEdit().fit(X)
    assert distance._fitted.pack(learn_table(X)).store.work.max() ** 2 > _trees.MOST_STEPS
    assert distance(*X) == 1


@pytest.mark.parametrize(("make", "size"), [(chain, 10_001), (zigzag, 500)])
def test_trees_past_the_limits_are_refused(make, size):
    with pytest.raises(NearkinError, match="the limits are"):
        TreeEdit()(make(size, "y"), make(size, "z"))


def test_a_list_of_flat_trees_is_not_taken_for_text():
    assert TreeEdit().pairwise(["(a)", "(b c)"])[0, 1] == 2


def test_pruning_skips_most_pairs_and_keeps_every_tie(monkeypatch):
    X, _ = nk.read(shared("trees/trec-questions-test.csv.gz"), "label")
    training, queries = X["grct"].to_list()[:450], X["grct"].to_list()[450:]
    matrix, pairs, work = TreeEdit().pairwise(queries, training), _trees._FittedTreeEdit._pairs, []
    monkeypatch.setattr(
        _trees._FittedTreeEdit, "_pairs", lambda *args: work.append(len(args[2])) or pairs(*args)
    )
    monkeypatch.setattr(_structure_edits, "BLOCK_CELLS", 7 * 450)
    model = nk.NearestNeighbors(n_neighbors=3, metric=TreeEdit()).fit(training)
    np.testing.assert_array_equal(model.kneighbors(queries)[1], np.argsort(matrix, kind="stable")[:, :3])
    assert sum(work) < matrix.size / 3
    within = model.radius_neighbors(queries, 6, return_distance=False)
    assert [sorted(rows) for rows in within] == [np.flatnonzero(row <= 6).tolist() for row in matrix]


def test_a_malformed_tree_is_reported_by_row():
    with pytest.raises(NearkinError, match="row 1.*still open"):
        TreeEdit()("(a b)", "(a (b)")


@pytest.mark.parametrize("algorithm", ["auto", "brute", "ball_tree"])
def test_search_is_exact(algorithm):
    X = random_trees(160)
    model = nk.NearestNeighbors(n_neighbors=3, metric=TreeEdit(), algorithm=algorithm).fit(X[:140])
    expected = np.sort(TreeEdit().pairwise(X[140:], X[:140]))[:, :3]
    np.testing.assert_array_equal(model.kneighbors(X[140:])[0], expected)
