"""The votes that classes win from the decision values of their pairs."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from nearkin.data import SparseMatrix

# Up to this many classes, a dense product counts the votes sooner than a sparse one can start.
_FEW_CLASSES = 8


@lru_cache(maxsize=4)
def pair_sides(count: int) -> SparseMatrix:
    """A matrix of classes by pairs, with 1 for a pair's first class and -1 for its second."""
    first, second = np.triu_indices(count, 1)
    places = np.concatenate([first, second]), np.tile(np.arange(len(first)), 2)
    return sparse.csr_matrix((np.repeat([1.0, -1.0], len(first)), places))


@lru_cache(maxsize=4)
def _few_pair_sides(count: int) -> np.ndarray:
    return pair_sides(count).toarray()


def count_votes(values: np.ndarray, count: int, with_confidence: bool) -> np.ndarray:
    """From the pairs of `count` classes. Confidence adds under a third, so it decides only between equals."""
    sides = _few_pair_sides(count) if count <= _FEW_CLASSES else pair_sides(count)
    # Class k is the second of k pairs, and wins those that the first does not.
    votes = (sides @ (values.T > 0)).T + np.arange(count)
    if with_confidence:
        confidence = (sides @ values.T).T
        votes += confidence / (3 * (np.abs(confidence) + 1))
    return votes
