"""The cells of a ratings file as a table, and whether its first row is a header."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from nearkin._runtime import NearkinError, option, refuse_after_fork
from nearkin.data import NUMBER_PATTERNS, category_text, normalize_text, without_gaps, without_number_gaps
from nearkin.readers._formats import read_contents
from nearkin.readers._header import Record, column_names, numbered_names, numbered_rows
from nearkin.readers._separators import NAMED, find_character
from nearkin.readers._source import ReadOptions, open_text, uncompressed_name
from nearkin.readers._text_table import SAMPLE_ROWS, read_text_table

_ROLES = {
    "user": r"(user|customer|person|reviewer|rater|critic|member|viewer|reader|student|u)s?(id|name)?",
    "item": r"(item|movie|film|product|book|joke|song|track|game|anime|business|i)s?(id|name|title)?"
    r"|title|isbn|asin",
    "rating": r"(book|movie|user)?(rating|score|star|grade)s?|overall",
    "time": r"timestamp|time|date|datetime|ts",
}
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".data", ".base", ".test", ".train")
# User, item, rating and time. A wider file is long only if it says so.
LONG_WIDTH = 4
_QUICK_BYTES = 1 << 18


def role_of(name: str) -> str | None:
    letters = re.sub(r"[\W_]", "", normalize_text(name))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, letters)), None)


def read_ratings_table(location: str, options: ReadOptions) -> tuple[pl.DataFrame, bool]:
    """The file's cells, as text if it declares no types, and whether it names its columns."""
    refuse_after_fork()
    # Identifiers stay as written, and the header is found here, where it is known what to expect.
    as_text = replace(options, header=False, expected={})
    path, frame = Path(location).expanduser(), None
    if path.is_file() and uncompressed_name(path).suffix.lower() in _TEXT_SUFFIXES:
        as_text = replace(as_text, format="csv")
        frame = _plain_text(path, as_text)
    cells = next(read_contents(location, as_text, None)).cells if frame is None else frame
    if not isinstance(cells, pl.DataFrame):
        raise NearkinError("a sparse file cannot tell a rating of 0 from a gap; list user, item and rating")
    frame = cells
    if frame.width < 2:
        raise NearkinError(f"it has one column; name the separator, as in {option('separator', 'space')}")
    is_named = frame.columns != numbered_names(frame.width)
    if not is_named and (_has_header(frame) if options.header is None else options.header):
        names = column_names([str(cell or "") for cell in frame.row(0)])
        frame, is_named = frame[1:].rename(dict(zip(frame.columns, names))), True
    if frame.is_empty():
        raise NearkinError("it holds no ratings")
    return frame, is_named


def _plain_text(path: Path, options: ReadOptions) -> pl.DataFrame | None:
    """Text without quoted cells, which may be split by "::" or spaces too. None for other text."""
    with open_text(path, options) as text:
        sample = [line for line in islice(text, 200) if line.strip()]
        given = options.separator and NAMED.get(options.separator.lower(), options.separator)
        colons = sample and all(line.count("::") >= 2 for line in sample)
        separator = given or ("::" if colons else find_character(sample))
        if not given and 2 * sum(separator in line for line in sample) < len(sample):
            separator = " "
        text.seek(0)
        content = text.read()
    if len(separator) == 1 and ('"' in content or content.startswith("sep=")):
        return None
    if separator == " ":
        content = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", content))
    elif len(separator) > 1:
        content, separator = content.replace(separator, "\x1f"), "\x1f"
    widths = {line.count(separator) for line in content[:_QUICK_BYTES].split("\n")[:-1] if line}
    if len(content) >= _QUICK_BYTES and len(widths) == 1 and separator.isascii():
        try:
            return _parse_with_polars(content, separator)
        except pl.exceptions.PolarsError:
            pass  # the general reader says which line is wrong

    def records() -> Iterator[Record]:
        return numbered_rows(line.rstrip("\n").split(separator) for line in io.StringIO(content))

    return next(read_text_table(records, options, None)).frame


def _parse_with_polars(content: str, separator: str) -> pl.DataFrame:
    frame = pl.read_csv(
        content.encode(), separator=separator, has_header=False, infer_schema=False, quote_char=None
    )
    names = numbered_names(frame.width)
    frame = pl.DataFrame(
        {name: without_gaps(cells).str.normalize("NFC") for name, cells in zip(names, frame)}
    )
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def holds_numbers(cells: pl.Series) -> pl.Series:
    """Null for a missing value."""
    return without_number_gaps(category_text(cells)).str.contains("|".join(NUMBER_PATTERNS.values()))


def _has_header(frame: pl.DataFrame) -> bool:
    first, body = frame.row(0), frame[1:SAMPLE_ROWS]
    is_number = holds_numbers(
        pl.Series([None if cell is None else str(cell) for cell in first], dtype=pl.String)
    )
    if len({"user", "item", "rating"}.intersection(role_of(str(cell)) for cell in first)) == 3:
        return True
    # Identifiers may mix words and numbers, so only a word above ratings is sure to be a name.
    for place in range(2 if frame.width > 2 else 1, frame.width):
        below = holds_numbers(body[:, place]).drop_nulls()
        if is_number[place] is False and 2 * below.sum() >= len(below):
            return True
    if None not in first[1:] and (first[0] is None or role_of(str(first[0])) in ("user", "item")):
        return first[0] is None or first[0] not in body[:, 0]
    if None not in first and len(set(first[1:])) == len(first) - 1 and looks_wide(body):
        raise NearkinError(
            f"its first row may be names or ratings; say which with {option('header', True)} or "
            f"{option('header', False)}"
        )
    return False


def names_rows(column: pl.Series) -> bool:
    return not column.null_count() and column.n_unique() == len(column)


def looks_wide(frame: pl.DataFrame) -> bool:
    """Numbers with missing values, after a column of distinct names or, in a broad table, without one."""
    has_names, sample = names_rows(frame[:, 0]), frame[:SAMPLE_ROWS]
    is_number = [holds_numbers(column) for column in sample.get_columns()[has_names:]]
    # A long file has no missing values among its identifiers.
    has_gaps = any(cells.null_count() for cells in (is_number if has_names else is_number[:2]))
    words, numbers = (sum(int((cells == flag).sum()) for cells in is_number) for flag in (False, True))
    return has_gaps and 4 * words < numbers and (has_names or frame.width > LONG_WIDTH)
