"""Solve a small dense logistic problem in one compiled call, where `_newton.py` would be mostly Python."""

from functools import lru_cache

import numpy as np
from scipy.linalg import helmert

from nearkin.data import Matrix
from nearkin.linear._newton import RELATIVE_GAIN, NewtonResult
from nearkin.linear._small_newton_loops import SmallProblem, follow_path

_MAX_ROWS, _MAX_UNKNOWNS, _MAX_HESSIAN_WORK = 400, 64, 500_000
# Probabilities are not kept to their last digits here, which only a class of little weight would need.
_MIN_CLASS_SHARE = 1e-4


def is_small_problem(matrix: Matrix, codes: np.ndarray, weights: np.ndarray, scores: int) -> bool:
    rows, unknowns = matrix.shape[0], matrix.shape[1] * max(scores - 1, 1)
    return (
        isinstance(matrix, np.ndarray)
        and rows <= _MAX_ROWS
        and 0 < unknowns <= _MAX_UNKNOWNS
        and rows * unknowns**2 <= _MAX_HESSIAN_WORK
        and bool(np.bincount(codes, weights).min() >= _MIN_CLASS_SHARE)
    )


@lru_cache(16)
def _class_basis(scores: int) -> np.ndarray:
    """(classes, directions). Of two classes, only the second has a score."""
    return np.array([[0.0], [1.0]]) if scores == 1 else helmert(scores).T.copy()


def minimise_along_path(
    matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray, start: np.ndarray, ridges: np.ndarray
) -> list[NewtonResult] | None:
    """The minimum for each row of `ridges`, strongest first, or None if any was not found.

    `start` has the (columns, scores) slopes to begin with. The weights add up to one, and every column
    but an intercept must have some ridge.
    """
    (rows, width), scores = matrix.shape, start.shape[1]
    basis = _class_basis(scores)
    (classes, rank), to_scores = basis.shape, basis[-scores:]
    scratch = np.empty((classes, rows)), np.empty((rank, rows)), *np.empty((2, rows))
    problem = SmallProblem(matrix.T.copy(), codes, weights, basis, *scratch)
    slopes, steps = np.empty((len(ridges) + 2, rank * width)), np.zeros(len(ridges), np.int64)
    slopes[0] = (start @ to_scores).T.ravel()
    if not follow_path(
        problem, ridges, RELATIVE_GAIN, np.empty((rank * width + 1, rank * width)), slopes, steps
    ):
        return None
    found = to_scores @ slopes[1:-1].reshape(-1, rank, width)
    return [NewtonResult(own.T, count) for own, count in zip(found, steps.tolist())]
