"""Solve an SVM's problems for ascending values of C, and tell the user why if that fails."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nearkin._runtime import NearkinError, notify, setting
from nearkin.kernels import FittedKernel
from nearkin.measures import Packed
from nearkin.svm._base import NotConverged
from nearkin.svm._gram import Gram, gram_of
from nearkin.svm._problems import Problems, Solutions, solve_all
from nearkin.svm._solver import StoppingCriteria

if TYPE_CHECKING:
    from nearkin.svm._machine import SupportVectorMachine

# A hard margin is a soft one whose C is this over the largest k(x, x). Double precision resolves no more.
_HARD_MARGIN_C = 1e11
_MIN_ROWS_FOR_FEATURES = 1000


def solve_path(
    svm: "SupportVectorMachine",
    variants: list[Problems],
    kernel: FittedKernel,
    packed: Packed,
    costs: Sequence[float],
    budget: int,
    gram: Gram | None = None,
) -> list[Solutions]:
    """`costs` are ascending and finite, or the one of a hard margin."""
    problems, is_hard = variants[0], costs[0] == math.inf
    if gram is None:
        gram = gram_of(kernel, packed, multiplier_bounds(problems, len(packed), costs[-1]), svm._tolerance)
    ceiling = _HARD_MARGIN_C / (np.abs(gram.diagonal).max() or 1.0) if is_hard else math.inf
    if is_hard:
        variants = [variant.unweighted() for variant in variants]
    criteria = StoppingCriteria(svm._tolerance, int(svm.max_iter), bool(svm.shrinking), ceiling)
    features = kernel.features(packed) if problems.sizes.max() >= _MIN_ROWS_FOR_FEATURES else None
    path = np.array([2 * ceiling] if is_hard else costs, dtype=np.float64)
    results = solve_all(gram, features, variants, path, criteria, budget, svm.n_jobs)
    if is_hard:
        for problem in np.flatnonzero(np.bincount(problems.owners, np.abs(results[0].beta[0])) > ceiling):
            raise NearkinError(
                f"{svm._problem_name(int(problem))} cannot be separated by {kernel!r}, or only by a "
                f"margin too thin to compute; give a finite C, such as {setting('C', 10)}"
            )
    if not results[0].converged.all():
        _warn_not_converged(svm, kernel, gram, costs[int(results[0].converged.all(axis=1).argmin())])
    return results


def _warn_not_converged(svm: "SupportVectorMachine", kernel: FittedKernel, gram: Gram, cost: float) -> None:
    largest = np.abs(gram.diagonal).max()
    if svm.max_iter >= 0:
        cause = f"it reached {setting('max_iter', svm.max_iter)}; raise that"
    elif largest > 1e3 and svm.scale is None and not svm._is_precomputed:
        cause = f"kernel values reach {largest:.2g}; scale the columns with {setting('scale', 'zscore')}"
    elif not kernel.is_psd and not svm._is_precomputed:
        cause = f"{kernel!r} may not be a true kernel; test it with check_kernel"
    elif cost * largest > 1e12 * svm._tolerance:
        cause = f"double precision cannot meet {setting('tol', svm.tol)} at this C; lower C or raise tol"
    else:
        cause = f"{setting('C', cost)} is very large for this kernel; lower it"
    notify(f"the SVM stopped before it converged, so the model is approximate: {cause}", NotConverged)


def multiplier_bounds(problems: Problems, count: int, cost: float) -> np.ndarray:
    """How large each training row's multiplier can be."""
    bounds = np.zeros(count)
    bounds[problems.rows] = np.maximum(problems.upper, -problems.lower)
    return bounds * min(cost, 1e50)
