"""The Laplacian and chi-squared kernels, which scikit-learn's names select."""

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Table
from nearkin.distances import Manhattan
from nearkin.kernels._embedding import scaled_exp
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.measures import (
    FitOptions,
    Packed,
    SparsePoints,
    Traits,
    fit_measure,
    is_wide,
    refuse_categories,
    refuse_gaps,
    with_rest_appended,
)


class Laplacian(Kernel):
    """exp(-gamma sum_j |a_j - b_j|)."""

    is_psd = True
    _traits = Traits(listed_columns=())

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        refuse_categories(self, table)
        return _FittedLaplacian(self, table)


class _FittedLaplacian(FittedKernel[Packed]):
    def __init__(self, kernel: Laplacian, table: Table) -> None:
        super().__init__(kernel, table)
        self._distance, self._gamma = fit_measure(Manhattan(), table), kernel.gamma

    def _pack(self, table: Table) -> Packed:
        return self._distance.pack(table)

    def block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return scaled_exp(-self._distance.block(rows, columns), self._gamma)


class ChiSquared(Kernel):
    """s = -sum_j (a_j - b_j)^2 / (a_j + b_j) for histograms; exp(gamma s) if there is a gamma."""

    _traits = Traits(listed_columns=())

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    @property
    def is_psd(self) -> bool:
        return self.gamma is not None

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedChiSquared(self, table)


class _FittedChiSquared(FittedKernel[SparsePoints | np.ndarray]):
    def __init__(self, kernel: ChiSquared, table: Table) -> None:
        super().__init__(kernel, table)
        self._is_wide, self._gamma = is_wide(table), kernel.gamma

    def _pack(self, table: Table) -> SparsePoints | np.ndarray:
        refuse_categories(self, table)
        refuse_gaps(self, table)
        if cell := table.first_cell(lambda values: values < 0):
            raise NearkinError(
                f"{cell} is negative, and the chi-squared kernels need counts; use another kernel"
            )
        return SparsePoints(with_rest_appended(table.values, table.rest)) if self._is_wide else table.dense()

    def block(self, rows: SparsePoints | np.ndarray, columns: SparsePoints | np.ndarray) -> np.ndarray:
        if isinstance(rows, SparsePoints) and isinstance(columns, SparsePoints):
            block = np.empty((len(rows), len(columns)))
            for place, _, first, second in rows.dense_tiles(columns):
                # In a column that one side lacks, the term is the other's value.
                both = first.any(axis=0) & second.any(axis=0)
                alone = np.add.outer(first @ ~both, second @ ~both)
                block[place] = _chi_squared(first[:, both], second[:, both]) - alone
        else:
            block = _chi_squared(np.asarray(rows), np.asarray(columns))
        return block if self._gamma is None else scaled_exp(block, self._gamma)


def _chi_squared(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    block = np.zeros((len(rows), len(columns)))
    for a, b in zip(rows.T, columns.T):
        block -= np.subtract.outer(a, b) ** 2 / np.add.outer(a, b).clip(min=1e-300)
    return block
