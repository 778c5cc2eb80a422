"""The parameters that make a linear model simpler or more flexible."""

from math import comb

from nearkin._runtime import NearkinError
from nearkin.data import ComplexityParameter, Table, log_spaced

_MAX_DEGREE, _MAX_TERMS = 12, 500


def _degrees(table: Table, rows: int, tried: list[float]) -> list[int]:
    numbers = int((~table.is_category).sum())
    if not numbers:
        raise NearkinError("a polynomial needs a column of numbers, and there is none; sweep the penalty")
    return [d for d in range(_MAX_DEGREE + 1) if d <= 2 or comb(numbers + d, d) <= _MAX_TERMS]


def _strengths(table: Table, rows: int, tried: list[float]) -> list[float]:
    return log_spaced(tried[0], tried[-1])


BASIS = ComplexityParameter("smaller", "polynomial degree", _degrees, aliases=("degree",), none_as=1)
ALPHA = ComplexityParameter("larger", "penalty alpha", _strengths, aliases=("penalty",))
INVERSE_PENALTY = ComplexityParameter("smaller", "C", _strengths, aliases=("penalty",))
