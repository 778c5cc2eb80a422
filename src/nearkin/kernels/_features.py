"""Kernels that are an inner product of explicit sparse features, such as counts of substrings."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.data._table import Rows, Table
from nearkin.distances._measure import Packed
from nearkin.kernels._feature_loops import add_products
from nearkin.kernels._kernel import Kernel


def squared_norms(matrix: Any) -> np.ndarray:
    if not sparse.issparse(matrix):
        return np.einsum("ij,ij->i", matrix, matrix)
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return np.bincount(rows, matrix.data**2, matrix.shape[0]).astype(np.float64)


def _arrays(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


class FeatureRows:
    """A float64 CSR matrix of the features seen in training, and each row's full squared norm."""

    def __init__(self, matrix: Any, squares: np.ndarray) -> None:
        self.matrix = matrix
        self.squares = squares

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: Rows) -> "FeatureRows":
        return FeatureRows(self.matrix[rows], self.squares[rows])

    @cached_property
    def _by_feature(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _arrays(self.matrix.tocsc())

    def add_products(self, columns: "FeatureRows", block: np.ndarray) -> np.ndarray:
        """Add the inner products with `columns` to a C-ordered float64 block."""
        add_products(*_arrays(self.matrix), *columns._by_feature, block)
        return block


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
