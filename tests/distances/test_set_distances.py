import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, directed_hausdorff
from sklearn.base import clone

import nearkin as nk
from nearkin._runtime.errors import NearkinError
from nearkin.distances import Euclidean, Function, Manhattan, Minkowski, check_distance
from nearkin.distances._sets import Hausdorff, Jaccard

members = st.sampled_from(["a", "b", "é", "", "1", 1, 2, 2.5, (1, 2), (2, 1)])
set_lists = st.lists(st.frozensets(members), min_size=1, max_size=6)


def clouds(sizes, seed=0):
    random = np.random.default_rng(seed)
    return [set(map(tuple, random.normal(size=(size, 3)).tolist())) for size in sizes]


@given(set_lists, set_lists, set_lists)
def test_jaccard_follows_its_formula_whatever_it_was_fitted_on(A, B, training):
    expected = [[len(a ^ b) / max(len(a | b), 1) for b in B] for a in A]
    assert Jaccard().pairwise(A, B).tolist() == expected
    assert Jaccard().fit(training).pairwise(A, B).tolist() == expected


def test_jaccard_agrees_with_scipy_and_is_a_metric():
    bits = np.random.default_rng(0).random((150, 20)) < 0.2
    sets = [set(np.flatnonzero(row).tolist()) for row in bits]
    np.testing.assert_allclose(Jaccard().pairwise(sets), cdist(bits, bits, "jaccard"), atol=1e-15)
    assert "triangle inequality" in check_distance(Jaccard(), sets)


def test_a_gap_is_an_empty_set():
    assert Jaccard().pairwise([{"a"}, None, set()]).tolist() == [[0, 1, 1], [1, 0, 0], [1, 0, 0]]


def test_sets_may_be_given_as_lists():
    assert Jaccard().pairwise([["a", "b"], ["b", "c"]], [["c"]]).tolist() == [[1], [0.5]]
    assert Jaccard().pairwise([[1, 2], [2]])[0, 1] == 0.5
    assert Jaccard()(["a", "b"], ["b", "c"]) == 2 / 3
    assert Hausdorff()([(0, 0), (3, 4)], np.zeros((1, 2))) == 5
    assert Hausdorff()([1, 2], [7]) == 6


def test_hausdorff_agrees_with_scipy_on_sets_smaller_and_larger_than_a_tile():
    A, B = clouds([1, 700, 3, 300, 300, 1]), clouds([2] * 70 + [1100], seed=1)
    expected = [
        [max(directed_hausdorff([*a], [*b])[0], directed_hausdorff([*b], [*a])[0]) for b in B] for a in A
    ]
    np.testing.assert_allclose(Hausdorff().pairwise(A, B), expected, rtol=1e-14)


def test_hausdorff_takes_its_laws_and_parameters_from_its_base():
    assert "triangle inequality" in check_distance(Hausdorff(Manhattan()), clouds([1, 2, 3, 4] * 10))
    distance = clone(Hausdorff(Minkowski(1))).set_params(p=0.5)
    assert not distance.is_metric
    assert (repr(distance), repr(Hausdorff(Euclidean()))) == ("Hausdorff(Minkowski(p=0.5))", "Hausdorff()")
    assert Hausdorff(lambda a, b: abs(len(a) - len(b)))({"a", "abc"}, {"abcdefg"}) == 6


@pytest.mark.parametrize(
    ("distance", "X", "message"),
    [
        (Hausdorff(), [{1}, set()], "row 1 is empty"),
        (Hausdorff(), [{1}, {2}, None], "row 2 is empty"),
        (Hausdorff(), [set(), set()], "empty sets alone"),
        (Hausdorff(), [{(1, 2)}, {(1, 2, 3)}], "row 1: Hausdorff.. cannot compare"),
        (Hausdorff(), [{1}, {"a"}], "row 1: Hausdorff.. cannot compare"),
        (Hausdorff(), [{"a"}, {"b"}], r"Hausdorff\(Levenshtein\(\)\)"),
        (Hausdorff(), [{1}, {10**400}], "beyond 1.8e308"),
        (Jaccard(), ["ab", "bc"], "needs a column of sets"),
        (Jaccard(), [[1, 2], [3, 4]], "needs a column of sets.*kinds={0: 'set'}"),
        (Jaccard(), pl.DataFrame({"a": [["x"]], "b": [["y"]]}), r"\.on\('a'\)"),
    ],
)
def test_refusals(distance, X, message):
    with pytest.raises(NearkinError, match=message):
        distance.pairwise(X)


def test_a_base_must_be_a_distance():
    with pytest.raises(NearkinError, match="needs a distance"):
        Hausdorff("euclidean")
    assert isinstance(Hausdorff(max).base, Function)


def test_a_list_column_combines_with_numbers():
    frame = pl.DataFrame({"tags": [["a", "b"], ["b"]], "age": [1.0, 4.0]})
    assert (Jaccard().on("tags") + Euclidean().on("age")).pairwise(frame)[0, 1] == 3.5


@pytest.mark.parametrize("distance", [Jaccard(), Hausdorff()], ids=repr)
@pytest.mark.parametrize("algorithm", ["brute", "ball_tree"])
def test_search_is_exact(distance, algorithm):
    random = np.random.default_rng(0)
    sets = [set(random.integers(0, 40, size).tolist()) for size in random.integers(1, 9, 220)]
    model = nk.NearestNeighbors(n_neighbors=3, metric=distance, algorithm=algorithm).fit(sets[:200])
    expected = np.sort(distance.pairwise(sets[200:], sets[:200]))[:, :3]
    np.testing.assert_array_equal(model.kneighbors(sets[200:])[0], expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(sets[200:])[0], expected)
