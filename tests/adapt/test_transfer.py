import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore:.*swamps")

CENTRES = np.random.default_rng(0).normal(size=(4, 12))
FISH = np.array(["bass", "cod", "salmon", "trout"])
CLASSIFIERS = [nk.LogisticRegression(), nk.SVC(), nk.KNeighborsClassifier()]


def fish(each, kinds=3, seed=1, noise=1.3):
    codes = np.repeat(np.arange(kinds), each)
    return CENTRES[codes] + np.random.default_rng(seed).normal(0, noise, (len(codes), 12)), FISH[codes]


def name_of(learner):
    return type(learner).__name__


@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0, 1))
def test_ridge_is_drawn_towards_the_source(seed, trust):
    random = np.random.default_rng(seed)
    old = nk.Ridge().fit(random.normal(size=(20, 5)), random.normal(size=20))
    X, y, weights = random.normal(size=(8, 5)), random.normal(size=8), random.uniform(0.5, 2, 8)
    model = nk.Transfer(old, trust=trust, cv=2).fit(X, y, weights)
    design, penalty = np.c_[X, np.ones(8)], np.diag([model.learner_.alpha] * 5 + [0])
    pull = penalty @ np.append(trust * old.coef_, 0)
    best = np.linalg.solve(design.T * weights @ design + penalty, design.T @ (weights * y) + pull)
    new = random.normal(size=(6, 5))
    assert model.predict(new) == pytest.approx(np.c_[new, np.ones(6)] @ best, abs=1e-6)


@pytest.mark.parametrize("kinds", [2, 3])
def test_logistic_is_drawn_towards_the_source(kinds):
    old, (X, y) = nk.LogisticRegression().fit(*fish(30, kinds)), fish(5, kinds, seed=2, noise=3)
    model, codes = nk.Transfer(old, trust=0.5).fit(X, y), np.unique(y, return_inverse=True)[1]

    def scores(flat, rows):
        found = np.c_[rows, np.ones(len(rows))] @ flat.reshape(13, -1)
        return np.c_[0 * found, found] if kinds == 2 else found

    def objective(flat):
        loss = -special.log_softmax(scores(flat, X), axis=1)[np.arange(len(X)), codes].sum()
        return model.learner_.C * loss + ((flat.reshape(13, -1)[:12] - 0.5 * old.coef_.T) ** 2).sum() / 2

    best, new = optimize.minimize(objective, np.zeros(13 * len(old.coef_))).x, fish(5, kinds, seed=3)[0]
    expected = special.softmax(model._inverse_temperature * scores(best, new), axis=1)
    assert model.predict_proba(new) == pytest.approx(expected, abs=2e-3)


def test_the_svm_is_drawn_towards_the_source():
    old, (X, y) = nk.SVC(kernel="linear", C=0.01, tol=1e-8).fit(*fish(30, 2)), fish(6, 2, seed=2, noise=3)
    model, signs = nk.Transfer(old, trust=0.5).fit(X, y), np.where(y == "cod", 1, -1)
    best = optimize.minimize(
        lambda v: ((v[:12] - 0.5 * old.coef_[0]) ** 2).sum() / 2 + model.learner_.C * v[13:].sum(),
        np.zeros(25),
        method="SLSQP",
        bounds=[(None, None)] * 13 + [(0, None)] * 12,
        constraints={"type": "ineq", "fun": lambda v: signs * (X @ v[:12] + v[12]) - 1 + v[13:]},
        tol=1e-12,
    ).x
    assert 0.5 * old.coef_[0] + model.learner_.coef_[0] == pytest.approx(best[:12], abs=1e-4)


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=name_of)
def test_a_related_source_helps_and_a_misleading_one_is_ignored(learner):
    (X, y), test, gains = fish(100), fish(200, seed=9), []
    good, bad = clone(learner).fit(X, y), clone(learner).fit(X, np.roll(y, 100))
    for seed in (2, 3, 4):
        new = fish(3, seed=seed)
        alone = nk.Transfer(good, trust=0).fit(*new).score(*test)
        gains.append(nk.Transfer(good).fit(*new).score(*test) - alone)
    assert np.mean(gains) > 0.02
    misled = nk.Transfer(bad).fit(*fish(10, seed=2))
    assert misled.trust_ == 0
    assert misled.losses_[0] == min(misled.losses_.values())


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=name_of)
def test_a_class_that_the_source_never_saw(learner, tmp_path):
    old, test = clone(learner).fit(*fish(50, 3, noise=0.6)), fish(30, 4, seed=9, noise=0.6)
    model = nk.Transfer(old).fit(*fish(3, 4, seed=2, noise=0.6))
    assert model.classes_.tolist() == FISH.tolist()
    assert model.score(*test) > 0.9
    assert (1 in model.losses_) != isinstance(learner, nk.KNeighborsClassifier)
    nk.save(model, tmp_path / "m.nk")
    assert nk.load(tmp_path / "m.nk").predict_proba(test[0]).tolist() == model.predict_proba(test[0]).tolist()


def test_renamed_classes_start_from_those_that_they_resemble():
    old, (X, y), (test, truth) = nk.LogisticRegression().fit(*fish(100)), fish(4, seed=2), fish(200, seed=9)
    with pytest.warns(nk.NearkinWarning, match="no new row is of 'bass', 'cod', 'salmon'"):
        model = nk.Transfer(old).fit(X, np.char.add("young ", y))
    alone = nk.LogisticRegression().fit(X, y).score(test, truth)
    assert model.score(test, np.char.add("young ", truth)) > alone + 0.02


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=name_of)
def test_one_row_a_class(learner):
    (X, y), new = fish(50, noise=0.5), fish(1, seed=2, noise=0.5)
    good, bad = (nk.Transfer(clone(learner).fit(X, labels)).fit(*new) for labels in (y, np.roll(y, 50)))
    assert (good.trust_, bad.trust_) == (0.5, 0)
    assert min(good.score(X, y), bad.score(X, y)) > 0.9


def test_a_rare_class_stays_in_every_training_part():
    X, y = fish(4, noise=0.5, seed=2)
    model = nk.Transfer(nk.LogisticRegression().fit(*fish(30))).fit(X[:9], y[:9])
    assert np.isfinite([*model.losses_.values()]).all()
    assert model.predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(
    "learner",
    [nk.LinearRegression(), nk.SVR(C=10), nk.KernelRidge(kernel="rbf"), nk.KNeighborsRegressor()],
    ids=name_of,
)
def test_a_regressor_learns_the_shift(learner):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    y = X @ [3, -2, 1]
    model = nk.Transfer(clone(learner).fit(X[:200], y[:200])).fit(X[200:212], y[200:212] + 1)
    assert model.score(X[212:], y[212:] + 1) > 0.9
    assert not hasattr(model, "predict_proba")
    why = model.explain(X, 5)
    assert why.base + sum(why.parts.values()) == pytest.approx(model.predict(X)[5])


def test_clones_and_folds_keep_the_source_as_it_is():
    old, (X, y) = nk.LogisticRegression().fit(*fish(30)), fish(6, seed=2, noise=0.5)
    before = pickle.dumps(old)
    assert clone(nk.Transfer(old)).source is old
    assert cross_val_score(nk.Transfer(old, trust=1), X, y, cv=2).mean() > 0.9
    assert nk.evaluate(nk.Transfer(old, trust=1), X, y, folds=2, seed=3).accuracy > 0.9
    assert pickle.loads(before).get_params() == old.get_params()
    assert pickle.loads(before).coef_.tolist() == old.coef_.tolist()


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=name_of)
def test_it_outlives_a_later_fit_of_its_source(learner, tmp_path):
    old, (X, y) = clone(learner).fit(*fish(30)), fish(3, seed=2)
    model = nk.Transfer(old, trust=0.5).fit(X, y)
    nk.save(pickle.loads(pickle.dumps(model)), tmp_path / "m.nk")
    before = model.predict_proba(X)
    old.fit(*fish(5, 2))
    assert model.predict_proba(X).tolist() == before.tolist()
    with pytest.raises(nk.ModelFileError, match="fitted again"):
        nk.save(model, tmp_path / "m.nk")


@pytest.mark.parametrize("name", ["logistic", "svm", "knn", "tree", "rules", "baseline"])
def test_new_rows_have_their_own_order_of_columns_and_categories(name):
    colours = ["red", "green", "blue"] * 10
    old = nk.learner(name).fit(pl.DataFrame({"colour": colours, "size": range(30)}), colours)
    colours = ["red", "amber", "green", "blue"] * 5
    new = pl.DataFrame({"note": 1, "size": [None, *range(19)], "colour": colours})
    with pytest.warns(nk.NearkinWarning, match="left out 'note'"):
        model = nk.Transfer(old, cv=2).fit(new, colours)
    shuffled = new.reverse().select("colour", "size")
    assert model.predict(shuffled).tolist() == model.predict(new).tolist()[::-1]
    assert name == "baseline" or model.predict(new).tolist() == colours


def test_strings_and_a_transfer_as_the_source(tmp_path):
    words = ["walking", "talking", "singing", "walked", "talked", "jumped"]
    tenses = ["now"] * 3 + ["past"] * 3
    first = nk.Transfer(nk.SVC().fit(words, tenses), trust=1).fit(words[1:5], tenses[1:5])
    model = nk.Transfer(first, trust=1).fit(["eating", "going", "baked", "liked"], tenses[1:5])
    nk.save(model, tmp_path / "m.nk")
    assert nk.load(tmp_path / "m.nk").predict(["ringing", "marked"]).tolist() == ["now", "past"]
    why = model.explain(["ringing"])
    assert list(why.parts) == ["the source", "the new rows"]
    assert sum(why.parts.values()) == pytest.approx(special.logit(model.predict_proba(["ringing"])[0, 0]))


def test_mistakes_are_named():
    X, y = fish(3)
    old = nk.LogisticRegression().fit(X, y)
    for model, rows, labels, message in [
        (nk.Transfer(nk.SVC()), X, y, "not fitted"),
        (nk.Transfer("model.nk"), X, y, "fit or load one"),
        (nk.Transfer(nk.NearestNeighbors().fit(X)), X, y, "classifiers or regressors"),
        (nk.Transfer(nk.Ridge().fit(X, X[:, :2])), X, X[:, 0], "2 targets"),
        (nk.Transfer(old, trust=2), X, y, "from 0 to 1"),
        (nk.Transfer(old, cv=1), X, y, "at least 2"),
        (nk.Transfer(old), X[:, :5], y, "do not suit the source"),
        (nk.Transfer(old), X[:3], y[:3], "only one class"),
    ]:
        with pytest.raises(nk.NearkinError, match=message):
            model.fit(rows, labels)
