"""Kernels that are an inner product of explicit sparse features, such as counts of substrings."""

import numpy as np
from scipy import sparse

from nearkin.data import SparseMatrix, Table
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._sparse_rows import FeatureRows, squared_norms


class FittedFeatures(FittedKernel[FeatureRows]):
    """A subclass builds its vocabulary, sets `_width` to its size, and writes `_count`.

    Its kernel declares `has_vocabulary`. The vocabulary is not `learned`, since it follows from the rows: an
    SVM rebuilds it from its support vectors alone.
    """

    _width: int

    def _count(self, table: Table) -> SparseMatrix:
        """A sparse matrix of each row's features, in which repeated entries add up.

        The first `_width` columns are the vocabulary. Features outside it take any columns after those.
        """
        raise NotImplementedError

    def _pack(self, table: Table) -> FeatureRows:
        matrix = sparse.csr_matrix(self._count(table), dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        squares = squared_norms(matrix)
        matrix.resize(len(table), self._width)
        return FeatureRows(matrix, squares)

    def block(self, rows: FeatureRows, columns: FeatureRows) -> np.ndarray:
        return rows.add_products(columns, np.zeros((len(rows), len(columns))))

    def diagonal(self, packed: FeatureRows) -> np.ndarray:
        return packed.squares.copy()

    def features(self, packed: FeatureRows) -> SparseMatrix:
        return packed.matrix
