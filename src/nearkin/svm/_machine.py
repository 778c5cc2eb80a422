"""What support vector classification and regression share: the steps of a fit, and the support vectors."""

from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import counted, row_label
from nearkin.data import Data, Matrix, Saved, Table, Vector, check_finite, check_number, to_dense
from nearkin.kernels import Linear
from nearkin.svm._base import Training
from nearkin.svm._complexity import SVM_PARAMETERS
from nearkin.svm._landmark_fit import fit_on_landmarks
from nearkin.svm._landmarks import choose_landmarks
from nearkin.svm._path import solve_path
from nearkin.svm._primal import PrimalAttributes
from nearkin.svm._problems import Problems, Solutions
from nearkin.svm._sweep import sweep_costs_and_gammas

COSTS = (0.3, 1, 3, 10, 100)

_LINES_SHOWN = 10


@dataclass(eq=False, repr=False, kw_only=True)
class SupportVectorMachine(PrimalAttributes):
    """The base of `SVC` and `SVR`, which state the dual problems and turn decision values into answers."""

    C: float = 1.0
    tol: float = 1e-3
    max_iter: int = -1
    shrinking: bool = True
    verbose: bool = False

    complexity_parameters = SVM_PARAMETERS
    _is_centred, _swept = True, ("C", "gamma")
    _steps: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("outputs",))] = field(init=False)
    _converged: Annotated[bool, Saved()] = field(init=False)

    def _dual_problems(self, target: np.ndarray, weights: np.ndarray, calibrates: bool) -> list[Problems]:
        """The problems to solve, followed by any variants that hold rows out."""
        raise NotImplementedError

    def _use_solution(
        self, variants: list[Problems], results: list[Solutions], c: int | slice, weights: np.ndarray
    ) -> np.ndarray:
        """Take what the model needs from the solutions for cost number `c`, and return the intercepts.

        Without variants, `c` may be a slice of the costs.
        """
        raise NotImplementedError

    def _answer(self, values: np.ndarray, method: str) -> np.ndarray:
        """What `method` gives for rows whose problems have these values."""
        raise NotImplementedError

    @property
    def _tolerance(self) -> float:
        return float(self.tol)

    def _sorted_support(self, support: np.ndarray, target: np.ndarray) -> np.ndarray:
        return support

    def _check_params(self) -> None:
        super()._check_params()
        check_number("C", self.C, 0, above=True)
        check_finite("tol", self.tol, 0, above=True)
        check_number("max_iter", self.max_iter, -1, whole=True)

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Fit the model. A row's `sample_weight` multiplies its C, and a row of weight 0 is absent."""
        return self._fit(X, y, sample_weight)

    def _fit(
        self, X: Data, y: Vector, sample_weight: Vector | None, offsets: np.ndarray | None = None
    ) -> Self:
        self.__dict__.pop("schema_", None)
        training = self._training(X, y, sample_weight)
        target = self._read_target(y, training)
        variants = self._dual_problems(target, training.weights, calibrates=True)
        if offsets is not None:
            variants = [problems.shifted(offsets) for problems in variants]
        kernel, packed = self._packed_training(training, self._gamma_for(training))
        self._landmark_count = self._count_landmarks(kernel, packed, variants[0].sizes.max())
        if self._landmark_count is None:
            results = solve_path(self, variants, kernel, packed, [self.C], self._budget)
            support = self._sorted_support(variants[0].support(results[0].beta[0]), target)
            coefficients = variants[0].coefficients(results[0].beta[0], support)
        else:
            chosen = choose_landmarks(self._landmark_count, target if is_classifier(self) else 0 * target)
            results, coefficients = fit_on_landmarks(self, variants, kernel, packed, chosen)
            support = self._sorted_support(chosen, target)
            coefficients = coefficients[:, chosen.searchsorted(support)].sorted_indices()
        intercept = self._use_solution(variants, results, 0, training.weights)
        self._steps, self._converged = results[0].steps[0], bool(results[0].converged.all())
        self._keep(training, kernel, support, coefficients, intercept)
        return self

    def _problem_name(self, problem: int) -> str:
        return "the target"

    def predict(self, X: Data) -> np.ndarray:
        """Return the predicted class or value for each row of X."""
        return self._predict(X, "predict")

    def _predict(self, X: Data, method: str) -> np.ndarray:
        table = self.encode_rows(X)
        return self._model.answer(table, self.n_jobs, lambda values: [self._answer(values, method)])

    def _sweep_group(
        self, models: list[Self], training: Training, y: np.ndarray, queries: Table, method: str
    ) -> list[np.ndarray]:
        return sweep_costs_and_gammas(models, training, y, queries, method)

    @property
    def support_(self) -> np.ndarray:
        """The row numbers of the support vectors in the training data."""
        self._check_fitted()
        return self._model.numbers.astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        """The support vectors, unscaled, in the columns that the kernel reads; objects unless numeric."""
        self._check_fitted()
        return self._as_matrix(self._model.rows)

    def model_size(self) -> tuple[int, str]:
        return len(self._model.numbers), "landmarks" if self._landmark_count else "support vectors"

    def _headline(self) -> str:
        count, unit = self.model_size()
        return f"{counted(count, unit[:-1])} of {counted(self.shape_fit_[0], 'row')}, C = {self.C:g}"

    def _listing(self) -> list[str]:
        """The weights of a single linear problem, or else the largest multipliers."""
        model = self._model
        if isinstance(model.kernel, Linear) and len(model.intercept) == 1:
            design, weights = self._linear_terms()
            values = to_dense(weights)[0]
            order = np.argsort(-np.abs(values), kind="stable")
            title, count = f"intercept: {self.intercept_[0]:.6g}\nweights:", design.full_width
            lines = [f"{values[k]:>12.4g}  {design.name(k)}" for k in order[: 2 * _LINES_SHOWN]]
        else:
            values = abs(model.coefficients).max(axis=0).toarray()[0] if len(model.numbers) else np.empty(0)
            order = np.argsort(-values, kind="stable")
            kind = "landmarks with the largest coefficients" if self._landmark_count else None
            title, count = f"{kind or 'support vectors with the largest multipliers'}:", len(order)
            lines = [f"{values[k]:>12.4g}  {self._support_name(k)}" for k in order[:_LINES_SHOWN]]
        more = [f"{'':>12}  and {count - len(lines):,} more"] if count > len(lines) else []
        return [*([title, *lines, *more] if lines else []), *self._learned_lines()]

    def _support_name(self, place: int) -> str:
        return row_label(int(self._model.numbers[place]))

    @property
    def fit_status_(self) -> int:
        """0 if the solver converged, and 1 if not."""
        return int(not self._converged)


def support_table(model: SupportVectorMachine) -> Table:
    """A fitted model's support vectors as encoded rows, in the order of `support_`."""
    return model._model.rows
