"""Least squares with an L1 penalty, which sets coefficients to exactly zero."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nearkin._runtime import NearkinError, quietly
from nearkin.data import Data, KindOptions, Params, SparseMatrix, Table, Vector, check_number
from nearkin.linear._base import check_ratio
from nearkin.linear._basis import Basis
from nearkin.linear._regression import checked_alphas
from nearkin.linear._regressor import LeastSquaresProblem, LinearRegressor
from nearkin.linear._solution import Solution

_GRID_STEPS = 16
_SOLVER_OPTIONS = {"tol", "max_iter", "random_state", "selection", "check_input", "do_screening"}


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(LinearRegressor):
    """Predict a number by least squares, with a mixture of the lasso and ridge penalties.

    It minimises ``mean((y - intercept - X @ coef)^2) / 2 + alpha * penalty``, where the mean is weighted and
    the penalty is ``l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef^2) / 2``. The solver stops when the
    duality gap is at most 1e-8 of the objective.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. Higher values set more coefficients to zero.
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
    l1_ratio : float, default=0.5
        The lasso's share of the penalty, from 0 (ridge) to 1 (lasso).
    precompute : bool or ndarray, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    max_iter : int, default=1000
        Accepted for compatibility with scikit-learn, and ignored.
    warm_start : bool, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    random_state : int, RandomState or None, default=None
        Accepted for compatibility with scikit-learn, and ignored.
    selection : str, default="cyclic"
        Accepted for compatibility with scikit-learn, and ignored.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        The coefficient of each of `terms_`, in the original units.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    gap_coef_ : ndarray of shape (n_features_in_,) or (n_targets, n_features_in_)
        What a missing value in each column adds, beyond the training mean that replaces it.
    sparse_coef_ : sparse matrix of shape (n_targets, n_terms)
        `coef_` as a sparse matrix.
    dual_gap_ : float or ndarray of shape (n_targets,)
        The duality gap, which bounds how far the objective is above its minimum.
    n_iter_ : int or list of int
        The solver's rounds, for each target if there are several.
    terms_ : ndarray of str
        The name of each coefficient, such as "age", "age^2" or "town = Paris".
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> X, y = [[-1, 0], [1, 0], [-1, 1], [1, 1]], [-2, 2, -1.9, 2.1]
    >>> ElasticNet(alpha=0.5).fit(X, y).coef_.round(9)
    array([1.4, 0. ])
    """

    alpha: float = field(default=1.0, kw_only=False)
    l1_ratio: float = 0.5
    precompute: bool | np.ndarray = False
    max_iter: int = 1000
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = None
    selection: str = "cyclic"

    def _check_params(self) -> None:
        super()._check_params()
        check_number("alpha", self.alpha, 0)
        checked_alphas("alpha", self.alpha)
        check_ratio(self.l1_ratio)

    def _solve_penalised(self, problem: LeastSquaresProblem, variants: Sequence[Self]) -> list[Solution]:
        alphas = np.outer([variant.alpha for variant in variants], np.ones(problem.y.shape[1]))
        return problem.elastic_net(alphas, float(self.l1_ratio), self.positive)

    @property
    def n_iter_(self) -> int | list[int]:
        """The solver's rounds; a list for several targets."""
        rounds = self._detail("iterations").tolist()
        return rounds if len(rounds) > 1 else rounds[0]

    @property
    def dual_gap_(self) -> float | np.ndarray:
        """How far the objective can be above its minimum; an array for several targets."""
        gaps = self._detail("gap")
        return gaps if len(gaps) > 1 else float(gaps[0])

    @property
    def sparse_coef_(self) -> SparseMatrix:
        slopes = sparse.csr_matrix(self._coefficients[1:])
        return self._terms.public(slopes).T.tocsr()

    def _problem(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> LeastSquaresProblem:
        self._check_params()
        return LeastSquaresProblem(self._prepare(X, y, sample_weight, penalised=True))

    def _entry_alphas(self, problem: LeastSquaresProblem) -> np.ndarray:
        """For each column, the alpha below which it would enter a model that has no others."""
        correlation = problem.Z.transposed_dot(problem.y) * problem.unit
        correlation = np.maximum(correlation, 0) if self.positive else np.abs(correlation)
        return correlation.max(axis=1) / problem.columns.penalty_factor / max(self.l1_ratio, 1e-3)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        with quietly():
            entries = self._entry_alphas(self._problem(table, y))
        if not entries.any():
            return [{}]
        # With fewer rows than terms, the last part of the path only interpolates noise.
        lowest = np.median(entries[entries > 0]) * (1e-3 if len(table) > len(entries) else 3e-2)
        alphas = np.geomspace(entries.max(), lowest, _GRID_STEPS)
        return [{"alpha": alpha} for alpha in dict.fromkeys(float(f"{alpha:.2g}") for alpha in alphas)]

    def _title(self) -> str:
        return f"elastic net, alpha={self.alpha:g}, l1_ratio={self.l1_ratio:g}"


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(ElasticNet):
    """Predict a number by least squares, with a penalty that sets some coefficients to exactly zero.

    It minimises ``mean((y - intercept - X @ coef)^2) / 2 + alpha * sum(|coef|)``, where the mean is weighted.
    This is `ElasticNet` with `l1_ratio` fixed at 1.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. Higher values set more coefficients to zero.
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
    precompute : bool or ndarray, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    max_iter : int, default=1000
        Accepted for compatibility with scikit-learn, and ignored.
    warm_start : bool, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    random_state : int, RandomState or None, default=None
        Accepted for compatibility with scikit-learn, and ignored.
    selection : str, default="cyclic"
        Accepted for compatibility with scikit-learn, and ignored.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        The coefficient of each of `terms_`, in the original units.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    gap_coef_ : ndarray of shape (n_features_in_,) or (n_targets, n_features_in_)
        What a missing value in each column adds, beyond the training mean that replaces it.
    sparse_coef_ : sparse matrix of shape (n_targets, n_terms)
        `coef_` as a sparse matrix.
    dual_gap_ : float or ndarray of shape (n_targets,)
        The duality gap, which bounds how far the objective is above its minimum.
    n_iter_ : int or list of int
        The solver's rounds, for each target if there are several.
    terms_ : ndarray of str
        The name of each coefficient, such as "age", "age^2" or "town = Paris".
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[-1, 0], [1, 0], [-1, 1], [1, 1]], [-2, 2, -1.9, 2.1]).coef_.round(9)
    array([1.5, 0. ])
    """

    l1_ratio: float = field(default=1.0, init=False)

    def _title(self) -> str:
        return f"lasso, alpha={self.alpha:g}"


def lasso_path(
    X: Data,
    y: Vector,
    *,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: ArrayLike | None = None,
    precompute: str | bool | np.ndarray = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    fit_intercept: bool = False,
    sample_weight: Vector | None = None,
    basis: Basis | None = None,
    scale: str | None = None,
    kinds: KindOptions | None = None,
    **solver_options: object,
) -> tuple[Any, ...]:
    """Compute the lasso's coefficients for a decreasing sequence of penalties.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
        The training rows.
    y : array-like of shape (n_rows,)
        Their targets.
    eps : float, default=1e-3
        The ratio of the smallest alpha to the largest, when the alphas are not listed.
    n_alphas : int, optional
        The number of alphas, if `alphas` is not given. The default is 100.
    alphas : int or array-like, optional
        The strengths of the penalty, or how many to take. They then start at the smallest alpha that leaves
        every coefficient at zero.
    precompute : str, bool or ndarray, default="auto"
        Accepted for compatibility with scikit-learn, and ignored.
    Xy : array-like, optional
        Accepted for compatibility with scikit-learn, and ignored.
    copy_X : bool, default=True
        Accepted for compatibility with scikit-learn, and ignored.
    coef_init : array-like, optional
        Accepted for compatibility with scikit-learn, and ignored.
    verbose : bool or int, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    return_n_iter : bool, default=False
        Whether to return the solver's rounds too.
    positive : bool, default=False
        Whether to keep every coefficient at zero or above.
    fit_intercept : bool, default=False
        Whether the models have an intercept. As in scikit-learn, by default they do not.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row, which acts as that many copies of it.
    basis : int, list or None, default=None
        Makes the terms from the columns of numbers. An integer is the degree of a polynomial, with
        interactions. A list holds functions of the array of those columns, or names such as "log" and "sqrt".
    scale : {"range", "zscore"} or None, default=None
        How the columns are scaled before the penalty applies. `coefs` is still in the original units.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    **solver_options
        The options of scikit-learn's solver, such as `tol` and `max_iter`, which are ignored.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        The strengths of the penalty, from the largest down.
    coefs : ndarray of shape (n_terms, n_alphas)
        The coefficients, in the order of `Lasso.terms_`.
    dual_gaps : ndarray of shape (n_alphas,)
        The duality gap of each solution.
    n_iters : list of int
        The solver's rounds for each alpha. It is returned only if `return_n_iter` is true.

    Examples
    --------
    >>> alphas, coefs, _ = lasso_path([[1, 0], [0, 1]], [4, 2], alphas=[2, 1, 0.5])
    >>> coefs.round(9).tolist()
    [[0.0, 2.0, 3.0], [0.0, 0.0, 1.0]]
    """
    for name in solver_options.keys() - _SOLVER_OPTIONS:
        raise TypeError(f"lasso_path() got an unexpected keyword argument {name!r}")
    model = Lasso(fit_intercept=fit_intercept, positive=positive, basis=basis, scale=scale, kinds=kinds)
    problem = model._problem(X, y, sample_weight)
    if problem.y.shape[1] > 1:
        raise NearkinError("lasso_path takes one target; call it once for each")
    if alphas is None:
        alphas = 100 if n_alphas is None else n_alphas
    if isinstance(alphas, Integral):
        check_number("alphas", alphas, 1, whole=True)
        check_number("eps", eps, 0, above=True)
        # A hair more than the exact value, so that rounding cannot let a coefficient in.
        largest = model._entry_alphas(problem).max(initial=0) * (1 + 1e-14) or np.finfo(float).resolution
        alphas = np.geomspace(largest, largest * eps, int(alphas))
    alphas = np.sort(checked_alphas("alphas", alphas))[::-1]
    solutions = problem.elastic_net(alphas[:, None], 1.0, positive)
    terms = problem.columns.terms
    coefs = terms.public(terms.in_user_units(np.hstack([s.coefficients for s in solutions]))[1:])
    gaps, rounds = (np.concatenate([s.details[name] for s in solutions]) for name in ("gap", "iterations"))
    return (alphas, coefs, gaps, rounds.tolist()) if return_n_iter else (alphas, coefs, gaps)
