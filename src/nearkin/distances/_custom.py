"""Distances that the user supplies: as a function, or as a matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, checkpoint, quoted
from nearkin.data import Kind, Rows, Table
from nearkin.distances._distance import Distance
from nearkin.distances._measure import Measure, Packed, literal


class PythonMeasure(Measure):
    """Calls `function(a, b)` for each pair.

    It gets rows as 1-D arrays (of objects, with None for a gap, unless all columns are numbers), or the
    items themselves if there is one column and it holds text or other objects.
    """

    function: Callable[[Any, Any], float]

    @property
    def _calls_python(self) -> bool:
        return True

    def _reads(self, table: Table) -> np.ndarray:
        identifiers = [position for position in table.items if table.schema.kind(position) is Kind.IDENTIFIER]
        return (
            np.setdiff1d(table.positions, identifiers)
            if len(table.positions) > len(identifiers)
            else table.positions
        )

    def _pack_columns(self, table: Table) -> Packed:
        positions = table.positions.tolist()
        if all(table.schema.kind(position) is Kind.NUMBER for position in positions):
            rows = table.dense()[:, np.searchsorted(table.flat, self._order)]
        elif len(positions) == 1 and table.items:
            return table.cells(positions[0])
        else:
            rows = np.column_stack([table.cells(position) for position in self._order])
        rows.flags.writeable = False
        return rows

    def _prepare(self, table: Table) -> None:
        if not callable(self.function):
            raise NearkinError(f"Function needs a function of two rows, not {self.function!r}")
        self._order = [p for p in table.listed if p in table.positions] or table.positions.tolist()

    def _value(self, a: Any, b: Any) -> float:
        value = self.function(a, b)
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = np.nan
        if not self._allows(number):
            raise NearkinError(
                f"{literal(self.function)} gave {quoted(value)} for {quoted(a)} and {quoted(b)}; {self._rule}"
            )
        return number

    _rule = "it must give a finite number"

    def _allows(self, value: float) -> bool:
        return -np.inf < value < np.inf

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block, others = np.empty((len(rows), len(columns))), list(columns)
        for i, row in enumerate(rows):
            checkpoint()
            block[i] = [self._value(row, other) for other in others]
        return block


class Function(PythonMeasure, Distance):
    """A Python function of two rows as a distance. Declare `is_metric=True` if it is one.

    >>> Function(lambda a, b: abs(len(a) - len(b)), is_metric=True)("cat", "horse")
    2.0
    """

    is_metric = False
    _rule = "a distance must be a number, zero or more"

    def __init__(self, function: Callable[[Any, Any], float], is_metric: bool = False) -> None:
        self.function = function
        self.is_metric = is_metric

    def _allows(self, value: float) -> bool:
        return value >= -1e-9  # 1 - cos can round to just below zero

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return np.maximum(super()._block(rows, columns), 0)


class MatrixRows:
    """Some rows of a matrix whose columns are the training rows."""

    def __init__(self, matrix: np.ndarray, rows: np.ndarray) -> None:
        self.matrix = matrix
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Rows) -> "MatrixRows":
        return MatrixRows(self.matrix, self.rows[rows])


class GivenMeasure(Measure):
    """X holds the values already: a column for each training row, in their order."""

    def _prepare(self, table: Table) -> None:
        self._pack_columns(table)
        rows, width = table.values.shape
        if rows != width:
            raise NearkinError(f"a precomputed training matrix must be square, not {rows} x {width}")

    def _take_training(self, table: Table, rows: np.ndarray) -> Table:
        self._prepare(table)
        return table.take(rows).select(table.flat[rows])

    def _pack_columns(self, table: Table) -> Packed:
        if table.is_sparse or table.is_category.any() or np.isnan(table.values).any():
            raise NearkinError("a precomputed matrix must be dense numbers without gaps (NaN), not sparse")
        return MatrixRows(table.values, np.arange(len(table)))

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return rows.matrix[np.ix_(rows.rows, columns.rows)]


class Precomputed(GivenMeasure, Distance):
    """X holds the distances: square for training, and one row of distances for each later query."""

    def _pack_columns(self, table: Table) -> Packed:
        packed = super()._pack_columns(table)
        if cell := table.first_cell(lambda values: values < 0):
            raise NearkinError(f"Negative values in data: {cell} of the precomputed distances is below zero")
        return packed
