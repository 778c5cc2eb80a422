"""The gradient and Hessian of each loss, a block of rows at a time.

Sums are kept for each block, so that their total does not depend on how threads share the rows.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy import float32, ndarray

from nearkin._runtime import ArrayOf, Floats, Floats2D, Singles, jit

SQUARED, QUANTILE, POISSON, LOG_LOSS = range(4)
BLOCK = 512

_ZERO, _ONE, _LOWEST_POWER = float32(0), float32(1), float32(-60)
_LOG2_E, _LOG_2 = float32(1 / math.log(2)), float32(math.log(2))
# Highest power first: Taylor's series of 2^r for |r| <= 1/2, and of 2 atanh(z) / z in z^2 for z <= 1/3.
_POWER_SERIES = tuple(float32(math.log(2) ** k / math.factorial(k)) for k in range(7, -1, -1))
_LOG_SERIES = tuple(float32(2 / k) for k in range(13, 0, -2))


class Objective(NamedTuple):
    """The rows are padded to whole blocks. An *output* is a score of each row: one, or one for each class."""

    loss: int
    quantile: float
    targets: Floats
    # Each is zero where the other is not.
    weights: Singles
    held_out_weights: Singles
    # (outputs, rows)
    scores: Floats2D
    # (outputs, 2, rows): weighted gradients, then weighted Hessians.
    derivatives: Annotated[ndarray, ArrayOf("float32", 3)]
    # (blocks, 2 * outputs + 1): each output's absolute gradients and Hessians, then the held-out loss.
    block_sums: Floats2D


@jit(inline=True, reorder=True)
def _exp(x: float32) -> float32:
    """For x up to 80, in a form that vectorises. It stays above 2^-60."""
    power = max(x * _LOG2_E, _LOWEST_POWER)
    whole, value = np.rint(power), _ZERO
    for term in _POWER_SERIES:
        value = value * (power - whole) + term
    return value * np.int32((np.int32(whole) + 127) << 23).view(float32)


@jit(inline=True, reorder=True)
def _log(x: float32) -> float32:
    """For x of 1 or more, in a form that vectorises."""
    bits, value = float32(x).view(np.int32), _ZERO
    fraction = np.int32(bits & 0x7FFFFF | 0x3F800000).view(float32)
    z = (fraction - _ONE) / (fraction + _ONE)
    for term in _LOG_SERIES:
        value = value * (z * z) + term
    return value * z + float32(np.int32((bits >> 23) - 127)) * _LOG_2


@jit(inner=True, reorder=True)
def _one_output(objective: Objective, start: int) -> float32:
    loss, quantile, total = objective.loss, float32(objective.quantile), _ZERO
    targets, scores = objective.targets[start:], objective.scores[0, start:]
    weights, held_out = objective.weights[start:], objective.held_out_weights[start:]
    gradients, hessians = objective.derivatives[0, 0, start:], objective.derivatives[0, 1, start:]
    if loss == LOG_LOSS:
        for row in range(BLOCK):
            sign = _ONE - float32(2 * targets[row])
            against = float32(scores[row]) * sign
            odds = _exp(-abs(against))
            larger = _ONE / (_ONE + odds)
            gradients[row] = weights[row] * sign * larger * (_ONE if against > _ZERO else odds)
            hessians[row] = weights[row] * larger * larger * odds
            total += held_out[row] * (_log(_ONE + odds) + max(against, _ZERO))
    elif loss == POISSON:
        for row in range(BLOCK):
            score, target = min(float32(scores[row]), float32(40)), float32(targets[row])
            mean = _exp(score)
            gradients[row], hessians[row] = weights[row] * (mean - target), weights[row] * mean
            total += held_out[row] * (mean - target * score)
    else:
        for row in range(BLOCK):
            error = float32(scores[row] - targets[row])
            slope = _ONE - quantile if error > _ZERO else -quantile if error < _ZERO else _ZERO
            slope = error if loss == SQUARED else slope
            gradients[row], hessians[row] = weights[row] * slope, weights[row]
            total += held_out[row] * slope * error
    return total


@jit(inner=True, reorder=True)
def _softmax(objective: Objective, start: int, scratch: ndarray) -> float32:
    """The Hessian is the diagonal of the true one, as in Friedman, Hastie and Tibshirani 2000."""
    targets, weights = objective.targets[start:], objective.weights[start:]
    held_out, highest, sums, total = objective.held_out_weights[start:], scratch[0], scratch[1], _ZERO
    for row in range(BLOCK):
        highest[row], sums[row] = -np.inf, _ZERO
    for output in range(len(objective.scores)):
        scores = objective.scores[output, start:]
        for row in range(BLOCK):
            highest[row] = max(highest[row], float32(scores[row]))
    for output in range(len(objective.scores)):
        scores, odds = objective.scores[output, start:], objective.derivatives[output, 0, start:]
        for row in range(BLOCK):
            below = float32(scores[row]) - highest[row]
            odds[row] = _exp(below)
            sums[row] += odds[row]
            total -= held_out[row] * (below if targets[row] == output else _ZERO)
    for row in range(BLOCK):
        total += held_out[row] * _log(sums[row])
    for output in range(len(objective.scores)):
        gradients, hessians = (
            objective.derivatives[output, 0, start:],
            objective.derivatives[output, 1, start:],
        )
        for row in range(BLOCK):
            share = gradients[row] / sums[row]
            gradients[row] = weights[row] * (share - (_ONE if targets[row] == output else _ZERO))
            hessians[row] = weights[row] * share * (_ONE - share)
    return total


@jit(inner=True, reorder=True)
def differentiate(objective: Objective, start: int, stop: int, scratch: ndarray) -> None:
    """Fill `derivatives` and `block_sums` for these rows. `scratch` is float32 of shape (2, BLOCK)."""
    outputs = len(objective.scores)
    for block in range(start // BLOCK, stop // BLOCK):
        first, sums = block * BLOCK, objective.block_sums[block]
        sums[2 * outputs] = (
            _softmax(objective, first, scratch) if outputs > 1 else _one_output(objective, first)
        )
        for index in range(2 * outputs):
            values, total = objective.derivatives[index >> 1, index & 1, first:], _ZERO
            for row in range(BLOCK):
                total += abs(values[row])
            sums[index] = total
