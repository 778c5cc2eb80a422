"""The matrix that the solvers see: every column centred and of unit spread.

The penalty is rescaled to match, so this changes how fast a solver converges and not what it converges to.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from nearkin._runtime import cached_property, checkpoint
from nearkin.data import Matrix, SparseMatrix, Table, is_sparse
from nearkin.linear._matrix_loops import add_sparse_gram, compress_rows
from nearkin.linear._terms import TermOptions, Terms, learn_terms

# Above this many columns, no solver holds a matrix of columns by columns for sparse rows.
MAX_GRAM_SIZE = 3_000
_MIN_SPARSE_CELLS = 20_000
_MAX_SPARSE_FILL = 0.2
_CELLS_IN_CACHE = 100_000


@dataclass(frozen=True, eq=False)
class StandardisedTerms:
    """Column j is (term `kept[j]` - mean[j]) / spread[j]. Without an intercept, the mean counts as zero.

    Constant terms, and reference categories in unpenalised fits, are not kept: their coefficients are zero.
    The penalty falls on each standardised coefficient times its `penalty_factor`.
    """

    terms: Terms
    # The terms' values and the weights, in the training rows that have any weight.
    matrix: Matrix
    weights: np.ndarray
    intercept: bool
    kept: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    penalty_factor: np.ndarray

    @classmethod
    def learn(cls, table: Table, weights: np.ndarray, options: TermOptions) -> Self:
        terms, matrix, unit = learn_terms(table, weights, options)
        weights, intercept = weights[weights > 0], options.intercept
        mean = terms.mean if intercept else np.zeros(terms.width)
        spread = terms.deviation if intercept else np.hypot(terms.mean, terms.deviation)
        free = spread > 0
        free[[] if options.penalised else terms.references(intercept)] = False
        kept = free.nonzero()[0]
        # Beyond these bounds a term is as good as free or as good as left out, and squares would overflow.
        penalty_factor = np.minimum(np.maximum(unit[kept] / spread[kept], 1e-100), 1e100)
        return cls(terms, matrix, weights, intercept, kept, mean[kept], spread[kept], penalty_factor)

    @property
    def width(self) -> int:
        return len(self.kept)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def shares(self) -> np.ndarray:
        return self.weights / self.total_weight

    def values(self, *, ones: bool = False, compress: bool = False) -> tuple[Matrix, np.ndarray]:
        """A new matrix, and the means that remain in it because taking them out would fill sparse columns.

        `ones` adds a last column of ones; `compress` lets a dense matrix that is mostly zeros become sparse.
        """
        matrix = self.matrix
        cells = matrix.shape[0] * matrix.shape[1]
        if is_sparse(matrix):
            if cells < _MIN_SPARSE_CELLS or matrix.nnz > cells / 2:
                matrix = matrix.toarray()
        elif compress and cells >= _MIN_SPARSE_CELLS:
            matrix = _compressed(matrix)
        if self.width < matrix.shape[1]:
            matrix = matrix[:, self.kept] if is_sparse(matrix) else matrix.take(self.kept, axis=1)
        if is_sparse(matrix):
            return self._sparse_values(matrix, ones)
        values = np.empty((len(matrix), self.width + ones))
        values[:, self.width :] = 1
        inverse = 1 / self.spread
        for rows in row_chunks(*values.shape):
            np.multiply(matrix[rows] - self.mean, inverse, out=values[rows, : self.width])
        return values, np.zeros(self.width)

    def _sparse_values(self, matrix: SparseMatrix, ones: bool) -> tuple[Matrix, np.ndarray]:
        # Such columns are nearly full already, and their mean would swamp their digits.
        shift = np.where(np.abs(self.mean) > 4 * self.spread, self.mean, 0)
        column = sparse.csr_matrix(np.ones((matrix.shape[0], 1)))
        if shift.any():
            matrix = matrix - column @ sparse.csr_matrix(shift)
        data = matrix.data / self.spread[matrix.indices]
        values = sparse.csr_matrix((data, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
        return sparse.hstack([values, column], "csr") if ones else values, (self.mean - shift) / self.spread

    def coefficients(self, at_mean: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The intercept and then all terms, from the score at the mean and (kept, models) slopes."""
        coefficients = np.zeros((1 + self.terms.width, slopes.shape[1]))
        coefficients[1 + self.kept] = slopes = slopes / self.spread[:, None]
        coefficients[0] = at_mean - self.mean @ slopes
        return coefficients


class CentredMatrix:
    """Z, the standardised matrix with each row times the root of its share: its columns have length one.

    Sparse rows stay sparse, as Z = values - outer(root, remainder).
    """

    def __init__(self, columns: StandardisedTerms) -> None:
        self.values, self.remainder = columns.values()
        self.root = np.sqrt(columns.shares)
        self.shape = self.values.shape
        self.is_sparse = sparse.issparse(self.values)
        # How far rounding in the user's own numbers can move each column.
        self.noise = np.finfo(float).eps * (1 + np.abs(columns.mean) / columns.spread)
        if is_sparse(self.values):
            self.values.data *= np.repeat(self.root, np.diff(self.values.indptr))
        else:
            self.values *= self.root[:, None]
            if columns.intercept and self.noise.max(initial=0) > 1e-13:
                self.values -= np.outer(self.root, self.root @ self.values)  # the rounding of a large mean

    def dot(self, slopes: np.ndarray) -> np.ndarray:
        product = self.values @ slopes
        return product - np.multiply.outer(self.root, self.remainder @ slopes) if self.is_sparse else product

    def transposed_dot(self, rows: np.ndarray) -> np.ndarray:
        product = self.values.T @ rows
        return product - np.multiply.outer(self.remainder, self.root @ rows) if self.is_sparse else product

    def dense(self, rows: slice = slice(None)) -> np.ndarray:
        if is_sparse(self.values):
            return self.values[rows].toarray() - np.outer(self.root[rows], self.remainder)
        return self.values[rows]

    @cached_property
    def gram(self) -> np.ndarray:
        """Z'Z."""
        if is_sparse(self.values):
            return gram(self.values, np.ones(self.shape[0])) - np.outer(self.remainder, self.remainder)
        return self.values.T @ self.values

    def kernel(self, unit: np.ndarray) -> np.ndarray:
        """AA', where A is Z with each column times its unit."""
        if not is_sparse(self.values):
            scaled = self.values * unit
            return scaled @ scaled.T
        scaled, mean = self.values @ sparse.diags(unit), self.remainder * unit
        overlap = np.outer(scaled @ mean - self.root * (mean @ mean) / 2, self.root)
        return (scaled @ scaled.T).toarray() - overlap - overlap.T


def row_chunks(rows: int, width: int, at_least: int = 1) -> Iterator[slice]:
    """Ranges of rows that stay in the cache."""
    length = max(at_least, _CELLS_IN_CACHE // max(width, 1))
    for start in range(0, rows, length):
        checkpoint()
        yield slice(start, start + length)


def gram(matrix: Matrix, weights: np.ndarray) -> np.ndarray:
    """X' diag(weights) X, at the matrix's own precision. Rows without weight cost nothing."""
    rows, width = matrix.shape
    total = np.zeros((width, width))
    if is_sparse(matrix):
        starts, columns = index_arrays(matrix)
        weights = np.ascontiguousarray(weights)
        for part in row_chunks(rows, (matrix.nnz // rows) ** 2 // 1000):
            add_sparse_gram(starts[part.start :], columns, matrix.data, weights[part], total)
        return total + total.T - np.diag(total.diagonal())
    used = np.flatnonzero(weights != 0)
    roots = np.sqrt(weights[used]).astype(matrix.dtype)[:, None]
    for part in row_chunks(len(used), width, 1024):
        block = (matrix[part] if len(used) == rows else matrix.take(used[part], axis=0)) * roots[part]
        total += block.T @ block
    return total


def index_arrays(matrix: SparseMatrix) -> tuple[np.ndarray, np.ndarray]:
    """A compressed matrix's starts and indices, in the one pair of types that compiled code takes."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False).view(np.uint32)


def _compressed(values: np.ndarray) -> Matrix:
    """CSR if that is much smaller."""
    room = int(_MAX_SPARSE_FILL * values.size) + values.shape[1]
    starts, columns, data = np.zeros(len(values) + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    count = compress_rows(values, starts, columns, data)
    return values if count < 0 else sparse.csr_matrix((data[:count], columns[:count], starts), values.shape)
