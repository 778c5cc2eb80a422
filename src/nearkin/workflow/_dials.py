"""The parameters that make a learner simpler or more flexible, and values worth showing."""

from dataclasses import dataclass, field, replace
from math import comb
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, listing, option, unknown
from nearkin.data import Table

_STEPS, _HIGHEST_DEGREE, _MOST_TERMS = 14, 12, 500
_ALIASES = {"k": ["n_neighbors"], "size": ["max_leaf_nodes"], "degree": ["basis"], "penalty": ["alpha", "C"]}
# The first that a learner has is its usual one.
_MEANINGS = {
    "n_neighbors": "number of neighbours",
    "max_leaf_nodes": "most leaves",
    "gamma": "gamma",
    "alpha": "penalty alpha",
    "C": "C",
    "basis": "polynomial degree",
    "degree": "polynomial degree",
    "max_depth": "greatest depth",
    "min_coverage": "fewest rows of a rule",
}
# Pruning would hide the very overfitting that the lab is to show.
_UNPRUNED = {"pruning": None, "min_samples_leaf": 1, "categorical_split": "subset"}
_ALONG_WITH: dict[str, dict[str, Any]] = {
    "max_leaf_nodes": _UNPRUNED,
    "max_depth": _UNPRUNED,
    "degree": {"kernel": "poly", "coef0": 1.0},
    "min_coverage": {"pruning": False},
}


@dataclass(frozen=True)
class Dial:
    parameter: str
    meaning: str
    values: list[Any]
    # Whether the values run from the simplest model to the most flexible.
    is_ordered: bool = True
    # Other settings that suit the sweep.
    along_with: dict[str, Any] = field(default_factory=dict)


def find_dial(estimator: Any, sweep: str | None, values: Any, table: Table, y: np.ndarray, rows: int) -> Dial:
    """`rows` is the size of a training part."""
    params, grid = estimator.get_params(), estimator.default_grid(table, y)
    known = [name for name in _MEANINGS if name in params and (name != "gamma" or name in grid[0])]
    if sweep is None and not known:
        raise NearkinError(
            f"{type(estimator).__name__} has no setting that makes it more flexible; "
            f"choose another learner, as in {option('learner', 'tree')}"
        )
    names = known if sweep is None else [sweep, *_ALIASES.get(sweep, [])]
    if sweep == "penalty" and "C" in params:
        names = ["C"]
    name = next((name for name in names if name in params), None)
    if name is None:
        raise unknown("parameter to sweep:", sweep, known or params)
    # An SVM's C and epsilon have to suit the target's unit.
    suited = grid[len(grid) // 2] if "kernel" in params else {}
    along_with = {key: value for key, value in suited.items() if key not in (name, "gamma")}
    dial = Dial(name, _MEANINGS.get(name, name), [], name in known, along_with | _ALONG_WITH.get(name, {}))
    if values is None:
        if name not in known:
            raise NearkinError(
                f"there are no usual values of {name} here; give some, as in {option('values', '1,2,4')}, "
                f"or sweep one of {listing(known)}"
            )
        return replace(dial, values=_usual_values(name, grid, params, table, rows))
    values = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if len(values) < 2:
        raise NearkinError(f"give at least two values of {name} to sweep")
    if dial.is_ordered and all(isinstance(value, int | float) for value in values):
        return replace(dial, values=sorted(values, reverse=name in ("n_neighbors", "alpha", "min_coverage")))
    return replace(dial, values=values, is_ordered=False)


def _whole_steps(first: int, last: int) -> list[int]:
    return list(dict.fromkeys(np.geomspace(first, last, _STEPS).round().astype(int).tolist()))


def _usual_values(name: str, grid: list[Any], params: dict[str, Any], table: Table, rows: int) -> list[Any]:
    if name == "n_neighbors":
        # Odd, so that two classes cannot tie.
        return list(dict.fromkeys((k - 1) | 1 for k in _whole_steps(min(max(rows // 2, 3), 201), 1)))
    if name == "max_leaf_nodes":
        return _whole_steps(2, max(rows // 2, 4))
    if name == "min_coverage":
        return _whole_steps(max(rows // 4, 2), 1)[::-2][::-1]
    if name == "max_depth":
        return list(range(1, _STEPS + 1))
    if name == "degree":
        return list(range(1, 7))
    if name == "basis":
        numbers = int((~table.is_category).sum())
        if not numbers:
            raise NearkinError("a polynomial needs a column of numbers, and there is none; sweep the penalty")
        return [d for d in range(1, _HIGHEST_DEGREE + 1) if d <= 2 or comb(numbers + d, d) <= _MOST_TERMS]
    tried = [candidate.get(name, params[name]) or 1.0 for candidate in grid]
    first, last = tried[0], tried[-1]
    if name == "gamma":
        first, last = min(tried) / 100, max(tried) * 100
    elif "kernel" in params and name == "C":
        first, last = min(tried) / 30, max(tried) * 10
    digits = 1 if max(first / last, last / first) > 1e4 else 2
    return list(dict.fromkeys(float(f"{value:.{digits}g}") for value in np.geomspace(first, last, _STEPS)))
