import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm as sk
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.exceptions import ConvergenceWarning

import nearkin as nk
from nearkin import kernels as K
from nearkin.data._encoding import learn_table
from nearkin.svm import _path
from nearkin.svm._cache import RowCache
from nearkin.svm._gram import gram_of
from nearkin.svm._solver import Dual, StoppingCriteria, solve

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

SIZES = st.floats(0.5, 4)
KERNELS = st.recursive(
    st.one_of(
        st.builds(K.Linear),
        st.builds(K.Polynomial, st.just(2), st.just(0.3)),
        *(st.builds(kind, SIZES) for kind in (K.RBF, K.RationalQuadratic, K.Periodic, K.LocalPeriodic)),
        st.builds(lambda size: K.RBF(size).on(0, 2), SIZES),
    ),
    lambda kernels: st.one_of(
        st.builds(lambda a, b: a + b, kernels, kernels),
        st.builds(lambda a, b: a * b, kernels, kernels),
        st.builds(lambda a, size: size * a, kernels, SIZES),
        st.builds(lambda a: (a.normalized() + 1) ** 2, kernels),
        st.builds(lambda a: a.gaussian(0.2), kernels),
    ),
    max_leaves=3,
)


def noisy(rows, columns=6, classes=2):
    return make_classification(rows, columns, n_informative=4, n_classes=classes, flip_y=0.08, random_state=0)


def assert_optimal(model, X, target, lower, upper, epsilon=0.0, slack=2e-3):
    beta = np.zeros(len(target))
    beta[model.support_] = model.dual_coef_[0]
    errors = target - getattr(model, "decision_function", model.predict)(X)
    assert abs(beta.sum()) <= 1e-9 * max(np.abs(beta).sum(), 1)
    assert ((lower <= beta) & (beta <= upper)).all()
    assert (errors - np.where(beta >= 0, epsilon, -epsilon))[beta < upper].max(initial=0) <= slack
    assert (errors - np.where(beta > 0, epsilon, -epsilon))[beta > lower].min(initial=0) >= -slack


def assert_optimal_classifier(model, X, y, weights=1):
    reach = (2 * y - 1) * (model.C * weights)
    assert_optimal(model, X, 2 * y - 1, reach.clip(max=0), reach.clip(min=0))


def objective(model, X, kernel):
    beta = model.dual_coef_[0]
    return np.abs(beta).sum() - beta @ kernel.pairwise(X[model.support_]) @ beta / 2


@given(KERNELS, st.sampled_from([0.01, 1, 30, 1e4]), st.integers(2, 70), st.integers(0, 999))
def test_optimality_for_composed_kernels(kernel, C, rows, seed):
    random = np.random.default_rng(seed)
    X, weights = random.normal(size=(rows, 3)).round(seed % 3), random.choice([0, 0.5, 1, 3], rows)
    y = (X[:, 0] * X[:, 1] + random.normal(0, 0.5, rows) > 0).astype(int)
    y[:2], weights[:2] = (0, 1), 1
    assert_optimal_classifier(nk.SVC(kernel=kernel, C=C).fit(X, y, weights), X, y, weights)
    target, epsilon = np.sin(X[:, 0]) + random.normal(5, 0.3, rows), 0.2 * (seed % 2)
    model = nk.SVR(kernel=kernel, C=C, epsilon=epsilon).fit(X, target, weights)
    assert_optimal(model, X, target, -C * weights, C * weights, epsilon)


@pytest.mark.parametrize(
    "settings",
    [{}, {"n_jobs": 1}, {"cache_size": 1}, {"cache_size": 1, "shrinking": False}, {"cache_size": 0.001}],
)
def test_any_cache_and_threads_reach_the_peers_objective(settings):
    X, y = noisy(2000)
    ours, theirs = nk.SVC(C=3, gamma=0.5, **settings).fit(X, y), sk.SVC(C=3, gamma=0.5).fit(X, y)
    assert_optimal_classifier(ours, X, y)
    assert objective(ours, X, K.RBF()) == pytest.approx(objective(theirs, X, K.RBF()), rel=1e-5)


def test_the_cache_keeps_to_its_budget():
    import tracemalloc

    X, y = noisy(5000)
    nk.SVC().fit(X[:500], y[:500])
    tracemalloc.start()
    nk.SVC(cache_size=4, n_jobs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20  # the whole matrix would take 100 MB


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_solver_for_explicit_features(form):
    X, y = noisy(1500)
    X[np.abs(X) < 0.7] = 0
    ours, theirs = nk.SVC(kernel="linear").fit(form(X), y), sk.SVC(kernel="linear").fit(X, y)
    assert_optimal_classifier(ours, X, y)
    assert objective(ours, X, K.Linear()) == pytest.approx(objective(theirs, X, K.Linear()), rel=1e-5)
    target = X[:, 0] + y
    assert_optimal(nk.SVR(kernel="linear").fit(form(X), target), X, target, -1, 1, 0.1)


def test_tight_tolerances_are_met_in_double_precision():
    X, y = noisy(600)
    model = nk.SVC(C=10, tol=1e-9).fit(X, y)
    assert_optimal(model, X, 2 * y - 1, 10 * (y - 1), 10 * y, slack=2e-9)


def test_a_general_linear_term_and_a_warm_start():
    X, y = noisy(700)
    kernel, random = K.RBF(2).fit(X), np.random.default_rng(0)
    target, upper = 2 * y - 1 + random.normal(0, 0.3, 700), random.random(700)
    cache = RowCache(gram_of(kernel._fitted, kernel._fitted.pack(learn_table(X)), upper, 1e-3), 1 << 26, 1)
    cold, warm = (Dual(target, upper * (y - 1), upper * y) for _ in range(2))
    assert solve(cold, cache, StoppingCriteria(1e-4))
    warm.move(np.arange(700), cold.beta, cache)
    assert solve(warm, cache, StoppingCriteria())
    assert warm.steps == 0
    np.testing.assert_allclose(warm.kernel_sums, kernel.pairwise(X) @ cold.beta, atol=1e-4)


def test_hard_margin():
    model = nk.SVC(kernel="linear", C=np.inf).fit([[0, 0], [1, 1], [2, 3], [3, 4]], [0, 0, 1, 1])
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_, *model.margin_], [0.4, 0.8, -2.2, 5**0.5])
    assert model.support_vectors_.tolist() == [[1, 1], [2, 3]]


def test_xor():
    model = nk.SVC(kernel=K.Polynomial(2), C=np.inf).fit([[1, 1], [-1, -1], [1, -1], [-1, 1]], [0, 0, 1, 1])
    np.testing.assert_allclose(model.dual_coef_, [[-1 / 8, -1 / 8, 1 / 8, 1 / 8]], atol=2e-4)


@pytest.mark.parametrize(("rows", "classes"), [(40, 2), (1500, 2), (300, 3)])
def test_a_hard_margin_that_does_not_exist_is_refused(rows, classes):
    X, y = noisy(rows, classes=classes)
    with pytest.raises(nk.NearkinError, match="classes '0' and '1' cannot be separated.*finite C"):
        nk.SVC(kernel="linear", C=np.inf, max_iter=200_000).fit(X, y)
    with pytest.raises(nk.NearkinError, match="cannot be separated"):
        nk.SVC(C=np.inf).fit([[0], [0], [1]], [0, 1, 1])


def test_a_thin_hard_margin_is_found():
    X, y = load_breast_cancer(return_X_y=True)
    model = nk.SVC(kernel="linear", C=np.inf, scale="zscore").fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1, abs=2e-3)
    X, y = load_digits(return_X_y=True)
    assert nk.SVC(C=np.inf).fit(X[:400], y[:400]).score(X[:400], y[:400]) == 1


@pytest.mark.parametrize("offset", [1e6, 1.7e9])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_large_offsets(offset, form):
    X, y = form(offset + np.arange(4.0)[:, None]), [0, 0, 1, 1]
    model = nk.SVC(kernel="linear").fit(X, y)
    assert model.coef_[0, 0] == pytest.approx(1)
    assert model.intercept_[0] == pytest.approx(-offset - 1.5, rel=1e-12)
    for kernel in ("linear", "rbf", K.RBF() * K.Periodic(9) + 2 * K.Linear().on(0)):
        assert nk.SVC(kernel=kernel).fit(X, y).predict(X).tolist() == y


def test_badly_scaled_rows_converge():
    model = nk.SVC(kernel="linear").fit(1000 * np.arange(4.0)[:, None], [0, 1, 0, 1])
    assert model.coef_[0, 0] == pytest.approx(1 / 1500, rel=1e-3)
    X, y = load_breast_cancer(return_X_y=True)
    model = nk.SVC(kernel="linear").fit(X, y)
    assert_optimal_classifier(model, X, y)
    assert model.n_iter_[0] < 200_000


def test_an_unfinished_fit_names_its_cause():
    X, y = noisy(60)
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        model = nk.SVC(max_iter=5).fit(X, y)
    assert (model.fit_status_, model.n_iter_[0]) == (1, 5)
    with pytest.warns(ConvergenceWarning, match="scale='zscore'"):
        nk.SVC(kernel="linear").fit(X * 1e9, y)


def test_kernels_that_are_not_definite_finish():
    X, y = noisy(500)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_optimal_classifier(nk.SVC(kernel="sigmoid", gamma=1).fit(X, y), X, y)


def test_values_that_overflow_are_refused():
    X, y = noisy(30)
    with pytest.raises(nk.NearkinError, match="not finite"):
        nk.SVC(kernel=K.Polynomial(200)).fit(X * 100, y)


@pytest.mark.parametrize(("gamma", "C"), [(0.01, 100), (3, 10)])
def test_a_growing_set_and_a_small_cache_reach_the_same_optimum(gamma, C):
    X, y = noisy(1500)
    models = [nk.SVC(gamma=gamma, C=C, cache_size=size).fit(X, y) for size in (200, 4)]
    for model in models:
        assert_optimal_classifier(model, X, y)
    assert models[0].decision_function(X) == pytest.approx(models[1].decision_function(X), abs=0.02)


def test_a_sweep_returns_to_double_precision_where_the_multipliers_grow_large(monkeypatch):
    (X, _), y = noisy(400), np.random.default_rng(0).integers(2, size=400)
    types, plain = [], _path.solve_all
    monkeypatch.setattr(
        _path, "solve_all", lambda gram, *rest: types.append(gram.dtype) or plain(gram, *rest)
    )
    grid = [{"C": C, "gamma": gamma} for C in (1, 5000) for gamma in (1e-3, 3)]
    swept = nk.SVC(n_jobs=1).sweep(grid, X, y, None, X, "decision_function")
    assert types == [np.float32, np.float32, np.float64]
    for candidate, values in zip(grid, swept):
        assert values == pytest.approx(nk.SVC(**candidate).fit(X, y).decision_function(X), abs=0.02)
