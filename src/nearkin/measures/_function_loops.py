"""Call a user's compiled function for each pair of rows."""

from collections.abc import Callable

from numpy import ndarray

from nearkin._runtime import jit


@jit(cached=False)
def fill_pairs(function: Callable[[ndarray, ndarray], float], A: ndarray, B: ndarray, out: ndarray) -> None:
    for i in range(len(A)):
        for j in range(len(B)):
            out[i, j] = function(A[i], B[j])
