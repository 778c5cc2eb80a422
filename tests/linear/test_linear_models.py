"""What all the linear models share: columns of any kind, bases, sweeps, explanations, text and files."""

import re
import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as sk
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import nearkin as nk
from nearkin.data import export_state, restore_state
from nearkin.data._encoding import learn_table

MODELS = [
    nk.LinearRegression(),
    nk.LinearRegression(basis=3),
    nk.Ridge(scale="zscore", basis=["identity", "log"]),
    nk.Lasso(0.05, scale="range"),
    nk.ElasticNet(0.05, scale="zscore", basis=2),
    nk.LogisticRegression(scale="zscore"),
    nk.LogisticRegression(multiclass="ovr", l1_ratio=1),
    nk.LogisticRegression(C=np.inf),
]
each_model = pytest.mark.parametrize("model", MODELS)


def houses(model, rows=150):
    rng = np.random.default_rng(0)
    area, age, town = rng.uniform(40, 200, rows), rng.uniform(1, 9, rows), rng.integers(0, 3, rows)
    price = area / 50 - age / 4 + town / 2 + 2 * rng.normal(size=rows)
    age[::7] = np.nan
    frame = pl.DataFrame({"area": area, "age": age, "town": np.array(["Ely", "Hull", "York"])[town]})
    grades = np.array(["low", "mid", "high"])[np.digitize(price, [1, 3])]
    return frame.fill_nan(None), grades if is_classifier(model) else price


def scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


@each_model
def test_weights_are_copies(model):
    X, y = houses(model)
    counts = np.arange(len(y)) % 3
    rows = np.repeat(np.arange(len(y)), counts)
    weighted, repeated = clone(model).fit(X, y, counts), clone(model).fit(X[rows], y[rows])
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-7)


@each_model
def test_explanations_add_up_in_the_users_columns(model):
    X, y = houses(model)
    model = clone(model).fit(X, y)
    for row in (0, 1):
        explanation = model.explain(X, row)
        assert_allclose(explanation.base + sum(explanation.parts.values()), explanation.score)
        assert_allclose(explanation.score, np.max(scores(model, X)[row]))
        assert explanation.prediction == pytest.approx(model.predict(X)[row])
        assert {"area"} <= set(explanation.parts) <= {"area", "age", "town", "area * age"}


def test_explaining_two_classes_and_sparse_rows():
    X = sparse.csr_matrix([[1, 0, 0], [0, 2, 0], [0, 0, 3.0]])
    model = nk.LogisticRegression().fit(X, ["a", "b", "a"])
    explanation = model.explain(X, 2)
    assert (explanation.meaning, list(explanation.parts)) == ("log odds of 'a'", ["x2"])
    assert_allclose(explanation.base + explanation.parts["x2"], -model.decision_function(X)[2])


@each_model
def test_sweeps_equal_refits(model):
    X, y = houses(model)
    table, weights = learn_table(X), 1.0 + np.arange(100) % 2
    train, test = table.take(np.arange(100)), table.take(np.arange(100, 150))
    candidates = [*model.default_grid(train, y[:100])[::-2], {"fit_intercept": False}]
    if hasattr(model, model._STRENGTH):
        candidates += [{"C": np.inf} if is_classifier(model) else {"alpha": 0}]
    method = "predict_proba" if is_classifier(model) else "predict"
    for candidate, answer in zip(candidates, model.sweep(candidates, train, y[:100], weights, test, method)):
        refit = model.with_params(candidate).fit(train, y[:100], weights)
        assert_allclose(answer, getattr(refit, method)(test), atol=1e-6)


@pytest.mark.parametrize("model", MODELS[2:7])
def test_grids_start_with_the_simplest_model(model):
    X, y = houses(model)
    grid = model.default_grid(learn_table(X), y)
    first, last = (np.std(scores(model.with_params(grid[i]).fit(X, y), X), axis=0).max() for i in (0, -1))
    assert first < 0.2 * last


@each_model
def test_model_files(model, tmp_path):
    X, y = houses(model)
    model = clone(model).fit(X, y)
    nk.save(model, tmp_path / "model.nk")
    loaded = nk.load(tmp_path / "model.nk")
    assert np.array_equal(scores(loaded, X), scores(model, X))
    assert str(loaded) == str(model)
    assert loaded.coefficients().equals(model.coefficients())


@each_model
def test_a_damaged_state_is_refused(model):
    state = export_state(clone(model).fit(*houses(model)))
    for part, key in [("solution", "coefficients"), ("terms", "mean")]:
        with pytest.raises(ValueError, match=r"do not fit|has \d+ coefficients, not"):
            restore_state(clone(model), state | {part: state[part] | {key: state[part][key][1:]}})


@each_model
def test_columns_and_categories_in_any_order(model):
    X, y = houses(model)
    model = clone(model).fit(X, y)
    assert_allclose(scores(model, X.select("town", "age", "area").reverse())[::-1], scores(model, X))


@each_model
def test_an_unseen_category_counts_as_the_training_mix(model):
    X, y = houses(model)
    model = clone(model).fit(X, y)
    with pytest.warns(nk.NearkinWarning, match="'town'.*'Bath' \\(1 row\\)") as caught:
        unseen = scores(model, X[1].with_columns(town=pl.lit("Bath")))[0]
    assert len(caught) == 1
    assert_allclose(unseen, scores(model, X.with_columns(area=X[1, "area"], age=X[1, "age"])).mean(axis=0))


def test_a_category_of_the_schema_that_no_training_row_has():
    X, y = houses(MODELS[0])
    rows = np.flatnonzero(X["town"] != "Ely")
    model = nk.LinearRegression().fit(learn_table(X).take(rows), y[rows])
    assert model.terms_.tolist() == ["area", "age", "age is missing", "town = Hull", "town = York"]
    assert_allclose(model.coef_, nk.LinearRegression().fit(X[rows], y[rows]).coef_)
    assert str(model).endswith("reference categories: 'town = Hull'")


@pytest.mark.parametrize(("scale", "scaler"), [("zscore", StandardScaler()), ("range", MinMaxScaler())])
@pytest.mark.parametrize("degree", [1, 3])
def test_scaling_and_polynomials_equal_the_pipeline(scale, scaler, degree):
    X, y = houses(MODELS[0])
    X = X.select("area", pl.col("age").fill_null(3)).to_numpy()
    powers = PolynomialFeatures(degree, include_bias=False)
    model = nk.Ridge(2, scale=scale, basis=degree).fit(X, y)
    assert_allclose(model.predict(X), make_pipeline(scaler, powers, sk.Ridge(2)).fit(X, y).predict(X))
    assert_allclose(model.predict(X), powers.fit_transform(X) @ model.coef_ + model.intercept_)
    assert [term.replace(" * ", " ") for term in model.terms_] == powers.get_feature_names_out().tolist()


def test_a_list_of_functions():
    x = np.linspace(1, 5, 20)
    X = pl.DataFrame({"t": x})
    model = nk.LinearRegression(basis=[np.sin, "log", lambda X: X[:, 0] > 3]).fit(X, 2 * np.sin(x) + (x > 3))
    assert model.terms_.tolist() == ["sin(t)", "log(t)", "f3"]
    assert_allclose(model.coef_, [2, 0, 1], atol=1e-12)
    with pytest.raises(nk.NearkinError, match="'log\\(t\\)' is nan in row 1"):
        model.predict([[1], [-1]])


@pytest.mark.parametrize(
    ("start", "span", "degree"), [(0, 2e5, 9), (1.7e9, 50, 1), (2000, 20, 3), (2000, 20, 9)]
)
def test_the_printed_formula_gives_the_predictions(start, span, degree):
    rng = np.random.default_rng(0)
    along = rng.random(40)
    x, y = start + span * along, np.exp(-2 * along) + rng.normal(0, 0.05, 40)
    model = nk.LinearRegression(basis=degree).fit(pl.DataFrame({"x": x}), y)
    text = str(model).replace("^", "**").replace("x'", "z")
    body, _, definition = text.partition("where z =")
    formula = " ".join(re.split("   ", line.strip())[0] for line in body.splitlines()[2:])
    names = {"x": x, "z": eval(definition or "0", {"x": x})}
    assert_allclose(eval(formula, names), model.predict(x[:, None]), atol=0.01 * y.std())


def test_long_models_are_cut_and_names_stay_text():
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(90, 70))).rename({"column_0": "a\x1b[2J\nb"})
    lines = str(nk.Ridge().fit(X, X[:, 0])).splitlines()
    assert lines[-1] == "  + 10 smaller terms"
    assert lines[3].endswith(r"* a\x1b[2J\nb")


def test_many_categories_beside_a_timestamp():
    rng = np.random.default_rng(0)
    codes, time = np.arange(1500) % 300, 1.7e9 + rng.normal(size=1500)
    y = time - 1.7e9 + codes % 2 + rng.normal(size=1500)
    X, marks = pl.DataFrame({"time": time, "zip": codes}), np.column_stack([time - 1.7e9, np.eye(300)[codes]])
    for model, target in [(nk.Ridge(), y), (nk.Lasso(1e-3), y), (nk.LogisticRegression(), y > 0)]:
        expected = scores(model.fit(marks, target), marks)
        assert_allclose(
            scores(model.set_params(kinds={"zip": "category"}).fit(X, target), X), expected, atol=1e-5
        )


@pytest.mark.parametrize(
    "model",
    [nk.Ridge(), nk.Lasso(1e-4), nk.LogisticRegression(), nk.LogisticRegression(l1_ratio=1)],
)
def test_sparse_rows_are_not_made_dense(model):
    rng = np.random.default_rng(0)
    X = sparse.random_array((10_000, 10_000), density=1e-3, format="csr", rng=rng)
    y = X @ rng.normal(size=10_000)
    y = y > 0 if is_classifier(model) else y
    model.fit(X[:500], y[:500])  # compiles
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert model.score(X, y) > 0.6


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nk.Ridge(-1), "alpha must be"),
        (nk.Ridge([1, 2]), "one alpha, or one for each"),
        (nk.Lasso(np.inf), "alpha must be a finite"),
        (nk.ElasticNet(l1_ratio=2), "l1_ratio must be"),
        (nk.Ridge(basis=-1), "basis must be a degree"),
        (nk.Ridge(basis=["lg"]), "did you mean 'log'"),
        (nk.Ridge(basis=30), "more than 50,000 terms"),
        (nk.Ridge(basis=[lambda X: X[0, :2]]), "one value or one row of values for each"),
        (nk.Ridge(scale=True), "scale must be"),
        (nk.Ridge(fit_intercept="no"), "True or False"),
        (nk.LogisticRegression(C=0), "C must be"),
        (nk.LogisticRegression(multiclass="ovo"), "did you mean 'ovr'"),
        (nk.LogisticRegression(penalty="lasso"), "unknown penalty"),
        (nk.LogisticRegression(class_weight={0: 0}), "only one class"),
    ],
)
def test_mistakes(model, message):
    with pytest.raises(nk.NearkinError, match=message):
        model.fit(np.eye(6), [0, 1] * 3)


def test_text_is_left_out_or_refused():
    notes = [f"note {i}" for i in range(12)]
    with pytest.warns(nk.NearkinWarning, match="left out 'note'"):
        model = nk.Ridge().fit(pl.DataFrame({"note": notes, "x": range(12)}), range(12))
    assert model.predict(pl.DataFrame({"x": [5.5]})) == pytest.approx(5.5)
    with pytest.raises(nk.NearkinError, match="needs numbers, dates or categories"):
        nk.Ridge().fit(notes, range(12))
