"""Forests of classification trees."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from nearkin._runtime import quoted
from nearkin.data import Data, Params, Table
from nearkin.forests._base import Forest
from nearkin.trees import DecisionTree, DecisionTreeClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestClassifier(ClassifierMixin, Forest):
    criterion: str = "gini"
    max_features: float | str | None = "sqrt"
    class_weight: dict[Any, float] | list[dict[Any, float]] | str | None = None

    _tree_class = DecisionTreeClassifier

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _template(self) -> DecisionTree:
        template = super()._template()
        if self.class_weight == "balanced_subsample":
            return template.shallow_copy({"class_weight": None if self.bootstrap else "balanced"})
        return template

    @property
    def classes_(self) -> np.ndarray | list[np.ndarray]:
        """The sorted classes; a list of such arrays if there are several targets."""
        return self._classes if self.n_outputs_ > 1 else self._classes[0]

    @property
    def n_classes_(self) -> list[int] | int:
        return list(self._sizes) if self.n_outputs_ > 1 else self._sizes[0]

    @property
    def oob_decision_function_(self) -> np.ndarray:
        shares = self._answer(self._out_of_bag_results[1], "predict_proba")
        if self.n_outputs_ == 1:
            return shares
        return np.dstack([np.pad(each, [(0, 0), (0, max(self._sizes) - each.shape[1])]) for each in shares])

    def predict_proba(self, X: Data) -> Any:
        """Return each class's mean share of the row's leaves, in the order of `classes_`."""
        return self._answer(self._means(X), "predict_proba")

    def predict_with_proba(self, table: Data) -> tuple[Any, Any]:
        values = self._means(table)
        return self._answer(values), self._answer(values, "predict_proba")

    def predict_log_proba(self, X: Data) -> Any:
        """Return the logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._answer(np.log(self._means(X)), "predict_proba")

    def _answer(self, values: np.ndarray, method: str = "predict") -> Any:
        if len(self._classes) == 1:
            return self._classes[0][values.argmax(axis=1)] if method == "predict" else values
        shares = np.split(values, np.cumsum(self._sizes[:-1]), axis=1)
        if method != "predict":
            return shares
        return np.column_stack([known[own.argmax(axis=1)] for known, own in zip(self._classes, shares)])

    def _default_oob_score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())

    def _explained_value(self, values: np.ndarray) -> tuple[int, str]:
        chosen = int(values.argmax())
        return chosen, f"probability of {quoted(self._classes[0][chosen])}"

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        """The usual number of columns in a node, and twice that."""
        return [{"max_features": "sqrt"}, {"max_features": min(2 * math.isqrt(table.width), table.width)}]


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestClassifier(_ForestClassifier):
    """Predict a class by the mean probabilities of many trees, each grown on a sample of the rows.

    Each node takes the best split among some columns that it draws at random (Breiman 2001).
    The forest takes numbers, dates, categories and missing values as they are. The parameters that
    scikit-learn's forest also has mean the same here.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees. More trees never overfit, but take longer.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        How splits are compared. "gini" is the fastest.
    max_depth : int or None, default=None
        The most splits between a tree's root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest distinct rows that a node needs to be split. A float is a share of the training rows.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows that a leaf may have. A float is a share of the training rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of a tree's total weight that a leaf may have, at most 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many columns each node draws at random and searches. A float is a share of the columns, and None
        means all of them.
    max_leaf_nodes : int or None, default=None
        The most leaves of a tree. If it is given, the splits with the highest gain are made first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity of its whole tree.
    bootstrap : bool, default=True
        Whether each tree draws its rows at random, with replacement, instead of using all of them.
    oob_score : bool or callable, default=False
        Whether to score each training row with the trees that did not draw it. The score is accuracy,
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
    class_weight : dict, list of dict, "balanced", "balanced_subsample" or None, default=None
        A factor for the weight of each class's rows, with one dict for each target. "balanced" makes the
        factors inversely proportional to the classes' numbers of rows, and "balanced_subsample" to their
        numbers in each tree's sample.

    Attributes
    ----------
    classes_ : ndarray or list of ndarray
        The sorted classes, with one array for each target if there are several.
    n_classes_ : int or list of int
        The number of classes, for each target if there are several.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes) or (n_rows, n_classes, n_targets)
        With `oob_score`, the out-of-bag probabilities. They are NaN for a row that every tree drew.
    oob_score_ : float
        With `oob_score`, the score of the out-of-bag predictions.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's mean share of the impurity that a tree's splits remove.
    estimator_ : DecisionTreeClassifier
        An unfitted tree with the parameters of the forest's trees.
    estimators_ : list of DecisionTreeClassifier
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
    >>> X, y = [["red", 1], ["green", 2], ["blue", 3]] * 5, ["stop", "go", "go"] * 5
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([["red", 1]]).tolist()
    ['stop']
    """


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesClassifier(_ForestClassifier):
    """Predict a class by the mean probabilities of many trees with random thresholds.

    Each node draws one threshold for each column that it searches, and takes the best of those (Geurts et al.
    2006).
    The forest takes numbers, dates, categories and missing values as they are. The parameters that
    scikit-learn's forest also has mean the same here.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees. More trees never overfit, but take longer.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        How splits are compared. "gini" is the fastest.
    max_depth : int or None, default=None
        The most splits between a tree's root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest distinct rows that a node needs to be split. A float is a share of the training rows.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows that a leaf may have. A float is a share of the training rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of a tree's total weight that a leaf may have, at most 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many columns each node draws at random and searches. A float is a share of the columns, and None
        means all of them.
    max_leaf_nodes : int or None, default=None
        The most leaves of a tree. If it is given, the splits with the highest gain are made first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity of its whole tree.
    bootstrap : bool, default=False
        Whether each tree draws its rows at random, with replacement, instead of using all of them.
    oob_score : bool or callable, default=False
        Whether to score each training row with the trees that did not draw it. The score is accuracy,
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
    class_weight : dict, list of dict, "balanced", "balanced_subsample" or None, default=None
        A factor for the weight of each class's rows, with one dict for each target. "balanced" makes the
        factors inversely proportional to the classes' numbers of rows, and "balanced_subsample" to their
        numbers in each tree's sample.

    Attributes
    ----------
    classes_ : ndarray or list of ndarray
        The sorted classes, with one array for each target if there are several.
    n_classes_ : int or list of int
        The number of classes, for each target if there are several.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes) or (n_rows, n_classes, n_targets)
        With `oob_score`, the out-of-bag probabilities. They are NaN for a row that every tree drew.
    oob_score_ : float
        With `oob_score`, the score of the out-of-bag predictions.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's mean share of the impurity that a tree's splits remove.
    estimator_ : DecisionTreeClassifier
        An unfitted tree with the parameters of the forest's trees.
    estimators_ : list of DecisionTreeClassifier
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
    >>> X, y = [["red", 1], ["green", 2], ["blue", 3]] * 5, ["stop", "go", "go"] * 5
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict([["red", 1]]).tolist()
    ['stop']
    """

    bootstrap: bool = False

    _splitter = "random"
    _title = "Extra trees"
