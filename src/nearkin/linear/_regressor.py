"""What the models of squared error share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from nearkin._runtime import NearkinError, notify, single_threaded_blas, thread_count
from nearkin.data import Params, Saved, SymbolicRow, Vector, check_flag, checked_target, numeric_target
from nearkin.linear._base import LinearModel, PreparedData
from nearkin.linear._complexity import ALPHA, BASIS
from nearkin.linear._descent import Penalty
from nearkin.linear._factorisations import singular_values
from nearkin.linear._lasso import LassoPath, PathPoint
from nearkin.linear._least_squares import least_squares
from nearkin.linear._matrix import CentredMatrix
from nearkin.linear._solution import Solution, report_unconverged, report_undetermined, standard_errors
from nearkin.symbolic import Answers


class LeastSquaresProblem:
    """A problem in the solvers' terms: Z, and targets that are centred, weighted and at most 1 in size."""

    def __init__(self, data: PreparedData) -> None:
        columns, targets = data.columns, data.targets
        self.columns, self.Z = columns, CentredMatrix(columns)
        # Measured from one of them, constant targets centre to exactly zero.
        mean = targets[0] + columns.shares @ (targets - targets[0])
        self.at_mean = mean if columns.intercept else np.zeros(targets.shape[1])
        largest = np.abs(targets - self.at_mean).max(axis=0)
        self.unit = np.where(largest > 0, largest, 1)
        self.y = (targets - self.at_mean) / self.unit * self.Z.root[:, None]

    def solution(self, slopes: np.ndarray, **details: ArrayLike) -> Solution:
        details["target_spread"] = np.linalg.norm(self.y, axis=0) * self.unit
        arrays = {name: np.asarray(value) for name, value in details.items()}
        return Solution(self.columns.coefficients(self.at_mean, slopes * self.unit), arrays)

    def unpenalised(self) -> Solution:
        columns, solved = self.columns, least_squares(self.Z, self.y, self.columns.penalty_factor)
        details = {"iterations": np.full(len(self.unit), solved.iterations), "gap": np.zeros(len(self.unit))}
        if not solved.converged:
            notify(
                "least squares stopped short of the minimum, as the columns are nearly collinear; use ridge"
            )
        if (svd := solved.svd) is None:
            report_undetermined(columns, np.full(columns.width, columns.width >= len(self.y)), "use ridge")
            return self.solution(solved.slopes, **details)
        report_undetermined(columns, svd.undetermined, "use ridge")
        rank, total = len(svd.values), columns.total_weight
        singular = np.zeros(min(len(self.y), columns.terms.full_width))
        singular[:rank] = singular_values(svd.vectors * columns.spread[:, None], svd.values)
        solution = self.solution(solved.slopes, **details, rank=rank, singular=singular * np.sqrt(total))
        freedom = total - rank - columns.intercept
        if freedom < 1e-9 * total:
            return replace(solution, std_errors=np.full(solution.coefficients.shape, np.nan))
        noise = np.linalg.norm(self.y - self.Z.dot(solved.slopes), axis=0) * self.unit / np.sqrt(freedom)
        root = np.concatenate([np.zeros((len(svd.vectors), 1)), svd.vectors / svd.values], axis=1)
        errors = standard_errors(columns, np.eye(1, rank + 1)[0] * columns.intercept, root, svd.undetermined)
        return replace(solution, std_errors=np.outer(errors, noise), freedom=freedom)

    def elastic_net(self, alphas: np.ndarray, l1_ratio: float, positive: bool) -> list[Solution]:
        """`alphas` is (variants, targets)."""
        penalty_factor, points = self.columns.penalty_factor, np.empty(alphas.shape, dtype=object)
        floor = np.full(len(penalty_factor), 0 if positive else -np.inf, dtype=float)
        for target, unit in enumerate(self.unit):
            order = np.argsort(-alphas[:, target], kind="stable")
            path = LassoPath(self.Z, np.ascontiguousarray(self.y[:, target]), self.columns.intercept)
            penalty = Penalty(l1_ratio * penalty_factor / unit, (1 - l1_ratio) * penalty_factor**2, floor)
            with single_threaded_blas():
                points[order, target] = list(path.follow(alphas[order, target], penalty))
        short = [alpha for alpha, point in zip(alphas.flat, points.flat) if not point.converged]
        if short:
            report_unconverged("alpha", float(f"{10 * max(short) or 1:.2g}"))
        return [self._from_points(row) for row in points]

    def _from_points(self, points: Sequence[PathPoint]) -> Solution:
        with np.errstate(over="ignore"):
            gaps = np.array([point.gap for point in points]) * self.unit * self.unit
        slopes = np.column_stack([point.slopes for point in points])
        return self.solution(slopes, iterations=[point.rounds for point in points], gap=gaps)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    complexity_parameters: ClassVar = {"alpha": ALPHA, "basis": BASIS}
    _STRENGTH = "alpha"
    # Whether a y of one column gives predictions of one column. scikit-learn's models differ in this.
    _KEEPS_ONE_COLUMN: ClassVar[bool] = False

    positive: bool = False
    copy_X: bool = True
    tol: float = 1e-4

    _flat_target: Annotated[bool, Saved()] = field(init=False)

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("positive", self.positive)

    @property
    def _is_penalised(self) -> bool:
        return bool(np.any(self.alpha))

    def _read_targets(self, y: Vector, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, Params]:
        target = checked_target(numeric_target(checked_target(y, len(weights), True)), len(weights), True)
        if not target.size:
            raise NearkinError("y has no columns; give at least one target")
        return target.reshape(len(target), -1), weights, {"_flat_target": target.ndim == 1}

    def _threads(self) -> AbstractContextManager[None]:
        return single_threaded_blas() if thread_count(self.n_jobs) == 1 else nullcontext()

    def _solve(self, data: PreparedData, variants: Sequence[Self]) -> list[Solution]:
        with self._threads():
            problem = LeastSquaresProblem(data)
            if self._is_penalised:
                return self._solve_penalised(problem, variants)
            if self.positive:
                return problem.elastic_net(np.zeros((len(variants), problem.y.shape[1])), 0.0, True)
            return [problem.unpenalised()] * len(variants)

    def _solve_penalised(self, problem: LeastSquaresProblem, variants: Sequence[Self]) -> list[Solution]:
        raise NotImplementedError

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        if method != "predict":
            raise NearkinError(f"a regressor has no {method}; use predict")
        return self._squeezed(scores)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return Answers(self._symbolic_scores(row))

    def _squeezed(self, values: np.ndarray) -> np.ndarray:
        is_flat = self._flat_target or (values.shape[1] == 1 and not self._KEEPS_ONE_COLUMN)
        return values[:, 0] if is_flat else values

    @property
    def intercept_(self) -> float | np.ndarray:
        intercepts = self._coefficients[0]
        return float(intercepts[0]) if self._flat_target or not self.fit_intercept else intercepts

    def _score_names(self) -> list[str]:
        count = self._solution.coefficients.shape[1]
        return ["y"] if count == 1 else [f"y[{target}]" for target in range(count)]

    def _score_labels(self) -> dict[str, np.ndarray]:
        count = self._solution.coefficients.shape[1]
        return {"target": np.arange(count)} if count > 1 else {}

    def _score_scales(self) -> np.ndarray:
        return self._detail("target_spread")

    def _explained(self, scores: np.ndarray) -> tuple[float, int, float, str]:
        if scores.shape[1] > 1:
            raise NearkinError("explain needs a model with one target")
        return float(scores[0, 0]), 0, 1.0, "predicted value"

    def _after_load(self) -> None:
        super()._after_load()
        count = self._solution.coefficients.shape[1]
        if self._solution.details["target_spread"].shape != (count,) or (self._flat_target and count > 1):
            raise ValueError("the coefficients do not fit the targets")
