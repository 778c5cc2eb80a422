"""Rows of text cells, from a delimited file or a spreadsheet, to typed frames."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, islice

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, counted, notify, option, parallel_map, quietly
from nearkin.data import NUMBER_PATTERNS, Kind, distinct_text, map_distinct, parse_numbers, without_gaps
from nearkin.readers._codes import as_classes, as_names, find_roles, holds_classes, report_class_as_gap
from nearkin.readers._conversion import ColumnBatch, KindConverter, decimal_evidence
from nearkin.readers._dtype_guesses import ColumnGuess, guess_columns
from nearkin.readers._header import Header, Record, column_names, find_header, numbered_names
from nearkin.readers._kind_inference import are_plain_categories, find_kind, report_code_as_gap
from nearkin.readers._source import (
    Contents,
    KindAndLayout,
    ReadOptions,
    SkippedLines,
    batch_rows,
    check_cells,
)

SAMPLE_ROWS = 1000
_CHUNK_CELLS = 1 << 20
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

# Columns as they are written, and each row's line.
WrittenColumns = tuple[list[pl.Series], Sequence[int]]
# A quicker way to the cells, given the first row's line, the width and what the columns seem to be. It gives
# batches, each with the line after it or None at the end, and stops where the file is irregular.
FastParser = Callable[[int, int, Mapping[int, ColumnGuess]], Iterator[tuple[WrittenColumns, int | None]]]
CellCheck = Callable[[list[pl.Series], Sequence[int]], None]


def read_text_table(
    records: Callable[[], Iterable[Record]],
    options: ReadOptions,
    rows: int | None,
    fast_parser: FastParser | None = None,
    check: CellCheck | None = None,
) -> Iterator[Contents]:
    """`records` starts from the top each time. Batches need `options.expected` to tell the kinds.

    `check` sees the cells as they are written, and may object to them.
    """

    def reread() -> Iterator[ColumnBatch]:
        return (batch for batch, _ in _text_batches(records(), options, rows))

    converter, roles = None, {}
    for batch, is_last in _text_batches(records(), options, rows, fast_parser, check):
        is_whole = is_last and not batch.start
        if is_last and _ends_in_totals(batch, [batch] if is_whole else reread()):
            notify(f"left out the row of totals on line {batch.lines[-1]}")
            columns, copies = ([column[:-1] for column in each] for each in (batch.columns, batch.copies))
            batch = replace(batch, columns=columns, copies=copies, lines=batch.lines[:-1])
        if converter is None:
            roles = find_roles([column.name for column in batch.columns], options)
            batch, kinds = _with_kinds(batch, roles, options)
            converter = KindConverter(kinds, options, None if is_whole else reread)
        if not is_whole and any(column.dtype == pl.Float64 for column in batch.columns):
            converter.decimal = converter.decimal or "."
        columns = converter.convert(batch)
        for j, role in roles.items():
            if role == "target" and columns[j].dtype.is_numeric() and batch.columns[j].dtype == pl.String:
                classes = as_classes(batch.columns[j], columns[j], options)
                columns[j] = columns[j] if classes is None else classes.cast(pl.Categorical)
        yield Contents(
            pl.DataFrame(columns),
            layouts=converter.layouts,
            has_decimal_comma=converter.decimal == ",",
            copies=pl.DataFrame(batch.copies) if options.wants_copies else None,
        )


def _with_kinds(
    batch: ColumnBatch, roles: Mapping[int, str], options: ReadOptions
) -> tuple[ColumnBatch, dict[int, KindAndLayout]]:
    """Each column's kind. Digits that are names stay text."""
    columns, names = list(batch.columns), [column.name for column in batch.columns]
    kinds: dict[int, KindAndLayout] = {}
    for j in options.to_infer(names):
        if columns[j].dtype == pl.Categorical and not are_plain_categories(columns[j]):
            columns[j] = columns[j].cast(pl.String)
        kind = find_kind(columns[j])
        has_role = kind is Kind.NUMBER and columns[j].dtype == pl.String and j in roles
        if kind is Kind.DATE and holds_classes(roles.get(j), options):
            kind = Kind.CATEGORY
        if has_role and roles[j] == "target":
            report_class_as_gap(columns[j], options)
        if has_role and (text := as_names(columns[j], roles[j], options)) is not None:
            columns[j], kind = text, Kind.IDENTIFIER if roles[j] == "identifier" else Kind.CATEGORY
        kinds[j] = kind, None
    return replace(batch, columns=columns), kinds | options.known_kinds(names)


def _text_batches(
    records: Iterable[Record],
    options: ReadOptions,
    rows: int | None,
    fast_parser: FastParser | None = None,
    check: CellCheck | None = None,
) -> Iterator[tuple[ColumnBatch, bool]]:
    """Each batch of named columns, and whether it is the last."""
    records, head, filled = iter(records), [], 0
    while filled < SAMPLE_ROWS and (record := next(records, None)):
        if record[1] or (options.is_new and filled):
            head.append(record)
            filled += bool(record[1])
    sample = [record for record in head if record[1]]
    if not sample:
        raise NearkinError("the file is empty; it needs a header and rows of data")
    header = find_header(sample, options)
    # Separators after the last column are optional.
    first = header.names or sample[header.body][1]
    least = max((j + 1 for j, cell in enumerate(first) if cell.strip()), default=1)
    skipped = SkippedLines()
    body = _filled(chain((record for record in head if record[0] > header.last_line), records), skipped)
    sampled = _text_columns(sample[header.body :], header.width, least)[0]
    guesses = _guesses(header, sampled, options, rows is not None) if fast_parser else {}
    # Columns that come in batches, or are to be copied, are parsed as text first.
    parsed_as, typed_as = (guesses, {}) if rows is None and not options.wants_copies else ({}, guesses)
    quick = None if fast_parser is None else lambda line: fast_parser(line, header.width, parsed_as)
    names, start = None, 0
    for (written, lines), is_last in _split_batches(
        body, quick, batch_rows(rows, header.width), header.width, least
    ):
        typed = [typed_as[j].of_text(cells) if j in typed_as else cells for j, cells in enumerate(written)]
        columns = _cleaned(typed, options)
        if check and not isinstance(lines, range):  # as the fast_parser gives them if no row has two
            check(written, lines)
        if names is None:
            # New rows are judged on the sample alone, so that batches of any size agree.
            names = _named_columns(
                header, columns if options.expected is None else _cleaned(sampled, options), options
            )
        if options.expected is None and options.gaps is None:
            for j, name in names.items():
                report_code_as_gap(written[j], columns[j].alias(name))
        if options.is_new and is_last:
            skipped.report()
        named = [columns[j].alias(name) for j, name in names.items()]
        copies = [written[j].alias(name) for j, name in names.items() if options.wants_copies]
        yield ColumnBatch(named, start, lines, [*sampled, *written], copies), is_last
        start += len(lines)


def _split_batches(
    body: Iterator[Record],
    quick: Callable[[int], Iterator[tuple[WrittenColumns, int | None]]] | None,
    size: int | None,
    width: int,
    least: int,
) -> Iterator[tuple[WrittenColumns, bool]]:
    """At least one batch, and whether each is the last: quickly as far as that goes, then row by row."""
    ahead, held, after = list(islice(body, 1)), None, None
    for written, after in quick(ahead[0][0]) if quick and ahead else ():  # noqa: B007
        if held:
            yield held, False
        held = written
    if held:
        body = dropwhile(lambda record: record[0] < after, body) if after else iter(())
        ahead = list(islice(body, 1))
        yield held, not ahead
        if not ahead:
            return
    while True:
        written = _text_columns(islice(chain(ahead, body), size), width, least)
        ahead = list(islice(body, 1))
        yield written, not ahead
        if not ahead:
            return


def _filled(records: Iterable[Record], skipped: SkippedLines) -> Iterator[Record]:
    for record in records:
        if record[1]:
            yield record
        else:
            skipped.add(record[0])


def _named_columns(header: Header, columns: Sequence[pl.Series], options: ReadOptions) -> dict[int, str]:
    """The names by place, without the columns that have neither a name nor a value."""
    is_filled = [column.null_count() < len(column) for column in columns]
    if header.names is not None:
        names = column_names(header.names)
        kept = [
            j
            for j, name in enumerate(header.names)
            if name or is_filled[j] or names[j] in options.training_columns
        ]
        return {j: names[j] for j in kept}
    used = max((j + 1 for j, filled in enumerate(is_filled) if filled), default=1)
    features = [name for name in options.training_columns if name in (options.expected or ())]
    fitting = [names for names in (options.training_columns, features) if used <= len(names) <= header.width]
    return dict(enumerate(fitting[0] if fitting else numbered_names(used)))


def _guesses(
    header: Header, sampled: Sequence[pl.Series], options: ReadOptions, in_batches: bool
) -> Mapping[int, ColumnGuess]:
    # A short file is read as text, which takes fewer steps for each column.
    if len(sampled[0]) + header.body < SAMPLE_ROWS or (options.wants_copies and not in_batches):
        return {}
    cleaned = _cleaned(sampled, options)
    with quietly():
        names = list(_named_columns(header, cleaned, options).values())
    guesses = guess_columns(names, sampled, cleaned, options) if len(names) == header.width else {}
    fractions = [j for j, guess in guesses.items() if guess.dtype == pl.Float64]
    # A later batch may show that 1.234 is a thousand.
    if in_batches and (options.decimal or decimal_evidence([cleaned[j] for j in fractions])[0]) != ".":
        return {j: guess for j, guess in guesses.items() if j not in fractions}
    return guesses


def _cleaned(columns: Sequence[pl.Series], options: ReadOptions) -> list[pl.Series]:
    """Trimmed, with each accent and space in one form, and with null for a missing value."""

    def normalised(cells: pl.Series) -> pl.Series:
        return cells.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)

    def clean(cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Categorical:
            if clean(distinct := distinct_text(cells)).equals(distinct):
                return cells
            return map_distinct(lambda some: clean(some).cast(pl.Categorical), cells)
        if cells.dtype != pl.String:
            return cells.fill_nan(None) if cells.dtype.is_float() and cells.is_nan().any() else cells
        if (cells.str.len_bytes() != cells.str.len_chars()).any():
            cells = map_distinct(normalised, cells)
        return without_gaps(cells, options.gaps)

    rows = len(columns[0])
    if rows > SAMPLE_ROWS or any(column.dtype != pl.String for column in columns):
        return parallel_map(clean, columns)
    # Short columns may be very many, so they are cleaned as one.
    joined = clean(pl.concat(columns, rechunk=True))
    return [joined.slice(j * rows, rows) for j in range(len(columns))]


def _chunks(records: Iterable[Record], width: int, least: int, lines: list[int]) -> Iterator[list[str]]:
    cells: list[str] = []
    for line, row in records:
        if len(row) != width:
            if len(row) < least or any(map(str.strip, row[width:])):
                is_doubled = sum(map(bool, row)) == width
                raise NearkinError(
                    f"line {line} has {counted(len(row), 'field')} but the table has {width}; correct the "
                    "line, quote values that hold the separator, "
                    f"or name it, as in {option('separator', 'space' if is_doubled else ';')}"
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
        cells = pl.Series(chunk, dtype=pl.String).gather(by_column)
        for j, part in enumerate(parts):
            part.append(cells.slice(j * rows, rows))
    return [part[0] if len(part) == 1 else pl.concat(part) for part in parts], lines


def _ends_in_totals(end: ColumnBatch, batches: Iterable[ColumnBatch]) -> bool:
    """The last row says "Total", alone in its column, and has an empty cell or a true sum."""
    if end.start + len(end.lines) < 3:
        return False
    last = [column[-1] for column in end.columns]
    repeats = {j: 0 for j, cell in enumerate(last) if isinstance(cell, str) and _TOTAL.fullmatch(cell)}
    if not repeats:
        return False
    sums = np.zeros((len(NUMBER_PATTERNS), len(last)))
    with quietly():
        for batch in batches:
            repeats = {j: count + int((batch.columns[j] == last[j]).sum()) for j, count in repeats.items()}
            sums += [_sums(batch.columns, mark) for mark in NUMBER_PATTERNS]
    totals = np.array([_sums([column[-1:] for column in end.columns], mark) for mark in NUMBER_PATTERNS])
    return 1 in repeats.values() and (
        None in last or bool((np.isclose(sums, 2 * totals) & (totals != 0)).any())
    )


def _sums(columns: Sequence[pl.Series], mark: str) -> np.ndarray:
    """Of each column, read with this decimal mark."""
    numbers = (
        each if each.dtype.is_numeric() else parse_numbers(each.cast(pl.String), mark) for each in columns
    )
    return np.nan_to_num([each.cast(pl.Float64).sum() for each in numbers], posinf=0, neginf=0)
