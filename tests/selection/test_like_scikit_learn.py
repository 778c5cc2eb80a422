"""Searches and curves give what scikit-learn's give, whatever the user brings."""

import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn import linear_model, metrics, neighbors
from sklearn import model_selection as sk
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import shuffle

import nearkin as nk

RANDOM = np.random.default_rng(0)
COUNT = 90
X = pd.DataFrame(RANDOM.normal(size=(COUNT, 3)), 1000 + RANDOM.permutation(COUNT), ["a", "b", "c"])
VALUES = np.exp(2 * X["a"] + X["b"] + RANDOM.normal(0, 0.05, COUNT))
LABELS = pd.Series(np.digitize(X["a"] + RANDOM.normal(0, 0.5, COUNT), [-0.4, 0.7]), X.index)
WEIGHTS, OTHER_WEIGHTS = RANDOM.exponential(size=(2, COUNT)) ** 2
GROUPS = RANDOM.integers(12, size=COUNT)
ALPHAS, COUNTS = [0.01, 10, 300], [1, 3, 7]

# Before 1.7 scikit-learn's search weighted its scores only under metadata routing.
weights_scores = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 7), reason="needs scikit-learn 1.7"
)
# Only then does a public interface tell a metric's `sample_weight` from its `**options`.
lists_metric_parameters = pytest.mark.skipif(
    not metrics.get_scorer("r2").get_metadata_routing().score.requests, reason="needs a newer scikit-learn"
)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture(autouse=True)
def no_sweep_fails():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "the work shared")
        yield


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def same_search(estimator, grid, y, X=X, fit=None, **options):
    options, fit = {"cv": 3, "return_train_score": True} | options, fit or {}
    ours = nk.GridSearchCV(estimator, grid, n_jobs=2, **options).fit(X, y, **fit)
    theirs = sk.GridSearchCV(estimator, grid, **options).fit(X, y, **fit)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, column in theirs.cv_results_.items():
        if "_test_" in key or "_train_" in key:
            assert_close(ours.cv_results_[key], column)
    assert ours.best_index_ == theirs.best_index_
    assert_close(ours.predict(X), theirs.predict(X))
    return ours, theirs


def same_curves(estimator, name, values, y, X=X, **options):
    options = {"cv": 3} | options
    for curve, own in [
        ("validation_curve", {"param_name": name, "param_range": values}),
        ("learning_curve", {"train_sizes": [0.6, 1.0], "shuffle": True, "random_state": 0}),
    ]:
        ours = getattr(nk, curve)(estimator, X, y, n_jobs=2, **own, **options)
        for mine, peer in zip(ours, getattr(sk, curve)(estimator, X, y, **own, **options), strict=True):
            assert np.isfinite(peer).all()
            assert_close(mine, peer)


def all_same(estimator, name, values, y, X=X, params=None, **options):
    same_curves(estimator, name, values, y, X, params=params, **options)
    return same_search(estimator, {name: values}, y, X, params, **options)[0]


class LogRidge(nk.Ridge):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, np.log(y), sample_weight)

    def predict(self, X):
        return np.exp(super().predict(X))


class ReadsTheFrame(nk.KNeighborsClassifier):
    def fit(self, X, y):
        assert X.index.equals(y.index)
        return super().fit(X[["a"]] ** 3, y)

    def predict(self, X):
        return super().predict(X[["a"]] ** 3)


class Abstains(nk.KNeighborsClassifier):
    def predict(self, X):
        return np.where(self.predict_proba(X).max(axis=1) > 0.8, super().predict(X), -1)


class Binarises(nk.KNeighborsClassifier):
    def fit(self, X, y):
        return super().fit(X, y > 1)

    def score(self, X, y):
        return super().score(X, y > 1)


class LogPipeline(Pipeline):
    def fit(self, X, y):
        return super().fit(X, np.log(y))

    def score(self, X, y):
        return -np.abs(self.predict(X) - np.log(y)).max()


class StopsEarly(nk.Ridge):
    def fit(self, X, y, eval_set=None, note=None, offsets=None):
        [(A, b)] = eval_set
        assert (len(A), len(b), note) == (10, 10, {"rounds": 3})
        return super().fit(X, y - np.asarray(offsets) + b.mean())


def test_a_subclass_that_takes_logarithms():
    assert round(all_same(LogRidge(), "alpha", ALPHAS, VALUES).best_score_, 2) == 0.99


def test_a_pipeline_with_a_sampler():
    rows, species = shuffle(*load_iris(return_X_y=True), random_state=0)
    pipeline = make_sampling_pipeline(RandomUnderSampler(random_state=0), StandardScaler(), nk.SVC())
    assert round(all_same(pipeline, "svc__C", [0.1, 1, 10], species, rows, cv=5).best_score_, 2) == 0.97
    assert nk.GridSearchCV(pipeline, cv=3).fit(rows, species).best_score_ > 0.94


@pytest.mark.parametrize(
    ("estimator", "name", "values", "y"),
    [
        (ReadsTheFrame(), "n_neighbors", COUNTS, LABELS),
        (Abstains(), "n_neighbors", COUNTS, LABELS),
        (Binarises(), "n_neighbors", COUNTS, VALUES),
        (make_pipeline(StandardScaler(), LogRidge()), "logridge__alpha", ALPHAS, VALUES),
        (make_pipeline(make_pipeline(LogRidge())), "pipeline__logridge__alpha", ALPHAS, VALUES),
        (LogPipeline([("scale", StandardScaler()), ("m", nk.Ridge())]), "m__alpha", ALPHAS, VALUES),
        (Pipeline([("m", nk.Ridge())]), "m", [nk.Ridge(), LogRidge(), linear_model.Lasso()], VALUES),
        (Pipeline([("m", nk.SVC())]), "m", [nk.SVC(), Abstains()], LABELS),
        (nk.CostSensitive(Abstains(), {(0, 1): 4}), "learner__n_neighbors", COUNTS, LABELS),
        (nk.CostSensitive(nk.SVC(), {(0, 1): 4}), "learner", [nk.SVC(), Abstains()], LABELS),
        (nk.FeatureSelector(LogRidge(), cv=2), "learner__alpha", ALPHAS[:2], VALUES),
        (nk.GridSearchCV(LogRidge(), {"alpha": ALPHAS}), "estimator__fit_intercept", [True, False], VALUES),
    ],
)
def test_subclasses_wherever_they_are(estimator, name, values, y):
    all_same(estimator, name, values, y)


def test_a_patched_instance_is_cloned_as_in_scikit_learn():
    model = nk.KNeighborsClassifier()
    model.sweep = lambda candidates, *_: [np.zeros(COUNT, int)] * len(candidates)
    all_same(model, "n_neighbors", COUNTS, LABELS)


class Ranks(BaseEstimator):
    """Learns nothing, and gives a row values that depend on the rows that come with it."""

    def fit(self, X, y):
        assert X.index.equals(y.index)
        return self

    def transform(self, X):
        return X.rank()


def doubled_in_place(X):
    X *= 2
    return X


def test_steps_see_the_rows_that_they_would_in_a_refit():
    all_same(Pipeline([("r", Ranks()), ("m", nk.Ridge())]), "m__alpha", ALPHAS, VALUES)
    numbered = X.set_axis([2, 0, 1], axis=1)
    all_same(Pipeline([("p", "passthrough"), ("m", nk.Ridge())]), "m__alpha", ALPHAS, VALUES, numbered)
    pipeline = Pipeline([("f", FunctionTransformer(doubled_in_place)), ("m", nk.Ridge())])
    grid = {"f__check_inverse": [True, False], "m__alpha": ALPHAS}
    ours, theirs = (
        library.GridSearchCV(pipeline, grid, refit=False).fit(X.to_numpy(), VALUES) for library in (nk, sk)
    )
    assert_close(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_pandas_output_holds_in_every_thread():
    threads, meeting = set(), threading.Barrier(2)

    def note_the_thread(X):
        if threading.get_ident() not in threads and len(threads) < 2:
            threads.add(threading.get_ident())
            meeting.wait(30)
        return X

    by_name = make_column_transformer((StandardScaler(), ["a", "b"]))
    pipeline = make_pipeline(StandardScaler(), by_name, nk.Ridge())
    with sklearn.config_context(transform_output="pandas"):
        expected = all_same(pipeline, "ridge__alpha", ALPHAS, VALUES, cv=4).best_score_
        pipeline.steps.insert(0, ("note", FunctionTransformer(note_the_thread)))
        search = nk.GridSearchCV(pipeline, {"ridge__alpha": ALPHAS}, cv=4, n_jobs=2).fit(X, VALUES)
    assert (len(threads), search.best_score_) == (2, expected)


def test_fit_parameters_are_split_only_if_they_have_an_entry_for_each_row():
    params = {"eval_set": [(X[:10], VALUES[:10])], "note": {"rounds": 3}, "offsets": WEIGHTS.tolist()}
    all_same(StopsEarly(), "alpha", ALPHAS, VALUES, params=params)


@pytest.mark.parametrize("model", [nk.Ridge(), LogRidge(), linear_model.Ridge()], ids=type)
def test_weights_without_routing(model):
    same_curves(model, "alpha", ALPHAS, VALUES, params={"sample_weight": WEIGHTS})
    pipeline = Pipeline([("s", StandardScaler()), ("m", model)])
    for step in "sm":
        all_same(pipeline, "m__alpha", ALPHAS, VALUES, params={f"{step}__sample_weight": WEIGHTS})


def worst_error(y, predicted):
    return -np.abs(y - predicted).max()


def weighted_if_told(y, predicted, **options):
    return metrics.r2_score(y, predicted, **options)


@weights_scores
@pytest.mark.parametrize(
    "scoring", [None, "explained_variance", lambda m, X, y, sample_weight: m.score(X, y, sample_weight)]
)
def test_a_search_weights_its_scores(scoring):
    for model in (nk.Ridge(), LogRidge()):
        same_search(model, {"alpha": ALPHAS}, VALUES, fit={"sample_weight": WEIGHTS}, scoring=scoring)


@pytest.mark.filterwarnings("ignore:.*does not (take|support) sample_weight")
@pytest.mark.parametrize(
    "scoring",
    [
        metrics.make_scorer(worst_error),
        lambda model, X, y, **options: model.score(X, y, **options),
        pytest.param(metrics.make_scorer(weighted_if_told), marks=lists_metric_parameters),
    ],
)
def test_a_scorer_that_takes_no_weights_gets_none(scoring):
    same_search(nk.Ridge(), {"alpha": ALPHAS}, VALUES, fit={"sample_weight": WEIGHTS}, scoring=scoring)


def test_a_notice_tells_of_unweighted_scores():
    search = nk.GridSearchCV(nk.Ridge(), {"alpha": ALPHAS}, scoring=lambda model, X, y: model.score(X, y))
    with pytest.warns(nk.NearkinWarning, match="does not take sample_weight"):
        search.fit(X, VALUES, WEIGHTS)


def requesting(model, fit, score):
    return clone(model).set_fit_request(sample_weight=fit).set_score_request(sample_weight=score)


@pytest.mark.parametrize("model", [nk.Ridge(), LogRidge()], ids=type)
@pytest.mark.parametrize(("fit", "score"), [(False, True), (True, False), (True, True), ("other", True)])
def test_routed_weights(routing, model, fit, score):
    params = {"sample_weight": WEIGHTS} | ({"other": OTHER_WEIGHTS} if fit == "other" else {})
    model = requesting(model, fit, score)
    all_same(model, "alpha", ALPHAS, VALUES, params=params)
    scorer = metrics.get_scorer("neg_mean_absolute_error").set_score_request(sample_weight=score)
    all_same(model, "alpha", ALPHAS, VALUES, params=params, scoring=scorer)
    pipeline = Pipeline([("s", StandardScaler().set_fit_request(sample_weight=True)), ("m", model)])
    all_same(pipeline, "m__alpha", ALPHAS, VALUES, params=params, scoring=scorer)


def test_each_scorer_gets_what_it_requested(routing):
    def by_group(y, predicted, groups):
        return -pd.Series(np.abs(y - predicted).to_numpy()).groupby(groups).mean().max()

    scoring = {
        "plain": metrics.get_scorer("r2").set_score_request(sample_weight=False),
        "weighted": metrics.get_scorer("r2").set_score_request(sample_weight="w"),
        "grouped": metrics.make_scorer(by_group).set_score_request(groups=True),
    }
    options = {"scoring": scoring, "refit": "weighted", "cv": sk.GroupKFold(3)}
    ours, theirs = same_search(
        nk.Ridge(), {"alpha": ALPHAS}, VALUES, X, {"w": WEIGHTS, "groups": GROUPS}, **options
    )
    best = ours.best_estimator_
    assert ours.score(X, VALUES, w=WEIGHTS) == best.score(X, VALUES, WEIGHTS)
    assert ours.score(X, VALUES) == theirs.score(X, VALUES)
    for method in ("fit", "score"):
        asked = [
            each.get_metadata_routing().consumes(method, ["w", "groups", "z"]) for each in (ours, theirs)
        ]
        assert asked[0] == asked[1] == {"w", "groups"}


def test_metadata_that_nobody_requested_is_refused(routing):
    for library in (nk, sk):
        search = library.GridSearchCV(nk.Ridge(), {"alpha": ALPHAS})
        with pytest.raises(UnsetMetadataPassedError):
            search.fit(X, VALUES, sample_weight=WEIGHTS)
        with pytest.raises(TypeError, match="groups"):
            search.fit(X, VALUES, groups=GROUPS)


def test_groups_reach_nested_splitters(routing):
    model, cv = requesting(nk.Ridge(), True, True), sk.GroupKFold(3)
    params = {"groups": GROUPS, "sample_weight": WEIGHTS}
    all_same(model, "alpha", ALPHAS, VALUES, params=params, cv=cv)
    found = []
    for library in (nk, sk):
        inner = library.GridSearchCV(model, {"alpha": ALPHAS}, cv=cv)
        outer = library.GridSearchCV(inner, {"estimator__fit_intercept": [True, False]}, cv=cv)
        scores = sk.cross_validate(inner, X, VALUES, cv=cv, params=params, error_score="raise")["test_score"]
        found.append([*scores, *outer.fit(X, VALUES, **params).cv_results_["mean_test_score"]])
    assert_close(*found)


def by_index(y, predicted):
    return -np.average(np.abs(y - predicted), weights=y.index - 999)


def by_column(model, X, y):
    return model.score(X[X["c"] > 0], y[X["c"] > 0])


def by_model(model, X, y):
    assert type(model) is nk.Ridge
    X["a"] = 0.0
    return model.score(X, y) - np.abs(model.coef_).sum()


@pytest.mark.parametrize("scoring", [metrics.make_scorer(by_index), by_column, by_model])
def test_scorers_get_the_users_rows_and_a_real_model(scoring):
    all_same(nk.Ridge(), "alpha", ALPHAS, VALUES, scoring=scoring)
    inner = nk.GridSearchCV(nk.Ridge(), {"alpha": ALPHAS}, scoring=scoring, error_score="raise")
    same_search(inner, {"estimator__fit_intercept": [True, False]}, VALUES, scoring="r2")


def test_a_scorer_may_give_several_scores():
    def both(model, X, y):
        return {"r2": model.score(X, y), "worst": worst_error(y, model.predict(X))}

    same_search(nk.Ridge(), {"alpha": ALPHAS}, VALUES, scoring=both, refit="worst")


@pytest.mark.filterwarnings("ignore:Scoring failed")
def test_a_failing_scorer_spoils_only_its_own_score():
    def fussy(model, X, y):
        return 1 / (model.alpha > 1 or len(X) > COUNT / 2)

    options = {"scoring": {"r2": "r2", "fussy": fussy}, "refit": "r2", "error_score": -7}
    with pytest.warns(nk.NearkinWarning, match="3 of 36 scores failed"):
        same_search(nk.Ridge(), {"alpha": ALPHAS}, VALUES, **options)


class SplitsByIndex:
    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y, groups=None):
        for is_test in (y.index % 2 == 0, X["c"] > 0):
            yield np.flatnonzero(~is_test), np.flatnonzero(is_test)


def test_a_splitter_gets_the_users_rows():
    all_same(nk.KNeighborsClassifier(), "n_neighbors", COUNTS, LABELS, cv=SplitsByIndex())


def test_estimators_without_a_target_or_with_sparse_distances():
    scoring = lambda model, X: metrics.silhouette_score(X, model.predict(X))  # noqa: E731
    same_search(KMeans(n_init=1, random_state=0), {"n_clusters": [2, 4]}, None, scoring=scoring)
    distances = sparse.csr_matrix(metrics.pairwise_distances(X) + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sklearn.exceptions.EfficiencyWarning)
        model = neighbors.KNeighborsClassifier(metric="precomputed")
        same_search(model, {"n_neighbors": COUNTS}, LABELS, distances)


@pytest.mark.parametrize(
    "model", [linear_model.SGDClassifier(random_state=0), nk.KNeighborsClassifier()], ids=type
)
def test_an_incremental_learning_curve(model):
    options = {"exploit_incremental_learning": True, "cv": 3, "train_sizes": [0.3, 0.6, 1.0]}
    for ours, theirs in zip(*(library.learning_curve(model, X, LABELS, **options) for library in (nk, sk))):
        assert_close(ours, theirs)
