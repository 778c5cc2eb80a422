"""Measures made of others. Distances and kernels add their own laws to these."""

import math
from collections.abc import Sequence
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, listing
from nearkin.data import Kind, Rows, Schema, Table, usable_kind_option
from nearkin.distances._measure import Measure, Packed, literal


class Together:
    """Several packings of the same rows."""

    def __init__(self, parts: Sequence[Packed]) -> None:
        self.parts = parts

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: Rows) -> "Together":
        return Together([part[rows] for part in self.parts])


def operand(measure: Measure, needs: int) -> str:
    """A measure's text, in brackets if it binds less tightly than `needs`: sum 1, product 2, power 3."""
    return f"({measure!r})" if getattr(measure, "_binding", 4) < needs else repr(measure)


class Combination(Measure):
    """Parts are parameters by number: `0`, `0__weights` and so on."""

    _symbol = "+"
    _binding = 1
    _combine: Any = np.add

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = parts

    @classmethod
    def _of(cls, *measures: Measure) -> Any:
        """Each part is a copy, so one object may be used twice."""
        return cls([clone(part) for m in measures for part in (m.parts if isinstance(m, cls) else [m])])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = {"parts": self.parts}
        for index, part in enumerate(self.parts if deep else ()):
            params[str(index)] = part
            params |= {f"{index}__{name}": value for name, value in part.get_params().items()}
        return params

    def _assign(self, params: dict[str, Any]) -> None:
        self.parts = list(params.pop("parts", self.parts))
        for key in sorted(params):
            index, _, name = key.partition("__")
            if name:
                self.parts[int(index)].set_params(**{name: params[key]})
            else:
                self.parts[int(index)] = clone(params[key])

    def __repr__(self) -> str:
        first, *rest = self.parts
        terms = [operand(first, self._binding), *(operand(part, self._binding + 1) for part in rest)]
        return f" {self._symbol} ".join(terms)

    @property
    def _calls_python(self) -> bool:
        return any(part._calls_python for part in self.parts)

    @property
    def _is_costly(self) -> bool:
        return any(part._is_costly for part in self.parts) and not self._calls_python

    @property
    def _row_kind(self) -> Kind | None:
        kinds = {part._row_kind for part in self.parts}
        return kinds.pop() if len(kinds) == 1 else None

    @property
    def _names_columns(self) -> bool:
        return any(part._names_columns for part in self.parts)

    @property
    def _reads_rest(self) -> bool:
        return any(part._reads_rest for part in self.parts)

    def _singled_out(self, schema: Schema) -> np.ndarray:
        return reduce(np.union1d, [part._singled_out(schema) for part in self.parts])

    def _take_training(self, table: Table, rows: np.ndarray) -> Table:
        return self.parts[0]._take_training(table, rows)

    def _taken_for(self, kind: Kind, table: Table) -> np.ndarray:
        taken = [part._taken_for(kind, table) for part in self.parts]
        columns = reduce(np.union1d, taken)
        if kind is Kind.TEXT:  # unless another part needs them as categories
            for part, own in zip(self.parts, taken):
                columns = np.setdiff1d(columns, np.setdiff1d(part._reads(table), own))
        return columns

    def _reads(self, table: Table) -> np.ndarray:
        return reduce(np.union1d, [part._reads(table) for part in self.parts])

    def _fit(self, table: Table, learned: Any = None) -> None:
        for index, part in enumerate(self.parts):
            part._fit(table, learned and learned[index])
        super()._fit(table, [part._learned for part in self.parts])

    def _pack_columns(self, table: Table) -> Packed:
        return Together([part._pack(table) for part in self.parts])

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        blocks = (part._block(a, b) for part, a, b in zip(self.parts, rows.parts, columns.parts))
        return reduce(lambda total, block: self._combine(total, block, out=total), blocks)


class Wrapper(Measure):
    """Changes one `base` measure, whose parameters show through."""

    base: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return (self.base.get_params() if deep else {}) | super().get_params()

    def _assign(self, params: dict[str, Any]) -> None:
        own = {name: params.pop(name) for name in self._defaults() if name in params}
        super()._assign(own)
        self.base.set_params(**params)

    @property
    def _calls_python(self) -> bool:
        return bool(self.base._calls_python)

    @property
    def _is_costly(self) -> bool:
        return bool(self.base._is_costly)

    @property
    def _row_kind(self) -> Kind | None:
        return None if self._names_columns else self.base._row_kind

    @property
    def _names_columns(self) -> bool:
        return bool(self.base._names_columns)

    @property
    def _reads_rest(self) -> bool:
        return bool(self.base._reads_rest)

    def _singled_out(self, schema: Schema) -> np.ndarray:
        return self.base._singled_out(schema)

    def _take_training(self, table: Table, rows: np.ndarray) -> Table:
        return self.base._take_training(table, rows)

    def _taken_for(self, kind: Kind, table: Table) -> np.ndarray:
        own = self._select(table, self._reads(table))
        return self.base._taken_for(kind, own) if len(own.flat) else own.flat

    def _reads(self, table: Table) -> np.ndarray:
        return self.base._reads(table)

    def _fit(self, table: Table, learned: Any = None) -> None:
        self.base._fit(self._select(table, self._reads(table)), learned)
        super()._fit(table, self.base._learned)

    def _pack_columns(self, table: Table) -> Packed:
        return self.base._pack(table)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return self.base._block(rows, columns)


class Multiple(Wrapper):
    _binding = 2

    def __init__(self, base: Any, factor: float) -> None:
        self.base = base
        self.factor = factor
        self._prepare()

    def __repr__(self) -> str:
        return f"{literal(self.factor)} * {operand(self.base, 3)}"

    def _prepare(self, table: Table | None = None) -> None:
        if not isinstance(self.factor, Real) or not 0 <= float(self.factor) < math.inf:
            raise NearkinError(
                f"{self.base!r} can be scaled by a number of zero or more, not {self.factor!r}"
            )

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self.base._block(rows, columns)
        block *= self.factor
        return block


class Restriction(Wrapper):
    def __init__(self, base: Any, columns: Sequence[str | int]) -> None:
        self.base = base
        self.columns = columns

    @classmethod
    def _of(cls, base: Measure, columns: tuple[Any, ...]) -> Any:
        if len(columns) == 1 and isinstance(columns[0], list | tuple | range | np.ndarray):
            columns = tuple(columns[0])
        if not columns:
            raise NearkinError(".on() needs at least one column, by name or position")
        return cls(clone(base), columns)

    def __repr__(self) -> str:
        return f"{operand(self.base, 4)}.on({literal(self.columns)[1:-1]})"

    @property
    def _names_columns(self) -> bool:
        return True

    @property
    def _reads_rest(self) -> bool:
        return False

    def _singled_out(self, schema: Schema) -> np.ndarray:
        return np.unique([schema.locate(column) for column in self.columns])

    def _reads(self, table: Table) -> np.ndarray:
        chosen = self._singled_out(table.schema)
        if len(outside := np.setdiff1d(chosen, table.positions)):
            raise NearkinError(
                f"{self!r} names {listing(map(table.schema.name, outside))}, which it is not given"
            )
        used = self.base._reads(table.select(chosen))
        if unused := np.setdiff1d(chosen, used).tolist():
            use = usable_kind_option(table, unused)
            raise NearkinError(
                f"{self.base!r} cannot use {listing(map(table.schema.name, unused))}; leave it out of .on()"
                + (f", or give {use}" if use else "")
            )
        return used

    def _fit(self, table: Table, learned: Any = None) -> None:
        # A list of per-column values follows the order in which .on() names the columns.
        order = [table.schema.locate(column) for column in self.columns]
        super()._fit(table.listed_as(order), learned)
