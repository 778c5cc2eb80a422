"""Test a kernel against the laws that it declares."""

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Data
from nearkin.kernels._custom import Function
from nearkin.kernels._kernel import Kernel
from nearkin.measures import Measure, PairFunction, check_symmetry, sample_matrix


def check_kernel(
    kernel: Kernel | PairFunction,
    X: Data | None = None,
    *,
    is_psd: bool | None = None,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> list[str]:
    """Test a kernel against the laws that it declares, on up to 200 rows.

    Parameters
    ----------
    kernel : Kernel or callable
        The kernel, or a function of two rows.
    X : table or list of items, optional
        The rows to test on. By default they are random strings, or random rows of three numbers.
    is_psd : bool, optional
        Whether to test the eigenvalues. By default they are tested if the kernel declares `is_psd`, or is
        a plain function.
    tolerance : float, default=1e-9
        The rounding error that is allowed, as a share of the largest value.
    seed : int, default=0
        Seeds the choice of rows.

    Returns
    -------
    list of str
        The laws that held. If one fails, a `NearkinError` gives a counterexample.

    Examples
    --------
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
        few = _minimal_counterexample(matrix, slack)
        raise NearkinError(
            f"{kernel!r} is not positive semi-definite: its matrix on row{'s' * (len(few) > 1)} "
            f"{', '.join(map(str, rows[few]))} has the eigenvalue {_lowest(matrix, few):.6g}"
        )
    return [*laws, "positive semi-definite"]


def _lowest(matrix: np.ndarray, chosen: np.ndarray) -> float:
    return float(np.linalg.eigvalsh(matrix[np.ix_(chosen, chosen)])[0])


def _minimal_counterexample(matrix: np.ndarray, slack: float) -> np.ndarray:
    """Rows with a negative eigenvalue, none of which can be spared."""
    order = np.argsort(-np.abs(np.linalg.eigh(matrix)[1][:, 0]), kind="stable")
    chosen = next(
        (order[:size] for size in range(1, len(order)) if _lowest(matrix, order[:size]) < -slack), order
    )
    for row in chosen[::-1]:
        if len(chosen) > 1 and _lowest(matrix, chosen[chosen != row]) < -slack:
            chosen = chosen[chosen != row]
    return np.sort(chosen)
