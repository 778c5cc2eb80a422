"""The matrix that the solvers see: every column centred and of unit spread.

The penalty is rescaled to match, so this changes how fast a solver converges and not what it converges to.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import checkpoint
from nearkin.linear._matrix_loops import add_sparse_gram, compress_rows
from nearkin.linear._terms import Training

# Above this many columns, no solver holds a matrix of columns by columns for sparse rows.
WIDEST_GRAM = 3_000
_FEWEST_SPARSE_CELLS = 20_000
_MOST_SPARSE_FILL = 0.2
_CELLS_IN_CACHE = 100_000


@dataclass(frozen=True, eq=False)
class Standardized:
    """Column j is (term `kept[j]` - mean[j]) / spread[j]. Without an intercept, the mean counts as zero.

    Constant terms, and reference categories in unpenalised fits, are not kept: their coefficients are zero.
    The penalty falls on each standardised coefficient times its `price`.
    """

    training: Training
    intercept: bool
    kept: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    price: np.ndarray

    @classmethod
    def of(cls, training: Training, intercept: bool, penalised: bool) -> "Standardized":
        terms = training.terms
        mean = terms.mean if intercept else np.zeros(terms.width)
        spread = terms.deviation if intercept else np.hypot(terms.mean, terms.deviation)
        free = spread > 0
        free[[] if penalised else terms.references(intercept)] = False
        kept = np.flatnonzero(free)
        # Beyond these bounds a term is as good as free or as good as left out, and squares would overflow.
        price = np.clip(training.unit[kept] / spread[kept], 1e-100, 1e100)
        return cls(training, intercept, kept, mean[kept], spread[kept], price)

    @property
    def width(self) -> int:
        return len(self.kept)

    @cached_property
    def total_weight(self) -> float:
        return float(self.training.weights.sum())

    @cached_property
    def shares(self) -> np.ndarray:
        return self.training.weights / self.total_weight

    def values(self, *, ones: bool = False, compress: bool = False) -> tuple[Any, np.ndarray]:
        """A new matrix, and the means that remain in it because taking them out would fill sparse columns.

        `ones` adds a last column of ones; `compress` lets a dense matrix that is mostly zeros become sparse.
        """
        matrix = self.training.matrix
        cells = matrix.shape[0] * matrix.shape[1]
        if sparse.issparse(matrix):
            if cells < _FEWEST_SPARSE_CELLS or matrix.nnz > cells / 2:
                matrix = matrix.toarray()
        elif compress and cells >= _FEWEST_SPARSE_CELLS:
            matrix = _compressed(matrix)
        if self.width < matrix.shape[1]:
            matrix = matrix[:, self.kept] if sparse.issparse(matrix) else matrix.take(self.kept, axis=1)
        if sparse.issparse(matrix):
            return self._sparse_values(matrix, ones)
        values = np.empty((len(matrix), self.width + ones))
        values[:, self.width :] = 1
        inverse = 1 / self.spread
        for rows in stretches(*values.shape):
            np.multiply(matrix[rows] - self.mean, inverse, out=values[rows, : self.width])
        return values, np.zeros(self.width)

    def _sparse_values(self, matrix: Any, ones: bool) -> tuple[Any, np.ndarray]:
        # Such columns are nearly full already, and their mean would swamp their digits.
        shift = np.where(np.abs(self.mean) > 4 * self.spread, self.mean, 0)
        column = sparse.csr_matrix(np.ones((matrix.shape[0], 1)))
        if shift.any():
            matrix = matrix - column @ sparse.csr_matrix(shift)
        data = matrix.data / self.spread[matrix.indices]
        values = sparse.csr_matrix((data, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
        return sparse.hstack([values, column], "csr") if ones else values, (self.mean - shift) / self.spread

    def coefficients(self, level: Any, slopes: np.ndarray) -> np.ndarray:
        """The intercept and then all terms, from the score at the mean and (kept, models) slopes."""
        coefficients = np.zeros((1 + self.training.terms.width, slopes.shape[1]))
        coefficients[1 + self.kept] = slopes = slopes / self.spread[:, None]
        coefficients[0] = level - self.mean @ slopes
        return coefficients


class Centred:
    """Z, the standardised matrix with each row times the root of its share: its columns have length one.

    Sparse rows stay sparse, as Z = values - outer(root, remainder).
    """

    def __init__(self, columns: Standardized) -> None:
        self.values, self.remainder = columns.values()
        self.root = np.sqrt(columns.shares)
        self.shape: tuple[int, int] = self.values.shape
        self.is_sparse = sparse.issparse(self.values)
        # How far rounding in the user's own numbers can move each column.
        self.noise = np.finfo(float).eps * (1 + np.abs(columns.mean) / columns.spread)
        if self.is_sparse:
            self.values.data *= np.repeat(self.root, np.diff(self.values.indptr))
        else:
            self.values *= self.root[:, None]
        if columns.intercept and not self.is_sparse and self.noise.max(initial=0) > 1e-13:
            self.values -= np.outer(self.root, self.root @ self.values)  # what rounding left of a large mean

    def dot(self, slopes: np.ndarray) -> np.ndarray:
        product = self.values @ slopes
        return product - np.multiply.outer(self.root, self.remainder @ slopes) if self.is_sparse else product

    def transposed_dot(self, rows: np.ndarray) -> np.ndarray:
        product = self.values.T @ rows
        return product - np.multiply.outer(self.remainder, self.root @ rows) if self.is_sparse else product

    def dense(self, rows: slice = slice(None)) -> np.ndarray:
        if self.is_sparse:
            return self.values[rows].toarray() - np.outer(self.root[rows], self.remainder)
        return self.values[rows]

    @cached_property
    def gram(self) -> np.ndarray:
        """Z'Z."""
        if self.is_sparse:
            return gram(self.values, np.ones(self.shape[0])) - np.outer(self.remainder, self.remainder)
        return self.values.T @ self.values

    def kernel(self, unit: np.ndarray) -> np.ndarray:
        """AA', where A is Z with each column times its unit."""
        if not self.is_sparse:
            scaled = self.values * unit
            return scaled @ scaled.T
        scaled, mean = self.values @ sparse.diags(unit), self.remainder * unit
        overlap = np.outer(scaled @ mean - self.root * (mean @ mean) / 2, self.root)
        return (scaled @ scaled.T).toarray() - overlap - overlap.T


def stretches(rows: int, width: int, fewest: int = 1) -> Iterator[slice]:
    """Runs of rows that stay in the cache."""
    length = max(fewest, _CELLS_IN_CACHE // max(width, 1))
    for start in range(0, rows, length):
        checkpoint()
        yield slice(start, start + length)


def gram(matrix: Any, weights: np.ndarray) -> np.ndarray:
    """X' diag(weights) X, at the matrix's own precision. Rows without weight cost nothing."""
    rows, width = matrix.shape
    total = np.zeros((width, width))
    if sparse.issparse(matrix):
        starts, columns = index_arrays(matrix)
        weights = np.ascontiguousarray(weights)
        for part in stretches(rows, (matrix.nnz // rows) ** 2 // 1000):
            add_sparse_gram(starts[part.start :], columns, matrix.data, weights[part], total)
        return total + total.T - np.diag(total.diagonal())
    used = np.flatnonzero(weights != 0)
    roots = np.sqrt(weights[used]).astype(matrix.dtype)[:, None]
    for part in stretches(len(used), width, 1024):
        block = (matrix[part] if len(used) == rows else matrix.take(used[part], axis=0)) * roots[part]
        total += block.T @ block
    return total


def index_arrays(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """A compressed matrix's starts and indices, in the one pair of types that compiled code takes."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False).view(np.uint32)


def _compressed(values: np.ndarray) -> Any:
    """CSR if that is much smaller."""
    room = int(_MOST_SPARSE_FILL * values.size) + values.shape[1]
    starts, columns, data = np.zeros(len(values) + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    count = compress_rows(values, starts, columns, data)
    return values if count < 0 else sparse.csr_matrix((data[:count], columns[:count], starts), values.shape)
