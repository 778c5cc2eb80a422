import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from support import shared

from nearkin._runtime.errors import NearkinError
from nearkin.data._tree import Tree
from nearkin.kernels import _trees, check_kernel
from nearkin.kernels._trees import SubsetTree

labels = st.sampled_from("aab")
trees = st.recursive(
    labels.map(Tree), lambda below: st.builds(Tree, labels, st.lists(below, max_size=2)), max_leaves=12
)
tree_lists = st.lists(trees, min_size=1, max_size=4)


def production(tree):
    return tree.label, *(child.label for child in tree.children)


def subtrees(tree):
    return [tree, *(below for child in tree.children for below in subtrees(child))]


def rooted(a, b, decay):
    if production(a) != production(b) or not a.children:
        return 0
    return decay * math.prod(1 + rooted(x, y, decay) for x, y in zip(a.children, b.children))


def plain(a, b, decay, leaves):
    return sum(
        rooted(x, y, decay) + decay * (leaves and len(x) == 1 and x == y)
        for x in subtrees(a)
        for y in subtrees(b)
    )


def full_binary(depth):
    return Tree("a", [full_binary(depth - 1)] * 2 if depth else [])


@given(tree_lists, tree_lists, tree_lists, st.sampled_from([1e-3, 0.4, 1]), st.booleans())
def test_it_follows_the_recursion_whatever_it_was_fitted_on(A, B, training, decay, leaves):
    kernel = SubsetTree(decay, leaves)
    expected = np.array([[plain(a, b, decay, leaves) for b in A + B] for a in A + B], dtype=float)
    np.testing.assert_allclose(
        clone(kernel).fit(training).pairwise(A, B), expected[: len(A), len(A) :], 1e-13
    )
    norms = np.sqrt(expected.diagonal())
    squares = kernel.distance().pairwise(A + B) ** 2
    np.testing.assert_allclose(squares, norms**2 + norms[:, None] ** 2 - 2 * expected, 1e-9, 1e-12)
    units = np.where(norms > 0, norms, 1)
    normalized = expected / np.outer(units, units) + np.outer(norms == 0, norms == 0)
    np.testing.assert_allclose(kernel.normalized().pairwise(A + B), normalized, 1e-13)


def test_fragments_are_counted_exactly():
    tree = "(VP (V brought) (NP (D a) (N cat)))"
    assert SubsetTree(1, leaves=False)(tree, tree) == 17
    assert SubsetTree(1)(tree, tree) == 20


def test_normalized_values_are_right_where_the_plain_ones_overflow():
    def exact(d, e):
        """Whole numbers for full binary trees, in which `pairs[i, j]` is for nodes of heights i and j."""
        pairs = {}
        for i in range(1, d + 1):
            for j in range(1, e + 1):
                pairs[i, j] = (1 + pairs.get((i - 1, j - 1), 0)) ** 2
        return sum(count * 2 ** (d - i + e - j) for (i, j), count in pairs.items())

    assert exact(11, 11) > 10**309
    values = SubsetTree(1, leaves=False).normalized().pairwise([full_binary(d) for d in (11, 10, 2)])[0]
    expected = [Fraction(exact(11, d) ** 2, exact(11, 11) * exact(d, d)) for d in (11, 10, 2)]
    logs = [(math.log(share.numerator) - math.log(share.denominator)) / 2 for share in expected]
    np.testing.assert_allclose(np.log(values), logs, atol=1e-10)
    with pytest.raises(NearkinError, match=r"row 1.*\.normalized\(\)"):
        SubsetTree(1).pairwise([full_binary(2), full_binary(11)])


def test_a_wide_tree_does_not_overflow():
    def wide(last):
        return Tree("S", [Tree(i, ["x"]) for i in range(2999)] + [Tree("last", [last])])

    # All but a vanishing share of the fragments start at the root, and half of those hold the last word.
    assert SubsetTree(1).normalized()(wide("y"), wide("z")) == pytest.approx(0.5)


def test_a_deep_tree_needs_no_recursion():
    chain = Tree.parse("".join(f"({i} " for i in range(20_000)) + "x" + ")" * 20_000)
    assert SubsetTree(1, leaves=False)(chain, chain) == 20_000 * 20_001 / 2


def test_too_many_equal_productions_are_refused():
    with pytest.raises(NearkinError, match="row 0 has .* at most"):
        SubsetTree().pairwise([Tree.parse("(a " + "x " * 100_001 + ")")])


def test_work_that_is_interrupted_goes_on_where_it_stopped(monkeypatch):
    X = [full_binary(depth) for depth in range(5)]
    expected = SubsetTree().pairwise(X)
    monkeypatch.setattr(_trees, "STEPS_PER_CALL", 3)
    np.testing.assert_array_equal(SubsetTree().pairwise(X), expected)


def test_a_gap_shares_nothing():
    assert SubsetTree().normalized().pairwise([Tree("a"), None]).round(12).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("kernel", [SubsetTree(), SubsetTree(leaves=False).normalized()], ids=repr)
def test_it_is_positive_semi_definite_on_parse_trees(kernel):
    X = pl.read_csv(shared("trees/trec-questions-test.csv.gz"), columns=["grct"]).head(150)
    assert "positive semi-definite" in check_kernel(kernel, X)


@pytest.mark.parametrize("params", [{"decay": 0}, {"decay": 1.5}, {"decay": np.nan}, {"leaves": "no"}])
def test_bad_parameters_are_refused(params):
    with pytest.raises(NearkinError, match=next(iter(params))):
        SubsetTree(**params)("(a b)", "(a b)")
