import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import nearkin as nk
from nearkin.selection import blend_loss, greedy_weights

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4))
VALUES = X @ [2, 2, 2, 0] + 4 * (X[:, 3] > 0.5) * (X[:, 0] > 0) + RANDOM.normal(size=400)
LABELS = np.where(VALUES > 0.5, "high", "low")


def test_the_weights_of_independent_errors_follow_their_precision():
    errors = RANDOM.normal(size=(3, 20_000)) * [[1], [np.sqrt(3)], [50]]
    assert greedy_weights(errors, np.ones(20_000), "squared") == pytest.approx([0.75, 0.25, 0], abs=0.03)


@given(st.integers(0, 1000), st.integers(1, 8), st.sampled_from(["log", "squared", "absolute"]))
def test_a_blend_has_few_members_and_is_no_worse_than_any(seed, count, loss):
    random = np.random.default_rng(seed)
    values, weights = random.random((count, 30)) - 0.5 * (loss != "log"), random.random(30)
    shares = greedy_weights(values, weights, loss)
    assert (shares.sum(), np.count_nonzero(shares) <= 4) == (pytest.approx(1), True)
    assert blend_loss(shares @ values, weights, loss) <= blend_loss(values, weights, loss).min() + 1e-12


def test_it_beats_its_members_and_leaves_out_a_useless_one():
    learners = {
        "ridge": nk.Ridge(),
        "tree": nk.DecisionTreeRegressor(max_depth=6),
        "mean": nk.BaselineRegressor(),
    }
    model = nk.Blend(learners).fit(X[:300], VALUES[:300])
    assert model.names_ == ["ridge", "tree"]
    assert model.score(X[300:], VALUES[300:]) > max(
        each.score(X[300:], VALUES[300:]) for each in model.learners_
    )


def test_given_weights_make_that_mean():
    learners = [("near", nk.KNeighborsClassifier()), ("foreign", GaussianNB())]
    model = nk.Blend(learners, [3, 1]).fit(X, LABELS)
    near, foreign = (clone(each).fit(X, LABELS).predict_proba(X) for _, each in learners)
    assert model.predict_proba(X) == pytest.approx(0.75 * near + 0.25 * foreign)
    why = model.explain(X, 2)
    assert (list(why.parts), sum(why.parts.values())) == (
        ["near (75%)", "foreign (25%)"],
        pytest.approx(why.score),
    )


def test_a_classifier_without_probabilities_is_calibrated():
    model = nk.Blend([nk.SVC(), nk.LogisticRegression()], [1, 1]).fit(X, LABELS)
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert model.score(X, LABELS) > 0.85


def test_an_explanation_names_columns_and_words():
    notes = [
        f"{'great' if label == 'high' else 'awful'} {''.join(RANDOM.choice(list('xyz'), 8))}"
        for label in LABELS
    ]
    frame = pl.DataFrame({"size": X[:, 0], "note": notes, "id": range(400)})
    with pytest.warns(nk.NearkinWarning, match="left out 'id'"):
        model = nk.Blend([nk.learner("logistic"), nk.learner("tree")], [1, 1]).fit(frame, LABELS)
    why = model.explain(frame.drop("id"), int(np.argmax(LABELS == "high")))
    assert [name[:13] for name in why.parts] == ["note: 'great'", "size"]
    assert why.base + sum(why.parts.values()) == pytest.approx(why.score)


def test_a_blend_can_be_adapted(tmp_path):
    members = [nk.learner("ridge", "regression", log_target=True), nk.learner("knn", "regression")]
    source = nk.Blend(members, [2, 1]).fit(X[:300], VALUES[:300] + 30)
    nk.save(nk.Transfer(source).fit(X[300:340], VALUES[300:340] - 10), tmp_path / "model.nk")
    assert nk.load(tmp_path / "model.nk").score(X[340:], VALUES[340:] - 10) > 0.75


@pytest.mark.parametrize(
    ("blend", "words"),
    [
        (nk.Blend([]), "list of estimators"),
        (nk.Blend(["knn"]), "list of estimators"),
        (nk.Blend([nk.Ridge(), nk.SVC()]), "all classifiers or all regressors"),
        (nk.Blend([nk.Ridge()], [1, 2]), "for each of 1 learner"),
        (nk.Blend([nk.Ridge()], [0]), "weights needs"),
    ],
)
def test_mistakes(blend, words):
    with pytest.raises(nk.NearkinError, match=words):
        blend.fit(X, VALUES)
