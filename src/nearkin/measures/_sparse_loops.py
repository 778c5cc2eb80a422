"""Compiled distances between sparse rows.

A sum of per-column terms f is F(a) + F(b), with F the distance from zero, corrected by
f(a_j - b_j) - f(a_j) - f(b_j) in the columns that both rows use. An inverted index finds those.
"""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Ints, jit
from nearkin.measures._loops import power_norm

# Below this share of F(a) + F(b), cancellation could reach the tolerance for ties.
_TRUSTED_SHARE = 1e-3

# The starts, columns and values of a CSR matrix.
SparseRows = tuple[Ints, Ints, Floats]


@jit(inline=True)
def _term(step: float, counts_mismatches: bool, power: float) -> float:
    if counts_mismatches:
        return 1.0 if step != 0 else 0.0
    return step * step if power == 2 else abs(step)


@jit(inner=True)
def _merged(first: tuple[ndarray, ...], a: int, second: tuple[ndarray, ...], b: int, form: tuple) -> float:
    """One pair, by walking both rows."""
    weights, counts_mismatches, power, steps, step_weights = form
    i, k, count = first[0][a], second[0][b], 0
    while i < first[0][a + 1] or k < second[0][b + 1]:
        left = first[1][i] if i < first[0][a + 1] else len(weights)
        right = second[1][k] if k < second[0][b + 1] else len(weights)
        steps[count] = abs((first[2][i] if left <= right else 0.0) - (second[2][k] if right <= left else 0.0))
        step_weights[count] = weights[min(left, right)]
        i, k, count = i + (left <= right), k + (right <= left), count + 1
    if power != 1 and power != 2 and power != np.inf:
        return power_norm(steps, step_weights, count, power)
    total = 0.0
    for j in range(count):
        term = step_weights[j] * _term(steps[j], counts_mismatches, power)
        total = max(total, term) if power == np.inf else total + term
    return total


@jit(inner=True)
def _from_zero(rows: tuple[ndarray, ...], row: int, form: tuple) -> float:
    total = 0.0
    for i in range(rows[0][row], rows[0][row + 1]):
        total += form[0][rows[1][i]] * _term(rows[2][i], form[1], form[2])
    return total


@jit(inner=True)
def position_of(ascending: ndarray, value: int) -> int:
    """Where `value` is, or -1."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low if low < len(ascending) and ascending[low] == value else -1


@jit(needed="rarely")
def sparse_block(
    first: SparseRows,
    second: SparseRows,
    inverted: tuple[Ints, Ints, Ints, Floats],
    form: tuple[Floats, bool, float, Floats, Floats],
    out: Floats2D,
    sizes: Floats,
) -> None:
    weights, counts_mismatches, power = form[:3]
    used, starts, rows, values = inverted
    for b in range(len(sizes)):
        sizes[b] = _from_zero(second, b, form)
    for a in range(len(out)):
        total, size = out[a], _from_zero(first, a, form)
        for b in range(len(sizes)):
            total[b] = size + sizes[b] if power == 1 or power == 2 else np.nan
        for i in range(first[0][a], first[0][a + 1]):
            place = position_of(used, first[1][i])
            if place >= 0:
                value, weight = first[2][i], weights[first[1][i]]
                own = _term(value, counts_mismatches, power)
                for k in range(starts[place], starts[place + 1]):
                    apart = own + _term(values[k], counts_mismatches, power)
                    total[rows[k]] += weight * (_term(value - values[k], counts_mismatches, power) - apart)
        for b in range(len(sizes)):
            if not total[b] >= _TRUSTED_SHARE * (size + sizes[b]):
                total[b] = _merged(first, a, second, b, form)
