"""Compiled distances between dense rows.

Every loop adds a pair's terms in column order, without fusing or regrouping, so that all of them give the
very same number for the same pair.
"""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, jit

TILE = 256


@jit(inner=True)
def power_norm(steps: ndarray, weights: ndarray, count: int, power: float) -> float:
    """The weighted p-norm of `steps[:count]`, in units of the largest so that no power overflows."""
    largest = 0.0
    for j in range(count):
        if weights[j] > 0 and steps[j] > largest:
            largest = steps[j]
    if largest == 0 or largest == np.inf:
        return largest
    total = 0.0
    for j in range(count):
        if weights[j] > 0:
            total += weights[j] * (steps[j] / largest) ** power
    return largest * total ** (1 / power)


@jit(inline=True)
def accumulate(
    query: ndarray,
    transposed: ndarray,
    start: int,
    weights: ndarray,
    is_category: ndarray,
    power: float,
    scratch: ndarray,
    out: ndarray,
) -> None:
    """Add to `out` the reduced distances from `query` to the rows from `start` on."""
    count = len(out)
    if power != 2 and power != 1 and power != np.inf:
        for i in range(count):
            for j in range(len(query)):
                scratch[j] = abs(query[j] - transposed[j, start + i])
            out[i] = power_norm(scratch, weights, len(query), power)
        return
    for j in range(len(query)):
        value, weight, column = query[j], weights[j], transposed[j, start : start + count]
        if weight == 0:
            continue
        if is_category[j]:
            for i in range(count):
                out[i] += weight if column[i] != value else 0.0
        elif power == 2:
            for i in range(count):
                step = value - column[i]
                out[i] += weight * (step * step)
        elif power == 1:
            for i in range(count):
                out[i] += weight * abs(value - column[i])
        else:
            for i in range(count):
                step = weight * abs(value - column[i])
                out[i] = step if step > out[i] else out[i]


@jit()
def dense_block(
    rows: Floats2D,
    transposed: Floats2D,
    weights: Floats,
    is_category: Bools,
    power: float,
    scratch: Floats,
    out: Floats2D,
) -> None:
    for start in range(0, out.shape[1], TILE):
        for i in range(len(rows)):
            accumulate(
                rows[i], transposed, start, weights, is_category, power, scratch, out[i, start : start + TILE]
            )


@jit()
def gower_block(
    rows: Floats2D, transposed: Floats2D, weights: Floats, ranges: Floats, shared: Floats, out: Floats2D
) -> None:
    """A range of 0 marks a column that is compared for equality."""
    for start in range(0, out.shape[1], TILE):
        for q in range(len(rows)):
            total = out[q, start : start + TILE]
            for i in range(len(total)):
                total[i] = shared[i] = 0.0
            for j in range(rows.shape[1]):
                value, weight, column = rows[q, j], weights[j], transposed[j, start : start + TILE]
                if value != value:
                    continue
                exact, per_unit = ranges[j] == 0, weight / ranges[j]
                for i in range(len(total)):
                    other = column[i]
                    term = (weight if other != value else 0.0) if exact else per_unit * abs(value - other)
                    total[i] += term if other == other else 0.0
                    shared[i] += weight if other == other else 0.0
            for i in range(len(total)):
                total[i] = total[i] / shared[i] if shared[i] > 0 else 1.0
