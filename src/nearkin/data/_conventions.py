"""How a model's training file wrote its cells, so that new rows in any form are read as a file's are."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, notify, quoted, refuse_after_fork
from nearkin.data._dates import DATE_SHAPE, looks_like_date, parse_dates
from nearkin.data._kinds import FLAT_KINDS, Kind, match_names
from nearkin.data._labels import as_text, text_column
from nearkin.data._numbers import GAP_MARKS, PADDING, parse_numbers
from nearkin.data._records import plain_date, plain_number, plain_reader
from nearkin.data._schema import Schema
from nearkin.data._state import State
from nearkin.data._table import Table

# A number that marks a missing value in one column, as in "age=0", or in all.
GAP_VALUE = re.compile(r"(.+)=\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")
ANY_COLUMN = "*"


@dataclass(frozen=True, eq=False)
class Conventions:
    """`marks` stand for a missing value in any column that has no such category. Columns go by position.

    `gap_numbers` has the numbers that stand for one, and the dates as a table holds them.
    """

    marks: frozenset[str] = frozenset({"", *GAP_MARKS})
    gap_numbers: Mapping[int, frozenset[float]] = field(default_factory=dict)
    has_decimal_comma: bool = False
    date_orders: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, origin: State, schema: Schema) -> "Conventions":
        """From a model's `origin_`."""
        names, marks = schema.names or (), origin.get("gaps")
        numbers = [position for position in range(len(names)) if schema.kind(position) is Kind.NUMBER]
        pairs = [(ANY_COLUMN, plain_number(mark)) for mark in marks or () if mark]
        for found in filter(None, map(GAP_VALUE.fullmatch, origin.get("gap_values", ()))):
            pairs.append((found[1].strip(), float(found[2])))
        gap_numbers: dict[int, frozenset[float]] = {}
        for name, value in pairs:
            for position in numbers if name == ANY_COLUMN else match_names([name], names):
                if value is not None and position is not None and schema.kind(position) is Kind.NUMBER:
                    gap_numbers[position] = gap_numbers.get(position, frozenset()) | {value}
        if dates := frozenset(dates_among(marks or ())):
            gap_numbers |= {position: dates for position, kind in schema.kinds.items() if kind is Kind.DATE}
        orders = origin.get("date_orders", {})
        places = zip(match_names(orders, names), orders.values())
        return cls(
            USUAL.marks if marks is None else frozenset({"", *marks}),
            gap_numbers,
            origin.get("had_decimal_comma", False),
            {position: order for position, order in places if position is not None},
        )

    def without_gap_numbers(self, table: Table) -> Table:
        """As in a sparse file, a zero that is not stored stays one."""
        if not self.gap_numbers:
            return table
        values = table.values.copy()
        numbers = [self.gap_numbers.get(position, ()) for position in table.flat.tolist()]
        cells, columns = (values.data, values.indices) if table.is_sparse else (values, slice(None))
        for number in set().union(*numbers):
            is_marked = np.array([number in own for own in numbers])
            cells[(cells == number) & is_marked[columns]] = np.nan
        return replace(table, values=values)

    def cleaned(self, records: Sequence[Mapping[Any, Any]], schema: Schema) -> list[dict[Any, Any]]:
        """Copies, with None for each mark of a missing value, and with text parsed where they matter."""
        positions = range(schema.input_width) if schema.names else schema.inputs.kinds
        flat = [position for position in positions if schema.kind(position) in FLAT_KINDS]
        copies = [dict(record) for record in records]
        columns_of: dict[tuple, list[tuple[Any, int]]] = {}
        for record in copies:
            if (keys := tuple(record)) not in columns_of:
                places = zip(match_names(map(schema.name, flat), [*map(str, keys)]), flat)
                columns_of[keys] = [
                    (keys[place], position) for place, position in places if place is not None
                ]
            for key, position in columns_of[keys]:
                record[key] = self._cell(record[key], schema, position)
        return copies

    def _cell(self, cell: Any, schema: Schema, position: int) -> object:
        kind, text = schema.kind(position), as_text(cell) if isinstance(cell, str | int | float) else None
        if text is not None and text.strip(PADDING) in self.marks:
            return cell if text in schema.categories.get(position, ()) else None
        if isinstance(cell, str):
            if kind is Kind.NUMBER and self.has_decimal_comma and ("," in cell or "." in cell):
                cell = _with_decimal_comma(cell)
            elif kind is Kind.DATE and position in self.date_orders and plain_date(cell) is None:
                cell = self._date(cell, schema, position)
        numbers = self.gap_numbers.get(position)
        return None if numbers and plain_reader(schema, position)(cell) in numbers else cell

    def _date(self, cell: str, schema: Schema, position: int) -> object:
        refuse_after_fork()
        cells, order = text_column([cell.strip(PADDING)], schema.name(position)), self.date_orders[position]
        date = parse_dates(cells, order, schema.first_year)[0]
        if date is None and looks_like_date(cells)[0]:
            raise NearkinError(
                f"column {quoted(cells.name)}: {quoted(cell)} is not a date with the "
                f"{'day' if order == 'dmy' else 'month'} first, as in training; write it like 2024-01-31"
            )
        return date or cell


def dates_among(marks: Sequence[str]) -> list[float]:
    """In seconds since 1970. A mark that may start with the day or with the month counts only as text."""
    dates: list[Any] = [mark for mark in marks if re.match(DATE_SHAPE, mark)]
    if others := [mark for mark in dates if plain_date(mark) is None]:
        refuse_after_fork()
        readings = (parse_dates(text_column(others), order).to_list() for order in ("dmy", "mdy"))
        dates += [first or second for first, second in zip(*readings) if len({first, second} - {None}) == 1]
    return [seconds for seconds in map(plain_date, dates) if seconds is not None]


def _with_decimal_comma(cell: str) -> object:
    refuse_after_fork()
    number = parse_numbers(text_column([cell.strip(PADDING)]), ",").cast(pl.Float64)[0]
    if number is not None and "," not in cell:
        notify(f"read {quoted(cell)} as {as_text(number)}, since the training file had a decimal comma")
    return cell if number is None else number


USUAL = Conventions()
