"""Numbers, times of day and missing values as people write them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np
import polars as pl


def _in_any_case(words: Iterable[str]) -> list[str]:
    """Listing the spellings is far quicker than changing the case of every cell."""
    return sorted({"".join(letters) for word in words for letters in product(*zip(word, word.upper()))})


# Missing values in a column of any kind. "NA" counts only in capitals, since "Na" is sodium.
GAP_MARKS = ("NA", *_in_any_case(["?", "n/a", "#n/a", "nan", "null", "<na>", "\\n"]))
# Among numbers or dates these mean missing too; among categories they may be values.
NUMBER_GAP_MARKS = (
    *GAP_MARKS,
    *_in_any_case(["na", "n.a.", "none", "nat", "missing", "-", "--", "–", "—", "."]),
)
PADDING = " \t\r\n\u00a0\u200b\ufeff\0"

_CURRENCY = "[$€£¥₹]"
_SPACE = "[ \u00a0\u202f'’]"


def _pattern(point: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(({thousands}|{_SPACE})\d{{3}})+)"
    return rf"^[+-]?({whole}({point}\d*)?|{point}\d+)([eE][+-]?\d+)?$"


NUMBER_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


# 8:34, 08:34:05.2 or 8:34 PM. With seconds it may be a duration of any number of hours.
_CLOCK = r"(?i)^(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?$"
# Enough cells to see that a column fails a test, without testing all of it.
_FIRST_CELLS = 100


def without_marks(cells: pl.Series, marks: Sequence[str]) -> pl.Series:
    is_mark = cells.is_in(list(marks)).fill_null(False)
    return cells.set(is_mark, None) if is_mark.any() else cells


def without_gaps(cells: pl.Series, marks: Sequence[str] | None = None) -> pl.Series:
    """Trimmed text, with null for an empty cell and for each of the `marks`, by default the usual ones."""
    return without_marks(cells.str.strip_chars(PADDING), ["", *(GAP_MARKS if marks is None else marks)])


def without_number_gaps(cells: pl.Series) -> pl.Series:
    return without_marks(cells, NUMBER_GAP_MARKS)


def distinct_text(cells: pl.Series) -> pl.Series:
    """Of text or categories."""
    return cells.unique(maintain_order=cells.dtype == pl.String).drop_nulls().cast(pl.String)


def map_distinct(convert: Callable[[pl.Series], pl.Series], cells: pl.Series) -> pl.Series:
    """`convert` of text or categories, with each value converted only once where values repeat."""
    if cells.dtype == pl.String and (len(cells) < 10_000 or 2 * cells.approx_n_unique() > len(cells)):  # type: ignore[operator]
        return convert(cells)
    distinct, places = distinct_codes(cells)
    return convert(distinct).gather(places)


def distinct_codes(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts, and each cell's place among them; null for a missing value."""
    if cells.dtype == pl.String:
        distinct = distinct_text(cells)
        return distinct, cells.cast(pl.Enum(distinct)).to_physical()
    distinct = cells.unique().drop_nulls()
    codes = distinct.to_physical().to_numpy()
    places = np.zeros(codes.max(initial=0) + 1, np.uint32)
    places[codes] = np.arange(len(codes))
    return distinct.cast(pl.String), pl.Series(places).gather(cells.to_physical())


def parse_plain_numbers(cells: pl.Series) -> pl.Series | None:
    """As `parse_numbers`, but None unless every cell is written as a program would."""
    for dtype in (pl.Int64, pl.Float64) if cells.null_count() < len(cells) else (pl.Float64,):
        for some in (cells.head(_FIRST_CELLS), cells):
            numbers = some.cast(dtype, strict=False)
            if numbers.null_count() > some.null_count():
                break
        else:
            return numbers.fill_nan(None) if dtype == pl.Float64 else numbers
    return None


def looks_like_number(cells: pl.Series) -> pl.Series:
    """Under either decimal mark."""
    # A digit comes before any letter. This spares words the slow steps.
    is_number = cells.str.contains(r"^[^A-Za-z]*\d").fill_null(False)
    exactly = map_distinct(
        lambda some: strip_currency(some).str.contains("|".join(NUMBER_PATTERNS.values())),
        cells.filter(is_number),
    )
    return is_number.scatter(is_number.arg_true(), exactly)


def parse_clock_times(cells: pl.Series) -> pl.Series:
    """Seconds since midnight; null where a cell is no time of day."""
    if not cells.str.contains(_CLOCK).any():
        return pl.Series(cells.name, dtype=pl.Float64).extend_constant(None, len(cells))
    *fields, half = cells.str.extract_groups(_CLOCK).struct.unnest()
    hours, minutes, seconds = (field.cast(pl.Float64, strict=False) for field in fields)
    on_dial = hours % 12 + 12 * (half.str.to_lowercase() == "p").cast(pl.Float64)
    total = 3600 * on_dial.fill_null(hours) + 60 * minutes + seconds.fill_null(0)
    is_valid = (hours <= 12) | (half.is_null() & (seconds.is_not_null() | (total <= 24 * 3600)))
    return total.set(~is_valid.fill_null(False), None).alias(cells.name)


def parse_number_column(cells: pl.Series, decimal: str = ".") -> pl.Series:
    """Numbers or, if no cell is one, times of day or truth values; null where a cell is none of them."""
    values = map_distinct(lambda some: parse_numbers(some, decimal), cells)
    for parse in (parse_clock_times, truth_values):
        if values.null_count() == len(cells) > cells.null_count():
            values = map_distinct(parse, cells)
    return values


def truth_values(cells: pl.Series) -> pl.Series:
    """1 for true and 0 for false, in any letter case; null for anything else."""
    return cells.str.to_lowercase().replace_strict(
        {"true": 1, "false": 0}, default=None, return_dtype=pl.Int64
    )


def strip_currency(cells: pl.Series) -> pl.Series:
    """Cells without currency and percent signs, and with each way to write a minus made plain."""
    return (
        cells.str.normalize("NFKC")
        .str.replace_all("−", "-", literal=True)
        .str.replace(rf"^([(+-]?){_CURRENCY} ?| ?({_CURRENCY}|%)$", "$1")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-$1$2")
    )


def parse_numbers(cells: pl.Series, decimal: str = ".") -> pl.Series:
    """Int64 if all are written as whole numbers, else Float64; null where a cell is no number."""
    if decimal == "." and (plain := parse_plain_numbers(cells)) is not None:
        return plain
    percent = cells.str.ends_with("%").fill_null(False)
    text = strip_currency(cells)
    readable = text.str.contains(NUMBER_PATTERNS[decimal] + "|^[+-]?(?i:inf|infinity)$").fill_null(False)
    text = text.set(~readable, None).str.replace_all(_SPACE + ("|," if decimal == "." else r"|\."), "")
    text = text.str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    if percent.any():
        return (numbers / 100).zip_with(percent, numbers)
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == numbers.null_count() < len(cells) else numbers
