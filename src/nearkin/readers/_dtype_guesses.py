"""Columns of a long text file that plainly are what their first cells suggest get their type in one step.

Every step over half a million cells of text takes as long as a tenth of the parse. Whatever is in doubt
stays text, for the general rules.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from nearkin.data import (
    CLASSIFICATION,
    MOST_NUMERIC_CLASSES,
    REGRESSION,
    Kind,
    parse_iso_dates,
    parse_plain_numbers,
    without_number_gaps,
)
from nearkin.readers._codes import find_roles, holds_classes
from nearkin.readers._kind_inference import are_plain_categories
from nearkin.readers._source import ReadOptions


@dataclass(frozen=True)
class ColumnGuess:
    """The type to parse a column as, and its mark of a missing value. Text may turn out to be of `kind`."""

    dtype: type[pl.DataType] = pl.String
    gap: str | None = None
    kind: Kind | None = None

    def of_text(self, cells: pl.Series) -> pl.Series:
        """The column as if it had been parsed with this guess, or as it is if a cell does not allow that."""
        values = cells.cast(self.dtype, strict=False)
        lost = values.null_count() - cells.null_count()
        return self.finish(values) if not lost or (self.gap and lost == (cells == self.gap).sum()) else cells

    def finish(self, cells: pl.Series) -> pl.Series:
        if self.kind is None or cells.dtype != pl.String:
            return cells
        values = parse_iso_dates(cells) if self.kind is Kind.DATE else cells.cast(pl.Int64, strict=False)
        if values is None or values.null_count() > cells.null_count():
            return cells
        if self.kind is Kind.NUMBER and cells.str.contains(r"^(\+|-?0.|-0|.{16})").any():  # codes, perhaps
            return cells
        return values


def guess_columns(
    names: Sequence[str], written: Sequence[pl.Series], cleaned: Sequence[pl.Series], options: ReadOptions
) -> Mapping[int, ColumnGuess]:
    """From the first cells, as written and cleaned. A column that is not listed is text."""
    kinds = {j: kind for j, (kind, layout) in options.known_kinds(names).items() if not layout}
    roles, guesses = find_roles(names, options), {}
    has_points = options.decimal == "." or not (options.decimal or options.had_decimal_comma)
    for j in {*kinds, *options.to_infer(names)}:
        cells, kind = without_number_gaps(cleaned[j]), kinds.get(j)
        if cells.null_count() == len(cells):
            continue
        numbers = parse_plain_numbers(cells) if kind in (None, Kind.NUMBER) and has_points else None
        if numbers is not None and (j not in roles or _is_amount(numbers, roles[j], options)):
            guesses[j] = ColumnGuess(type(numbers.dtype), next(_marks(written[j], cells), "NA"))
        elif numbers is not None:
            guesses[j] = ColumnGuess(kind=Kind.NUMBER)
        elif kind in (None, Kind.DATE) and parse_iso_dates(cells) is not None:
            guesses[j] = ColumnGuess(kind=None if holds_classes(roles.get(j), options) else Kind.DATE)
        elif kind in (None, Kind.CATEGORY) and are_plain_categories(cells):
            # NA may be a value that deserves a notice.
            marks = (mark for mark in _marks(written[j], cleaned[j]) if mark != "NA")
            guesses[j] = ColumnGuess(pl.Categorical, next(marks, None))
    return guesses


def _marks(written: pl.Series, cells: pl.Series) -> Iterator[str]:
    return (mark for mark in written.filter(cells.is_null()) if mark.strip())


def _is_amount(numbers: pl.Series, role: str, options: ReadOptions) -> bool:
    is_varied = numbers.drop_nulls().n_unique() > MOST_NUMERIC_CLASSES
    return role == "target" and (options.task == REGRESSION or (options.task != CLASSIFICATION and is_varied))
