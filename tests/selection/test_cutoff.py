import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import nearkin as nk
from nearkin.selection import Goal, ThresholdCurve


def generated(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, np.where(2 * X[:, 0] + X[:, 1] + random.logistic(size=rows) > 2.5, "left", "stayed")


X, y = generated(3000)
NEW, TRUTH = generated(20_000, 1)


def reached(is_positive, is_called):
    right = np.sum(is_positive & is_called)
    return {
        "recall": right / is_positive.sum(),
        "precision": right / is_called.sum(),
        "share": is_called.mean(),
    }


@pytest.mark.parametrize("learner", [nk.LogisticRegression(), nk.SVC(kernel="linear"), GaussianNB()], ids=str)
@pytest.mark.parametrize(("measure", "value"), [("recall", 0.8), ("precision", 0.6), ("share", 0.1)])
def test_a_goal_is_met_on_new_rows(learner, measure, value):
    model = nk.Cutoff(learner, **{measure: value}).fit(X, y)
    is_called = model.predict(NEW) == "left"
    assert model.positive_ == "left"
    assert reached(TRUTH == "left", is_called)[measure] == pytest.approx(value, abs=0.03)
    assert (is_called == (model.predict_proba(NEW)[:, 0] >= model.threshold_)).all()
    assert getattr(model, f"{measure}_") == pytest.approx(value, abs=0.005)


@given(
    rows=st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=12, max_size=60),
    measure=st.sampled_from(["recall", "precision", "share"]),
    value=st.floats(0.05, 1),
)
def test_the_threshold_is_the_best_of_all_that_meet_the_goal(rows, measure, value):
    is_positive, scores = np.array([(True, 5), (False, 5), *rows]).T
    is_positive, scores = is_positive.astype(bool), scores / 9
    options = [scores >= each for each in np.unique(scores)]
    if measure == "precision":
        options = [each for each in options if each.sum() >= min(10, is_positive.sum())]
    sign = -1 if measure == "share" else 1
    meeting = [each for each in options if sign * (reached(is_positive, each)[measure] - value) >= -1e-9]
    goal, curve = Goal(measure, value), ThresholdCurve.of("a", is_positive, scores)
    if not meeting:
        with pytest.raises(nk.NearkinError, match="cannot be met"):
            goal.threshold(curve)
        return
    best = {
        "recall": lambda each: -each.sum(),
        "share": lambda each: each.sum(),
        "precision": lambda each: ((each & is_positive).sum(), -each.sum()),
    }
    assert ((scores >= goal.threshold(curve)) == max(meeting, key=best[measure])).all()


def test_weights_count_as_copies_in_a_curve():
    weights, scores = np.arange(200) % 3, np.round(X[:200, 0], 1)
    curve = ThresholdCurve.of("left", y[:200] == "left", scores, weights)
    precision, recall, _ = metrics.precision_recall_curve(
        y[:200].repeat(weights) == "left", scores.repeat(weights)
    )
    assert curve.recall[::-1] == pytest.approx(recall)
    assert curve.precision[:0:-1] == pytest.approx(precision[:-1])


def test_a_goal_out_of_reach_is_refused_with_one_that_can_be_met():
    noise = np.random.default_rng(0).permutation(y)
    with pytest.raises(nk.NearkinError, match="the best precision for 'left' on held-out rows is") as refusal:
        nk.Cutoff(nk.LogisticRegression(), precision=0.9).fit(X, noise)
    offered = float(str(refusal.value).split("ask for ")[1].split()[0])
    assert nk.Cutoff(nk.LogisticRegression(), precision=offered).fit(X, noise).precision_ >= offered


def test_heavy_weights_do_not_make_the_rare_class_common():
    assert nk.Cutoff(nk.NaiveBayes(), recall=0.8).fit(X, y, np.where(y == "left", 9, 1)).positive_ == "left"


def test_coarse_probabilities_get_a_notice():
    with pytest.warns(nk.NearkinWarning, match="many rows have the same probability"):
        assert nk.Cutoff(nk.KNeighborsClassifier(1), recall=0.9).fit(X, y).recall_ == 1


def test_of_several_classes_the_others_compete_below_the_threshold():
    rows, labels = nk.read("sample:wine")
    model = nk.Cutoff(nk.learner("logistic"), share=0.1, positive="CLASS_1").fit(rows, labels)
    probabilities, predicted = model.predict_proba(rows), model.predict(rows)
    others = np.where(probabilities[:, 0] >= probabilities[:, 2], "class_0", "class_2")
    assert (predicted == np.where(probabilities[:, 1] >= model.threshold_, "class_1", others)).all()
    assert model.explain(rows, 70).details["cut-off"]["threshold"] == model.threshold_


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (nk.NaiveBayes(), {}, "needs a goal"),
        (nk.NaiveBayes(), {"recall": 0.8, "share": 0.1}, "only one goal"),
        (nk.NaiveBayes(), {"recall": 80}, "at most 1"),
        (nk.NaiveBayes(), {"recall": 0.8, "positive": "lft"}, "did you mean 'left'"),
        (nk.Ridge(), {"recall": 0.8}, "needs a classifier"),
        (nk.BaselineClassifier(), {"share": 0.01}, "tie for the highest probability"),
    ],
)
def test_a_mistake_is_named(learner, options, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.Cutoff(learner, **options).fit(X, y)
