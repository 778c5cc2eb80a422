import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import linear_model as sk
from sklearn.datasets import load_digits, load_iris
from sklearn.multiclass import OneVsRestClassifier
from support import shared, sklearn_is_before

import nearkin as nk
from nearkin.linear import _likelihood, _newton, _proximal, fit_with_offset


def problem(rows, width, classes, seed=0, fill=1.0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, width)) + 0.5) * (rng.random((rows, width)) < fill)
    y = (X[:, :5] @ rng.normal(size=(min(width, 5), classes)) + rng.gumbel(size=(rows, classes))).argmax(
        axis=1
    )
    y[:classes] = range(classes)
    return X, y, rng.integers(1, 4, rows).astype(float)


def objective(model, X, y, weights):
    loss = -weights @ model.predict_log_proba(X)[np.arange(len(y)), y]
    size, squares = np.abs(model.coef_).sum(), np.square(model.coef_).sum()
    l1_ratio = model.l1_ratio or 0
    return loss + (l1_ratio * size + (1 - l1_ratio) * squares / 2) / model.C


def worst_violation(model, X, y, weights, offset=0):
    """Of the optimality conditions, for the mean loss and columns of unit spread."""
    scores = model.decision_function(X).reshape(len(y), -1) + offset
    if scores.shape[1] == 1:
        residuals = y[:, None] - special.expit(scores)
    else:
        residuals = np.eye(scores.shape[1])[y] - special.softmax(scores, axis=1)
    residuals *= weights[:, None] / weights.sum()
    coef, strength = model.coef_.T, 1 / model.C / weights.sum()
    pull, l1 = (
        (X - X.mean(axis=0)).T @ residuals - strength * (1 - model.l1_ratio) * coef,
        strength * model.l1_ratio,
    )
    violations = np.where(coef == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(coef)))
    return max((violations / (X.std(axis=0)[:, None] + 1e-9)).max(), np.abs(residuals.sum(axis=0)).max())


def test_south_african_heart_table():
    X, y = nk.read(shared("tables/saheart.csv"), "chd")
    columns = ["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]
    table = nk.LogisticRegression(C=np.inf).fit(X.select(columns), y).coefficients().drop_nulls("std_error")
    assert table["term"][4] == "famhist = Present"
    assert table["coefficient"].round(3).to_list() == [-4.13, 0.006, 0.08, 0.185, 0.939, -0.035, 0.001, 0.043]
    assert table["std_error"].round(3).to_list() == [0.964, 0.006, 0.026, 0.057, 0.225, 0.029, 0.004, 0.01]


def test_vowel_table():
    parts = [nk.read(shared(f"tables/vowel-{part}.csv"), "y") for part in ("train", "test")]
    with warnings.catch_warnings(action="error"):
        model = nk.LogisticRegression(penalty=None).fit(*parts[0])
    assert [round(1 - model.score(*part), 3) for part in parts] == [0.223, 0.513]


def test_odds_ratio_of_a_two_by_two_table():
    model = nk.LogisticRegression(penalty=None).fit(
        [["a"], ["a"], ["b"], ["b"]], [0, 1, 0, 1], [30, 10, 15, 20]
    )
    row, error = model.coefficients().row(2, named=True), np.sqrt(1 / 30 + 1 / 10 + 1 / 15 + 1 / 20)
    assert_allclose([row["odds_ratio"], row["std_error"]], [4, error])
    assert_allclose([row["odds_low"], row["odds_high"]], 4 * np.exp(np.array([-1, 1]) * 1.959964 * error))


def test_softmax_standard_errors_come_from_the_pseudoinverse():
    X, y, weights = problem(200, 2, 3)
    model = nk.LogisticRegression(C=np.inf).fit(X, y, weights)
    rows = np.column_stack([np.ones(200), X])
    hessian = sum(
        weight * np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))
        for weight, p, x in zip(weights, model.predict_proba(X), rows)
    )
    assert_allclose(model.coefficients()["std_error"], np.sqrt(np.linalg.pinv(hessian, 1e-10).diagonal()))


@pytest.mark.parametrize("step", [1, 1000, 1e9, 1e90])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_timestamps(step, l1_ratio):
    X, y = 1.7e9 + step * np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 1]
    with warnings.catch_warnings(action="error"):
        assert nk.LogisticRegression(l1_ratio=l1_ratio).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("shape", [(150, 6), (40, 120), (700, 40)])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "params", [{}, {"C": 50, "fit_intercept": False}, {"class_weight": "balanced"}], ids=str
)
def test_agrees_with_scikit_learn(shape, classes, form, params):
    if "class_weight" in params and sklearn_is_before("1.7"):
        pytest.skip("this scikit-learn balances the classes by their rows, and not by their weights")
    X, y, weights = problem(*shape, classes, fill=0.4)
    ours = nk.LogisticRegression(**params).fit(form(X), y, weights)
    theirs = sk.LogisticRegression(solver="newton-cg", tol=1e-11, **params).fit(X, y, weights)
    assert_allclose(objective(ours, X, y, weights), objective(theirs, X, y, weights), rtol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_l1_agrees_with_scikit_learn(classes, l1_ratio):
    X, y, _ = problem(100, 12, classes)
    params = {"C": 0.2, "l1_ratio": l1_ratio} | (
        {"penalty": "elasticnet"} if sklearn_is_before("1.8") else {}
    )
    ours = nk.LogisticRegression(**params).fit(X, y)
    theirs = sk.LogisticRegression(solver="saga", tol=1e-11, max_iter=20_000, random_state=0, **params).fit(
        X, y
    )
    assert_allclose(objective(ours, X, y, np.ones(100)), objective(theirs, X, y, np.ones(100)), rtol=1e-8)
    assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert (ours.coef_ == 0).any()


@given(
    st.integers(0, 10_000),
    st.sampled_from([4, 25, 120]),
    st.sampled_from([1, 5, 30]),
    st.sampled_from([2, 4]),
    st.sampled_from([1e-3, 1, 1e3]),
    st.sampled_from([0, 0.5, 1]),
)
def test_optimality_on_raw_and_repeated_columns(seed, rows, width, classes, C, l1_ratio):
    X, y, weights = problem(rows, width, classes, seed)
    X *= 10.0 ** np.random.default_rng(seed).integers(-2, 6, width)
    X = np.hstack([X, X[:, :1], 1e5 + X[:, :1] / X[:, 0].std()])
    with warnings.catch_warnings(action="error"):
        model = nk.LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y, weights)
    assert worst_violation(model, X, y, weights) < 1e-6


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("fill", [0.1, 1])
def test_methods_for_wide_data_reach_the_minimum(classes, l1_ratio, fill, monkeypatch):
    for module, name in [
        (_newton, "MAX_GRAM_SIZE"),
        (_proximal, "MAX_GRAM_SIZE"),
        (_proximal, "_MAX_SPARSE_GRAM_SIZE"),
    ]:
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(_newton, "_MAX_BLOCK_CELLS", 0)
    X, y, weights = problem(400, 60, classes, fill=fill)
    model = nk.LogisticRegression(l1_ratio=l1_ratio).fit(X, y, weights)
    assert worst_violation(model, X, y, weights) < 1e-6


def test_threads_change_nothing_and_single_precision_costs_no_accuracy(monkeypatch):
    X, y = load_digits(return_X_y=True)
    X, y = np.vstack([X, X[:, ::-1]]) + 1, np.tile(y, 2)
    precisions, times = set(), _likelihood._RowChunk.hessian_times
    monkeypatch.setattr(_likelihood, "_NANOSECONDS_PER_CHUNK", 100_000)
    monkeypatch.setattr(
        _likelihood._RowChunk,
        "hessian_times",
        lambda piece, v: precisions.add(v.dtype.name) or times(piece, v),
    )
    one, three = (nk.LogisticRegression(C=0.1, n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    assert "float32" in precisions
    assert np.array_equal(one.coef_, three.coef_)
    assert worst_violation(one, X, y, np.ones(len(y))) < 1e-6


def test_raw_powers_with_a_weak_penalty_reach_the_unpenalised_fit():
    rng = np.random.default_rng(0)
    X = rng.uniform(1e5, 3e5, (400, 1))
    y = (rng.random(400) < special.expit(np.sin(X[:, 0] / 2e4))).astype(int)
    fits = [nk.LogisticRegression(C=C, basis=8).fit(X, y).predict_proba(X) for C in (1e6, np.inf)]
    assert_allclose(*fits, atol=1e-5)


def test_quadratic_boundary():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    inside = np.hypot(*X.T) < 0.7
    assert (
        nk.LogisticRegression(C=1e4, basis=2, scale="zscore").fit(X + 500, inside).score(X + 500, inside) == 1
    )


def test_one_against_all():
    X, y, _ = problem(120, 4, 3)
    ours = nk.LogisticRegression(multiclass="ovr").fit(X, y)
    theirs = OneVsRestClassifier(sk.LogisticRegression(solver="newton-cholesky", tol=1e-12)).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-7)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0], [1], [2], [3]], [0, 0, 1, 1]),
        ([[0], [1], [1], [3]], [0, 0, 1, 1]),
        ([["a"], ["a"], ["b"], ["b"], ["c"]], [0, 1, 0, 1, 1]),
        load_iris(return_X_y=True),
    ],
)
def test_separable_classes_are_reported(X, y):
    with pytest.warns(nk.NearkinWarning, match="separable.*C=1.0"):
        model = nk.LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert model.coefficients()["std_error"].is_null().all()


@pytest.mark.parametrize("outlier", [5, 1e3, 1e7])
def test_an_outlier_is_not_taken_for_separation(outlier):
    X, y = np.array([[0], [1], [2], [3], [4], [outlier]]), np.array([0, 0, 1, 0, 1, 1])
    with warnings.catch_warnings(action="error"):
        model = nk.LogisticRegression(C=np.inf).fit(X, y)
    assert abs((y - model.predict_proba(X)[:, 1]) @ X[:, 0]) < 1e-6


def test_collinear_columns_without_a_penalty():
    X, y, _ = problem(200, 2, 2)
    with pytest.warns(nk.NearkinWarning, match="'x0', 'x2' are not determined"):
        model = nk.LogisticRegression(C=np.inf).fit(X[:, [0, 1, 0]], y)
    plain = nk.LogisticRegression(C=np.inf).fit(X, y)
    assert_allclose(model.coef_[0], plain.coef_[0, [0, 1, 0]] * [0.5, 1, 0.5])
    assert_allclose(model.coefficients()["std_error"][2], plain.coefficients()["std_error"][2])


def test_penalty_names():
    X, y, _ = problem(80, 6, 2)
    for named, plain in [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "solver": "liblinear", "max_iter": 1}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None, "l1_ratio": 1}, {"C": np.inf}),
    ]:
        assert np.array_equal(*(nk.LogisticRegression(**params).fit(X, y).coef_ for params in (named, plain)))


def test_class_weights_are_row_weights():
    X, y, _ = problem(80, 3, 3)
    weighted = nk.LogisticRegression(class_weight={"1": 5, 2: 0.5}).fit(X, y)
    assert_allclose(weighted.coef_, nk.LogisticRegression().fit(X, y, np.array([1, 5, 0.5])[y]).coef_)
    with pytest.raises(nk.NearkinError, match="class_weight names '7'"):
        nk.LogisticRegression(class_weight={7: 2}).fit(X, y)


@pytest.mark.parametrize("multiclass", ["softmax", "ovr"])
def test_a_class_without_weight_keeps_its_column(multiclass):
    X, y, _ = problem(90, 3, 4)
    model = nk.LogisticRegression(multiclass=multiclass)
    probabilities = model.fit(X, y, y != 1).predict_proba(X)
    assert not probabilities[:, 1].any()
    assert_allclose(probabilities[:, [0, 2, 3]], model.fit(X[y != 1], y[y != 1]).predict_proba(X))


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (3, 0), (3, 1)])
def test_an_offset_is_added_to_the_training_scores(classes, l1_ratio):
    X, y, weights = problem(90, 4, classes)
    weights[7] = 0
    offset = 3 * np.random.default_rng(1).normal(size=(90, classes if classes > 2 else 1))
    model = fit_with_offset(nk.LogisticRegression(l1_ratio=l1_ratio), X, y, weights, offset)
    assert worst_violation(model, X, y, weights, offset) < 1e-8


def test_log_probabilities_stay_finite_far_away():
    model = nk.LogisticRegression().fit([[0], [1]], ["no", "yes"])
    assert_allclose(model.predict_log_proba([[1e6]])[0], [-model.decision_function([[1e6]])[0], 0])
