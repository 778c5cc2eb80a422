"""Newton's method for a small dense problem, under all strengths of the ridge at once.

The objective is that of `_newton.py`. On a small table its steps are mostly Python, so here each step is a
few operations on arrays whose first axis is the strength. The slopes of softmax are written in an orthonormal
basis of the vectors that sum to zero over the classes, which keeps the penalty and makes the Hessian
definite.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import helmert

from nearkin._runtime import checkpoint
from nearkin.data import Matrix
from nearkin.linear._newton import RELATIVE_GAIN, NewtonResult

_MAX_ROWS, _MAX_UNKNOWNS, _MAX_HESSIAN_WORK = 400, 64, 500_000
_MAX_STEPS, _MAX_TRIALS = 40, 20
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


def minimise_together(
    matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray, start: np.ndarray, ridges: np.ndarray
) -> list[NewtonResult] | None:
    """The minimum for each row of `ridges`, from the (columns, scores) slopes `start`; or else None.

    The weights add up to one, and every column but an intercept must have some ridge.
    """
    (rows, width), scores = matrix.shape, start.shape[1]
    basis = _class_basis(scores)
    (classes, rank), to_scores = basis.shape, basis[-scores:]
    size, columns, own = rank * width, matrix.T.copy(), (codes, np.arange(rows))
    weighted = matrix * weights[:, None]
    products = (weighted[:, :, None] * matrix[:, None]).reshape(rows, -1)
    pairs = (basis.T[:, None] * basis.T).reshape(-1, classes)
    wanted = basis[codes].T

    def evaluate(slopes: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective, and the (strengths, classes, rows) probabilities."""
        logits = basis @ (slopes.reshape(-1, rank, width) @ columns)
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logits, -200))
        totals = odds.sum(axis=1)
        loss = (np.log(totals) - logits[:, own[0], own[1]]) @ weights
        return loss + (ridge * slopes * slopes).sum(axis=1) / 2, odds / totals[:, None]

    ridge, left = np.concatenate([ridges] * rank, axis=1), np.arange(len(ridges))
    slopes = (start @ to_scores).T.reshape(1, size).repeat(len(ridges), axis=0)
    objective, probabilities = evaluate(slopes, ridge)
    results: dict[int, NewtonResult] = {}
    for steps in range(1, _MAX_STEPS + 1):
        checkpoint()
        count, mean = len(left), basis.T @ probabilities
        gradient = ((mean - wanted) @ weighted).reshape(count, size) + ridge * slopes
        curvature = (pairs @ probabilities).reshape(count, rank, rank, rows) - mean[:, :, None] * mean[
            :, None
        ]
        blocks = (curvature.reshape(-1, rows) @ products).reshape(count, rank, rank, width, width)
        hessian = blocks.transpose(0, 1, 3, 2, 4).reshape(count, size * size)
        hessian[:, :: size + 1] += ridge
        try:
            direction = np.linalg.solve(hessian.reshape(count, size, size), gradient[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:
            return None
        decrement, step = (gradient * direction).sum(axis=1), np.ones(count)
        for _ in range(_MAX_TRIALS):
            moved = slopes - step[:, None] * direction
            value, probabilities = evaluate(moved, ridge)
            is_lower = value <= objective * (1 + 1e-13) + 1e-15 - 1e-4 * step * decrement
            if is_lower.all():
                break
            step[~is_lower] /= 4
        else:
            return None
        is_settled = np.abs(decrement) <= 2 * RELATIVE_GAIN * objective
        slopes, objective = moved, value
        if len(settled := is_settled.nonzero()[0]):
            for place, found in zip(
                left[settled].tolist(), to_scores @ slopes[settled].reshape(-1, rank, width)
            ):
                results[place] = NewtonResult(found.T, steps)
            if len(settled) == count:
                return [results[place] for place in range(len(ridges))]
            left, slopes, ridge, objective, probabilities = (
                values[~is_settled] for values in (left, slopes, ridge, objective, probabilities)
            )
    return None
