import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import nearkin as nk

X, y = nk.read("sample:wine")


@pytest.mark.parametrize("learner", [nk.learner("knn"), GaussianNB()])
def test_scores_are_those_of_plain_cross_validation(learner):
    folds = KFold(5, shuffle=True, random_state=0)
    result, predicted = nk.evaluate(learner, X, y, folds=folds), cross_val_predict(learner, X, y, cv=folds)
    assert result.predicted.tolist() == predicted.tolist()
    assert result.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(y, predicted))
    assert result.confusion.tolist() == metrics.confusion_matrix(y, predicted).tolist()
    precision, recall, *_ = metrics.precision_recall_fscore_support(y, predicted)
    assert [own["precision"] for own in result.per_class.values()] == pytest.approx(precision)
    assert [own["recall"] for own in result.per_class.values()] == pytest.approx(recall)
    assert result.train_scores["accuracy"] == pytest.approx(learner.fit(X, y).score(X, y))
    assert json.loads(json.dumps(result.to_dict()))["n_rows"] == 178


def test_leave_one_out_r2_is_pooled():
    x = np.arange(10.0)[:, None]
    result = nk.evaluate(LinearRegression(), x, x[:, 0], folds="loo")
    assert (result.r2, result.rmse) == pytest.approx((1, 0))
    assert result.method == "leave-one-out cross-validation"


def test_a_holdout_is_not_trained_on():
    result = nk.evaluate(nk.learner("knn", n_neighbors=1), X, y, holdout=0.25)
    assert (len(result.rows), result.model.n_samples_fit_) == (44, 134)
    assert result.train_scores["accuracy"] == 1 > result.accuracy


def test_test_labels_match_in_any_case_and_new_ones_are_errors():
    labels = np.array([label.upper() for label in y], dtype=object)
    labels[0] = "other"
    with pytest.warns(nk.NearkinWarning, match="training lacked.*'other'"):
        result = nk.evaluate(nk.learner("knn", n_neighbors=1), X, y, test=(X, labels), metric="log_loss")
    assert result.accuracy == pytest.approx(177 / 178)
    with pytest.raises(nk.NearkinError, match="spell them alike"):
        nk.evaluate("knn", X, y, test=(X, np.arange(178) % 3))


def test_rows_without_a_target_are_left_out():
    with pytest.warns(nk.NearkinWarning, match="left out 2 rows"):
        result = nk.evaluate("knn", X.to_pandas(), pd.Series([None, np.nan, *y[2:]]))
    assert (result.n_rows, result.rows[0]) == (176, 2)


def test_weights_count_in_the_scores():
    result = nk.evaluate("baseline", [[0]] * 4, list("aabb"), sample_weight=[3, 3, 1, 1], folds=2)
    assert result.accuracy == 0.75


def test_groups_stop_a_learner_from_recognising_people():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 5)
    frame = pl.DataFrame({"x": random.normal(size=60)[person], "person": person})
    labels = random.integers(2, size=60)[person]
    assert nk.evaluate(nk.learner("knn", n_neighbors=1), frame, labels).accuracy == 1
    grouped = nk.evaluate("knn", frame, labels, groups="person", tune=True)
    assert grouped.accuracy < 0.7
    assert grouped.model.feature_names_in_.tolist() == ["x"]


def test_time_order_tests_only_the_future():
    day = np.random.default_rng(0).permutation(110).astype(float)
    result = nk.evaluate("knn", pl.DataFrame({"day": day}), day, time="day")
    assert (result.predicted < result.actual).all()
    assert len(result.rows) == 100


def test_tuning_keeps_what_the_user_set():
    model = nk.train(nk.learner("knn", n_neighbors=60), X, y, tune=True, keep=["n_neighbors"])
    assert model.n_neighbors == 60
    assert nk.train(nk.learner("knn", n_neighbors=120), X, y, tune=True).n_neighbors < 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"] * 178}, "only one class"),
        ({"y": y[:5]}, "one target for each"),
        ({"y": [f"name {i}" for i in range(178)]}, "like an identifier"),
        ({"folds": 5, "holdout": 0.2}, "only one of"),
        ({"learner": "kn"}, "did you mean 'knn'"),
        ({"learner": nk.KNeighborsClassifier}, "an estimator object"),
        ({"learner": GaussianNB(), "task": "regression"}, "a learner for classification"),
        ({"groups": "nobody"}, "unknown column"),
        ({"time": [None] + [1] * 177}, "row 0 has no time"),
        ({"metric": "cost"}, "needs the costs"),
    ],
)
def test_mistakes_say_how_to_mend_them(arguments, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.evaluate(**{"learner": "knn", "X": X, "y": y} | arguments)
