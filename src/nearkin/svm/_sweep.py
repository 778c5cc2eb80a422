"""Predictions of an SVM for many values of C and gamma, from shared work."""

import math
from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from nearkin._runtime import parallel_map
from nearkin.data import (
    Candidate,
    encode,
    group_candidates,
)
from nearkin.kernels import RBF, Embedded, FittedKernel
from nearkin.measures import Packed, as_learned
from nearkin.svm._base import Training
from nearkin.svm._expansion import KernelSums
from nearkin.svm._gram import Gram, exponential, exponents_of, survives_rounding
from nearkin.svm._path import multiplier_bounds, solve_path, support_of
from nearkin.svm._problems import Problems, Solutions

if TYPE_CHECKING:
    from nearkin.svm._machine import SupportVectorMachine


def sweep(
    svm: "SupportVectorMachine",
    candidates: Sequence[Candidate],
    train: Any,
    y: np.ndarray,
    weights: np.ndarray | None,
    test: Any,
    method: str,
) -> list[np.ndarray]:
    answers: dict[int, np.ndarray] = {}
    for shared, members in group_candidates(candidates, ("C", "gamma")):
        base = svm.with_params(shared)
        models = [
            base.shallow_copy({name: candidates[k][name] for name in candidates[k].keys() & {"C", "gamma"}})
            for k in members
        ]
        answers.update(zip(members, _sweep_group(models[0], models, train, y, weights, test, method)))
    return [answers[k] for k in range(len(candidates))]


def _sweep_group(
    svm: "SupportVectorMachine",
    models: list["SupportVectorMachine"],
    train: Any,
    y: np.ndarray,
    weights: np.ndarray | None,
    test: Any,
    method: str,
) -> list[np.ndarray]:
    getattr(svm, method)  # as a refit would, refuse probabilities that were not asked for
    training = svm._training(train, weights)
    table, target = training.table, svm._read_target(y, training)
    queries = training.scaling.apply(
        encode(as_learned(test, table.schema), table.schema, table.positions, type(svm).__name__)
    )
    variants = svm._dual_problems(target, training.weights, calibrates=method == "predict_proba")
    paths: dict[tuple[Any, bool], list[int]] = {}
    for k, model in enumerate(models):
        model._check_params()
        paths.setdefault((model._gamma_for(training.scaled), math.inf == model.C), []).append(k)
    gammas = {gamma for gamma, _ in paths}
    exponents = _shared_exponents(svm, training, variants[0], gammas, max(model.C for model in models))
    budget = svm._budget - (exponents.whole_bytes if exponents else 0)

    def follow(path: tuple[Any, bool]) -> dict[int, np.ndarray]:
        gamma, members = path[0], paths[path]
        kernel, packed = svm._packed_training(training, gamma)
        costs = sorted({models[k].C for k in members})
        gram = exponential(exponents, gamma / max(gammas)) if exponents else None
        results = solve_path(svm, variants, kernel, packed, costs, budget, gram)
        if gram is not None and gram.dtype == np.float32:
            _redo_doubtful(svm, results, variants, kernel, packed, costs, budget)
        fitted = [svm.shallow_copy({"C": cost}) for cost in costs]
        intercepts = [m._use_solution(variants, results, c, training.weights) for c, m in enumerate(fitted)]
        stacked = sparse.vstack(
            [variants[0].coefficients(beta, len(table)) for beta in results[0].beta], "csr"
        )
        support = support_of(stacked)
        sums = KernelSums(kernel, packed[support], stacked[:, support], np.concatenate(intercepts))
        found = sums(svm._pack(kernel, queries), partial(_answers, fitted, method), svm.n_jobs)
        return {k: found[costs.index(models[k].C)] for k in members}

    # The narrowest kernels take longest, so they start first.
    answers = ChainMap(*parallel_map(follow, [*reversed(paths)], svm.n_jobs if exponents else 1))
    return [answers[k] for k in range(len(models))]


def _redo_doubtful(
    svm: "SupportVectorMachine",
    results: list[Solutions],
    variants: list[Problems],
    kernel: FittedKernel,
    packed: Packed,
    costs: Sequence[float],
    budget: int,
) -> None:
    """From the first cost whose multipliers are too large for single precision, solve again."""
    for c in range(len(costs)):
        betas = (beta for result in results for beta in np.split(result.beta[c], variants[0].starts[1:-1]))
        if not all(survives_rounding(beta, svm._tolerance) for beta in betas):
            for result, exact in zip(results, solve_path(svm, variants, kernel, packed, costs[c:], budget)):
                for name, values in vars(exact).items():
                    getattr(result, name)[c:] = values
            return


def _shared_exponents(
    svm: "SupportVectorMachine", training: Training, problems: Problems, gammas: set[Any], cost: float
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
