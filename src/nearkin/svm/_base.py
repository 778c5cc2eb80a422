"""What all kernel learners share: preparing rows and a kernel, and holding the fitted expansion."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinWarning, notify, quoted, setting, thread_count
from nearkin.data import (
    Candidate,
    Learner,
    Scaling,
    Table,
    check_finite,
    check_scale,
    checked_weights,
    column_statistics,
    learn_table,
    swamping,
)
from nearkin.distances import Packed, as_learned, sharing
from nearkin.kernels import (
    WITH_GAMMA,
    Kernel,
    Precomputed,
    SharedKernel,
    as_kernel,
    column_spreads,
    gamma_for,
    pack_centred,
)
from nearkin.svm._expansion import Expansion
from nearkin.svm._shapley import typical_row

_GAMMA_FACTORS = (0.25, 1, 4)


class NotConverged(NearkinWarning, ConvergenceWarning):
    """A solver stopped short of its tolerance."""


@dataclass(frozen=True)
class Training:
    """The columns that the kernel reads: of all the `given` rows, and of those with weight, also scaled.

    `numbers` has the places of those among the given rows.
    """

    given: Table
    numbers: np.ndarray
    table: Table
    weights: np.ndarray
    scaling: Scaling
    scaled: Table


def rounded(value: float) -> float:
    return float(f"{value:.2g}")


class KernelLearner(Learner):
    kernel: Any
    gamma: Any
    degree: float
    coef0: float
    cache_size: float
    scale: str | None
    kinds: Any
    n_jobs: int | None

    _model: Expansion
    # Whether the model has a free intercept, which lets it centre linear terms.
    _is_centred: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self._is_precomputed:
            tags.input_tags.pairwise = True
            tags.input_tags.sparse = tags.input_tags.allow_nan = False
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, Precomputed) or self._is_named("precomputed")

    def _is_named(self, *names: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel in names

    @property
    def _budget(self) -> int:
        return int(self.cache_size * 2**20)

    @property
    def kernel_(self) -> Kernel:
        """The fitted kernel. It applies to rows as `scale` leaves them."""
        check_is_fitted(self)
        return self._model.fitted_kernel

    def _check_params(self) -> None:
        check_finite("cache_size", self.cache_size, 0, above=True)
        check_finite("degree", self.degree, 0)
        check_finite("coef0", self.coef0)
        check_scale(self.scale)
        thread_count(self.n_jobs)

    def _new_kernel(self, table: Table, gamma: Any) -> Kernel:
        params = getattr(self, "kernel_params", None)
        return as_kernel(self.kernel, table, gamma, self.degree, self.coef0, params)

    def encode_rows(self, X: Any, learning: bool = False) -> Table:
        check_is_fitted(self)
        return super().encode_rows(as_learned(X, self.schema_), learning)

    def _training(self, X: Any, sample_weight: Any) -> Training:
        self._check_params()
        table = (self.kernel._learn_table if isinstance(self.kernel, Kernel) else learn_table)(X, self.kinds)
        kernel = self._new_kernel(table, 1.0)
        table = kernel._with_columns_listed(table)
        used = kernel._reads(table)
        kernel._report_unread(table, used)
        given, weights = kernel._select(table, used), checked_weights(sample_weight, len(table))
        table, numbers = given, np.flatnonzero(weights)
        if len(numbers) < len(given):
            table, weights = kernel._take_training(given, numbers), weights[numbers]
        scale = None if self._is_precomputed else self.scale
        is_weighted = scale is not None and sample_weight is not None
        scaling = kernel._scaling(
            table, scale, column_statistics(table.values, weights) if is_weighted else None
        )
        return Training(given, numbers, table, weights, scaling, scaling.apply(table))

    def _packed_training(self, training: Training, gamma: Any) -> tuple[Kernel, Packed]:
        kernel = sharing(self._new_kernel(training.scaled, gamma), training.scaled, SharedKernel)
        kernel._fit(training.scaled)
        return kernel, self._pack(kernel, training.scaled)

    def _pack(self, kernel: Kernel, table: Table) -> Packed:
        return pack_centred(kernel, table) if self._is_centred else kernel._pack(table)

    def _keep(
        self,
        training: Training,
        kernel: Kernel,
        places: np.ndarray,
        coefficients: Any,
        intercept: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        """End a fit, keeping the rows at these `places` of `training.table`."""
        table, scaling = training.table, training.scaling
        if self._is_precomputed:
            table, scaling = table.select([]), Scaling(np.empty(0), np.empty(0))
        rows = table.take(places)
        self._model = Expansion(
            clone(kernel),
            kernel._learned,
            scaling,
            rows,
            training.numbers[places],
            coefficients,
            intercept,
            self._is_centred,
            weights,
        )
        self._typical = typical_row(table)
        self._gamma = self._gamma_for(training.scaled)
        self.shape_fit_ = (len(training.given), table.schema.width)
        self._remember(table.schema, training.given.positions)
        if self.scale is None and self._is_named("rbf"):
            _warn_if_swamped(table)

    def _as_matrix(self, rows: Table) -> Any:
        if self._is_precomputed:
            return np.empty((0, 0))
        if not np.isin(list(rows.schema.kinds), rows.positions).any():
            return rows.spread().copy() if rows.is_compact else rows.values.copy()
        rows = rows.in_full()
        return np.column_stack([rows.cells(position) for position in rows.positions.tolist()])

    def _gamma_for(self, table: Table) -> float | None:
        return (
            gamma_for(table, self.gamma) if self._is_named(*WITH_GAMMA) and self.gamma is not None else None
        )

    def _kernel_grid(self, table: Table) -> tuple[list[Candidate], float]:
        """Values of gamma to try, smoothest first, and the kernel's usual value on a row with itself."""
        training = self._training(table, None)
        sample = training.scaled
        if not self._is_precomputed:
            sample = sample.take(np.arange(0, len(sample), max(len(sample) // 200, 1)))
        usual = gamma_for(training.scaled, "scale") if self._is_named(*WITH_GAMMA) else None
        kernel = self._new_kernel(sample, usual)
        kernel._fit(sample)
        size = np.abs(kernel._diagonal(self._pack(kernel, sample))).mean()
        size = float(10 ** np.round(np.log10(size))) if 0 < size < np.inf else 1.0
        if usual is None or not len(sample.flat) or self._is_named("poly", "polynomial"):
            return [{}], size
        return [{"gamma": rounded(usual * factor)} for factor in _GAMMA_FACTORS], size

    def _describe(self) -> list[str]:
        kernel = (
            repr(self._model.kernel) if self._gamma is None else f"{self.kernel}, gamma = {self._gamma:.4g}"
        )
        if self._is_named("poly", "polynomial", "sigmoid") or self._model.rows.items:
            kernel = repr(self._model.kernel)
        if self._is_precomputed:
            return ["kernel: precomputed"]
        return [
            f"kernel: {kernel}, {f'{self.scale} scaling' if self.scale else 'unscaled'}",
            self._columns_text(),
        ]

    def _export(self) -> dict[str, Any]:
        fitted = {"gamma": self._gamma, "typical": self._typical, "training_rows": self.shape_fit_[0]}
        return super()._export() | self._model.export() | fitted

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._check_params()
        self._gamma = None if state["gamma"] is None else float(state["gamma"])
        kernel = self._new_kernel(Table.restore(self.schema_, state["rows"]), self._gamma)
        self._model = Expansion.restore(kernel, self.schema_, state, self._is_centred)
        self._typical = np.asarray(state["typical"], dtype=np.float64)
        self.shape_fit_ = (int(state["training_rows"]), self.schema_.width)
        rows = self._model.rows
        Table.restore(self.schema_, {"flat": rows.flat, "values": self._typical[None], "items": {}})
        reads_all = len(self.positions_) == self.schema_.width
        if not (reads_all if self._is_precomputed else np.array_equal(rows.positions, self.positions_)):
            raise ValueError("the rows do not have the model's columns")


def _warn_if_swamped(table: Table) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        spreads = column_spreads(table)
    if found := swamping(spreads):
        column, share = found
        notify(
            f"column {quoted(table.flat_name(column))} swamps the kernel ({share:.1%} of its distance); "
            f"give {setting('scale', 'zscore')} so that the others count"
        )
