"""Kernel ridge regression under a kernel that is learned from the same rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from nearkin._runtime import counted, row_label, thread_count
from nearkin.data import (
    FOR_LEARNED_DISTANCES,
    ComplexityParameter,
    Data,
    Explanation,
    KindOptions,
    Params,
    PreprocessingLearner,
    Saved,
    Scaling,
    Table,
    Vector,
    check_finite,
    export_state,
    group_candidates,
    log_spaced,
    to_jsonable,
)
from nearkin.kernels import FittedKernel, Kernel, Learned, learn_kernel
from nearkin.measures import (
    FitOptions,
    LearnedMap,
    Learning,
    Target,
    fit_measure,
    fitted_copy,
    truncated_weights,
)
from nearkin.svm._expansion import Expansion, KernelSums
from nearkin.svm._gram import gram_of
from nearkin.svm._landmark_ridge import RidgeProblem, ridge_on_landmarks
from nearkin.svm._landmarks import (
    USUAL_LANDMARKS,
    Landmarks,
    check_landmarks,
    choose_landmarks,
    landmark_count,
)
from nearkin.svm._ridge_solver import solve_by_cholesky
from nearkin.svm._shapley import shapley_values, typical_row

# "auto" is exact up to the first number of rows. Beyond the second, it takes more landmarks.
_EXACT_ROWS, _MANY_ROWS, _FEWER_LANDMARKS = 5000, 20_000, 3000
# Further steps of the solver would change the outputs by far less than their noise.
_TOLERANCE = 0.03
_CACHE_BYTES = 600 << 20
_SIMILAR_ROWS = 5


class Examples(NamedTuple):
    """The rows that have weight, and their `numbers` among all. `outputs` are what the ridge is to fit."""

    table: Table
    numbers: np.ndarray
    target: Target
    outputs: np.ndarray


class HeldOut(NamedTuple):
    """Some of the examples, and the outputs that a model which never saw them gives for them."""

    rows: np.ndarray
    outputs: np.ndarray


@dataclass(eq=False, repr=False, kw_only=True)
class LearnedKernelRidge(PreprocessingLearner):
    """The base of the classifier and the regressor, which turn targets into outputs and back."""

    alpha: float | None = None
    landmarks: Landmarks = "auto"
    random_state: int | np.random.RandomState | None = None
    kinds: KindOptions | None = None
    preprocess: bool = False
    n_jobs: int | None = None

    complexity_parameters: ClassVar = {
        "alpha": ComplexityParameter(
            "larger", "penalty alpha", lambda *_: log_spaced(100, 1e-4), aliases=("penalty",)
        )
    }
    is_light = True
    _form = FOR_LEARNED_DISTANCES
    # Whether `_finish` needs held-out outputs.
    _calibrates: ClassVar[bool]

    _model: Annotated[Expansion, Saved(inline=True)] = field(init=False)
    # The class number or the value of each row that the model keeps.
    _targets: Annotated[np.ndarray, Saved(dtype=None, shape=("rows",))] = field(init=False)
    _training_rows: Annotated[int, Saved(above=0)] = field(init=False)
    alpha_: Annotated[float, Saved(finite=True, above=0)] = field(init=False)

    def _check_params(self) -> None:
        if self.alpha is not None:
            check_finite("alpha", self.alpha, 0, above=True)
        check_landmarks(self.landmarks)
        thread_count(self.n_jobs)

    def _read_target(self, y: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the rows with these numbers: a class number or value each, and the outputs to fit."""
        raise NotImplementedError

    def _finish(self, examples: Examples, held_out: list[HeldOut]) -> None:
        """Set whatever else the model needs."""

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Learn the kernel, and fit the model. Only the ratios of `sample_weight` count."""
        return self._fit_ridge(*self._learn(X, y, sample_weight))

    def _learn(self, X: Data, y: Vector, sample_weight: Vector | None) -> tuple[Examples, Learning, float]:
        self.__dict__.pop("schema_", None)
        table, y, weights = self._training_data(X, y, sample_weight)
        numbers = np.flatnonzero(weights)
        table = table if len(numbers) == len(table) else table.take(numbers)
        values, outputs = self._read_target(y, numbers)
        target = Target(values[:, None], truncated_weights(weights[numbers]))
        has_landmarks = self._count_landmarks(len(table)) is not None
        return Examples(table, numbers, target, outputs), *learn_kernel(
            table, target, self._seed(), has_landmarks
        )

    def _count_landmarks(self, rows: int) -> int | None:
        usual = USUAL_LANDMARKS if rows > _MANY_ROWS else _FEWER_LANDMARKS
        return landmark_count(self.landmarks, rows, usual if rows > _EXACT_ROWS else None)

    def _seed(self) -> int:
        state = 0 if self.random_state is None else self.random_state
        return int(check_random_state(state).randint(2**31 - 1))

    def _fit_ridge(self, examples: Examples, learning: Learning, usual_alpha: float) -> Self:
        table, weights = examples.table, examples.target.weights
        self.alpha_ = usual_alpha if self.alpha is None else float(self.alpha)
        folds = learning.folds if self._calibrates else []
        count = self._count_landmarks(len(table))
        mean, kernel = np.average(examples.outputs, axis=0, weights=weights), _kernel_of(learning.map, table)
        if count is None:
            kept = np.arange(len(table))
            held_out = [self._held_out_exactly(examples, *fold) for fold in folds]
            coefficients = self._solve_exactly(kernel, table, weights, examples.outputs - mean)
        else:
            strata = examples.target.values[:, 0] if examples.target.is_classes else np.zeros(len(table))
            kept = choose_landmarks(count, strata, self._seed())
            coefficients, held_out = self._solve_on_landmarks(kernel, examples, kept, folds, mean)
        self._model = Expansion(
            Learned(),
            kernel.learned,
            Scaling.learn(table, None),
            table.take(kept),
            examples.numbers[kept],
            sparse.csr_matrix(coefficients.T),
            mean,
            typical_row(table),
        )
        self._targets, self._training_rows = examples.target.values[kept, 0], len(table)
        self._finish(examples, held_out)
        self._set_columns(table.schema, table.positions)
        return self

    def _solve_exactly(
        self, kernel: FittedKernel, table: Table, weights: np.ndarray, outputs: np.ndarray
    ) -> np.ndarray:
        matrix = gram_of(kernel, kernel.pack(table), np.ones(1), tolerance=0).whole(self.n_jobs)
        return solve_by_cholesky(
            matrix, np.sqrt(weights), outputs, np.full(outputs.shape[1], self.alpha_), self.n_jobs
        )

    def _held_out_exactly(self, examples: Examples, rows: np.ndarray, learned: LearnedMap) -> HeldOut:
        others, kernel = np.flatnonzero(_is_apart(examples.table, rows)), _kernel_of(learned, examples.table)
        known, weights = examples.table.take(others), examples.target.weights[others]
        mean = np.average(examples.outputs[others], axis=0, weights=weights)
        coefficients = self._solve_exactly(kernel, known, weights, examples.outputs[others] - mean)
        values = kernel.matrix(kernel.pack(examples.table.take(rows)), kernel.pack(known), self.n_jobs)
        return HeldOut(rows, np.einsum("ij,jk->ik", values, coefficients) + mean)

    def _solve_on_landmarks(
        self,
        kernel: FittedKernel,
        examples: Examples,
        kept: np.ndarray,
        folds: list[tuple[np.ndarray, LearnedMap]],
        mean: np.ndarray,
    ) -> tuple[np.ndarray, list[HeldOut]]:
        """A lone fold has the final kernel, so its model shares all passes over the rows."""
        table, weights, outputs = examples.table, examples.target.weights, examples.outputs - mean
        shared, count, packed = folds if len(folds) == 1 else [], outputs.shape[1], kernel.pack(table)
        columns = np.column_stack([weights, *(weights * _is_apart(table, rows) for rows, _ in shared)])
        target = np.tile(outputs, columns.shape[1])
        problem = RidgeProblem(columns.repeat(count, axis=1), target, np.full(target.shape[1], self.alpha_))
        found = ridge_on_landmarks(kernel, packed, kept, problem, _TOLERANCE, _CACHE_BYTES, self.n_jobs)
        if not shared:
            return found, [self._held_out_exactly(examples, *fold) for fold in folds]
        sums, [(rows, _)] = (
            KernelSums(kernel, packed[kept], sparse.csr_matrix(found[:, count:].T), mean),
            shared,
        )
        return found[:, :count], [HeldOut(rows, sums(packed[rows], self.n_jobs)[0])]

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """The kernel is learned once for all values of `alpha`."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, ("alpha",)):
            base = self.with_params(shared)
            learned = base._learn(train, y, weights)
            for member in members:
                model = base.shallow_copy(candidates[member])
                model._check_params()
                answers[member] = getattr(model._fit_ridge(*learned), method)(test)
        return [answers[member] for member in range(len(candidates))]

    def _outputs(self, X: Data) -> np.ndarray:
        table = self.encode_rows(X)
        return self._model.answer(table, self.n_jobs)

    @property
    def kernel_(self) -> Kernel:
        """The fitted kernel."""
        self._check_fitted()
        return fitted_copy(self._model.kernel, self._model.fitted_kernel)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each training column's share of the learned squared distance."""
        self._check_fitted()
        shares, learned = np.zeros(len(self.positions_)), self._model.learned
        shares[learned["columns"]] = learned["shares"]
        return self._input_shares(shares)

    def _explain(
        self,
        query: Table,
        scores: Callable[[Table], np.ndarray],
        prediction: object,
        meaning: str,
        targets: np.ndarray,
    ) -> Explanation:
        """`targets` are those of the rows that the model keeps, as the user gave them."""
        model = self._model
        base, parts, details = shapley_values(scores, query, model.typical, model.rows.is_sparse)
        values = model.fitted_kernel.block(model.pack(query), model.packed)[0]
        similar = {
            row_label(int(model.numbers[place])): {"similarity": values[place], "target": targets[place]}
            for place in np.argsort(-values, kind="stable")[:_SIMILAR_ROWS]
        }
        details.setdefault("most similar training rows", similar)
        score = float(scores(query)[0])
        return Explanation(to_jsonable(prediction), score, meaning, base, parts, to_jsonable(details))

    def model_size(self) -> tuple[int, str]:
        kept = len(self._model.numbers)
        return kept, "rows" if kept == self._training_rows else "landmarks"

    def _summary(self, title: str, *lines: str) -> str:
        kept, rows = self.model_size()[0], counted(self._training_rows, "row")
        size = rows if kept == self._training_rows else f"{counted(kept, 'landmark')} of {rows}"
        heading = f"{title} with a learned kernel: {size}, alpha = {self.alpha_:.3g}"
        return "\n".join([heading, *lines, *self._model.fitted_kernel.describe()])

    def _after_load(self) -> None:
        super()._after_load()
        self._model = replace(self._model, kernel=Learned())
        if not self._reads_only_flat_columns or not np.array_equal(
            self._model.rows.positions, self.positions_
        ):
            raise ValueError("the rows do not have the model's columns")
        if not isinstance(self._model.learned, dict):
            raise ValueError("the kernel has learned nothing")
        if self._training_rows < len(self._model.numbers):
            raise ValueError("the model keeps more rows than it was trained on")
        self._model.check()


def _kernel_of(learned: LearnedMap, table: Table) -> FittedKernel:
    return fit_measure(Learned(), table, FitOptions(export_state(learned)))


def _is_apart(table: Table, held_out: np.ndarray) -> np.ndarray:
    """Which rows a model may learn from if it is to be tested on those held out."""
    is_apart = np.ones(len(table), dtype=bool)
    is_apart[held_out] = False
    if table.times is not None:
        is_fair = table.times < table.times[held_out].min()
    elif table.groups is not None:
        is_fair = ~np.isin(table.groups, table.groups[held_out])
    else:
        return is_apart
    # Where no period or group could be held out, the rows were drawn at random.
    return is_fair if 2 * is_fair.sum() >= is_apart.sum() else is_apart
