"""Compiled passes over a dense table."""

import numpy as np
from numpy import ndarray

from nearkin._runtime.jit import jit


@jit()
def dense_statistics(
    values: ndarray,
    weights: ndarray,
    count: ndarray,
    lowest: ndarray,
    highest: ndarray,
    mean: ndarray,
    deviation: ndarray,
    per_span: ndarray,
) -> None:
    """Two passes, the second in units of each column's range so that no square overflows."""
    n, d = values.shape
    for j in range(d):
        lowest[j], highest[j] = np.inf, -np.inf
    for i in range(n):
        weight = weights[i]
        if weight > 0:
            for j in range(d):
                x = values[i, j]
                count[j] += weight if x == x else 0.0
                mean[j] += weight * x if x == x else 0.0
                lowest[j] = x if x < lowest[j] else lowest[j]
                highest[j] = x if x > highest[j] else highest[j]
    for j in range(d):
        if count[j] == 0:
            lowest[j] = highest[j] = 0.0
        varies = highest[j] - lowest[j] > 1e-300
        mean[j] = mean[j] / count[j] if varies else lowest[j]
        per_span[j] = 1 / (highest[j] - lowest[j]) if varies else 0.0
    for i in range(n):
        weight = weights[i]
        if weight > 0:
            for j in range(d):
                step = (values[i, j] - mean[j]) * per_span[j]
                deviation[j] += weight * step * step if step == step else 0.0
    for j in range(d):
        deviation[j] = np.sqrt(deviation[j] / count[j]) / per_span[j] if per_span[j] > 0 else 0.0
