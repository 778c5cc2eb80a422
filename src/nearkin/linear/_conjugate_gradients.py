"""Preconditioned conjugate gradients, for Newton steps that are too large to factorise."""

from collections.abc import Callable

import numpy as np

from nearkin._runtime import checkpoint

LinearMap = Callable[[np.ndarray], np.ndarray]


def conjugate_gradients(
    times: LinearMap, precondition: LinearMap, right_side: np.ndarray, accuracy: float, most: int
) -> tuple[np.ndarray, int]:
    """An x that leaves `accuracy` of the residual of times(x) = right_side, and the products it took.

    Cut short, or on a matrix that is only semidefinite, x still points downhill.
    """
    solution, residual = np.zeros_like(right_side), right_side.copy()
    search = precondition(residual)
    size = first = np.vdot(residual, search)
    products = 0
    while products < most and size > accuracy**2 * first:
        checkpoint()
        product, products = times(search), products + 1
        curvature = np.vdot(search, product)
        if not curvature > 0:
            break
        solution += size / curvature * search
        residual -= size / curvature * product
        preconditioned = precondition(residual)
        size, before = np.vdot(residual, preconditioned), size
        search = preconditioned + size / before * search
    return solution, products
