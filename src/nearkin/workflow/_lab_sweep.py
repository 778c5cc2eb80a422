"""Which parameter the lab sweeps, and over which values."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import NearkinError, listing, option, unknown
from nearkin.data import ComplexityParameter, Learner, Params, Table


@dataclass(frozen=True)
class Sweep:
    parameter: str
    meaning: str
    values: list[object]
    # Whether the values run from the simplest model to the most flexible.
    is_ordered: bool
    # Other settings that suit the sweep, and whether it has no effect without them.
    along_with: Params
    needs_along_with: bool


def plan_sweep(
    learner: Learner,
    asked: str | None,
    values: Iterable[object] | None,
    table: Table,
    y: np.ndarray,
    rows: int,
) -> Sweep:
    """Fill in what the user left open from the learner's declaration. `rows` is a training part's size."""
    params, grid = learner.get_params(), learner.default_grid(table, y)
    declared = {name: each for name, each in learner.complexity_parameters.items() if name in params}
    offered = [
        name for name, each in declared.items() if each.values and (not each.only_if_tuned or name in grid[0])
    ]
    # Failing that, the values of the default grid serve.
    offered = offered or [name for name, each in declared.items() if each.simpler and name in grid[0]]
    if asked is None and not offered:
        raise NearkinError(
            f"{type(learner).__name__} has no setting that makes it more flexible; "
            f"choose another learner, as in {option('learner', 'tree')}"
        )
    name = offered[0] if asked is None else next((n for n in declared if asked in declared[n].aliases), asked)
    if name not in params:
        raise unknown("parameter to sweep:", asked, offered or params)
    own, is_ordered = declared.get(name, ComplexityParameter(None)), name in offered
    if values is not None:
        swept = _listed(name, values)
        numbers = [value for value in swept if isinstance(value, int | float)]
        if is_ordered := is_ordered and len(numbers) == len(swept):
            swept = [*sorted(numbers, reverse=own.simpler == "larger")]
    elif is_ordered and own.values:
        swept = [*own.values(table, rows, [candidate.get(name, params[name]) or 1.0 for candidate in grid])]
    elif is_ordered:
        swept = sorted({each[name] for each in grid if name in each}, reverse=own.simpler == "larger")
    else:
        raise NearkinError(
            f"there are no usual values of {name} here; give some, as in {option('values', '1,2,4')}"
            + (f", or sweep one of {listing(offered)}" if offered else "")
        )
    from_grid = {key for key, each in declared.items() if each.from_grid} - {name}
    along_with = {key: value for key, value in grid[len(grid) // 2].items() if key in from_grid}
    return Sweep(
        name,
        own.meaning or name,
        swept,
        is_ordered and own.simpler is not None,
        along_with | own.along_with,
        own.needs_along_with,
    )


def _listed(name: str, values: Iterable[object]) -> list[object]:
    listed = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
    if len(listed) < 2:
        raise NearkinError(f"give at least two values of {name} to sweep")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]
