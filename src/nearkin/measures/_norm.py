"""The one formula behind the vector distances, on dense and on sparse rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearkin._runtime import cached_property
from nearkin.data import RowIndex, SparseMatrix, drop_unused_columns
from nearkin.measures import _loops, _sparse_loops
from nearkin.symbolic import Expression, Operand, constant, where

_TILE = 64


class Points:
    """Dense rows. `gaps` marks, as 0 or 1, gaps in columns that had none in training.

    `rest`, here and in `SparsePoints`, is that of a compact table.
    """

    def __init__(
        self, values: np.ndarray, gaps: np.ndarray | None = None, rest: SparseMatrix | None = None
    ) -> None:
        self.values = values
        self.gaps = gaps
        self.rest = rest

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: RowIndex) -> "Points":
        gaps = None if self.gaps is None else self.gaps[rows]
        return Points(self.values[rows], gaps, None if self.rest is None else self.rest[rows])

    @cached_property
    def transposed(self) -> np.ndarray:
        """Column by column, so that one vector instruction serves several rows."""
        return np.ascontiguousarray(self.values.T)


class SparsePoints:
    def __init__(self, matrix: SparseMatrix, rest: SparseMatrix | None = None) -> None:
        self.matrix = matrix
        self.rest = rest

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: RowIndex) -> "SparsePoints":
        return SparsePoints(self.matrix[rows], None if self.rest is None else self.rest[rows])

    @cached_property
    def by_row(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.matrix.indptr.astype(np.int64), self.matrix.indices.astype(np.int64), self.matrix.data

    @cached_property
    def by_column(self) -> tuple[np.ndarray, ...]:
        """The columns in use, where each starts, and their rows and values. No room for unused columns."""
        starts, columns, values = self.by_row
        order = np.argsort(columns, kind="stable")
        used, first = np.unique(columns[order], return_index=True)
        rows = np.repeat(np.arange(len(self)), np.diff(starts))
        return used, np.append(first, len(order)), rows[order], values[order]

    def dense_tiles(
        self, other: "SparsePoints"
    ) -> Iterator[tuple[tuple[slice, slice], np.ndarray, np.ndarray, np.ndarray]]:
        """For each tile of a block: its place, the columns that it uses, and both sides' rows in those."""
        for top in range(0, len(self), _TILE):
            ours = self.matrix[top : top + _TILE]
            for left in range(0, len(other), _TILE):
                used, first, second = drop_unused_columns(ours, other.matrix[left : left + _TILE])
                yield np.s_[top : top + _TILE, left : left + _TILE], used, first.toarray(), second.toarray()


AnyPoints = Points | SparsePoints


@dataclass(frozen=True, eq=False)
class Norm:
    """factor * root(sum_j weights_j * t_j ** power), with t_j = |a_j - b_j|, or 0 or 1 for a category.

    Searches rank by the *reduced* value, before root and factor. An infinite power takes the largest
    weights_j * t_j. Powers other than 1 and 2 would overflow, so their reduced value has its root already.
    """

    power: float
    weights: np.ndarray
    is_category: np.ndarray
    takes_root: bool = False
    factor: float = 1.0
    # What a mark in `Points.gaps` adds, for each column, when only one of the two rows has it.
    gap_costs: np.ndarray | None = None
    # The columns whose flags for missing values are packed after the columns themselves.
    flagged: tuple[int, ...] = ()
    # Reduced values up to this are rounding noise, and count as zero.
    floor: float = 0.0
    # The weight of each column of the rows' `rest`, and whether those are compared as categories.
    rest_weight: float = 1.0
    is_rest_category: bool = False

    def finish(self, reduced: np.ndarray) -> np.ndarray:
        """Reduced values to distances, in place."""
        if self.floor:
            reduced[reduced <= self.floor] = 0
        if self.takes_root:
            np.sqrt(reduced, out=reduced)
        if self.factor != 1:
            reduced *= self.factor
        return reduced

    def reduce(self, distance: float) -> float:
        unscaled = distance / self.factor
        return unscaled * unscaled if self.takes_root else unscaled

    def initial(self, points: Points) -> np.ndarray:
        """What each row's `gaps` add to its reduced distance from any training row."""
        if points.gaps is None:
            return np.zeros(len(points))
        return self._gap_block(points.gaps, np.zeros_like(points.gaps[:1]))[:, 0].copy()

    def _gap_block(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        assert self.gap_costs is not None
        mismatches = Norm(1.0, self.gap_costs, np.ones(len(self.gap_costs), dtype=bool))
        return mismatches.reduced_block(Points(first), Points(second))

    def reduced_block(self, rows: AnyPoints, columns: AnyPoints) -> np.ndarray:
        block = self._listed_block(rows, columns)
        if rows.rest is None and columns.rest is None:
            return block
        rest = self._rest_block(rows.rest, columns.rest)
        if self.power in (1, 2):
            return np.add(block, rest, out=block)
        largest = np.maximum(block, rest)
        if self.power == np.inf:
            return largest
        ratio = np.minimum(block, rest) / np.where(largest > 0, largest, 1)
        return largest * (1 + ratio**self.power) ** (1 / self.power)

    def _rest_block(self, *rests: SparseMatrix | None) -> np.ndarray:
        """One row of zeros stands for a side without entries."""
        used, *sides = drop_unused_columns(*(sparse.csr_matrix((1, 1)) if r is None else r for r in rests))
        weights, is_category = np.full(len(used), self.rest_weight), np.full(len(used), self.is_rest_category)
        return replace(self, weights=weights, is_category=is_category)._listed_block(
            *map(SparsePoints, sides)
        )

    def _listed_block(self, rows: AnyPoints, columns: AnyPoints) -> np.ndarray:
        block = np.empty((len(rows), len(columns)))
        scratch = np.empty(len(self.weights))
        if isinstance(rows, SparsePoints):
            assert isinstance(columns, SparsePoints)
            form = (self.weights, bool(self.is_category[0]), self.power, scratch, scratch.copy())
            _sparse_loops.sparse_block(
                rows.by_row, columns.by_row, columns.by_column, form, block, np.empty(len(columns))
            )
            return block
        assert isinstance(columns, Points)
        if columns.gaps is None:
            block[:] = self.initial(rows)[:, None]
        else:
            first = np.zeros((len(rows), columns.gaps.shape[1])) if rows.gaps is None else rows.gaps
            block = self._gap_block(first, columns.gaps)
        _loops.dense_block(
            rows.values, columns.transposed, self.weights, self.is_category, self.power, scratch, block
        )
        return block

    def symbolic(self, values: Expression, points: Points, initial: Operand = 0.0) -> Expression:
        """For the power 2. The terms are added in the order in which `dense_block` adds them."""
        reduced = constant(initial) + np.zeros(len(points))
        for value, column, weight, is_category in zip(
            values.columns, points.transposed, self.weights, self.is_category
        ):
            if weight and is_category:
                reduced += where(value.equals(column), 0, weight)
            elif weight:
                reduced += (value - column).square() if weight == 1 else weight * (value - column).square()
        reduced = where(reduced <= self.floor, 0, reduced) if self.floor else reduced
        return (reduced.sqrt() if self.takes_root else reduced) * self.factor

    def block(self, rows: AnyPoints, columns: AnyPoints) -> np.ndarray:
        return self.finish(self.reduced_block(rows, columns))
