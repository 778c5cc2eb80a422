"""A fitted kernel model: f(x) = coefficients @ k(rows, x) + intercept, for several outputs at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy import sparse

from nearkin._runtime import batches, cached_property, checkpoint, parallel_map
from nearkin.data import Matrix, Saved, Scaling, SparseMatrix, Table, loaded_table, to_dense
from nearkin.kernels import FittedKernel, Kernel, Precomputed
from nearkin.measures import FitOptions, MatrixRows, Packed, fit_measure
from nearkin.svm._gram import refuse_overflow
from nearkin.symbolic import Expression, constant

# Turns values, of shape (rows, outputs), into one or more answers for those rows.
Finish = Callable[[np.ndarray], Sequence[np.ndarray]]

_TILE, _QUERIES = 1024, 256
_MAX_CELLS = 1 << 22


def _unchanged(values: np.ndarray) -> list[np.ndarray]:
    return [values]


class KernelSums:
    """Computes `coefficients @ k(packed, x) + intercept`, with each kernel value shared by all outputs."""

    def __init__(
        self,
        kernel: FittedKernel,
        packed: Packed,
        coefficients: SparseMatrix,
        intercept: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        self._kernel, self._intercept = kernel, intercept
        self.weights: Matrix | None = weights
        self._tiles: list[tuple[Packed, Matrix]] = []
        if weights is None and len(packed) and (features := kernel.features(packed)) is not None:
            products = coefficients @ features
            self.weights = to_dense(products) if np.prod(products.shape) <= _MAX_CELLS else products
        elif weights is None and len(packed):
            is_full = coefficients.nnz * 6 >= np.prod(coefficients.shape)
            by_row = coefficients.toarray() if is_full else coefficients.tocsc()
            spans = batches(len(packed), _TILE // 2 if kernel.traits.is_costly else _TILE, 1)
            self._tiles = [(packed[span], by_row[:, span]) for span in spans]

    def __call__(self, queries: Packed, n_jobs: int | None, finish: Finish = _unchanged) -> list[np.ndarray]:
        traits = self._kernel.traits
        n_jobs = 1 if traits.calls_python else n_jobs
        largest, smallest = (_QUERIES, 4 if traits.is_costly else 32) if self._tiles else (8192, 8192)
        spans = batches(len(queries), min(largest, _MAX_CELLS // len(self._intercept)), n_jobs, smallest)
        answers = parallel_map(lambda span: finish(self._values(queries[span])), spans, n_jobs, "Predicting")
        return [np.concatenate(pieces) for pieces in zip(*answers)]

    def _values(self, queries: Packed) -> np.ndarray:
        values = np.zeros((len(self._intercept), len(queries)))
        if self.weights is not None and (features := self._kernel.features(queries)) is not None:
            values += to_dense(features @ self.weights.T).T
        is_given = self._kernel.traits.is_precomputed  # and so known only with the queries as rows
        for rows, coefficients in self._tiles:
            checkpoint()
            block = self._kernel.block(queries, rows).T if is_given else self._kernel.block(rows, queries)
            values += coefficients @ block
        return refuse_overflow(self._kernel, values).T + self._intercept


def _check_csr(matrix: sparse.csr_matrix) -> None:
    if matrix.format != "csr":
        raise ValueError("the coefficients are not stored by rows")
    matrix.check_format(full_check=True)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Holds only the rows that it needs, in the user's units. The same values make it after a fit or a load.

    kernel, learned: an unfitted kernel, and what it learned from all training rows.
    numbers: the place of each of `rows` in the training data.
    typical: the row against which an explanation compares.
    is_centred: linear terms are taken about the training rows' centre, and `intercept` with them.
    weights: of the kernel's features, if the solver found them more exactly than `coefficients` tell.
    """

    kernel: Kernel
    learned: Annotated[Any, Saved()]
    scaling: Annotated[Scaling, Saved(inline=True)]
    rows: Annotated[Table, Saved(shape=("rows",))]
    numbers: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("rows",), low=0)]
    coefficients: Annotated[SparseMatrix, Saved(shape=("outputs", "rows"), finite=True, check=_check_csr)]
    intercept: Annotated[np.ndarray, Saved(shape=("outputs",), finite=True)]
    typical: Annotated[np.ndarray, Saved()]
    is_centred: bool = False
    weights: Annotated[np.ndarray | None, Saved(shape=("outputs", None))] = None

    def __getstate__(self) -> dict[str, object]:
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

    def answer(self, table: Table, n_jobs: int | None, finish: Finish = _unchanged) -> np.ndarray:
        """The outputs for some rows. `finish` turns each batch into answers, so that not all are held."""
        return self.sums(self.pack(table), n_jobs, finish)[0]

    def symbolic(self, cells: Expression) -> Expression:
        """As `answer`."""
        kernel = self.fitted_kernel
        if self.is_precomputed:
            return kernel.symbolic(cells, self.packed)
        cells = self.scaling.symbolic(cells)[np.isin(self.rows.flat, kernel.positions)]
        if not len(self.rows):
            return constant(self.intercept)
        features, weights = kernel.symbolic_features(cells, self.is_centred), self.sums.weights
        if features is not None and weights is not None:
            return features @ weights.T + self.intercept
        return kernel.symbolic(cells, self.packed).per_stored_row() @ self.coefficients.T + self.intercept

    def check(self) -> None:
        """Raise unless values from a model file fit each other and the kernel."""
        is_in_matrix = not self.is_precomputed or (self.numbers < self.rows.schema.width).all()
        if self.scaling.unit.shape != self.rows.flat.shape or not is_in_matrix:
            raise ValueError("the coefficients do not fit the rows")
        loaded_table(self.rows.schema, self.rows.flat, self.typical[None])
        if self.weights is not None:
            features = self.fitted_kernel.features(self.packed)
            if features is None or self.weights.shape[1] != features.shape[1]:
                raise ValueError("the weights do not fit the kernel")
        self.sums  # noqa: B018  (a kernel that does not fit its rows fails now, and not at a prediction)
