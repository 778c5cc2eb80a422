"""The one formula behind the vector distances, on dense and on sparse rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.data._table import Rows
from nearkin.distances import _loops, _sparse_loops


class Points:
    """Dense rows. `gaps` marks, as 0 or 1, gaps in columns that had none in training."""

    def __init__(self, values: np.ndarray, gaps: np.ndarray | None = None) -> None:
        self.values = values
        self.gaps = gaps

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> "Points":
        return Points(self.values[rows], None if self.gaps is None else self.gaps[rows])

    @cached_property
    def lanes(self) -> np.ndarray:
        """Column by column, so that one vector instruction serves several rows."""
        return np.ascontiguousarray(self.values.T)


class SparsePoints:
    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: Rows) -> "SparsePoints":
        return SparsePoints(self.matrix[rows])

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
    # Reduced values up to this are rounding noise, and count as zero.
    floor: float = 0.0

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

    def reduced_block(self, rows: Any, columns: Any) -> np.ndarray:
        block = np.empty((len(rows), len(columns)))
        scratch = np.empty(len(self.weights))
        if isinstance(rows, SparsePoints):
            form = (self.weights, bool(self.is_category[0]), self.power, scratch, scratch.copy())
            _sparse_loops.sparse_block(
                rows.by_row, columns.by_row, columns.by_column, form, block, np.empty(len(columns))
            )
            return block
        if columns.gaps is None:
            block[:] = self.initial(rows)[:, None]
        else:
            first = np.zeros((len(rows), columns.gaps.shape[1])) if rows.gaps is None else rows.gaps
            block = self._gap_block(first, columns.gaps)
        _loops.dense_block(
            rows.values, columns.lanes, self.weights, self.is_category, self.power, scratch, block
        )
        return block

    def block(self, rows: Any, columns: Any) -> np.ndarray:
        return self.finish(self.reduced_block(rows, columns))
