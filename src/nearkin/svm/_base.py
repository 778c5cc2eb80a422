"""What all kernel learners share: preparing rows and a kernel, and holding the fitted expansion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from nearkin._runtime import (
    NearkinError,
    NearkinWarning,
    cached_property,
    notify,
    quoted,
    setting,
    thread_count,
)
from nearkin.data import (
    FOR_DISTANCES,
    Data,
    Explanation,
    KindOptions,
    Learner,
    Matrix,
    Params,
    PreprocessingLearner,
    Saved,
    Scaling,
    SparseMatrix,
    SymbolicRow,
    Table,
    Vector,
    check_finite,
    check_scale,
    checked_target,
    checked_weights,
    dominant_column,
    encode_table,
    group_candidates,
    numeric_target,
)
from nearkin.kernels import (
    WITH_GAMMA,
    FittedKernel,
    Kernel,
    KernelChoice,
    Precomputed,
    as_kernel,
    column_spreads,
    gamma_for,
)
from nearkin.measures import (
    Binding,
    FitOptions,
    Packed,
    Target,
    as_learned,
    bind,
    fit_measure,
    fitted_copy,
    learn_table_for,
    traits_of,
    used_columns,
)
from nearkin.svm._expansion import Expansion
from nearkin.svm._explain import explain_output
from nearkin.svm._landmarks import (
    Landmarks,
    automatic_landmarks,
    check_landmarks,
    landmark_count,
    most_exact_rows,
)
from nearkin.svm._shapley import typical_row
from nearkin.symbolic import Answers

_GAMMA_FACTORS = (0.25, 1, 4)


class NotConverged(NearkinWarning, ConvergenceWarning):
    """A solver stopped short of its tolerance."""


@dataclass(frozen=True)
class Training(Binding):
    """The rows that have weight, with those weights."""

    weights: np.ndarray
    # What a supervised kernel learns from.
    target: Target | None = None

    @cached_property
    def scaled(self) -> Table:
        return self.scale(self.table)

    @cached_property
    def usual_gamma(self) -> float:
        """What the gamma "scale" stands for."""
        return gamma_for(self.scaled, "scale")


def rounded(value: float) -> float:
    """To two significant digits, for a grid that people read."""
    return float(f"{value:.2g}")


@dataclass(eq=False, repr=False, kw_only=True)
class KernelLearner(PreprocessingLearner):
    """A learner whose model is a weighted sum of kernel values with some of its training rows."""

    kernel: KernelChoice = "rbf"
    degree: float = 3
    gamma: float | str | None = "scale"
    coef0: float = 0.0
    cache_size: float = 200
    landmarks: Landmarks = None
    scale: str | None = None
    kinds: KindOptions | None = None
    preprocess: bool = False
    n_jobs: int | None = None

    _model: Annotated[Expansion, Saved(inline=True)] = field(init=False)
    _gamma: Annotated[float | None, Saved()] = field(init=False)
    _training_rows: Annotated[int, Saved()] = field(init=False)
    # How many landmarks the model was built on, or None if it is exact.
    _landmark_count: Annotated[int | None, Saved(optional=True, above=0)] = field(init=False)
    # The parameters whose values can share a sweep's work.
    _swept: ClassVar[tuple[str, ...]]
    # Whether the model has a free intercept, which lets it centre linear terms.
    _is_centred: ClassVar[bool]
    # Beyond this many rows, an exact fit with a quick kernel takes minutes.
    _exact_rows: ClassVar[int]
    is_light = True
    _form = FOR_DISTANCES

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._is_precomputed:
            tags.input_tags.pairwise = True
            tags.input_tags.sparse = tags.input_tags.allow_nan = False
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, Precomputed) or self._is_named("precomputed")

    @property
    def _names_columns(self) -> bool:
        return not self._is_named("rbf", "linear", "poly", "polynomial", "sigmoid", "laplacian", "learned")

    def _is_named(self, *names: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel in names

    @property
    def _budget(self) -> int:
        return int(self.cache_size * 2**20)

    @property
    def kernel_(self) -> Kernel:
        """The fitted kernel. It applies to rows as `scale` leaves them."""
        self._check_fitted()
        return fitted_copy(self._model.kernel, self._model.fitted_kernel)

    @property
    def shape_fit_(self) -> tuple[int, int]:
        """The shape of the training data."""
        return self._training_rows, self.n_features_in_

    def _check_params(self) -> None:
        check_finite("cache_size", self.cache_size, 0, above=True)
        check_finite("degree", self.degree, 0)
        check_finite("coef0", self.coef0)
        check_landmarks(self.landmarks)
        check_scale(self.scale)
        thread_count(self.n_jobs)

    def _new_kernel(self, table: Table, gamma: float | str | None) -> Kernel:
        params = getattr(self, "kernel_params", None)
        return as_kernel(self.kernel, table, gamma, self.degree, self.coef0, params)

    def encode_rows(self, X: Data, learning: bool = False) -> Table:
        self._check_fitted()
        return super().encode_rows(as_learned(X, self.schema_), learning)

    def _training(self, X: Data, y: Vector, sample_weight: Vector | None) -> Training:
        self._check_params()
        table = learn_table_for(self.kernel if isinstance(self.kernel, Kernel) else None, X, self.kinds)
        kernel = self._new_kernel(table, 1.0)
        given, weights = used_columns(kernel, table), checked_weights(sample_weight, len(table))
        binding = bind(kernel, given, weights > 0, self.scale, None if sample_weight is None else weights)
        training = Training(**vars(binding), weights=weights[binding.numbers])
        if not traits_of(kernel).is_supervised:
            return training
        values = self.shallow_copy({})._read_target(y, training)
        return replace(training, target=Target(values.reshape(len(values), -1), training.weights))

    def _read_target(self, y: Vector, training: Training) -> np.ndarray:
        """The target of the rows of `training.table`, as the solver takes it."""
        target = checked_target(y, len(training.given), several=isinstance(self, MultiOutputMixin))
        return numeric_target(target[training.numbers])

    def _packed_training(self, training: Training, gamma: float | str | None) -> tuple[FittedKernel, Packed]:
        options = FitOptions(shared=training.table.shared_values, target=training.target)
        kernel = fit_measure(self._new_kernel(training.scaled, gamma), training.scaled, options)
        return kernel, self._pack(kernel, training.scaled)

    def _may_use_landmarks(self, training: Training) -> bool:
        most = self.landmarks
        if isinstance(most, str):
            most = most_exact_rows(traits_of(self._new_kernel(training.table, 1.0)), self._exact_rows)
        return most is not None and len(training.table) > most

    def _count_landmarks(self, kernel: FittedKernel, packed: Packed, largest: int) -> int | None:
        """None for an exact fit. `largest` is the number of rows in the largest problem."""
        is_large = isinstance(self.landmarks, str) and largest > most_exact_rows(
            kernel.traits, self._exact_rows
        )
        automatic = automatic_landmarks(kernel, packed, self._budget) if is_large else None
        return landmark_count(self.landmarks, len(packed), automatic)

    def _pack(self, kernel: FittedKernel, table: Table) -> Packed:
        return kernel.pack_centred(table) if self._is_centred else kernel.pack(table)

    def _keep(
        self,
        training: Training,
        kernel: FittedKernel,
        places: np.ndarray,
        coefficients: SparseMatrix,
        intercept: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        """End a fit, keeping the rows at these `places` of `training.table`."""
        table, scaling = training.table, training.scaling
        if self._is_precomputed:
            table, scaling = table.select([]), Scaling(np.empty(0), np.empty(0))
        rows, self._gamma = table.take(places), self._gamma_for(training)
        self._model = Expansion(
            self._new_kernel(training.scaled, self._gamma),
            kernel.learned,
            scaling,
            rows,
            training.numbers[places],
            coefficients,
            intercept,
            typical_row(table),
            self._is_centred,
            weights,
        )
        self._training_rows = len(training.given)
        self._set_columns(table.schema, training.given.positions)
        if self.scale is None and self._is_named("rbf"):
            _warn_if_swamped(table)

    def _as_matrix(self, rows: Table) -> Matrix:
        if self._is_precomputed:
            return np.empty((0, 0))
        if not np.isin(list(rows.schema.kinds), rows.positions).any():
            return rows.spread().copy() if rows.is_compact else rows.values.copy()
        rows = rows.in_full()
        return np.column_stack([rows.cells(position) for position in rows.positions.tolist()])

    def _gamma_for(self, training: Training) -> float | None:
        if self.gamma is None or not self._is_named(*WITH_GAMMA):
            return None
        is_usual = isinstance(self.gamma, str) and self.gamma == "scale"
        return training.usual_gamma if is_usual else gamma_for(training.scaled, self.gamma)

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Split one row's prediction among the columns or, as in `SVC.explain`, the training rows."""
        query = self._one_row(X, row)
        if len(self._model.intercept) > 1:
            raise NearkinError("explain needs a model with one target")
        prediction = self.predict(query).item()
        return explain_output(self._model, query, np.ones(1), prediction, "prediction")

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """Predict `test` under each candidate, sharing kernel values between values of the penalty."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, self._swept):
            base = self.with_params(shared)
            getattr(base, method)  # as a refit would, refuse probabilities that were not asked for
            own = [candidates[k] for k in members]
            if shared:
                own = [{name: each[name] for name in each.keys() - shared} for each in own]
            models = [*map(base.shallow_copy, own)]
            training = models[0]._training(train, y, weights)
            schema, positions = training.table.schema, training.table.positions
            table = encode_table(as_learned(test, schema), schema, positions, type(self).__name__)
            queries = training.scaling.apply(table)
            if models[0]._may_use_landmarks(training):
                found = Learner.sweep(self, [candidates[k] for k in members], train, y, weights, test, method)
            else:
                found = models[0]._sweep_group(models, training, y, queries, method)
            answers.update(zip(members, found))
        return [answers[k] for k in range(len(candidates))]

    def _sweep_group(
        self, models: list[Self], training: Training, y: np.ndarray, queries: Table, method: str
    ) -> list[np.ndarray]:
        """The answers of `models`, which differ from this one only in `_swept`, for scaled queries."""
        raise NotImplementedError

    def _kernel_grid(self, table: Table, y: np.ndarray) -> tuple[list[Params], float]:
        """Values of gamma to try, smoothest first, and the kernel's usual value on a row with itself."""
        training = self._training(table, y, None)
        sample, target = training.scaled, training.target
        if not self._is_precomputed:
            rows = np.arange(0, len(sample), max(len(sample) // 200, 1))
            sample, target = sample.take(rows), target and target.take(rows)
        usual = training.usual_gamma if self._is_named(*WITH_GAMMA) else None
        kernel = fit_measure(self._new_kernel(sample, usual), sample, FitOptions(target=target))
        size = np.abs(kernel.diagonal(self._pack(kernel, sample))).mean()
        size = float(10 ** np.round(np.log10(size))) if 0 < size < np.inf else 1.0
        if usual is None or not len(sample.flat) or self._is_named("poly", "polynomial"):
            return [{}], size
        return [{"gamma": rounded(usual * factor)} for factor in _GAMMA_FACTORS], size

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return Answers(self._model.symbolic(row.read_by(self)))

    def _describe(self) -> list[str]:
        if self._is_precomputed:
            return ["kernel: precomputed"]
        kernel, scaling = repr(self._model.kernel), f"{self.scale} scaling" if self.scale else "unscaled"
        has_other_parameters = self._is_named("poly", "polynomial", "sigmoid") or self._model.rows.items
        if self._gamma is not None and not has_other_parameters:
            kernel = f"{self.kernel}, gamma = {self._gamma:.4g}"
        return [f"kernel: {kernel}, {scaling}", self._columns_text()]

    def _learned_lines(self) -> list[str]:
        return self._model.fitted_kernel.describe()

    def _after_load(self) -> None:
        super()._after_load()
        rows = self._model.rows
        kernel = self._new_kernel(rows, self._gamma)
        self._model = replace(self._model, kernel=kernel, is_centred=self._is_centred)
        self._model.check()
        reads_all = len(self.positions_) == self.schema_.width
        if not (reads_all if self._is_precomputed else np.array_equal(rows.positions, self.positions_)):
            raise ValueError("the rows do not have the model's columns")


def _warn_if_swamped(table: Table) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        spreads = column_spreads(table)
    if found := dominant_column(spreads):
        column, share = found
        notify(
            f"column {quoted(table.flat_name(column))} swamps the kernel ({share:.1%} of its distance); "
            f"give {setting('scale', 'zscore')} so that the others count"
        )
