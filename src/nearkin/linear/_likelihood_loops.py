"""Compiled passes over the rows' scores. One column of scores means two classes; more mean softmax."""

import math

from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Ints, Reals2D, jit, reshaped
from nearkin.kernels import power_of_two

# Probabilities stop here, so that no product of them is subnormal and slow.
_LOWEST_EXPONENT = -200.0
_LOG2_E = 1 / math.log(2)


@jit(inner=True, reorder=True)
def _exponentiate(values: ndarray) -> None:
    for j in range(len(values)):
        values[j] = power_of_two((values[j] if values[j] > _LOWEST_EXPONENT else _LOWEST_EXPONENT) * _LOG2_E)


@jit(inner=True, reorder=True)
def _total(values: ndarray) -> float:
    total = 0.0
    for j in range(len(values)):
        total += values[j]
    return total


@jit(needed="on large tables")
def log_loss(
    scores: Floats2D,
    change: Floats2D,
    step: float,
    codes: Ints,
    weights: Floats,
    probabilities: Floats2D,
    residuals: Floats2D,
    curvature: Floats2D,
) -> float:
    """The loss at scores + step * change, with its first and (diagonal) second derivative in each score.

    1 - p is summed from the other classes, so a row that is nearly certain keeps its digits.
    """
    rows, classes = scores.shape
    loss = 0.0
    if classes == 1:
        for i in range(rows):
            sign = 2.0 * codes[i] - 1
            margin = sign * (scores[i, 0] + step * change[i, 0])
            odds = math.exp(max(-abs(margin), _LOWEST_EXPONENT))
            likelier = 1 / (1 + odds)
            loss += weights[i] * (math.log1p(odds) + max(-margin, 0.0))
            residuals[i, 0] = -sign * weights[i] * (odds * likelier if margin > 0 else likelier)
            curvature[i, 0] = weights[i] * odds * likelier * likelier
        return loss
    for i in range(rows):
        shares, top, highest = probabilities[i], 0, -math.inf
        for k in range(classes):
            shares[k] = score = scores[i, k] + step * change[i, k]
            top, highest = (k, score) if score > highest else (top, highest)
        loss += weights[i] * (highest - shares[codes[i]])
        for k in range(classes):
            shares[k] -= highest
        curvature[i, 0] = top  # kept for the second pass
    _exponentiate(reshaped(probabilities, (rows * classes,)))
    for i in range(rows):
        shares, code, weight, top = probabilities[i], codes[i], weights[i], int(curvature[i, 0])
        shares[top] = 0.0
        others = _total(shares)
        shares[top] = 1.0
        loss += weight * math.log1p(others)
        likeliest = 1 / (1 + others)
        for k in range(classes):
            shares[k] *= likeliest
            residuals[i, k] = weight * shares[k]
            curvature[i, k] = weight * shares[k] * (1 - shares[k])
        curvature[i, top] = weight * others * likeliest * likeliest
        residuals[i, code] = -weight * (others * likeliest if code == top else 1 - shares[code])
    return loss


@jit(reorder=True, needed="on large tables")
def softmax_hessian_times(change: Reals2D, probabilities: Floats2D, codes: Ints, weights: Floats) -> None:
    """Overwrite each row's change of scores u with weight * (diag(p) - pp') u."""
    rows, classes = change.shape
    for i in range(rows):
        line, shares = change[i], probabilities[i]
        # Measured from the row's own class, the mean loses no digits where that class is nearly certain.
        own, mean = line[codes[i]], 0.0
        for k in range(classes):
            mean += shares[k] * (line[k] - own)
        for k in range(classes):
            value = weights[i] * shares[k] * ((line[k] - own) - mean)
            line[k] = value if abs(value) > 1e-30 else 0.0
