"""Many small problems, without a return to Python between them. A kernel row is made when SMO asks for it."""

import numpy as np

from nearkin._runtime import Bools2D, Floats, Floats2D, Ints, Ints2D, Reals, Reals2D, Singles, jit, reshaped
from nearkin.kernels import exp_single
from nearkin.svm._rows_loops import gather
from nearkin.svm._smo_loops import (
    BETA,
    GRADIENT,
    LOWER,
    UPPER,
    intercept_of,
    mark_bounds,
    scale_bounds,
    smo_steps,
)


@jit(inner=True, reorder=True)
def _products(columns: np.ndarray, row: int, line: np.ndarray) -> None:
    """One row's inner products with all. `columns` holds the rows column by column, in a multiple of four."""
    for t in range(len(line)):
        line[t] = 0
    for k in range(0, len(columns), 4):
        first, second, third, fourth = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        a, b, c, d = first[row], second[row], third[row], fourth[row]
        for t in range(len(line)):
            line[t] += a * first[t] + b * second[t] + c * third[t] + d * fourth[t]


@jit(unroll=False)
def solve_each(
    matrix: Reals2D,
    rbf: tuple[float, Ints, Singles] | None,
    chosen: Ints,
    problems: tuple[Ints, Ints, Floats, Floats, Floats, float],
    settings: tuple[Floats, Floats, float, int],
    scratch: tuple[Reals, Floats, Reals, Ints],
    out: tuple[Floats2D, Floats2D, Floats2D, Ints2D, Bools2D],
) -> None:
    """Solve the `chosen` problems for each of the ascending costs, marking those that finish in their limit.

    `matrix` is the kernel matrix. For an RBF kernel in single precision it may instead hold the transposed
    rows, with half their squared norms as its last row. `rbf` is then the kernel's amplitude, the numbers of
    the rows of `matrix`, and scratch space for one problem's part of it.
    """
    starts, rows, target, lower, upper, epsilon = problems
    diagonal, costs, tolerance, steps_per_row = settings
    cells, numbers, all_diagonals, all_slots = scratch
    betas, decisions, intercepts, steps, finished = out
    for problem in chosen:
        first, size = starts[problem], starts[problem + 1] - starts[problem]
        members, wanted = rows[first : first + size], target[first : first + size]
        block, state = reshaped(cells, (size, size)), reshaped(numbers, (6, size))
        half_diagonal, slots, limit = all_diagonals[:size], all_slots[:size], steps_per_row * (size + 50)
        if rbf is not None:
            columns = reshaped(rbf[2], (len(matrix), size))
            gather(matrix, rbf[1], members, columns)
        used, largest = 0, 1e-300
        for t in range(size):
            half_diagonal[t], slots[t] = diagonal[members[t]] / 2, -1
            largest = max(largest, abs(half_diagonal[t]))
            state[BETA, t], state[GRADIENT, t] = 0.0, wanted[t]
            state[LOWER, t], state[UPPER, t] = costs[0] * lower[first + t], costs[0] * upper[first + t]
        for c in range(len(costs)):
            if c:
                scale_bounds(state, wanted, costs[c] / costs[c - 1])
            mark_bounds(state, epsilon, np.int64(0), size)
            left, resume = limit, np.int64(-1)
            while True:
                taken, row, resume = smo_steps(
                    block, slots, half_diagonal, state, (epsilon, tolerance, largest, left), resume
                )
                left -= taken
                if row < 0:
                    break
                if rbf is None:
                    gather(matrix, members[row : row + 1], members, block[used : used + 1])
                else:
                    _products(columns[:-1], row, block[used])
                    exp_single(block[used : used + 1], columns[-1][row : row + 1], columns[-1], 1.0, rbf[0])
                slots[row], used = used, used + 1
            if not left:
                break
            steps[c, problem], finished[c, problem] = limit - left, True
            intercepts[c, problem] = intercept_of(state)
            for t in range(size):
                betas[c, first + t] = state[BETA, t]
                decisions[c, first + t] = wanted[t] - state[GRADIENT, t] + intercepts[c, problem]
