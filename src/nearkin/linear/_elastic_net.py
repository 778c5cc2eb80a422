"""Least squares with an L1 penalty, which sets coefficients to exactly zero."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, quietly
from nearkin.data import Candidate, Table, check_number, learn_table
from nearkin.linear._base import check_ratio
from nearkin.linear._regression import checked_alphas
from nearkin.linear._regressor import LinearRegressor, Squares
from nearkin.linear._solution import Solution

_GRID_STEPS = 16
_SOLVER_OPTIONS = {"tol", "max_iter", "random_state", "selection", "check_input", "do_screening"}


class ElasticNet(LinearRegressor):
    """Minimise mean((y - intercept - X coef)^2) / 2 + alpha * penalty, the mean being weighted.

    The penalty is l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef^2) / 2. The search stops when the
    duality gap, `dual_gap_`, is at most 1e-8 of the objective.

    Parameters
    ----------
    alpha : the penalty's strength.
    l1_ratio : from 0 (ridge) to 1 (lasso).
    fit_intercept : False forces the fit through the origin. The intercept is never penalised.
    positive : True keeps every coefficient at zero or more.
    basis : a polynomial degree, with interactions, or a list of functions of the columns of numbers.
    scale : None, "range" or "zscore". The penalty falls on the coefficients of the scaled columns, and
        `coef_` is in the user's units all the same.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.
    n_jobs : threads; None for every core.
    precompute, max_iter, copy_X, tol, warm_start, random_state, selection : accepted for scikit-learn's
        sake, and ignored.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        basis: Any = None,
        scale: str | None = None,
        kinds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.basis = basis
        self.scale = scale
        self.kinds = kinds
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_number("alpha", self.alpha, 0)
        checked_alphas("alpha", self.alpha)
        check_ratio(self.l1_ratio)

    @property
    def _is_penalised(self) -> bool:
        return bool(self.alpha > 0)

    def _solve_penalised(self, problem: Squares, settings: Sequence[Self]) -> list[Solution]:
        alphas = np.outer([setting.alpha for setting in settings], np.ones(problem.y.shape[1]))
        return problem.elastic_net(alphas, float(self.l1_ratio), self.positive)

    @property
    def n_iter_(self) -> Any:
        """The solver's rounds; a list for several targets."""
        rounds = self._detail("iterations").tolist()
        return rounds if len(rounds) > 1 else rounds[0]

    @property
    def dual_gap_(self) -> Any:
        """How far the objective can be above its minimum; an array for several targets."""
        gaps = self._detail("gap")
        return gaps if len(gaps) > 1 else float(gaps[0])

    @property
    def sparse_coef_(self) -> Any:
        slopes = sparse.csr_matrix(self._coefficients[1:])
        return self._terms.public(slopes).T.tocsr()

    def _problem(self, X: Any, y: Any, sample_weight: Any = None) -> Squares:
        self._check_params()
        columns, targets, _, _ = self._prepare(learn_table(X, self.kinds), y, sample_weight, penalised=True)
        return Squares(columns, targets)

    def _entry_points(self, problem: Squares) -> np.ndarray:
        """For each column, the alpha below which it would enter a model that has no others."""
        pull = problem.Z.transposed_dot(problem.y) * problem.unit
        pull = np.maximum(pull, 0) if self.positive else np.abs(pull)
        return pull.max(axis=1) / problem.columns.price / max(self.l1_ratio, 1e-3)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        with quietly():
            entries = self._entry_points(self._problem(table, y))
        if not entries.any():
            return [{}]
        # With fewer rows than terms, the last stretch of the path only interpolates noise.
        lowest = np.median(entries[entries > 0]) * (1e-3 if len(table) > len(entries) else 3e-2)
        alphas = np.geomspace(entries.max(), lowest, _GRID_STEPS)
        return [{"alpha": alpha} for alpha in dict.fromkeys(float(f"{alpha:.2g}") for alpha in alphas)]

    def _title(self) -> str:
        return f"elastic net, alpha={self.alpha:g}, l1_ratio={self.l1_ratio:g}"


class Lasso(ElasticNet):
    """Minimise mean((y - intercept - X coef)^2) / 2 + alpha * sum(|coef|), the mean being weighted.

    The parameters are those of `ElasticNet`, with `l1_ratio` fixed at 1.

    >>> Lasso(alpha=0.5).fit([[-1, 0], [1, 0], [-1, 1], [1, 1]], [-2, 2, -1.9, 2.1]).coef_.round(9)
    array([1.5, 0. ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        basis: Any = None,
        scale: str | None = None,
        kinds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            basis=basis,
            scale=scale,
            kinds=kinds,
            n_jobs=n_jobs,
        )

    def _title(self) -> str:
        return f"lasso, alpha={self.alpha:g}"


def lasso_path(
    X: Any,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    fit_intercept: bool = False,
    sample_weight: Any = None,
    basis: Any = None,
    scale: str | None = None,
    kinds: Any = None,
    **solver_options: Any,
) -> tuple[Any, ...]:
    """The lasso's solutions from the largest alpha down: (alphas, coefs, dual_gaps), and n_iters if asked.

    `coefs` is (terms, alphas), in the order of `Lasso.terms_`. `alphas` is a list, or how many to take (100)
    from the least that leaves every coefficient at zero down to `eps` times that. As in scikit-learn, there
    is no intercept unless `fit_intercept=True`, and options that steer its solver are accepted and ignored.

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
        largest = model._entry_points(problem).max(initial=0) * (1 + 1e-14) or np.finfo(float).resolution
        alphas = np.geomspace(largest, largest * eps, int(alphas))
    alphas = np.sort(checked_alphas("alphas", alphas))[::-1]
    solutions = problem.elastic_net(alphas[:, None], 1.0, positive)
    terms = problem.columns.training.terms
    coefs = terms.public(terms.in_user_units(np.hstack([s.coefficients for s in solutions]))[1:])
    gaps, rounds = (np.concatenate([s.details[name] for s in solutions]) for name in ("gap", "iterations"))
    return (alphas, coefs, gaps, rounds.tolist()) if return_n_iter else (alphas, coefs, gaps)
