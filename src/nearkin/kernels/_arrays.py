"""Array steps that several kernels take."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nearkin.data import Matrix


def side_by_side(matrices: Sequence[Matrix | None]) -> Matrix | None:
    """Feature matrices joined, or None if one is None."""
    if any(matrix is None for matrix in matrices):
        return None
    if any(map(sparse.issparse, matrices)):
        return sparse.hstack([sparse.csr_matrix(matrix) for matrix in matrices], format="csr")
    return np.hstack([*map(np.asarray, matrices)])


def whole_power(values: np.ndarray, exponent: int) -> np.ndarray:
    """By squaring, which is many times quicker than `pow`. Overwrites `values`."""
    if exponent == 0:
        return np.ones_like(values)
    base = values.copy() if exponent & (exponent - 1) else values
    for bit in f"{exponent:b}"[1:]:
        values *= values
        if bit == "1":
            values *= base
    return values
