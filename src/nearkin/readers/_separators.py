"""Find what separates the fields of a text file, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from nearkin._runtime import NearkinError, quoted
from nearkin.data import STRUCTURED_KINDS, Kind, match_names, parse_kind
from nearkin.readers._header import is_value
from nearkin.readers._source import ReadOptions

# Any mix of spaces and tabs; and tabs, of which several in a row count as one.
WHITESPACE, TAB_RUNS = " ", "\t+"
# The comma is last: where it fits as well as another, it is a decimal comma.
CHARACTERS = "\t;|,"
NAMED = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "comma": ",", "semicolon": ";"}

# For a single column, whose cells may hold any of the others.
_NO_SEPARATOR = "\x1f"
_WORD = re.compile(r'"(?:[^"\\]|\\.|"")*+"(?!\S)|[^ \t\r\n]+')
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|\.\d+)([eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")
# More of a line tells nothing new, and takes time.
_MAX_SAMPLED_LINE = 1 << 20


def choose_separator(given: str | None, lines: Sequence[str], options: ReadOptions) -> str:
    if given:
        separator = NAMED.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise NearkinError(f"the separator must be one character, 'tab' or 'space', not {quoted(given)}")
        return separator
    separator = find_character(lines)
    filled = [line for line in lines if line.strip()]
    if not filled or max(map(len, filled)) > _MAX_SAMPLED_LINE:
        return separator
    if _expects_one_text_column(options) and 0 in match_names(
        options.expected or (), [filled[0].strip().strip('"')]
    ):
        return _NO_SEPARATOR
    if _has_tab_runs(filled, separator):
        return WHITESPACE if _is_plain_table(filled) else TAB_RUNS
    is_spaced = not _expects_one_text_column(options) and _is_plain_table(filled)
    return WHITESPACE if is_spaced and not _splits_better(separator, filled) else separator


def find_character(lines: Sequence[str]) -> str:
    """The one under which the most rows have the same number of fields."""

    def agreement(separator: str) -> float:
        if not any(separator in line for line in lines):
            return 0.0
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
        except csv.Error:
            return 0.0
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return most / widths.total() if most else 0.0

    shares = {separator: agreement(separator) for separator in CHARACTERS}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= 0.5 else ","


def _expects_one_text_column(options: ReadOptions) -> bool:
    """Whether the only column that is asked for has spaces in its cells as a rule."""
    kinds = [kind for kind, _ in options.expected_kinds().values()]
    kinds = kinds or [parse_kind(kind)[0] for kind in (options.kinds or {}).values()]
    return len(kinds) == 1 and kinds[0] in (*STRUCTURED_KINDS, Kind.TEXT, Kind.DATE)


def _has_tab_runs(lines: Sequence[str], separator: str) -> bool:
    """The rows are of one length only once their doubled tabs are made single."""
    fields = [line.rstrip().split("\t") for line in lines]
    filled = {len(row) - row[1:].count("") for row in fields}
    is_ragged = len(set(map(len, fields))) > 1
    return (separator == "\t" or separator not in lines[0]) and is_ragged and len(filled) == 1


def _is_plain_table(lines: Sequence[str]) -> bool:
    """Split at white space, the rows are equally long, and a column holds numbers or quoted names."""
    rows = [_WORD.findall(line) for line in lines]
    width = len(rows[-1])
    start = max((index + 1 for index, row in enumerate(rows) if len(row) != width), default=0)
    if width < 2 or (start and 2 * start > len(rows)):
        return False
    if start:
        is_title = not any(map(is_value, rows[start])) and any(map(is_value, rows[-1]))
        lacks_one_name = len(rows[start - 1]) == width - 1 > 1 and "\t" not in lines[start - 1]
        if not (is_title or lacks_one_name):
            return False
    body = rows[start + 1 :] or rows[start:]
    return any(
        2 * sum(bool(_NUMBER.fullmatch(word)) or word[0] == '"' for word in column) > len(body)
        for column in zip(*body)
    )


def _splits_better(separator: str, lines: Sequence[str]) -> bool:
    """Whether a table that white space would split is split better by `separator`."""
    later = lines[len(lines) // 2 :]
    if separator != "\t":
        words = (word for line in later for word in _WORD.findall(line) if separator in word)
        return not all(_NUMBER.fullmatch(word) or re.fullmatch('"[^"]*"', word) for word in words)
    if len({line.rstrip().count("\t") for line in later}) > 1:
        return False
    return not any(_holds_numbers(field) for line in later for field in line.split("\t"))


def _holds_numbers(field: str) -> bool:
    words = field.split()
    are_numbers = sum(bool(_NUMBER.fullmatch(word)) for word in words) > 1
    return are_numbers and '"' not in field[:1] and not _GROUPED_NUMBER.fullmatch(field.strip())
