"""Find each text column's kind from all its cells, and convert it."""

from collections.abc import Sequence

import polars as pl

from nearkin._runtime.errors import NearkinError, counted, kind_option, listing, notify, option, quoted
from nearkin.data._dates import looks_like_date, parse_dates
from nearkin.data._kinds import Kind, fold, infer_kind
from nearkin.data._numbers import PATTERNS, bare, parse_numbers, without_number_gaps
from nearkin.readers._source import ReadOptions


def typed_columns(columns: list[pl.Series], lines: Sequence[int], options: ReadOptions) -> list[pl.Series]:
    """`lines` has each row's line in the file."""
    if options.decimal not in (None, *PATTERNS):
        raise NearkinError(f"the decimal mark must be '.' or ',', not {quoted(options.decimal)}")
    settled = options.settled([column.name for column in columns])
    kinds = [settled[j] if j in settled else (_find_kind(column), None) for j, column in enumerate(columns)]
    numeric = [column for column, (kind, _) in zip(columns, kinds) if kind is Kind.NUMBER]
    decimal = options.decimal or _find_decimal_mark(numeric)
    return [convert(column, kind, layout, decimal, lines) for column, (kind, layout) in zip(columns, kinds)]


def convert(
    cells: pl.Series, kind: Kind, date_format: str | None, decimal: str = ".", lines: Sequence[int] = ()
) -> pl.Series:
    if kind is Kind.CATEGORY:
        return cells.cast(pl.Categorical)
    if kind not in (Kind.NUMBER, Kind.DATE):
        return cells
    if kind is Kind.DATE or not _all_plain_numbers(cells):
        cells = without_number_gaps(cells)
    values = parse_dates(cells, date_format) if kind is Kind.DATE else parse_numbers(cells, decimal)
    if values.null_count() > cells.null_count():
        strays = (values.is_null() & cells.is_not_null()).arg_true()
        row = strays[0]
        place = f"row {row + 1}" + (f" (line {lines[row]})" if lines else "")
        others = f" (nor is the cell in {counted(len(strays) - 1, 'more row')})" if len(strays) > 1 else ""
        layout = (
            f", give its layout as in {kind_option(cells.name, 'date:%Y%m%d')}" if kind is Kind.DATE else ""
        )
        raise NearkinError(
            f"column {quoted(cells.name)}, {place}: {quoted(cells[row])} is not a {kind}{others}; correct it, "
            f"leave it empty for a gap{layout}, or give {kind_option(cells.name, 'category')}"
        )
    return values.alias(cells.name)


def _all_plain_numbers(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _find_kind(column: pl.Series) -> Kind:
    if _all_plain_numbers(column):
        return Kind.NUMBER
    cells = without_number_gaps(column).drop_nulls()
    is_number = bare(cells).str.contains("|".join(PATTERNS.values()))
    for kind, fits in ((Kind.NUMBER, is_number), (Kind.DATE, looks_like_date(cells))):
        if _are_strays(cells.filter(~fits), cells.filter(fits)):
            return kind
    kind = infer_kind(column, column.name)
    if 2 * is_number.sum() > len(cells):
        notify(
            f"column {quoted(column.name)} mixes numbers with words such as "
            f"{quoted(cells.filter(~is_number)[0])}, so it is read as {kind}"
        )
    elif kind is Kind.CATEGORY:
        _report_case_variants(column)
    return kind


def _are_strays(words: pl.Series, values: pl.Series) -> bool:
    """Whether `words` are slips in a column of `values`, and not categories like "2", "4", "more"."""
    if len(values) == 0:
        return False
    rare = 10 * len(words) <= len(values) or len(words) <= min(2, len(values) - 1)
    return rare or (words.n_unique() <= 3 and values.n_unique() > 10)


def _report_case_variants(column: pl.Series) -> None:
    spellings: dict[str, list[str]] = {}
    for value in column.drop_nulls().unique().sort():
        spellings.setdefault(fold(value), []).append(value)
    for variants in [found for found in spellings.values() if len(found) > 1][:1]:
        notify(
            f"column {quoted(column.name)} holds {listing(variants)}, which count as different categories; "
            "spell them alike if they are one"
        )


def _find_decimal_mark(columns: list[pl.Series]) -> str:
    """One mark for the whole file, from the cells that can be read in only one way."""
    if not any(column.str.contains(",", literal=True).any() for column in columns):
        return "."
    votes, doubtful = dict.fromkeys(PATTERNS, 0), None
    for column in columns:
        cells = bare(column.drop_nulls())
        point, comma = cells.str.contains(PATTERNS["."]), cells.str.contains(PATTERNS[","])
        votes["."] += int((point & ~comma).sum())
        votes[","] += int((comma & ~point).sum())
        either = cells.filter(point & comma & cells.str.contains(",", literal=True))
        if doubtful is None and len(either):
            doubtful = f"column {quoted(column.name)}: {quoted(either[0])}"
    if doubtful and not any(votes.values()):
        raise NearkinError(
            f"{doubtful} may have a decimal comma or a thousands comma; name the decimal mark with "
            f"{option('decimal', ',')} or {option('decimal', '.')}"
        )
    return max(votes, key=votes.__getitem__)
