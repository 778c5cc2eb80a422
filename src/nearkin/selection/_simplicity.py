"""Which of a user's candidates is the simplest."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from nearkin.data import ComplexityParameter, Learner, Params
from nearkin.selection._estimators import clone_with
from nearkin.selection._protocols import Estimator

# For whatever declares nothing itself, such as scikit-learn's estimators and kernels.
_SIMPLER_WHEN_LARGER = (
    *("n_neighbors", "alpha", "ccp_alpha", "length_scale", "epsilon", "shrinkage", "min_impurity_decrease"),
    *("min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"),
)
_SIMPLER_WHEN_SMALLER = (
    *("C", "gamma", "degree", "max_depth", "max_leaf_nodes", "max_features"),
    *("n_estimators", "n_components", "k"),
)
_CONVENTIONAL = dict.fromkeys(_SIMPLER_WHEN_LARGER, ComplexityParameter("larger"))
_CONVENTIONAL |= dict.fromkeys(_SIMPLER_WHEN_SMALLER, ComplexityParameter("smaller"))


def _declaration(estimator: Estimator, name: str) -> ComplexityParameter | None:
    path, _, own = name.rpartition("__")
    owner = estimator.get_params().get(path) if path else estimator
    declared = owner.complexity_parameters if isinstance(owner, Learner) else {}
    return declared.get(own) or _CONVENTIONAL.get(own)


def complexity(estimator: Estimator, candidates: Sequence[Params]) -> np.ndarray:
    """The sum of each candidate's ranks, from 0 to 1, in the known parameters; without any, its index."""
    ranked = []
    for name, example in sorted({name: each for each in candidates for name in each}.items()):
        # A candidate may itself put in place the step that has the parameter.
        declared = _declaration(clone_with(estimator, example), name)
        if declared is None or declared.simpler is None or not declared.ranks_candidates:
            continue
        sign, given = 1 if declared.simpler == "smaller" else -1, [each.get(name, "") for each in candidates]
        values = [declared.none_as if value is None else value for value in given]
        is_number = np.array([isinstance(value, Real) for value in values])
        if is_number.any():
            numbers = [sign * value for value, known in zip(values, is_number) if known]
            ranks = np.unique(numbers, return_inverse=True)[1]
            ranked.append(np.full(len(candidates), 0.5))
            ranked[-1][is_number] = ranks / max(ranks.max(), 1)
    return sum(ranked[1:], ranked[0]) if ranked else np.arange(len(candidates), dtype=np.float64)
