"""Many small problems, without a return to Python between them. A kernel row is made when SMO asks for it."""

import numpy as np

from nearkin._runtime import jit
from nearkin.kernels import decay_single
from nearkin.svm._rows_loops import gather
from nearkin.svm._smo_loops import BETA, GRADIENT, LOWER, UPPER, grow, intercept_of, mark, optimise


@jit(inner=True, reorder=True)
def _products(lanes: np.ndarray, row: int, line: np.ndarray) -> None:
    """One row's inner products with all. `lanes` holds the rows column by column, in a multiple of four."""
    for t in range(len(line)):
        line[t] = 0
    for k in range(0, len(lanes), 4):
        first, second, third, fourth = lanes[k], lanes[k + 1], lanes[k + 2], lanes[k + 3]
        a, b, c, d = first[row], second[row], third[row], fourth[row]
        for t in range(len(line)):
            line[t] += a * first[t] + b * second[t] + c * third[t] + d * fourth[t]


@jit()
def solve_each(
    matrix: np.ndarray,
    bell: tuple | None,
    chosen: np.ndarray,
    problems: tuple,
    rules: tuple,
    scratch: tuple,
    out: tuple,
) -> None:
    """Solve the `chosen` problems for each of the ascending costs, marking those that finish in their limit.

    `matrix` is the kernel matrix. For an RBF kernel in single precision it may instead be the rows, column by
    column, and last half their squared lengths; `bell` is then the kernel's peak, a range, and room for a
    copy.
    """
    starts, rows, target, lower, upper, epsilon = problems
    diagonal, costs, tolerance, steps_per_row = rules
    cells, numbers, all_halves, all_slots = scratch
    betas, decisions, intercepts, steps, finished = out
    for problem in chosen:
        first, size = starts[problem], starts[problem + 1] - starts[problem]
        members, wanted = rows[first : first + size], target[first : first + size]
        block, state = cells[: size * size].reshape(size, size), numbers[: 6 * size].reshape(6, size)
        halves, slots, limit = all_halves[:size], all_slots[:size], steps_per_row * (size + 50)
        if bell is not None:
            lanes = bell[2][: len(matrix) * size].reshape(len(matrix), size)
            gather(matrix, bell[1], members, lanes)
        used, largest = 0, 1e-300
        for t in range(size):
            halves[t], slots[t] = diagonal[members[t]] / 2, -1
            largest = max(largest, abs(halves[t]))
            state[BETA, t], state[GRADIENT, t] = 0.0, wanted[t]
            state[LOWER, t], state[UPPER, t] = costs[0] * lower[first + t], costs[0] * upper[first + t]
        for c in range(len(costs)):
            if c:
                grow(state, wanted, costs[c] / costs[c - 1])
            mark(state, epsilon, np.int64(0), size)
            left, resume = limit, np.int64(-1)
            while True:
                taken, row, resume = optimise(
                    block, slots, halves, state, (epsilon, tolerance, largest, left), resume
                )
                left -= taken
                if row < 0:
                    break
                if bell is None:
                    gather(matrix, members[row : row + 1], members, block[used : used + 1])
                else:
                    _products(lanes[:-1], row, block[used])
                    decay_single(block[used : used + 1], lanes[-1][row : row + 1], lanes[-1], 1.0, bell[0])
                slots[row], used = used, used + 1
            if not left:
                break
            steps[c, problem], finished[c, problem], intercepts[c, problem] = (
                limit - left,
                True,
                intercept_of(state),
            )
            for t in range(size):
                betas[c, first + t] = state[BETA, t]
                decisions[c, first + t] = wanted[t] - state[GRADIENT, t] + intercepts[c, problem]
