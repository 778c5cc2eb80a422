"""Find a text column's kind from all its cells."""

import polars as pl

from nearkin._runtime import gaps_option, kind_option, listing, notify, quoted
from nearkin.data import (
    ANY_CASE,
    MONTH_PATTERN,
    Kind,
    could_be_categories,
    distinct_text,
    infer_kind,
    looks_like_date,
    looks_like_number,
    map_distinct,
    normalize_text,
    parse_clock_times,
    parse_plain_numbers,
    spelling_groups,
    without_number_gaps,
)


def _may_hold_values(cells: pl.Series) -> pl.Series:
    """Numbers, times and dates have a digit before any word but a month."""
    return cells.str.contains(rf"^([^A-Za-z]*|{MONTH_PATTERN} )\d")


def are_plain_categories(column: pl.Series) -> bool:
    """Whether `find_kind` would take categories for such if they were text, judged on the distinct ones."""
    values = distinct_text(column)
    is_value = looks_like_number(values) | looks_like_date(values) | parse_clock_times(values).is_not_null()
    are_words = len(values) and parse_plain_numbers(values) is None and not is_value.any()
    is_few = could_be_categories(len(values), len(column) - column.null_count())
    return bool(are_words and is_few and not values.str.contains(r"^[({]").any())


def find_kind(column: pl.Series) -> Kind:
    """Of text, or of a column that has its type already."""
    if column.dtype == pl.Categorical:
        report_case_variants(column, "categories")
    if column.dtype != pl.String:
        return infer_kind(column)
    if parse_plain_numbers(column) is not None:
        return Kind.NUMBER
    if _may_hold_values(column).any():
        cells = without_number_gaps(column).drop_nulls()
        if len(cells) and all(looks_like_date(some).all() for some in (cells.head(10), cells)):
            return Kind.DATE
        is_number = looks_like_number(cells)
        if _are_mostly_valid(cells, is_number):
            return Kind.NUMBER
        if _are_mostly_valid(cells, looks_like_date(cells)):
            return Kind.DATE
        has_colons = cells.str.contains(r"^\d+:").any()
        is_time = map_distinct(parse_clock_times, cells).is_not_null() if has_colons else cells.is_null()
        if len(cells) and is_time.all():
            return Kind.NUMBER
        for what, fits in (("numbers", is_number), ("times", is_time)):
            if 2 * fits.sum() > len(cells):
                kind = infer_kind(column, column.name)
                notify(
                    f"column {quoted(column.name)} mixes {what} with words such as "
                    f"{quoted(cells.filter(~fits)[0])}, so it is read as {kind}; if they are gaps, empty them"
                )
                return kind
    if len(column) > 10_000 and column.approx_n_unique() > 0.6 * len(column):  # type: ignore[operator]
        return Kind.TEXT  # or an identifier, which is read alike
    kind = infer_kind(column, column.name)
    if kind is Kind.CATEGORY:
        report_case_variants(column, "categories")
    return Kind.TEXT if kind is Kind.TREE else kind  # a learner finds the trees again, and parses only then


def _are_mostly_valid(cells: pl.Series, fits: pl.Series) -> bool:
    """Whether the cells that do not fit are typing errors, and not categories like "2", "4", "more"."""
    if not fits.any():
        return False
    words, values = cells.filter(~fits), cells.filter(fits)
    rare = 10 * len(words) <= len(values) or len(words) <= min(2, len(values) - 1)
    return rare or (words.n_unique() <= 3 and values.n_unique() > 10)


def report_code_as_gap(written: pl.Series, cleaned: pl.Series) -> None:
    """Among codes like EU and AS, NA is more likely North America than a missing value."""
    is_text = written.dtype in (pl.String, pl.Categorical)
    if not is_text or cleaned.null_count() == written.null_count() or not (written == "NA").any():
        return
    others = distinct_text(cleaned).sort()
    pairs = others.filter((others.str.len_chars() == 2) & (others != "NO"))
    if len(pairs) and others.str.contains("^[A-Z]{2,5}$").all():
        notify(
            f"column {quoted(cleaned.name)} holds 'NA' beside codes such as {quoted(pairs[0])}, and it "
            f"is read as a gap; if it is a value, give {gaps_option(['?'])}"
        )


def report_case_variants(column: pl.Series, what: str) -> None:
    spellings: dict[str, list[str]] = {}
    for value in distinct_text(column).sort():
        spellings.setdefault(normalize_text(value).rstrip(".") or value, []).append(value)
    for variants in [found for found in spellings.values() if len(found) > 1][:1]:
        remedy = "spell them alike"
        if what == "categories" and spelling_groups(variants):
            remedy += f", or give {kind_option(column.name, f'category:{ANY_CASE}')}"
        notify(
            f"column {quoted(column.name)} holds {listing(variants)}, which count as different {what}; "
            f"if they are one, {remedy}"
        )
