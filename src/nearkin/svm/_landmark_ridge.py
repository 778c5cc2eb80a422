"""Kernel ridge regression on landmarks: (K' W K + alpha K_zz) beta = K' W y.

It is solved by conjugate gradients, preconditioned by the same matrix for a sample of the rows, as in Falkon
(Rudi, Carratino and Rosasco 2017). The sample is all rows where that is cheap, and one step then suffices.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin._runtime import notify, single_threaded_blas, track
from nearkin.kernels import FittedKernel
from nearkin.measures import Packed
from nearkin.svm._base import NotConverged
from nearkin.svm._cholesky import solve_factorised
from nearkin.svm._gram import gram_of
from nearkin.svm._landmarks import LandmarkKernel, penalty_matrix

_MAX_STEPS, _JITTER = 200, 1e-10
# The sample may cost as much as this many steps.
_STEPS_FOR_SAMPLE = 12


class RidgeProblem(NamedTuple):
    """Each column of `target` has its own alpha. `weights` has one column for all, or one for each."""

    weights: np.ndarray
    target: np.ndarray
    alphas: np.ndarray


def ridge_on_landmarks(
    fitted: FittedKernel,
    packed: Packed,
    chosen: np.ndarray,
    problem: RidgeProblem,
    tolerance: float,
    budget: int,
    n_jobs: int | None,
) -> np.ndarray:
    """The coefficients of the `chosen` rows, in a column for each column of the target.

    It stops once the fitted values are off by about `tolerance` times the residuals, in root mean square.
    """
    gram, (weights, target, alphas) = gram_of(fitted, packed, np.ones(1), tolerance=0), problem
    landmarks = gram.take(chosen)
    kernel = LandmarkKernel(
        gram, landmarks, penalty_matrix(fitted, landmarks, _JITTER, n_jobs), budget, n_jobs
    )
    count, found = kernel.count, np.empty((kernel.count, len(alphas)))
    size = int(max(2 * count, _STEPS_FOR_SAMPLE * 2 * kernel.pass_cost / count**2))
    products = np.zeros((count, count))
    kernel.add_products(products, kernel.sample(weights.mean(axis=1), size, 0))
    # The solver squares the target, which could overflow.
    weights, units = np.broadcast_to(weights, target.shape), np.abs(target).max(axis=0, initial=1e-300)
    with single_threaded_blas():
        for alpha in np.unique(alphas):
            own, factor = alphas == alpha, kernel.factorised(products + alpha * kernel.penalty)
            found[:, own] = units[own] * _conjugate_gradients(
                kernel, factor, weights[:, own], target[:, own] / units[own], alpha, tolerance
            )
    return found


def _conjugate_gradients(
    kernel: LandmarkKernel,
    factor: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    alpha: float,
    tolerance: float,
) -> np.ndarray:
    def summed(direction: np.ndarray | None) -> np.ndarray:
        """K' W K times a direction or, without one, K' W y."""

        def work(blocks: Iterator[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
            total = np.zeros((target.shape[1], kernel.count))
            for rows, block in blocks:
                total += (
                    weights[rows] * (target[rows] if direction is None else block @ direction)
                ).T @ block
            return total.T

        return kernel.map_blocks(work, np.arange(len(kernel)))

    def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second)

    residual, objective = summed(None), dots(weights * target, target)
    found, direction, least = np.zeros_like(residual), solve_factorised(factor, residual), 1e-12 * objective
    decrement = dots(residual, direction)
    with track("Fitting", _MAX_STEPS // 10) as advance:
        for _ in range(_MAX_STEPS):
            is_active = decrement > tolerance**2 * np.maximum(objective, least)
            if not is_active.any():
                return found
            image = summed(direction) + alpha * (kernel.penalty @ direction)
            curvature = dots(direction, image)
            step = np.divide(decrement, curvature, out=0 * decrement, where=is_active & (curvature > 0))
            found += step * direction
            residual -= step * image
            objective -= step * decrement
            preconditioned = solve_factorised(factor, residual)
            before, decrement = decrement, dots(residual, preconditioned) * (step > 0)
            direction = preconditioned + direction * (decrement / np.maximum(before, 1e-300))
            advance()
    notify("kernel ridge stopped before it converged; raise alpha, or use fewer landmarks", NotConverged)
    return found
