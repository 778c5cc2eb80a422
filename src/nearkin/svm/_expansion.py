"""A fitted kernel model: f(x) = coefficients @ k(rows, x) + intercept, for several outputs at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import batches, checkpoint, parallel_map
from nearkin.data import Scaling, Schema, Table
from nearkin.kernels import FittedKernel, Kernel, Precomputed
from nearkin.measures import FitOptions, MatrixRows, Packed, fit_measure
from nearkin.svm._gram import refuse_overflow

# Turns values, of shape (rows, outputs), into one or more answers for those rows.
Finish = Callable[[np.ndarray], Sequence[np.ndarray]]

_TILE, _QUERIES = 1024, 256
_MOST_CELLS = 1 << 22


class KernelSums:
    """Each kernel value is computed once, however many outputs use it. `coefficients` is CSR."""

    def __init__(
        self,
        kernel: FittedKernel,
        packed: Packed,
        coefficients: Any,
        intercept: np.ndarray,
        weights: Any = None,
    ) -> None:
        self._kernel, self._intercept, self.weights = kernel, intercept, weights
        self._tiles: list[tuple[Packed, Any]] = []
        if weights is None and len(packed) and (features := kernel.features(packed)) is not None:
            self.weights = coefficients @ features
            if sparse.issparse(self.weights) and np.prod(self.weights.shape) <= _MOST_CELLS:
                self.weights = self.weights.toarray()
        elif weights is None and len(packed):
            is_full = coefficients.nnz * 6 >= np.prod(coefficients.shape)
            by_row = coefficients.toarray() if is_full else coefficients.tocsc()
            spans = batches(len(packed), _TILE // 2 if kernel.traits.is_costly else _TILE, 1)
            self._tiles = [(packed[span], by_row[:, span]) for span in spans]

    def __call__(self, queries: Packed, finish: Finish, n_jobs: int | None) -> list[np.ndarray]:
        n_jobs = 1 if self._kernel.traits.calls_python else n_jobs
        largest, smallest = (
            (_QUERIES, 4 if self._kernel.traits.is_costly else 32) if self._tiles else (8192, 8192)
        )
        spans = batches(len(queries), min(largest, _MOST_CELLS // len(self._intercept)), n_jobs, smallest)
        answers = parallel_map(lambda span: finish(self._values(queries[span])), spans, n_jobs, "Predicting")
        return [np.concatenate(pieces) for pieces in zip(*answers)]

    def _values(self, queries: Packed) -> np.ndarray:
        values = np.zeros((len(self._intercept), len(queries)))
        if self.weights is not None:
            products = self._kernel.features(queries) @ self.weights.T
            values += (products.toarray() if sparse.issparse(products) else products).T
        is_given = self._kernel.traits.is_precomputed  # and so known only with the queries as rows
        for rows, coefficients in self._tiles:
            checkpoint()
            block = self._kernel.block(queries, rows).T if is_given else self._kernel.block(rows, queries)
            values += coefficients @ block
        return refuse_overflow(self._kernel, values).T + self._intercept


@dataclass(frozen=True, eq=False)
class Expansion:
    """Holds only the rows that it needs, in the user's units. The same values make it after a fit or a load.

    kernel, learned: an unfitted kernel, and what it learned from all training rows.
    numbers: the place of each of `rows` in the training data.
    is_centred: linear terms are taken about the training rows' centre, and `intercept` with them.
    weights: of the kernel's features, if the solver found them more exactly than `coefficients` tell.
    """

    kernel: Kernel
    learned: Any
    scaling: Scaling
    rows: Table
    numbers: np.ndarray
    coefficients: Any
    intercept: np.ndarray
    is_centred: bool
    weights: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def is_precomputed(self) -> bool:
        return isinstance(self.kernel, Precomputed)

    @cached_property
    def fitted_kernel(self) -> FittedKernel:
        rows, width = self.scaling.apply(self.rows), self.rows.schema.width
        if self.is_precomputed:
            rows = Table(rows.schema, np.arange(width), np.empty((0, width)))
        return fit_measure(self.kernel, rows, FitOptions(self.learned, shared=rows.shared_values))

    def pack(self, table: Table) -> Packed:
        if not self.is_precomputed:
            table = self.scaling.apply(table.like(self.rows))
        return self.fitted_kernel.pack_centred(table) if self.is_centred else self.fitted_kernel.pack(table)

    @cached_property
    def packed(self) -> Packed:
        return MatrixRows(np.empty((0, 0)), self.numbers) if self.is_precomputed else self.pack(self.rows)

    @cached_property
    def sums(self) -> KernelSums:
        return KernelSums(self.fitted_kernel, self.packed, self.coefficients, self.intercept, self.weights)

    def answer(self, table: Table, finish: Finish, n_jobs: int | None) -> np.ndarray:
        return self.sums(self.pack(table), finish, n_jobs)[0]

    def export(self) -> dict[str, Any]:
        return {
            "learned": self.learned,
            "offset": self.scaling.offset,
            "unit": self.scaling.unit,
            "rows": self.rows.export(),
            "numbers": self.numbers,
            "coefficients": self.coefficients,
            "intercept": self.intercept,
            "weights": self.weights,
        }

    @classmethod
    def restore(cls, kernel: Kernel, schema: Schema, state: dict[str, Any], is_centred: bool) -> "Expansion":
        rows, numbers = Table.restore(schema, state["rows"]), np.asarray(state["numbers"], dtype=np.int64)
        rows.refuse_infinity()
        offset, unit, intercept = (
            np.asarray(state[key], np.float64) for key in ("offset", "unit", "intercept")
        )
        coefficients = sparse.csr_matrix(state["coefficients"], dtype=np.float64)
        coefficients.check_format(full_check=True)
        weights = None if state["weights"] is None else np.asarray(state["weights"], dtype=np.float64)
        is_precomputed = isinstance(kernel, Precomputed)
        fits = (
            numbers.shape == (len(rows),)
            and intercept.ndim == 1
            and coefficients.shape == (len(intercept), len(rows))
            and offset.shape == unit.shape == rows.flat.shape
            and all(np.isfinite(values).all() for values in (offset, unit, intercept, coefficients.data))
            and (unit > 0).all()
            and ((numbers >= 0) & (numbers < (schema.width if is_precomputed else np.inf))).all()
        )
        if not fits:
            raise ValueError("the coefficients do not fit the rows")
        scaling = Scaling(offset, unit)
        model = cls(
            kernel, state["learned"], scaling, rows, numbers, coefficients, intercept, is_centred, weights
        )
        if weights is not None:
            features = model.fitted_kernel.features(model.packed)
            if features is None or weights.shape != (len(intercept), features.shape[1]):
                raise ValueError("the weights do not fit the kernel")
        model.sums  # noqa: B018  (a kernel that does not fit its rows fails now, and not at a prediction)
        return model
