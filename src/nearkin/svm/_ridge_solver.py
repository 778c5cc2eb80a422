"""Solvers for (K + alpha / weights) c = y.

They take the symmetric form (R K R + alpha) z = R y, with R^2 = weights and c = R z.
"""

from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from nearkin._runtime import NearkinError, notify, setting
from nearkin.kernels import FittedKernel
from nearkin.svm._base import NotConverged
from nearkin.svm._cholesky import factorise, solve_factorised
from nearkin.svm._expansion import KernelSums
from nearkin.svm._gram import Gram

_PANEL = 1024
_MAX_LANDMARKS = 2000
_MAX_ITERATIONS = 1000


def solve_by_svd(
    features: np.ndarray, roots: np.ndarray, target: np.ndarray, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the features' weights, by a thin SVD: K would square the condition number."""
    left, values, right = linalg.svd(features * roots[:, None], full_matrices=False, check_finite=False)
    wanted = target * roots[:, None]
    seen, values = left.T @ wanted, values[:, None]
    is_real = (values > values.max() * len(left) * 1e-16) | (alphas > 0)
    inner = np.divide(seen, values**2 + alphas, out=np.zeros_like(seen), where=is_real)
    unseen = np.divide(wanted - left @ seen, alphas, out=np.zeros_like(wanted), where=alphas > 0)
    return (left @ inner + unseen) * roots[:, None], (values * inner).T @ right


def solve_by_cholesky(
    matrix: np.ndarray, roots: np.ndarray, target: np.ndarray, alphas: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Overwrites `matrix`. The factor takes one triangle, so the other serves each further alpha."""
    if (roots != 1).any():
        matrix *= roots[:, None]
        matrix *= roots
    diagonal, wanted, found = matrix.diagonal().copy(), target * roots[:, None], np.empty_like(target)
    for turn, alpha in enumerate(np.unique(alphas)):
        chosen = alphas == alpha
        _reset(matrix, diagonal + alpha, bool(turn))
        if factorise(matrix, n_jobs):
            found[:, chosen] = solve_factorised(matrix, wanted[:, chosen])
        else:
            notify(
                f"the kernel matrix is not definite at {setting('alpha', float(alpha))}; used least squares"
            )
            _reset(matrix, diagonal + alpha, True)
            cutoff = len(matrix) * 1e-16
            found[:, chosen] = linalg.lstsq(matrix, wanted[:, chosen], cutoff, check_finite=False)[0]
    return found * roots[:, None]


def _reset(matrix: np.ndarray, diagonal: np.ndarray, mirrors: bool) -> None:
    for first in range(0, len(matrix) if mirrors else 0, _PANEL):
        panel = slice(first, first + _PANEL)
        matrix[panel, :first] = matrix[:first, panel].T
        matrix[panel, panel] = np.triu(matrix[panel, panel]) + np.triu(matrix[panel, panel], 1).T
    np.fill_diagonal(matrix, diagonal)


def solve_by_cg(
    kernel: FittedKernel,
    gram: Gram,
    roots: np.ndarray,
    target: np.ndarray,
    alphas: np.ndarray,
    budget: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Conjugate gradients with a Nystrom preconditioner (Frangella, Tropp and Udell 2023)."""
    if not alphas.all():
        raise NearkinError(
            f"alpha=0 needs the whole kernel matrix, {gram.whole_bytes >> 20:,} MB; raise alpha or cache_size"
        )
    count = len(gram)
    basis, values = _nystrom(gram, roots, min(max(budget // (32 * count), 16), _MAX_LANDMARKS, count))

    def times_matrix(alpha: float, z: np.ndarray) -> np.ndarray:
        sums = KernelSums(kernel, gram.packed, sparse.csr_matrix((roots * z)[None]), np.zeros(1))
        return roots * sums(gram.packed, n_jobs)[0][:, 0] + alpha * z

    def precondition(alpha: float, z: np.ndarray) -> np.ndarray:
        shrink = (values.min(initial=np.inf) + alpha) / (values + alpha) - 1
        return z + basis @ (shrink * (z @ basis))

    found, operator = np.empty_like(target), partial(LinearOperator, (count, count), dtype=np.float64)
    for output, alpha in enumerate(alphas):
        system, inverse = operator(partial(times_matrix, alpha)), operator(partial(precondition, alpha))
        wanted = roots * target[:, output]
        found[:, output], failed = cg(system, wanted, rtol=1e-9, maxiter=_MAX_ITERATIONS, M=inverse)
        if failed:
            notify("kernel ridge stopped before it converged; raise alpha or cache_size", NotConverged)
    return found * roots[:, None]


def _nystrom(gram: Gram, roots: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns and eigenvalues that approximate R K R, from some of its columns."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(gram))[:rank])
    landmarks = gram.packed[chosen]
    values, vectors = linalg.eigh(gram.block(landmarks, landmarks))
    kept = values > 1e-9 * abs(values[-1])
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    spans = [slice(first, first + _PANEL) for first in range(0, len(gram), _PANEL)]
    factor = np.concatenate([gram.block(gram.packed[span], landmarks) @ whitening for span in spans])
    factor *= roots[:, None]
    values, vectors = np.linalg.eigh(factor.T @ factor)
    kept = values > 1e-9 * values.max(initial=0)
    return factor @ (vectors[:, kept] / np.sqrt(values[kept])), values[kept]
