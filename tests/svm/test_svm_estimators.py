import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import svm as sk
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes, load_digits, load_iris, make_classification
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier

import nearkin as nk
from nearkin import kernels as K
from nearkin.data import agreeing_with, export_state, restore_state
from nearkin.data._encoding import learn_table
from nearkin.data._learner import Learner
from nearkin.svm._probability import couple

IRIS, SPECIES = load_iris(return_X_y=True)
PATIENTS, PROGRESS = load_diabetes(return_X_y=True)
WORDS, SHAPES = ["cat", "cart", "car", "dog", "dig", "dug"], ["c", "c", "c", "d", "d", "d"]


def shared_letters(a, b):
    return len(set(a) & set(b))


def people(rows=120, seed=0):
    random = np.random.default_rng(seed)
    age, income = random.normal(40, 10, rows), random.normal(3e4, 1e4, rows)
    job = random.choice(["cook", "nurse", "smith"], rows)
    score = (age - 40) / 10 + 2 * (job == "cook") + random.normal(0, 0.5, rows)
    age[::9] = np.nan
    frame = pl.DataFrame({"age": age, "job": [None, *job[1:]], "income": income})
    return frame, np.array(["low", "mid", "top"])[np.digitize(score, [0, 1.3])], score


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_same_classifier_as_scikit_learn(kernel, classes):
    X, y = make_classification(200, 12, n_informative=9, n_classes=classes, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    settings = {
        "kernel": kernel,
        "tol": 1e-8,
        "class_weight": "balanced",
        "gamma": 0.002 if kernel == "sigmoid" else "scale",
    }
    ours, theirs = nk.SVC(**settings).fit(X + 1, y, weights), sk.SVC(**settings).fit(X + 1, y, weights)
    for name in ["support_", "n_support_", "support_vectors_", "class_weight_", "dual_coef_", "intercept_"]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3, err_msg=name)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    if kernel == "linear":
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    for change in [{}, {"break_ties": True}, {"break_ties": False, "decision_function_shape": "ovo"}]:
        ours.set_params(**change), theirs.set_params(**change)
        np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("settings", [{}, {"cache_size": 0.2}, {"kernel": "poly"}])
def test_many_classes_at_the_usual_tolerance(settings):
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        kind(decision_function_shape="ovo", **settings).fit(X[:700, 1:], y[:700]) for kind in (nk.SVC, sk.SVC)
    )
    np.testing.assert_allclose(
        ours.decision_function(X[:, 1:]), theirs.decision_function(X[:, 1:]), atol=5e-3
    )


def test_one_against_the_rest():
    ours = nk.SVC(multiclass="ovr", tol=1e-6).fit(IRIS, SPECIES)
    theirs = OneVsRestClassifier(sk.SVC(tol=1e-6)).fit(IRIS, SPECIES)
    np.testing.assert_allclose(ours.decision_function(IRIS), theirs.decision_function(IRIS), atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_same_regression_as_scikit_learn(kernel):
    settings = {"kernel": kernel, "C": 30, "epsilon": 5, "tol": 1e-6}
    ours, theirs = (kind(**settings).fit(PATIENTS, PROGRESS) for kind in (nk.SVR, sk.SVR))
    for name in ["support_", "n_support_", "dual_coef_", "intercept_"]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-2, err_msg=name)
    np.testing.assert_allclose(ours.predict(PATIENTS), theirs.predict(PATIENTS), atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", K.RBF() + K.Linear()])
def test_a_tube_that_holds_every_row(kernel):
    model = nk.SVR(kernel=kernel, epsilon=10).fit([[0], [1], [2]], [1, 2, 5])
    assert (model.predict([[9]]).item(), model.intercept_.item(), len(model.support_)) == (3, 3, 0)
    assert "0 support vectors" in str(model)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("cache_size", [2000, 0.05])
def test_the_same_kernel_ridge_as_scikit_learn(kernel, cache_size):
    target, weights = np.column_stack([PROGRESS, np.log(PROGRESS)]), np.arange(len(PROGRESS)) % 3
    ours = nk.KernelRidge([0.5, 0.1], kernel=kernel, cache_size=cache_size).fit(PATIENTS, target, weights)
    theirs = KernelRidge([0.5, 0.1], kernel=kernel).fit(PATIENTS, target, weights)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)
    np.testing.assert_allclose(ours.predict(PATIENTS), theirs.predict(PATIENTS), atol=1e-4)


def test_kernel_ridge_over_several_panels(monkeypatch):
    monkeypatch.setattr("nearkin.svm._ridge_solver._PANEL", 100)
    test_the_same_kernel_ridge_as_scikit_learn("rbf", 2000)


def test_kernel_ridge_on_timestamps_and_repeated_rows():
    X = np.column_stack([1.7e9 + np.arange(50.0), np.arange(50) % 7])
    target = 1e-9 * X[:, 0] + 2 * X[:, 1]
    np.testing.assert_allclose(nk.KernelRidge(1e-6).fit(X, target).predict(X), target, atol=1e-5)
    with pytest.warns(nk.NearkinWarning, match="least squares"):
        model = nk.KernelRidge(0, kernel="rbf").fit([[0], [0], [3]], [1, 2, 7])
    np.testing.assert_allclose(model.predict([[0], [3]]), [1.5, 7])


@pytest.mark.parametrize("kind", [nk.SVC, nk.SVR, nk.KernelRidge])
def test_functions_and_matrices_are_kernels_too(kind):
    X, y, new = IRIS[::3, :3], SPECIES[::3], IRIS[1::7, :3]
    exact = {} if kind is nk.KernelRidge else {"tol": 1e-8}
    method = "decision_function" if kind is nk.SVC else "predict"
    expected = getattr(kind(kernel="linear", **exact).fit(X, y), method)(new)
    for kernel, train, test in [
        (lambda a, b: float(np.dot(a, b)), X, new),
        (np.dot, X, new),
        (lambda A, B: np.einsum("ik,jk->ij", A, B), X, new),
        ("precomputed", X @ X.T, new @ X.T),
    ]:
        np.testing.assert_allclose(
            getattr(kind(kernel=kernel, **exact).fit(train, y), method)(test), expected, atol=1e-5
        )


def test_a_function_of_strings():
    model = nk.SVC(kernel=shared_letters).fit(WORDS, SHAPES)
    assert model.predict(["tar", "god"]).tolist() == ["c", "d"]
    why = model.explain(["tar"])
    assert why.base + sum(why.parts.values()) == pytest.approx(why.score)
    assert {detail["values"]["x0"] for detail in why.details.values()} <= set(WORDS)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("C", [0.01, 1])
def test_the_predicted_class_is_the_most_probable(multiclass, C):
    random = np.random.default_rng(0)
    sets = [([[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1]), ([[0], [1], [2], [9]], [0, 0, 1, 2])]
    for X, y in [*sets, (random.uniform(0, 9, (90, 1)), random.integers(0, 5, 90))]:
        model, new = (
            nk.SVC(C=C, probability=True, multiclass=multiclass).fit(X, y),
            np.linspace(-3, 12, 61)[:, None],
        )
        chances = model.predict_proba(new)
        np.testing.assert_allclose(chances.sum(axis=1), 1)
        np.testing.assert_array_equal(chances.argmax(axis=1), model.predict(new))
        np.testing.assert_array_equal(
            model.predict(new), nk.SVC(C=C, multiclass=multiclass).fit(X, y).predict(new)
        )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_as_good_as_the_peers(classes):
    X, y = make_classification(2400, 8, n_informative=5, n_classes=classes, flip_y=0.05, random_state=1)
    ours, theirs = (
        log_loss(y[600:], kind(probability=True, random_state=0).fit(X[:600], y[:600]).predict_proba(X[600:]))
        for kind in (nk.SVC, sk.SVC)
    )
    assert ours < 1.03 * theirs


def test_coupling_and_pooling():
    np.testing.assert_allclose(couple(np.array([[5 / 8, 5 / 7, 3 / 5]]), 3), [[0.5, 0.3, 0.2]])
    pooled = agreeing_with(np.array([[0.5, 0.3, 0.2]] * 2), np.array([2, 0]))
    np.testing.assert_allclose(pooled, [[0.35, 0.3, 0.35], [0.5, 0.3, 0.2]])


def test_linear_weights_are_in_the_users_units():
    frame, _, score = people()
    model = nk.SVR(kernel="linear", scale="zscore").fit(frame, score)
    names = ["age", "age is missing", "job is missing", "job = cook", "job = nurse", "job = smith", "income"]
    assert model.coef_names_.tolist() == names
    age, job = frame["age"].to_numpy(), frame["job"].to_numpy()
    marks = [job == name for name in (None, "cook", "nurse", "smith")]
    design = np.column_stack(
        [np.nan_to_num(age, nan=np.nanmean(age)), np.isnan(age), *marks, frame["income"]]
    )
    np.testing.assert_allclose(design @ model.coef_[0] + model.intercept_, model.predict(frame))
    assert "job = cook" in str(model)
    why = model.explain(frame, 1)
    assert why.parts["age"] == pytest.approx(model.coef_[0, 0] * (age[1] - np.nanmean(age)))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_unseen_categories_and_other_orders(kernel):
    frame, labels, _ = people()
    model = nk.SVC(kernel=kernel, scale="zscore").fit(frame, labels)
    assert (
        model.score(frame.reverse().select("income", "job", "age"), labels[::-1])
        == model.score(frame, labels)
        > 0.7
    )
    strange = frame.with_columns(job=pl.lit("pilot"))
    with pytest.warns(nk.NearkinWarning, match="'pilot' \\(120 rows\\)"):
        values = model.decision_function(strange)
    listed = frame.cast({"job": pl.Enum(["smith", "pilot", "cook", "nurse"])})
    np.testing.assert_allclose(clone(model).fit(listed, labels).decision_function(strange), values, atol=1e-2)


def test_a_swamping_column_is_reported():
    frame, labels, _ = people()
    with pytest.warns(nk.NearkinWarning, match="'income' swamps"):
        nk.SVC().fit(frame, labels)


MODELS = [
    nk.SVC(scale="zscore", probability=True),
    nk.SVC(scale="range", multiclass="ovr", kernel="linear"),
    nk.SVC(kernel=K.LocalPeriodic(3).on("age") * K.RBF().on("job") + K.Linear().normalized(), scale="zscore"),
    nk.SVR(scale="zscore"),
    nk.SVR(scale="zscore", kernel="poly"),
    nk.KernelRidge(scale="zscore"),
    nk.KernelRidge(scale="zscore", kernel="rbf"),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_saving_printing_and_explaining(model, tmp_path):
    frame, labels, score = people()
    model = clone(model).fit(frame, labels if is_classifier(model) else score)
    nk.save(model, tmp_path / "model.nk")
    for copy in (nk.load(tmp_path / "model.nk"), pickle.loads(pickle.dumps(model))):
        for method in ("predict", "decision_function", "predict_proba"):
            if hasattr(model, method):
                np.testing.assert_array_equal(getattr(copy, method)(frame), getattr(model, method)(frame))
        assert str(copy) == str(model)
        assert copy.explain(frame, 3) == model.explain(frame, 3)
    for row in (0, 1):
        why = model.explain(frame, row)
        assert why.parts.keys() == set(frame.columns)
        assert why.base + sum(why.parts.values()) == pytest.approx(why.score)
        assert why.prediction == pytest.approx(model.predict(frame).tolist()[row])


def test_saving_and_explaining_sparse_and_precomputed_models(tmp_path):
    X = sparse.random(60, 500, 0.02, "csr", random_state=0)
    for kernel, rows in [("rbf", X), ("linear", X), ("precomputed", (X @ X.T).toarray())]:
        model = nk.SVC(kernel=kernel).fit(rows, np.arange(60) % 2)
        nk.save(model, tmp_path / f"{kernel}.nk")
        why = nk.load(tmp_path / f"{kernel}.nk").explain(rows, 5)
        assert why.base + sum(why.parts.values()) == pytest.approx(abs(model.decision_function(rows)[5]))


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["coefficients"].indices.fill(10**6),
        lambda state: state.update(intercept=np.zeros(7)),
        lambda state: state.update(classes=np.arange(5)),
        lambda state: state.update(unit=np.ones(9)),
        lambda state: state.update(typical=np.ones(9)),
        lambda state: state["learned"].update(mean=np.zeros(1)),
    ],
)
def test_a_damaged_state_is_refused(damage):
    state = export_state(nk.SVC().fit(IRIS, SPECIES))
    damage(state)
    with pytest.raises(ValueError, match=r"fit|ind|has \d+ "):
        restore_state(nk.SVC(), state)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_sweep_gives_what_refits_give(model):
    frame, labels, score = people()
    table, y, weights = learn_table(frame), labels if is_classifier(model) else score, 1 + np.arange(90) % 2
    candidates = [
        *model.default_grid(table, y)[::-1],
        {},
        {"kernel": K.RBF(2)},
        {"gamma": "auto", "scale": "range"},
    ]
    if hasattr(model, "tol"):
        candidates = [candidate | {"tol": 1e-7} for candidate in candidates]
    if is_classifier(model):
        model = clone(model).set_params(decision_function_shape="ovo" if model.multiclass == "ovo" else "ovr")
    split = table.take(np.arange(90)), y[:90], weights, table.take(np.arange(90, 120))
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            quick, plain = (
                model.sweep(candidates, *split, method),
                Learner.sweep(model, candidates, *split, method),
            )
            if quick[0].dtype.kind == "f":
                np.testing.assert_allclose(quick, plain, atol=1e-4)
            else:
                np.testing.assert_array_equal(quick, plain)


def test_rows_and_classes_of_zero_weight_are_left_out():
    weights = (SPECIES != 1) * (np.arange(150) % 4 > 0)
    kept = nk.SVC(gamma=1).fit(IRIS[weights > 0], SPECIES[weights > 0])
    model = nk.SVC(gamma=1, probability=True).fit(IRIS, SPECIES, weights)
    np.testing.assert_array_equal(model.predict(IRIS), kept.predict(IRIS))
    np.testing.assert_array_equal(model.support_, np.flatnonzero(weights)[kept.support_])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"C": 0}, "C must be"),
        ({"gamma": "big"}, "gamma must be"),
        ({"kernel": "rfb"}, "did you mean 'rbf'"),
        ({"kernel": nk.distances.Euclidean()}, "is a distance"),
        ({"kernel": 2 * K.Precomputed()}, "cannot be part"),
        ({"kernel": "precomputed"}, "square"),
        ({"multiclass": "all"}, "multiclass"),
        ({"class_weight": {7: 1}}, "class_weight"),
        ({"cache_size": 0}, "cache_size"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.SVC(**settings).fit(IRIS, SPECIES)
