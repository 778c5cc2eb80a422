"""Predictions of an SVM for many values of C and gamma, from shared work."""

import math
from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from nearkin._runtime import parallel_map
from nearkin.data import Table
from nearkin.kernels import RBF, Embedded
from nearkin.svm._base import Training
from nearkin.svm._expansion import KernelSums
from nearkin.svm._gram import Gram, exponential, exponents_of, survives_rounding
from nearkin.svm._path import multiplier_bounds, solve_path, support_of
from nearkin.svm._problems import Problems, Solutions

if TYPE_CHECKING:
    from nearkin.svm._machine import SupportVectorMachine


def sweep_costs_and_gammas(
    models: Sequence["SupportVectorMachine"], training: Training, y: np.ndarray, queries: Table, method: str
) -> list[np.ndarray]:
    """Values of gamma share their distances, and values of C their kernel rows and a warm start."""
    svm = models[0]
    target = svm._read_target(y, training)
    variants = svm._dual_problems(target, training.weights, calibrates=method == "predict_proba")
    paths: dict[tuple[float | None, bool], list[int]] = {}
    for k, model in enumerate(models):
        model._check_params()
        paths.setdefault((model._gamma_for(training.scaled), math.inf == model.C), []).append(k)
    gammas = {gamma for gamma, _ in paths if gamma is not None}
    exponents = _shared_exponents(svm, training, variants[0], gammas, max(model.C for model in models))
    budget = svm._budget - (exponents.whole_bytes if exponents else 0)

    def solve_gamma(path: tuple[float | None, bool]) -> dict[int, np.ndarray]:
        gamma, members = path[0], paths[path]
        kernel, packed = svm._packed_training(training, gamma)
        costs = sorted({models[k].C for k in members})
        gram = exponential(exponents, gamma / max(gammas)) if exponents and gamma is not None else None
        results = solve_path(svm, variants, kernel, packed, costs, budget, gram)
        is_rounded = gram is not None and gram.dtype == np.float32
        if is_rounded and (c := _precise_costs(results, variants[0], svm._tolerance)) < len(costs):
            for result, exact in zip(results, solve_path(svm, variants, kernel, packed, costs[c:], budget)):
                for name, values in vars(exact).items():
                    getattr(result, name)[c:] = values
        fitted = [svm.shallow_copy({"C": cost}) for cost in costs]
        intercepts = [m._use_solution(variants, results, c, training.weights) for c, m in enumerate(fitted)]
        stacked = sparse.vstack(
            [variants[0].coefficients(beta, len(target)) for beta in results[0].beta], "csr"
        )
        support = support_of(stacked)
        sums = KernelSums(kernel, packed[support], stacked[:, support], np.concatenate(intercepts))
        found = sums(svm._pack(kernel, queries), svm.n_jobs, partial(_answers, fitted, method))
        return {k: found[costs.index(models[k].C)] for k in members}

    # The narrowest kernels take longest, so they start first.
    answers = ChainMap(*parallel_map(solve_gamma, [*reversed(paths)], svm.n_jobs if exponents else 1))
    return [answers[k] for k in range(len(models))]


def _precise_costs(results: list[Solutions], problems: Problems, tolerance: float) -> int:
    """How many of the ascending costs come before one with multipliers too large for single precision."""
    for c in range(len(results[0].beta)):
        betas = (beta for result in results for beta in np.split(result.beta[c], problems.starts[1:-1]))
        if not all(survives_rounding(beta, tolerance) for beta in betas):
            return c
    return len(results[0].beta)


def _shared_exponents(
    svm: "SupportVectorMachine", training: Training, problems: Problems, gammas: set[float], cost: float
) -> Gram | None:
    """The logarithms of the RBF matrix for the largest gamma, if they leave room for a cache."""
    if len(gammas) < 2 or not svm._is_named("rbf") or not max(gammas):
        return None
    kernel, packed = svm._packed_training(training, max(gammas))
    if not isinstance(kernel.measure, RBF) or not isinstance(packed, Embedded):
        return None
    exponents = exponents_of(packed, multiplier_bounds(problems, len(packed), cost), svm._tolerance)
    return exponents.stored(svm.n_jobs) if exponents.whole_bytes <= 0.6 * svm._budget else None


def _answers(models: Sequence["SupportVectorMachine"], method: str, values: np.ndarray) -> list[np.ndarray]:
    return [model._answer(part, method) for model, part in zip(models, np.split(values, len(models), axis=1))]
