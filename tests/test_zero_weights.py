"""A row of weight 0 is absent: every learner answers as if it had not been given."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K
from nearkin.catalogue import CATALOGUE

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

ROWS = 48
LEARNERS = [
    *(nk.learner(name, task) for task, recipes in CATALOGUE.items() for name in recipes),
    nk.KNeighborsClassifier(None, weights="distance", scale="zscore"),
    nk.KNeighborsClassifier(4, metric="gower"),
    nk.KNeighborsRegressor(3, metric=K.Linear().gaussian("scale").distance(), algorithm="ball_tree"),
    nk.SVC(class_weight="balanced", probability=True, tol=1e-9),
    nk.SVC(multiclass="ovr", probability=True, scale="range", tol=1e-9),
    nk.SVC(kernel="linear", break_ties=True),
    nk.SVR(),
    nk.KernelRidge(kernel="rbf", gamma="scale"),
    nk.KernelRidge(scale="zscore"),
    nk.ElasticNet(0.01, basis=2, scale="range"),
    nk.LogisticRegression(class_weight="balanced"),
    nk.LogisticRegression(multiclass="ovr"),
    nk.DecisionTreeClassifier(class_weight="balanced", min_samples_leaf=0.1, min_samples_split=0.3),
    nk.DecisionTreeClassifier(pruning="validation", max_features=1),
    nk.RuleClassifier(pruning=False),
]


def name_of(value):
    return " ".join(repr(value).split())


def problem(seed, form, lost_class):
    """The absent rows lie far out, and have gaps and a category that no other row has."""
    random = np.random.default_rng(seed)
    codes = np.arange(ROWS + 12) % 3
    weights = random.choice([0, 0.5, 1, 2], ROWS) * (codes[:ROWS] != lost_class)
    weights[:9] = codes[:9] != lost_class
    numbers = random.normal(size=(ROWS + 12, 3)) + codes[:, None]
    colours = random.choice(["red", "green"], ROWS + 12).astype(object)
    absent = np.flatnonzero(weights == 0)
    numbers[absent[::2]] *= 50
    numbers[absent[::3], 1], numbers[[2, 4, -1], 0], colours[absent[::2]] = np.nan, np.nan, "blue"
    X = pl.DataFrame(numbers).with_columns(colour=pl.Series(colours.tolist()))
    return X if form == "frame" else sparse.csr_matrix(numbers), codes, weights


def assert_same_answers(model, twin, new, twin_new):
    assert model.predict(new) == pytest.approx(twin.predict(twin_new), abs=1e-6)
    if hasattr(twin, "predict_proba"):
        shares = model.predict_proba(new)[:, np.isin(model.classes_, twin.classes_)]
        assert shares == pytest.approx(twin.predict_proba(twin_new), abs=1e-5)


@pytest.mark.parametrize("learner", LEARNERS, ids=name_of)
@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["frame", "sparse"]), st.sampled_from([None, 0, 1, 2]))
def test_it_is_the_model_without_those_rows(learner, seed, form, lost_class):
    X, codes, weights = problem(seed, form, lost_class)
    learner = clone(learner).set_params(
        **{name: 0 for name in learner.get_params() if name == "random_state"}
    )
    if isinstance(
        learner, nk.SVC
    ):  # without a class the solver takes another path, so it must go all the way
        learner.set_params(tol=1e-9)
    y, kept = (
        codes if is_classifier(learner) else codes + np.sin(np.arange(len(codes))),
        np.flatnonzero(weights),
    )
    model = clone(learner).fit(X[:ROWS], y[:ROWS], weights)
    twin = clone(learner).fit(X[kept], y[kept], weights[kept])
    assert_same_answers(model, twin, X[ROWS:], X[ROWS:])
    [swept] = learner.sweep([{}], X[:ROWS], y[:ROWS], weights, X[ROWS:])
    assert swept == pytest.approx(twin.predict(X[ROWS:]), abs=1e-6)
    if is_classifier(learner) and not isinstance(learner, nk.VersionSpace):
        assert model.classes_.tolist() == [0, 1, 2]
    if hasattr(twin, "support_"):
        assert model.support_.tolist() == kept[twin.support_].tolist()


@pytest.mark.parametrize(
    "learner",
    [
        nk.KNeighborsRegressor(3, metric="precomputed"),
        nk.KNeighborsRegressor(3, metric=2 * D.Precomputed()),
        nk.SVC(kernel="precomputed"),
        nk.KernelRidge(kernel="precomputed"),
    ],
    ids=name_of,
)
def test_a_precomputed_matrix_keeps_a_column_for_every_row(learner, tmp_path):
    _, y, weights = problem(0, "frame", None)
    points, kept = np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None], np.flatnonzero(weights)
    matrix = (K.RBF() if hasattr(learner, "kernel") else D.Euclidean()).pairwise(points, points[:ROWS])
    nk.save(clone(learner).fit(matrix[:ROWS], y[:ROWS], weights), tmp_path / "model.nk")
    twin = clone(learner).fit(matrix[np.ix_(kept, kept)], y[kept], weights[kept])
    assert_same_answers(nk.load(tmp_path / "model.nk"), twin, matrix[ROWS:], matrix[ROWS:, kept])
    [swept] = learner.sweep([{}], matrix[:ROWS], y[:ROWS], weights, matrix[ROWS:])
    assert swept == pytest.approx(twin.predict(matrix[ROWS:, kept]))


def test_it_takes_no_neighbours_place_and_the_others_keep_their_numbers(tmp_path):
    model = nk.KNeighborsRegressor(1).fit([[0], [1], [100]], [5, 1, 100], [0, 1, 1])
    nk.save(model, tmp_path / "model.nk")
    for copy in (model, nk.load(tmp_path / "model.nk")):
        assert copy.predict([[0]]).tolist() == [1]
        assert copy.kneighbors([[0]], 2, return_distance=False).tolist() == [[1, 2]]
        assert copy.kneighbors_graph([[0]]).toarray().tolist() == [[0, 1, 0]]
        assert copy.explain([[0]]).details["row 1"]["row"] == 1
        assert copy.kneighbors(return_distance=False).tolist() == [[1], [2], [1]]
        assert copy.predict(None).tolist() == [1, 100, 1]
    model.partial_fit([[-1], [-3]], [7, 8], [0, 1])
    assert model.kneighbors([[-2]], 2, return_distance=False).tolist() == [[4, 1]]


def test_it_does_not_make_up_the_number_of_neighbours():
    model = nk.KNeighborsRegressor(3).fit([[0], [1], [100]], [5, 1, 100], [0, 1, 1])
    with pytest.raises(nk.NearkinError, match="more than the 2 training rows.*weight 0"):
        model.predict([[0]])


@pytest.mark.parametrize(
    "learner", [nk.KNeighborsRegressor(1, p=1), nk.KernelRidge(kernel="chi2")], ids=name_of
)
def test_a_measure_does_not_refuse_it(learner):
    model = clone(learner).fit([[np.nan], [1], [3]], [5, 1, 2], [0, 1, 1])
    assert model.predict([[1]]) == pytest.approx(learner.fit([[1], [3]], [1, 2]).predict([[1]]))


def test_kernel_ridge_has_a_coefficient_and_a_row_for_each_given_row(tmp_path):
    X = np.array([[9.0, 9], [1, 0], [7, 7], [0, 2]])
    nk.save(nk.KernelRidge().fit(X, [5, 1, 2, 3], [0, 1, 0, 1]), tmp_path / "model.nk")
    model = nk.load(tmp_path / "model.nk")
    assert model.X_fit_.tolist() == X.tolist()
    assert model.dual_coef_ == pytest.approx([0, 1 / 2, 0, 3 / 5])


def test_bagging_draws_small_samples_by_their_weights():
    X, y = load_iris(return_X_y=True)
    bag = BaggingClassifier(nk.KNeighborsClassifier(1), 50, max_samples=0.1, random_state=0)
    assert bag.fit(X, y).score(X, y) > 0.94


def test_the_default_grid_suits_the_rows_that_remain():
    X, y = load_iris(return_X_y=True)
    search = nk.GridSearchCV(nk.KNeighborsClassifier()).fit(X, y, sample_weight=np.arange(150) % 5 == 0)
    assert max(search.cv_results_["param_n_neighbors"]) == 15
