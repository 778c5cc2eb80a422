"""Numbers as people write them."""

import polars as pl

# Gaps in a column of any kind, in any letter case; "NA" only in capitals, since "Na" is sodium.
_GAPS = ["", "?", "n/a", "#n/a", "nan", "null", "<na>", "\\n"]
# Among numbers or dates these are gaps too; among categories they may be values.
_GAPS_AMONG_NUMBERS = ["na", "n.a.", "none", "nat", "missing", "-", "--", "–", "—", "."]

_CURRENCY = "[$€£¥₹]"
_SPACE = "[ \u00a0\u202f'’]"


def _pattern(point: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(({thousands}|{_SPACE})\d{{3}})+)"
    return rf"^[+-]?({whole}({point}\d*)?|{point}\d+)([eE][+-]?\d+)?$"


PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def without_gaps(cells: pl.Series) -> pl.Series:
    """Trimmed text, with null for every spelling of a gap."""
    cells = cells.str.strip_chars(" \t\r\n\u00a0\u200b\ufeff\0")
    return cells.set((cells.str.to_lowercase().is_in(_GAPS) | (cells == "NA")).fill_null(False), None)


def without_number_gaps(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(_GAPS_AMONG_NUMBERS).fill_null(False), None)


def are_plain_numbers(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """As `parse_numbers`, but None unless every cell is written as a program would."""
    for dtype in (pl.Int64, pl.Float64) if cells.null_count() < len(cells) else (pl.Float64,):
        numbers = cells.cast(dtype, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers
    return None


def truth_values(cells: pl.Series) -> pl.Series:
    """1 for true and 0 for false, in any letter case; null for anything else."""
    return cells.str.to_lowercase().replace_strict(
        {"true": 1, "false": 0}, default=None, return_dtype=pl.Int64
    )


def bare(cells: pl.Series) -> pl.Series:
    """Cells without currency and percent signs, and with each way to write a minus made plain."""
    return (
        cells.str.normalize("NFKC")
        .str.replace_all("−", "-", literal=True)
        .str.replace(rf"^([(+-]?){_CURRENCY} ?| ?({_CURRENCY}|%)$", "$1")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-$1$2")
    )


def parse_numbers(cells: pl.Series, decimal: str = ".") -> pl.Series:
    """Int64 if all are written as whole numbers, else Float64; null where a cell is no number."""
    if decimal == "." and (plain := plain_numbers(cells)) is not None:
        return plain
    percent = cells.str.ends_with("%").fill_null(False)
    text = bare(cells)
    readable = text.str.contains(PATTERNS[decimal] + "|^[+-]?(?i:inf|infinity)$").fill_null(False)
    text = text.set(~readable, None).str.replace_all(_SPACE + ("|," if decimal == "." else r"|\."), "")
    text = text.str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    if percent.any():
        return (numbers / 100).zip_with(percent, numbers)
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == numbers.null_count() < len(cells) else numbers
