"""Least squares, plain and with a ridge penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin._runtime import NearkinError, counted, setting
from nearkin.data import Data, Params, Table, Vector
from nearkin.linear._least_squares import least_squares, leave_one_out, ridge_path
from nearkin.linear._regressor import LeastSquaresProblem, LinearRegressor
from nearkin.linear._solution import Solution, report_unconverged


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(LinearRegressor):
    """Predict a number as a weighted sum of the columns, fitted by least squares.

    It minimises ``sum(weight * (y - intercept - X @ coef)^2)``. If the columns are collinear or outnumber the
    rows, it takes the solution with the shortest `coef_` and warns about the columns concerned.
    `coefficients()` gives standard errors and confidence intervals.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    basis : int, list or None, default=None
        Makes the terms from the columns of numbers. An integer is the degree of a polynomial, with
        interactions. A list holds functions of the array of those columns, or names such as "log" and "sqrt".
    scale : {"range", "zscore"} or None, default=None
        How the columns are scaled. It matters only where the data do not determine the coefficients.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads, or None for every core.
    positive : bool, default=False
        Whether to keep every coefficient at zero or above.
    copy_X : bool, default=True
        Accepted for compatibility with scikit-learn, and ignored.
    tol : float, default=1e-6
        Accepted for compatibility with scikit-learn, and ignored.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        The coefficient of each of `terms_`, in the original units.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    gap_coef_ : ndarray of shape (n_features_in_,) or (n_targets, n_features_in_)
        What a missing value in each column adds, beyond the training mean that replaces it.
    rank_ : int
        The rank of the matrix of centred terms.
    singular_ : ndarray
        The singular values of that matrix.
    terms_ : ndarray of str
        The name of each coefficient, such as "age", "age^2" or "town = Paris".
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> LinearRegression(basis=2).fit([[0], [1], [2], [3]], [1, 2, 5, 10]).predict([[4]]).round(9)
    array([17.])
    """

    tol: float = 1e-6

    _KEEPS_ONE_COLUMN = True
    _is_penalised = False

    @property
    def rank_(self) -> int:
        """The rank of the centred terms."""
        return int(self._detail("rank"))

    @property
    def singular_(self) -> np.ndarray:
        """The singular values of the centred terms."""
        return self._detail("singular")

    def _title(self) -> str:
        return "least squares"


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(LinearRegressor):
    """Predict a number by least squares, with a penalty that shrinks the coefficients towards zero.

    It minimises ``sum(weight * (y - intercept - X @ coef)^2) + alpha * sum(coef^2)``.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty, which textbooks call lambda. Higher values shrink more.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is never penalised.
    basis : int, list or None, default=None
        Makes the terms from the columns of numbers. An integer is the degree of a polynomial, with
        interactions. A list holds functions of the array of those columns, or names such as "log" and "sqrt".
    scale : {"range", "zscore"} or None, default=None
        How the columns are scaled before the penalty applies. `coef_` is still in the original units.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads, or None for every core.
    positive : bool, default=False
        Whether to keep every coefficient at zero or above.
    copy_X : bool, default=True
        Accepted for compatibility with scikit-learn, and ignored.
    tol : float, default=1e-4
        Accepted for compatibility with scikit-learn, and ignored.
    max_iter : int or None, default=None
        Accepted for compatibility with scikit-learn, and ignored.
    solver : str, default="auto"
        Accepted for compatibility with scikit-learn, and ignored.
    random_state : int, RandomState or None, default=None
        Accepted for compatibility with scikit-learn, and ignored.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        The coefficient of each of `terms_`, in the original units.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    gap_coef_ : ndarray of shape (n_features_in_,) or (n_targets, n_features_in_)
        What a missing value in each column adds, beyond the training mean that replaces it.
    n_iter_ : ndarray of shape (n_targets,)
        The solver's iterations for each target, or 1 where a factorisation gave the answer.
    terms_ : ndarray of str
        The name of each coefficient, such as "age", "age^2" or "town = Paris".
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> Ridge(alpha=2).fit([[-1], [0], [1]], [-2, 0, 2]).coef_.round(9)
    array([1.])
    """

    alpha: ArrayLike = field(default=1.0, kw_only=False)
    max_iter: int | None = None
    solver: str = "auto"
    random_state: int | np.random.RandomState | None = None

    def _check_params(self) -> None:
        super()._check_params()
        checked_alphas("alpha", self.alpha)

    @property
    def n_iter_(self) -> np.ndarray:
        """For each target; 1 where a factorisation gave the answer."""
        return self._detail("iterations")

    def _solve_penalised(self, problem: LeastSquaresProblem, variants: Sequence[Self]) -> list[Solution]:
        count, penalty_factor = problem.y.shape[1], problem.columns.penalty_factor
        given = [checked_alphas("alpha", variant.alpha) for variant in variants]
        if any(len(alphas) not in (1, count) for alphas in given):
            raise NearkinError(f"y has {counted(count, 'target')}; give one alpha, or one for each")
        alphas = np.array([np.broadcast_to(alphas, count) for alphas in given])
        multiples = alphas / problem.columns.total_weight
        if self.positive:
            return problem.elastic_net(multiples, 0.0, True)
        distinct = np.unique(multiples[multiples > 0])
        solved = dict(zip(distinct.tolist(), ridge_path(problem.Z, problem.y, penalty_factor**2, distinct)))
        if not multiples.all():
            solved[0] = least_squares(problem.Z, problem.y, penalty_factor)
        if not all(answer.converged for answer in solved.values()):
            report_unconverged("alpha", float(f"{100 * alphas.min() or 1:.2g}"))
        return [
            problem.solution(
                np.column_stack([solved[multiple].slopes[:, target] for target, multiple in enumerate(row)]),
                iterations=[solved[multiple].iterations for multiple in row],
            )
            for row in multiples
        ]

    def leave_one_out(
        self, X: Data, y: Vector, alphas: ArrayLike, sample_weight: Vector | None = None
    ) -> np.ndarray:
        """Compute the leave-one-out error for many values of `alpha` from one factorisation.

        Scaling and the replacements for missing values are learned once, on all rows. The model itself is
        left as it is.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Their targets.
        alphas : array-like
            The strengths of the penalty, all above zero.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.

        Returns
        -------
        ndarray of shape (n_alphas,)
            For each alpha, the mean squared error of predicting each row from all the others.

        Examples
        --------
        >>> Ridge().leave_one_out([[0], [1], [2], [3]], [0, 1, 2, 3], [1e-6, 1, 100]).round(3)
        array([0.   , 0.229, 2.125])
        """
        self._check_params()
        alphas = checked_alphas("alphas", alphas)
        if not alphas.all() or self.positive:
            raise NearkinError(f"leave-one-out needs alphas above 0, and {setting('positive', False)}")
        data = self._prepare(X, y, sample_weight, penalised=True)
        if len(data.targets) < 2:
            raise NearkinError("leave-one-out needs at least two rows")
        with self._threads():
            problem, columns = LeastSquaresProblem(data), data.columns
            ridge, multiples = columns.penalty_factor**2, alphas / columns.total_weight
            errors = leave_one_out(problem.Z, problem.y, ridge, multiples, columns.intercept)
        return (errors * problem.unit**2).mean(axis=1)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        penalty_factor = self._penalty_factors(table, y)
        # At alpha = rows * variance, a lone column's coefficient is halved.
        quartiles = np.quantile(penalty_factor, [0.25, 0.75]) if len(penalty_factor) else np.ones(2)
        halving = np.log10(len(table)) - 2 * np.log10(quartiles)
        highest, lowest = np.round(halving[0]) + 1, np.round(halving[1]) - 5
        steps = min(int(2 * (highest - lowest)) + 1, 25)
        return [{"alpha": float(f"{alpha:.1g}")} for alpha in np.logspace(highest, lowest, steps)]

    def _title(self) -> str:
        return f"ridge regression, alpha={self.alpha}"


def checked_alphas(name: str, alphas: ArrayLike) -> np.ndarray:
    values = np.atleast_1d(alphas)
    is_list = values.dtype.kind in "iuf" and values.ndim == 1 and len(values)
    if not (is_list and (np.isfinite(values) & (values >= 0)).all()):
        raise NearkinError(f"{name} must be a finite number of at least 0, or a list of such, not {alphas!r}")
    return values.astype(np.float64)
