"""The learned distance and the learned kernel."""

import datetime
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import pseudo_huber

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K
from nearkin.data import learn_table
from nearkin.distances._learned import SoftNeighbors
from nearkin.kernels._learned import LeaveOneOutRidge
from nearkin.measures import Labels, Target, learn_map, truncated_weights
from nearkin.measures._learned_map import equal_map
from nearkin.measures._map_descent import MapProblem
from nearkin.workflow._expressions import parse_setting

MEASURES = [D.Learned, K.Learned]


def mixed_rows(count, seed=0):
    """The target follows `size`, `colour` and whether `price` is missing."""
    random = np.random.default_rng(seed)
    size, colour = random.normal(size=count), random.choice(["red", "green", "blue"], count)
    is_unpriced = random.random(count) < 0.3
    days = random.integers(900, size=count).tolist()
    frame = pl.DataFrame(
        {
            "noise": random.normal(size=count) * 1000,
            "size": size,
            "colour": colour,
            "shop": pl.Series([f"s{n}" for n in random.integers(40, size=count)]).cast(pl.Categorical),
            "price": pl.Series(np.where(is_unpriced, np.nan, random.random(count)), nan_to_null=True),
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in days],
        }
    )
    return frame, size + 2.0 * (colour == "red") + 2.0 * is_unpriced


def noisy(count, columns, seed=0):
    X = np.random.default_rng(seed).normal(size=(count, columns))
    return X, X[:, 0] * X[:, 1] > 0


@pytest.mark.parametrize("objective", [SoftNeighbors(), LeaveOneOutRidge()], ids=["neighbours", "ridge"])
@pytest.mark.parametrize("classes", [None, 2, 3])
def test_the_gradients_are_those_of_the_loss(objective, classes):
    (X, y), random = mixed_rows(200), np.random.default_rng(1)
    table, values = learn_table(X), y if classes is None else y.argsort().argsort() * classes // len(y)
    labels = Labels.of(Target(values[:, None], random.uniform(0.5, 2, len(y))))
    problem, rows = MapProblem(equal_map(table), table, labels, objective), np.arange(60)
    state = problem.first_state()
    state = state._make(part + 0.1 * random.normal(size=part.shape) for part in state)
    gradient = problem.gradients(state, rows, mixes=True)[1]
    for name, part in state._asdict().items():
        change = 1e-3 * random.normal(size=part.shape)
        above, below = (
            problem.gradients(state._replace(**{name: part + sign * change}), rows, True)[0]
            for sign in (1, -1)
        )
        assert (above - below) / 2 == pytest.approx(
            np.vdot(getattr(gradient, name), change), rel=2e-3, abs=1e-9
        )


def test_the_ridge_loss_is_that_of_refitting_without_each_row():
    X, y = np.random.default_rng(0).normal(size=(2, 25, 2))
    labels, distances = Labels.of(Target(y[:, :1], np.arange(1.0, 26))), D.Euclidean().pairwise(X)
    matrix, wanted = np.exp(-distances) + 1, 0
    for row in range(25):
        others = np.delete(np.arange(25), row)
        system = matrix[np.ix_(others, others)] + np.diag(0.3001 / labels.weights[others])
        guess = matrix[row, others] @ np.linalg.solve(system, labels.values[others, 0])
        wanted += labels.weights[row] * 2 * pseudo_huber(0.3, guess - labels.values[row, 0])
    assert LeaveOneOutRidge().gradients(distances, labels, np.log([0.3]))[0] == pytest.approx(wanted)


@pytest.mark.parametrize("measure", MEASURES)
def test_it_finds_the_columns_that_count_and_prints_them(measure):
    fitted = measure().fit(*mixed_rows(700))
    shares = fitted.shares_
    assert set(list(shares)[:3]) == {"size", "colour", "price"}
    assert shares["noise"] + shares["shop"] + shares["day"] < 0.1
    assert sum(shares.values()) == pytest.approx(1)
    assert f"{shares['size']:.1%}" in next(line for line in str(fitted).splitlines() if "size" in line)
    assert repr(fitted) == str(measure()) == "Learned()"


@pytest.mark.parametrize("measure", MEASURES)
def test_it_mixes_columns_where_only_their_difference_counts(measure):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 4)) + 3 * random.normal(size=(900, 1))
    assert "a linear map" in str(measure().fit(X, X[:, 0] - X[:, 1]))
    assert "a weight for each column" in str(measure().fit(X[:150], X[:150, 0] - X[:150, 1]))


@pytest.mark.parametrize("measure", MEASURES)
def test_without_a_target_it_says_so(measure):
    X = noisy(20, 3)[0]
    for use in (measure().fit, measure().pairwise, (2 * measure()).fit):
        with pytest.raises(nk.NearkinError, match="learns from a target, and was given none"):
            use(X)
    with pytest.raises(nk.NearkinError, match="learns from a target"):
        nk.NearestNeighbors(metric="learned").fit(X)
    assert not hasattr(measure(), "shares_")


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 260), st.integers(0, 1000))
def test_the_laws_hold_on_new_rows_too(count, seed):
    (X, y), new = mixed_rows(count, seed), mixed_rows(40, seed + 1)[0]
    distance, kernel = D.Learned().fit(X, y), K.Learned().fit(X, y)
    with nk._runtime.quietly():
        nk.check_distance(distance, new)
        nk.check_kernel(kernel, new)
        assert np.array_equal(kernel.pairwise(new).diagonal(), np.ones(40))
        assert distance.pairwise(new[:1], new)[0, 0] == 0


def test_the_distance_is_euclidean_and_the_kernel_is_its_exponential():
    X, y = mixed_rows(300)
    squares = D.Learned().fit(X, y).pairwise(X) ** 2
    assert squares.mean() == pytest.approx(1)
    centring = np.eye(300) - 1 / 300
    assert np.linalg.eigvalsh(-centring @ squares @ centring).min() > -1e-9
    kernel = K.Learned().fit(X, y)
    points = kernel._fitted.map.apply(learn_table(X))
    plain = np.square(points.axes[:, None] - points.axes).sum(axis=2)
    plain += (points.codes[:, None] != points.codes) @ points.costs
    assert kernel.pairwise(X) == pytest.approx(np.exp(-np.sqrt(plain)), abs=1e-10)


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "ball_tree"])
@pytest.mark.parametrize("rows", [noisy(900, 4), mixed_rows(900)], ids=["numbers", "mixed"])
def test_every_index_finds_the_nearest_rows(algorithm, rows):
    X, y = rows
    model = nk.NearestNeighbors(metric="learned", algorithm=algorithm).fit(X[:700], y[:700])
    wanted = np.sort(model.distance_.pairwise(X[700:], X[:700]), axis=1)[:, :5]
    assert model.kneighbors(X[700:])[0] == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize(
    "learner",
    [
        nk.KNeighborsClassifier(metric="learned"),
        nk.KNeighborsClassifier(metric=D.Learned().on(range(7)) + 0.01 * D.Euclidean().on(7)),
        nk.KNeighborsClassifier(metric=K.Learned().distance()),
        nk.SVC(kernel="learned", C=10),
        nk.SVC(kernel=K.Learned().normalized() * K.RBF(100) + 1, C=10, landmarks=100),
    ],
    ids=repr,
)
def test_learners_see_through_noise_and_keep_the_measure(learner, tmp_path):
    X, y = noisy(900, 8)
    model = learner.fit(X[:400], y[:400])
    assert (
        model.score(X[400:], y[400:])
        > 0.92
        > nk.KNeighborsClassifier().fit(X[:400], y[:400]).score(X[400:], y[400:])
    )
    assert "Share of the learned distance" in str(model)
    nk.save(model, tmp_path / "model.nk")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MapProblem, "descend", None)  # so that nothing is learned again
        for copy in (nk.load(tmp_path / "model.nk"), pickle.loads(pickle.dumps(model))):
            assert (str(copy), copy.predict(X).tolist()) == (str(model), model.predict(X).tolist())


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("wild", [1e12, -1e300])
def test_an_extreme_value_does_not_throw_it(measure, wild):
    X = noisy(800, 7)[0]
    X, y = X[:, :6], X[:, 0] + X[:, 1] + 0.3 * X[:, 6]

    def error_of_neighbours(X_fit, y_fit):
        values = measure().fit(X_fit, y_fit).pairwise(X[300:], X[10:300])
        nearest = np.argsort(values if measure is D.Learned else -values, axis=1)[:, :7]
        return np.std(y[10:300][nearest].mean(axis=1) - y[300:])

    spoilt, wrong = X[:300].copy(), y[:300].copy()
    spoilt[7, 0] = spoilt[8, 4] = wrong[9] = wild
    assert error_of_neighbours(spoilt, wrong) < 1.1 * error_of_neighbours(X[:300], y[:300])


@pytest.mark.parametrize("measure", MEASURES)
def test_units_do_not_matter(measure):
    X, y = noisy(100, 3)
    moved = X * [1e-200, 1e200, 3] + [0, 0, 1e3]
    assert measure().fit(moved, y).pairwise(moved) == pytest.approx(measure().fit(X, y).pairwise(X), abs=1e-4)


@pytest.mark.parametrize("measure", MEASURES)
def test_columns_and_targets_that_do_not_vary(measure):
    X, y = noisy(30, 2)
    flat = np.c_[np.ones(30), np.full(30, np.nan)]
    assert len(np.unique(measure().fit(flat, y).pairwise(X))) == 1
    assert list(measure().fit(X, np.full(30, 0.1)).shares_.values()) == pytest.approx([0.5, 0.5], abs=0.1)
    assert "equal weights" in str(measure().fit(X, np.full(30, 0.1)))


def test_wide_sparse_rows_are_read_in_their_fullest_columns():
    X, y = noisy(200, 2)
    wide = sparse.hstack([sparse.eye(200, 1 << 20), X, sparse.eye(200)], format="csr")
    with pytest.warns(nk.NearkinWarning, match="only the 256 fullest"):
        model = nk.KNeighborsClassifier(metric="learned").fit(wide[:150], y[:150])
    assert model.score(wide[150:], y[150:]) > 0.8


def test_adding_rows_gives_the_model_of_all_rows():
    X, y = noisy(120, 4)
    y = np.where(X[:, 2] > 1, "a", np.where(y, "c", "b"))
    X, y = X[np.argsort(y == "a", kind="stable")], y[np.argsort(y == "a", kind="stable")]
    grown = nk.KNeighborsClassifier(metric="learned").fit(X[:60], y[:60]).partial_fit(X[60:], y[60:])
    assert np.array_equal(
        grown.predict_proba(X), nk.KNeighborsClassifier(metric="learned").fit(X, y).predict_proba(X)
    )


def test_whole_groups_or_the_latest_rows_are_held_out():
    X, y = noisy(700, 3)
    table, target, numbers = learn_table(X), Target(y[:, None] * 1, np.ones(700)), np.arange(700) // 10
    [(latest, _)] = learn_map(replace(table, times=numbers), target, SoftNeighbors(), 0).folds
    assert latest.tolist() == list(range(560, 700))
    [(grouped, _)] = learn_map(replace(table, groups=numbers), target, SoftNeighbors(), 0).folds
    assert set(np.bincount(numbers[grouped])) == {0, 10}
    [(any_rows, _)] = learn_map(replace(table, groups=0 * numbers), target, SoftNeighbors(), 0).folds
    assert len(any_rows) == 140


def test_unlabelled_rows_teach_the_distance_nothing():
    X = noisy(600, 12)[0]
    X[:, 0] += 4 * (y := np.arange(600) % 2)
    # Fillers would make the distance tell labelled rows from the others, which this column does.
    X[:, 1] = 5 * (np.arange(600) < 80)
    model = nk.Transductive(nk.KNeighborsClassifier(metric="learned")).fit(X[:80], y[:80], unlabeled=X[80:])
    assert np.mean(model.transduction_ == y[80:]) > 0.93


def test_tuning_tries_it_unless_a_small_table_needs_all_its_columns():
    def is_tried(X, y, **params):
        grid = nk.KNeighborsClassifier(**params).default_grid(learn_table(X), np.asarray(y))
        return any(candidate.get("metric") == "learned" for candidate in grid)

    X, y = nk.read("sample:iris")
    padded = np.c_[X.to_numpy(), noisy(150, 30)[0]]
    assert is_tried(padded, y)
    assert is_tried(np.tile(X.to_numpy(), (3, 1)), np.tile(y, 3))
    assert not is_tried(X, y)
    assert not is_tried(padded, y, metric="manhattan")
    assert nk.train("knn", padded, y, tune=True).metric == "learned"


@pytest.mark.parametrize(
    "learner", [nk.KNeighborsClassifier(metric="learned"), nk.LearnedKernelClassifier()], ids=repr
)
def test_a_shuffled_target_scores_chance(learner):
    X, y = noisy(200, 60)[0], np.arange(200) % 2
    assert nk.evaluate(learner, X, y, folds=5).accuracy < 0.5 + 2.5 * 0.5 / np.sqrt(200)


def test_a_setting_reads_the_name_as_the_kind_of_measure_that_it_needs():
    assert parse_setting("kernel=2 * Learned().on(0) + RBF()")[1].is_psd
    assert isinstance(parse_setting("metric=Learned()")[1], D.Learned)
    assert parse_setting("metric=Learned().distance()")[1].is_metric


@settings(max_examples=40)
@given(st.integers(1, 400), st.floats(0, 8))
def test_truncated_weights_keep_their_ratios_up_to_the_limit(count, spread):
    given_weights = np.random.default_rng(count).lognormal(0, spread, count)
    weights, most = truncated_weights(given_weights), max(count**0.5, 10)
    unit = weights.min() / given_weights.min()
    assert weights.mean() == pytest.approx(1)
    assert weights == pytest.approx(np.minimum(unit * given_weights, most))
