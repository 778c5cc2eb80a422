"""Bring what an earlier format stored for a class to what its `_restore` takes today."""

from collections.abc import Callable
from typing import Any

import numpy as np

Values = dict[str, Any]

VERSION = 2


def _to_format_2(name: str, params: Values, state: Values) -> tuple[Values, Values]:
    if "schema" in state:
        state["schema"] |= {"is_compact": False, "first_year": None}
    # In format 1, a row of weight 0 still took a neighbour's place, and its class could still win.
    if state and name in ("KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"):
        state["is_present"] = np.ones(len(state["targets"]), dtype=bool)
        state["marks_gaps"] = False  # kernel models need no such flag: they store each gap's price
    if state and name == "SVC":
        state["has_rows"] = np.ones(len(state["classes"]), dtype=bool)
    if state and name == "KernelRidge":
        state["absent"] = None
    if state and name == "FeatureSelector" and state["gains"] is not None:
        ranked = np.flatnonzero(np.isfinite(state["gains"]))
        state["gains"] = ranked, state["gains"][ranked]
    return params, state


# Each step leads from the version that it is listed under to the next.
_STEPS: dict[int, Callable[[str, Values, Values], tuple[Values, Values]]] = {1: _to_format_2}


def migrated(version: int, name: str, params: Values, state: Values) -> tuple[Values, Values]:
    """The parameters and state of the class called `name`. The state is empty unless it is a fitted learner.

    Models inside them are migrated already. The values are unchecked until `_restore` has seen them.
    """
    for step in range(version, VERSION):
        params, state = _STEPS[step](name, params, state)
    return params, state
