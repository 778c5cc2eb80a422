"""A forest's parameters, and the tree that they describe."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nearkin._runtime import NearkinError, setting
from nearkin.data import (
    FOR_TREES,
    ComplexityParameter,
    KindOptions,
    PreprocessingLearner,
    check_finite,
    check_flag,
    check_number,
    log_spaced_integers,
)
from nearkin.trees import DecisionTree


@dataclass(eq=False, repr=False)
class ForestParameters(PreprocessingLearner):
    """The parameters of every forest. Each field is an argument of the constructor, which only stores it."""

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    oob_score: bool | Callable[[np.ndarray, np.ndarray], float] = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0
    warm_start: bool = False
    ccp_alpha: float = 0.0
    max_samples: float | None = None
    monotonic_cst: ArrayLike | None = None
    kinds: KindOptions | None = None
    preprocess: bool = False

    _form = FOR_TREES
    _tree_class: ClassVar[type[DecisionTree]]
    _splitter: ClassVar[str] = "best"

    complexity_parameters: ClassVar[Mapping[str, ComplexityParameter]] = {
        "n_estimators": ComplexityParameter(
            None, "number of trees", lambda *_: log_spaced_integers(1, 100), aliases=("size", "trees")
        ),
        "max_depth": ComplexityParameter("smaller", "greatest depth", lambda *_: (1, 2, 3, 4, 6, 8, 12, 16)),
        "min_samples_leaf": ComplexityParameter("larger"),
        "min_samples_split": ComplexityParameter("larger"),
        "max_leaf_nodes": ComplexityParameter("smaller"),
        "max_features": ComplexityParameter("smaller"),
        "ccp_alpha": ComplexityParameter("larger"),
    }

    def _template(self) -> DecisionTree:
        """An unfitted tree with the parameters of the forest's trees."""
        shared = {each.name for each in fields(self._tree_class)} & vars(self).keys()
        return self._tree_class(splitter=self._splitter, **{name: getattr(self, name) for name in shared})

    def _check_params(self) -> None:
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_flag("bootstrap", self.bootstrap)
        check_flag("warm_start", self.warm_start)
        if not callable(self.oob_score):
            check_flag("oob_score", self.oob_score)
        if self.max_samples is not None:
            check_finite("max_samples", self.max_samples, 0, above=True)
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            name = "oob_score" if self.oob_score else "max_samples"
            raise NearkinError(f"{name} needs a bootstrap; give {setting('bootstrap', True)}")
        self._template()._check_params()
