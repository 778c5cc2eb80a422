"""CSV and TSV (RFC 4180), with any of the usual separators or with white space."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TextIO, cast

from nearkin._runtime import NearkinError, notify, option
from nearkin.readers._fast_csv import split_stream, split_whole
from nearkin.readers._header import UNNAMED, Record, is_value, looks_like_names
from nearkin.readers._multiline import check_multiline
from nearkin.readers._separators import CHARACTERS, TAB_RUNS, WHITESPACE, choose_separator
from nearkin.readers._source import Contents, ReadOptions, open_bytes, open_text, wrong_encoding
from nearkin.readers._text_table import read_text_table

_MAX_CELL_LENGTH = 1 << 26
_SAMPLE_LINES = 200
_QUOTED_OR_TAB = re.compile(r'(?<![^ \t])"(?:[^"\\]|\\"(?![ \t]*$)|""|\\)*+"|\t')


def read_delimited(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    # Without the training kinds, only the whole file can tell what a column holds.
    streaming = rows is not None and options.expected is not None
    with open_text(path, options, "", streaming) as text:
        lines = _LineSplitter(text, options)
        check = partial(check_multiline, separator=lines.separator[0]) if options.multiline is None else None
        is_regular = text.encoding == "utf-8-sig" and lines.separator in [*CHARACTERS]
        layout = lines.separator, options.multiline is not False
        if streaming and rows is not None:
            with open_bytes(path) as stream:
                in_batches = partial(split_stream, stream, *layout, rows) if is_regular else None
                yield from read_text_table(
                    partial(file_records, path, options, True), options, rows, in_batches, check
                )
            return
        data = cast(io.BytesIO, text.buffer).getvalue()
        fast_parser = partial(split_whole, data, *layout) if is_regular else None
        if lines.has_row_names:
            notify("the header is one field short, so the first field of each row is taken as its name")
        for contents in read_text_table(lines.records, options, None, fast_parser, check):
            yield replace(contents, identifiers=[UNNAMED]) if lines.has_row_names else contents


def file_records(path: Path, options: ReadOptions, streaming: bool) -> Iterator[Record]:
    with open_text(path, options, "", streaming) as text:
        yield from _LineSplitter(text, options).records()


class _LineSplitter:
    """A file's lines, and what the first of them tell about splitting all."""

    def __init__(self, text: TextIO, options: ReadOptions) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
        sample = list(islice(text, _SAMPLE_LINES))
        first = "".join(sample[:1])
        if 3 * first.count("\0") > len(first):  # UTF-16 without its mark is valid UTF-8
            raise wrong_encoding(options)
        separator = options.separator
        if hint := re.fullmatch(r'"?sep=(.)"?[\r\n]*', first):  # Excel's
            sample[0], separator = "\n", separator or hint[1]
        row = "".join(sample[1:2]).split()
        if first.startswith("# ") and len(first.split()) - 1 == len(row) > 1 and all(map(is_value, row)):
            sample[0] = first[2:]  # the header of NumPy's savetxt
        self.separator, self._options = choose_separator(separator, sample, options), options
        short = None if options.header is False else self._short_header(sample)
        self.has_row_names = short is not None
        if short is not None:
            sample[short] = f'""{self.separator[0]}{sample[short]}'
        self._lines = chain(sample, text)

    def records(self) -> Iterator[Record]:
        return _records(self._lines, self.separator, self._options)

    def _short_header(self, sample: list[str]) -> int | None:
        """The place of a header as R's write.table gives it, with no field above the names of the rows."""
        records: list[Record] = []
        with suppress(NearkinError):  # the sample may end inside a quoted value
            records.extend(record for record in _records(sample, self.separator, self._options) if record[1])
        others = [index for index, (_, row) in enumerate(records) if len(row) != len(records[-1][1])]
        if not others:
            return None
        (line, names), body = records[others[-1]], [row for _, row in records[others[-1] + 1 :]]
        row_names = {row[0] for row in body} - {""}
        fits = (
            2 <= len(names) == len(body[0]) - 1
            and all(name.strip() and not is_value(name) for name in names)
            and len(row_names) == len(body) > others[-1]
            and any(row[-1].strip() for row in body)
            and not looks_like_names(body[0], body[1:])
        )
        # Cells with commas that nobody quoted make the rows longer than the header too.
        if fits and self.separator == "," and not sample[line].startswith('"'):
            fits = not _has_split_cells(body, sample[line])
        return line - 1 if fits else None


def _has_split_cells(rows: list[list[str]], first_line: str) -> bool:
    is_numbered = [row[0] for row in rows] == [str(number + 1) for number in range(len(rows))]
    are_digits = [all(cell.lstrip("-").isdecimal() for cell in column) for column in zip(*rows)]
    return ", " in first_line or any(map(all, pairwise(are_digits[is_numbered:])))


def _records(lines: Iterable[str], separator: str, options: ReadOptions) -> Iterator[Record]:
    """Each row with its first line. An empty line has no cells; those that end the file are left out."""
    if separator == WHITESPACE:
        lines = map(_with_spaces, lines)
    elif separator == TAB_RUNS:
        lines = (re.sub("\t+", "\t", line) for line in lines)
    split = _rows_of_one_line if options.multiline is False else _rows
    first_blank = None
    for number, row, text in split(lines, separator[0]):
        if options.wants_copies and " " in text and len(separator) == 1 and separator != " ":
            row = _with_leading_spaces(row, text, separator)
        if not any(map(str.strip, row)):
            if not text.strip("\r\n "):
                first_blank = first_blank or number
                continue
            # Writers quote an empty text so that its row is not lost.
            row = row if '"' in text and (len(row) == 1 or options.is_new) else []
        if first_blank:
            yield from ((blank, []) for blank in range(first_blank, number))
            first_blank = None
        yield number, row


def _with_leading_spaces(row: list[str], line: str, separator: str) -> list[str]:
    """The cells with the spaces that the reader has passed over, where the line is the same row with them."""
    with suppress(csv.Error):
        [spaced] = csv.reader([line], delimiter=separator, strict=True)
        if [cell.lstrip(" ") for cell in spaced] == [cell.lstrip(" ") for cell in row]:
            return spaced
    return row


def _with_spaces(line: str) -> str:
    """Spaces for the tabs between values, and doubled quotes for R's escaped ones."""
    if "\t" not in line and '\\"' not in line:
        return line
    return _QUOTED_OR_TAB.sub(
        lambda found: " " if found[0] == "\t" else found[0][:-1].replace('\\"', '""') + '"', line
    )


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str], str]]:
    """Each row's first line number, its cells, and its last line."""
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
                    f'line {line}: {error}; close each quoted value, and write a quote inside one as "", '
                    f"or give {option('multiline', False)} if each line is a row"
                ) from None
        if row is None:
            return
        yield line, row, latest


def _rows_of_one_line(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str], str]]:
    """As `_rows`, where a quote that its line does not close is an ordinary character."""
    mark = re.escape(separator)
    padding = "" if separator == WHITESPACE else " *+"
    field = re.compile(rf' *+(?:"((?:[^"]|"")*+)"{padding}|([^{mark}]*+)){mark}')
    for number, line in enumerate(lines, 1):
        found = field.findall(line.rstrip("\r\n") + separator)
        yield number, [inside.replace('""', '"') or plain for inside, plain in found], line


def _loosely_quoted(line: str, separator: str) -> list[str] | None:
    """A line that breaks the rules but has one reading: spaces after quotes, or tabs without quoting."""
    mark = re.escape(separator)
    field = rf' *+(?:"(?:[^"]|"")*+" *+|[^"{mark}][^{mark}]*+|)'
    if len(line) > _MAX_CELL_LENGTH:
        return None
    if re.fullmatch(rf"{field}(?:{mark}{field})*+", line.rstrip("\r\n")):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split("\t") if separator == "\t" else None
