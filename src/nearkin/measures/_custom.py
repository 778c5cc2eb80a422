"""Measures that the user supplies: by a `block` method, as a function of two rows, or as a matrix."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numba.extending import is_jitted

from nearkin._runtime import NearkinError, checkpoint, listing, quoted
from nearkin.data import Kind, RowIndex, Table
from nearkin.measures._binding import check_square
from nearkin.measures._fitted import FittedMeasure
from nearkin.measures._function_loops import fill_pairs
from nearkin.measures._measure import Measure, literal, without_identifiers
from nearkin.measures._traits import Traits

PairFunction = Callable[[Any, Any], float]

# One call of a user's code is bounded: for Ctrl-C, and for the memory of a block that broadcasts its rows.
_CELLS_OF_A_CALL, _ITEM_PAIRS_OF_A_CALL = 1 << 21, 1 << 12


class FittedCustom(FittedMeasure[np.ndarray]):
    """Calls a user's code on tiles of rows, and checks what it gives. Packs as an array of rows or items."""

    _rule = "it must give a finite number"

    def __init__(self, measure: Measure, table: Table) -> None:
        super().__init__(measure, table)
        self._order = [p for p in table.listed if p in table.positions] or table.positions.tolist()
        self._name = repr(measure)

    def _numbers(self, table: Table) -> np.ndarray:
        return table.dense().take(np.searchsorted(table.flat, self._order), axis=1)

    def _pack(self, table: Table) -> np.ndarray:
        is_numbers = not table.items and not table.is_category.any()
        return self._numbers(table) if is_numbers else table.cells(self._order[0])

    def _tile(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        A, B = (side.copy() if side.ndim == 2 else list(side) for side in (rows, columns))
        try:
            values = np.asarray(self.measure.block(A, B), dtype=np.float64)
        except Exception as error:
            form = "arrays of numbers" if rows.ndim == 2 else f"lists of items such as {quoted(rows[0])}"
            names = listing(map(self.schema.name, self._order))
            error.add_note(f"The block of {self!r} was given {form}, from the columns {names}.")
            raise
        if values.shape != (len(rows), len(columns)):
            raise NearkinError(
                f"the block of {self!r} has the shape {values.shape}; it must be (len(A), len(B)), "
                f"which is {len(rows), len(columns)} here"
            )
        return values

    def _accept(self, values: np.ndarray) -> bool:
        return bool(np.isfinite(values).all())

    def _refusal(self, value: object, a: object, b: object) -> NearkinError:
        has_gaps = any(isinstance(row, np.ndarray) and (row != row).any() for row in (a, b))
        return NearkinError(
            f"{self._name} gave {quoted(value)} for {quoted(a)} and {quoted(b)}; {self._rule}"
            + (", also where a value is missing (NaN)" if has_gaps else "")
        )

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        block = np.empty((len(rows), len(columns)))
        if not block.size:
            return block
        pairs = max(_CELLS_OF_A_CALL // rows.shape[1], 1) if rows.ndim == 2 else _ITEM_PAIRS_OF_A_CALL
        height = min(len(rows), max(math.isqrt(pairs), pairs // len(columns)))
        for top in range(0, len(rows), height):
            for left in range(0, len(columns), width := pairs // height):
                checkpoint()
                down, across = slice(top, top + height), slice(left, left + width)
                block[down, across] = self._tile(rows[down], columns[across])
        if not self._accept(block):
            i, j = next((i, j) for i, j in np.ndindex(block.shape) if not self._accept(block[i, j : j + 1]))
            raise self._refusal(block[i, j], rows[i], columns[j])
        return block


class FunctionMeasure(Measure):
    """Calls `function(a, b)` for each pair: in compiled code if Numba compiled it, else in Python."""

    function: PairFunction

    @property
    def _traits(self) -> Traits:
        is_compiled = is_jitted(self.function) and not vars(self.function)["targetoptions"].get("forceobj")
        return Traits(calls_python=not is_compiled, is_custom=True)

    def _columns(self, table: Table) -> np.ndarray:
        return without_identifiers(table)


class FittedFunction(FittedCustom):
    def __init__(self, measure: FunctionMeasure, table: Table) -> None:
        if not callable(measure.function):
            raise NearkinError(f"Function needs a function of two rows, not {measure.function!r}")
        super().__init__(measure, table)
        self._function, self._name = measure.function, literal(measure.function)
        self._is_numbers = all(table.schema.kind(position) is Kind.NUMBER for position in self._order)
        if not self._is_numbers:
            self.traits = replace(self.traits, calls_python=True)
        # Numba refuses read-only rows to a function whose declared signature takes writable ones.
        self._takes_writable_rows = any(
            getattr(types[0], "mutable", 0) for types in getattr(self._function, "signatures", ())
        )

    def _pack(self, table: Table) -> np.ndarray:
        if len(self._order) == 1 and table.items:
            return table.cells(self._order[0])
        rows = self._numbers(table) if self._is_numbers else np.column_stack([*map(table.cells, self._order)])
        rows.flags.writeable = False
        return rows

    def _tile(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        tile = np.empty((len(rows), len(columns)))
        if not self.traits.calls_python:
            A, B = rows.copy(), columns.copy()
            A.flags.writeable = B.flags.writeable = self._takes_writable_rows
            self._function(A[0], B[0])  # compiles it with its own options; a caller's would be inherited
            fill_pairs(self._function, A, B, tile)
            return tile
        others = list(columns)
        for i, row in enumerate(rows):
            checkpoint()
            tile[i] = [self._value(row, other) for other in others]
        return tile

    def _value(self, a: object, b: object) -> float:
        value = self._function(a, b)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise self._refusal(value, a, b) from None


class MatrixRows:
    """Some rows of a matrix whose columns are the training rows."""

    def __init__(self, matrix: np.ndarray, rows: np.ndarray) -> None:
        self.matrix, self.rows = matrix, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: RowIndex) -> Self:
        return type(self)(self.matrix, self.rows[rows])


class FittedPrecomputed(FittedMeasure[MatrixRows]):
    """`learned` is given for a model that kept none of its training matrix."""

    def __init__(self, measure: Measure, table: Table, learned: object = None) -> None:
        super().__init__(measure, table)
        if learned is None:
            self._pack(table)
            check_square(table)

    def _pack(self, table: Table) -> MatrixRows:
        if table.is_sparse or table.is_category.any() or np.isnan(table.values).any():
            raise NearkinError("a precomputed matrix must be dense numbers without gaps (NaN), not sparse")
        return MatrixRows(table.values, np.arange(len(table)))

    def block(self, rows: MatrixRows, columns: MatrixRows) -> np.ndarray:
        return rows.matrix[np.ix_(rows.rows, columns.rows)]
