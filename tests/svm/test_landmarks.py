"""Kernel machines on landmarks."""

import tracemalloc
import warnings

import numpy as np
import pytest
from every_model import GRAPHS, LABELS, SERIES, TREES, WORDS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, sparse
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import nearkin as nk
from nearkin import kernels as K
from nearkin.svm import _base, _landmark_fit
from nearkin.svm._cholesky import factorise
from nearkin.svm._landmarks import choose_landmarks


def generated(rows, columns=5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.3 * random.normal(size=rows)


def nystrom_features(X, landmarks, gamma):
    return rbf_kernel(X, landmarks, gamma=gamma) @ linalg.inv(
        linalg.sqrtm(rbf_kernel(landmarks, gamma=gamma))
    )


def outputs(model, X):
    return model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)


def target_for(learner, values, classes=2):
    is_classifier = isinstance(learner, nk.SVC)
    return values.argsort().argsort() * classes // len(values) if is_classifier else values


LEARNERS = [
    nk.SVC(C=3, tol=1e-8, decision_function_shape="ovo"),
    nk.SVC(tol=1e-8, multiclass="ovr", class_weight={0: 2}),
    nk.SVR(C=3, tol=1e-8),
    nk.KernelRidge(0.1, kernel="rbf"),
]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_with_every_row_as_a_landmark_the_answers_are_the_exact_ones(learner, monkeypatch):
    (X, values), weights = generated(260), np.arange(160) % 3 + 1.0
    y = target_for(learner, values[:160], 3)
    wanted = outputs(clone(learner).fit(X[:160], y, weights), X)
    for count in (160, 5000):
        assert np.array_equal(
            outputs(learner.with_params({"landmarks": count}).fit(X[:160], y, weights), X), wanted
        )
    # The exact solver took those. The one for landmarks must agree with it.
    monkeypatch.setattr(_base, "landmark_count", lambda *_: 160)
    model = learner.with_params({"landmarks": 160}).fit(X[:160], y, weights)
    assert model.model_size() == (160, "landmarks")
    assert outputs(model, X) == pytest.approx(wanted, abs=2e-3)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 60), st.sampled_from([0.05, 1, 30]), st.booleans())
def test_an_svm_is_a_linear_one_on_nystroms_features(seed, count, cost, is_classifier):
    X, values = generated(300, seed=seed)
    y, kinds = (values > 0, (nk.SVC, svm.SVC)) if is_classifier else (values, (nk.SVR, svm.SVR))
    model = kinds[0](C=cost, gamma=0.3, landmarks=count, tol=1e-6).fit(X, y)
    features = nystrom_features(X, model.support_vectors_, 0.3)
    peer = kinds[1](C=cost, kernel="linear", tol=1e-7).fit(features, y)

    def objective(fitted, squared_norm):
        losses = 1 - (2 * y - 1) * fitted if is_classifier else np.abs(y - fitted) - 0.1
        return squared_norm / 2 + cost * np.maximum(losses, 0).sum()

    beta = model.dual_coef_[0]
    ours = objective(outputs(model, X), beta @ rbf_kernel(model.support_vectors_, gamma=0.3) @ beta)
    assert ours == pytest.approx(objective(outputs(peer, features), np.square(peer.coef_).sum()), rel=1e-5)


@pytest.mark.parametrize(
    ("rows", "count", "cache_size"), [(400, 40, 2000), (6000, 600, 2000), (6000, 600, 20)]
)
def test_kernel_ridge_is_ridge_on_nystroms_features(rows, count, cache_size):
    (X, y), alphas = generated(rows), np.array([0.01, 3])
    y, weights = np.c_[y, X[:, 3]], np.random.default_rng(1).uniform(0, 2, rows)
    model = nk.KernelRidge(alphas, kernel="rbf", gamma=0.5, landmarks=count, cache_size=cache_size).fit(
        X, y, weights
    )
    features = nystrom_features(X, model.X_fit_, 0.5)
    peer = linear_model.Ridge(alphas, fit_intercept=False).fit(features, y, weights)
    assert model.predict(X) == pytest.approx(peer.predict(features), abs=1e-4)
    assert model.predict(X) == pytest.approx(rbf_kernel(X, model.X_fit_, gamma=0.5) @ model.dual_coef_)


def test_single_precision_and_a_small_cache_give_what_double_does(monkeypatch):
    X, values = generated(12_000)
    learner = nk.SVC(landmarks=400, tol=1e-5)
    one, two = (learner.with_params({"n_jobs": n, "cache_size": 5}).fit(X, values > 0) for n in (1, 2))
    assert np.array_equal(one.dual_coef_, two.dual_coef_)
    monkeypatch.setattr(_landmark_fit, "_SMALL_CELLS", np.inf)
    assert one.decision_function(X) == pytest.approx(
        learner.fit(X, values > 0).decision_function(X), abs=0.05
    )


def test_the_default_tolerance_is_about_as_accurate_as_the_exact_model():
    X, values = generated(9000)
    exact, rough = (nk.SVC(landmarks=m).fit(X[:6000], values[:6000] > 0) for m in (None, 500))
    assert np.mean(exact.predict(X[6000:]) == rough.predict(X[6000:])) > 0.98


def test_memory_does_not_follow_rows_times_landmarks():
    X, values = generated(60_000)
    for learner in (nk.SVC(), nk.KernelRidge(kernel="rbf")):
        learner.set_params(landmarks=800, cache_size=1).fit(X[:1000], values[:1000] > 0)
        tracemalloc.start()
        learner.fit(X, values > 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 60_000 * 800 * 4 * 0.75


@pytest.mark.parametrize("rows", [WORDS, SERIES, TREES, GRAPHS], ids=["strings", "series", "trees", "graphs"])
def test_it_takes_strings_and_structures(rows):
    model = nk.SVC(landmarks=18, C=10).fit(rows, LABELS)
    assert model.model_size() == (18, "landmarks")
    assert model.score(rows, LABELS) >= nk.SVC(C=10).fit(rows, LABELS).score(rows, LABELS) - 0.25


@pytest.mark.parametrize("learner", [nk.SVC(tol=1e-7), nk.KernelRidge()], ids=repr)
def test_every_way_to_give_a_kernel_gives_the_same(learner):
    X, values = generated(120)
    y, learner = values > 0, learner.with_params({"landmarks": 30, "kernel": "rbf", "gamma": 0.5})
    wanted, matrix = outputs(clone(learner).fit(X, y), X), rbf_kernel(X, gamma=0.5)
    function = K.Function(lambda a, b: np.exp(-np.sum((a - b) ** 2) / 2))
    for kernel, rows in (("precomputed", matrix), (function, X), ("rbf", sparse.csr_matrix(X))):
        assert outputs(learner.with_params({"kernel": kernel}).fit(rows, y), rows) == pytest.approx(
            wanted, abs=5e-3
        )


@pytest.mark.parametrize("learner", [nk.SVC(tol=1e-8), nk.SVR(tol=1e-8), nk.KernelRidge()], ids=repr)
def test_enough_landmarks_span_a_linear_kernel(learner):
    X = generated(200)[0] + 3
    y = target_for(learner, X[:, 0] - X[:, 1] + np.sin(9 * X[:, 2]))
    exact, rough = (learner.with_params({"kernel": "linear", "landmarks": m}).fit(X, y) for m in (None, 20))
    assert outputs(rough, X) == pytest.approx(outputs(exact, X), abs=2e-3)
    if hasattr(exact, "coef_"):
        assert X @ rough.coef_[0] + rough.intercept_ == pytest.approx(outputs(rough, X), abs=1e-6)


def test_an_indefinite_kernel_is_taken():
    X = generated(500)[0]
    y = X[:, 0] + X[:, 1] > 0
    assert nk.SVC(kernel="sigmoid", landmarks=50).fit(X, y).score(X, y) > 0.95


def test_probabilities_sweeps_and_absent_classes():
    X, values = generated(900)
    y = target_for(nk.SVC(), values, 4)
    learner, weights = nk.SVC(landmarks=80, probability=True), y[:600] != 2
    model = clone(learner).fit(X[:600], y[:600], weights)
    exact = nk.SVC(probability=True).fit(X[:600], y[:600], weights)
    assert 2 not in model.predict(X)
    assert np.abs(model.predict_proba(X[600:]) - exact.predict_proba(X[600:])).mean() < 0.04
    swept = learner.sweep([{"C": 9}, {"C": 1}], X[:600], y[:600], weights, X[600:], "predict_proba")
    assert np.array_equal(swept[1], model.predict_proba(X[600:]))


def test_a_rare_class_gets_landmarks():
    strata = (np.arange(10_000) % 1000 == 0) * 1
    chosen = choose_landmarks(40, strata)
    assert (len(np.unique(chosen)), strata[chosen].sum()) == (40, 10)


def test_the_named_svm_turns_to_landmarks_on_many_rows_and_says_so(monkeypatch):
    X, values = generated(400)
    monkeypatch.setattr(nk.SVC, "_exact_rows", 300)
    monkeypatch.setattr("nearkin.svm._landmarks.USUAL_LANDMARKS", 50)
    with pytest.warns(nk.NearkinWarning, match="400 rows would take minutes.* 50 of them .*landmarks=None"):
        assert "50 landmarks of 400 rows" in str(nk.train("svm", X, values > 0))
    with warnings.catch_warnings(action="error"):
        for model in (nk.learner("svm", kernel="linear").fit(X, values > 0), nk.SVC().fit(X, values > 0)):
            assert model.model_size()[1] == "support vectors"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        *(({"landmarks": bad}, "landmarks must be None, 'auto' or a whole") for bad in (0, 2.5, True, "all")),
        ({"landmarks": 5, "C": np.inf}, "hard margin needs the exact model"),
        ({"landmarks": 5, "class_weight": {True: 1e300}}, "a huge C or row weight"),
        ({"landmarks": 20_001}, "at most 20,000"),
    ],
)
def test_refusals(params, message):
    X, values = generated(21_000)
    with pytest.raises(nk.NearkinError, match=message):
        nk.SVC(**params).fit(X, values > 0)


def test_a_fit_that_is_cut_short_says_so():
    X, values = generated(300)
    with pytest.warns(nk.NearkinWarning, match="stopped before it converged"):
        assert nk.SVC(landmarks=50, max_iter=1).fit(X, values > 0).fit_status_ == 1


def test_the_factor_is_choleskys():
    matrix = rbf_kernel(generated(700)[0]) + np.eye(700)
    factor = matrix.copy()
    assert factorise(factor, 2)
    assert np.tril(factor) == pytest.approx(np.linalg.cholesky(matrix), abs=1e-12)
    assert np.array_equal(np.triu(factor, 1), np.triu(matrix, 1))
    assert not factorise(matrix - 1.5 * np.eye(700), 2)
