"""A linear model as a formula."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import counted
from nearkin.linear._basis import PolynomialBasis
from nearkin.linear._terms import Terms

_MIN_DIGITS, _MAX_DIGITS = 4, 13
_MAX_FORMULAS = 30
_LINES, _MIN_LINES = 60, 8


@dataclass(frozen=True)
class Formula:
    """One score's formula.

    `score_scale` is the size of a change in the score that matters. `notes` are extra columns to print, by
    heading, each shaped like `coefficients`.
    """

    left_side: str
    coefficients: np.ndarray
    score_scale: float
    notes: dict[str, tuple[np.ndarray, ...]]


def formula_lines(terms: Terms, formulas: Sequence[Formula]) -> list[str]:
    most = max(_MIN_LINES, _LINES // len(formulas))
    names = terms.names()
    lines = [line for formula in formulas[:_MAX_FORMULAS] for line in _lines(terms, names, formula, most)]
    if len(formulas) > _MAX_FORMULAS:
        lines.append(f"and {counted(len(formulas) - _MAX_FORMULAS, 'more formula')}")
    return lines


def _lines(terms: Terms, names: list[str], formula: Formula, most: int) -> list[str]:
    inner, notes, basis = formula.coefficients, formula.notes, terms.basis
    shown, sizes = terms.in_user_units(inner), np.abs(terms.mean) + terms.deviation
    digits = _digits(inner, sizes, formula.score_scale)
    definitions = []
    if isinstance(basis, PolynomialBasis) and basis.degree:
        reach = np.abs(basis.origin) + basis.step * sizes[: len(basis.origin)]
        with np.errstate(over="ignore"):
            powers = [reach[list(factors)].prod() for factors in basis.factors]
        plain_digits = _digits(shown, np.append(powers, sizes[basis.width :]), formula.score_scale)
        if plain_digits <= _MAX_DIGITS:
            digits = plain_digits
        else:
            # Plain powers would cancel beyond what can be printed, or even computed.
            variables = [f"{name}'" for name in terms.number_names]
            shown, names, notes = inner, terms.names(variables), {}
            definitions = [
                f"  where {variable} = ({variable[:-1]} {_signed(-origin, 15)}) / {step:.15g}"
                for variable, origin, step in zip(variables, basis.origin, basis.step)
            ]
    digits = min(digits, 17)
    used = np.flatnonzero(shown[1:])
    effect = np.abs(inner[1:]) * terms.deviation
    chosen = np.sort(used[np.argsort(-effect[used], kind="stable")[:most]])
    is_indicator = np.append(~terms.design.is_number, False)[terms.outputs]
    rows = [[f"{formula.left_side} =", *notes], [f"    {_number(shown[0], digits)}", *_cells(notes, 0)]]
    for term in chosen:
        value, name = shown[1 + term], f"[{names[term]}]" if is_indicator[term] else names[term]
        rows.append([f"  {_signed(value, digits)} * {name}", *_cells(notes, 1 + term)])
    rest = [f"  + {counted(len(used) - len(chosen), 'smaller term')}"] if len(used) > len(chosen) else []
    return [*_aligned(rows), *rest, *map(_printable, definitions)]


def _digits(coefficients: np.ndarray, sizes: np.ndarray, score_scale: float) -> int:
    """Enough that the formula as printed gives the model's scores, however much its terms cancel."""
    with np.errstate(all="ignore"):
        total = abs(coefficients[0]) + np.abs(coefficients[1:]) @ sizes
        lost = np.nan_to_num(np.log10(max(total / (score_scale or total or 1), 1)), nan=99, posinf=99)
    return _MIN_DIGITS + int(lost)


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {_number(abs(value), digits)}"


def _number(value: float, digits: int = _MIN_DIGITS) -> str:
    """A large number is written out, like the smaller ones beside it."""
    return f"{value:.0f}" if 10**digits - 0.5 <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _cells(notes: dict[str, tuple[np.ndarray, ...]], row: int) -> list[str]:
    return [
        " to ".join(_number(values[row]) for values in note if not np.isnan(values[row]))
        for note in notes.values()
    ]


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    ]


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
