"""Which of a user's candidates is the simplest, by what parameters are commonly called."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from nearkin.data import Candidate

_SIMPLER_WHEN_LARGER = {
    *("n_neighbors", "alpha", "ccp_alpha", "length_scale", "epsilon", "shrinkage", "min_impurity_decrease"),
    *("min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"),
}
_SIMPLER_WHEN_SMALLER = {
    *("C", "gamma", "degree", "basis", "confidence", "max_depth", "max_leaf_nodes", "max_features"),
    *("n_estimators", "n_components", "k"),
}


def complexity(candidates: Sequence[Candidate]) -> np.ndarray:
    """The sum of each candidate's ranks, from 0 to 1, in the known parameters; without any, its place."""
    total = None
    for name in sorted({name for candidate in candidates for name in candidate}):
        own = name.rpartition("__")[2]
        sign = (own in _SIMPLER_WHEN_SMALLER) - (own in _SIMPLER_WHEN_LARGER)
        # None lifts a limit, except that no basis is the plain columns.
        unset = 1 if own == "basis" else math.inf
        values = [unset if (value := candidate.get(name, "")) is None else value for candidate in candidates]
        is_number = np.array([isinstance(value, Real) for value in values])
        if sign and is_number.any():
            _, ranks = np.unique(
                [sign * value for value, known in zip(values, is_number) if known], return_inverse=True
            )
            total = np.zeros(len(candidates)) if total is None else total
            total[is_number] += ranks / max(ranks.max(), 1)
            total[~is_number] += 0.5
    return np.arange(len(candidates), dtype=np.float64) if total is None else total
