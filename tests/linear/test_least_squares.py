from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import linear_model as sk
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from support import shared

import nearkin as nk
from nearkin.linear import _least_squares


def problem(rows, width, seed=0, fill=1.0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, width)) + 1) * (rng.random((rows, width)) < fill)
    return X, X[:, :3].sum(axis=1) + rng.normal(size=rows), rng.integers(1, 4, rows).astype(float)


def exact_ridge(X, y, alpha):
    """The intercept and coefficients, from the normal equations in rational arithmetic."""
    A = np.array([[Fraction(1), *map(Fraction, row)] for row in X])
    system = np.column_stack([A.T @ A, A.T @ np.array([*map(Fraction, y)])])
    size = len(system)
    system[range(1, size), range(1, size)] += Fraction(alpha)
    for i in range(size):
        system[i] /= system[i, i]
        for j in set(range(size)) - {i}:
            system[j] -= system[j, i] * system[i]
    return system[:, -1].astype(float)


def test_prostate_table():
    frame = pl.read_csv(shared("tables/prostate.csv"))
    X = frame.drop("lpsa", "train").select((pl.all() - pl.all().mean()) / pl.all().std())
    train, y = frame["train"] == "T", frame["lpsa"]
    model = nk.LinearRegression().fit(X.filter(train), y.filter(train))
    assert round(model.intercept_, 3) == 2.465
    assert model.coef_.round(3).tolist() == [0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
    assert round(np.mean((model.predict(X.filter(~train)) - y.filter(~train).to_numpy()) ** 2), 3) == 0.521


def test_vowel_table_by_regression_on_indicators():
    parts = [nk.read(shared(f"tables/vowel-{part}.csv"), "y") for part in ("train", "test")]
    classes, codes = np.unique(parts[0][1], return_inverse=True)
    model = nk.LinearRegression().fit(parts[0][0], np.eye(11)[codes])
    assert [round(np.mean(classes[model.predict(X).argmax(axis=1)] != y), 2) for X, y in parts] == [
        0.48,
        0.67,
    ]


def test_leave_one_out_predictions_of_a_line_are_exact():
    x = np.arange(8.0)
    assert_allclose(cross_val_predict(nk.LinearRegression(), x[:, None], x, cv=LeaveOneOut()), x, atol=1e-13)


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
@pytest.mark.parametrize("shape", [(60, 5), (20, 50), (900, 40), (60, 500)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_agrees_with_scikit_learn(shape, intercept, form):
    X, y, weights = problem(*shape, fill=0.3)
    X *= np.linspace(1, 20, shape[1])
    Y = np.column_stack([y, y**2])
    for name, params in [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 3.0}),
        ("Ridge", {"alpha": np.array([0.1, 50])}),
    ]:
        ours = getattr(nk, name)(fit_intercept=intercept, **params).fit(form(X), Y, weights)
        theirs = getattr(sk, name)(fit_intercept=intercept, **params).fit(X, Y, weights)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)
        if name == "LinearRegression":
            assert ours.rank_ == theirs.rank_
            assert_allclose(ours.singular_, theirs.singular_, atol=1e-9)


@given(
    st.integers(0, 10_000),
    st.sampled_from([1, 2, 7, 30]),
    st.sampled_from([1, 1e-3, 1e-6, 0]),
    st.sampled_from([0, 3]),
    st.booleans(),
)
def test_wide_rows_give_the_shortest_solution(seed, rows, noise, decades, intercept):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3)) @ random.normal(size=(3, 200)) + noise * random.normal(size=(rows, 200))
    X, y = X * 10 ** random.uniform(-decades, decades, 200), random.normal(size=rows)
    with pytest.warns(nk.NearkinWarning, match="not determined"):
        model = nk.LinearRegression(fit_intercept=intercept).fit(X, y)
    centred = X - intercept * X.mean(axis=0)
    expected, _, rank, singular = np.linalg.lstsq(centred, y - intercept * y.mean(), rcond=1e-13)
    assert model.rank_ == rank
    assert_allclose(model.coef_, expected, atol=1e-6 * np.abs(expected).max())
    assert_allclose(model.singular_, singular, atol=1e-11 * singular.max())


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso"])
@pytest.mark.parametrize("shape", [(20,), (20, 1), (20, 2)])
def test_shapes_are_scikit_learns(name, shape):
    X, y = problem(20, 3)[0], np.random.default_rng(0).normal(size=shape)
    ours, theirs = (getattr(library, name)().fit(X, y) for library in (nk, sk))
    for read in (lambda m: m.coef_, lambda m: m.intercept_, lambda m: m.predict(X)):
        assert np.shape(read(ours)) == np.shape(read(theirs))


def test_positive_coefficients():
    X, y, weights = problem(80, 12)
    for ours, theirs in [
        (nk.LinearRegression(positive=True), sk.LinearRegression(positive=True)),
        (nk.Ridge(5, positive=True), sk.Ridge(5, positive=True, tol=1e-12)),
    ]:
        assert_allclose(ours.fit(X, y, weights).coef_, theirs.fit(X, y, weights).coef_, atol=1e-5)
        assert ours.coef_.min() == 0


def test_standard_errors_and_intervals():
    X, y, _ = problem(15, 1)
    line, table = stats.linregress(X[:, 0], y), nk.LinearRegression().fit(X, y).coefficients(level=0.9)
    assert_allclose(table["std_error"], [line.intercept_stderr, line.stderr])
    assert_allclose(table["p_value"][1], line.pvalue)
    assert_allclose(table["high"][1], line.slope + stats.t.ppf(0.95, 13) * line.stderr)
    assert nk.Ridge().fit(X, y).coefficients().columns == ["term", "coefficient"]


@pytest.mark.parametrize("intercept", [True, False])
def test_standard_errors_of_a_weighted_polynomial(intercept):
    X, y, weights = problem(30, 1)
    powers = np.repeat(X ** np.arange(1 - intercept, 4), weights.astype(int), axis=0)
    _, [squares], *_ = np.linalg.lstsq(powers, np.repeat(y, weights.astype(int)))
    variances = np.linalg.inv(powers.T @ powers).diagonal() * squares / (len(powers) - powers.shape[1])
    model = nk.LinearRegression(basis=3, fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.coefficients()["std_error"].drop_nulls(), np.sqrt(variances))


def test_collinear_columns_are_named_and_share_the_effect():
    X, y, _ = problem(40, 2)
    frame = pl.DataFrame({"metres": X[:, 0], "age": X[:, 1] * 1e-9, "twice": 2 * X[:, 0]})
    with pytest.warns(
        nk.NearkinWarning, match="of 'metres', 'twice' are not determined, since they are coll"
    ):
        model = nk.LinearRegression().fit(frame, y)
    plain = nk.LinearRegression().fit(X, y)
    assert_allclose(model.coef_, [plain.coef_[0] / 5, plain.coef_[1] * 1e9, plain.coef_[0] * 2 / 5])
    errors = model.coefficients()["std_error"]
    assert errors.is_null().to_list() == [True, True, False, True]
    assert_allclose(errors[2], plain.coefficients()["std_error"][2] * 1e9)


def test_rounding_in_a_large_offset_is_not_taken_for_information():
    X, y, _ = problem(40, 1)
    with pytest.warns(nk.NearkinWarning, match="collinear"):
        assert nk.LinearRegression().fit(np.hstack([X, X + 1.7e9]), y).rank_ == 1


def test_a_constant_column_gets_zero():
    with pytest.warns(nk.NearkinWarning, match="'x0' are not determined, since these never vary"):
        model = nk.LinearRegression().fit([[0.1, 0], [0.1, 1], [0.1, 2]], [1, 3, 5])
    assert model.coef_[0] == 0
    assert_allclose([model.intercept_, model.coef_[1]], [1, 2])


@pytest.mark.parametrize(("rows", "alpha"), [(30, 0), (30, 1), (30, 1e-6), (5, 1)])
def test_badly_scaled_columns_against_exact_arithmetic(rows, alpha):
    X, y, _ = problem(rows, 7)
    X[:, 3] = X[:, 2] + 1e-6 * X[:, 3]
    X = X * [1e12, 1e-6, 1e5, 1e5, 1, 1, 1] + [0, 0, 0, 0, 1.7e9, 0, 0]
    model = nk.Ridge(alpha).fit(X, y)
    assert_allclose([model.intercept_, *model.coef_], exact_ridge(X, y, alpha), rtol=1e-5)


@pytest.mark.parametrize("model", [nk.LinearRegression(basis=9), nk.Ridge(basis=9)], ids=repr)
def test_degree_nine_on_raw_mileage(model):
    rng = np.random.default_rng(0)
    mileage = rng.integers(0, 200_000, 40)
    price = 20_000 * np.exp(-mileage / 80_000) + rng.normal(0, 500, 40)
    powers = [[int(miles) ** power for power in range(1, 10)] for miles in mileage]
    model.fit(mileage[:, None], price)
    exact = exact_ridge(powers, price, getattr(model, "alpha", 0))
    assert_allclose([model.intercept_, *model.coef_], exact, rtol=1e-6)


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_extreme_sizes(size):
    X, y, _ = problem(20, 3)
    plain, model = nk.LinearRegression().fit(X, y), nk.LinearRegression().fit(X * size, y * size)
    assert_allclose(model.coef_, plain.coef_)
    assert_allclose(model.coefficients()["std_error"][1:], plain.coefficients()["std_error"][1:])


@pytest.mark.parametrize("shape", [(25, 4), (12, 30)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("stretch", [1, 1e7])
def test_leave_one_out_equals_refits(shape, intercept, stretch):
    X, y, weights = problem(*shape)
    X[:, 0] *= stretch
    alphas = [1e-2, 1, 1e3, 1e14]

    def refitted(alpha):
        model, others = nk.Ridge(alpha, fit_intercept=intercept), ~np.eye(len(y), dtype=bool)
        predictions = [model.fit(X, y, weights * kept).predict(X[~kept])[0] for kept in others]
        return np.average((predictions - y) ** 2, weights=weights)

    errors = nk.Ridge(fit_intercept=intercept).leave_one_out(X, y, alphas, weights)
    assert_allclose(errors, [*map(refitted, alphas)], rtol=1e-7)


@pytest.mark.parametrize("shape", [(800, 40), (50, 600)])
def test_leave_one_out_on_sparse_rows_agrees_with_ridge_cv(shape):
    X, y, _ = problem(*shape, fill=0.1)
    alphas = np.logspace(-2, 3, 6)
    expected = sk.RidgeCV(alphas, store_cv_results=True).fit(X, y).cv_results_.mean(axis=0)
    assert_allclose(nk.Ridge().leave_one_out(sparse.csr_matrix(X), y, alphas), expected, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
@pytest.mark.parametrize("shape", [(600, 60), (60, 600)])
@pytest.mark.parametrize("alpha", [0, 2.0])
def test_iteration_on_large_sparse_rows_agrees_with_factorising(shape, alpha, monkeypatch):
    X, y, weights = problem(*shape, fill=0.1)
    X[:, 0] += 1e6 * bool(alpha)
    expected = nk.Ridge(alpha).fit(X, y, weights)
    monkeypatch.setattr(_least_squares, "can_factorise", lambda Z: False)
    model = nk.Ridge(alpha).fit(sparse.csr_matrix(X), y, weights)
    assert model.n_iter_[0] > 1
    assert_allclose(model.coef_, expected.coef_, atol=1e-8)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-7)
