"""Checks of the parameters and arguments that users pass."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, row_label, unknown


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise NearkinError(f"{name} must be True or False, not {value!r}")


def check_number(name: str, value: Any, lowest: float, *, whole: bool = False, above: bool = False) -> None:
    """Require a number of at least `lowest`, or `above` it."""
    # The abstract classes are slow to ask.
    is_number = type(value) is int or (type(value) is float and not whole)
    is_number = is_number or (isinstance(value, Integral if whole else Real) and not isinstance(value, bool))
    if not (is_number and (value > lowest if above else value >= lowest)):
        bound = f"above {lowest}" if above else f"of at least {lowest}"
        raise NearkinError(f"{name} must be a {'whole ' if whole else ''}number {bound}, not {value!r}")


def check_finite(name: str, value: object, lowest: float = -math.inf, *, above: bool = False) -> None:
    if not isinstance(value, (float, int, Real)) or not math.isfinite(value):
        raise NearkinError(f"{name} must be a finite number, not {value!r}")
    check_number(name, value, lowest, above=above)


def check_row(row: object, rows: int) -> None:
    if not isinstance(row, Integral) or not -rows <= int(row) < rows:
        raise NearkinError(f"there is no such row; the last is {row_label(rows - 1)}")
