"""Tell a quoted value of several lines from whole rows that two stray quotes have swallowed."""

import re
from collections.abc import Sequence

import polars as pl

from nearkin._runtime import NearkinError, notify, option
from nearkin.readers._header import is_value

_LINE_END = re.compile("\r\n|[\r\n]")


def check_multiline(columns: Sequence[pl.Series], lines: Sequence[int], separator: str) -> None:
    """Object to a cell whose lines would each be a whole row without the quotes. Cells are as written."""
    ambiguous = []
    for place, column in enumerate(columns):
        if column.dtype not in (pl.String, pl.Categorical):
            continue
        column = column.cast(pl.String)
        rows = column.str.contains("[\r\n]").arg_true()
        if len(columns) == 1:  # any line would be a whole row
            ambiguous += [_span(lines[row], column[row]) for row in rows.head(1)]
            continue
        counts = column.gather(rows).str.count_matches(separator, literal=True)
        rows = rows.filter((counts > 0) & (counts % (len(columns) - 1) == 0))
        known: dict[int, set[str]] = {}
        for row, cell in zip(rows, column.gather(rows)):
            pieces = _LINE_END.split(cell)
            fields = _swallowed_fields(pieces, place, len(columns), separator)
            if not fields:
                continue
            span = _span(lines[row], cell)
            for j, _ in fields:
                if j not in known:
                    known[j] = set(columns[j].cast(pl.String).fill_null("").unique())
            if separator == "\t" or all(
                field in known[j] or (is_value(field) and is_value(str(columns[j][row])))
                for j, field in fields
            ):
                raise NearkinError(
                    f"{span} look like rows of their own, but a quote opens on the first and closes on the "
                    f"last; give {option('multiline', False)} if each line is a row, "
                    f"or {option('multiline', True)} if they are one"
                )
            # In prose a space follows a comma.
            if separator != " " and not any(field.startswith(" ") for _, field in fields):
                ambiguous.append(span)
    for span in ambiguous[:1]:
        notify(
            f"read {span} as one row, because a quote opens on the first and closes on the last; "
            f"if each line is a row, give {option('multiline', False)}"
        )


def _span(line: int, cell: str) -> str:
    return f"lines {line} to {line + len(_LINE_END.findall(cell))}"


def _swallowed_fields(pieces: list[str], place: int, width: int, separator: str) -> list[tuple[int, str]]:
    """The fields of other columns among a cell's lines, by column. Empty unless every line is a whole row."""
    first, *middle, last = (piece.split(separator) for piece in pieces)
    middle = [fields for fields in middle if fields != [""]]
    if len(first) != width - place or len(last) != place + 1 or any(len(row) != width for row in middle):
        return []
    placed = [*enumerate(first, place), *(field for row in [*middle, last] for field in enumerate(row))]
    return [(j, field) for j, field in placed if j != place]
