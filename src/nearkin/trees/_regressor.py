"""Regression trees."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from nearkin._runtime import NearkinError, setting
from nearkin.data import Table, numeric_target
from nearkin.trees._base import DecisionTree
from nearkin.trees._fitted import Examples, FittedTree
from nearkin.trees._score_loops import ABSOLUTE, POISSON, SQUARES

_LARGEST_TARGET = 1e100


class DecisionTreeRegressor(RegressorMixin, DecisionTree):
    """A regression tree. Parameters as in `DecisionTreeClassifier`, but for these.

    Parameters
    ----------
    criterion : "squared_error" (or "friedman_mse") and "poisson" predict means; "absolute_error" medians.
    pruning : None or "validation".

    >>> print(DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [10, 12, 30, 30]))
    Decision tree: 2 leaves, depth 1, 4 rows
    x0 <= 2.5: 11 (2 rows, RMSE 1)
    x0 > 2.5: 30 (2 rows)
    """

    _criteria: ClassVar = {
        "squared_error": SQUARES,
        "friedman_mse": SQUARES,
        "absolute_error": ABSOLUTE,
        "poisson": POISSON,
    }
    _prunings = ("validation",)

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_split: str = "subset",
        pruning: str | None = None,
        validation_fraction: float = 0.25,
        kinds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_split = categorical_split
        self.pruning = pruning
        self.validation_fraction = validation_fraction
        self.kinds = kinds
        self.n_jobs = n_jobs

    def _examples(
        self, table: Table, target: np.ndarray, weights: np.ndarray, classes: list[np.ndarray] | None = None
    ) -> tuple[Examples, list[np.ndarray]]:
        targets = numeric_target(target)
        targets[weights == 0] = 0  # so that an absent row is refused for nothing
        if not np.abs(targets).max() <= _LARGEST_TARGET:
            raise NearkinError(
                f"a tree takes targets up to {_LARGEST_TARGET} in size; give them in a larger unit"
            )
        if self.criterion == "poisson" and classes is None and (targets.min() < 0 or not targets.any()):
            raise NearkinError(
                "Poisson regression needs targets that are not negative and not all zero; "
                f"give {setting('criterion', 'squared_error')}"
            )
        return Examples(table, targets, weights, ()), []

    def _answers(
        self, tree: FittedTree, classes: list[np.ndarray], nodes: Any, method: str = "predict"
    ) -> Any:
        return tree.value[nodes, 0] if tree.value.shape[1] == 1 else tree.value[nodes]

    def _scores(self, leaf: int) -> tuple[np.ndarray, str]:
        return self._tree.value[:, 0], "predicted value"

    @property
    def _loss_power(self) -> int:
        return 1 if self.criterion == "absolute_error" else 2
