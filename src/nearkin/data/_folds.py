"""Folds for the rows that a learner or a measure holds out for itself."""

import numpy as np


def stratified_folds(
    strata: np.ndarray, count: int, random: np.random.Generator | np.random.RandomState
) -> np.ndarray:
    """One of `count` folds for each row, with each class or range of values spread evenly."""
    folds = np.empty(len(strata), dtype=np.int64)
    folds[np.lexsort((random.random(len(strata)), strata))] = np.arange(len(strata)) % count
    return folds
