"""Bring what an earlier format stored for a class to the state that it declares today."""

from collections.abc import Callable

import numpy as np

from nearkin.data import Params, State

VERSION = 2


def _to_format_2(name: str, params: Params, state: State) -> tuple[Params, State]:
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
_STEPS: dict[int, Callable[[str, Params, State], tuple[Params, State]]] = {1: _to_format_2}


def migrated(version: int, name: str, params: Params, state: State) -> tuple[Params, State]:
    """The parameters and state of the class called `name`. The state is empty unless it is a fitted learner.

    Models inside them are migrated already. The values are unchecked until `restore_state` has seen them.
    """
    for step in range(version, VERSION):
        params, state = _STEPS[step](name, params, state)
    return params, state
