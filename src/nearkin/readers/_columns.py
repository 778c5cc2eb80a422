"""Find a text column's kind from all its cells."""

import polars as pl

from nearkin._runtime.errors import listing, notify, quoted
from nearkin.data._dates import looks_like_date
from nearkin.data._kinds import Kind, fold, infer_kind
from nearkin.data._numbers import PATTERNS, are_plain_numbers, bare, without_number_gaps


def find_kind(column: pl.Series) -> Kind:
    if are_plain_numbers(column):
        return Kind.NUMBER
    cells = without_number_gaps(column).drop_nulls()
    is_number = bare(cells).str.contains("|".join(PATTERNS.values()))
    for kind, fits in ((Kind.NUMBER, is_number), (Kind.DATE, looks_like_date(cells))):
        if _are_strays(cells.filter(~fits), cells.filter(fits)):
            return kind
    kind = infer_kind(column, column.name)
    if kind is Kind.TREE:
        return Kind.TEXT  # a learner finds the trees again, and parses only then
    if 2 * is_number.sum() > len(cells):
        notify(
            f"column {quoted(column.name)} mixes numbers with words such as "
            f"{quoted(cells.filter(~is_number)[0])}, so it is read as {kind}"
        )
    elif kind is Kind.CATEGORY:
        report_case_variants(column, "categories")
    return kind


def _are_strays(words: pl.Series, values: pl.Series) -> bool:
    """Whether `words` are slips in a column of `values`, and not categories like "2", "4", "more"."""
    if len(values) == 0:
        return False
    rare = 10 * len(words) <= len(values) or len(words) <= min(2, len(values) - 1)
    return rare or (words.n_unique() <= 3 and values.n_unique() > 10)


def report_case_variants(column: pl.Series, what: str) -> None:
    spellings: dict[str, list[str]] = {}
    for value in column.drop_nulls().unique().sort():
        spellings.setdefault(fold(value).rstrip(".") or value, []).append(value)
    for variants in [found for found in spellings.values() if len(found) > 1][:1]:
        notify(
            f"column {quoted(column.name)} holds {listing(variants)}, which count as different {what}; "
            "spell them alike if they are one"
        )
