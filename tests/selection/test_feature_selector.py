import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from support import shared

import nearkin as nk
from nearkin import distances as D
from nearkin.data._encoding import learn_table
from nearkin.selection._gain import information_gains

pytestmark = pytest.mark.filterwarnings("ignore:.*swamps")

KNN = nk.KNeighborsClassifier(scale="zscore")


def noisy_iris(columns):
    X, y = load_iris(return_X_y=True)
    return np.hstack([X, np.random.default_rng(0).normal(size=(150, columns))]), y


def test_the_gains_of_the_weather():
    model = nk.FeatureSelector(nk.BaselineClassifier(), "gain").fit(
        *nk.read(shared("arff/weather.nominal.arff"))
    )
    assert list(model.gains_) == ["outlook", "humidity", "windy", "temperature"]
    assert [*model.gains_.values()] == pytest.approx([0.2467, 0.1518, 0.0481, 0.0292], abs=1e-4)


@given(st.integers(0, 9999))
def test_gains_are_mutual_information_and_weights_are_copies(seed):
    random = np.random.default_rng(seed)
    cells, y, copies = (
        random.integers(4, size=(30, 3)),
        random.integers(3, size=30),
        random.integers(1, 4, 30),
    )
    table = learn_table(np.where(cells == 3, np.nan, cells), dict.fromkeys(range(3), "category"))
    expected = [mutual_info_score(np.repeat(c, copies), np.repeat(y, copies)) / np.log(2) for c in cells.T]
    assert information_gains(table, y, copies * 1.0, True) == pytest.approx(expected, abs=1e-9)
    numbers = random.normal(size=(30, 3)) * (cells > 1)
    dense, thin = (
        information_gains(learn_table(X), y, None, True) for X in (numbers, sparse.csr_matrix(numbers))
    )
    assert dense.tolist() == thin.tolist()


@settings(max_examples=20)
@given(
    st.integers(0, 9999),
    st.sampled_from([None, "range", "zscore"]),
    st.sampled_from(["uniform", "distance"]),
    st.sampled_from(["mixed", "euclidean", "manhattan"]),
    st.booleans(),
)
def test_reused_distances_give_the_answers_of_refits(seed, scale, weights, distance, removes):
    random = np.random.default_rng(seed)
    frame, params = pl.DataFrame(random.normal(size=(40, 4))), {"metric": distance}
    if distance == "mixed":
        gappy = pl.Series(np.where(random.random(40) < 0.2, np.nan, random.normal(size=40)))
        frame, params = frame.with_columns(gappy=gappy, kind=random.choice(list("abc"), 40)), {}
    table, y = learn_table(frame), random.integers(3, size=30)
    train, test = table.take(np.arange(30)), table.take(np.arange(30, 40))
    knn = nk.KNeighborsClassifier(3, scale=scale, weights=weights, **params)
    kept = table.positions if removes else table.positions[:1]
    changed = table.positions[0 if removes else 1 :]
    answers = knn.subset_sweep(train, y, None, test)(kept, changed, "predict_proba")
    for position, answer in zip(changed, answers, strict=True):
        subset = np.setxor1d(kept, [position])
        assert answer == pytest.approx(knn.fit(train.select(subset), y).predict_proba(test), abs=1e-9)


@pytest.mark.parametrize("method", ["forward", "backward"])
@pytest.mark.parametrize("learner", [nk.KNeighborsRegressor(), nk.Ridge()], ids=["knn", "ridge"])
def test_it_picks_the_columns_that_scikit_learn_picks(learner, method):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 6))
    y, folds = X @ random.normal(size=6) + random.normal(size=60), KFold(3)
    theirs = SequentialFeatureSelector(
        learner, n_features_to_select=3, direction=method, cv=folds, scoring="neg_mean_squared_error"
    )
    ours = nk.FeatureSelector(learner, method, n_features=3, cv=folds).fit(X, y)
    assert ours.support_.tolist() == theirs.fit(X, y).support_.tolist()
    errors = -cross_val_score(learner, X[:, ours.support_], y, cv=folds, scoring="neg_mean_squared_error")
    assert ours.scores_[-1] == pytest.approx(np.sqrt(errors.mean()))


@pytest.mark.parametrize("method", ["forward", "gain"])
def test_it_stops_early_and_undoes_the_harm_of_noise(method):
    X, y = noisy_iris(30)
    selector = nk.FeatureSelector(KNN, method)
    assert cross_val_score(selector, X, y).mean() > 0.92 > 0.85 > cross_val_score(KNN, X, y).mean()
    assert len(selector.fit(X, y).scores_) == len(selector.steps_) < 10
    assert {"x2", "x3"} & {*selector.selected_}


def test_outer_folds_are_not_fooled_by_pure_noise():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 100)), np.arange(60) % 2
    assert nk.FeatureSelector(KNN).fit(X, y).scores_.max() > 0.7
    assert nk.evaluate(nk.FeatureSelector(KNN), X, y, folds=4).accuracy < 0.65


@pytest.mark.parametrize("method", ["forward", "backward", "gain"])
def test_a_category_is_one_column_and_dropped_columns_are_not_needed(method, tmp_path):
    random = np.random.default_rng(0)
    towns = random.choice(list("abcd"), 60)
    frame, y = pl.DataFrame({"noise": random.normal(size=60), "town": towns}), np.isin(towns, ["a", "c"])
    model = nk.FeatureSelector(nk.LogisticRegression(), method).fit(frame, y)
    nk.save(model, tmp_path / "m.nk")
    loaded = nk.load(tmp_path / "m.nk")
    assert loaded.selected_ == ["town"] == list(loaded.explain(frame).parts)
    assert (loaded.steps_, str(loaded)) == (model.steps_, str(model))
    assert loaded.predict(frame.select("town")).tolist() == y.tolist()


def test_costs_change_the_column():
    y = np.array(["bad"] * 40 + ["good"] * 160)
    rows = np.arange(200)
    frame = pl.DataFrame({"precise": (rows < 20) * 1.0, "thorough": (rows < 100) * 1.0})
    by_accuracy, by_cost = (
        nk.FeatureSelector(nk.LogisticRegression(), n_features=1, costs=costs).fit(frame, y)
        for costs in (None, {("bad", "good"): 20})
    )
    assert (by_accuracy.selected_, by_cost.selected_) == (["precise"], ["thorough"])
    assert (by_cost.predict(frame)[:40] == "bad").all()


def test_groups_stay_in_one_fold():
    random, people = np.random.default_rng(0), np.repeat(np.arange(20), 5)
    y = people % 2
    frame = pl.DataFrame({"badge": people * 1.0, "symptom": y + random.normal(0, 0.4, 100), "who": people})
    selector = nk.FeatureSelector(nk.KNeighborsClassifier(1), n_features=1)
    assert nk.train(selector, frame.drop("who"), y).selected_ == ["badge"]
    assert nk.train(selector, frame, y, groups="who").selected_ == ["symptom"]


def test_a_column_of_text_can_be_selected():
    words = [
        stem + ending for stem in ("walk", "talk", "jump", "kick", "look") for ending in ("ing", "ed")
    ] * 2
    frame, y = pl.DataFrame({"noise": np.arange(20) // 2, "word": words}), [0, 1] * 10
    model = nk.FeatureSelector(nk.KNeighborsClassifier(1, kinds={"word": "text"})).fit(frame, y)
    assert model.selected_ == ["word"]


@pytest.mark.parametrize("learner", [GaussianNB(), nk.KNeighborsClassifier(metric=D.Chebyshev())], ids=str)
def test_any_learner_and_distance(learner):
    X, y = noisy_iris(2)
    frame = pl.DataFrame(X, schema=list("abcdef"))
    model = nk.FeatureSelector(learner, n_features=1).fit(frame, y)
    assert model.selected_ in (["c"], ["d"])
    assert model.score(frame.select(reversed(frame.columns)), y) > 0.9


def test_mistakes_are_named():
    X, y = noisy_iris(0)
    for model, message in [
        (nk.FeatureSelector(KNN, "forwards"), "did you mean 'forward'"),
        (nk.FeatureSelector(KNN, n_features=5), "more than the 4 columns"),
        (nk.FeatureSelector(KNN, metric="cost"), "needs the costs"),
        (nk.FeatureSelector(nk.SVC(), metric="log_loss"), "no probabilities"),
        (nk.FeatureSelector(nk.Ridge(), costs={(0, 1): 2}), "need a classifier"),
        (nk.FeatureSelector(nk.SVC(kernel="precomputed")), "no features"),
    ]:
        with pytest.raises(nk.NearkinError, match=message):
            model.fit(X, y)
