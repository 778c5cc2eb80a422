"""A forest's trees, against an exhaustive search, the grower of single trees and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes, load_digits

import nearkin as nk
from nearkin.forests import _growth

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

FORESTS = [
    nk.RandomForestClassifier,
    nk.RandomForestRegressor,
    nk.ExtraTreesClassifier,
    nk.ExtraTreesRegressor,
]


def problem(seed, classes, rows=40):
    """Columns with ties, zeros, gaps, a large offset, and no variation. Zero classes mean regression."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=rows)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 1].round(), X[:, 2] * (X[:, 2] ** 2 > 1), X[:, 3] + 1.7e9, 3
    X[:, :3][random.random((rows, 3)) < 0.15] = np.nan
    return X, np.argsort(np.argsort(y)) * classes // rows if classes else y + 1e6


def squared_error(targets, weights):
    return float(weights @ ((targets - weights @ targets / weights.sum()) ** 2).sum(axis=1))


def least_error(X, targets, weights, min_rows):
    """Of all thresholds, with the missing values on either side."""
    lefts = [
        (x <= value) | (np.isnan(x) & side) for x in X.T for value in np.unique(x) for side in (False, True)
    ]
    allowed = [left for left in lefts if min_rows <= left.sum() <= len(X) - min_rows]
    errors = (sum(squared_error(targets[rows], weights[rows]) for rows in (left, ~left)) for left in allowed)
    return min(errors, default=None)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0, 2, 5]), st.sampled_from([1, 3]))
def test_every_node_has_its_rows_statistics_and_their_best_split(seed, classes, min_rows):
    X, y = problem(seed, classes)
    forest = FORESTS[not classes](1, max_features=None, min_samples_leaf=min_rows, random_state=seed).fit(
        X, y
    )
    weights, [tree] = np.bincount(forest.estimators_samples_[0], minlength=len(y)), forest._trees
    targets = np.eye(classes)[y] if classes else y[:, None] - 1e6
    passed = forest.decision_path(X)[0].toarray().T * weights > 0
    errors = [squared_error(targets[rows], weights[rows]) for rows in passed]
    assert tree.numbers[:, 1].tolist() == (passed @ weights).tolist()
    assert tree.numbers[:, 1] * tree.numbers[:, 2] == pytest.approx(errors, abs=1e-8)
    means = (passed * weights) @ targets / tree.numbers[:, 1:2]
    np.testing.assert_allclose(tree.values - 1e6 * (not classes), means, atol=1e-8)
    for node, (rows, (column, jump, _)) in enumerate(zip(passed, tree.links)):
        least = least_error(X[rows], targets[rows], weights[rows], min_rows)
        if column >= 0:
            assert errors[node + 1] + errors[node + jump] == pytest.approx(least, abs=1e-8)
        else:
            assert least is None or errors[node] < 1e-20


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 2},
        {"min_samples_split": 0.4},
        {"min_weight_fraction_leaf": 0.15},
        {"min_impurity_decrease": 0.03},
        {"max_leaf_nodes": 5},
        {"ccp_alpha": 0.03},
    ],
    ids=str,
)
def test_one_tree_on_all_rows_and_columns_is_a_decision_tree(classes, limit):
    (X, y), weights = problem(0, classes, 300), np.random.default_rng(0).uniform(0.1, 3, 300)
    forest = FORESTS[not classes](1, bootstrap=False, max_features=None, random_state=0, **limit).fit(
        X, y, weights
    )
    tree = clone(forest.estimator_).fit(X, y, weights)
    assert forest.apply(X)[:, 0].tolist() == tree.apply(X).tolist()
    assert forest.predict(X) == pytest.approx(tree.predict(X), rel=1e-12)
    # Several columns may divide a small node alike, so the two need not credit the same one.
    [own] = forest.estimators_
    assert own._tree.impurity == pytest.approx(tree._tree.impurity)
    assert forest.feature_importances_ == pytest.approx(own.feature_importances_)


@pytest.mark.parametrize("forest", FORESTS)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0, 2]))
def test_sparse_rows_give_the_trees_of_dense_ones(forest, seed, share):
    X, y = problem(seed, 4 * is_classifier(forest()))
    wanted = forest(4, random_state=0).fit(X, y).apply(X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_growth, "_MAX_SPARSE_SHARE", share)
        rows = sparse.csr_matrix(X)
        assert forest(4, random_state=0).fit(rows, y).apply(rows).tolist() == wanted.tolist()


@pytest.mark.parametrize("forest", FORESTS)
def test_threads_and_pauses_change_nothing(forest, monkeypatch):
    X, y = problem(0, 3 * is_classifier(forest()), 5000)
    X = pl.DataFrame(X).with_columns(colour=pl.Series([f"c{code}" for code in np.arange(5000) % 7]))
    alone = forest(6, n_jobs=1, random_state=0).fit(X, y)
    monkeypatch.setattr(_growth, "_BUDGET", 500)
    shared = forest(6, n_jobs=3, random_state=0).fit(X, y)
    assert np.array_equal(shared._trees.numbers, alone._trees.numbers)
    assert np.array_equal(shared.predict(X), alone.predict(X))


@pytest.mark.parametrize("forest", FORESTS)
def test_full_trees_learn_their_rows_among_thousands_of_values(forest):
    X, y = problem(1, 3 * is_classifier(forest()), 9000)
    assert forest(2, bootstrap=False).fit(X, y).predict(X) == pytest.approx(y, rel=1e-12)


@pytest.mark.parametrize("forest", FORESTS)
def test_it_is_as_accurate_as_scikit_learn_and_as_large(forest):
    X, y = (load_digits if is_classifier(forest()) else load_diabetes)(return_X_y=True)
    peer = getattr(ensemble, forest.__name__)
    ours, theirs = (cls(40, random_state=0).fit(X[::2], y[::2]) for cls in (forest, peer))
    margin = 0.015 if is_classifier(ours) else 0.05
    assert ours.score(X[1::2], y[1::2]) == pytest.approx(theirs.score(X[1::2], y[1::2]), abs=margin)
    leaves = sum(tree.get_n_leaves() for tree in theirs.estimators_)
    assert ours.model_size()[0] == pytest.approx(leaves, rel=0.05)


def test_extra_trees_draw_thresholds_evenly_over_the_range():
    X = np.array([[0.0], [1], [2], [100]])
    trees = nk.ExtraTreesRegressor(400, random_state=0).fit(X, np.arange(4))._trees
    assert np.quantile(trees.numbers[trees.roots, 0], [0.1, 0.5, 0.9]) == pytest.approx([10, 50, 90], abs=6)


def test_common_categories_are_ordered_by_their_targets():
    codes = np.arange(6000) % 6
    X = pl.DataFrame({"code": [f"c{code}" if code else None for code in codes]})
    assert (
        nk.RandomForestClassifier(5, max_depth=1, random_state=0).fit(X, codes % 2).score(X, codes % 2) == 1
    )


def test_many_categories_do_not_leak_the_target_out_of_the_bag():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"code": [f"c{code}" for code in random.integers(500, size=2000)]})
    forest = nk.RandomForestClassifier(30, oob_score=True, random_state=0, kinds={"code": "category"})
    assert forest.fit(X, random.integers(2, size=2000)).oob_score_ == pytest.approx(0.5, abs=0.04)
