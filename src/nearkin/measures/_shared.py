"""Compare each pair of items once for all folds of a nested cross-validation.

A fold's measure is fitted on its own training rows as usual. Folds whose measures learned the same values
then read their blocks from one matrix, so nothing passes from a test row to a model.
"""

import threading
from dataclasses import replace
from typing import Generic, Self

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data import RowIndex, Table
from nearkin.measures._binding import fit_measure
from nearkin.measures._fitted import FitOptions, FittedMeasure, Packed, PackedWith, SymmetricMatrix
from nearkin.measures._measure import F

_MOST_CELLS = 1 << 27


def with_shared_values(table: Table) -> Table:
    """Learners that are fitted on any rows of the result share their values. Keep no model of those."""
    fits = table.items and len(table) ** 2 <= _MOST_CELLS
    return replace(table, shared_values=SharedValues(table)) if fits else table


class SharedValues:
    """The matrices for one table, within a budget."""

    def __init__(self, table: Table) -> None:
        self._table, self._lock = table, threading.Lock()
        self._matrices: dict[str, SymmetricMatrix] = {}

    def __reduce__(self) -> tuple:
        return SharedValues, (self._table,)

    @cached_property
    def _rows(self) -> dict[int, dict[int, int]]:
        items = self._table.items
        return {position: {id(item): row for row, item in enumerate(items[position])} for position in items}

    def places(self, table: Table) -> np.ndarray:
        """The row of each item of a one-column table, or -1."""
        [(position, items)] = table.items.items()
        rows = self._rows.get(position, {})
        return np.fromiter((rows.get(id(item), -1) for item in items), np.int64, len(items))

    def matrix(self, fitted: FittedMeasure, training: Table) -> np.ndarray | None:
        """The values among all rows, if they can stand in for the blocks of `fitted`."""
        if fitted.traits.is_custom or (self.places(training) < 0).any():
            return None
        key = repr((fitted, fitted.positions, fitted.learned))
        with self._lock:
            if key not in self._matrices:
                if (len(self._matrices) + 1) * len(self._table) ** 2 > _MOST_CELLS:
                    return None
                table = fitted.select(self._table)
                whole = fit_measure(fitted.measure, table, FitOptions(fitted.learned))
                self._matrices[key] = SymmetricMatrix(whole.block, whole.pack(table), stripe=32)
        return self._matrices[key].filled()


class LazilyPacked:
    """Rows that are packed only if a block has to be computed after all."""

    def __init__(self, fitted: FittedMeasure, table: Table) -> None:
        self._fitted, self._table = fitted, table

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, rows: RowIndex) -> Self:
        return type(self)(self._fitted, self._table.take(rows))

    @cached_property
    def packed(self) -> Packed:
        return self._fitted.pack(self._table)


class FittedShared(FittedMeasure[PackedWith[LazilyPacked]], Generic[F]):
    """Packs as the items, with the row of each in the shared table."""

    def __init__(self, base: F, shared: SharedValues, values: np.ndarray) -> None:
        self.measure, self.traits, self.learned = base.measure, base.traits, base.learned
        self.schema, self.positions = base.schema, base.positions
        self.base, self.values, self._shared = base, values, shared

    def _pack(self, table: Table) -> PackedWith[LazilyPacked]:
        return PackedWith(LazilyPacked(self.base, table), self._shared.places(table))

    def block(self, rows: PackedWith[LazilyPacked], columns: PackedWith[LazilyPacked]) -> np.ndarray:
        if min(rows.numbers.min(initial=0), columns.numbers.min(initial=0)) < 0:
            return self.base.block(rows.rows.packed, columns.rows.packed)
        return self.values[rows.numbers[:, None], columns.numbers]
