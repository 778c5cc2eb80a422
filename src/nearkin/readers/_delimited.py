"""CSV and TSV (RFC 4180), with any of the usual separators."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO, cast

import polars as pl

from nearkin._runtime.errors import NearkinError, quoted
from nearkin.readers._grid import read_grid
from nearkin.readers._header import Record
from nearkin.readers._source import Contents, ReadOptions, check_cells, open_text, wrong_encoding

# The comma is last: where it fits as well as another, it is a decimal comma.
_SEPARATORS = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_LONGEST_CELL = 1 << 26


def read_delimited(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    # Without the training kinds, only the whole file can tell what a column holds.
    if rows is not None and options.expected is not None:
        yield from read_grid(lambda: _file_records(path, options, streaming=True), options, rows)
        return
    with open_text(path, options, "") as text:
        lines, separator = _lines_and_separator(text, options)
        data = cast(io.BytesIO, text.buffer).getvalue()
        shortcut = partial(_plain_cells, data, separator) if text.encoding == "utf-8-sig" else None
        yield from read_grid(lambda: _records(lines, separator), options, None, shortcut)


def _file_records(path: Path, options: ReadOptions, streaming: bool) -> Iterator[Record]:
    with open_text(path, options, "", streaming) as text:
        yield from _records(*_lines_and_separator(text, options))


def _lines_and_separator(text: TextIO, options: ReadOptions) -> tuple[Iterable[str], str]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    sample = list(islice(text, 200))
    first = "".join(sample[:1])
    if 3 * first.count("\0") > len(first):  # UTF-16 without its mark is valid UTF-8
        raise wrong_encoding(options)
    separator = options.separator
    if hint := re.fullmatch(r'"?sep=(.)"?[\r\n]*', first):  # Excel's
        sample[0], separator = "\n", separator or hint[1]
    separator = _NAMED.get(separator.lower(), separator) if separator else _find_separator(sample)
    if len(separator) != 1 or separator in '"\r\n':
        raise NearkinError(f"the separator must be one character, 'tab' or 'space', not {quoted(separator)}")
    return chain(sample, text), separator


def _find_separator(lines: list[str]) -> str:
    """The one under which the most rows have the same number of fields."""

    def agreement(separator: str) -> float:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
        except csv.Error:
            return 0.0
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return most / widths.total() if most else 0.0

    shares = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= 0.5 else ","


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    latest = ""

    def remembered() -> Iterator[str]:
        nonlocal latest
        for latest in lines:  # noqa: UP028
            yield latest

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            row = next(reader, None)
        except csv.Error as error:
            row = _loosely_quoted(latest, separator) if reader.line_num == line else None
            if row is None:
                raise NearkinError(
                    f'line {line}: {error}; close each quoted value, and write a quote inside one as ""'
                ) from None
        if row is None:
            return
        yield line, row


def _loosely_quoted(line: str, separator: str) -> list[str] | None:
    """A line that breaks the rules but has one reading: spaces after quotes, or tabs without quoting."""
    mark = re.escape(separator)
    field = rf' *+(?:"(?:[^"]|"")*+" *+|[^"{mark}][^{mark}]*+|)'
    if len(line) > _LONGEST_CELL:
        return None
    if re.fullmatch(rf"{field}(?:{mark}{field})*+", line.rstrip("\r\n")):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split("\t") if separator == "\t" else None


def _plain_cells(data: bytes, separator: str, line: int, width: int) -> pl.DataFrame | None:
    """The UTF-8 from `line` on, split by Polars, if it has no quotes and every line is a full row."""
    start = 0
    for _ in range(line - 1):
        start = data.find(b"\n", start) + 1
    stop = len(data)
    while stop > start and data[stop - 1] in b"\r\n":
        stop -= 1
    rows = data.count(b"\n", start, stop) + 1
    is_plain = (
        separator in _SEPARATORS
        and data.find(b'"', start) < 0
        and (b"\r" not in data or data.count(b"\r") == data.count(b"\r\n"))
        # Polars refuses long rows, so the right total means that none is short.
        and data.count(separator.encode(), start) == rows * (width - 1)
    )
    if not is_plain:
        return None
    check_cells(rows, width)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        cells = pl.read_csv(
            data[start:stop], has_header=False, separator=separator, quote_char=None, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    return cells if len(cells) == rows else None
