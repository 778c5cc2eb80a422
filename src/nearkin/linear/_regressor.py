"""What the models of squared error share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from nearkin._runtime import NearkinError, notify, single_threaded_blas, thread_count
from nearkin.data import checked_target, numeric_target
from nearkin.linear._base import LinearModel, check_flag
from nearkin.linear._complexity import ALPHA, BASIS
from nearkin.linear._descent import Penalty
from nearkin.linear._lasso import LassoPath, Point
from nearkin.linear._least_squares import least_squares
from nearkin.linear._matrix import Centred, Standardized
from nearkin.linear._solution import Solution, report_unconverged, report_undetermined, standard_errors
from nearkin.linear._spectrum import singular_values


class Squares:
    """A problem in the solvers' terms: Z, and targets that are centred, weighted and at most 1 in size."""

    def __init__(self, columns: Standardized, targets: np.ndarray) -> None:
        self.columns, self.Z = columns, Centred(columns)
        # Measured from one of them, constant targets centre to exactly zero.
        mean = targets[0] + columns.shares @ (targets - targets[0])
        self.level = mean if columns.intercept else np.zeros(targets.shape[1])
        largest = np.abs(targets - self.level).max(axis=0)
        self.unit = np.where(largest > 0, largest, 1)
        self.y = (targets - self.level) / self.unit * self.Z.root[:, None]

    def solution(self, slopes: np.ndarray, **details: Any) -> Solution:
        details["target_spread"] = np.linalg.norm(self.y, axis=0) * self.unit
        arrays = {name: np.asarray(value) for name, value in details.items()}
        return Solution(self.columns.coefficients(self.level, slopes * self.unit), arrays)

    def unpenalised(self) -> Solution:
        columns, solved = self.columns, least_squares(self.Z, self.y, self.columns.price)
        details = {"iterations": np.full(len(self.unit), solved.iterations), "gap": np.zeros(len(self.unit))}
        if not solved.converged:
            notify(
                "least squares stopped short of the minimum, as the columns are nearly collinear; use ridge"
            )
        if (whole := solved.spectrum) is None:
            report_undetermined(columns, np.full(columns.width, columns.width >= len(self.y)), "use ridge")
            return self.solution(solved.slopes, **details)
        report_undetermined(columns, whole.undetermined, "use ridge")
        rank, total = len(whole.values), columns.total_weight
        singular = np.zeros(min(len(self.y), columns.training.terms.full_width))
        singular[:rank] = singular_values(whole.vectors * columns.spread[:, None], whole.values)
        solution = self.solution(solved.slopes, **details, rank=rank, singular=singular * np.sqrt(total))
        freedom = total - rank - columns.intercept
        if freedom < 1e-9 * total:
            return replace(solution, std_errors=np.full(solution.coefficients.shape, np.nan))
        noise = np.linalg.norm(self.y - self.Z.dot(solved.slopes), axis=0) * self.unit / np.sqrt(freedom)
        root = np.pad(whole.vectors / whole.values, ((0, 0), (1, 0)))
        errors = standard_errors(
            columns, np.eye(1, rank + 1)[0] * columns.intercept, root, whole.undetermined
        )
        return replace(solution, std_errors=np.outer(errors, noise), freedom=freedom)

    def elastic_net(self, alphas: np.ndarray, l1_ratio: float, positive: bool) -> list[Solution]:
        """`alphas` is (settings, targets)."""
        price, points = self.columns.price, np.empty(alphas.shape, dtype=object)
        floor = np.full(len(price), 0 if positive else -np.inf, dtype=float)
        for target, unit in enumerate(self.unit):
            order = np.argsort(-alphas[:, target], kind="stable")
            path = LassoPath(self.Z, np.ascontiguousarray(self.y[:, target]), self.columns.intercept)
            penalty = Penalty(l1_ratio * price / unit, (1 - l1_ratio) * price**2, floor)
            with single_threaded_blas():
                points[order, target] = list(path.follow(alphas[order, target], penalty))
        short = [alpha for alpha, point in zip(alphas.flat, points.flat) if not point.converged]
        if short:
            report_unconverged("alpha", float(f"{10 * max(short) or 1:.2g}"))
        return [self._from_points(row) for row in points]

    def _from_points(self, points: Sequence[Point]) -> Solution:
        with np.errstate(over="ignore"):
            gaps = np.array([point.gap for point in points]) * self.unit * self.unit
        slopes = np.column_stack([point.slopes for point in points])
        return self.solution(slopes, iterations=[point.rounds for point in points], gap=gaps)


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    complexity_parameters: ClassVar = {"alpha": ALPHA, "basis": BASIS}
    _STRENGTH = "alpha"
    # Whether a y of one column gives predictions of one column. scikit-learn's models differ in this.
    _KEEPS_ONE_COLUMN: ClassVar[bool] = False

    positive: bool
    _flat_target: bool

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("positive", self.positive)

    def _read_targets(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        target = checked_target(numeric_target(checked_target(y, len(weights), True)), len(weights), True)
        if not target.size:
            raise NearkinError("y has no columns; give at least one target")
        return target.reshape(len(target), -1), weights, {"_flat_target": target.ndim == 1}

    def _threads(self) -> AbstractContextManager[None]:
        return single_threaded_blas() if thread_count(self.n_jobs) == 1 else nullcontext()

    def _solve(
        self, columns: Standardized, targets: np.ndarray, settings: Sequence[Self], offset: np.ndarray | None
    ) -> list[Solution]:
        with self._threads():
            problem = Squares(columns, targets if offset is None else targets - offset.reshape(targets.shape))
            if self._is_penalised:
                return self._solve_penalised(problem, settings)
            if self.positive:
                return problem.elastic_net(np.zeros((len(settings), targets.shape[1])), 0.0, True)
            return [problem.unpenalised()] * len(settings)

    def _solve_penalised(self, problem: Squares, settings: Sequence[Self]) -> list[Solution]:
        raise NotImplementedError

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        if method != "predict":
            raise NearkinError(f"a regressor has no {method}; use predict")
        is_flat = self._flat_target or (scores.shape[1] == 1 and not self._KEEPS_ONE_COLUMN)
        return scores[:, 0] if is_flat else scores

    @property
    def coef_(self) -> np.ndarray:
        """In the user's units, one for each of `terms_`; a row of them for each of several targets."""
        return self._answer(self._slopes, "predict").T

    @property
    def gap_coef_(self) -> np.ndarray:
        """For each column of X, what a gap adds beyond the mean that fills it. Rows as in `coef_`."""
        return self._answer(self._gap_slopes, "predict").T

    @property
    def intercept_(self) -> Any:
        intercepts = self._coefficients[0]
        return float(intercepts[0]) if self._flat_target or not self.fit_intercept else intercepts

    def _score_names(self) -> list[str]:
        count = self._solution.coefficients.shape[1]
        return ["y"] if count == 1 else [f"y[{target}]" for target in range(count)]

    def _score_labels(self) -> dict[str, np.ndarray]:
        count = self._solution.coefficients.shape[1]
        return {"target": np.arange(count)} if count > 1 else {}

    def _yardsticks(self) -> np.ndarray:
        return self._detail("target_spread")

    def _explained(self, scores: np.ndarray) -> tuple[Any, int, float, str]:
        if scores.shape[1] > 1:
            raise NearkinError("explain needs a model with one target")
        return float(scores[0, 0]), 0, 1.0, "predicted value"

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"flat_target": self._flat_target}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._flat_target, count = bool(state["flat_target"]), self._solution.coefficients.shape[1]
        if self._solution.details["target_spread"].shape != (count,) or (self._flat_target and count > 1):
            raise ValueError("the coefficients do not fit the targets")
