"""CSV and TSV (RFC 4180), with any of the usual separators."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from nearkin._runtime.errors import NearkinError, quoted
from nearkin.readers._grid import read_grid
from nearkin.readers._header import Record
from nearkin.readers._source import Contents, ReadOptions, open_text

# The comma is last: where it fits as well as another, it is a decimal comma.
_SEPARATORS = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_LONGEST_CELL = 1 << 26


def read_delimited(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    # Without the training kinds, only the whole file can tell what a column holds.
    rows = None if options.expected is None else rows
    return read_grid(lambda: _file_records(path, options, rows is not None), options, rows)


def _file_records(path: Path, options: ReadOptions, streaming: bool) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with open_text(path, options, "", streaming) as text:
        sample = list(islice(text, 200))
        separator = options.separator
        if hint := re.fullmatch(r'"?sep=(.)"?[\r\n]*', "".join(sample[:1])):  # Excel's
            sample[0], separator = "\n", separator or hint[1]
        separator = _NAMED.get(separator.lower(), separator) if separator else _find_separator(sample)
        if len(separator) != 1 or separator in '"\r\n':
            raise NearkinError(
                f"the separator must be one character, 'tab' or 'space', not {quoted(separator)}"
            )
        yield from _records(chain(sample, text), separator)


def _find_separator(lines: list[str]) -> str:
    """The one under which the most rows have the same number of fields."""

    def agreement(separator: str) -> float:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return most / widths.total() if most else 0.0

    shares = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= 0.5 else ","


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise NearkinError(
            f'line {line}: {error}; close each quoted value, and write a quote inside one as ""'
        ) from None
