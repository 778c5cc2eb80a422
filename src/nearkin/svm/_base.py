"""What all kernel learners share: preparing rows and a kernel, and holding the fitted expansion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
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
    swamping,
)
from nearkin.kernels import (
    WITH_GAMMA,
    FittedKernel,
    Kernel,
    Precomputed,
    as_kernel,
    column_spreads,
    gamma_for,
)
from nearkin.measures import (
    Binding,
    FitOptions,
    Packed,
    as_learned,
    bind,
    fit_measure,
    fitted_copy,
    learn_table_for,
    used_columns,
)
from nearkin.svm._expansion import Expansion
from nearkin.svm._shapley import typical_row

_GAMMA_FACTORS = (0.25, 1, 4)


class NotConverged(NearkinWarning, ConvergenceWarning):
    """A solver stopped short of its tolerance."""


@dataclass(frozen=True)
class Training(Binding):
    """The rows that have weight, with those weights."""

    weights: np.ndarray

    @cached_property
    def scaled(self) -> Table:
        return self.scale(self.table)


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
        return fitted_copy(self._model.kernel, self._model.fitted_kernel)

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
        table = learn_table_for(self.kernel, X, self.kinds)
        kernel = self._new_kernel(table, 1.0)
        given, weights = used_columns(kernel, table), checked_weights(sample_weight, len(table))
        binding = bind(kernel, given, weights > 0, self.scale, None if sample_weight is None else weights)
        return Training(**vars(binding), weights=weights[binding.numbers])

    def _packed_training(self, training: Training, gamma: Any) -> tuple[FittedKernel, Packed]:
        kernel = fit_measure(
            self._new_kernel(training.scaled, gamma),
            training.scaled,
            FitOptions(shared=training.table.shared_values),
        )
        return kernel, self._pack(kernel, training.scaled)

    def _pack(self, kernel: FittedKernel, table: Table) -> Packed:
        return kernel.pack_centred(table) if self._is_centred else kernel.pack(table)

    def _keep(
        self,
        training: Training,
        kernel: FittedKernel,
        places: np.ndarray,
        coefficients: Any,
        intercept: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        """End a fit, keeping the rows at these `places` of `training.table`."""
        table, scaling = training.table, training.scaling
        if self._is_precomputed:
            table, scaling = table.select([]), Scaling(np.empty(0), np.empty(0))
        rows, self._gamma = table.take(places), self._gamma_for(training.scaled)
        self._model = Expansion(
            self._new_kernel(training.scaled, self._gamma),
            kernel.learned,
            scaling,
            rows,
            training.numbers[places],
            coefficients,
            intercept,
            self._is_centred,
            weights,
        )
        self._typical = typical_row(table)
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
        kernel = fit_measure(self._new_kernel(sample, usual), sample)
        size = np.abs(kernel.diagonal(self._pack(kernel, sample))).mean()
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
