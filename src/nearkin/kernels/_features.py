"""Kernels that are an inner product of explicit sparse features, such as counts of substrings."""

from typing import Any

import numpy as np
from scipy import sparse

from nearkin.data import Table
from nearkin.distances import Packed
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._sparse_rows import FeatureRows, squared_norms


class FeatureKernel(Kernel):
    """A subclass builds its vocabulary in `_prepare`, sets `_width` to its size there, and writes `_count`.

    The vocabulary follows from the rows, so it does not belong in `_learn`: an SVM rebuilds it from its
    support vectors alone.
    """

    _has_vocabulary = True
    _width: int

    @property
    def is_psd(self) -> bool:
        return True

    def _count(self, table: Table) -> Any:
        """A sparse matrix of each row's features, in which repeated entries add up.

        The first `_width` columns are the vocabulary. Features outside it take any columns after those.
        """
        raise NotImplementedError

    def _pack_columns(self, table: Table) -> Packed:
        matrix = sparse.csr_matrix(self._count(table), dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        squares = squared_norms(matrix)
        matrix.resize(len(table), self._width)
        return FeatureRows(matrix, squares)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return rows.add_products(columns, np.zeros((len(rows), len(columns))))

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return packed.squares.copy()

    def _features(self, packed: Packed) -> Any:
        return packed.matrix
