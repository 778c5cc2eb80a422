"""Regression trees."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from nearkin._runtime import NearkinError, setting
from nearkin.data import Table, numeric_target
from nearkin.trees._base import DecisionTree
from nearkin.trees._fitted import FittedTree, TrainingSet
from nearkin.trees._score_loops import ABSOLUTE, POISSON, SQUARES

_MAX_TARGET = 1e100


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(RegressorMixin, DecisionTree):
    """Predict a number by asking a sequence of questions, each about one column.

    The tree takes numbers, dates, categories and missing values as they are. Print a fitted tree to read it.
    The parameters that scikit-learn's tree also has mean the same here.

    Parameters
    ----------
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}, default="squared_error"
        The loss that the splits lower. A leaf predicts the median of its targets under "absolute_error", and
        otherwise their mean. "friedman_mse" is another name for "squared_error".
    splitter : {"best", "random"}, default="best"
        Whether to try every threshold of a column, or one that is drawn at random.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the training rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may have. A float is a share of the training rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total sample weight that a leaf may have, at most 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many columns each node draws at random and searches. A float is a share of the columns, and None
        means all of them.
    random_state : int, RandomState or None, default=None
        The seed for `splitter="random"`, `max_features` and `pruning="validation"`. Nothing else is random.
    max_leaf_nodes : int or None, default=None
        The most leaves. If it is given, the splits with the highest gain are made first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity of the whole tree.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning, which comes last. Higher values give smaller trees.
    monotonic_cst : None, default=None
        Accepted for compatibility with scikit-learn. Monotonic constraints are not supported.
    categorical_split : {"subset", "multiway"}, default="subset"
        Whether a split divides the categories into the best two groups, or gives each one its own branch.
    pruning : "validation" or None, default=None
        "validation" holds out some rows, and removes the splits that do not help on them.
    validation_fraction : float, default=0.25
        The share of the rows that `pruning="validation"` holds out, at most 0.9.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads, or None for every core. The tree does not depend on it.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the impurity that the splits remove.
    max_features_ : int
        The number of columns that `max_features` stands for.
    n_outputs_ : int
        The number of targets of each row.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> print(DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [10, 12, 30, 30]))
    Decision tree: 2 leaves, depth 1, 4 rows
    x0 <= 2.5: 11 (2 rows, RMSE 1)
    x0 > 2.5: 30 (2 rows)
    """

    criterion: str = "squared_error"

    _criteria: ClassVar = {
        "squared_error": SQUARES,
        "friedman_mse": SQUARES,
        "absolute_error": ABSOLUTE,
        "poisson": POISSON,
    }
    _prunings = ("validation",)

    def _training_set(
        self, table: Table, target: np.ndarray, weights: np.ndarray, classes: list[np.ndarray] | None = None
    ) -> tuple[TrainingSet, list[np.ndarray]]:
        targets = numeric_target(target)
        targets[weights == 0] = 0  # so that an absent row is refused for nothing
        if not np.abs(targets).max() <= _MAX_TARGET:
            raise NearkinError(
                f"a tree takes targets up to {_MAX_TARGET} in size; give them in a larger unit"
            )
        if self.criterion == "poisson" and classes is None and (targets.min() < 0 or not targets.any()):
            raise NearkinError(
                "Poisson regression needs targets that are not negative and not all zero; "
                f"give {setting('criterion', 'squared_error')}"
            )
        return TrainingSet(table, targets, weights, ()), []

    def _predictions_at(
        self, tree: FittedTree, classes: list[np.ndarray], nodes: np.ndarray, method: str = "predict"
    ) -> np.ndarray:
        return tree.value[nodes, 0] if tree.value.shape[1] == 1 else tree.value[nodes]

    def _scores(self, leaf: int) -> tuple[np.ndarray, str]:
        return self._tree.value[:, 0], "predicted value"
