"""Kernels that the user supplies: as a function, or as a matrix."""

from typing import Any

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Table, to_dense
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.measures import (
    FitOptions,
    FittedFunction,
    FittedPrecomputed,
    FunctionMeasure,
    MatrixRows,
    PairFunction,
    Traits,
)


class Function(FunctionMeasure, Kernel):
    """A function of two rows as a kernel.

    Parameters
    ----------
    function : callable
        It gets two rows as 1-D arrays, or two items if the one column holds text or other objects. Unless
        all columns are numbers, the arrays hold objects, with None for a missing value. A function that
        Numba compiled runs on all threads for rows of numbers; any other is called from Python, on one.
    is_psd : bool, default=False
        Whether the function is positive semi-definite.

    Examples
    --------
    >>> Function(lambda a, b: min(len(a), len(b)), is_psd=True)("cat", "horse")
    3.0
    """

    is_psd = False

    def __init__(self, function: PairFunction, is_psd: bool = False) -> None:
        self.function = function
        self.is_psd = is_psd

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedFunction(self, table)


class _FittedFunction(FittedFunction, FittedKernel):
    pass


class RowOrMatrixFunction(Function):
    """scikit-learn's SVM passes two sets of rows, and its kernel ridge two rows. A trial tells which fits."""

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        by_pairs = _FittedFunction(self, table)
        # Counts that no product of the two arguments could have by chance.
        counts = (2, 5 if len(table.positions) == 3 else 3)
        sides = [by_pairs.pack(table.take(np.zeros(count, dtype=np.int64))) for count in counts]
        try:
            takes_matrices = bool(len(table)) and np.shape(self.function(*sides)) == counts
        except Exception:  # a function of two rows may fail in any way here; a real fault shows on real rows
            takes_matrices = False
        return _FittedMatrixFunction(self, table) if takes_matrices else by_pairs


class _FittedMatrixFunction(_FittedFunction):
    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values: Any = self._function(rows, columns)
        block = np.array(to_dense(values), np.float64, order="C")
        if block.shape != (len(rows), len(columns)) or not np.isfinite(block).all():
            raise NearkinError(f"{self._name} must give a finite number for each pair of rows")
        return block


class Precomputed(Kernel):
    """X holds the kernel's values: a square matrix for training, and a row of values for each later item.

    Examples
    --------
    >>> import nearkin as nk
    >>> model = nk.SVC(kernel=Precomputed()).fit([[1, 0], [0, 1]], ["a", "b"])
    >>> model.predict([[0.1, 0.9]]).tolist()
    ['b']
    """

    _traits = Traits(is_precomputed=True, is_cheap=True)

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedPrecomputed(self, table, options.learned)


class _FittedPrecomputed(FittedPrecomputed, FittedKernel):
    def diagonal(self, packed: MatrixRows) -> np.ndarray:
        if packed.matrix.shape[0] != packed.matrix.shape[1]:
            raise NearkinError(
                "a precomputed matrix lacks each new row's value with itself; transform it first"
            )
        return packed.matrix[packed.rows, packed.rows]
