"""A measure that has learned from training rows: it packs rows, and computes blocks of values."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from nearkin._runtime import batches, parallel_map
from nearkin.data import RowIndex, Table, cannot_export
from nearkin.symbolic import Expression

if TYPE_CHECKING:
    from nearkin.measures._measure import Measure
    from nearkin.measures._shared import SharedValues
    from nearkin.measures._target import Target

BLOCK_CELLS = 1 << 20


class Packed(Protocol):
    """Rows in the form that one measure computes on. Others may only count and select them."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: RowIndex, /) -> Self: ...


P = TypeVar("P", bound=Packed)


@dataclass(frozen=True)
class FitOptions:
    """What a fit is told besides its rows. A composite hands these on to its parts."""

    # An earlier fit's `learned`, for a model that has kept only some of its rows.
    learned: Any = None
    # False for models of file format 1, which priced every missing value by its column's deviation.
    marks_gaps: bool = True
    shared: "SharedValues | None" = None
    # For a supervised measure that has not `learned` yet.
    target: "Target | None" = None


class FittedMeasure(Generic[P]):
    """Each set of rows is packed once, and then only blocks are asked for.

    A subclass takes the training `table` in the columns that the measure reads. `learned` is whatever it
    learned that changes its values, in a form that a model file holds. All else is derived from the rows at
    hand, because a learner that keeps only some training rows fits again on those, with the same `learned`.
    """

    # What to use in place of a measure that cannot be exported.
    _exportable = "the default one"

    def __init__(self, measure: "Measure", table: Table, learned: Any = None) -> None:
        self.measure, self.traits = measure, measure._traits
        self.schema, self.positions = table.schema, table.positions
        self.learned = {} if learned is None else learned

    def __repr__(self) -> str:
        return repr(self.measure)

    def describe(self) -> list[str]:
        """Lines that tell a reader what it learned from a target, if anything."""
        return []

    def select(self, table: Table) -> Table:
        return table.select(self.positions, self.schema.is_compact)

    def pack(self, table: Table) -> P:
        """Rows of any table that has the measure's columns."""
        return self._pack(self.select(table))

    def _pack(self, table: Table) -> P:
        raise NotImplementedError

    def block(self, rows: P, columns: P) -> np.ndarray:
        """A new C-ordered float64 matrix, with the value for each of `rows` against each of `columns`."""
        raise NotImplementedError

    def symbolic(self, cells: Expression, rows: P) -> Expression:
        """For an export: its values for a row that has these cells, in its own columns, against `rows`."""
        raise cannot_export(repr(self.measure), self._exportable)

    def with_shared(self, shared: "SharedValues", matrix: np.ndarray) -> "FittedMeasure":
        """The same measure, reading from `matrix` its values among the shared items."""
        raise NotImplementedError

    def matrix(self, rows: P, columns: P, n_jobs: int | None = None) -> np.ndarray:
        """A block of any size, computed in pieces on several threads."""
        matrix = np.empty((len(rows), len(columns)))
        if self.traits.calls_python or matrix.size < 1 << (6 if self.traits.is_costly else 14):
            n_jobs = 1

        def fill(batch: slice) -> None:
            matrix[batch] = self.block(rows[batch], columns)

        largest = max(BLOCK_CELLS // max(len(columns), 1), 16)
        parallel_map(fill, batches(len(rows), largest, n_jobs), n_jobs, "Comparing rows")
        return matrix


class SymmetricMatrix(Generic[P]):
    """The values among some rows, computed for one triangle. Every thread that asks helps to fill it."""

    def __init__(
        self, block: Callable[[P, P], np.ndarray], packed: P, stripe: int, dtype: DTypeLike = np.float64
    ) -> None:
        self._block, self._packed, self._stripe = block, packed, stripe
        self._values = np.empty((len(packed), len(packed)), dtype)
        self._missing = {start: threading.Lock() for start in range(0, len(packed), stripe)}

    def filled(self, n_jobs: int | None = None) -> np.ndarray:
        for waits in (False, True):
            if self._missing:
                stripes = [*self._missing.copy().items()]
                parallel_map(partial(self._fill, waits), stripes, n_jobs, "Comparing rows")
        return self._values

    def _fill(self, waits: bool, stripe: "tuple[int, threading.Lock]") -> None:
        start, lock = stripe
        if not lock.acquire(waits):
            return
        try:
            if start in self._missing:
                rows = slice(start, start + self._stripe)
                block = self._block(self._packed[rows], self._packed[start:])
                self._values[start:, rows], self._values[rows, start:] = block.T, block
                del self._missing[start]
        finally:
            lock.release()


class PackedParts(Generic[P]):
    """Several packings of the same rows."""

    def __init__(self, parts: list[P]) -> None:
        self.parts = parts

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: RowIndex) -> Self:
        return type(self)([part[rows] for part in self.parts])


class PackedWith(Generic[P]):
    """Packed rows, and a number for each."""

    def __init__(self, rows: P, numbers: np.ndarray) -> None:
        self.rows, self.numbers = rows, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: RowIndex) -> Self:
        return type(self)(self.rows[rows], self.numbers[rows])
