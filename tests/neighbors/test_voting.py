"""Votes, added rows, sweeps, explanations and stored state."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as sk
from sklearn.base import clone

import nearkin as nk
from nearkin import distances as D
from nearkin.data import export_state, restore_state
from nearkin.data._encoding import learn_table

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

seeds = st.integers(0, 2**32 - 1)
algorithms = st.sampled_from(["brute", "kd_tree", "ball_tree"])
weightings = st.sampled_from(["uniform", "distance", "inverse_square"])
ESTIMATORS = [nk.KNeighborsClassifier, nk.KNeighborsRegressor]


def grid_rows(seed, rows=90):
    """Few distinct rows, so that ties abound."""
    random = np.random.default_rng(seed)
    X = random.integers(0, random.choice([2, 4, 9]), (rows, 2)) * 1.0
    return X, random.integers(0, 3, rows), random.integers(0, 8, (15, 2)) / 2, random


def mixed_rows(rows=60):
    random = np.random.default_rng(0)
    size = np.where(random.random(rows) < 0.1, np.nan, random.integers(0, 30, rows))
    colour = np.sort(random.choice(["red", "green", "blue", "amber"], rows))[::-1]
    frame = pl.DataFrame({"size": size, "colour": colour, "age": random.normal(size=rows)})
    return frame, np.sort(random.integers(0, 4, rows))[::-1].copy()


def plain_votes(distances, k, weighting, row_weights):
    kth = np.sort(distances)[(k or len(distances)) - 1]
    nearer, tied = distances < kth, distances == kth
    votes = (nearer + tied * ((k or len(distances)) - nearer.sum()) / tied.sum()) * row_weights
    if exponent := ["uniform", "distance", "inverse_square"].index(weighting):
        votes = votes * (distances == 0) if distances.min() == 0 else votes / distances**exponent
    return votes / votes.sum()


@given(seeds, algorithms, weightings, st.sampled_from([1, 2, 5, 40, None]))
def test_votes_follow_the_rule(seed, algorithm, weighting, k):
    X, y, queries, random = grid_rows(seed)
    row_weights = random.integers(1, 4, len(X))
    votes = np.array([plain_votes(row, k, weighting, row_weights) for row in cdist(queries, X)])
    classifier, regressor = (
        estimator(k, weights=weighting, algorithm=algorithm, leaf_size=3).fit(X, y, row_weights)
        for estimator in ESTIMATORS
    )
    shares = classifier.predict_proba(queries)
    np.testing.assert_allclose(shares, votes @ np.eye(3)[y], atol=1e-10)
    assert (classifier.predict(queries) == shares.argmax(axis=1)).all()
    np.testing.assert_allclose(regressor.predict(queries), votes @ y, atol=1e-12)


@given(seeds, algorithms, weightings, st.sampled_from([1, 2, 4, None]))
def test_row_order_never_changes_a_prediction(seed, algorithm, weighting, k):
    X, y, queries, random = grid_rows(seed, 30)
    model, order = nk.KNeighborsClassifier(k, weights=weighting, algorithm=algorithm), random.permutation(30)
    assert (model.fit(X, y).predict(queries) == model.fit(X[order], y[order]).predict(queries)).all()


@given(seeds, weightings, st.sampled_from([1, 2, 4, None]))
def test_label_names_matter_only_in_a_fully_symmetric_tie(seed, weighting, k):
    X, _, queries, random = grid_rows(seed, 30)
    y, names = random.permutation(np.repeat([0, 1, 2], [9, 10, 11])), np.array(["z", "a", "m"])
    model = nk.KNeighborsClassifier(k, weights=weighting)
    assert (names[model.fit(X, y).predict(queries)] == model.fit(X, names[y]).predict(queries)).all()


@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor"])
@pytest.mark.parametrize("outputs", [(), (2,)])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"weights": "distance", "p": 1},
        {"weights": lambda d: np.exp(-d), "metric": "cosine"},
        {"metric": "seuclidean", "metric_params": {"V": np.arange(1.0, 5.0)}},
        {"metric": "minkowski", "p": 3, "metric_params": {"w": np.arange(1.0, 5.0)}},
    ],
)
def test_scikit_learn_agrees_where_there_are_no_ties(name, outputs, params):
    random = np.random.default_rng(0)
    X, y, queries = (
        random.normal(size=(80, 4)),
        random.integers(0, 2, (80, *outputs)),
        random.normal(size=(20, 4)),
    )
    ours, theirs = (getattr(library, name)(**params).fit(X, y) for library in (nk, sk))
    np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_allclose(ours.predict(None), theirs.predict(None))
    graphs = [model.kneighbors_graph(queries, mode="distance").toarray() for model in (ours, theirs)]
    np.testing.assert_allclose(*graphs)
    assert ours.effective_metric_ == theirs.effective_metric_


def test_neighbours_without_a_vote_leave_the_training_mean():
    model = nk.KNeighborsRegressor(1, weights=np.zeros_like).fit([[0], [5], [6]], [100, 1, 3], [0, 1, 3])
    assert model.predict([[0]]).tolist() == [2.5]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("scale", [None, "zscore"])
def test_added_rows_give_the_model_of_one_fit(estimator, scale):
    frame, y = mixed_rows()
    weights, model = np.arange(1.0, 61.0), estimator(3, scale=scale)
    for start in range(0, 60, 12):  # later rows bring new categories and classes
        rows = slice(start, start + 12)
        model.partial_fit(frame[rows], y[rows], sample_weight=weights[rows])
        whole = clone(model).fit(frame[: rows.stop], y[: rows.stop], weights[: rows.stop])
        method = "predict_proba" if estimator is nk.KNeighborsClassifier else "predict"
        np.testing.assert_allclose(getattr(model, method)(frame), getattr(whole, method)(frame))


def test_classes_still_to_come_get_columns():
    model = nk.KNeighborsClassifier(1).partial_fit([[0], [1]], ["c", "b"], classes=["a", "b", "c"])
    assert model.predict_proba([[0]]).tolist() == [[0, 0, 1]]


def test_refused_rows_leave_the_model_as_it_was():
    model = nk.KNeighborsClassifier(1, metric="euclidean").fit([[0], [1]], ["a", "b"])
    with pytest.raises(nk.NearkinError, match="gap"):
        model.partial_fit([[np.nan]], ["c"])
    assert (model.n_samples_fit_, model.classes_.tolist(), model.predict([[9]])[0]) == (2, ["a", "b"], "b")


def test_changing_the_input_later_does_not_change_the_model():
    X, y = np.array([[0.0], [1.0]]), np.array([3.0, 4.0])
    model = nk.KNeighborsRegressor(1).fit(X, y)
    X[:], y[:] = 7, 7
    assert model.predict([[0]]).tolist() == [3]


@pytest.mark.parametrize(
    ("estimator", "method"),
    [(ESTIMATORS[0], "predict"), (ESTIMATORS[0], "predict_proba"), (ESTIMATORS[1], "predict")],
)
@pytest.mark.parametrize("with_ties", [False, True])
def test_a_sweep_equals_refits(estimator, method, with_ties):
    X, y = grid_rows(1, 60)[:2] if with_ties else mixed_rows()
    table, model, weights = learn_table(X), estimator(scale="range"), np.arange(30.0) % 4
    train, test, y = table.take(np.arange(0, 60, 2)), table.take(np.arange(1, 60, 2)), y[::2]
    candidates = [
        *model.default_grid(train, y),
        {},
        {"n_neighbors": None, "weights": "inverse_square"},
        {"n_neighbors": 4, "weights": lambda d: 1 / (1 + d)},
        {"n_neighbors": 2, "metric": D.Gower()},
        {"n_neighbors": None, "scale": None},
    ]
    for candidate, answer in zip(
        candidates, model.sweep(candidates, train, y, weights, test, method), strict=True
    ):
        refit = clone(model).set_params(**candidate).fit(train, y, weights)
        np.testing.assert_allclose(answer, getattr(refit, method)(test), rtol=0, atol=1e-13)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("k", [1, 4, None])
def test_an_explanation_adds_up(estimator, k):
    frame, y = mixed_rows()
    model = estimator(k, weights="distance", scale="range").fit(frame[:50], y[:50])
    explanation = model.explain(frame, row=55)
    assert explanation.prediction == model.predict(frame)[55]
    assert explanation.base + sum(explanation.parts.values()) == pytest.approx(explanation.score)
    nearest = next(iter(explanation.details.values()))
    assert nearest["row"] == model.kneighbors(frame[55:56])[1][0, 0]
    assert nearest["values"]["colour"] == frame["colour"][nearest["row"]]


def test_a_model_prints_its_settings():
    text = str(nk.KNeighborsClassifier(3, scale="range").fit(*mixed_rows()))
    assert all(part in text for part in ("3 of 60 rows", "Mixed()", "range scaling", "'colour'"))


@pytest.mark.parametrize("estimator", [*ESTIMATORS, nk.NearestNeighbors])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_stored_state_gives_the_same_model(estimator, is_sparse):
    X, y = mixed_rows()
    X = sparse.random(60, 500, 0.02, "csr", rng=0) if is_sparse else X
    model = estimator(scale="zscore").fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])
    restored = clone(model)
    restore_state(restored, export_state(model))
    for copy in (restored, pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.kneighbors(X), model.kneighbors(X))
        assert estimator is nk.NearestNeighbors or np.array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "damage",
    [
        lambda state: {"targets": state["targets"][:-1]},
        lambda state: {"targets": state["targets"][:, :0]},
        lambda state: {"targets": state["targets"] * np.nan},
        lambda state: {"weights": state["weights"][:-1]},
        lambda state: {"positions": state["positions"][:-1]},
        lambda state: {"rows": state["rows"] | {"values": state["rows"]["values"][:, :2]}},
    ],
)
def test_damaged_state_is_refused(estimator, damage):
    state = export_state(estimator().fit(*mixed_rows()))
    with pytest.raises(ValueError, match="fit|class|target|weight"):
        restore_state(estimator(), state | damage(state))
