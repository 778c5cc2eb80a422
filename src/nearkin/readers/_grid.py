"""Rows of text cells, from a delimited file or a spreadsheet, to typed frames."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import polars as pl

from nearkin._runtime.errors import NearkinError, counted, notify, option, quietly
from nearkin.data._numbers import PATTERNS, parse_numbers, without_gaps
from nearkin.readers._columns import find_kind
from nearkin.readers._conversion import Batch, Converter
from nearkin.readers._header import Header, Record, column_names, find_header
from nearkin.readers._source import Contents, ReadOptions, batch_rows, check_cells

SAMPLE_ROWS = 1000
_CHUNK_CELLS = 1 << 20
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

# A quicker way to the cells, given the first row's line and the width. It gives None for an irregular file.
Shortcut = Callable[[int, int], pl.DataFrame | None]


def read_grid(
    records: Callable[[], Iterable[Record]],
    options: ReadOptions,
    rows: int | None,
    shortcut: Shortcut | None = None,
) -> Iterator[Contents]:
    """`records` starts from the top each time. Batches need `options.expected` to settle the kinds."""

    def reread() -> Iterator[Batch]:
        return (batch for batch, _ in _text_batches(records(), options, rows))

    converter = None
    for batch, is_last in _text_batches(records(), options, rows, shortcut):
        is_whole = is_last and not batch.start
        if is_last and _ends_in_totals(batch, [batch] if is_whole else reread()):
            notify(f"left out the row of totals on line {batch.lines[-1]}")
            batch = Batch([column[:-1] for column in batch.columns], batch.start, batch.lines[:-1])
        names = [column.name for column in batch.columns]
        if converter is None:
            kinds = {j: (find_kind(batch.columns[j]), None) for j in options.unsettled(names)}
            converter = Converter(kinds | options.settled(names), options, None if is_whole else reread)
        frame = pl.DataFrame(converter.convert(batch))
        yield Contents(frame, layouts=converter.layouts)


def _text_batches(
    records: Iterable[Record], options: ReadOptions, rows: int | None, shortcut: Shortcut | None = None
) -> Iterator[tuple[Batch, bool]]:
    """Each batch of named text columns, and whether it is the last."""
    filled = (record for record in records if any(map(str.strip, record[1])))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        raise NearkinError("the file is empty; it needs a header and rows of data")
    header = find_header(sample, options)
    # Separators after the last column are optional.
    least = max(j + 1 for j, cell in enumerate(header.names or sample[header.body][1]) if cell.strip())
    body, start = chain(sample[header.body :], filled), 0
    ahead = list(islice(body, 1))
    size = batch_rows(rows, header.width)
    names = None
    while ahead or not start:
        quick = _by_shortcut(shortcut, ahead[0][0], header.width) if shortcut and ahead else None
        columns, lines = quick or _text_columns(islice(chain(ahead, body), size), header.width, least)
        ahead = [] if quick else list(islice(body, 1))
        if names is None:
            # New rows are judged on the sample alone, so that batches of any size agree.
            is_new = options.expected is not None
            judged = _text_columns(sample[header.body :], header.width, least)[0] if is_new else columns
            names = _named_columns(header, [column.null_count() < len(column) for column in judged], options)
        yield Batch([columns[j].alias(name) for j, name in names.items()], start, lines), not ahead
        start += max(len(lines), 1)


def _named_columns(header: Header, is_filled: Sequence[bool], options: ReadOptions) -> dict[int, str]:
    """The names by place, without the columns that have neither a name nor a value."""
    if header.names is not None:
        names = column_names(header.names)
        kept = [
            j for j, name in enumerate(header.names) if name or is_filled[j] or names[j] in options.layout
        ]
        return {j: names[j] for j in kept}
    used = max((j + 1 for j, filled in enumerate(is_filled) if filled), default=1)
    features = [name for name in options.layout if name in (options.expected or ())]
    fitting = [layout for layout in (options.layout, features) if used <= len(layout) <= header.width]
    return dict(enumerate(fitting[0] if fitting else [f"column_{j + 1}" for j in range(used)]))


def _by_shortcut(shortcut: Shortcut, line: int, width: int) -> tuple[list[pl.Series], Sequence[int]] | None:
    cells = shortcut(line, width)
    if cells is None:
        return None
    # Plain numbers need no cleaning.
    numbers = pl.all().cast(pl.Float64, strict=False).fill_nan(None)
    are_plain = cells.select(numbers.null_count() == pl.all().null_count()).row(0)
    columns = [column if is_plain else _cleaned(column) for column, is_plain in zip(cells, are_plain)]
    is_empty = pl.all_horizontal(pl.all().is_null()).any()
    if all(column.has_nulls() for column in columns) and pl.DataFrame(columns).select(is_empty).item():
        return None
    return columns, range(line, line + len(cells))


def _cleaned(cells: pl.Series) -> pl.Series:
    return without_gaps(cells.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True))


def _chunks(records: Iterable[Record], width: int, least: int, lines: list[int]) -> Iterator[list[str]]:
    cells: list[str] = []
    for line, row in records:
        if len(row) != width:
            if len(row) < least or any(map(str.strip, row[width:])):
                raise NearkinError(
                    f"line {line} has {counted(len(row), 'field')} but the table has {width}; correct the "
                    "line, quote values that hold the separator, "
                    f"or name it, as in {option('separator', ';')}"
                )
            row = (row + [""] * width)[:width]
        cells += row
        lines.append(line)
        if len(cells) >= _CHUNK_CELLS:
            check_cells(len(lines), width)
            yield cells
            cells = []
    yield cells


def _text_columns(records: Iterable[Record], width: int, least: int) -> tuple[list[pl.Series], list[int]]:
    """Cells become Arrow text a chunk at a time: as Python strings they would take five times the room."""
    lines: list[int] = []
    parts: list[list[pl.Series]] = [[] for _ in range(width)]
    for chunk in _chunks(records, width, least, lines):
        rows = len(chunk) // width
        by_column = np.arange(len(chunk)).reshape(rows, width).T.ravel()
        cells = _cleaned(pl.Series(chunk, dtype=pl.String)).gather(by_column)
        for j, part in enumerate(parts):
            part.append(cells.slice(j * rows, rows))
    return [part[0] if len(part) == 1 else pl.concat(part) for part in parts], lines


def _ends_in_totals(end: Batch, batches: Iterable[Batch]) -> bool:
    """The last row says "Total", alone in its column, and has an empty cell or a true sum."""
    if end.start + len(end.lines) < 3:
        return False
    last = [column[-1] for column in end.columns]
    repeats = {j: 0 for j, cell in enumerate(last) if _TOTAL.fullmatch(cell or "")}
    if not repeats:
        return False
    sums = np.zeros((len(PATTERNS), len(last)))
    with quietly():
        for batch in batches:
            repeats = {j: count + int((batch.columns[j] == last[j]).sum()) for j, count in repeats.items()}
            sums += _sums(batch.columns)
    totals = _sums([column[-1:] for column in end.columns])
    return 1 in repeats.values() and (
        None in last or bool((np.isclose(sums, 2 * totals) & (totals != 0)).any())
    )


def _sums(columns: Sequence[pl.Series]) -> np.ndarray:
    """Of each column under each decimal mark."""
    return np.nan_to_num(
        [[parse_numbers(column, mark).cast(pl.Float64).sum() for column in columns] for mark in PATTERNS],
        posinf=0,
        neginf=0,
    )
