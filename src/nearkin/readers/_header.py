"""Find where a table starts among the first rows of a sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nearkin._runtime import NearkinError, notify, option, quoted
from nearkin.data import GAP_MARKS, NUMBER_GAP_MARKS, match_names, normalize_text
from nearkin.readers._source import ReadOptions

# A row's line number in the file, and its cells. An empty line has none.
Record = tuple[int, list[str]]

_MAX_TITLE_ROWS = 50
_VALUE = re.compile(r"[-+−($€£]*[.,]?\d[\d.,:/ T-]*([eE][-+]?\d+)?[%)Z]?")
UNNAMED = "unnamed"


@dataclass(frozen=True)
class Header:
    """`names` is None if the table has none. The data starts at record `body`."""

    names: list[str] | None
    body: int
    width: int
    # The last line above the data, or 0.
    last_line: int


def numbered_rows(rows: Iterable[list[str]]) -> Iterator[Record]:
    return ((line, row if any(map(str.strip, row)) else []) for line, row in enumerate(rows, 1))


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def find_header(records: Sequence[Record], options: ReadOptions) -> Header:
    rows = [[cell.strip(" \t\u00a0\ufeff") for cell in cells] for _, cells in records]
    start = _first_table_row(rows)
    first, body = rows[start], rows[start + 1 :]
    if start:
        notify(f"skipped the text above the table, which starts on line {records[start][0]}")
    has_names = options.header
    if has_names is None:
        expected = match_names(options.expected or (), first)
        was_unnamed = (
            "column_1" in options.training_columns
            and options.training_columns[-1] == f"column_{len(options.training_columns)}"
        )
        has_names = any(place is not None for place in expected) or (
            not was_unnamed and _holds_names(first, body, records[start][0], options.gaps or ())
        )
        if not has_names:
            notify(f"the first row looks like data, not column names; if not, give {option('header', True)}")
    is_underlined = has_names and len(body) > 1 and _is_underline(body[0], body[1:])
    if is_underlined:
        notify(f"skipped the dashes under the column names, on line {records[start + 1][0]}")
    above = start + bool(has_names) + bool(is_underlined)
    return Header(first if has_names else None, above, len(first), records[above - 1][0] if above else 0)


def _is_underline(row: list[str], below: Sequence[list[str]]) -> bool:
    """Only dashes, above numbers: a line under the names, or a row of units with none to give."""
    if not any(row) or "".join(row).strip("-–—="):
        return False
    return not any(cell and recurs for cell, recurs in zip(row, _recurring(row, below))) and any(
        map(is_value, below[0])
    )


def _recurring(row: list[str], body: Sequence[list[str]]) -> list[bool]:
    """For each cell, whether its column holds it again."""
    return [any(other[j : j + 1] == [cell] for other in body) for j, cell in enumerate(row)]


def looks_like_names(row: list[str], below: Sequence[list[str]]) -> bool:
    """Words, most of which their columns do not hold again."""
    return (
        bool(below) and not any(map(is_value, row)) and 2 * sum(_recurring(row, below)) < sum(map(bool, row))
    )


def _first_table_row(rows: Sequence[list[str]]) -> int:
    """Titles, export details and group names all fill fewer cells than the header below them."""
    later = rows[len(rows) // 2 :]
    width = Counter(map(len, reversed(later))).most_common(1)[0][0]
    used = {j for row in later for j, cell in enumerate(row[:width]) if cell}
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        filled = {j for j, cell in enumerate(row) if cell}
        if used - {0} <= filled:  # pandas leaves the index's name empty
            if index and looks_like_names(row, rows[index + 1 :]):
                return index
            break
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        is_title = sum(map(bool, row)) == 1 and (
            len(row) < width or (len(used) > 2 and not is_value("".join(row)))
        )
        if not is_title:
            return index
    return 0


def _holds_names(first: list[str], body: Sequence[list[str]], line: int, marks: Sequence[str]) -> bool:
    if first in ([str(j + base) for j in range(len(first))] for base in (0, 1)) and len(first) > 3:
        return True
    if first[1:] == [str(j) for j in range(len(first) - 1)] and not first[0]:
        return True
    over_values, below, other_words = [], [], []
    gaps = {"", *GAP_MARKS, *marks}
    # Beside numbers alone, a word such as "missing" is a gap too; beside other words it is a name.
    if any(map(is_value, first)) and all(
        is_value(cell) or cell in (*gaps, *NUMBER_GAP_MARKS) for cell in first
    ):
        gaps.update(NUMBER_GAP_MARKS)
    for j, cell in enumerate(first):
        column = [row[j] for row in body if len(row) > j and row[j] not in gaps]
        if cell in gaps:
            continue
        if 2 * sum(map(is_value, column)) > len(column) or (not column and is_value(cell)):
            if not is_value(cell):
                return True
            over_values.append(cell)
            below.append(column)
        elif not column or 2 * len(set(column)) <= len(column) or cell in column:
            other_words.append(cell in column)
    if not over_values:
        return not (len(other_words) > 1 and all(other_words))
    if (other_words and all(other_words)) or all(cell in gaps or is_value(cell) for cell in first):
        return False
    if _are_measurements(over_values, below):
        return False
    raise NearkinError(
        f"line {line} may be column names or data (it holds {quoted(over_values[0])}); "
        f"say which with {option('header', True)} or {option('header', False)}"
    )


def _are_measurements(cells: list[str], columns: list[list[str]]) -> bool:
    """Whether numbers in a first row are like those below, and not names such as years or wavelengths."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
        below = [[float(cell.replace(",", ".")) for cell in column if is_value(cell)] for column in columns]
    except ValueError:
        return False
    have_fractions = not all(map(str.isdecimal, cells))
    if len(numbers) > 1 + have_fractions and all(a < b for a, b in pairwise(numbers)):
        return False
    alike = [
        number in column or (not cell.isdecimal() and min(column) <= number <= max(column))
        for cell, number, column in zip(cells, numbers, below)
        if column
    ]
    return any(alike) and 2 * sum(alike) >= len(cells)


def numbered_names(width: int) -> list[str]:
    """What the columns of a file without a header are called."""
    return [f"column_{j + 1}" for j in range(width)]


def column_names(given: Sequence[str]) -> list[str]:
    """A distinct name for each column."""
    wanted = [" ".join(name.split()) or (f"column_{j + 1}" if j else UNNAMED) for j, name in enumerate(given)]
    taken, seen, names = set(map(normalize_text, wanted)), Counter[str](), []
    for name in wanted:
        seen[name] += 1
        if seen[name] > 1:
            while normalize_text(renamed := f"{name}_{seen[name]}") in taken:
                seen[name] += 1
            notify(f"the column name {quoted(name)} is repeated; the repeat is called {quoted(renamed)}")
            name = renamed
        names.append(name)
    return names
