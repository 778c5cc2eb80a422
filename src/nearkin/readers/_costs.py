"""Error costs: a CSV matrix with class names, or Weka's cost file."""

import re
from collections.abc import Hashable, Sequence
from itertools import product

import polars as pl

from nearkin._runtime import NearkinError, PathLike, counted, listing, notify, quoted, unknown
from nearkin.data import as_text, match_names, parse_numbers
from nearkin.readers._delimited import file_records
from nearkin.readers._source import ReadOptions, errors_at, existing_path, open_text

CostTable = dict[tuple[Hashable, Hashable], float]


def read_costs(path: PathLike, classes: Sequence[Hashable], encoding: str | None = None) -> CostTable:
    """The cost of each (actual, predicted) pair. `classes` is in Weka's order, which its files rely on."""
    location, options = existing_path(path), ReadOptions(encoding=encoding)
    with errors_at(path):
        with open_text(location, options) as text:
            lines = [words for line in text if (words := line.partition("%")[0].split())]
        if lines and len(lines[0]) == 2 and all(map(str.isdecimal, lines[0])) and len(lines) > 1:
            return _weka_costs(lines, classes)
        rows = [[cell.strip() for cell in row] for _, row in file_records(location, options, False)]
        return _named_costs([row for row in rows if any(row)], classes)


def _costs(actual: Sequence[Hashable], predicted: Sequence[Hashable], cells: Sequence[str]) -> CostTable:
    pairs = list(product(actual, predicted))
    decimal = "," if any(re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", cell) for cell in cells) else "."
    numbers = parse_numbers(pl.Series(cells, dtype=pl.String), decimal).cast(pl.Float64)
    for (truth, guess), cell, is_finite in zip(pairs, cells, numbers.is_finite()):
        if not is_finite or (decimal == "." and "," in cell):
            raise NearkinError(
                f"row {quoted(truth)}, column {quoted(guess)}: {quoted(cell)} is not a cost; "
                "write a plain number in every cell"
            )
    return dict(zip(pairs, numbers))


def _weka_costs(lines: list[list[str]], classes: Sequence[Hashable]) -> CostTable:
    """The numbers of rows and columns, and then a row for each actual class."""
    count, cells = len(classes), [word for line in lines[1:] for word in line]
    if [*map(int, lines[0])] != [count, count] or len(cells) != count * count:
        raise NearkinError(
            f"the data has {count} classes, so it needs the line '{count} {count}' and {count**2} costs"
        )
    notify(f"the cost file names no classes, so its rows and columns are taken as {listing(classes)}")
    return _costs(classes, classes, cells)


def _named_costs(rows: list[list[str]], classes: Sequence[Hashable]) -> CostTable:
    """Predicted classes across the top, and actual ones down the side."""
    for row in rows:
        while not row[-1]:
            row.pop()
    rows = [row for row in rows if len(row) > 1]  # without any title
    if len(rows) < 3:
        raise NearkinError(
            "a cost matrix has the predicted classes in its first row, and a row for each actual class"
        )
    header, *body = rows
    if len(header) - len(body) not in (0, 1) or any(len(row) != len(body) + 1 for row in body):
        raise NearkinError(
            f"each of its {counted(len(body), 'row')} needs a class and then one cost for each class; "
            "fill its gaps, and remove totals and notes"
        )
    across, down = (_classes(names, classes) for names in (header[-len(body) :], [row[0] for row in body]))
    if set(across) != set(down) or len(set(down)) < len(down):
        raise NearkinError("its first row and first column must name the same classes, once each")
    return _costs(down, across, [cell for row in body for cell in row[1:]])


def _classes(names: Sequence[str], classes: Sequence[Hashable]) -> list[Hashable]:
    known, found = [as_text(label) for label in classes], []
    for name, place in zip(names, match_names(names, known)):
        if place is None:
            raise unknown("class", name, known)
        found.append(classes[place])
    return found
