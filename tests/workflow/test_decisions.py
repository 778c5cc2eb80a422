import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC
from support import shared

import nearkin as nk

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(6000, 3))
VALUES = 2 * X[:, 0] + X[:, 1] + RANDOM.logistic(size=6000)
LABELS = np.where(VALUES > 2.5, "left", "stayed")
OLD, NEW = slice(1500), slice(1500, None)

WAYS = {
    "train": lambda name, *rows, **goal: nk.train(name, *rows, **goal),
    "train in a budget": lambda name, *rows, **goal: nk.train(name, *rows, budget=60, **goal),
    "evaluate": lambda name, *rows, **goal: nk.evaluate(name, *rows, **goal).model,
    "hold-out": lambda name, *rows, **goal: nk.evaluate(name, *rows, holdout=0.2, **goal).model,
    "tuned": lambda name, *rows, **goal: nk.evaluate(name, *rows, tune=True, folds=3, **goal).model,
    "compare": lambda name, *rows, **goal: nk.compare(*rows, learners=[name, "tree"], **goal).best_estimator_,
    "nested": lambda name, *rows, **goal: (
        nk.compare(*rows, learners=[name], nested=True, folds=2, **goal).best_estimator_
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_goal_holds_on_new_rows_and_the_model_keeps_its_promise(way, tmp_path):
    nk.save(WAYS[way]("logistic", X[OLD], LABELS[OLD], recall=0.8), tmp_path / "model.nk")
    model = nk.load(tmp_path / "model.nk")
    result = nk.check(model, X[NEW], LABELS[NEW])
    assert isinstance(model, nk.Cutoff)
    assert (result.metric, result.is_worse) == ("average_precision", False)
    assert result.scores["recall"] == pytest.approx(0.8, abs=0.05)
    assert result.scores["precision"] == pytest.approx(result.promised["precision"], abs=0.08)


@pytest.mark.parametrize("way", WAYS)
def test_intervals_hold_on_new_rows(way):
    result = nk.check(WAYS[way]("ridge", X[OLD], VALUES[OLD], interval=0.9), X[NEW], VALUES[NEW])
    assert result.scores["coverage"] == pytest.approx(0.9, abs=0.025)
    assert result.scores["width"] == pytest.approx(result.promised["width"], rel=0.1)


def test_a_result_says_what_the_goal_costs():
    result = nk.evaluate("svm", X[OLD], LABELS[OLD], share=0.1, positive="stayed")
    is_called, is_actual = result.predicted == "stayed", result.actual == "stayed"
    assert result.share == pytest.approx(is_called.mean())
    assert result.cutoff["recall"] == pytest.approx(is_called[is_actual].mean())
    assert f"finds {result.recall:.1%} of all 'stayed'" in str(result)
    assert result.to_dict()["cutoff"]["threshold"] == result.model.threshold_


def test_a_fold_is_not_judged_by_its_own_threshold():
    """On noise, the threshold with the best precision looks good only on the rows that chose it."""
    found = []
    for seed in range(12):
        labels = np.random.default_rng(seed).permutation(300) % 2
        try:
            result = nk.evaluate("logistic", X[:300], labels, precision=0.52)
        except nk.NearkinError:
            continue
        found.append(result.precision - result.model.precision_)
    assert np.mean(found) < 0


@pytest.mark.parametrize(
    "wrapper", [nk.Cutoff(nk.NaiveBayes(), recall=0.9), nk.WithIntervals(nk.Ridge(), 0.8, cv=3)], ids=str
)
def test_a_wrapper_of_the_users_is_reported_too(wrapper):
    y = LABELS if isinstance(wrapper, nk.Cutoff) else VALUES
    for way in ({"folds": 3}, {"test": (X[NEW], y[NEW])}):
        result = nk.evaluate(wrapper, X[OLD], y[OLD], **way)
        own = result.cutoff["recall"] - 0.9 if y is LABELS else result.interval["coverage"] - 0.8
        assert own == pytest.approx(0, abs=0.04)


def test_probabilities_gains_and_calibration_are_those_of_the_held_out_rows():
    folds, is_left = KFold(5), LABELS[OLD] == "left"
    result = nk.evaluate(nk.LogisticRegression(), X[OLD], LABELS[OLD], folds=folds)
    expected = cross_val_predict(
        nk.LogisticRegression(), X[OLD], LABELS[OLD], cv=folds, method="predict_proba"
    )
    assert result.probabilities == pytest.approx(expected)
    found = is_left[np.argsort(-expected[:, 0])].reshape(10, -1)
    assert result.gains["lift"].to_list() == pytest.approx(found.mean(axis=1) / is_left.mean())
    assert result.gains["gain"].to_list() == pytest.approx(found.sum(axis=1).cumsum() / is_left.sum())
    actual, predicted = calibration_curve(is_left, expected[:, 0], n_bins=10, strategy="quantile")
    assert result.calibration["actual"].to_list() == pytest.approx(actual[::-1])
    assert result.calibration["predicted"].to_list() == pytest.approx(predicted[::-1])


def test_tied_rows_are_shared_among_their_tenths():
    labels = np.sort(LABELS[:400])
    result = nk.evaluate("baseline", X[:400], labels, holdout=0.5)
    assert result.gains["lift"].to_list() == pytest.approx([1] * 10)


def test_a_learner_without_probabilities_has_gains_but_no_calibration():
    result = nk.evaluate("svm", X[:500], LABELS[:500])
    assert (result.probabilities, result.calibration) == (None, None)
    assert result.gains["lift"][0] > 3


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_svms_probabilities_are_platts_away_from_the_boundary():
    """If one class weighs more, the boundary is far from even odds."""
    options = {"probability": True, "random_state": 0, "class_weight": {"left": 0.4, "stayed": 1}}
    model, peer = (each(**options).fit(X[OLD], LABELS[OLD]) for each in (nk.SVC, SVC))
    own, theirs = (each.predict_proba(X[NEW])[:, 0] for each in (model, peer))
    is_left = model.predict(X[NEW]) == "left"
    assert ((own > 0.5) == is_left).all()
    assert own == pytest.approx(np.where(is_left, theirs.clip(0.5), theirs.clip(max=0.5)), abs=0.04)
    assert (np.diff(own[np.argsort(model.decision_function(X[NEW]))]) <= 0).all()


def test_the_top_tenth_of_an_svm_comes_true_on_churn():
    rows, labels = nk.read(shared("medium/churn.csv.gz"))
    learner, test = nk.learner("svm", probability=True), (rows[3750:], labels[3750:])
    result = nk.evaluate(learner, rows[:3750], labels[:3750], test=test)
    top = result.calibration.row(0, named=True)
    assert top["predicted"] == pytest.approx(top["actual"], abs=0.05)


def test_a_selection_names_its_columns():
    result = nk.evaluate(nk.FeatureSelector(nk.Ridge()), X[:300], VALUES[:300], folds=2, interval=0.9)
    assert result.selected == result.to_dict()["selected"] == ["x0", "x1"]
    assert "uses 'x0', 'x1'" in str(result)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (VALUES, {"recall": 0.8}, "not a regression"),
        (VALUES, {"positive": "a"}, "not a regression"),
        (LABELS, {"interval": 0.9}, "is for a regression"),
        (LABELS, {"recall": 0.8, "costs": {("left", "stayed"): 5}}, "only one of them"),
        (LABELS, {"recall": 0.8, "metric": "accuracy"}, "how the rows are ranked"),
        (LABELS, {"recall": 0.8, "unlabeled": X[:9]}, "unlabelled"),
    ],
)
def test_a_mistake_is_named(y, options, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.train("tree", X[:50], y[:50], **options)
