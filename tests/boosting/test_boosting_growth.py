"""The trees against a plain reference and against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import nearkin as nk
from nearkin.boosting._binning import NumberBins
from nearkin.boosting._losses import group_quantiles

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(40, size=(3000, 5)) / 10
SIGNAL = np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 2) / 2
X[RANDOM.random(X.shape) < [0.1, 0, 0.2, 0, 0]] = np.nan
Y = SIGNAL + RANDOM.normal(size=len(X)) / 2
WEIGHTS = RANDOM.uniform(0.5, 1.5, len(X))
WEIGHTS /= WEIGHTS.mean()


@pytest.fixture(autouse=True, scope="module")
def one_thread_for_the_peer():
    """Its threads spin, and crawl when other tests run beside them."""
    with threadpool_limits(1, "openmp"):
        yield


def plain(cls=nk.BoostedTreesRegressor, **params):
    return cls(**{"early_stopping": False, "n_estimators": 20} | params)


def one_tree(X, y, weights, leaves, depth, fewest, l2):
    """Best leaf first, by trying every threshold with the missing values on either side."""
    residuals = y - np.average(y, weights=weights)

    def score(rows):
        return (weights[rows] @ residuals[rows]) ** 2 / (weights[rows].sum() + l2)

    def splits(rows):
        for column in X.T:
            for threshold in [*np.unique(column[~np.isnan(column)]), -np.inf]:
                for left in (column <= threshold, ~(column > threshold)):
                    if min((rows & left).sum(), (rows & ~left).sum()) >= fewest:
                        yield score(rows & left) + score(rows & ~left) - score(rows), rows & left

    found = [(np.ones(len(y), bool), 0)]
    while len(found) < leaves:
        options = [(*s, i) for i, (rows, level) in enumerate(found) if level < depth for s in splits(rows)]
        gain, left, index = max(options, key=lambda option: option[0], default=(0, None, None))
        if gain <= 1e-9:
            break
        rows, level = found.pop(index)
        found += [(left, level + 1), (rows & ~left, level + 1)]
    steps = sum(rows * (weights[rows] @ residuals[rows]) / (weights[rows].sum() + l2) for rows, _ in found)
    return y - residuals + steps


@given(
    st.integers(0, 999),
    st.integers(2, 7),
    st.integers(1, 4),
    st.integers(1, 8),
    st.sampled_from([0, 2.5]),
    st.booleans(),
)
def test_a_tree_is_the_greedy_one(seed, leaves, depth, fewest, l2, is_sparse):
    random = np.random.default_rng(seed)
    X = random.choice([np.nan, -1.5, 0, 0, 0, 1, 2, 1e9], (70, 3))
    y, weights = random.normal(size=70), random.uniform(0.2, 2, 70)
    weights /= weights.mean()
    given = sparse.csr_matrix(X) if is_sparse else X
    model = plain(n_estimators=1, learning_rate=1, max_leaf_nodes=leaves, max_depth=depth)
    model.set_params(min_samples_leaf=fewest, l2_regularization=l2).fit(given, y, weights)
    assert model.predict(given) == pytest.approx(one_tree(X, y, weights, leaves, depth, fewest, l2), abs=1e-6)


@pytest.mark.parametrize(
    ("loss", "y"),
    [("squared_error", Y), ("poisson", RANDOM.poisson(np.exp(SIGNAL)))],
    ids=["squared", "poisson"],
)
def test_regression_is_that_of_scikit_learn(loss, y):
    theirs = HistGradientBoostingRegressor(loss=loss, max_iter=20, max_leaf_nodes=8).fit(X, y, WEIGHTS)
    ours = plain(loss=loss, max_leaf_nodes=8).fit(X, y, WEIGHTS)
    assert ours.predict(X) == pytest.approx(theirs.predict(X), abs=1e-5)


@pytest.mark.parametrize("cuts", [[0.5], [0, 0.7, 1.4]], ids=["two classes", "four"])
def test_classification_is_that_of_scikit_learn(cuts):
    y, shared = np.digitize(Y, cuts), {"max_leaf_nodes": 6, "l2_regularization": 1.0}
    theirs = HistGradientBoostingClassifier(max_iter=20, **shared).fit(X, y, WEIGHTS)
    ours = plain(nk.BoostedTreesClassifier, **shared).fit(X, y, WEIGHTS)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles_are_as_good_as_scikit_learns(quantile):
    theirs = HistGradientBoostingRegressor(loss="quantile", quantile=quantile, max_iter=40).fit(X, Y)
    ours = plain(loss="quantile", quantile=quantile, n_estimators=40).fit(X, Y).predict(X)
    losses = [metrics.mean_pinball_loss(Y, each, alpha=quantile) for each in (ours, theirs.predict(X))]
    assert losses[0] == pytest.approx(losses[1], rel=0.03)
    assert (ours > Y).mean() == pytest.approx(quantile, abs=0.03)


def test_absolute_error_is_not_moved_by_wild_targets():
    wild = np.where(np.arange(len(Y)) % 100, Y, 1e12)
    predicted = nk.BoostedTreesRegressor(loss="absolute_error", n_estimators=100).fit(X, wild).predict(X)
    assert np.median(np.abs(predicted - SIGNAL)) < 0.2


@given(st.integers(0, 999), st.floats(0.01, 0.99))
def test_group_quantiles_are_numpys(seed, quantile):
    random = np.random.default_rng(seed)
    values, weights, groups = random.normal(size=30), random.random(30), random.choice([0, 1, 3], 30)
    expected = [
        np.quantile(values[own], quantile, weights=weights[own], method="inverted_cdf") if own.any() else 0
        for own in (groups == group for group in range(5))
    ]
    assert group_quantiles(values, weights, groups, 5, quantile).tolist() == expected


@given(st.integers(0, 999), st.integers(2, 255), st.booleans())
def test_bins_are_even_and_follow_the_thresholds(seed, max_bins, is_sparse):
    random = np.random.default_rng(seed)
    values = random.normal(size=(2000, 3)) * [1, 1e300, 1e-300]
    values[:, 1] *= random.random(2000) < 0.4
    values[:9, 2] = np.nan
    given = sparse.csr_matrix(values) if is_sparse else values
    scale, bins = NumberBins.learn(given, np.arange(3), max_bins), np.empty((3, 2000), np.uint8)
    scale.fill(given, bins)
    for column, own, thresholds in zip(values.T, bins, np.split(scale.thresholds, scale.starts[1:-1])):
        assert own.tolist() == np.where(np.isnan(column), 0, np.searchsorted(thresholds, column) + 1).tolist()
        assert 0.9 * max_bins - 1 <= own.max() <= max_bins
    assert np.ptp(np.bincount(bins[0])[1:]) <= 1


def test_neighbouring_floats_and_large_offsets_are_told_apart():
    X = np.repeat([[1.7e9, 1.0], [1.7e9 + 1, 1.0], [1.7e9, np.nextafter(1, 2)]], 30, axis=0)
    y = 1e15 + np.repeat([0.0, 8, 16], 30)
    assert plain(learning_rate=1).fit(X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_unit_of_the_target_does_not_matter(scale):
    fits = [
        nk.BoostedTreesRegressor(n_estimators=10).fit(X, Y * each).predict(X) / each for each in (1, scale)
    ]
    assert fits[0] == pytest.approx(fits[1], abs=1e-6)


def test_missing_values_go_to_the_larger_side_if_training_had_none():
    for cut, expected in ((20, 1), (80, 0)):
        model = plain(learning_rate=1, n_estimators=1).fit(np.arange(100)[:, None], np.arange(100) >= cut)
        assert model.predict([[np.nan]]) == pytest.approx([expected], abs=1e-6)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_the_model_does_not_depend_on_the_threads(is_sparse, early_stopping):
    random = np.random.default_rng(1)
    X = random.normal(size=(12_000, 20)) * (random.random((12_000, 20)) < 0.6)
    y, X = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-1, 1]), sparse.csr_matrix(X) if is_sparse else X
    model = nk.BoostedTreesClassifier(
        n_estimators=4, subsample=0.7, max_features=0.5, early_stopping=early_stopping
    )
    answers = [model.set_params(n_jobs=jobs).fit(X, y).predict_proba(X).tobytes() for jobs in (1, 2, 5)]
    assert answers[0] == answers[1] == answers[2]


def test_sparse_rows_give_the_model_of_dense_ones():
    dense = np.where(X < 2.5, 0, X - 3)
    model, rows = plain(), sparse.csr_matrix(dense)
    expected = model.fit(dense, Y).predict(dense).tolist()
    assert model.predict(rows).tolist() == expected
    assert model.fit(rows, Y).predict(rows).tolist() == model.predict(dense).tolist() == expected


def test_each_tree_draws_its_share_of_the_rows():
    trees = plain(subsample=0.3).fit(X, Y)._ensemble.trees
    drawn = np.add.reduceat(trees.splits[:, -1], trees.starts[:-1])
    assert drawn.mean() == pytest.approx(900, abs=25)
    assert len(set(drawn)) > 10


def test_each_leaf_draws_its_number_of_features():
    copies = np.repeat(X[:, 1:2], 4, axis=1)  # a tie goes to the first of those drawn
    trees = plain(max_features=2, max_leaf_nodes=2, n_estimators=600, learning_rate=1e-4).fit(copies, Y)
    assert trees.feature_importances_ == pytest.approx([3 / 6, 2 / 6, 1 / 6, 0], abs=0.06)


def test_trees_can_have_more_than_256_leaves():
    model = plain(n_estimators=1, learning_rate=1, max_leaf_nodes=None, min_samples_leaf=1).fit(
        X[:900], Y[:900]
    )
    assert model.predict(X[:900]) == pytest.approx(Y[:900], abs=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "quantile", "poisson"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_column_moves_the_prediction_one_way(loss, sign):
    model = nk.BoostedTreesRegressor(loss=loss, n_estimators=30, learning_rate=0.3, monotonic_cst={0: sign})
    grid = np.repeat(X[:50], 40, axis=0)
    grid[:, 0] = np.tile(np.arange(40) / 10, 50)
    steps = sign * np.diff(model.fit(X, Y - Y.min()).predict(grid).reshape(50, 40))
    assert steps.min() >= -1e-12
    assert steps.sum(axis=1).mean() > 0.1


def test_monotone_trees_fit_as_well_as_scikit_learns():
    signs = [-1, 1, 1, 0, 0]
    theirs = HistGradientBoostingRegressor(max_iter=60, monotonic_cst=signs).fit(X, Y)
    assert plain(n_estimators=60, monotonic_cst=signs).fit(X, Y).score(X, Y) > theirs.score(X, Y) - 0.01
