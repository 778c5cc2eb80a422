"""What a learner declares about the parameters that make it simpler or more flexible."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from nearkin.data._table import Table
from nearkin.data._types import Params

_STEPS = 14


@dataclass(frozen=True)
class ComplexityParameter:
    """One entry of `Learner.complexity_parameters`, which `refit="one_se"` and the lab read.

    Parameters
    ----------
    simpler : {"smaller", "larger"} or None
        Which values give the simpler model, or None if neither does.
    meaning : str
        The parameter in plain words, for the lab's headings.
    values : callable, optional
        Gives the values that the lab sweeps, simplest first. Its arguments are the table, the number of
        training rows in a fold, and the parameter's value in each candidate of the default grid. Without it,
        the lab sweeps the values that the user lists or, if no parameter has `values`, those of the grid.
    aliases : tuple of str
        Other names by which the lab's `sweep` finds the parameter.
    along_with : dict
        Other settings that suit a sweep. The lab applies them to a learner that was given by name.
    needs_along_with : bool
        Whether the parameter has no effect without those settings, so that the lab always applies them.
    from_grid : bool
        Whether the lab takes its value from the middle of the default grid while it sweeps another one.
    only_if_tuned : bool
        Whether the lab offers it only where the default grid varies it.
    at_most_rows : bool
        Whether a fit needs at least as many rows as the value.
    none_as : float
        The number that the value None stands for.
    ranks_candidates : bool
        Whether `refit="one_se"` orders candidates by it.
    """

    simpler: Literal["smaller", "larger"] | None
    meaning: str = ""
    values: Callable[[Table, int, list[float]], Sequence[float]] | None = None
    aliases: tuple[str, ...] = ()
    along_with: Params = field(default_factory=dict)
    needs_along_with: bool = False
    from_grid: bool = False
    only_if_tuned: bool = False
    at_most_rows: bool = False
    none_as: float = math.inf
    ranks_candidates: bool = True


def log_spaced(first: float, last: float) -> list[float]:
    """Round numbers from `first` to `last`, evenly spaced on a logarithmic scale."""
    digits = 1 if max(first / last, last / first) > 1e4 else 2
    return list(dict.fromkeys(float(f"{value:.{digits}g}") for value in np.geomspace(first, last, _STEPS)))


def log_spaced_integers(first: int, last: int) -> list[int]:
    return list(dict.fromkeys(np.geomspace(first, last, _STEPS).round().astype(int).tolist()))
