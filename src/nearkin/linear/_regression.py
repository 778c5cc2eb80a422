"""Least squares, plain and with a ridge penalty."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nearkin._runtime import NearkinError, counted, quietly, setting
from nearkin.data import Candidate, Table, learn_table
from nearkin.linear._least_squares import Solved, least_squares, leave_one_out, ridge_path
from nearkin.linear._regressor import LinearRegressor, Squares
from nearkin.linear._solution import Solution, report_unconverged


class LinearRegression(LinearRegressor):
    """Least squares: minimise sum(weight * (y - intercept - X coef)^2).

    Collinear or too many columns give the solution with the shortest `coef_`, and a warning that names them.
    `coefficients()` has standard errors and confidence intervals.

    Parameters
    ----------
    fit_intercept : False forces the fit through the origin.
    positive : True keeps every coefficient at zero or more.
    basis : a polynomial degree, with interactions, or a list of functions of the columns of numbers.
    scale : None, "range" or "zscore". Matters only where the coefficients are not determined.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.
    n_jobs : threads; None for every core.
    copy_X, tol : accepted for scikit-learn's sake, and ignored.

    >>> LinearRegression(basis=2).fit([[0], [1], [2], [3]], [1, 2, 5, 10]).predict([[4]]).round(9)
    array([17.])
    """

    _KEEPS_ONE_COLUMN = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        basis: Any = None,
        scale: str | None = None,
        kinds: Any = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.basis = basis
        self.scale = scale
        self.kinds = kinds

    @property
    def _is_penalised(self) -> bool:
        return False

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


class Ridge(LinearRegressor):
    """Minimise sum(weight * (y - intercept - X coef)^2) + alpha * sum(coef^2).

    Parameters
    ----------
    alpha : the penalty's strength, the textbook's lambda; or one for each target.
    fit_intercept : False forces the fit through the origin. The intercept is never penalised.
    positive : True keeps every coefficient at zero or more.
    basis : a polynomial degree, with interactions, or a list of functions of the columns of numbers.
    scale : None, "range" or "zscore". The penalty falls on the coefficients of the scaled columns, and
        `coef_` is in the user's units all the same.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.
    n_jobs : threads; None for every core.
    copy_X, max_iter, tol, solver, random_state : accepted for scikit-learn's sake, and ignored.

    >>> Ridge(alpha=2).fit([[-1], [0], [1]], [-2, 0, 2]).coef_.round(9)
    array([1.])
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        basis: Any = None,
        scale: str | None = None,
        kinds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.basis = basis
        self.scale = scale
        self.kinds = kinds
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        checked_alphas("alpha", self.alpha)

    @property
    def _is_penalised(self) -> bool:
        return bool(np.any(self.alpha))

    @property
    def n_iter_(self) -> np.ndarray:
        """For each target; 1 where a factorisation gave the answer."""
        return self._detail("iterations")

    def _solve_penalised(self, problem: Squares, settings: Sequence[Self]) -> list[Solution]:
        count, price = problem.y.shape[1], problem.columns.price
        given = [checked_alphas("alpha", setting.alpha) for setting in settings]
        if any(len(alphas) not in (1, count) for alphas in given):
            raise NearkinError(f"y has {counted(count, 'target')}; give one alpha, or one for each")
        alphas = np.array([np.broadcast_to(alphas, count) for alphas in given])
        multiples = alphas / problem.columns.total_weight
        if self.positive:
            return problem.elastic_net(multiples, 0.0, True)
        distinct = np.unique(multiples[multiples > 0])
        solved: dict[float, Solved] = dict(
            zip(distinct, ridge_path(problem.Z, problem.y, price**2, distinct))
        )
        if not multiples.all():
            solved[0] = least_squares(problem.Z, problem.y, price)
        if not all(answer.converged for answer in solved.values()):
            report_unconverged("alpha", float(f"{100 * alphas.min() or 1:.2g}"))
        return [
            problem.solution(
                np.column_stack([solved[multiple].slopes[:, target] for target, multiple in enumerate(row)]),
                iterations=[solved[multiple].iterations for multiple in row],
            )
            for row in multiples
        ]

    def leave_one_out(self, X: Any, y: Any, alphas: Any, sample_weight: Any = None) -> np.ndarray:
        """For each of `alphas`, the mean squared error of predicting each row from all the others.

        One factorisation serves every row and every alpha. Scaling and the values that fill gaps are
        learned once, on all rows. The model itself is left as it is.

        >>> Ridge().leave_one_out([[0], [1], [2], [3]], [0, 1, 2, 3], [1e-6, 1, 100]).round(3)
        array([0.   , 0.229, 2.125])
        """
        self._check_params()
        alphas = checked_alphas("alphas", alphas)
        if not alphas.all() or self.positive:
            raise NearkinError(f"leave-one-out needs alphas above 0, and {setting('positive', False)}")
        columns, targets, _, _ = self._prepare(learn_table(X, self.kinds), y, sample_weight, penalised=True)
        if len(targets) < 2:
            raise NearkinError("leave-one-out needs at least two rows")
        with self._threads():
            problem, multiples = Squares(columns, targets), alphas / columns.total_weight
            errors = leave_one_out(problem.Z, problem.y, columns.price**2, multiples, columns.intercept)
        return (errors * problem.unit**2).mean(axis=1)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        with quietly():
            price = self._prepare(table, y, None, penalised=True)[0].price
        # At alpha = rows * variance, a lone column's coefficient is halved.
        halving = np.log10(len(table)) - 2 * np.log10(
            np.quantile(price, [0.25, 0.75]) if len(price) else [1, 1]
        )
        highest, lowest = np.round(halving[0]) + 1, np.round(halving[1]) - 5
        steps = min(int(2 * (highest - lowest)) + 1, 25)
        return [{"alpha": float(f"{alpha:.1g}")} for alpha in np.logspace(highest, lowest, steps)]

    def _title(self) -> str:
        return f"ridge regression, alpha={self.alpha}"


def checked_alphas(name: str, alphas: Any) -> np.ndarray:
    values = np.atleast_1d(alphas)
    is_list = values.dtype.kind in "iuf" and values.ndim == 1 and len(values)
    if not (is_list and (np.isfinite(values) & (values >= 0)).all()):
        raise NearkinError(f"{name} must be a finite number of at least 0, or a list of such, not {alphas!r}")
    return values.astype(np.float64)
