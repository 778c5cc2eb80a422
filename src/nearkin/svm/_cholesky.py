"""Cholesky's factorisation by panels, which threads share and between which Ctrl-C is heard."""

from functools import partial

import numpy as np
from scipy import linalg

from nearkin._runtime import parallel_map, single_threaded_blas

PANEL = 256


def factorise(matrix: np.ndarray, n_jobs: int | None) -> bool:
    """Replace the lower triangle by the factor, and leave the upper as it is. False if there is no factor."""

    def finish_rows(panel: slice, corner: np.ndarray, start: int) -> None:
        rows = matrix[start : start + PANEL]
        rest = rows[:, panel] - rows[:, : panel.start] @ matrix[panel, : panel.start].T
        rows[:, panel] = linalg.solve_triangular(corner, rest.T, lower=True, check_finite=False).T

    with single_threaded_blas():
        for first in range(0, len(matrix), PANEL):
            panel = slice(first, first + PANEL)
            done = matrix[panel, :first]
            corner, failed = linalg.lapack.dpotrf(
                matrix[panel, panel] - done @ done.T if first else matrix[panel, panel], lower=True
            )
            if failed or corner.diagonal().min() ** 2 <= 1e-15 * matrix[panel, panel].diagonal().max():
                return False
            np.copyto(matrix[panel, panel], corner, where=np.tri(len(corner), dtype=bool))
            if starts := range(first + PANEL, len(matrix), PANEL):
                parallel_map(partial(finish_rows, panel, corner), starts, n_jobs)
    return True


def solve_factorised(factor: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    with single_threaded_blas():
        return linalg.cho_solve((factor.T, False), wanted, check_finite=False)
