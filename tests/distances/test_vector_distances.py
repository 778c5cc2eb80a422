"""Distances between rows, their algebra and their checker."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

import nearkin as nk
from nearkin import distances as D

PEOPLE = pl.DataFrame(
    {
        "age": [20.0, 30.0, None, 40.0, None],
        "height": [1.5, 2.0, 1.75, 1.5, 2.0],
        "city": ["Oslo", "Rome", "Oslo", None, None],
    }
)
WEIGHTS = np.arange(600) % 3 / 2


@pytest.mark.parametrize(
    ("distance", "name", "options"),
    [
        (D.Euclidean(), "euclidean", {}),
        (D.Mixed(WEIGHTS), "euclidean", {"w": WEIGHTS}),
        (D.Manhattan(WEIGHTS), "cityblock", {"w": WEIGHTS}),
        (D.Chebyshev(), "chebyshev", {}),
        (D.Minkowski(3, WEIGHTS), "minkowski", {"p": 3, "w": WEIGHTS}),
        (D.Minkowski(0.5), "minkowski", {"p": 0.5}),
        (D.Cosine(WEIGHTS), "cosine", {"w": WEIGHTS}),
        (1 / 600 * D.Hamming(), "hamming", {}),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_scipy_agrees_and_the_laws_hold(distance, name, options, form):
    X = sparse.random(30, 600, 0.04, rng=0).toarray()
    found = distance.pairwise(form(X[:10]), form(X[5:]))
    np.testing.assert_allclose(found, cdist(X[:10], X[5:], name, **options), rtol=1e-10, atol=1e-15)
    assert ("triangle inequality" in nk.check_distance(distance, form(X))) == distance.is_metric


def test_a_high_power_does_not_overflow():
    assert D.Minkowski(500)((0, 0), (1000, 1)) == pytest.approx(1000)


def test_mixed_charges_a_gap_the_mean_cost():
    squares = D.Mixed().pairwise(PEOPLE) ** 2
    assert squares[0, 1] == pytest.approx(100 + 0.25 + 1)
    assert squares[0, 2] == pytest.approx(np.mean([0, 100, 400]) + 0.0625)
    assert squares[2, 4] == pytest.approx(0.0625 + 1)
    assert "triangle inequality" in nk.check_distance(D.Mixed(), PEOPLE)


def test_gower_averages_over_the_shared_columns():
    matrix = D.Gower().pairwise(PEOPLE)
    assert matrix[0].tolist() == pytest.approx([0, (0.5 + 1 + 1) / 3, 0.5 / 2, 1 / 2, 1])
    assert D.Gower({"city": 0}).pairwise(PEOPLE)[0, 1] == pytest.approx(0.75)


def test_a_fitted_distance_keeps_its_ranges():
    assert D.Gower().fit([[0], [10]])([1], [3]) == pytest.approx(0.2)
    assert D.Gower()([1], [3]) == 1


def test_hamming_counts():
    assert D.Hamming().pairwise(PEOPLE)[4].tolist() == [3, 2, 2, 2, 0]
    assert D.Hamming(root=True)("karolin", "kathrin") == pytest.approx(3**0.5)
    with pytest.raises(nk.NearkinError, match="one length"):
        D.Hamming()("cat", "horse")


def test_weights_follow_the_order_of_on():
    X = pl.DataFrame({"a": [0, 1], "b": [0, 10]})
    assert D.Manhattan([2, 3]).on("b", "a").pairwise(X)[0, 1] == 23
    assert D.Manhattan({"a": 3}).pairwise(X)[0, 1] == 13
    assert D.Function(lambda p, q: abs(p[0] - q[0])).on("b", "a").pairwise(X)[0, 1] == 10


def test_the_algebra():
    distance = D.Euclidean().on("height") + 0.5 * D.Hamming().on("city")
    assert distance.pairwise(PEOPLE)[0].tolist() == [0, 1, 0.25, 0.5, 1]
    assert repr(distance) == "Euclidean().on('height') + 0.5 * Hamming().on('city')"
    assert clone(distance) == distance == pickle.loads(pickle.dumps(distance))
    assert distance.is_metric
    assert not (distance + D.Cosine()).is_metric
    model = nk.NearestNeighbors(metric=distance).set_params(metric__1__factor=2, metric__0__weights=[4])
    assert model.metric.pairwise(PEOPLE)[0, 1] == 3


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: ((a - b) ** 2).sum(), "triangle inequality"),
        (lambda a, b: max(a[0] - b[0], 0), "not symmetric"),
        (lambda a, b: 1, "not zero"),
        (lambda a, b: a[0] - b[0], "zero or more"),
    ],
)
def test_the_checker_finds_a_broken_law(function, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.check_distance(function)


@pytest.mark.parametrize(
    ("distance", "message"),
    [
        (D.Euclidean(), "'city' holds categories"),
        (D.Euclidean().on("age"), "'age', row 2 is a gap"),
        (D.Mixed().on("agee"), "did you mean 'age'"),
        (D.Mixed([1, 2]), "one for each of 3"),
        (D.Mixed([1, 2, -1]), "zero or more"),
    ],
)
def test_mistakes_are_explained(distance, message):
    with pytest.raises(nk.NearkinError, match=message):
        distance.pairwise(PEOPLE)
