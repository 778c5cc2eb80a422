"""Split a regular CSV file with Polars, many times faster than row by row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

import numpy as np
import polars as pl

from nearkin._runtime import parallel_map
from nearkin.data import distinct_text, map_distinct
from nearkin.readers._dtype_guesses import ColumnGuess
from nearkin.readers._source import batch_rows, check_cells

_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
# Bytes are searched in chunks that stay in the processor's cache.
_CHUNK_BYTES = 1 << 18
_PIECE_BYTES, _MOST_BATCH_BYTES = 1 << 16, 1 << 26
_COMMA_NUMBER = r"^[^A-Za-z,]*,\d[^A-Za-z]*([eE]|$)"

# Some rows' columns and lines, and the line after them unless the file ends there.
_Batch = tuple[tuple[list[pl.Series], Sequence[int]], int | None]


def split_whole(
    data: bytes, separator: str, multiline: bool, line: int, width: int, guesses: Mapping[int, ColumnGuess]
) -> Iterator[_Batch]:
    """`split_cells` as one batch, or as none."""
    if found := split_cells(data, separator, multiline, line, width, guesses):
        yield found, None


def split_stream(
    stream: BinaryIO,
    separator: str,
    multiline: bool,
    rows: int,
    line: int,
    width: int,
    guesses: Mapping[int, ColumnGuess],
) -> Iterator[_Batch]:
    """`split_cells` of at most so many `rows` at a time, up to the first batch that it refuses."""
    if any(b"\r" in stream.readline().removesuffix(b"\r\n") for _ in range(line - 1)):
        return
    for data, is_last in _whole_rows(stream, batch_rows(rows, width) or rows):
        if not (found := split_cells(data, separator, multiline, 1, width, guesses)):
            return
        columns, own = found
        lines = range(line, line + len(own)) if isinstance(own, range) else [line - 1 + each for each in own]
        line += len(own) if isinstance(own, range) else data.count(b"\n")
        yield (columns, lines), None if is_last else line


def _whole_rows(stream: BinaryIO, rows: int) -> Iterator[tuple[bytes, bool]]:
    """Runs of lines that end outside quotes, and whether each is the last. It stops where it finds no end."""
    rest, wanted = b"", _PIECE_BYTES
    while True:
        data, ends, is_spent = rest, np.arange(0), False
        while not is_spent and len(ends) < rows and len(data) < _MOST_BATCH_BYTES:
            piece = stream.read(max(wanted - len(data), len(data) // 2, _PIECE_BYTES))
            data, is_spent = data + piece, not piece
            codes = np.frombuffer(data, np.uint8, _end_of_text(data))
            ends = _places(codes, _NEWLINE)
        if is_spent and len(ends) < rows:
            yield data, True
            return
        ends = ends[:rows]
        # Empty lines go with the rows after them, so that `split_cells` sees them.
        is_end = ~np.isin(codes[ends - 1 - (codes[ends - 1] == _RETURN)], (_NEWLINE, _RETURN))
        if b'"' in data:
            is_end &= np.searchsorted(_places(codes, _QUOTE), ends) % 2 == 0
        if not is_end.any():
            return
        cut = ends[is_end][-1] + 1
        data, rest, wanted = data[:cut], data[cut:], cut + cut // 16
        yield data, False


def split_cells(
    data: bytes, separator: str, multiline: bool, line: int, width: int, guesses: Mapping[int, ColumnGuess]
) -> tuple[list[pl.Series], Sequence[int]] | None:
    """The columns of the UTF-8 from `line` on, and each row's line. None unless it keeps to RFC 4180.

    Columns have the types of their `guesses` if all cells allow that, and are text otherwise.
    """
    start = 0
    for _ in range(line - 1):
        start = data.find(b"\n", start) + 1
    stop = max(_end_of_text(data), start)
    codes = np.frombuffer(data, np.uint8, stop)
    has_quotes = data.find(b'"', start) >= 0
    if b"\r" in data and (codes[_places(codes, _RETURN) + 1] != _NEWLINE).any():
        return None
    if has_quotes and not _is_well_quoted(codes[start:], separator):
        return None
    line_count = _count(codes[start:], _NEWLINE) + 1
    check_cells(0 if has_quotes else line_count, width)
    cells = _parsed(data, line, separator, width, guesses) if guesses else None
    # A decimal comma in any column changes what 1.234 means.
    if cells is None or (pl.Float64 in cells.dtypes and any(map(_has_comma_number, _texts(cells)))):
        cells = _parsed(data, line, separator, width, {})
    if cells is None:
        return None
    cells = cells[: len(cells) - max(data.count(b"\n", stop) - 1, 0)]  # the blank lines at the end
    check_cells(len(cells), width)
    lines: Sequence[int] = range(line, line + len(cells))
    if len(cells) != line_count:
        spans = 1 + _count_in_cells(cells, "\n")
        if not multiline or spans.sum() != line_count:
            return None
        lines = (line + np.cumsum(spans) - spans).tolist()
    # Polars fills a short row with nulls but refuses a long one, so the right total means that none is short.
    if cells.to_series(width - 1).has_nulls():
        between = _count(codes[start:], ord(separator)) - (
            _count_in_cells(cells, separator).sum() if has_quotes else 0
        )
        if between != len(cells) * (width - 1):
            return None
    return None if _has_empty_row(data, codes, separator, cells, lines) else (cells.get_columns(), lines)


def _end_of_text(data: bytes) -> int:
    """Where the line ends that close it begin. Only a long run of those takes a copy."""
    tail = data[-64:]
    kept = len(tail.rstrip(b"\r\n"))
    return len(data) - len(tail) + kept if kept else len(data.rstrip(b"\r\n"))


def _has_empty_row(
    data: bytes, codes: np.ndarray, separator: str, cells: pl.DataFrame, lines: Sequence[int]
) -> bool:
    """Only the line itself tells an empty row from a row of missing values."""
    rows = pl.Series(np.arange(len(cells), dtype=np.uint32))
    for column in sorted(
        cells, key=lambda column: (column.dtype == pl.String, column.dtype == pl.Categorical)
    ):
        if column.dtype in (pl.String, pl.Categorical):
            is_blank = map_distinct(lambda some: some.str.contains(r"^\s*$"), column.gather(rows)).fill_null(
                True
            )
        else:
            is_blank = column.is_null().gather(rows)
        if (rows := rows.filter(is_blank)).is_empty():
            return False
    starts = np.concatenate([[0], _places(codes, _NEWLINE) + 1, [len(codes)]])
    texts = (data[starts[lines[row] - 1] : starts[lines[row]]].decode() for row in rows)
    return not all(text.replace(separator, "").replace('"', "").strip() for text in texts)


def _parsed(
    data: bytes, line: int, separator: str, width: int, guesses: Mapping[int, ColumnGuess]
) -> pl.DataFrame | None:
    schema = {f"column_{j + 1}": guesses.get(j, ColumnGuess()).dtype for j in range(width)}
    gaps = {f"column_{j + 1}": guess.gap for j, guess in guesses.items() if guess.gap}
    try:
        cells = pl.read_csv(
            data,
            has_header=False,
            skip_lines=line - 1,
            separator=separator,
            schema=schema,
            null_values=gaps or None,
        )
    except pl.exceptions.PolarsError:
        return None
    return cells.with_columns(parallel_map(lambda j: guesses[j].finish(cells.to_series(j)), list(guesses)))


def _has_comma_number(cells: pl.Series) -> bool:
    return bool(
        (cells if cells.dtype == pl.String else distinct_text(cells)).str.contains(_COMMA_NUMBER).any()
    )


def _texts(cells: pl.DataFrame) -> list[pl.Series]:
    return [column for column in cells if column.dtype in (pl.String, pl.Categorical)]


def _count_in_cells(cells: pl.DataFrame, character: str) -> np.ndarray:
    """How often each row's cells hold the character."""
    counts = (
        text.cast(pl.String).str.count_matches(character, literal=True).fill_null(0) for text in _texts(cells)
    )
    return sum((count.to_numpy() for count in counts), np.zeros(len(cells), np.int64))


def _count(codes: np.ndarray, code: int) -> int:
    return sum(
        int(np.count_nonzero(codes[at : at + _CHUNK_BYTES] == code))
        for at in range(0, len(codes), _CHUNK_BYTES)
    )


def _places(codes: np.ndarray, code: int) -> np.ndarray:
    starts = range(0, len(codes) or 1, _CHUNK_BYTES)
    return np.concatenate([np.flatnonzero(codes[at : at + _CHUNK_BYTES] == code) + at for at in starts])


def _is_well_quoted(codes: np.ndarray, separator: str) -> bool:
    """Quotes open and close in turn, each at the edge of a field or beside another quote."""
    is_edge = np.zeros(256, bool)
    is_edge[[ord(separator), _QUOTE, _NEWLINE, _RETURN]] = True
    seen = 0
    for at in range(0, len(codes), _CHUNK_BYTES):
        quotes = np.flatnonzero(codes[at : at + _CHUNK_BYTES] == _QUOTE) + at
        quotes[seen % 2 :: 2] -= 1
        quotes[1 - seen % 2 :: 2] += 1
        # At either end of the text, a quote is taken for its own neighbour.
        if not is_edge.take(codes.take(quotes, mode="clip")).all():
            return False
        seen += len(quotes)
    return seen % 2 == 0
