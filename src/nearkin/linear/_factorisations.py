"""Factorisations that least squares and ridge share.

Normal equations are fast but square the condition number, so each route checks its own conditioning and
hands over to orthogonal factors when it would lose digits (Björck, Numerical Methods for Least Squares
Problems, chapter 2).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from nearkin._runtime import cached_property, single_threaded_blas
from nearkin.linear._matrix import CentredMatrix, row_chunks

# Normal equations with this reciprocal condition number keep about nine digits.
_WELL_CONDITIONED = 1e-7
_SMALLEST_NULL_SHARE = 1e-10


@dataclass(frozen=True)
class ThinSVD:
    """Z = U diag(values) vectors', without directions that are only rounding. `targets` is U'y."""

    values: np.ndarray
    vectors: np.ndarray
    targets: np.ndarray

    @cached_property
    def undetermined(self) -> np.ndarray:
        """Which columns' coefficients can change without changing the fit."""
        return 1 - np.einsum("ij,ij->i", self.vectors, self.vectors) > _SMALLEST_NULL_SHARE


def thin_svd(Z: CentredMatrix, y: np.ndarray) -> ThinSVD:
    rows, width = Z.shape
    if 0 < width < rows:
        squares, vectors = np.linalg.eigh(Z.gram)
        if squares[0] > _WELL_CONDITIONED * squares[-1] and squares[0] > (1e3 * Z.noise.max()) ** 2:
            values = np.sqrt(squares)
            return ThinSVD(values, vectors, vectors.T @ Z.transposed_dot(y) / values[:, None])
        triangle = np.empty((0, width + y.shape[1]))
        for part in row_chunks(rows, width, 8 * width):
            stacked = np.vstack([triangle, np.hstack([Z.dense(part), y[part]])])
            triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
        y, (vectors, values, left) = triangle[:width, width:], np.linalg.svd(triangle[:width, :width].T)
    else:
        matrix = Z.dense()
        vectors, values, left = _wide_svd(matrix, Z.root) or np.linalg.svd(matrix.T, full_matrices=False)
    rounding = _rounding(max(rows, width)) * values.max(initial=0)
    real = values > rounding + 4 * Z.noise @ np.abs(vectors)
    return ThinSVD(values[real], vectors if real.all() else vectors[:, real], left[real] @ y)


def _rounding(length: int) -> float:
    """The share of the largest singular value below which one is only rounding."""
    return 16 * np.finfo(float).eps * np.sqrt(length)


def _wide_svd(matrix: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The SVD of the transpose by matrix products alone, or None where they would lose digits.

    The eigenvectors of the rows' products make the columns nearly orthogonal. A second pass over those is
    well conditioned, and wins back what the first one lost, as in CholeskyQR2 (Fukaya et al. 2014).
    """
    if matrix.shape[1] < 2 * len(matrix):
        return None
    products = matrix @ matrix.T
    is_centred = bool(root @ products @ root < 1e-14 * products.trace())
    if is_centred:
        # Centred rows sum to zero. Set apart, that direction does not blur the smallest of the others.
        products -= products.diagonal().max() * np.outer(root, root)
    squares, turn = np.linalg.eigh(products)
    if len(squares) > 1 and squares[int(is_centred)] > 1e-3 * squares[-1]:  # one pass is enough
        values, turn = np.sqrt(squares[is_centred:]), turn[:, is_centred:]
        return ((turn / values).T @ matrix).T, values, turn.T
    turned = turn.T @ matrix
    products = turned @ turned.T
    lengths = np.sqrt(products.diagonal())
    kept = np.flatnonzero(lengths > _rounding(matrix.shape[1]) * lengths.max())
    cosines = products[np.ix_(kept, kept)] / np.outer(lengths[kept], lengths[kept])
    if not len(kept) or np.abs(cosines).sum(axis=0).max() > 1.5:
        return None
    factor = np.linalg.cholesky(cosines).T
    inner, values, left = np.linalg.svd(factor * lengths[kept])
    mixture = np.zeros((len(matrix), len(kept)))
    mixture[kept] = np.linalg.solve(factor, inner) / lengths[kept, None]
    return (mixture.T @ turned).T, values, left @ turn[:, kept].T


def triangular_factor(matrix: np.ndarray) -> np.ndarray | None:
    """The R of a tall matrix's QR, from its columns' products, if that keeps about twelve digits."""
    with np.errstate(over="ignore", invalid="ignore"):
        products = matrix.T @ matrix
    if not matrix.size or not ((products.diagonal() > 1e-200) & (products.diagonal() < 1e200)).all():
        return None
    # SciPy has a BLAS of its own, whose threads would wait for NumPy's to give up the cores.
    with single_threaded_blas():
        return safe_cholesky(products, 1e-4)


def singular_values(vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Those of `vectors` times `values`, where the vectors are orthonormal but for a scaling of the rows."""
    factor = triangular_factor(vectors)
    return np.linalg.svd((vectors if factor is None else factor) * values, compute_uv=False)


def safe_cholesky(matrix: np.ndarray, least: float = _WELL_CONDITIONED / 10) -> np.ndarray | None:
    """The upper factor of a symmetric matrix, unless its reciprocal condition number is under `least`."""
    size = np.sqrt(matrix.diagonal())
    balanced = matrix / size / size[:, None]
    factor, failed = lapack.dpotrf(balanced)
    if failed or lapack.dpocon(factor, np.abs(balanced).sum(axis=0).max())[0] < least:
        return None
    return factor * size


def graded_qr(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q and R whose product matches each row to its own precision, however the rows differ in size.

    Sorted rows and pivoted columns see to that (Cox and Higham 1998). R is triangular but for its order.
    """
    order = np.argsort(-np.abs(matrix).max(axis=1, initial=0))
    Q, R, pivots = linalg.qr(matrix[order], mode="economic", pivoting=True)
    return Q[np.argsort(order)], R[:, np.argsort(pivots)]


@dataclass(frozen=True)
class RidgeAxes:
    """Directions T in which both Z'Z and the penalty are diagonal: T'Z'ZT = fit, T' diag(ridge) T = penalty.

    With the penalty times m, the solution is T (targets / (fit + m * penalty)), where targets is T'Z'y.
    `slopes` applies T; `on_rows` gives ZT for some rows.
    """

    fit: np.ndarray
    penalty: np.ndarray
    targets: np.ndarray
    slopes: Callable[[np.ndarray], np.ndarray]
    on_rows: Callable[[slice], np.ndarray]


def ridge_axes(Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray, weakest: float) -> RidgeAxes:
    """For multiples of the penalty from `weakest` to 1 / `weakest`.

    The axes are those of Z'Z against Z'Z + diag(ridge), so columns of very different sizes cost no accuracy.
    """
    rows, width = Z.shape
    quick = _axes_from_rows if width > rows else _axes_from_columns
    return quick(Z, y, ridge, weakest) or _orthogonal_axes(Z, y, ridge)


def _axes_from_columns(
    Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray, weakest: float
) -> RidgeAxes | None:
    if safe_cholesky(Z.gram + np.diag(weakest * ridge)) is None:
        return None
    fit, T = linalg.eigh(Z.gram, Z.gram + np.diag(ridge), check_finite=False)
    return _explicit(Z, T, np.maximum(fit, 0), ridge, T.T @ Z.transposed_dot(y))


def _axes_from_rows(Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray, weakest: float) -> RidgeAxes | None:
    fit, vectors = np.linalg.eigh(Z.kernel(ridge**-0.5))
    # Centring leaves one eigenvalue at zero, which does no harm.
    if not weakest + fit[min(1, len(fit) - 1)] > _WELL_CONDITIONED * fit[-1]:
        return None
    real = fit > 1e-14 * fit[-1]
    fit, vectors = fit[real], vectors[:, real]
    on_rows = vectors * np.sqrt(fit)

    def slopes(along: np.ndarray) -> np.ndarray:
        return Z.transposed_dot(on_rows @ (along / fit[:, None])) / ridge[:, None]

    return RidgeAxes(fit, np.ones(len(fit)), on_rows.T @ y, slopes, on_rows.__getitem__)


def _orthogonal_axes(Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray) -> RidgeAxes:
    svd, unit = thin_svd(Z, y), ridge[:, None] ** -0.5
    rank = len(svd.values)
    # The solution lies in the span of the rows, in the units in which the penalty is a plain length.
    span, reduced = graded_qr(svd.vectors * svd.values * unit)
    Q, R = np.linalg.qr(np.vstack([reduced.T, np.eye(rank)]))
    left, roots, right = np.linalg.svd(Q[:rank])
    T = unit * (span @ linalg.solve_triangular(R, right.T))
    return _explicit(Z, T, roots**2, ridge, roots[:, None] * (left.T @ svd.targets))


def _explicit(
    Z: CentredMatrix, T: np.ndarray, fit: np.ndarray, ridge: np.ndarray, targets: np.ndarray
) -> RidgeAxes:
    return RidgeAxes(fit, ridge @ np.square(T), targets, T.__matmul__, lambda rows: Z.dense(rows) @ T)
