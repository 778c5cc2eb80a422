"""Worked examples, and the inputs on which other libraries go wrong."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from support import shared

import nearkin as nk
from nearkin import distances as D

ALGORITHMS = ["brute", "kd_tree", "ball_tree"]
PAINTINGS = [
    [6, 1, 10, 4],
    [4, 2, 8, 5],
    [5, 2, 7, 4],
    [5, 1, 8, 4],
    [5, 1, 10, 5],
    [6, 1, 8, 6],
    [7, 1, 14, 5],
]
IS_MONDRIAN = ["No", "No", "Yes", "Yes", "No", "Yes", "No"]
UNKNOWN_PAINTING = [[7, 2, 9, 4]]
METRES = np.array([[1.85, 37], [1.83, 35], [1.65, 37]])
CENTIMETRES = METRES * [100, 1]


def test_units_change_the_neighbour():
    pairs = np.triu_indices(3, 1)
    assert D.Euclidean().pairwise(METRES)[pairs] == pytest.approx([2.0001, 0.2, 2.0081], abs=5e-5)
    assert D.Euclidean().pairwise(CENTIMETRES)[pairs] == pytest.approx([2.8284, 20, 18.1108], abs=5e-5)


@pytest.mark.parametrize("scale", ["range", "zscore"])
def test_scaling_makes_units_irrelevant(scale):
    in_metres, in_centimetres = (
        nk.NearestNeighbors(n_neighbors=2, scale=scale).fit(X).kneighbors()[0] for X in (METRES, CENTIMETRES)
    )
    assert in_metres == pytest.approx(in_centimetres)


def test_a_column_that_swamps_the_distance_is_named():
    with pytest.warns(nk.NearkinWarning, match="'x0' swamps"):
        nk.NearestNeighbors().fit(CENTIMETRES)


@pytest.mark.parametrize(("width", "span"), [(1, 0.001), (2, 0.0316), (10, 0.5012)])
def test_curse_of_dimensionality(width, span):
    # The cube about the centre that holds 5 of 5,000 uniform points; its volume averages 5/5001.
    random = np.random.default_rng(0)
    search = nk.NearestNeighbors(metric="chebyshev").fit(random.random((5000, width)))
    margin = min(0.4, 0.7 * span)
    sides = 2 * search.kneighbors(random.uniform(margin, 1 - margin, (2000, width)))[0][:, -1]
    assert np.mean(sides**width) ** (1 / width) == pytest.approx(span, rel=0.05)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_mondrian(algorithm):
    def model(k, scale="zscore", **params):
        return nk.KNeighborsClassifier(k, scale=scale, algorithm=algorithm, **params).fit(
            PAINTINGS, IS_MONDRIAN
        )

    distances, rows = model(7).kneighbors(UNKNOWN_PAINTING)
    expected = [2.5168, 3.6436, 2.3953, 3.1638, 3.4715, 3.8080, 3.4895]
    assert distances[0, np.argsort(rows[0])] == pytest.approx(expected, abs=5e-5)
    assert [model(k).predict(UNKNOWN_PAINTING)[0] for k in (1, 3, 5, 7)] == ["Yes", "Yes", "No", "No"]
    shares = [
        model(k, weights="inverse_square").predict_proba(UNKNOWN_PAINTING)[0, 1] for k in (1, 3, 5, None)
    ]
    assert shares == pytest.approx([1, 0.6346, 0.4592, 0.4628], abs=5e-5)
    assert model(3, "range").predict(UNKNOWN_PAINTING)[0] == "No"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_vowel(algorithm):
    train, test = (nk.read(shared(f"tables/vowel-{part}.csv"), "y") for part in ("train", "test"))
    predicted = nk.KNeighborsClassifier(1, algorithm=algorithm).fit(*train).predict(test[0])
    assert np.sum(predicted == test[1]) == 260


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.filterwarnings("ignore:brute force replaces")
def test_large_offsets(algorithm, form):
    X, y = np.zeros((40, 16 if form is np.asarray else 1000)), np.arange(40) % 2
    X[:, 0] = 1.7e9 + np.arange(40)
    assert nk.KNeighborsClassifier(1, algorithm=algorithm).fit(form(X), y).score(form(X), y) == 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1e-90, 1e90, 1e170, 1e300])
def test_extreme_magnitudes(algorithm, unit):
    search = nk.NearestNeighbors(n_neighbors=2, algorithm=algorithm).fit(
        unit * np.array([[0, 0], [3, 4], [9, 9]])
    )
    distances, rows = search.kneighbors([[0, 0]])
    assert rows.tolist() == [[0, 1]]
    assert distances[0] / unit == pytest.approx([0, 5])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("outlier", [1e20, 1e45, 1e90])
@pytest.mark.filterwarnings("ignore:column .* swamps")
def test_an_outlier_hides_no_neighbour(algorithm, outlier):
    X = np.random.default_rng(0).random((200, 3))
    expected = nk.NearestNeighbors().fit(X).kneighbors(X[:20])[1]
    search = nk.NearestNeighbors(algorithm=algorithm).fit(np.vstack([X, [outlier, 0, 0]]))
    assert (search.kneighbors(np.vstack([X[:20], [-outlier, 0, 0]]))[1][:20] == expected).all()


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_a_tied_vote_goes_to_the_nearer_class(labels):
    model = nk.KNeighborsClassifier(2).fit([[1], [5]], labels)
    shares = model.predict_proba([[0]])[0]
    assert model.predict([[0]])[0] == labels[0] == model.classes_[shares.argmax()]
    assert shares == pytest.approx([0.5, 0.5], abs=1e-9)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("X", "query"), [([[-1], [1]], 0), ([[1], [-1]], 0), ([[1000.1], [1000.3]], 1000.2)])
def test_tied_rows_share_the_vote(algorithm, X, query):
    model = nk.KNeighborsClassifier(1, algorithm=algorithm).fit(X, ["a", "b"])
    assert model.predict_proba([[query]]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("weights", ["distance", "inverse_square", lambda d: 1 / d])
def test_rows_at_distance_zero_take_the_whole_vote(weights):
    model = nk.KNeighborsRegressor(3, weights=weights).fit([[2], [2], [3]], [10, 20, 99])
    assert model.predict([[2]]).tolist() == [15]


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize("width", [2, 1000])
@pytest.mark.filterwarnings("ignore:brute force replaces")
def test_zero_vector_under_cosine(algorithm, width):
    X = sparse.csr_matrix(([2.0, 5.0], ([1, 2], [0, 1])), shape=(3, width))
    search = nk.NearestNeighbors(n_neighbors=3, metric="cosine", algorithm=algorithm).fit(X)
    assert search.kneighbors(X)[0] == pytest.approx(np.array([[0, 1, 1]] * 3))


@pytest.mark.parametrize("scale", ["range", "zscore"])
def test_a_constant_column_scales_to_zero(scale):
    search = nk.NearestNeighbors(n_neighbors=3, scale=scale).fit([[0.1]] * 3)
    assert search.kneighbors([[0.1]])[0].tolist() == [[0, 0, 0]]


def test_an_unseen_category_gets_a_prediction_and_one_warning():
    model = nk.KNeighborsClassifier(1).fit(pl.DataFrame({"kind": ["a", "b"], "x": [0, 1]}), ["no", "yes"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert model.predict(pl.DataFrame({"kind": ["c", "c"], "x": [0, 1]})).tolist() == ["no", "yes"]
    [warning] = caught
    assert all(part in str(warning.message) for part in ("'kind'", "'c'", "2 rows"))


def test_the_order_of_columns_and_categories_does_not_matter():
    train = pl.DataFrame({"kind": ["a", "b", "c"], "x": [0.0, 0.3, 0.6]})
    later = train.reverse().select("x", pl.col("kind").cast(pl.Enum(["c", "a", "b"])))
    assert nk.KNeighborsClassifier(1).fit(train, [1, 2, 3]).predict(later).tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_neighbors": 0}, "whole number of at least 1"),
        ({"n_neighbors": 9}, "more than the 7 training rows"),
        ({"weights": "distanse"}, "did you mean 'distance'"),
        ({"weights": lambda d: -d}, "zero or more"),
        ({"metric": "euclidian"}, "did you mean 'euclidean'"),
        ({"metric": D.Euclidean}, "metric must be"),
        ({"metric": "cosine", "algorithm": "ball_tree"}, "needs a metric"),
        ({"metric": "gower", "algorithm": "kd_tree"}, "needs one distance over coordinates"),
        ({"metric": "precomputed"}, "must be square"),
        ({"metric": lambda a, b: None}, "gave 'None'"),
        ({"p": -1}, "p must be"),
        ({"scale": "max"}, "scale must be"),
    ],
)
def test_mistakes_are_explained(params, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.KNeighborsClassifier(**params).fit(PAINTINGS, IS_MONDRIAN).predict(UNKNOWN_PAINTING)
