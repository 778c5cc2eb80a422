"""The quick paths for small tables and plain arrays, each against the general one."""

import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, clone

import nearkin as nk
from nearkin._runtime import cached_property, thread_count
from nearkin.data import as_input, encode_classes, encode_table, learn_table
from nearkin.linear import _logistic_problem
from nearkin.selection import METRICS, PREDICTIONS, CandidateSet, Fold, HeldOut, Samples, score_candidates
from nearkin.svm import _problems, _sweep

SHIFT = np.array([0.05, 0, 0, 0])
seeds = st.integers(0, 10_000)
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")


def data(seed, classes, rows=60):
    """Numbers with ties and gaps, a category, a target (of numbers if there are no classes) and weights."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(rows, 3)).round(1), random.integers(0, 3, rows)])
    y = X[:, 0] + (X[:, 3] == 1) + random.normal(size=rows) / 2
    X[random.random(rows) < 0.1 * (seed % 2), 1] = np.nan
    y = y.argsort().argsort() * classes // rows if classes else y
    weights = random.choice([0, 0.5, 1, 3], rows) if seed % 3 else None
    return X, y, weights, {3: "category"} if seed % 5 < 2 else None


def as_large():
    return mock.patch("nearkin.data._table._SMALL_ROWS", 0)


@pytest.mark.parametrize("form", [np.float64, np.float32, np.int32, bool, ">f8", "fortran", "read-only"])
def test_a_plain_array_gives_the_table_of_the_general_path(form):
    X = np.arange(12.0).reshape(4, 3) % 5
    X = np.asfortranarray(X) if form == "fortran" else X if form == "read-only" else X.astype(form)
    X.flags.writeable = form != "read-only"
    general = learn_table(as_input(X))
    for table in (learn_table(X), learn_table(X, copy=True), encode_table(X, general.schema, general.flat)):
        assert (table.schema, table.flat.tolist()) == (general.schema, general.flat.tolist())
        np.testing.assert_array_equal(table.values, general.values, strict=True)
        assert table.values.flags.carray
    assert not np.shares_memory(learn_table(X, copy=True).values, X)


def test_a_plain_array_is_still_checked():
    model = nk.BaselineRegressor().fit(np.ones((2, 2)), [1, 2])
    with pytest.raises(nk.NearkinError, match="'x1'.*infinity"):
        model.predict(np.array([[0, np.inf]]))
    with pytest.raises(nk.NearkinError, match="X has 3 features"):
        model.predict(np.ones((1, 3)))


@given(st.lists(st.integers(-3, 3), min_size=1), st.sampled_from([int, float, bool, str]))
def test_few_classes_are_encoded_as_unique_does(labels, dtype):
    target = np.array(labels).astype(dtype)
    for ours, theirs in zip(encode_classes(target), np.unique(target, return_inverse=True)):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "learner", [nk.SVC(C=3), nk.SVC(kernel=nk.kernels.RBF(2)), nk.Ridge(kinds={0: "date"})]
)
def test_parameters_and_copies_are_as_scikit_learn_makes_them(learner):
    assert [*learner.get_params().items()] == [*BaseEstimator.get_params(learner).items()]
    copy, reference = learner.with_params({"scale": "range"}), BaseEstimator.__sklearn_clone__(learner)
    assert vars(clone(learner)) == vars(reference)
    assert vars(copy) == vars(reference.set_params(scale="range"))
    assert learner.scale is None
    assert learner.kinds is None or copy.kinds is not learner.kinds
    with pytest.raises(ValueError, match="Invalid parameter"):
        learner.with_params({"colour": 1})


def test_a_clone_forgets_the_fit():
    assert vars(clone(nk.Ridge().fit([[0], [1]], [0, 1]))) == vars(nk.Ridge())


@given(seeds, st.sampled_from([name for name, metric in METRICS.items() if metric.broadcasts]))
def test_estimates_in_one_pass_equal_those_one_by_one(seed, name):
    random = np.random.default_rng(seed)
    truth, *responses = random.integers(0, 3, (5, 12))
    weights = random.random(12) * (random.random(12) < seed % 4 / 3)
    held_out = HeldOut(truth, weights, np.arange(12) % 4)
    missing, *found = held_out.estimates(METRICS[name], [None, *responses])
    assert missing is None
    for ours, response in zip(found, responses, strict=True):
        plain = held_out.estimate(METRICS[name], response)
        np.testing.assert_array_equal([ours.value, *ours.by_block], [plain.value, *plain.by_block])


@settings(max_examples=10)
@given(seeds, st.sampled_from(["knn", "tree", "logistic", "svm"]))
def test_all_responses_equal_refits(seed, name):
    X, y, weights, kinds = data(seed, 3)
    learner, labels = nk.learner(name, kinds=kinds), np.array(list("abc"), object)[y]
    grid, rows = learner.default_grid(learn_table(X, kinds), labels), np.arange(len(y))
    grid = [each | {"tol": 1e-7} for each in grid] if name == "svm" else grid
    samples, split = Samples(learner, X, labels, weights), (rows[:45], rows[45:])
    together = Fold(CandidateSet(learner, samples, grid), split).all_responses(PREDICTIONS)
    alone = [
        Fold(CandidateSet(learner, samples, [each]), split).all_responses(PREDICTIONS)[0] for each in grid
    ]
    for ours, plain in zip(together, alone, strict=True):
        assert str(ours) == str(plain)  # which are errors where there are too few neighbours


class Heavy(nk.BaselineRegressor):
    pass


def test_only_light_jobs_are_kept_off_threads_and_results_keep_their_order():
    X, y = np.arange(12.0)[:, None], np.arange(12.0)
    samples, splits = Samples(Heavy(), X, y), [(np.arange(size), np.array([11])) for size in (5, 9)]
    sets = [CandidateSet(each, samples) for each in (Heavy(), nk.KNeighborsRegressor(1), Heavy())]
    meeting = threading.Barrier(2, timeout=20)

    def score(fold):
        if isinstance(fold.candidates.estimator, Heavy):
            meeting.wait()
        else:
            assert (threading.current_thread(), thread_count()) == (caller, 1)
        return [fold.response(0, PREDICTIONS).item()]

    caller = threading.current_thread()
    with mock.patch("nearkin._runtime.threads._cores", return_value=2):
        assert score_candidates(sets, splits, score)[0] == [[2, 4], [4, 8], [2, 4]]


def test_threads_compute_cached_properties_side_by_side_and_share_the_first():
    meeting = threading.Barrier(3, timeout=20)

    class Holder:
        @cached_property
        def value(self):
            return [meeting.wait()]

    one, found = Holder(), []
    threads = [threading.Thread(target=lambda: found.append(one.value)) for _ in range(2)]
    for thread in threads:
        thread.start()
    assert Holder().value in ([0], [1], [2])
    for thread in threads:
        thread.join()
    assert found[0] is found[1] is one.value


@given(seeds, st.integers(1, 30), st.sampled_from(["mixed", "gower", "hamming"]))
def test_the_small_index_finds_what_brute_force_does(seed, k, metric):
    X, y, weights, kinds = data(seed, 3, 70)
    small, brute = (
        nk.KNeighborsClassifier(k, metric=metric, algorithm=algorithm, kinds=kinds).fit(X, y, weights)
        for algorithm in ("auto", "brute")
    )
    for queries in (X[:9] + SHIFT, None):
        np.testing.assert_allclose(small.kneighbors(queries)[0], brute.kneighbors(queries)[0], atol=1e-12)
        np.testing.assert_allclose(small.predict_proba(queries), brute.predict_proba(queries), atol=1e-9)
    assert metric == "gower" or "small" in small._search._indexes


@settings(max_examples=25)
@given(seeds, st.integers(2, 4), st.booleans(), st.sampled_from(["softmax", "ovr"]))
def test_newton_in_one_compiled_call_finds_the_same_minima(seed, classes, intercept, multiclass):
    X, y, weights, kinds = data(seed, classes)
    model = nk.LogisticRegression(fit_intercept=intercept, multiclass=multiclass, kinds=kinds)
    arguments = [{"C": C} for C in (10, 0.001, 1000, 1)], X, y, weights, X, "predict_proba"
    with mock.patch.object(_logistic_problem, "NewtonSolver", side_effect=AssertionError):
        together = model.sweep(*arguments)
    with mock.patch.object(_logistic_problem, "minimise_along_path", return_value=None):
        np.testing.assert_allclose(together, model.sweep(*arguments), atol=1e-6)


@settings(max_examples=25)
@given(seeds, st.sampled_from([0, 2, 3, 4]))
def test_the_dense_sweep_of_an_svm_equals_the_general_one(seed, classes):
    X, y, weights, kinds = data(seed, classes)
    model = (nk.SVC if classes else nk.SVR)(scale="zscore", kinds=kinds)
    grid = model.default_grid(learn_table(X, kinds), y)
    grid.append(grid[0] | {"gamma": "scale"})
    arguments = grid, X, y, weights, X[:20] + SHIFT, "decision_function" if classes else "predict"
    with mock.patch.object(_sweep, "KernelSums", side_effect=AssertionError):
        dense = model.sweep(*arguments)
    with as_large():
        np.testing.assert_allclose(dense, model.sweep(*arguments), atol=1e-9)


@given(
    seeds, st.sampled_from([0, 2]), st.sampled_from(["rbf", "linear", "poly"]), st.sampled_from([0.1, 1, 300])
)
def test_a_lone_small_problem_is_solved_as_by_the_general_solver(seed, classes, kernel, C):
    X, y, weights, kinds = data(seed, classes)
    model = (nk.SVC if classes else nk.SVR)(kernel=kernel, C=C, scale="zscore", kinds=kinds)
    batched = clone(model).fit(X, y, weights)
    with mock.patch.object(_problems, "_is_small_and_plain", return_value=False):
        model.fit(X, y, weights)
    np.testing.assert_array_equal(batched.support_, model.support_)
    np.testing.assert_allclose(batched.dual_coef_, model.dual_coef_, atol=1e-9)
    np.testing.assert_allclose(batched.intercept_, model.intercept_, atol=1e-8)


@settings(max_examples=10)
@given(seeds)
def test_rules_apply_alike_to_small_and_large_tables(seed):
    X, y, weights, kinds = data(seed, 3, 120)
    model = nk.RuleClassifier(kinds=kinds).fit(X, y, weights)
    small = model.apply(X)
    with as_large():
        np.testing.assert_array_equal(small, model.apply(X))


@pytest.mark.parametrize("unit", [1e20, 1e150])
def test_a_sweep_over_gammas_that_lie_far_apart_equals_refits(unit):
    X, y, *_ = data(0, 2)
    X, grid = X * unit, [{"gamma": gamma} for gamma in (0.1, "scale")]
    for swept, params in zip(nk.SVC().sweep(grid, X[:40], y[:40], None, X[40:]), grid, strict=True):
        assert swept.tolist() == nk.SVC(**params).fit(X[:40], y[:40]).predict(X[40:]).tolist()
