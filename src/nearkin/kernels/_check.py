"""Test a kernel against the laws that it declares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.distances import Measure, check_symmetry, sample_matrix
from nearkin.kernels._custom import Function
from nearkin.kernels._kernel import Kernel


def check_kernel(
    kernel: Kernel | Callable[[Any, Any], float],
    X: Any = None,
    *,
    is_psd: bool | None = None,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> list[str]:
    """Return the laws that held on up to 200 rows of X, or raise NearkinError with a counterexample.

    The eigenvalues are tested if the kernel declares `is_psd`, or is a plain function; `is_psd=` overrides
    that. Without X, random rows of three numbers are used.

    >>> check_kernel(lambda a, b: a @ b)
    ['finite', 'symmetric', 'positive semi-definite']
    """
    if not isinstance(kernel, Kernel):
        if isinstance(kernel, Measure):
            raise NearkinError(f"{kernel!r} is a distance; test it with check_distance")
        kernel = Function(kernel, is_psd=True)
    rows, matrix = sample_matrix(kernel, X, seed)
    for i, j in np.argwhere(~np.isfinite(matrix))[:1]:
        raise NearkinError(f"{kernel!r} gives {matrix[i, j]} for rows {rows[i]} and {rows[j]}")
    slack = tolerance * np.abs(matrix).max()
    check_symmetry(kernel, rows, matrix, slack)
    laws = ["finite", "symmetric"]
    if not (kernel.is_psd if is_psd is None else is_psd):
        return laws
    if np.linalg.eigvalsh(matrix)[0] < -slack:
        few = _few_culprits(matrix, slack)
        raise NearkinError(
            f"{kernel!r} is not positive semi-definite: its matrix on row{'s' * (len(few) > 1)} "
            f"{', '.join(map(str, rows[few]))} has the eigenvalue {_lowest(matrix, few):.6g}"
        )
    return [*laws, "positive semi-definite"]


def _lowest(matrix: np.ndarray, chosen: np.ndarray) -> float:
    return float(np.linalg.eigvalsh(matrix[np.ix_(chosen, chosen)])[0])


def _few_culprits(matrix: np.ndarray, slack: float) -> np.ndarray:
    """Rows with a negative eigenvalue, none of which can be spared."""
    order = np.argsort(-np.abs(np.linalg.eigh(matrix)[1][:, 0]), kind="stable")
    chosen = next(
        (order[:size] for size in range(1, len(order)) if _lowest(matrix, order[:size]) < -slack), order
    )
    for row in chosen[::-1]:
        if len(chosen) > 1 and _lowest(matrix, chosen[chosen != row]) < -slack:
            chosen = chosen[chosen != row]
    return np.sort(chosen)
