"""Newton's method for a small dense problem, along a whole path of ridges.

The objective is that of `_newton.py`. The slopes of softmax are written in an orthonormal basis of the
vectors that sum to zero over the classes, which keeps the penalty and makes the Hessian definite.
"""

import math
from typing import NamedTuple

from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Ints, jit

_MAX_STEPS, _SHORTEST_STEP = 40, 1e-12


class SmallProblem(NamedTuple):
    """The unknowns are a slope for each column, for one direction of the basis after another."""

    # (columns, rows)
    columns: Floats2D
    codes: Ints
    weights: Floats
    # (classes, directions)
    basis: Floats2D
    # Scratch: (classes, rows), (directions, rows), and twice (rows,).
    probabilities: Floats2D
    means: Floats2D
    factors: Floats
    products: Floats


@jit(inner=True, reorder=True)
def _dot(first: ndarray, second: ndarray, length: int) -> float:
    total = 0.0
    for index in range(length):
        total += first[index] * second[index]
    return total


@jit(inner=True)
def _evaluate(problem: SmallProblem, slopes: ndarray, ridge: ndarray) -> float:
    """The objective. Fills the probabilities, and the mean of each direction under them."""
    columns, codes, weights, basis, probabilities, means, _, _ = problem
    (width, rows), (classes, rank), objective = columns.shape, basis.shape, 0.0
    for a in range(rank):
        for row in range(rows):
            means[a, row] = 0.0
        for i in range(width):
            slope = slopes[a * width + i]
            objective += ridge[i] * slope * slope / 2
            for row in range(rows):
                means[a, row] += slope * columns[i, row]
    for row in range(rows):
        highest, total = -math.inf, 0.0
        for k in range(classes):
            logit = 0.0
            for a in range(rank):
                logit += basis[k, a] * means[a, row]
            probabilities[k, row], highest = logit, max(highest, logit)
        own = probabilities[codes[row], row] - highest
        for k in range(classes):
            probabilities[k, row] = math.exp(max(probabilities[k, row] - highest, -200.0))
            total += probabilities[k, row]
        objective += weights[row] * (math.log(total) - own)
        for a in range(rank):
            means[a, row] = 0.0
        for k in range(classes):
            probabilities[k, row] /= total
            for a in range(rank):
                means[a, row] += probabilities[k, row] * basis[k, a]
    return objective


@jit(inner=True)
def _differentiate(problem: SmallProblem, slopes: ndarray, ridge: ndarray, system: ndarray) -> None:
    """Fill the lower triangle of `system` with the Hessian, and its last row with the gradient."""
    columns, codes, weights, basis, probabilities, means, factors, products = problem
    (width, rows), (classes, rank) = columns.shape, basis.shape
    for a in range(rank):
        for b in range(a + 1):
            for row in range(rows):
                factors[row] = 0.0
                for k in range(classes):
                    apart = (basis[k, a] - means[a, row]) * (basis[k, b] - means[b, row])
                    factors[row] += weights[row] * probabilities[k, row] * apart
            for i in range(width):
                for row in range(rows):
                    products[row] = factors[row] * columns[i, row]
                for j in range(i + 1):
                    entry = _dot(products, columns[j], rows) + (ridge[i] if (a == b) & (i == j) else 0.0)
                    system[a * width + i, b * width + j] = system[a * width + j, b * width + i] = entry
        for row in range(rows):
            factors[row] = weights[row] * (means[a, row] - basis[codes[row], a])
        for i in range(width):
            system[-1, a * width + i] = _dot(factors, columns[i], rows) + ridge[i] * slopes[a * width + i]


@jit(inner=True)
def _solve(system: ndarray) -> float:
    """Turn the gradient into Newton's direction by Cholesky's method. Gives the decrement, or NaN."""
    size = system.shape[1]
    for i in range(size + 1):  # on the last row, this is the forward substitution
        for j in range(min(i + 1, size)):
            rest = system[i, j] - _dot(system[i], system[j], j)
            system[i, j] = math.sqrt(rest) if i == j else rest / system[j, j]
    direction = system[size]
    decrement = _dot(direction, direction, size)
    for done in range(size):
        i = size - 1 - done
        direction[i] /= system[i, i]
        for j in range(i):
            direction[j] -= direction[i] * system[i, j]
    return decrement


@jit(unroll=False)
def follow_path(
    problem: SmallProblem,
    ridges: Floats2D,
    least_gain: float,
    system: Floats2D,
    slopes: Floats2D,
    steps: Ints,
) -> bool:
    """Write the minimum for `ridges[k]` to `slopes[k + 1]`, from `slopes[k]`, and tell whether all converged.

    `system` is scratch, with a column for each unknown and one row more. The last row of `slopes` is too.
    """
    start, direction = slopes[-1], system[-1]
    for k in range(len(ridges)):
        own, ridge = slopes[k + 1], ridges[k]
        for i in range(len(own)):
            own[i] = slopes[k, i]
        objective, is_settled = _evaluate(problem, own, ridge), False
        while not is_settled:
            _differentiate(problem, own, ridge, system)
            decrement = _solve(system)
            steps[k] += 1
            if steps[k] > _MAX_STEPS or not decrement < math.inf:
                return False
            is_settled, step = decrement <= 2 * least_gain * objective, 1.0
            for i in range(len(own)):
                start[i] = own[i]
            while True:
                for i in range(len(own)):
                    own[i] = start[i] - step * direction[i]
                value = _evaluate(problem, own, ridge)
                if value <= objective * (1 + 1e-13) + 1e-15 - 1e-4 * step * decrement:
                    break
                step /= 4
                if step < _SHORTEST_STEP:
                    return False
            objective = value
    return True
