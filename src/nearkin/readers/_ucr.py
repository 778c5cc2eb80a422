"""The UCR archive's .tsv files: no header, and on each line a class and then a series."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from nearkin._runtime.errors import NearkinError, notify, option, quoted
from nearkin.data._item_text import series_from_text
from nearkin.data._kinds import Kind, as_text
from nearkin.readers._series import series_cell, series_column
from nearkin.readers._source import Contents, ReadOptions, at_line, numbered_lines, open_text

_LINE = re.compile(r"\s*-?\d+(\.0*)?(\t([-+]?\.?\d[\d.eE+-]*|NaN))++\s*")
_CLASS = re.compile(r"\s*-?\d+(\.0*)?\t")
# Narrower files without the archive's names are more likely tables.
_FEWEST_STEPS = 20


def is_ucr(stem: str, lines: Sequence[str], options: ReadOptions) -> bool:
    """Whether a .tsv file with these first lines holds series and not a table."""
    # A slip in the first line must not make it a header: names have no class in front.
    if options.header or not lines or not _CLASS.match(lines[0]):
        return False
    if not any(map(_LINE.fullmatch, lines[:2])):
        return False
    if options.expected is not None:
        return any(kind is Kind.SERIES for kind, _ in options.expected_kinds().values())
    if stem.endswith(("_TRAIN", "_TEST")):
        return True
    rows = [line.split() for line in lines]
    looks_like_series = (
        options.header is None
        and all(map(_LINE.fullmatch, lines))
        and len(rows[0]) > _FEWEST_STEPS
        and 2 * len({row[0] for row in rows}) <= len(rows)
        and 2 * sum("." in step.rstrip("0")[:-1] for step in rows[0]) > len(rows[0])
        and len({row[-1] for row in rows}) > len({row[0] for row in rows})
    )
    if looks_like_series:
        notify(f"read each line as a class and a series; if it is a table, give {option('format', 'tsv')}")
    return looks_like_series


def read_ucr(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    labels, series = [], []
    with open_text(path, options) as text:
        for number, line in numbered_lines(text):
            with at_line(number):
                for bracketed in re.findall(r"[(\[{]\S*", line)[:1]:
                    raise NearkinError(f"{quoted(bracketed)} in a series is not a number; correct it")
                channels = series_from_text(line)
                if len(channels) > 1 or len(channels[0]) < 2 or not channels[0][0].is_integer():
                    raise NearkinError(
                        f"expected a whole number for the class and then the series, not {quoted(line)}"
                    )
            labels.append(as_text(channels[0][0]))
            series.append(series_cell([channels[0][1:]]))
    frame = pl.DataFrame([pl.Series("label", labels, pl.Categorical), series_column(series)])
    yield Contents(frame, declared={"label": Kind.CATEGORY, "series": Kind.SERIES}, target="label")
