"""Fit log odds to classes, for one strength of penalty after another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nearkin.data import to_dense
from nearkin.linear._descent import jittered_cholesky
from nearkin.linear._factorisations import ridge_axes, safe_cholesky, thin_svd
from nearkin.linear._least_squares import can_factorise
from nearkin.linear._likelihood import Likelihood
from nearkin.linear._matrix import MAX_GRAM_SIZE, CentredMatrix, StandardisedTerms
from nearkin.linear._newton import NewtonResult, NewtonSolver, definite_hessian
from nearkin.linear._proximal import ProximalNewton
from nearkin.linear._small_newton import is_small_problem, minimise_along_path
from nearkin.linear._solution import standard_errors

# With at least this penalty on each standardised column, the Hessian is well enough conditioned as it is.
_WELL_POSED_RIDGE = 1e-9
_MAX_WHITENED_CELLS = 50_000_000


@dataclass(frozen=True)
class LogisticFit:
    coefficients: np.ndarray
    result: NewtonResult
    std_errors: np.ndarray | None


class LogisticProblem:
    """Minimises mean log loss + strength * penalty in coordinates that suit the data.

    These are the standardised columns; or, where those are nearly collinear and the penalty too weak to
    condition them, whitened combinations. `undetermined` marks the columns that nothing determines.
    """

    def __init__(self, columns: StandardisedTerms, strengths: Sequence[float], l1_ratio: float) -> None:
        self._columns, self._strengths = columns, strengths
        self._l1, self._ridge = l1_ratio * columns.penalty_factor, (1 - l1_ratio) * columns.penalty_factor**2
        self.undetermined = np.zeros(columns.width, dtype=bool)
        self._axes: np.ndarray | None = None
        self._is_smooth, weakest = not l1_ratio, min(strengths)
        self._has_errors = not weakest
        self._is_well_posed = weakest * self._ridge.min(initial=np.inf if weakest else 0) >= _WELL_POSED_RIDGE
        if self._is_smooth and not self._is_well_posed:
            self._whiten(weakest)
        if self._axes is None:
            self._matrix, self._remainder = columns.values(ones=columns.intercept, compress=True)

    def _whiten(self, weakest: float) -> None:
        Z, ridge = CentredMatrix(self._columns), weakest * self._ridge
        rows, width = Z.shape
        if not can_factorise(Z):
            self._has_errors = False
            return
        nothing = np.zeros((rows, 0))
        affordable = not Z.is_sparse or rows * width <= _MAX_WHITENED_CELLS
        if not weakest:
            svd = thin_svd(Z, nothing)
            self.undetermined = svd.undetermined
            if not (affordable and (self.undetermined.any() or svd.values.min(initial=1) < 1e-3)):
                return
            self._axes = svd.vectors / svd.values
            self._ridge = np.zeros(len(svd.values))
        elif affordable and (width > rows or safe_cholesky(Z.gram + np.diag(ridge)) is None):
            axes = ridge_axes(Z, nothing, ridge, 1.0)
            self._axes, self._ridge = axes.slopes(np.eye(len(axes.fit))), axes.penalty / weakest
        else:
            return
        values = Z.dot(self._axes) / Z.root[:, None]
        self._matrix = np.hstack([values, np.ones((rows, int(self._columns.intercept)))])
        self._remainder = np.zeros(width)

    def fit(self, codes: np.ndarray, offset: np.ndarray, n_jobs: int | None) -> list[LogisticFit]:
        """For each strength. `offset` has one column for two classes, and for softmax one for each class."""
        columns, scores = self._columns, offset.shape[1]
        slopes = np.zeros((self._matrix.shape[1], scores))
        has_offset, strengths = offset.any(), sorted(set(self._strengths), reverse=True)
        if columns.intercept and not has_offset:
            priors = np.log(np.bincount(codes, columns.shares))
            slopes[-1] = priors[1] - priors[0] if scores == 1 else priors - priors.mean()
        l1, ridge = (np.concatenate([each, [0.0] * columns.intercept]) for each in (self._l1, self._ridge))
        is_plain = self._is_smooth and self._is_well_posed and not has_offset
        if is_plain and is_small_problem(self._matrix, codes, columns.shares, scores):
            ridges = np.multiply.outer(strengths, ridge)
            if results := minimise_along_path(to_dense(self._matrix), codes, columns.shares, slopes, ridges):
                fits = dict(zip(strengths, self._as_fits(results)))
                return [fits[strength] for strength in self._strengths]
        likelihood = Likelihood(self._matrix, codes, columns.shares, offset, n_jobs)
        newton, proximal, fits = NewtonSolver(likelihood), ProximalNewton(likelihood), {}
        for strength in strengths:
            if not slopes.size:
                result = NewtonResult(slopes, 1)
            elif self._is_smooth:
                result = newton.minimise(slopes, strength * ridge)
            else:
                result = proximal.minimise(slopes, strength * l1, strength * ridge)
            slopes = result.slopes
            errors = self._std_errors(likelihood, result) if self._has_errors else None
            [fits[strength]] = self._as_fits([result], errors)
        return [fits[strength] for strength in self._strengths]

    def _as_fits(self, results: list[NewtonResult], errors: np.ndarray | None = None) -> list[LogisticFit]:
        slopes = np.concatenate([result.slopes for result in results], axis=1)
        coefficients = self._columns.coefficients(*self._standardised(slopes))
        coefficients = coefficients.reshape(len(coefficients), len(results), -1)
        if coefficients.shape[2] > 1:
            coefficients[0] -= coefficients[0].mean(axis=1, keepdims=True)
        return [LogisticFit(coefficients[:, k], result, errors) for k, result in enumerate(results)]

    def _standardised(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores at the mean, and the slopes of the standardised columns."""
        intercept = self._columns.intercept
        at_mean, slopes = (slopes[-1], slopes[:-1]) if intercept else (np.zeros(slopes.shape[1]), slopes)
        slopes = slopes if self._axes is None else self._axes @ slopes
        return at_mean + self._remainder @ slopes, slopes

    def _std_errors(self, likelihood: Likelihood, result: NewtonResult) -> np.ndarray | None:
        """From the inverse of the Hessian at the minimum."""
        size, columns = result.slopes.size, self._columns
        if size > MAX_GRAM_SIZE:
            return None
        if result.separable or not size:
            return np.full((1 + columns.terms.width, likelihood.scores), np.nan)
        factor = jittered_cholesky(definite_hessian(likelihood, np.zeros(likelihood.width)))
        root = linalg.solve_triangular(factor, np.eye(size) / np.sqrt(columns.total_weight))
        root = root.reshape(likelihood.scores, likelihood.width, size)
        root = root - root.mean(axis=0) if likelihood.scores > 1 else root
        return np.column_stack(
            [standard_errors(columns, *self._standardised(r), self.undetermined) for r in root]
        )
