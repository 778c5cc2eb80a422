"""Columns of text to their kinds, by conventions that are decided once for the whole file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from nearkin._runtime import NearkinError, counted, gaps_option, kind_option, notify, option, quietly, quoted
from nearkin.data import (
    GAP_MARKS,
    NUMBER_PATTERNS,
    SET_SEPARATORS,
    STRUCTURED_KINDS,
    Kind,
    as_items,
    could_be_categories,
    distinct_text,
    find_set_separator,
    infer_date_order,
    match_names,
    object_column,
    parse_dates,
    parse_number_column,
    parse_numbers,
    parse_plain_numbers,
    strip_currency,
    usual_spellings,
    without_number_gaps,
)
from nearkin.readers._source import KindAndLayout, ReadOptions

Columns = Sequence[pl.Series]
# The convention that some cells prove, if any; and whether one of them reads differently under another.
Evidence = tuple[str | None, bool]


@dataclass(frozen=True)
class ColumnBatch:
    """Some rows of a file: `start` rows come before them, and `lines` has each one's line if it has lines."""

    columns: Columns
    start: int = 0
    lines: Sequence[int] = ()
    # Cells from before missing values were taken out, to tell which marks the file uses.
    written: Columns = ()
    # The `columns` as they were written.
    copies: Columns = ()

    def place(self, row: int) -> str:
        return f"row {self.start + row + 1}" + (f" (line {self.lines[row]})" if self.lines else "")


class KindConverter:
    """Converts the columns at the keys of `kinds`, a batch at a time.

    Where a batch leaves the decimal mark or the order of a date in doubt, the rest of the file decides:
    `reread` gives all its batches again, and is None if there is only one.
    """

    def __init__(
        self,
        kinds: Mapping[int, KindAndLayout],
        options: ReadOptions,
        reread: Callable[[], Iterable[ColumnBatch]] | None,
    ) -> None:
        options.check_decimal()
        self._kinds = {j: kind for j, (kind, _) in kinds.items()}
        self.decimal, self._options, self._reread = options.decimal, options, reread
        self.layouts = {j: layout for j, (_, layout) in kinds.items()}

    def convert(self, batch: ColumnBatch) -> list[pl.Series]:
        self.decimal = self.decimal or self._decimal_mark(batch.columns)
        columns = list(batch.columns)
        for j, kind in self._kinds.items():
            if columns[j].dtype == pl.String and not self.layouts[j]:
                self.layouts[j] = self._layout(batch.columns, j)
            columns[j] = _convert(
                columns[j], kind, self.layouts[j], self.decimal or ".", batch, self._options
            )
        return columns

    def _all_batches(self, columns: Columns) -> Iterable[Columns]:
        return (batch.columns for batch in self._reread()) if self._reread else [columns]

    def _proven(self, columns: Columns, evidence: Callable[[Columns], Evidence]) -> Evidence:
        proof, is_ambiguous = evidence(columns)
        if is_ambiguous and not proof and self._reread:
            with quietly():
                proof = next(filter(None, (evidence(batch.columns)[0] for batch in self._reread())), None)
        return proof, is_ambiguous

    def _decimal_mark(self, columns: Columns) -> str | None:
        numeric = [j for j, kind in self._kinds.items() if kind is Kind.NUMBER]
        mark, is_ambiguous = self._proven(columns, lambda some: decimal_evidence([some[j] for j in numeric]))
        if mark or not is_ambiguous:
            return mark
        if self._options.had_decimal_comma:
            notify(f"read 1.234 as 1234, as in the training file; if not, give {option('decimal', '.')}")
            return ","
        # Nothing in the file tells. 1.234 is then taken as it stands, but 1,234 could be either.
        with quietly():
            for some in self._all_batches(columns):
                for j in numeric:
                    _refuse_commas(some[j])
        return "."

    def _layout(self, columns: Columns, j: int) -> str | None:
        if self._kinds[j] is Kind.DATE:
            return self._date_order(columns, j)
        if self._kinds[j] is not Kind.SET:
            return None
        with quietly():
            found = {find_set_separator(some[j]) for some in self._all_batches(columns)}
        return min(found, key=list(SET_SEPARATORS).index)

    def _date_order(self, columns: Columns, j: int) -> str | None:
        proof, is_ambiguous = self._proven(columns, lambda some: infer_date_order(some[j]))
        orders = self._options.date_orders
        earlier = dict(zip(match_names(orders, [column.name for column in columns]), orders.values())).get(j)
        if proof and earlier and proof != earlier:
            notify(
                f"column {quoted(columns[j].name)} is read with the {'day' if proof == 'dmy' else 'month'} "
                "first, as some of its dates need; the training file had them the other way round"
            )
        return proof or (earlier if is_ambiguous else None)


def decimal_evidence(columns: Columns) -> Evidence:
    votes, is_ambiguous = dict.fromkeys(NUMBER_PATTERNS, 0), False
    texts = [column for column in columns if column.dtype == pl.String]
    has_commas = any(column.str.contains(",", literal=True).any() for column in texts)
    for column in texts:
        marked = column.filter(column.str.contains_any([".", ","]))
        if marked.is_empty():
            continue
        # Without commas nothing can outvote a point, and the first cells mostly show one.
        if not has_commas and marked.head(100).str.contains(r"^-?\d*\.(\d\d?|\d{4,})$|^-?0\.\d+$").any():
            return ".", False
        cells = strip_currency(marked)
        point, comma = cells.str.contains(NUMBER_PATTERNS["."]), cells.str.contains(NUMBER_PATTERNS[","])
        votes["."] += int((point & ~comma).sum())
        votes[","] += int((comma & ~point).sum())
        is_ambiguous = is_ambiguous or (point & comma).any()
    return (max(votes, key=votes.__getitem__) if any(votes.values()) else None), is_ambiguous


def _refuse_commas(column: pl.Series) -> None:
    if column.dtype == pl.String:
        with_comma = column.filter(column.str.contains(",", literal=True))
        for cell in with_comma.filter(strip_currency(with_comma).str.contains(NUMBER_PATTERNS[","])).head(1):
            raise NearkinError(f"column {quoted(column.name)}: {ambiguous_comma(cell)}")


def _convert(
    cells: pl.Series, kind: Kind, layout: str | None, decimal: str, batch: ColumnBatch, options: ReadOptions
) -> pl.Series:
    if kind in STRUCTURED_KINDS:
        return object_column(as_items(cells.to_list(), kind, cells.name, layout, batch.place), cells.name)
    if cells.dtype != pl.String or kind not in (Kind.NUMBER, Kind.DATE, Kind.CATEGORY):
        return cells
    if kind is Kind.CATEGORY:
        return (cells.replace(usual_spellings(cells)) if layout else cells).cast(pl.Categorical)
    if kind is Kind.NUMBER and decimal == "." and (plain := parse_plain_numbers(cells)) is not None:
        return plain
    cells = without_number_gaps(cells)
    if kind is Kind.DATE:
        values = parse_dates(cells, layout, options.first_year)
    else:
        values = parse_number_column(cells, decimal)
    if values.null_count() > cells.null_count():
        invalid = (values.is_null() & cells.is_not_null()).arg_true()
        others = f" (nor is the cell in {counted(len(invalid) - 1, 'more row')})" if len(invalid) > 1 else ""
        raise NearkinError(
            f"column {quoted(cells.name)}, {batch.place(invalid[0])}: {quoted(cells[invalid[0]])} is not a "
            f"{kind}{others}; {_remedies(cells, cells[invalid], kind, decimal, batch, options)}"
        )
    return values.alias(cells.name)


def _remedies(
    cells: pl.Series, invalid: pl.Series, kind: Kind, decimal: str, batch: ColumnBatch, options: ReadOptions
) -> str:
    """What can be done about cells that are not of their column's kind."""
    remedies, other_mark = ["correct it", "leave it empty for a gap"], "," if decimal == "." else "."
    words = invalid.unique(maintain_order=True).to_list()
    if kind is Kind.NUMBER and not parse_numbers(invalid[:1], other_mark).has_nulls():
        remedies.append(f"give {option('decimal', other_mark)} if the whole file has that mark")
    elif len(words) <= 3 and not any("," in word or len(word) > 20 for word in words):
        marks = _usual_marks(batch) if options.gaps is None else options.gaps
        remedies.append(f"make it a gap with {gaps_option([*marks, *words])}")
    if kind is Kind.DATE and len(invalid) + cells.null_count() == len(cells):
        remedies.append(f"give its layout as in {kind_option(cells.name, 'date:%Y%m%d')}")
    if could_be_categories(cells.n_unique(), len(cells)):
        remedies.append(
            f"{'give' if options.expected is None else 'train with'} {kind_option(cells.name, 'category')}"
        )
    return f"{', '.join(remedies[:-1])}, or {remedies[-1]}"


def _usual_marks(batch: ColumnBatch) -> list[str]:
    """Naming marks of missing values replaces the usual ones, so those in the file must be named too."""
    texts = (distinct_text(cells) for cells in batch.written if cells.dtype in (pl.String, pl.Categorical))
    used = (text.filter(text.str.strip_chars().is_in(GAP_MARKS)).str.strip_chars() for text in texts)
    return list(dict.fromkeys(["?", "NA", *(mark for marks in used for mark in marks)]))


def ambiguous_comma(cell: str) -> NearkinError:
    return NearkinError(
        f"{quoted(cell)} may have a decimal comma or a thousands comma; name the decimal mark "
        f"with {option('decimal', ',')} or {option('decimal', '.')}"
    )
