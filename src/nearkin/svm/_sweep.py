"""Predictions of an SVM for many values of C and gamma, from shared work."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearkin._runtime import parallel_map
from nearkin.data import Table
from nearkin.kernels import RBF, Embedded, FittedKernel, scaled_exp
from nearkin.svm._base import Training
from nearkin.svm._expansion import KernelSums
from nearkin.svm._gram import (
    Gram,
    exponential,
    exponents_of,
    refuse_overflow,
    stored_exponential,
    survives_rounding,
)
from nearkin.svm._path import multiplier_bounds, solve_path
from nearkin.svm._problems import Problems, Solutions

if TYPE_CHECKING:
    from nearkin.svm._machine import SupportVectorMachine

_MAX_DENSE_PROBLEMS = 50
# Beyond this ratio, the largest gamma's exponents may overflow where the smallest one's still matter.
_WIDEST_GAMMAS = 1e12


class _Exponents(NamedTuple):
    """The RBF kernel of the largest gamma, its packed training rows, and the logarithms of their matrix."""

    gamma: float
    kernel: FittedKernel
    packed: Embedded
    gram: Gram


def sweep_costs_and_gammas(
    models: Sequence["SupportVectorMachine"], training: Training, y: np.ndarray, queries: Table, method: str
) -> list[np.ndarray]:
    """Values of gamma share their distances, and values of C their kernel rows and a warm start."""
    svm = models[0]
    target = svm._read_target(y, training)
    variants = svm._dual_problems(target, training.weights, calibrates=method == "predict_proba")
    paths: dict[tuple[float | None, bool], list[int]] = {}
    # The models differ only in C and gamma, so each value needs checking only once.
    for model in {repr(model.C): model for model in models}.values():
        model._check_params()
    by_gamma = {repr(model.gamma): model for model in models}
    numbers = {key: model._gamma_for(training) for key, model in by_gamma.items()}
    for k, model in enumerate(models):
        paths.setdefault((numbers[repr(model.gamma)], math.inf == model.C), []).append(k)
    gammas = {gamma for gamma, _ in paths if gamma is not None}
    exponents = _shared_exponents(svm, training, variants[0], gammas, max(model.C for model in models))
    budget = svm._budget - (exponents.gram.whole_bytes if exponents else 0)
    is_small = training.table.is_small and queries.is_small and len(variants[0]) <= _MAX_DENSE_PROBLEMS
    # On a small table, the values of gamma share the queries' exponents too, and need no kernel of their own.
    query_exponents = None
    if exponents and is_small and len(variants) == 1:
        query_exponents = exponents.packed.exponents(exponents.kernel.pack_centred(queries))

    def refine(results: list[Solutions], gram: Gram | None, gamma: float | None, costs: list[float]) -> None:
        """Solve again in double precision, from the first cost for which single does not suffice."""
        is_rounded = gram is not None and gram.dtype == np.float32
        if is_rounded and (c := _precise_costs(results, variants[0], svm._tolerance)) < len(costs):
            kernel, packed = svm._packed_training(training, gamma)
            for result, exact in zip(results, solve_path(svm, variants, kernel, packed, costs[c:], budget)):
                for name, values in vars(exact).items():
                    getattr(result, name)[c:] = values

    def answers_for(gamma: float | None, costs: list[float]) -> list[np.ndarray]:
        if exponents and query_exponents is not None and gamma and math.inf not in costs:
            rate = gamma / exponents.gamma
            stored = stored_exponential(exponents.gram.whole(1), rate)
            results = solve_path(svm, variants, exponents.kernel, exponents.packed, costs, budget, stored)
            refine(results, stored, gamma, costs)
            block = refuse_overflow(exponents.kernel, scaled_exp(query_exponents.copy(), rate))
            return _dense_answers(svm, variants, results, training.weights, block, method)
        kernel, packed = svm._packed_training(training, gamma)
        gram = (
            exponential(exponents.gram, gamma / exponents.gamma) if exponents and gamma is not None else None
        )
        results = solve_path(svm, variants, kernel, packed, costs, budget, gram)
        refine(results, gram, gamma, costs)
        fitted = [svm.shallow_copy({"C": cost}) for cost in costs]
        intercepts = [m._use_solution(variants, results, c, training.weights) for c, m in enumerate(fitted)]
        support = variants[0].support(results[0].beta)
        stacked = variants[0].coefficients(results[0].beta, support)
        sums = KernelSums(kernel, packed[support], stacked, np.concatenate(intercepts))
        return sums(svm._pack(kernel, queries), svm.n_jobs, partial(_answers, fitted, method))

    def solve_gamma(path: tuple[float | None, bool]) -> dict[int, np.ndarray]:
        costs = sorted({models[k].C for k in paths[path]})
        found = dict(zip(costs, answers_for(path[0], costs)))
        return {k: found[models[k].C] for k in paths[path]}

    # The narrowest kernels take longest, so they start first.
    answers: dict[int, np.ndarray] = {}
    for part in parallel_map(solve_gamma, [*reversed(paths)], svm.n_jobs if exponents else 1):
        answers |= part
    return [answers[k] for k in range(len(models))]


def _dense_answers(
    svm: "SupportVectorMachine",
    variants: list[Problems],
    results: list[Solutions],
    weights: np.ndarray,
    block: np.ndarray,
    method: str,
) -> list[np.ndarray]:
    """For each cost, by one product with the `block` of training rows by queries."""
    [problems], beta = variants, results[0].beta
    coefficients = np.zeros((len(beta), len(problems), len(block)))
    coefficients[:, problems.owners, problems.rows] = beta
    values = coefficients @ block + svm._use_solution(variants, results, slice(None), weights)[:, :, None]
    found = svm._answer(values.transpose(0, 2, 1).reshape(-1, len(problems)), method)
    return list(found.reshape(len(beta), block.shape[1], *found.shape[1:]))


def _precise_costs(results: list[Solutions], problems: Problems, tolerance: float) -> int:
    """How many of the ascending costs come before one with multipliers too large for single precision."""
    if len(results) == 1 and survives_rounding(results[0].beta.ravel(), tolerance):  # even all at once
        return len(results[0].beta)
    for c in range(len(results[0].beta)):
        betas = (beta for result in results for beta in np.split(result.beta[c], problems.starts[1:-1]))
        if not all(survives_rounding(beta, tolerance) for beta in betas):
            return c
    return len(results[0].beta)


def _shared_exponents(
    svm: "SupportVectorMachine", training: Training, problems: Problems, gammas: set[float], cost: float
) -> _Exponents | None:
    """For several values of the RBF kernel's gamma, if the matrix leaves room for a cache."""
    if len(gammas) < 2 or not svm._is_named("rbf") or max(gammas) > _WIDEST_GAMMAS * min(gammas - {0}):
        return None
    kernel, packed = svm._packed_training(training, max(gammas))
    if not isinstance(kernel.measure, RBF) or not isinstance(packed, Embedded):
        return None
    exponents = exponents_of(packed, multiplier_bounds(problems, len(packed), cost), svm._tolerance)
    if exponents.whole_bytes > 0.6 * svm._budget:
        return None
    return _Exponents(max(gammas), kernel, packed, exponents.stored(svm.n_jobs))


def _answers(models: Sequence["SupportVectorMachine"], method: str, values: np.ndarray) -> list[np.ndarray]:
    return [model._answer(part, method) for model, part in zip(models, np.split(values, len(models), axis=1))]
