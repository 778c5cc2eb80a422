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

from nearkin.linear._matrix import Centred, stretches

# Normal equations with this reciprocal condition number keep about nine digits.
_WELL_CONDITIONED = 1e-7
_SMALLEST_NULL_SHARE = 1e-10


@dataclass(frozen=True)
class Spectrum:
    """Z = U diag(values) vectors', without directions that are only rounding. `targets` is U'y."""

    values: np.ndarray
    vectors: np.ndarray
    targets: np.ndarray

    @property
    def undetermined(self) -> np.ndarray:
        """Which columns' coefficients can change without changing the fit."""
        return 1 - np.square(self.vectors).sum(axis=1) > _SMALLEST_NULL_SHARE


def spectrum(Z: Centred, y: np.ndarray) -> Spectrum:
    rows, width = Z.shape
    if 0 < width < rows:
        squares, vectors = np.linalg.eigh(Z.gram)
        if squares[0] > _WELL_CONDITIONED * squares[-1] and squares[0] > (1e3 * Z.noise.max()) ** 2:
            values = np.sqrt(squares)
            return Spectrum(values, vectors, vectors.T @ Z.transposed_dot(y) / values[:, None])
        triangle = np.empty((0, width + y.shape[1]))
        for part in stretches(rows, width, 8 * width):
            stacked = np.vstack([triangle, np.hstack([Z.dense(part), y[part]])])
            triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
        matrix, y = triangle[:width, :width], triangle[:width, width:]
    else:
        matrix = Z.dense()
    vectors, values, left = np.linalg.svd(matrix.T, full_matrices=False)
    rounding = 16 * np.finfo(float).eps * np.sqrt(max(rows, width)) * values.max(initial=0)
    real = values > rounding + 4 * Z.noise @ np.abs(vectors)
    return Spectrum(values[real], vectors[:, real], left[real] @ y)


def safe_cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """The upper factor of a symmetric matrix, unless solving with it would lose too many digits."""
    size = np.sqrt(matrix.diagonal())
    balanced = matrix / size / size[:, None]
    factor, failed = lapack.dpotrf(balanced)
    if failed or lapack.dpocon(factor, np.abs(balanced).sum(axis=0).max())[0] < _WELL_CONDITIONED / 10:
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
class Axes:
    """Directions T in which both Z'Z and the penalty are diagonal: T'Z'ZT = fit, T' diag(ridge) T = penalty.

    With the penalty times m, the solution is T (targets / (fit + m * penalty)), where targets is T'Z'y.
    `slopes` applies T; `on_rows` gives ZT for some rows.
    """

    fit: np.ndarray
    penalty: np.ndarray
    targets: np.ndarray
    slopes: Callable[[np.ndarray], np.ndarray]
    on_rows: Callable[[slice], np.ndarray]


def ridge_axes(Z: Centred, y: np.ndarray, ridge: np.ndarray, weakest: float) -> Axes:
    """For multiples of the penalty from `weakest` to 1 / `weakest`.

    The axes are those of Z'Z against Z'Z + diag(ridge), so columns of very different sizes cost no accuracy.
    """
    rows, width = Z.shape
    quick = _axes_from_rows if width > rows else _axes_from_columns
    return quick(Z, y, ridge, weakest) or _orthogonal_axes(Z, y, ridge)


def _axes_from_columns(Z: Centred, y: np.ndarray, ridge: np.ndarray, weakest: float) -> Axes | None:
    if safe_cholesky(Z.gram + np.diag(weakest * ridge)) is None:
        return None
    fit, T = linalg.eigh(Z.gram, Z.gram + np.diag(ridge), check_finite=False)
    return _explicit(Z, T, np.maximum(fit, 0), ridge, T.T @ Z.transposed_dot(y))


def _axes_from_rows(Z: Centred, y: np.ndarray, ridge: np.ndarray, weakest: float) -> Axes | None:
    fit, vectors = np.linalg.eigh(Z.kernel(ridge**-0.5))
    # Centring leaves one eigenvalue at zero, which does no harm.
    if not weakest + fit[min(1, len(fit) - 1)] > _WELL_CONDITIONED * fit[-1]:
        return None
    real = fit > 1e-14 * fit[-1]
    fit, vectors = fit[real], vectors[:, real]
    on_rows = vectors * np.sqrt(fit)

    def slopes(along: np.ndarray) -> np.ndarray:
        return Z.transposed_dot(on_rows @ (along / fit[:, None])) / ridge[:, None]

    return Axes(fit, np.ones(len(fit)), on_rows.T @ y, slopes, on_rows.__getitem__)


def _orthogonal_axes(Z: Centred, y: np.ndarray, ridge: np.ndarray) -> Axes:
    whole, unit = spectrum(Z, y), ridge[:, None] ** -0.5
    rank = len(whole.values)
    # The solution lies in the span of the rows, in the units in which the penalty is a plain length.
    span, reduced = graded_qr(whole.vectors * whole.values * unit)
    Q, R = np.linalg.qr(np.vstack([reduced.T, np.eye(rank)]))
    left, roots, right = np.linalg.svd(Q[:rank])
    T = unit * (span @ linalg.solve_triangular(R, right.T))
    return _explicit(Z, T, roots**2, ridge, roots[:, None] * (left.T @ whole.targets))


def _explicit(Z: Centred, T: np.ndarray, fit: np.ndarray, ridge: np.ndarray, targets: np.ndarray) -> Axes:
    return Axes(fit, ridge @ np.square(T), targets, T.__matmul__, lambda rows: Z.dense(rows) @ T)
