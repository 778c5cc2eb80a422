"""A tree's parameters: what they may be, and what they come to on given rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nearkin._runtime import NearkinError, setting, thread_count
from nearkin.data import (
    FOR_TREES,
    ComplexityParameter,
    KindOptions,
    PreprocessingLearner,
    check_choice,
    check_number,
    log_spaced_integers,
)
from nearkin.trees._fitted import TrainingSet
from nearkin.trees._search_loops import GrowthSettings

_NO_LIMIT = 2**31
# Pruning would hide the very overfitting that the lab is to show.
_UNPRUNED = {"pruning": None, "min_samples_leaf": 1, "categorical_split": "subset"}


@dataclass(eq=False, repr=False, kw_only=True)
class TreeParameters(PreprocessingLearner):
    """The parameters of every tree. Each field is an argument of the constructor, which only stores it."""

    criterion: str
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: int | np.random.RandomState | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: ArrayLike | None = None
    categorical_split: str = "subset"
    pruning: str | None = None
    validation_fraction: float = 0.25
    kinds: KindOptions | None = None
    preprocess: bool = False
    n_jobs: int | None = None

    _form = FOR_TREES
    # The names of the criteria, each with its number in compiled code.
    _criteria: ClassVar[dict[str, int]]
    _prunings: ClassVar[tuple[str, ...]]

    complexity_parameters: ClassVar[Mapping[str, ComplexityParameter]] = {
        "max_leaf_nodes": ComplexityParameter(
            "smaller",
            "most leaves",
            lambda table, rows, tried: log_spaced_integers(2, max(rows // 2, 4)),
            aliases=("size",),
            along_with=_UNPRUNED,
        ),
        "max_depth": ComplexityParameter(
            "smaller", "greatest depth", lambda *_: range(1, 15), along_with=_UNPRUNED
        ),
        "max_features": ComplexityParameter("smaller"),
        "confidence": ComplexityParameter("smaller"),
        "ccp_alpha": ComplexityParameter("larger"),
        "min_impurity_decrease": ComplexityParameter("larger"),
        "min_samples_leaf": ComplexityParameter("larger"),
        "min_samples_split": ComplexityParameter("larger"),
        "min_weight_fraction_leaf": ComplexityParameter("larger"),
    }

    def _check_params(self) -> None:
        check_choice("criterion", self.criterion, list(self._criteria))
        check_choice("splitter", self.splitter, ("best", "random"))
        check_choice("categorical_split", self.categorical_split, ("subset", "multiway"))
        if self.pruning is not None:
            check_choice("pruning", self.pruning, self._prunings)
        for name, lowest in (("max_depth", 1), ("max_leaf_nodes", 2)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), lowest, whole=True)
        _check_count_or_share("min_samples_split", self.min_samples_split, 2)
        _check_count_or_share("min_samples_leaf", self.min_samples_leaf, 1, below_one=True)
        if isinstance(self.max_features, str):
            check_choice("max_features", self.max_features, ("sqrt", "log2"))
        elif self.max_features is not None:
            _check_count_or_share("max_features", self.max_features, 1)
        check_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        check_number("ccp_alpha", self.ccp_alpha, 0)
        check_range("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5)
        check_range("validation_fraction", self.validation_fraction, 0.9)
        thread_count(self.n_jobs)
        if self.monotonic_cst is not None and np.any(self.monotonic_cst):
            raise NearkinError(
                f"monotonic constraints are not offered; give {setting('monotonic_cst', None)}"
            )

    def _columns_to_try(self, width: int) -> int:
        wanted = width if self.max_features is None else self.max_features
        if isinstance(wanted, str):
            return max(1, int(math.sqrt(width) if wanted == "sqrt" else math.log2(width)))
        return int(wanted) if isinstance(wanted, Integral) else max(1, int(wanted * width))

    def _settings(self, data: TrainingSet) -> GrowthSettings:
        weights, total, rows = data.weights, float(data.weights.sum()), len(data.weights)
        min_rows = _count(self.min_samples_leaf, rows)
        return GrowthSettings(
            criterion=self._criteria[self.criterion],
            classes=int(sum(data.sizes)),
            uses_gain_ratio=self.criterion == "gain_ratio",
            is_multiway=self.categorical_split == "multiway",
            is_random=self.splitter == "random",
            has_whole_weights=bool((weights == np.floor(weights)).all()),
            max_depth=int(min(self.max_depth or _NO_LIMIT, _NO_LIMIT)),
            max_columns=min(self._columns_to_try(data.table.width), _NO_LIMIT),
            width=data.table.width,
            min_rows_to_split=max(_count(self.min_samples_split, rows), 2 * min_rows),
            min_rows=min_rows,
            min_weight=float(self.min_weight_fraction_leaf * total * (1 - 1e-12)),
            min_gain=float(self.min_impurity_decrease * total * data.targets.shape[1]),
        )


def check_range(name: str, value: float, highest: float, above_zero: bool = False) -> None:
    check_number(name, value, 0, above=above_zero)
    if value > highest:
        raise NearkinError(f"{name} must be at most {highest}, not {value!r}")


def _check_count_or_share(name: str, value: float, lowest: int, below_one: bool = False) -> None:
    if isinstance(value, (int, Integral)) or not isinstance(value, Real):
        check_number(name, value, lowest, whole=True)
    elif not 0 < float(value) <= 1 or (below_one and value == 1):
        raise NearkinError(
            f"{name} must be a whole number of at least {lowest}, or a share between 0 and 1, not {value!r}"
        )


def _count(value: float, rows: int) -> int:
    return min(int(value), _NO_LIMIT) if isinstance(value, (int, Integral)) else math.ceil(value * rows)
