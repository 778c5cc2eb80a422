"""One column of new rows as a table holds it: codes of categories, numbers or items.

Polars' threads do not survive a fork, and its expressions, sorts and counts of distinct numbers wait for
them. So only text that has to be parsed goes through those.
"""

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, quoted, refuse_after_fork, row_label
from nearkin.data._dates import as_seconds, parse_dates
from nearkin.data._inputs import Input, category_text, is_text, object_array
from nearkin.data._item_text import find_set_separator
from nearkin.data._items import as_items
from nearkin.data._kinds import FLAT_KINDS, Kind, infer_kind, is_gap, match_categories
from nearkin.data._labels import as_text, check_unicode
from nearkin.data._numbers import (
    PADDING,
    parse_number_column,
    truth_values,
    without_gaps,
    without_number_gaps,
)
from nearkin.data._records import RecordColumns, plain_reader
from nearkin.data._schema import Schema

# In a long column of few categories, looking up one cell of each is quicker than comparing all texts.
_MANY_CELLS, _CELLS_PER_LOOKUP = 5000, 100


def distinct_names(text: pl.Series) -> list[str]:
    return sorted(value for value in text.unique().to_list() if value is not None)


def structured_items(column: pl.Series, kind: Kind, layout: str | None) -> np.ndarray:
    if is_text(column):
        column = without_gaps(column.cast(pl.String))
        layout = layout or (find_set_separator(column) if kind is Kind.SET else None)
    return object_array(as_items(column.to_list(), kind, column.name, layout))


def category_order(source: Input | RecordColumns, place: int) -> tuple[list[str], np.ndarray]:
    """A column's categories, sorted, and each cell's place among them. Missing values come last."""
    if isinstance(source, Input):
        return _distinct_codes(source.column(place))
    texts = [None if is_gap(cell) else as_text(cell) for cell in source.cells[place]]
    present = sorted({text for text in texts if text is not None})
    check_unicode(present, "text")
    places = {text: index for index, text in enumerate([*present, None])}
    return present, np.array([places[text] for text in texts])


def category_codes(
    present: list[str], order: np.ndarray, known: tuple[str, ...], gap_marks: frozenset[str]
) -> tuple[np.ndarray, dict[str, int]]:
    """Each cell's place among the known categories and then the unseen ones, and the counts of those."""
    places: dict[str, float | None] = dict(zip(present, match_categories(present, known)))
    if gap_marks:
        marked = (value for value in present if value.strip(PADDING) in gap_marks and value not in known)
        places |= dict.fromkeys(marked, np.nan)
    unseen = [value for value, place in places.items() if place is None]
    places |= {value: len(known) + index for index, value in enumerate(unseen)}
    counts = dict(zip(present, np.bincount(order).tolist()))
    return np.array([*places.values(), np.nan], dtype=float)[order], {
        value: counts[value] for value in unseen
    }


def _distinct_codes(column: pl.Series) -> tuple[list[str], np.ndarray]:
    if column.dtype == pl.Categorical and len(column) >= _MANY_CELLS:
        own = np.nan_to_num(column.to_physical().to_numpy() + 1.0).astype(np.int64)
        a_row = np.full(own.max() + 1, -1)
        a_row[own] = np.arange(len(own))
        used = np.flatnonzero(a_row[1:] >= 0) + 1
        if len(used) <= len(column) // _CELLS_PER_LOOKUP:
            code_of = {column[row]: code for row, code in zip(a_row[used].tolist(), used.tolist())}
            places = np.full(len(a_row), len(used))
            places[[code_of[name] for name in sorted(code_of)]] = np.arange(len(used))
            return sorted(code_of), places[own]
    text = category_text(column)
    present = distinct_names(text)
    order = text.cast(pl.Enum(present)).to_physical().cast(pl.Float64).to_numpy()
    return present, np.fmin(order, len(present)).astype(np.int64)


def number_column(source: Input | RecordColumns, place: int, schema: Schema, position: int) -> np.ndarray:
    if isinstance(source, RecordColumns):
        numbers = [*map(plain_reader(schema, position), source.cells[place])]
        if None not in numbers:
            return np.array(numbers)
    column = source.column(place).alias(schema.name(position))
    return _numbers(column, schema.kind(position), schema.layouts.get(position), schema.first_year)


def _numbers(column: pl.Series, kind: Kind, date_format: str | None, first_year: int | None) -> np.ndarray:
    if column.null_count() == len(column):
        return np.full(len(column), np.nan)
    if date_format and "%" in date_format and column.dtype.is_numeric():  # such as 20240131
        column = category_text(column)
    if is_text(column):
        column = _parsed(column.cast(pl.String), kind, date_format, first_year)
    is_date = column.dtype in (pl.Date, pl.Datetime)
    if infer_kind(column) not in FLAT_KINDS or is_date != (kind is Kind.DATE):
        advice = "; write it like 2024-01-31" * (kind is Kind.DATE)
        raise NearkinError(
            f"column {quoted(column.name)} should hold a {kind} in each row, not {column.dtype}{advice}"
        )
    if is_date:
        column = as_seconds(column)
    elif column.dtype in (pl.Duration, pl.Time):
        column = column.cast(pl.Duration("us")).cast(pl.Int64) / 1e6
    return column.cast(pl.Float64).to_numpy()


def _parsed(column: pl.Series, kind: Kind, date_format: str | None, first_year: int | None) -> pl.Series:
    refuse_after_fork()
    cells = without_number_gaps(without_gaps(column))
    if kind is Kind.DATE:
        parsed = parse_dates(cells, date_format, first_year)
    else:
        parsed = parse_number_column(cells).fill_null(truth_values(cells))
    for row in (parsed.is_null() & cells.is_not_null()).arg_true().head(1):
        raise NearkinError(
            f"column {quoted(column.name)}, {row_label(row)}: {quoted(cells[row])} is not a {kind}; "
            "correct it, or make it a gap"
        )
    return parsed
