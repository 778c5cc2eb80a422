"""Measures made of others. Distances and kernels add their own laws to these."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from numbers import Real
from typing import Generic, Self, TypeVar, cast

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, listing
from nearkin.data import Kind, Params, Table, suggest_kind_option
from nearkin.measures._binding import columns_read, fit_measure
from nearkin.measures._fitted import FitOptions, FittedMeasure, PackedParts
from nearkin.measures._measure import F, Measure, literal, writes_block
from nearkin.measures._traits import Column, Traits, combined_traits

M = TypeVar("M", bound=Measure)

# How tightly each operator binds, which decides where a printed measure needs brackets.
SUM, PRODUCT, POWER, CALL = range(4)


class Composite(Measure):
    _precedence = CALL


def operand(measure: Measure, precedence: int) -> str:
    """A measure's text, in brackets if its operator binds less tightly than `precedence`."""
    is_loose = isinstance(measure, Composite) and measure._precedence < precedence
    return f"({measure!r})" if is_loose else repr(measure)


class Combination(Composite, Generic[M]):
    """A sum or product. Its parts are parameters by number: `0`, `0__weights` and so on."""

    _precedence = SUM
    _shares_parts = True

    def __init__(self, parts: Sequence[M]) -> None:
        self.parts = parts

    @classmethod
    def of(cls, *measures: M) -> Self:
        """Each part is a copy, so one object may be used twice."""
        return cls([clone(part) for m in measures for part in (m.parts if isinstance(m, cls) else [m])])

    def get_params(self, deep: bool = True) -> Params:
        params: Params = {"parts": self.parts}
        for index, part in enumerate(self.parts if deep else ()):
            params[str(index)] = part
            params |= {f"{index}__{name}": value for name, value in part.get_params().items()}
        return params

    def _assign(self, params: Params) -> None:
        self.parts = parts = list(params.pop("parts", self.parts))
        for key in sorted(params):
            index, _, name = key.partition("__")
            if name:
                parts[int(index)].set_params(**{name: params[key]})
            else:
                parts[int(index)] = clone(params[key])

    def __repr__(self) -> str:
        first, *rest = self.parts
        terms = [operand(first, self._precedence), *(operand(part, self._precedence + 1) for part in rest)]
        return (" + " if self._precedence == SUM else " * ").join(terms)

    @property
    def _traits(self) -> Traits:
        return combined_traits([part._traits for part in self.parts])

    def _columns(self, table: Table) -> np.ndarray:
        return reduce(np.union1d, [part._columns(table) for part in self.parts])

    def _leaves(self, table: Table) -> Iterator[tuple[Measure, Table]]:
        return (leaf for part in self.parts for leaf in part._leaves(table))


class FittedCombination(FittedMeasure[PackedParts], Generic[F]):
    _combine: np.ufunc = np.add

    def __init__(self, measure: Combination, table: Table, options: FitOptions) -> None:
        self.parts: list[F] = [
            fit_measure(part, table, replace(options, learned=options.learned and options.learned[index]))
            for index, part in enumerate(measure.parts)
        ]
        super().__init__(measure, table, [part.learned for part in self.parts])

    def describe(self) -> list[str]:
        return [line for part in self.parts for line in part.describe()]

    def _pack(self, table: Table) -> PackedParts:
        return PackedParts([part.pack(table) for part in self.parts])

    def block(self, rows: PackedParts, columns: PackedParts) -> np.ndarray:
        blocks = (part.block(a, b) for part, a, b in zip(self.parts, rows.parts, columns.parts))
        return reduce(lambda total, block: self._combine(total, block, out=total), blocks)


class Wrapper(Composite, Generic[M]):
    """Changes one `base` measure, whose parameters show through."""

    def __init__(self, base: M) -> None:
        self.base = base

    def get_params(self, deep: bool = True) -> Params:
        return (self.base.get_params() if deep else {}) | super().get_params()

    def _assign(self, params: Params) -> None:
        super()._assign({name: params.pop(name) for name in self.get_params(deep=False) if name in params})
        self.base.set_params(**params)

    @property
    def _traits(self) -> Traits:
        return self.base._traits

    def _columns(self, table: Table) -> np.ndarray:
        return self.base._columns(table)

    def _leaves(self, table: Table) -> Iterator[tuple[Measure, Table]]:
        return self.base._leaves(columns_read(self, table))


class Multiple(Wrapper[M]):
    _precedence = PRODUCT

    def __init__(self, base: M, factor: float) -> None:
        self.base = base
        self.factor = factor
        self._checked_factor()

    def __repr__(self) -> str:
        return f"{literal(self.factor)} * {operand(self.base, POWER)}"

    def _checked_factor(self) -> float:
        if not isinstance(self.factor, Real) or not 0 <= float(self.factor) < math.inf:
            raise NearkinError(
                f"{self.base!r} can be scaled by a number of zero or more, not {self.factor!r}"
            )
        return float(self.factor)


class Restriction(Wrapper[M], Generic[M, F]):
    """`base` on some columns. Once fitted it is just the fitted base, which knows its columns."""

    _shares_parts = True

    def __init__(self, base: M, columns: Sequence[Column]) -> None:
        self.base = base
        self.columns = columns

    @classmethod
    def of(cls, base: M, columns: tuple) -> Self:
        if len(columns) == 1 and isinstance(columns[0], list | tuple | range | np.ndarray):
            columns = tuple(columns[0])
        if not columns:
            raise NearkinError(".on() needs at least one column, by name or position")
        return cls(clone(base), columns)

    def __repr__(self) -> str:
        return f"{operand(self.base, CALL)}.on({literal(self.columns)[1:-1]})"

    @property
    def _traits(self) -> Traits:
        named = tuple(self.columns)
        return replace(
            self.base._traits, row_kind=None, names_columns=True, listed_columns=named, reads_rest=False
        )

    def _columns(self, table: Table) -> np.ndarray:
        chosen = np.unique([table.schema.locate(column) for column in self.columns])
        if len(outside := np.setdiff1d(chosen, table.positions)):
            raise NearkinError(
                f"{self!r} names {listing(map(table.schema.name, outside))}, which it is not given"
            )
        used = self.base._columns(table.select(chosen))
        if unused := np.setdiff1d(chosen, used).tolist():
            if writes_block(type(self.base)):
                raise NearkinError(
                    f"{self!r} can read columns of numbers or one column of anything else, but not these "
                    "together; add up one measure for each"
                )
            use = suggest_kind_option(table, unused)
            raise NearkinError(
                f"{self.base!r} cannot use {listing(map(table.schema.name, unused))}; leave it out of .on()"
                + (f", or give {use}" if use else "")
            )
        return used

    def _fit(self, table: Table, options: FitOptions) -> F:
        # A list of per-column values follows the order in which .on() names the columns.
        order = [table.schema.locate(column) for column in self.columns]
        return fit_measure(self.base, table.listed_as(order), options)


def measure_for_columns(table: Table, for_flat: M, for_kind: Mapping[Kind, Callable[[], M]]) -> M:
    """The sum of a measure for the flat columns and one for each structured column; else, on the text."""
    if not table.items:
        return for_flat
    schema, parts = table.schema, [for_flat] if len(table.flat) else []
    items = {p: for_kind[schema.kind(p)]() for p in sorted(table.items) if schema.kind(p) in for_kind}
    structured = {p: measure for p, measure in items.items() if schema.kind(p) is not Kind.TEXT}
    items = structured if parts or structured else items
    if len(items) == 1 and not parts:
        return items.popitem()[1]
    parts += [cast(M, measure.on(schema.name(p) if schema.names else p)) for p, measure in items.items()]
    return reduce(operator.add, parts or [for_flat])
