import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as sk
from support import sklearn_is_before

import nearkin as nk
from nearkin.linear import _lasso


def problem(rows, width, seed=0, fill=1.0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1)) + 1) * (rng.random((rows, width)) < fill)
    return X, X[:, :4].sum(axis=1) + rng.normal(size=rows), rng.integers(1, 4, rows).astype(float)


def objective(model, X, y, weights):
    size, squares = np.abs(model.coef_).sum(), np.square(model.coef_).sum()
    penalty = model.l1_ratio * size + (1 - model.l1_ratio) * squares / 2
    return np.average((y - model.predict(X)) ** 2, weights=weights) / 2 + model.alpha * penalty


@pytest.mark.parametrize("shape", [(80, 10), (40, 150), (200, 120)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "params",
    [{"l1_ratio": 1}, {"l1_ratio": 0.3}, {"l1_ratio": 1, "fit_intercept": False}, {"positive": True}],
    ids=str,
)
@pytest.mark.parametrize("holds_products", [True, False])
def test_agrees_with_scikit_learn(shape, form, params, holds_products, monkeypatch):
    if not holds_products:
        monkeypatch.setattr(_lasso._GramCache, "is_faster_for", lambda self, size: size == 0)
    X, y, weights = problem(*shape, fill=0.3)
    ours = nk.ElasticNet(0.02, **params).fit(form(X), y, weights)
    theirs = sk.ElasticNet(0.02, tol=1e-12, max_iter=100_000, **params).fit(X, y, weights)
    best = objective(theirs, X, y, weights)
    assert objective(ours, X, y, weights) - best <= ours.dual_gap_ + 1e-13
    assert ours.dual_gap_ <= 1e-8 * best
    assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@given(
    st.integers(0, 10_000),
    st.sampled_from([2, 9, 60]),
    st.sampled_from([1, 6, 90]),
    st.sampled_from([1e-5, 1e-2, 1.0]),
    st.sampled_from([0, 0.5, 1]),
    st.booleans(),
)
def test_optimality_on_raw_and_repeated_columns(seed, rows, width, alpha, l1_ratio, positive):
    X, y, weights = problem(rows, width, seed)
    X *= 10.0 ** np.random.default_rng(seed).integers(-3, 6, width)
    X = np.hstack([X, X[:, :1], 1e4 + X[:, :1] / X[:, 0].std()])
    model = nk.ElasticNet(alpha, l1_ratio=l1_ratio, positive=positive).fit(X, y, weights)
    residuals, coef, l1 = weights * (y - model.predict(X)) / weights.sum(), model.coef_, alpha * l1_ratio
    pull = (X - X.mean(axis=0)).T @ residuals - alpha * (1 - l1_ratio) * coef
    violations = np.where(
        coef == 0, (pull if positive else np.abs(pull)) - l1, np.abs(pull - l1 * np.sign(coef))
    )
    assert (violations <= 1e-7 * X.std(axis=0)).all()
    assert abs(residuals.sum()) < 1e-8
    assert not positive or coef.min() >= 0


@pytest.mark.parametrize("shape", [(60, 8), (40, 200)])
@pytest.mark.parametrize("positive", [False, True])
def test_path_agrees_with_scikit_learn(shape, positive):
    X, y, _ = problem(*shape)
    alphas, coefs, gaps, rounds = nk.lasso_path(
        X, y, eps=0.01, alphas=30, positive=positive, return_n_iter=True
    )
    count = {"n_alphas" if sklearn_is_before("1.9") else "alphas": 30}
    expected = sk.lasso_path(X, y, eps=0.01, positive=positive, tol=1e-13, max_iter=100_000, **count)
    assert_allclose(alphas, expected[0])
    assert_allclose(coefs, expected[1], atol=1e-7)
    assert not coefs[:, 0].any()
    assert gaps.shape == (30,) == (len(rounds),)


def test_path_with_an_intercept_and_scaling_equals_separate_fits():
    X, y, weights = problem(50, 6)
    X *= [1, 10, 100, 1e3, 1e4, 1e5]
    alphas, coefs, _ = nk.lasso_path(
        X, y, alphas=[0.01, 1, 0.1], fit_intercept=True, scale="zscore", sample_weight=weights
    )
    assert alphas.tolist() == [1, 0.1, 0.01]
    assert_allclose(coefs.T, [nk.Lasso(alpha, scale="zscore").fit(X, y, weights).coef_ for alpha in alphas])


def test_path_checks_all_columns_about_once_for_each_alpha(monkeypatch):
    X, y, _ = problem(100, 800)
    passes, descent = [], _lasso.LassoPath._descent
    monkeypatch.setattr(
        _lasso.LassoPath, "_descent", lambda *arguments: passes.append(1) or descent(*arguments)
    )
    nk.lasso_path(X, y, eps=0.01)
    assert 100 <= len(passes) <= 115


def test_path_refuses_what_it_cannot_do():
    X, y, _ = problem(10, 2)
    with pytest.raises(TypeError, match="alpha'"):
        nk.lasso_path(X, y, alpha=1)
    with pytest.raises(nk.NearkinError, match="one target"):
        nk.lasso_path(X, np.column_stack([y, y]))


def test_no_penalty_is_least_squares_and_a_constant_target_is_fitted():
    X, y, _ = problem(30, 4)
    assert_allclose(nk.Lasso(0).fit(X, y).coef_, nk.LinearRegression().fit(X, y).coef_)
    flat = nk.Lasso().fit(X, np.full(30, 0.1))
    assert (flat.intercept_, flat.coef_.tolist()) == (0.1, [0] * 4)


def test_stopping_short_is_reported(monkeypatch):
    monkeypatch.setattr(_lasso, "_MAX_ROUNDS", 1)
    with pytest.warns(nk.NearkinWarning, match="stopped short.*alpha=0.01"):
        assert nk.Lasso(0.001).fit(*problem(80, 400)).dual_gap_ > 1e-3
