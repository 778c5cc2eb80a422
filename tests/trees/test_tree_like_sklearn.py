"""The same parameters give scikit-learn's model, on data where no splits tie."""

import numpy as np
import pytest
from sklearn import tree as sk
from support import sklearn_is_before

import nearkin as nk

RANDOM = np.random.default_rng(1)
X, NEW = RANDOM.normal(size=(2, 600, 5)).astype(np.float32).astype(float)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + RANDOM.normal(size=600) / 2
# Sums of these are exact; with others, rounding makes scikit-learn split some pure nodes.
WEIGHTS = RANDOM.integers(512, 2048, 600) / 1024
# No outliers: several columns can split one off equally well.
CLASSES, AMOUNTS = np.digitize(SIGNAL, [-0.5, 0.7]), 2 + 2 * np.tanh(SIGNAL / 2)

LIMITS = [
    {"max_depth": 3},
    {"min_samples_leaf": 25},
    {"min_samples_leaf": 0.06, "min_samples_split": 0.2},
    {"min_weight_fraction_leaf": 0.05},
    {"max_leaf_nodes": 9},
    {"max_leaf_nodes": 7, "max_depth": 3},
    {"min_impurity_decrease": 0.008, "min_samples_leaf": 15},
    {"ccp_alpha": 0.008, "min_samples_leaf": 15},
]


def both(criterion, **params):
    name = (
        "DecisionTreeClassifier" if criterion in ("gini", "entropy", "log_loss") else "DecisionTreeRegressor"
    )
    return [getattr(library, name)(criterion=criterion, random_state=0, **params) for library in (nk, sk)]


def assert_same(ours, theirs, rows=NEW):
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    assert (ours.n_outputs_, ours.max_features_) == (theirs.n_outputs_, theirs.max_features_)
    np.testing.assert_allclose(ours.predict(rows), theirs.predict(rows))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    if hasattr(ours, "classes_"):
        np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows))
        assert np.array_equal(ours.n_classes_, theirs.n_classes_)
    if ours.max_leaf_nodes is None:
        assert np.array_equal(ours.apply(rows), theirs.apply(rows))
        # Before 1.8, scikit-learn's decision_path sends gaps another way than its predict does.
        if not (sklearn_is_before("1.8") and np.isnan(rows).any()):
            assert (ours.decision_path(rows) != theirs.decision_path(rows)).nnz == 0


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("criterion", ["gini", "log_loss", "squared_error", "poisson"])
def test_same_tree(criterion, limits):
    y = CLASSES if criterion in ("gini", "log_loss") else AMOUNTS
    assert_same(*(model.fit(X, y, WEIGHTS) for model in both(criterion, **limits)))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_absolute_error_predicts_the_same_medians(weights):
    assert_same(*(model.fit(X, AMOUNTS, weights) for model in both("absolute_error", max_depth=2)))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_class_weight(class_weight):
    models = both("gini", max_depth=3, class_weight=class_weight)
    assert_same(*(model.fit(X, CLASSES, WEIGHTS) for model in models))


def test_several_outputs():
    labels = np.column_stack([CLASSES, np.digitize(X[:, 3], [0, 1])])
    models = both("entropy", max_depth=3, class_weight=[{0: 2, 1: 1, 2: 1}, {0: 1, 1: 1, 2: 3}])
    assert_same(*(model.fit(X, labels, WEIGHTS) for model in models))
    amounts = np.column_stack([AMOUNTS, X[:, 3]])
    models = both("squared_error", min_impurity_decrease=0.01, min_samples_leaf=10)
    assert_same(*(model.fit(X, amounts) for model in models))


def test_gaps_go_the_same_way_whether_or_not_training_had_any():
    gappy, new = (np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, rows) for rows in (X, NEW))
    for rows in (gappy, X):
        assert_same(*(model.fit(rows, SIGNAL) for model in both("squared_error", max_depth=3)), rows=new)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_pruning_path(criterion):
    y, models = AMOUNTS if criterion == "squared_error" else CLASSES, both(criterion, min_samples_leaf=15)
    ours, theirs = (model.cost_complexity_pruning_path(X, y, WEIGHTS) for model in models)
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-14)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)
    assert not hasattr(models[0], "n_features_in_")
    for alpha in theirs.ccp_alphas:
        assert_same(*(model.set_params(ccp_alpha=alpha).fit(X, y, WEIGHTS) for model in models))


def test_takes_every_parameter_with_the_same_default():
    for name in ("DecisionTreeClassifier", "DecisionTreeRegressor"):
        assert getattr(sk, name)().get_params().items() <= getattr(nk, name)().get_params().items()
