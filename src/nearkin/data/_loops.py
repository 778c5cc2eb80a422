"""Compiled passes over a table."""

import numpy as np

from nearkin._runtime import Floats, Floats2D, Ints, jit


@jit()
def dense_statistics(
    values: Floats2D,
    weights: Floats,
    count: Floats,
    lowest: Floats,
    highest: Floats,
    mean: Floats,
    deviation: Floats,
    per_span: Floats,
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


@jit(needed="rarely")
def sparse_statistics(
    starts: Ints, columns: Ints, values: Floats, weights: Floats, results: Floats2D, scratch: Floats2D
) -> None:
    """The same for CSR rows. `results` has a row for each of the five statistics, in that order."""
    count, lowest, highest, mean, deviation = results[0], results[1], results[2], results[3], results[4]
    cells, stored, gaps, per_span = scratch[0], scratch[1], scratch[2], scratch[3]
    rows, total = 0, 0.0
    for j in range(len(count)):
        lowest[j], highest[j] = np.inf, -np.inf
    for i, weight in enumerate(weights):
        rows, total = rows + (weight > 0), total + weight
        for at in range(starts[i], starts[i + 1] if weight > 0 else 0):
            j, x = columns[at], values[at]
            cells[j] += 1
            stored[j] += weight
            gaps[j] += weight if x != x else 0.0
            mean[j] += weight * x if x == x else 0.0
            lowest[j] = x if x < lowest[j] else lowest[j]
            highest[j] = x if x > highest[j] else highest[j]
    for j in range(len(count)):
        count[j], zeros = total - gaps[j], 0.0
        if cells[j] < rows or lowest[j] > highest[j]:
            lowest[j], highest[j], zeros = min(lowest[j], 0.0), max(highest[j], 0.0), total - stored[j]
        varies = highest[j] - lowest[j] > 1e-300
        mean[j] = mean[j] / count[j] if varies else lowest[j]
        per_span[j] = 1 / (highest[j] - lowest[j]) if varies else 0.0
        deviation[j] = zeros * (mean[j] * per_span[j]) ** 2
    for i, weight in enumerate(weights):
        for at in range(starts[i], starts[i + 1] if weight > 0 else 0):
            step = (values[at] - mean[columns[at]]) * per_span[columns[at]]
            deviation[columns[at]] += weight * step * step if step == step else 0.0
    for j in range(len(count)):
        deviation[j] = np.sqrt(deviation[j] / count[j]) / per_span[j] if per_span[j] > 0 else 0.0
