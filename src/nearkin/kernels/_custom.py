"""Kernels that the user supplies: as a function, or as a matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError
from nearkin.data import Table
from nearkin.distances import GivenMeasure, Packed, PythonMeasure, literal
from nearkin.kernels._kernel import Kernel


class Function(PythonMeasure, Kernel):
    """A Python function of two rows as a kernel. Declare `is_psd=True` if it is positive semi-definite.

    >>> Function(lambda a, b: min(len(a), len(b)), is_psd=True)("cat", "horse")
    3.0
    """

    is_psd = False

    def __init__(self, function: Callable[[Any, Any], float], is_psd: bool = False) -> None:
        self.function = function
        self.is_psd = is_psd


class RowOrMatrixFunction(Function):
    """scikit-learn's SVM passes two sets of rows, and its kernel ridge two rows. A trial tells which fits."""

    def _prepare(self, table: Table) -> None:
        super()._prepare(table)
        # Counts that no product of the two arguments could have by chance.
        counts = (2, 5 if len(table.positions) == 3 else 3)
        sides = [self._pack_columns(table.take(np.zeros(count, dtype=np.int64))) for count in counts]
        try:
            self._takes_matrices = bool(len(table)) and np.shape(self.function(*sides)) == counts
        except Exception:  # a function of two rows may fail in any way here; a real fault shows on real rows
            self._takes_matrices = False

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        if not self._takes_matrices:
            return super()._block(rows, columns)
        values: Any = self.function(rows, columns)
        block = np.array(values.toarray() if sparse.issparse(values) else values, np.float64, order="C")
        if block.shape != (len(rows), len(columns)) or not np.isfinite(block).all():
            raise NearkinError(f"{literal(self.function)} must give a finite number for each pair of rows")
        return block


class Precomputed(GivenMeasure, Kernel):
    """X holds the kernel's values: square for training, and one row of values for each later item."""

    def _diagonal(self, packed: Packed) -> np.ndarray:
        if packed.matrix.shape[0] != packed.matrix.shape[1]:
            raise NearkinError(
                "a precomputed matrix lacks each new row's value with itself; transform it first"
            )
        return packed.matrix[packed.rows, packed.rows]
