"""Compare each pair of items once for all folds of a nested cross-validation.

A fold's measure is fitted on its own training rows as usual. Folds whose measures learned the same values
then read their blocks from one matrix, so nothing passes from a test row to a model.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import parallel_map
from nearkin.data import Table
from nearkin.distances._composites import Combination, Restriction, Together, Wrapper
from nearkin.distances._distance import Distance
from nearkin.distances._measure import Measure, Packed

_MOST_CELLS = 1 << 27
_STRIPE = 32

_in_use: ContextVar["SharedValues | None"] = ContextVar("shared_values", default=None)


class _Matrix:
    """A measure's values among all rows. Every thread that needs it helps to fill it."""

    def __init__(self, measure: Measure, table: Table) -> None:
        self._measure = clone(measure)
        self._measure._fit(table, measure._learned)
        self._packed, self._values = self._measure._pack(table), np.empty((len(table), len(table)))
        self._missing = {start: threading.Lock() for start in range(0, len(table), _STRIPE)}

    def filled(self) -> np.ndarray:
        for waits in (False, True):
            if self._missing:
                parallel_map(partial(self._fill, waits), [*self._missing.copy().items()])
        return self._values

    def _fill(self, waits: bool, stripe: tuple[int, Any]) -> None:
        start, lock = stripe
        if not lock.acquire(waits):
            return
        try:
            if start in self._missing:
                rows = slice(start, start + _STRIPE)
                block = self._measure._block(self._packed[rows], self._packed[start:])
                self._values[start:, rows], self._values[rows, start:] = block.T, block
                del self._missing[start]
        finally:
            lock.release()


class SharedValues:
    """The matrices for one table, within a budget. Inside `used()`, learners' measures read from them."""

    def __init__(self, table: Table) -> None:
        self._table, self._lock = table, threading.Lock()
        self._matrices: dict[str, _Matrix] = {}

    def __reduce__(self) -> tuple:
        return SharedValues, (self._table,)

    @contextmanager
    def used(self) -> Iterator[None]:
        token = _in_use.set(self if self._table.items and len(self._table) ** 2 <= _MOST_CELLS else None)
        try:
            yield
        finally:
            _in_use.reset(token)

    @cached_property
    def _rows(self) -> dict[int, dict[int, int]]:
        items = self._table.items
        return {position: {id(item): row for row, item in enumerate(items[position])} for position in items}

    def places(self, table: Table) -> np.ndarray:
        """The row of each item of a one-column table, or -1."""
        [(position, items)] = table.items.items()
        rows = self._rows.get(position, {})
        return np.fromiter((rows.get(id(item), -1) for item in items), np.int64, len(items))

    def matrix(self, measure: Measure) -> np.ndarray | None:
        key = repr((measure, measure._positions, measure._learned))
        with self._lock:
            if key not in self._matrices:
                if (len(self._matrices) + 1) * len(self._table) ** 2 > _MOST_CELLS:
                    return None
                self._matrices[key] = _Matrix(measure, self._table)
        return self._matrices[key].filled()


class _Items:
    """Rows that are packed only if a block has to be computed after all."""

    def __init__(self, measure: Measure, table: Table) -> None:
        self._measure, self._table = measure, table

    def __getitem__(self, rows: Any) -> "_Items":
        return _Items(self._measure, self._table.take(rows))

    @cached_property
    def packed(self) -> Packed:
        return self._measure._pack(self._table)


class Shared(Wrapper):
    """Packs as each item's row in the shared table, and the items."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __repr__(self) -> str:
        return repr(self.base)

    def _prepare(self, table: Table) -> None:
        self._shared = shared = _in_use.get()
        is_known = shared is not None and (shared.places(table) >= 0).all()
        self._values = shared.matrix(self.base) if shared and is_known else None

    def _pack_columns(self, table: Table) -> Packed:
        if self._shared is None or self._values is None:
            return self.base._pack(table)
        return Together([self._shared.places(table), _Items(self.base, table)])

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        if self._values is None:
            return self.base._block(rows, columns)
        (first, ours), (second, theirs) = rows.parts, columns.parts
        if min(first.min(initial=0), second.min(initial=0)) < 0:
            return self.base._block(ours.packed, theirs.packed)
        return self._values[first[:, None], second]


class SharedDistance(Shared, Distance):
    pass


def sharing(measure: Any, table: Table, wrap: type[Shared]) -> Any:
    """A new, unfitted measure, changed so that its parts on columns of items read shared values, if any."""
    if _in_use.get() is None or not table.items or measure._calls_python:
        return measure
    if isinstance(measure, Combination):
        measure.parts = [sharing(part, table, wrap) for part in measure.parts]
    elif isinstance(measure, Restriction) or getattr(measure, "_learns_from_base", False):
        measure.base = sharing(measure.base, table.select(measure._reads(table)), wrap)
    elif len(read := measure._reads(table)) == 1 and read[0] in table.items:
        return wrap(measure)
    return measure
