"""Rows of numbers, categories and gaps as vectors whose Euclidean distance is the `Mixed` distance.

A category is one axis for each value, of length sqrt(1/2); it is stored as a code, and never spelled out.
A gap among numbers is the column's mean, plus the deviation from `learn_columns` along an axis of its own.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearkin.data import Matrix, RowIndex, SparseMatrix, Table
from nearkin.kernels import _loops
from nearkin.kernels._sparse_rows import FeatureRows, RestRows, squared_norms
from nearkin.measures import Norm, Points, SparsePoints, rest_with
from nearkin.symbolic import Expression, Operand, constant, join, where

GAP = -1

# The rows and the columns of some cells.
Cells = tuple[np.ndarray, ...]
_NO_CELLS: Cells = (np.empty(0, np.int64),) * 2

# Beyond this squared length, |a|^2 + |b|^2 - 2 a.b would lose more than 1e-10, so differences are taken.
_LONGEST_FOR_PRODUCT = 1e6


def scaled_exp(block: np.ndarray, rate: float, variance: float = 1.0) -> np.ndarray:
    """variance * exp(rate * block) in place, for values of zero or less."""
    rows, columns = (np.zeros(size, block.dtype) for size in block.shape)
    _exp_for(block)(block, rows, columns, float(rate), float(variance))
    return block


def _exp_for(block: np.ndarray) -> Callable[..., None]:
    return _loops.exp_single if block.dtype == np.float32 else _loops.exp_double


class Embedded:
    """Each vector is its `dense` part, its `sparse_parts` sparse parts (None for zeros) and its `codes`.

    Equal codes add `matches` to an inner product. `half_squares` is half the squared length without them.
    """

    def __init__(
        self,
        dense: np.ndarray,
        sparse_parts: Sequence[FeatureRows | None],
        codes: np.ndarray,
        matches: np.ndarray,
        half_squares: np.ndarray,
    ) -> None:
        self.dense = dense
        self.sparse_parts = sparse_parts
        self.codes = codes
        self.matches = matches
        self.half_squares = half_squares
        self._transposed_codes: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: RowIndex) -> "Embedded":
        sparse_parts = [None if part is None else part[rows] for part in self.sparse_parts]
        return Embedded(
            self.dense[rows], sparse_parts, self.codes[rows], self.matches, self.half_squares[rows]
        )

    @classmethod
    def joined(cls, parts: Sequence["Embedded"]) -> "Embedded":
        return cls(
            np.hstack([part.dense for part in parts]),
            [piece for part in parts for piece in part.sparse_parts],
            np.hstack([part.codes for part in parts]),
            np.concatenate([part.matches for part in parts]),
            np.sum([part.half_squares for part in parts], axis=0),
        )

    @property
    def allows_single(self) -> bool:
        return not any(self.sparse_parts) and self.codes.max(initial=0) < 1 << 24 and not self._is_long()

    def single(self) -> "Embedded":
        """In float32, for blocks of that type."""
        dense, codes, matches, half_squares = (
            array.astype(np.float32) for array in (self.dense, self.codes, self.matches, self.half_squares)
        )
        return Embedded(dense, self.sparse_parts, codes, matches, half_squares)

    def by_column(self) -> "Embedded":
        """Laid out as the columns of a block, which BLAS would otherwise transpose for every product."""
        return Embedded(
            np.asfortranarray(self.dense), self.sparse_parts, self.codes, self.matches, self.half_squares
        )

    def squares(self) -> np.ndarray:
        return 2 * self.half_squares + self.matches.sum()

    def products(self, columns: "Embedded") -> np.ndarray:
        return self._add_codes(columns, self._number_products(columns, None), 1, 0)

    def exponents(self, columns: "Embedded", out: np.ndarray | None = None) -> np.ndarray:
        """Minus half of each squared distance."""
        block, own, theirs = self._exponent_terms(columns, out)
        block -= own[:, None]
        block -= theirs
        return np.minimum(block, 0, out=block)

    def rbf(self, columns: "Embedded", variance: float, out: np.ndarray | None = None) -> np.ndarray:
        """variance * exp(exponents)."""
        block, own, theirs = self._exponent_terms(columns, out)
        _exp_for(block)(block, own, theirs, 1.0, variance)
        return block

    def laplace(self, columns: "Embedded") -> np.ndarray:
        """exp(-distance)."""
        block, own, theirs = self._exponent_terms(columns, None)
        _loops.exp_of_root(block, own, theirs)
        return block

    def squared_distances(self, columns: "Embedded") -> np.ndarray:
        """From differences, so that the smallest keep their precision too."""
        return self._add_codes(columns, self._summed_differences(columns), 0, 2)

    def _is_long(self) -> bool:
        return bool(self.half_squares.max(initial=0) > _LONGEST_FOR_PRODUCT / 2)

    def _exponent_terms(self, columns: "Embedded", out: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """A block, and what to take from each of its rows and columns."""
        # Only rows that are far from the centre and near each other cancel. Single precision has none such.
        if self.dense.dtype == np.float32 or not (self._is_long() and columns._is_long()):
            return (
                self._add_codes(columns, self._number_products(columns, out), 0, -1),
                self.half_squares,
                columns.half_squares,
            )
        block = np.multiply(self._summed_differences(columns), -0.5, out=out)
        return self._add_codes(columns, block, 0, -1), np.zeros(len(self)), np.zeros(len(columns))

    def _number_products(self, columns: "Embedded", out: np.ndarray | None) -> np.ndarray:
        block = np.dot(self.dense, columns.dense.T, out=out)
        for ours, theirs in zip(self.sparse_parts, columns.sparse_parts):
            if ours is not None and theirs is not None:
                ours, theirs = ours.beside(theirs)
                ours.add_products(theirs, block)
        return block

    def _summed_differences(self, columns: "Embedded") -> np.ndarray:
        def squared(width: int) -> Norm:
            return Norm(2.0, np.ones(width), np.zeros(width, dtype=bool))

        block = squared(self.dense.shape[1]).reduced_block(Points(self.dense), Points(columns.dense))
        for ours, theirs in zip(self.sparse_parts, columns.sparse_parts):
            if ours is not None and theirs is not None:
                ours, theirs = ours.beside(theirs)
                sides = SparsePoints(ours.matrix), SparsePoints(theirs.matrix)
                block += squared(ours.matrix.shape[1]).reduced_block(*sides)
            elif ours is not None:
                block += ours.squares[:, None]
            elif theirs is not None:
                block += theirs.squares
        return block

    def _add_codes(self, columns: "Embedded", block: np.ndarray, alike: int, unlike: int) -> np.ndarray:
        """Add these multiples of `matches` for equal and for different categories."""
        if len(self.matches):
            if columns._transposed_codes is None:
                columns._transposed_codes = columns.codes.T.copy()
            _loops.add_by_match(
                block, self.codes, columns._transposed_codes, alike * self.matches, unlike * self.matches
            )
        return block


class SymbolicEmbedded(NamedTuple):
    """One vector of `Embedded`. `beyond` is its squared length along axes on which no training row lies."""

    axes: Expression
    codes: Expression
    beyond: Operand = 0.0

    def products(self, rows: Embedded) -> Expression:
        return self._add_codes(rows, self.axes @ _training_axes(rows).T, 1, 0)

    def squared_distances(self, rows: Embedded) -> Expression:
        axes = _training_axes(rows)
        if rows._is_long():
            squares = sum((own - column).square() for own, column in zip(self.axes.columns, axes.T))
        else:
            squares = self.axes @ (-2 * axes.T) + self.axes.square().sum() + 2 * rows.half_squares
        return self._add_codes(rows, constant(squares) + self.beyond, 0, 2).at_least(0)

    def _add_codes(self, rows: Embedded, values: Expression, alike: int, unlike: int) -> Expression:
        for own, column, match in zip(self.codes.columns, rows.codes.T, rows.matches):
            values += where(own.equals(column), alike * match, unlike * match)
        return values


def _training_axes(rows: Embedded) -> Any:
    numbers = rows.sparse_parts[0] if rows.sparse_parts else None
    return rows.dense if numbers is None else np.hstack([numbers.matrix.toarray(), rows.dense])


class Embedding:
    """Multiplies each column by its `factors`, or `rest_factor`. `learned` is from `learn_columns`."""

    def __init__(
        self,
        table: Table,
        learned: Mapping[str, np.ndarray],
        factors: np.ndarray,
        is_sparse: bool,
        rest_factor: float = 1.0,
    ) -> None:
        mean, deviation, filled = (
            np.asarray(learned[name], dtype=np.float64) for name in ("mean", "deviation", "filled")
        )
        is_aligned = mean.shape == deviation.shape == filled.shape == table.flat.shape
        if not (is_aligned and np.isfinite([mean, deviation, filled]).all()):
            raise ValueError("the kernel's fitted values do not fit its columns")
        self.learned, self.is_sparse, self.rest_factor = learned, is_sparse, rest_factor
        self.numbers, self.categories = (~table.is_category).nonzero()[0], table.is_category.nonzero()[0]
        self.mean, self.deviation = mean[self.numbers], deviation[self.numbers]
        # A column that was empty in training says nothing about any training row.
        self.factors = np.where(filled == 0, 0, factors)[self.numbers]
        self.had_gaps = filled < 1
        self.flagged = self.had_gaps[self.numbers].nonzero()[0]
        self.matches = factors[self.categories] ** 2 / 2
        # A sparse column whose mean exceeds its deviation is over half full, so shifting it costs little.
        self.centre = np.where(np.abs(self.mean) > self.deviation, self.mean, 0) if is_sparse else self.mean

    def apply(self, table: Table, centred: bool) -> Embedded:
        values = table.values[:, self.numbers] if len(self.categories) else table.values
        centre = self.centre if centred else np.zeros(len(self.centre))
        sparse_parts: list[FeatureRows | None] = [None, None, None]
        if (rest := rest_with(table, 0.0)) is not None:
            rest = rest * self.rest_factor
            sparse_parts[2] = RestRows(rest, squared_norms(rest))
        if self.is_sparse:
            matrix, gaps = self._sparse_numbers(values, centre)
            dense, sparse_parts[0] = np.empty((len(table), 0)), FeatureRows(matrix, squared_norms(matrix))
        else:
            dense, gaps = self._dense_numbers(values.toarray() if table.is_sparse else values, centre)
        if len(self.flagged) or len(gaps[0]):
            heights = (self.deviation * self.factors)[gaps[1]]
            marks = sparse.csr_matrix((heights, gaps), shape=values.shape)
            dense = np.hstack([dense, marks[:, self.flagged].toarray()])
            marks.data[np.isin(marks.indices, self.flagged)] = 0
            marks.eliminate_zeros()
            sparse_parts[1] = FeatureRows(marks, squared_norms(marks)) if marks.nnz else None
        codes = np.empty((len(dense), 0))
        if len(self.categories):
            codes = table.dense()[:, self.categories]
            codes = np.ascontiguousarray(np.where(np.isnan(codes), GAP, codes))
        squares = squared_norms(dense) + sum(part.squares for part in sparse_parts if part is not None)
        return Embedded(np.ascontiguousarray(dense), sparse_parts, codes, self.matches, squares / 2)

    def symbolic(self, cells: Expression, centred: bool) -> SymbolicEmbedded:
        numbers = cells[self.numbers]
        axes = (numbers.filled(self.mean) - self.centre * centred) * self.factors
        marks = numbers.is_gap().as_number() * (self.deviation * self.factors)
        beyond = marks[~self.had_gaps[self.numbers]].square().sum()
        return SymbolicEmbedded(join([axes, marks[self.flagged]]), cells[self.categories].filled(GAP), beyond)

    def _dense_numbers(self, values: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, Cells]:
        dense = values - centre
        gaps = _NO_CELLS
        if math.isnan(dense.min(initial=0)):
            gaps = np.nonzero(np.isnan(dense))
            dense[gaps] = (self.mean - centre)[gaps[1]]
        dense *= self.factors
        return dense, gaps

    def _sparse_numbers(self, values: Matrix, centre: np.ndarray) -> tuple[SparseMatrix, Cells]:
        matrix = sparse.csr_matrix(values, copy=True)
        entries = np.flatnonzero(np.isnan(matrix.data))
        gaps = np.searchsorted(matrix.indptr, entries, side="right") - 1, matrix.indices[entries]
        matrix.data[entries] = self.mean[gaps[1]]
        if centre.any():
            matrix = matrix - sparse.csr_matrix(centre)[np.zeros(matrix.shape[0], np.intp)]
            matrix.sort_indices()
        if (self.factors != 1).any():
            matrix.data *= self.factors[matrix.indices]
        return matrix, gaps
