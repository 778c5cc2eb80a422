"""The UCR archive's .tsv files: no header, and on each line a class and then a series."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from nearkin._runtime import NearkinError, notify, option, quoted
from nearkin.data import Kind, as_text, series_from_text
from nearkin.readers._series import series_cell, series_column
from nearkin.readers._source import Contents, ReadOptions, errors_at, numbered_lines, open_text

_STEP = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|na|\?|", re.IGNORECASE)
# Narrower files without the archive's names are more likely tables.
_MIN_STEPS = 20


def is_ucr(stem: str, is_tsv: bool, lines: Sequence[str], options: ReadOptions) -> bool:
    """Whether a file with these first lines holds series and not a table.

    The archive's older files end in .txt or in nothing, and have commas or spaces in place of the tabs.
    """
    rows = [re.split("\t" if is_tsv else r"\s*,\s*|\s+", line.strip()) for line in lines]
    # A typing error in the first line must not make it a header: names have no class in front.
    if options.header or not rows or not _is_class(rows[0][0]) or not any(map(_is_series, rows[:2])):
        return False
    if options.expected is not None:
        return any(kind is Kind.SERIES for kind, _ in options.expected_kinds().values())
    has_name = stem.endswith(("_TRAIN", "_TEST"))
    if has_name and is_tsv:
        return True
    if options.header is not None or options.separator or not all(map(_is_series, rows)):
        return False
    classes, ends = ({float(row[0]) for row in rows}, {row[-1] for row in rows})
    is_padded = any(row[-1].lower() == "nan" for row in rows)
    looks_like_series = (len(ends) > len(classes) or is_padded) and (
        has_name
        or (
            is_tsv
            and len(rows[0]) > _MIN_STEPS
            and 2 * len(classes) <= len(rows)
            and 2 * sum(map(_is_fraction, rows[0])) > sum(step[-1:].isdecimal() for step in rows[0])
        )
    )
    if looks_like_series:
        table = option("format", "tsv" if is_tsv else "csv")
        notify(f"read each line as a class and a series; if it is a table, give {table}")
    return looks_like_series


def _is_number(word: str) -> bool:
    return _STEP.fullmatch(word.strip()) is not None and any(map(str.isdecimal, word))


def _is_class(word: str) -> bool:
    return _is_number(word) and float(word).is_integer()


def _is_fraction(word: str) -> bool:
    return _is_number(word) and not float(word).is_integer()


def _is_series(row: list[str]) -> bool:
    return len(row) > 1 and _is_class(row[0]) and all(_STEP.fullmatch(word.strip()) for word in row[1:])


def read_ucr(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    labels, series = [], []
    with open_text(path, options) as text:
        for number, line in numbered_lines(text):
            with errors_at(f"line {number}"):
                for bracketed in re.findall(r"[(\[{]\S*", line)[:1]:
                    raise NearkinError(f"{quoted(bracketed)} in a series is not a number; correct it")
                channels = series_from_text(line)
                if len(channels) > 1 or len(channels[0]) < 2 or not channels[0][0].is_integer():
                    raise NearkinError(
                        f"expected a whole number for the class and then the series, not {quoted(line)}; "
                        f"if it is a table, give {option('format', 'csv')}"
                    )
            labels.append(as_text(channels[0][0]))
            series.append(series_cell([channels[0][1:]]))
    frame = pl.DataFrame([pl.Series("label", labels, pl.Categorical), series_column(series)])
    yield Contents(frame, declared={"label": Kind.CATEGORY, "series": Kind.SERIES}, target="label")
