"""Sparse rows and their inner products."""

import numpy as np
from scipy import sparse

from nearkin._runtime import cached_property
from nearkin.data import Matrix, RowIndex, SparseMatrix, drop_unused_columns
from nearkin.kernels._feature_loops import add_products


def squared_norms(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    # All of a row's squares stand in one column, where a product adds them up.
    stacked = matrix.data**2, np.zeros_like(matrix.indices), matrix.indptr
    return sparse.csr_matrix(stacked, shape=(matrix.shape[0], 1)) @ np.ones(1)


def _arrays(matrix: SparseMatrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


class FeatureRows:
    """A float64 CSR matrix of the features seen in training, and each row's full squared norm."""

    def __init__(self, matrix: SparseMatrix, squares: np.ndarray) -> None:
        self.matrix = matrix
        self.squares = squares

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: RowIndex) -> "FeatureRows":
        return type(self)(self.matrix[rows], self.squares[rows])

    def beside(self, other: "FeatureRows") -> tuple["FeatureRows", "FeatureRows"]:
        """The two sides of a block, ready to be compared."""
        return self, other

    @cached_property
    def _by_feature(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _arrays(self.matrix.tocsc())

    def add_products(self, columns: "FeatureRows", block: np.ndarray) -> np.ndarray:
        """Add the inner products with `columns` to a C-ordered float64 block."""
        add_products(*_arrays(self.matrix), *columns._by_feature, block)
        return block


class RestRows(FeatureRows):
    """The rest of a compact table's rows, which is far too wide to index by feature."""

    def beside(self, other: FeatureRows) -> tuple[FeatureRows, FeatureRows]:
        _, ours, theirs = drop_unused_columns(self.matrix, other.matrix)
        return FeatureRows(ours, self.squares), FeatureRows(theirs, other.squares)
