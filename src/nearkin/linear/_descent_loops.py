"""Compiled steps of coordinate descent and of the active-set method."""

import math

from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Ints, UInt32s, UInt64s, jit


@jit(inline=True)
def _best_value(correlation: float, curvature: float, l1: float, floor: float) -> float:
    """The b of at least `floor` that minimises curvature * b^2 / 2 - correlation * b + l1 * |b|."""
    if correlation > l1:
        return (correlation - l1) / curvature
    return max((correlation + l1) / curvature, floor) if correlation < -l1 else 0.0


@jit(reorder=True)
def gram_epochs(
    gram: Floats2D,
    descent: Floats,
    slopes: Floats,
    l1: Floats,
    ridge: Floats,
    floor: Floats,
    epochs: int,
    tolerance: float,
) -> float:
    """Update each slope in turn, keeping `descent` current. Gives the last epoch's worst violation."""
    worst = 0.0
    for _ in range(epochs):
        worst = 0.0
        for j in range(len(slopes)):
            line = gram[j]
            curvature = line[j] + ridge[j]
            if curvature <= 0:
                continue
            value = _best_value(descent[j] + line[j] * slopes[j], curvature, l1[j], floor[j])
            change = value - slopes[j]
            if change != 0:
                slopes[j] = value
                worst = max(worst, abs(change) * curvature / (1 + ridge[j]))
                for i in range(len(descent)):
                    descent[i] -= change * line[i]
        if worst <= tolerance:
            break
    return worst


@jit()
def gather(gram: Floats2D, chosen: UInt64s, out: Floats2D) -> None:
    """The upper triangle of the chosen rows and columns."""
    for i in range(len(chosen)):
        line, later, target = gram[chosen[i]], chosen[i:], out[i, i:]
        for j in range(len(later)):
            target[j] = line[later[j]]


@jit(inner=True, reorder=True)
def _solve(factor: ndarray, size: int, step: ndarray) -> None:
    """Overwrite `step` with the solution of R'R x = step, for the leading `size` rows of R."""
    for i in range(size):
        value = step[i] = step[i] / factor[i, i]
        line, rest = factor[i, i + 1 : size], step[i + 1 : size]
        for j in range(len(line)):
            rest[j] -= value * line[j]
    for i in range(size - 1, -1, -1):
        line, rest, total = factor[i, i + 1 : size], step[i + 1 : size], 0.0
        for j in range(len(line)):
            total += line[j] * rest[j]
        step[i] = (step[i] - total) / factor[i, i]


@jit(inner=True, reorder=True)
def _drop_column(factor: ndarray, size: int, column: int) -> None:
    """Remove a column, and make R triangular again by Givens rotations."""
    for i in range(size):
        line = factor[i, max(column, i - 1) : size]
        for j in range(len(line) - 1):
            line[j] = line[j + 1]
    for i in range(column, size - 1):
        upper, lower = factor[i, i : size - 1], factor[i + 1, i : size - 1]
        length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cosine, sine = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cosine * upper[j] + sine * lower[j], cosine * lower[j] - sine * upper[j]


@jit()
def orthant_steps(
    factor: Floats2D,
    correlation: Floats,
    slopes: Floats,
    signs: Floats,
    active: Ints,
    step: Floats,
    most: int,
) -> int:
    """Head for the minimum with these signs. A slope that reaches zero stays there, and the rest go on.

    A sign of zero leaves its slope free. `active` lists the slopes that `factor` and `correlation` still
    cover. Gives how many those are if `most` steps were not enough, and 0 at the minimum.
    """
    size = len(active)
    for _ in range(most):
        for i in range(size):
            step[i] = correlation[i]
        _solve(factor, size, step)
        reach, blocker = 1.0, -1
        for i in range(size):
            if signs[active[i]] * (slopes[active[i]] + reach * step[i]) < 0 and step[i] != 0:
                reach, blocker = max(-slopes[active[i]] / step[i], 0.0), i
        for i in range(size):
            slopes[active[i]] += reach * step[i]
            correlation[i] *= 1 - reach
        if blocker < 0:
            return 0
        slopes[active[blocker]] = 0.0
        _drop_column(factor, size, blocker)
        size -= 1
        for i in range(blocker, size):
            active[i], correlation[i] = active[i + 1], correlation[i + 1]
    return size


@jit(reorder=True, needed="on large tables")
def column_epoch(
    matrix: tuple[Ints, UInt32s, Floats],
    coordinates: tuple[Ints, Ints],
    curvature: tuple[Floats2D, Floats2D, Floats],
    penalty: tuple[Floats, Floats, Floats],
    descent: Floats,
    slopes: Floats,
    moved: Floats2D,
) -> float:
    """Update each slope once, from the columns themselves. Gives the worst violation.

    `descent` stays as it was at the start; `moved` holds how far each class's scores have moved since,
    and in its last row their mean under the probabilities `coupling`, which only softmax has.
    """
    starts, indices, data = matrix
    columns, classes = coordinates
    weights, coupling, diagonal = curvature
    l1, ridge, floor = penalty
    mixed, worst = moved[len(moved) - 1], 0.0
    for j in range(len(slopes)):
        if diagonal[j] + ridge[j] <= 0:
            continue
        first, last = starts[columns[j]], starts[columns[j] + 1]
        rows, cells = indices[first:last], data[first:last]
        weight, scores, correlation = weights[classes[j]], moved[classes[j]], descent[j]
        if len(coupling):
            for i in range(len(rows)):
                correlation -= cells[i] * weight[rows[i]] * (scores[rows[i]] - mixed[rows[i]])
        else:
            for i in range(len(rows)):
                correlation -= cells[i] * weight[rows[i]] * scores[rows[i]]
        value = _best_value(correlation + diagonal[j] * slopes[j], diagonal[j] + ridge[j], l1[j], floor[j])
        change = value - slopes[j]
        if change == 0:
            continue
        slopes[j] = value
        worst = max(worst, abs(change) * (diagonal[j] + ridge[j]) / (1 + ridge[j]))
        for i in range(len(rows)):
            scores[rows[i]] += change * cells[i]
        if len(coupling):
            probability = coupling[classes[j]]
            for i in range(len(rows)):
                mixed[rows[i]] += change * cells[i] * probability[rows[i]]
    return worst
