"""Solve all of an SVM's problems on landmarks."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, notify, parallel_map, setting, thread_count
from nearkin.data import SparseMatrix
from nearkin.kernels import FittedKernel
from nearkin.measures import Packed
from nearkin.svm._base import NotConverged
from nearkin.svm._gram import gram_of, rounding_sizes
from nearkin.svm._landmark_svm import MAX_STEPS, PrimalSolution, solve_primal
from nearkin.svm._landmarks import LandmarkKernel, penalty_matrix
from nearkin.svm._problems import Problems, Solutions

if TYPE_CHECKING:
    from nearkin.svm._machine import SupportVectorMachine

# A pair of classes uses the landmarks among its own rows, and others to make up this number.
_FEWEST_IN_PAIR = 500
# Where single precision is tried, coefficients are kept small enough for it by this jitter.
_SINGLE_JITTER, _DOUBLE_JITTER = 1e-6, 1e-10
_SINGLE_ROUNDING = 2.0**-24
# Up to this many kernel values, a pass over them is too short to be worth single precision.
_SMALL_CELLS = 1 << 22
# The solver squares C times a row's weight.
_HARD_MARGIN = 1e100


def fit_on_landmarks(
    svm: "SupportVectorMachine",
    variants: list[Problems],
    kernel: FittedKernel,
    packed: Packed,
    chosen: np.ndarray,
) -> tuple[list[Solutions], SparseMatrix]:
    """`chosen` are the landmarks, as ascending places among the `packed` rows.

    Returns the solutions, without multipliers, and the landmarks' coefficients in each problem.
    """
    if svm.C * float((variants[0].upper - variants[0].lower).max()) > _HARD_MARGIN:
        raise NearkinError(
            "a hard margin needs the exact model, as does a huge C or row weight; with landmarks, give "
            f"{setting('C', 100)} or so"
        )
    problems, results = variants[0], [Solutions(variants[0], 1) for _ in variants]
    coefficients = np.zeros((len(problems), len(chosen)))
    # Large problems keep all threads busy, and would each hold matrices of their own.
    threads = (
        1
        if kernel.traits.calls_python or problems.sizes.max() > len(packed) / 2
        else thread_count(svm.n_jobs)
    )

    def solve_one(p: int) -> None:
        span = slice(problems.starts[p], problems.starts[p + 1])
        rows = problems.rows[span]
        is_own = np.isin(chosen, rows)
        others = np.random.default_rng(0).permutation(np.flatnonzero(~is_own))
        is_own[others[: max(_FEWEST_IN_PAIR - is_own.sum(), 0)]] = True
        sides = packed if len(rows) == len(packed) else packed[rows], packed[chosen[is_own]]
        solutions = _solve_variants(svm, variants, span, kernel, *sides, svm._budget // threads)
        for result, solution in zip(results, solutions):
            result.intercept[0, p], result.decisions[0, span] = solution.intercept, solution.decisions
            result.steps[0, p], result.converged[0, p] = solution.steps, solution.converged
        coefficients[p, is_own] = solutions[0].beta

    parallel_map(solve_one, problems.sizes.nonzero()[0].tolist(), threads, "Fitting classes")
    results[0].converged[:, problems.sizes == 0] = True
    if not results[0].converged.all():
        cause = f"raise {setting('max_iter', svm.max_iter)}" if svm.max_iter >= 0 else "lower C, or raise tol"
        notify(f"the SVM stopped before it converged, so the model is approximate; {cause}", NotConverged)
    return results, sparse.csr_matrix(coefficients)


def _solve_variants(
    svm: "SupportVectorMachine",
    variants: list[Problems],
    span: slice,
    kernel: FittedKernel,
    rows: Packed,
    landmarks: Packed,
    budget: int,
) -> list[PrimalSolution]:
    """In single precision and then, if the coefficients prove too large for that, again in double."""
    exact = gram_of(kernel, landmarks, np.ones(len(landmarks)), tolerance=0)
    max_steps = MAX_STEPS if svm.max_iter < 0 else svm.max_iter

    def solve(is_single: bool) -> list[PrimalSolution]:
        sides = [
            gram_of(kernel, each, np.ones(1), math.inf if is_single else 0) for each in (rows, landmarks)
        ]
        if sides[0].dtype != sides[1].dtype:
            return solve(False)
        is_single = sides[0].dtype == np.float32
        penalty = penalty_matrix(kernel, exact, _SINGLE_JITTER if is_single else _DOUBLE_JITTER, svm.n_jobs)
        values, solutions = LandmarkKernel(sides[0], sides[1], penalty, budget, svm.n_jobs), []
        for each in variants:
            bounds = svm.C * each.lower[span], svm.C * each.upper[span]
            solutions.append(
                solve_primal(values, each.target[span], *bounds, each.epsilon, svm.tol, max_steps)
            )
            # Rounding errors add in quadrature. They must stay below the accuracy that the tolerance gives.
            noise = _SINGLE_ROUNDING * np.linalg.norm(solutions[-1].beta * rounding_sizes(exact))
            if is_single and noise > 10 * svm._tolerance:
                del values
                return solve(False)
        return solutions

    return solve(len(rows) * len(landmarks) > _SMALL_CELLS)
