"""Minimise |y - Z b|^2 + m * sum(ridge * b^2), for m = 0 or for many m at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, lsmr

from nearkin._runtime import NearkinError, checkpoint
from nearkin.linear._factorisations import (
    RidgeAxes,
    ThinSVD,
    graded_qr,
    ridge_axes,
    safe_cholesky,
    thin_svd,
    triangular_factor,
)
from nearkin.linear._matrix import MAX_GRAM_SIZE, CentredMatrix, row_chunks

_MAX_DENSE_CELLS = 20_000_000
_MAX_ITERATIONS = 5_000
_TOLERANCE = 1e-11
# The widest ratio of penalties that one factorisation serves to about ten digits.
_MAX_PENALTY_RATIO = 1e12


@dataclass(frozen=True)
class SolvedSlopes:
    """`slopes` is (columns, targets). Only an unpenalised fit that was factorised has an `svd`."""

    slopes: np.ndarray
    iterations: int = 1
    converged: bool = True
    svd: ThinSVD | None = None


def can_factorise(Z: CentredMatrix) -> bool:
    rows, width = Z.shape
    return not Z.is_sparse or width <= min(rows, MAX_GRAM_SIZE) or rows * width <= _MAX_DENSE_CELLS


def least_squares(Z: CentredMatrix, y: np.ndarray, scale: np.ndarray) -> SolvedSlopes:
    """Where many solutions fit equally well, the one in which scale * b is shortest."""
    if not can_factorise(Z):
        # LSMR ends at the solution that is shortest in its own units, but needs units of like size.
        plain = Z.shape[1] >= Z.shape[0] and scale.max() < 1e3 * scale.min()
        return _iterate(Z, y, np.zeros_like(scale), scale.min() / scale if plain else np.ones_like(scale))
    svd = thin_svd(Z, y)
    vectors, values = svd.vectors, svd.values[:, None]
    slopes = vectors @ (svd.targets / values)
    if values.min(initial=1) > 1e-4:  # one more step wins back what the normal equations lost
        slopes += vectors @ (vectors.T @ Z.transposed_dot(y - Z.dot(slopes)) / values**2)
    if (undetermined := svd.undetermined).any():
        directions = vectors
        if not undetermined.all():
            directions, lengths, _ = np.linalg.svd(vectors[undetermined], full_matrices=False)
            directions = directions[:, lengths > 0.5]
        slopes[undetermined] = _shortest(slopes[undetermined], directions, scale[undetermined, None])
    return SolvedSlopes(slopes, svd=svd)


def _shortest(slopes: np.ndarray, directions: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The slopes with the same parts along the orthonormal `directions` that make |scale * slopes| least."""
    scaled = directions / scale
    if (factor := triangular_factor(scaled)) is not None:
        return scaled @ np.linalg.solve(factor, np.linalg.solve(factor.T, directions.T @ slopes)) / scale
    span, reduced = graded_qr(scaled)
    return span @ np.linalg.solve(reduced.T, directions.T @ slopes) / scale


def ridge_path(
    Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray, multiples: np.ndarray
) -> list[SolvedSlopes]:
    if not Z.shape[1]:
        return [SolvedSlopes(np.zeros((0, y.shape[1])))] * len(multiples)
    if not can_factorise(Z):
        return [_iterate(Z, y, m * ridge, (1 + m * ridge) ** -0.5) for m in multiples]
    if len(multiples) == 1 and Z.shape[1] <= Z.shape[0]:
        factor = safe_cholesky(Z.gram + np.diag(multiples[0] * ridge))
        if factor is not None:
            return [SolvedSlopes(linalg.cho_solve((factor, False), Z.transposed_dot(y), check_finite=False))]
    solved: dict[int, SolvedSlopes] = {}
    for members, axes, shrinkage in _factorised(Z, y, ridge, multiples):
        along = shrinkage[:, :, None] * axes.targets[:, None]
        slopes = axes.slopes(along.reshape(len(along), len(members) * y.shape[1]))
        solved |= zip(members.tolist(), map(SolvedSlopes, np.split(slopes, len(members), axis=1)))
    return [solved[index] for index in range(len(multiples))]


def leave_one_out(
    Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray, multiples: np.ndarray, intercept: bool
) -> np.ndarray:
    """(multiples, targets): the summed squares of each row's residual under the fit without that row.

    That residual is the ordinary one over 1 - h, where h is the row's leverage (Allen 1974).
    """
    if Z.is_sparse and min(Z.shape) > MAX_GRAM_SIZE:
        raise NearkinError(
            f"leave-one-out on sparse rows needs at most {MAX_GRAM_SIZE:,} rows or at most as many terms; "
            "use cross-validation with a few folds"
        )
    errors = np.zeros((len(multiples), y.shape[1]))
    for members, axes, shrinkage in _factorised(Z, y, ridge, multiples):
        for rows in row_chunks(Z.shape[0], len(shrinkage) + len(members), 512):
            on_rows = axes.on_rows(rows)
            one_minus_leverage = 1 - np.square(on_rows) @ shrinkage - intercept * Z.root[rows, None] ** 2
            # Rounding is all that is left of a row that the fit passes through.
            one_minus_leverage[one_minus_leverage < 1e-12] = np.nan
            for target in range(y.shape[1]):
                residuals = y[rows, target, None] - on_rows @ (shrinkage * axes.targets[:, target, None])
                errors[members, target] += np.square(residuals / one_minus_leverage).sum(axis=0)
    return np.where(np.isnan(errors), np.inf, errors)


def _factorised(
    Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray, multiples: np.ndarray
) -> Iterator[tuple[np.ndarray, RidgeAxes, np.ndarray]]:
    """Groups of multiples, their axes, and 1 / (fit + m * penalty) for each axis and multiple."""
    groups = (np.log(multiples) - np.log(multiples.min())) // np.log(_MAX_PENALTY_RATIO * 1.01)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        chosen = multiples[members]
        middle = np.sqrt(chosen.min()) * np.sqrt(chosen.max())
        axes = ridge_axes(Z, y, middle * ridge, chosen.min() / middle)
        yield members, axes, 1 / (axes.fit[:, None] + np.outer(axes.penalty, chosen / middle))


def _iterate(Z: CentredMatrix, y: np.ndarray, ridge: np.ndarray, unit: np.ndarray) -> SolvedSlopes:
    """LSMR (Fong and Saunders 2011) on Z above the roots of the penalty, each column times its unit."""
    (rows, width), roots = Z.shape, np.sqrt(ridge)

    def forward(slopes: np.ndarray) -> np.ndarray:
        checkpoint()
        return np.concatenate([Z.dot(unit * slopes), roots * unit * slopes])

    def backward(residuals: np.ndarray) -> np.ndarray:
        return unit * (Z.transposed_dot(residuals[:rows]) + roots * residuals[rows:])

    stacked = LinearOperator((rows + width, width), forward, backward, dtype=float)
    runs = [
        lsmr(stacked, np.pad(target, (0, width)), 0, _TOLERANCE, _TOLERANCE, 0, _MAX_ITERATIONS)
        for target in y.T
    ]
    iterations = max(run[2] for run in runs)
    return SolvedSlopes(
        np.column_stack([unit * run[0] for run in runs]), iterations, iterations < _MAX_ITERATIONS
    )
