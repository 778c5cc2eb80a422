"""The parameters of boosted trees: what they may be, and what they come to on given rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from nearkin._runtime import NearkinError, quoted, thread_count
from nearkin.boosting._defaults import Settings, default_settings
from nearkin.boosting._trees import MAX_LEAVES
from nearkin.data import (
    FOR_TREES,
    ComplexityParameter,
    Kind,
    KindOptions,
    PreprocessingLearner,
    Table,
    check_flag,
    check_number,
    log_spaced_integers,
)

_MAX_ROUNDS = 1_000_000
# For each parameter that may be "auto": its field of `Settings`, and its least and greatest value. The bounds
# of a whole number are ints. The least of any other is excluded, except where it turns a penalty off.
_AUTOMATIC: dict[str, tuple[str, float, float]] = {
    "n_estimators": ("rounds", 1, _MAX_ROUNDS),
    "learning_rate": ("learning_rate", 0.0, 10.0),
    "max_leaf_nodes": ("max_leaves", 2, MAX_LEAVES),
    "min_samples_leaf": ("min_rows", 1, 2**29),
    "l2_regularization": ("l2", 0.0, 1e12),
    "subsample": ("subsample", 0.0, 1.0),
    "max_features": ("max_features", 0.0, 1.0),
}


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _check_between(name: str, value: Any, lowest: float, highest: float) -> None:
    is_whole = isinstance(lowest, int)
    check_number(
        name,
        value,
        lowest if is_whole else 0,
        whole=is_whole,
        above=not is_whole and name != "l2_regularization",
    )
    if value > highest:
        raise NearkinError(f"{name} must be at most {highest:,.0f}, not {value!r}")


@dataclass(eq=False, repr=False, kw_only=True)
class BoostingParameters(PreprocessingLearner):
    """Each field is an argument of the constructor, which only stores it."""

    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: int | str = "auto"
    l2_regularization: float | str = "auto"
    subsample: float | str = "auto"
    max_features: float | str | None = "auto"
    max_bins: int = 255
    early_stopping: bool = True
    monotonic_cst: Mapping[str | int, int] | Sequence[int] | np.ndarray | None = None
    kinds: KindOptions | None = None
    preprocess: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    _form = FOR_TREES
    # Stopping would hide the very overfitting that the lab is to show.
    complexity_parameters: ClassVar[Mapping[str, ComplexityParameter]] = {
        "n_estimators": ComplexityParameter(
            "smaller",
            "number of trees",
            lambda *_: log_spaced_integers(1, 500),
            aliases=("trees",),
            along_with={"early_stopping": False},
        ),
        "max_leaf_nodes": ComplexityParameter(
            "smaller",
            "most leaves in a tree",
            lambda *_: log_spaced_integers(2, 64),
            aliases=("size",),
            along_with={"early_stopping": False, "min_samples_leaf": 1},
        ),
        "max_depth": ComplexityParameter("smaller"),
        "min_samples_leaf": ComplexityParameter("larger"),
        "l2_regularization": ComplexityParameter("larger"),
    }

    def _given(self) -> dict[str, Any]:
        """Those of the parameters that follow the data which were set to a number."""
        given = {name: value for name in _AUTOMATIC if not _is_auto(value := getattr(self, name))}
        unlimited = {"max_leaf_nodes": MAX_LEAVES, "max_features": 1.0}
        return {name: unlimited.get(name) if value is None else value for name, value in given.items()}

    def _check_params(self) -> None:
        for name, value in self._given().items():
            if name == "max_features" and isinstance(value, Integral):
                check_number(name, value, 1, whole=True)
            else:
                _check_between(name, value, *_AUTOMATIC[name][1:])
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, whole=True)
        _check_between("max_bins", self.max_bins, 2, 255)
        check_flag("early_stopping", self.early_stopping)
        thread_count(self.n_jobs)

    def _default_settings(self, rows: int) -> Settings:
        return default_settings(rows, self.early_stopping)

    def _settings(self, rows: int) -> Settings:
        given: dict[str, Any] = {
            _AUTOMATIC[name][0]: type(_AUTOMATIC[name][1])(value) for name, value in self._given().items()
        }
        if isinstance(self.max_features, Integral):
            given["max_features"] = int(self.max_features)
        settings = replace(self._default_settings(rows), **given)
        depth = min(int(self.max_depth or MAX_LEAVES), MAX_LEAVES)
        leaves = min(settings.max_leaves, 2**depth, max(rows // settings.min_rows, 2))
        return replace(settings, max_leaves=leaves, max_depth=depth, max_bins=int(self.max_bins))

    def _seed(self) -> int:
        seed = 0 if self.random_state is None else self.random_state
        if isinstance(seed, np.random.RandomState):
            return int(check_random_state(seed).randint(2**31))
        _check_between("random_state", seed, 0, 2**32 - 1)
        return int(seed)

    def _directions(self, table: Table) -> dict[int, int]:
        """The monotone constraints, by flat column."""
        schema, wanted = table.schema, self.monotonic_cst
        if wanted is None:
            return {}
        if isinstance(wanted, Mapping):
            by_position = {schema.locate(column): sign for column, sign in wanted.items()}
        elif np.array(wanted, object).shape == (schema.input_width,):
            by_position = dict(enumerate(wanted))
        else:
            raise NearkinError(
                "monotonic_cst must map columns to 1 or -1, like {'price': -1}, or have one entry for each "
                f"of the {schema.input_width} columns, not {quoted(wanted)}"
            )
        for position, sign in by_position.items():
            name = quoted(schema.name(position))
            if not np.isscalar(sign) or sign not in (-1, 0, 1):
                raise NearkinError(f"monotonic_cst of column {name} must be 1, 0 or -1, not {quoted(sign)}")
            if sign and schema.kind(position) not in (Kind.NUMBER, Kind.DATE):
                raise NearkinError(
                    f"only numbers and dates can have a monotonic_cst, and column {name} has neither"
                )
        flat = {position: column for column, position in enumerate(table.flat.tolist())}
        return {
            flat[position]: int(sign) for position, sign in by_position.items() if sign and position in flat
        }
