"""Forests of regression trees."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import RegressorMixin

from nearkin.data import Params, Table
from nearkin.forests._base import Forest
from nearkin.trees import DecisionTreeRegressor


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestRegressor(RegressorMixin, Forest):
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0

    _tree_class = DecisionTreeRegressor

    @property
    def oob_prediction_(self) -> np.ndarray:
        return self._answer(self._out_of_bag_results[1])

    def _answer(self, values: np.ndarray, method: str = "predict") -> np.ndarray:
        return values[:, 0] if values.shape[1] == 1 else values

    def _default_oob_score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        from sklearn.metrics import r2_score  # slow to import

        return r2_score(truth, predicted)

    def _explained_value(self, values: np.ndarray) -> tuple[int, str]:
        return 0, "predicted value"

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        """A third of the columns in a node, as Breiman advised, and all of them."""
        return [{"max_features": -(-table.width // 3)}, {"max_features": 1.0}]


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRegressor(_ForestRegressor):
    """Predict a number by the mean of many trees, each grown on a sample of the rows.

    Each node takes the best split among some columns that it draws at random (Breiman 2001).
    The forest takes numbers, dates, categories and missing values as they are. The parameters that
    scikit-learn's forest also has mean the same here.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees. More trees never overfit, but take longer.
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}, default="squared_error"
        The loss that the splits lower. "squared_error" is the fastest.
    max_depth : int or None, default=None
        The most splits between a tree's root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest distinct rows that a node needs to be split. A float is a share of the training rows.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows that a leaf may have. A float is a share of the training rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of a tree's total weight that a leaf may have, at most 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many columns each node draws at random and searches. A float is a share of the columns, and None
        means all of them.
    max_leaf_nodes : int or None, default=None
        The most leaves of a tree. If it is given, the splits with the highest gain are made first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity of its whole tree.
    bootstrap : bool, default=True
        Whether each tree draws its rows at random, with replacement, instead of using all of them.
    oob_score : bool or callable, default=False
        Whether to score each training row with the trees that did not draw it. The score is R²,
        unless a function `metric(y_true, y_pred)` is given. It needs `bootstrap`.
    n_jobs : int or None, default=None
        The number of threads, or None for every core. The forest does not depend on it.
    random_state : int, RandomState or None, default=None
        The seed of all random choices.
    verbose : int, default=0
        Accepted for compatibility with scikit-learn. Use `show_progress` to follow a fit.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more until there are `n_estimators`.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree.
    max_samples : int, float or None, default=None
        How many rows a bootstrap draws. A float is a share of the total weight, and None means as many as
        there are rows.
    monotonic_cst : None, default=None
        Accepted for compatibility with scikit-learn. Monotonic constraints are not supported.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, as the named learners do.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
        With `oob_score`, the out-of-bag predictions. They are NaN for a row that every tree drew.
    oob_score_ : float
        With `oob_score`, the score of the out-of-bag predictions.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's mean share of the impurity that a tree's splits remove.
    estimator_ : DecisionTreeRegressor
        An unfitted tree with the parameters of the forest's trees.
    estimators_ : list of DecisionTreeRegressor
        The fitted trees. The list is built each time that it is read.
    estimators_samples_ : list of ndarray
        The rows that each tree drew. A model file does not keep them.
    n_outputs_ : int
        The number of targets of each row.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4]] * 10, [10, 12, 30, 30] * 10
    >>> RandomForestRegressor(random_state=0).fit(X, y).predict([[4]]).tolist()
    [30.0]
    """


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesRegressor(_ForestRegressor):
    """Predict a number by the mean of many trees with random thresholds.

    Each node draws one threshold for each column that it searches, and takes the best of those (Geurts et al.
    2006).
    The forest takes numbers, dates, categories and missing values as they are. The parameters that
    scikit-learn's forest also has mean the same here.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees. More trees never overfit, but take longer.
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}, default="squared_error"
        The loss that the splits lower. "squared_error" is the fastest.
    max_depth : int or None, default=None
        The most splits between a tree's root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest distinct rows that a node needs to be split. A float is a share of the training rows.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows that a leaf may have. A float is a share of the training rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of a tree's total weight that a leaf may have, at most 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many columns each node draws at random and searches. A float is a share of the columns, and None
        means all of them.
    max_leaf_nodes : int or None, default=None
        The most leaves of a tree. If it is given, the splits with the highest gain are made first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity of its whole tree.
    bootstrap : bool, default=False
        Whether each tree draws its rows at random, with replacement, instead of using all of them.
    oob_score : bool or callable, default=False
        Whether to score each training row with the trees that did not draw it. The score is R²,
        unless a function `metric(y_true, y_pred)` is given. It needs `bootstrap`.
    n_jobs : int or None, default=None
        The number of threads, or None for every core. The forest does not depend on it.
    random_state : int, RandomState or None, default=None
        The seed of all random choices.
    verbose : int, default=0
        Accepted for compatibility with scikit-learn. Use `show_progress` to follow a fit.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more until there are `n_estimators`.
    ccp_alpha : float, default=0.0
        The price of a leaf in the cost-complexity pruning of each tree.
    max_samples : int, float or None, default=None
        How many rows a bootstrap draws. A float is a share of the total weight, and None means as many as
        there are rows.
    monotonic_cst : None, default=None
        Accepted for compatibility with scikit-learn. Monotonic constraints are not supported.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, as the named learners do.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
        With `oob_score`, the out-of-bag predictions. They are NaN for a row that every tree drew.
    oob_score_ : float
        With `oob_score`, the score of the out-of-bag predictions.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's mean share of the impurity that a tree's splits remove.
    estimator_ : DecisionTreeRegressor
        An unfitted tree with the parameters of the forest's trees.
    estimators_ : list of DecisionTreeRegressor
        The fitted trees. The list is built each time that it is read.
    estimators_samples_ : list of ndarray
        The rows that each tree drew. A model file does not keep them.
    n_outputs_ : int
        The number of targets of each row.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4]] * 10, [10, 12, 30, 30] * 10
    >>> ExtraTreesRegressor(random_state=0).fit(X, y).predict([[4]]).tolist()
    [30.0]
    """

    bootstrap: bool = False

    _splitter = "random"
    _title = "Extra trees"
