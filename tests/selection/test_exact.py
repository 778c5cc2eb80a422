"""Shared work stands in only for nearkin's own classes; a subclass is refitted on the user's own rows."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K
from nearkin.catalogue import CATALOGUE
from nearkin.measures import Measure
from nearkin.selection._exact import has_sweep, is_built_in, is_exact
from nearkin.workflow._curves import coefficient_path
from nearkin.workflow._prediction_grid import PredictionGrid

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(80, 3)), columns=["a", "b", "c"])
VALUES = np.exp(2 * X["a"] + X["c"]).to_numpy()
LABELS = np.where(X["a"] + X["c"] + RANDOM.normal(0, 0.3, 80) > 0, "up", "down")


def watched(base, form=pd.DataFrame):
    """A subclass that changes nothing, but insists on the user's own kind of X."""

    class Watched(base):
        fits = 0

        def fit(self, X, y, sample_weight=None):
            assert isinstance(X, form)
            Watched.fits += 1
            return super().fit(X, y, sample_weight)

        def predict(self, X):
            assert isinstance(X, form)
            return super().predict(X)

    return Watched


class LogRidge(nk.Ridge):
    def fit(self, X, y):
        return super().fit(X, np.log(y))

    def predict(self, X):
        return np.exp(super().predict(X))


class Stretched(D.Euclidean):
    pass


@pytest.mark.filterwarnings("ignore:no hypothesis fits")
@pytest.mark.parametrize(("task", "name"), [(task, name) for task in CATALOGUE for name in CATALOGUE[task]])
def test_built_in_learners_keep_their_sweeps(task, name):
    learner = nk.learner(name, task)
    assert has_sweep(learner)
    assert has_sweep(learner.fit(X > 0, LABELS if task == "classification" else VALUES))
    assert has_sweep(make_pipeline(FunctionTransformer(), learner).fit(X > 0, X["a"] > 0))
    assert has_sweep(nk.FeatureSelector(nk.CostSensitive(learner)))


def test_every_built_in_measure_is_exact():
    found = [getattr(module, name) for module in (D, K) for name in module.__all__]
    classes = [each for each in found if inspect.isclass(each) and issubclass(each, Measure)]
    assert len(classes) > 30
    for cls in classes:
        needed = [None for each in inspect.signature(cls).parameters.values() if each.default is each.empty]
        assert is_built_in(cls(*needed)), cls
    assert is_exact(nk.SVC(kernel=2 * K.RBF().on("a") + K.Linear().normalized()).fit(X, LABELS))


def test_what_is_not_exact():
    patched = nk.Ridge()
    patched.predict = lambda X: 0
    disguised = type("Ridge", (nk.Ridge,), {"__module__": nk.Ridge.__module__})()
    for estimator in [
        patched,
        disguised,
        nk.Transductive(nk.CostSensitive(watched(nk.SVC)())),
        nk.Transfer(LogRidge()),
        nk.KNeighborsClassifier(metric=D.Manhattan().on("a") + Stretched().on("b")),
        nk.GridSearchCV(nk.KNeighborsClassifier(), {"metric": [Stretched()]}),
        nk.GridSearchCV(nk.Ridge(), scoring=lambda model, X, y: 0),
    ]:
        assert not has_sweep(estimator), estimator
    assert not has_sweep(nk.KNeighborsClassifier(), [{"metric": "manhattan"}, {"metric": Stretched()}])


def test_evaluate_train_and_compare_run_the_subclass():
    folds = KFold(4, shuffle=True, random_state=0)
    expected = cross_val_predict(LogRidge(), X, VALUES, cv=folds)
    assert nk.evaluate(LogRidge(), X, VALUES, folds=folds).predicted == pytest.approx(expected)
    assert nk.evaluate(LogRidge(alpha=1e4), X, VALUES, folds=folds, tune=True).r2 > 0.99
    assert nk.train(LogRidge(alpha=1e4), X, VALUES, tune=True).score(X, VALUES) > 0.99
    result = nk.compare(X, VALUES, learners={"log": LogRidge(), "plain": nk.Ridge()}, folds=2)
    assert (result.winner, result.failed) == ("log", {})


@pytest.mark.parametrize("rows", [X, X.to_numpy(), pl.DataFrame(X.to_dict("list"))], ids=type)
def test_a_subclass_that_changes_nothing_gets_the_users_rows_and_the_same_result(rows):
    def results(learner):
        y = LABELS.astype(object)
        y[20:] = None
        lab = nk.lab(learner, rows, LABELS, values=[1, 9])
        narrow = nk.lab(learner, rows, LABELS, values=[1, 9], columns=[0, 2])
        selector = nk.FeatureSelector(learner).fit(rows, LABELS)
        return [
            nk.evaluate(learner, rows, LABELS, folds=2, tune=True, costs={("up", "down"): 3}).predicted,
            nk.evaluate(learner, rows, LABELS, holdout=0.3).predicted,
            lab.test_error,
            lab._picture.predictions[-1],
            narrow.test_error,
            selector.predict(rows),
            selector.explain(rows, 3).score,
            nk.Transductive(learner).fit(rows, y).transduction_,
            nk.train(learner, rows[:30], LABELS[:30], unlabeled=rows[30:]).transduction_,
            PredictionGrid.of(learner, rows, LABELS, [2, 0], (9, 9)).output(),
        ]

    subclass = watched(nk.KNeighborsClassifier, type(rows))
    for ours, built_in in zip(results(subclass(3)), results(nk.KNeighborsClassifier(3))):
        np.testing.assert_array_equal(ours, built_in)


def test_selected_columns_keep_their_declared_kinds():
    codes = RANDOM.integers(6, size=80)
    frame, y = X.assign(code=codes, spare=codes[::-1]), codes % 2
    for rows, kinds in [
        (frame, {"code": "category", "spare": "category"}),
        (frame.to_numpy(), {3: "category"}),
    ]:
        learner = watched(nk.LogisticRegression, type(rows))(kinds=kinds)
        selector = nk.FeatureSelector(learner).fit(rows, y)
        assert (np.flatnonzero(selector.support_).tolist(), selector.score(rows, y)) == ([3], 1)


def test_a_subclass_selects_its_own_columns_and_draws_its_own_path():
    assert nk.FeatureSelector(LogRidge(alpha=0.01)).fit(X, VALUES).selected_ == ["a", "c"]
    path = coefficient_path(watched(nk.Ridge)(), X, VALUES)
    assert path.effects == pytest.approx(coefficient_path(nk.Ridge(), X, VALUES).effects)


def test_a_transductive_svm_of_a_subclass():
    found = [
        nk.Transductive(cls()).fit(X[:20], LABELS[:20], unlabeled=X[20:]).transduction_.tolist()
        for cls in (watched(nk.SVC), nk.SVC)
    ]
    assert found[0] == found[1]


def test_costs_may_name_a_class_that_a_fold_lacks():
    y = np.append(LABELS[1:], "rare")
    found = [
        nk.evaluate(cls(), X, y, folds=3, costs={("rare", "up"): 5}).predicted.tolist()
        for cls in (watched(nk.KNeighborsClassifier), nk.KNeighborsClassifier)
    ]
    assert found[0] == found[1]


def test_a_prediction_that_is_no_class_is_not_taken_for_one():
    class Abstains(nk.BaselineClassifier):
        def predict(self, X):
            return np.full(len(X), "don't know")

    with pytest.raises(nk.NearkinError, match='gives "don\'t know", but the classes are'):
        nk.evaluate(Abstains(), X, LABELS)


def test_a_transfer_of_a_regressors_subclass():
    old, new, y = slice(50), slice(50, None), 3 * X["a"].to_numpy()
    found = [
        nk.Transfer(cls().fit(X[old], y[old])).fit(X[new], y[new] + 5).predict(X)
        for cls in (watched(nk.Ridge), nk.Ridge)
    ]
    assert found[0] == pytest.approx(found[1])
    source = LogRidge(alpha=0.01).fit(X[old], VALUES[old])
    with pytest.warns(nk.NearkinWarning, match="LogRidge cannot learn the source's errors at a trust of '1'"):
        model = nk.Transfer(source).fit(X[new], VALUES[new])
    assert model.score(X, VALUES) > 0.99


@pytest.mark.parametrize("base", [nk.SVC, nk.LogisticRegression, nk.KNeighborsClassifier])
def test_a_transfer_of_a_classifiers_subclass(base):
    class OnTheSum(base):
        def fit(self, X, y):
            return super().fit(X.eval("a + c").to_frame("sum"), y)

    method = "predict_proba" if base is nk.KNeighborsClassifier else "decision_function"
    setattr(OnTheSum, method, lambda self, X: getattr(base, method)(self, X.eval("a + c").to_frame("sum")))
    model = nk.Transfer(OnTheSum().fit(X[:60], LABELS[:60])).fit(X[60:], LABELS[60:])
    again = nk.Transfer(model).fit(X[:20], LABELS[:20])
    assert min(model.score(X, LABELS), again.score(X, LABELS)) > 0.85
    why = model.explain(X, 5)
    assert (why.prediction, sum(why.parts.values())) == (model.predict(X)[5], pytest.approx(why.score))


def test_a_transfer_keeps_a_selection_around_a_subclass():
    rows, y = X.to_numpy(), 3 * X["c"].to_numpy()
    source = nk.FeatureSelector(watched(nk.Ridge, np.ndarray)()).fit(rows[:60], y[:60])
    assert nk.Transfer(source, trust=1).fit(rows[60:], y[60:] + 5).score(rows, y + 5) > 0.99


def broken(*_):
    raise nk.NearkinError("out of order")


@pytest.mark.parametrize(
    ("sweep", "run"),
    [
        ("sweep", lambda model: nk.GridSearchCV(model).fit(X, LABELS).best_score_),
        ("sweep", lambda model: nk.evaluate(model, X, LABELS, folds=2, tune=True).accuracy),
        ("sweep", lambda model: nk.compare(X, LABELS, learners=[model], folds=2).score),
        ("sweep", lambda model: nk.lab(model, X, LABELS, values=[1, 5]).best),
        ("subset_sweep", lambda model: nk.FeatureSelector(model).fit(X, LABELS).selected_),
    ],
)
def test_a_sweep_that_raises_is_reported(monkeypatch, sweep, run):
    expected = run(nk.KNeighborsClassifier())
    monkeypatch.setattr(nk.KNeighborsClassifier, sweep, broken)
    with pytest.warns(nk.NearkinWarning, match="KNeighborsClassifier's candidates failed.*out of order"):
        assert run(nk.KNeighborsClassifier()) == expected


def test_evaluate_gives_groups_to_a_search_that_splits_by_them():
    search = nk.GridSearchCV(nk.KNeighborsClassifier(), {"n_neighbors": [1, 9]}, cv=GroupKFold(2))
    result = nk.evaluate(search, X, LABELS, folds=2, groups=np.arange(80) % 8)
    expected = clone(search).fit(X, LABELS, groups=np.arange(80) % 8)
    assert result.model.best_score_ == expected.best_score_


def test_evaluate_weights_a_pipeline_with_or_without_routing():
    weights = 1.0 + np.arange(80) % 5
    expected = nk.evaluate(make_pipeline(nk.Ridge()), X, VALUES, sample_weight=weights).rmse
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(nk.Ridge().set_fit_request(sample_weight=True))
        assert nk.evaluate(pipeline, X, VALUES, sample_weight=weights).rmse == expected
