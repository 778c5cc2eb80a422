"""Minimise |y - Z b|^2 + m * sum(ridge * b^2), for m = 0 or for many m at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, lsmr

from nearkin._runtime import NearkinError, checkpoint
from nearkin.linear._matrix import WIDEST_GRAM, Centred, stretches
from nearkin.linear._spectrum import (
    Axes,
    Spectrum,
    graded_qr,
    ridge_axes,
    safe_cholesky,
    spectrum,
    triangular_factor,
)

_MOST_DENSE_CELLS = 20_000_000
_MOST_ITERATIONS = 5_000
_TOLERANCE = 1e-11
# The widest ratio of penalties that one factorisation serves to about ten digits.
_WIDEST_RANGE = 1e12


@dataclass(frozen=True)
class Solved:
    """`slopes` is (columns, targets). Only an unpenalised fit that was factorised has a `spectrum`."""

    slopes: np.ndarray
    iterations: int = 1
    converged: bool = True
    spectrum: Spectrum | None = None


def can_factorise(Z: Centred) -> bool:
    rows, width = Z.shape
    return not Z.is_sparse or width <= min(rows, WIDEST_GRAM) or rows * width <= _MOST_DENSE_CELLS


def least_squares(Z: Centred, y: np.ndarray, price: np.ndarray) -> Solved:
    """Where many solutions fit equally well, the one in which price * b is shortest."""
    if not can_factorise(Z):
        # LSMR ends at the solution that is shortest in its own units, but needs units of like size.
        plain = Z.shape[1] >= Z.shape[0] and price.max() < 1e3 * price.min()
        return _iterate(Z, y, np.zeros_like(price), price.min() / price if plain else np.ones_like(price))
    whole = spectrum(Z, y)
    vectors, values = whole.vectors, whole.values[:, None]
    slopes = vectors @ (whole.targets / values)
    if values.min(initial=1) > 1e-4:  # one more step wins back what the normal equations lost
        slopes += vectors @ (vectors.T @ Z.transposed_dot(y - Z.dot(slopes)) / values**2)
    if (loose := whole.undetermined).any():
        directions = vectors
        if not loose.all():
            directions, lengths, _ = np.linalg.svd(vectors[loose], full_matrices=False)
            directions = directions[:, lengths > 0.5]
        slopes[loose] = _shortest(slopes[loose], directions, price[loose, None])
    return Solved(slopes, spectrum=whole)


def _shortest(slopes: np.ndarray, directions: np.ndarray, price: np.ndarray) -> np.ndarray:
    """The slopes with the same parts along the orthonormal `directions` whose priced length is least."""
    priced = directions / price
    if (factor := triangular_factor(priced)) is not None:
        return priced @ np.linalg.solve(factor, np.linalg.solve(factor.T, directions.T @ slopes)) / price
    span, reduced = graded_qr(priced)
    return span @ np.linalg.solve(reduced.T, directions.T @ slopes) / price


def ridge_path(Z: Centred, y: np.ndarray, ridge: np.ndarray, multiples: np.ndarray) -> list[Solved]:
    if not Z.shape[1]:
        return [Solved(np.zeros((0, y.shape[1])))] * len(multiples)
    if not can_factorise(Z):
        return [_iterate(Z, y, m * ridge, (1 + m * ridge) ** -0.5) for m in multiples]
    if len(multiples) == 1 and Z.shape[1] <= Z.shape[0]:
        factor = safe_cholesky(Z.gram + np.diag(multiples[0] * ridge))
        if factor is not None:
            return [Solved(linalg.cho_solve((factor, False), Z.transposed_dot(y), check_finite=False))]
    solved: dict[int, Solved] = {}
    for members, axes, shrinkage in _factorised(Z, y, ridge, multiples):
        along = shrinkage[:, :, None] * axes.targets[:, None]
        slopes = axes.slopes(along.reshape(len(along), len(members) * y.shape[1]))
        solved |= zip(members.tolist(), map(Solved, np.split(slopes, len(members), axis=1)))
    return [solved[index] for index in range(len(multiples))]


def leave_one_out(
    Z: Centred, y: np.ndarray, ridge: np.ndarray, multiples: np.ndarray, intercept: bool
) -> np.ndarray:
    """(multiples, targets): the summed squares of each row's residual under the fit without that row.

    That residual is the ordinary one over 1 - h, where h is the row's leverage (Allen 1974).
    """
    if Z.is_sparse and min(Z.shape) > WIDEST_GRAM:
        raise NearkinError(
            f"leave-one-out on sparse rows needs at most {WIDEST_GRAM:,} rows or at most as many terms; "
            "use cross-validation with a few folds"
        )
    errors = np.zeros((len(multiples), y.shape[1]))
    for members, axes, shrinkage in _factorised(Z, y, ridge, multiples):
        for rows in stretches(Z.shape[0], len(shrinkage) + len(members), 512):
            on_rows = axes.on_rows(rows)
            freedom = 1 - np.square(on_rows) @ shrinkage - intercept * Z.root[rows, None] ** 2
            # Rounding is all that is left of a row that the fit passes through.
            freedom[freedom < 1e-12] = np.nan
            for target in range(y.shape[1]):
                residuals = y[rows, target, None] - on_rows @ (shrinkage * axes.targets[:, target, None])
                errors[members, target] += np.square(residuals / freedom).sum(axis=0)
    return np.where(np.isnan(errors), np.inf, errors)


def _factorised(
    Z: Centred, y: np.ndarray, ridge: np.ndarray, multiples: np.ndarray
) -> Iterator[tuple[np.ndarray, Axes, np.ndarray]]:
    """Groups of multiples, their axes, and 1 / (fit + m * penalty) for each axis and multiple."""
    groups = (np.log(multiples) - np.log(multiples.min())) // np.log(_WIDEST_RANGE * 1.01)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        chosen = multiples[members]
        middle = np.sqrt(chosen.min()) * np.sqrt(chosen.max())
        axes = ridge_axes(Z, y, middle * ridge, chosen.min() / middle)
        yield members, axes, 1 / (axes.fit[:, None] + np.outer(axes.penalty, chosen / middle))


def _iterate(Z: Centred, y: np.ndarray, ridge: np.ndarray, unit: np.ndarray) -> Solved:
    """LSMR (Fong and Saunders 2011) on Z above the roots of the penalty, each column times its unit."""
    (rows, width), roots = Z.shape, np.sqrt(ridge)

    def forward(slopes: np.ndarray) -> np.ndarray:
        checkpoint()
        return np.concatenate([Z.dot(unit * slopes), roots * unit * slopes])

    def backward(residuals: np.ndarray) -> np.ndarray:
        return unit * (Z.transposed_dot(residuals[:rows]) + roots * residuals[rows:])

    stacked = LinearOperator((rows + width, width), forward, backward, dtype=float)
    runs = [
        lsmr(stacked, np.pad(target, (0, width)), 0, _TOLERANCE, _TOLERANCE, 0, _MOST_ITERATIONS)
        for target in y.T
    ]
    iterations = max(run[2] for run in runs)
    return Solved(np.column_stack([unit * run[0] for run in runs]), iterations, iterations < _MOST_ITERATIONS)
