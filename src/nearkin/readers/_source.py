"""What every format's reader is given, and what it gives back."""

import bz2
import errno
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Literal, TextIO, TypeVar

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, PathLike, counted, notify, option, quoted
from nearkin.data import (
    GAP_VALUE,
    NUMBER_PATTERNS,
    Kind,
    KindOptions,
    SparseMatrix,
    locate_column,
    match_names,
    parse_kind,
    two_digit_year_start,
)

MAX_BYTES = 4 << 30
MAX_CELLS = 1 << 30
MAX_LINE_BYTES = 1 << 28
_MAX_BATCH_CELLS = 1 << 23
COMPRESSIONS: dict[str, Callable[..., io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}

KindAndLayout = tuple[Kind, str | None]
# A frame, or a CSR matrix for a sparse format.
Cells = pl.DataFrame | SparseMatrix
Target = str | int | Literal[False] | None
Row = TypeVar("Row")


@dataclass(frozen=True)
class ReadOptions:
    """The options of `nk.read`, and what is known from the data that a model was trained on."""

    kinds: KindOptions | None = None
    ignore: Sequence[str | int] = ()
    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    n_features: int | None = None
    zero_based: bool | None = None
    gaps: Sequence[str] | None = None
    multiline: bool | None = None
    # As in Weka, a column may also be given as "first", "last" or the text of a number counted from 1.
    weka_columns: bool = False
    # What columns are for, which decides whether their digits are numbers or names. The task may also be
    # "auto", for the one that the target suggests; None leaves it open.
    target: Target = False
    may_lack_target: bool = False
    task: str | None = None
    group: str | None = None
    # The start of the century of two-digit years, as `Schema.first_year`.
    first_year: int | None = field(default_factory=two_digit_year_start)
    # The rows are to be predicted, so none may be passed over in silence.
    is_new: bool = False
    # The kinds that the columns had in training, with their layouts as `Schema.written_kind` gives them.
    # Other columns are then of no interest.
    expected: Mapping[str, Kind | str] | None = None
    # The training file's column names, for a file that has none.
    training_columns: Sequence[str] = ()
    # How the training file was written, for where this one leaves it open: with decimal commas, and with
    # "dmy" or "mdy" in each of these columns.
    had_decimal_comma: bool = False
    date_orders: Mapping[str, str] = field(default_factory=dict)
    # Numbers that mark a gap in one column, as "age=0", or in all, as "*=-999".
    gap_values: Sequence[str] = ()
    drop_duplicates: bool = False
    # Whether to give all columns as they were written too.
    wants_copies: bool = False

    def with_gaps(self, marks: Sequence[str]) -> "ReadOptions":
        """Marks like "age=0" add to the usual ones, and any others replace them."""
        values = [mark for mark in marks if GAP_VALUE.fullmatch(mark)]
        plain = [mark for mark in marks if mark not in values]
        return replace(self, gaps=plain if plain or not values else None, gap_values=values)

    def find_column(self, column: str | int, names: Sequence[str]) -> int:
        if self.weka_columns and isinstance(column, str) and match_names([column], names) == [None]:
            if column.isdecimal() and 1 <= int(column) <= len(names):
                return int(column) - 1
            column = {"first": 0, "last": -1}.get(column.lower(), column)
        return locate_column(column, names, len(names))

    def check_decimal(self) -> None:
        if self.decimal not in (None, *NUMBER_PATTERNS):
            raise NearkinError(f"the decimal mark must be '.' or ',', not {quoted(self.decimal)}")

    def ignored(self, names: Sequence[str]) -> set[int]:
        return {self.find_column(column, names) for column in self.ignore}

    def given_kinds(self, names: Sequence[str]) -> dict[int, KindAndLayout]:
        kinds = (self.kinds or {}).items()
        return {self.find_column(column, names): parse_kind(kind) for column, kind in kinds}

    def expected_kinds(self) -> dict[str, KindAndLayout]:
        kinds = (self.expected or {}).items()
        return {name: (Kind.OTHER, None) if kind == Kind.OTHER else parse_kind(kind) for name, kind in kinds}

    def known_kinds(self, names: Sequence[str]) -> dict[int, KindAndLayout]:
        """The kinds that need not be found from the cells."""
        expected, ignored = self.expected_kinds(), self.ignored(names)
        kinds = {j: kind for j, kind in zip(match_names(expected, names), expected.values()) if j is not None}
        return {j: kind for j, kind in (kinds | self.given_kinds(names)).items() if j not in ignored}

    def to_infer(self, names: Sequence[str]) -> list[int]:
        """The columns whose kinds have to be found."""
        known = self.known_kinds(names).keys() | self.ignored(names)
        return [j for j in range(len(names)) if j not in known and self.expected is None]


@dataclass(frozen=True)
class Contents:
    """All or some rows of a file: a frame, or a CSR matrix with the column names that its format has."""

    cells: Cells
    names: Sequence[str] | None = None
    # Beside a matrix without names, its labels. Beside one with names, the columns that are not numbers.
    label: pl.Series | None = None
    others: Mapping[int, pl.Series] = field(default_factory=dict)
    weights: np.ndarray | None = None
    # Set by a format that declares its columns' kinds.
    declared: Mapping[str, Kind] = field(default_factory=dict)
    # The column that the format marks as the label, and whether its numbers are classes.
    target: str | None = None
    has_classes: bool = False
    zero_based: bool | None = None
    # Set by a reader that has given the columns their known kinds: how it took them to be written.
    layouts: Mapping[int, str | None] | None = None
    has_decimal_comma: bool = False
    # The columns that the format marks as names of the rows.
    identifiers: Sequence[str] = ()
    # The columns of numbers that the format marks as categories.
    coded: Sequence[str] = ()
    # The same rows as they were written, where the options ask for them.
    copies: pl.DataFrame | None = None

    @property
    def frame(self) -> pl.DataFrame:
        assert isinstance(self.cells, pl.DataFrame)
        return self.cells


def _open_line_length(chunk: bytes, before: int) -> int:
    """The length so far of the line in which `chunk` ends, given that of the one in which it starts."""
    first = len(chunk)
    for end in (b"\n", b"\r"):
        first = found if (found := chunk.find(end, 0, first)) >= 0 else first
    if before + first > MAX_LINE_BYTES:
        raise NearkinError(f"it has a line of more than {MAX_LINE_BYTES >> 20} MiB; is it a data file?")
    last = chunk.rfind(b"\n")
    last = max(last, chunk.rfind(b"\r", last + 1))
    return before + len(chunk) if last < 0 else len(chunk) - 1 - last


class _DecompressedStream(io.RawIOBase):
    """A file's bytes as they are read, unpacked if its name says so."""

    def __init__(self, path: Path) -> None:
        self._stream: io.BufferedIOBase = io.BytesIO()  # for `close`, should the file not open
        self._stream = COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb")
        self._line_length = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        try:
            chunk = self._stream.read(size)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise NearkinError(
                f"it cannot be unpacked ({error}); copy it again or correct its name"
            ) from None
        self._line_length = _open_line_length(chunk, self._line_length)
        return chunk

    def readinto(self, buffer: Any) -> int:
        chunk = self.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        self._stream.close()
        super().close()


def existing_path(location: PathLike) -> Path:
    path = Path(location).expanduser()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "no such file; check its name and folder", str(location))
    return path


def uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def open_bytes(path: Path) -> BinaryIO:
    """The file's bytes, unpacked as they are read."""
    return io.BufferedReader(_DecompressedStream(path), 1 << 18)


def read_bytes(path: Path) -> io.BytesIO:
    """The file's bytes, unpacked. One past the limit is refused before any of it is parsed."""
    data, size = io.BytesIO(), path.stat().st_size
    if path.is_file() and path.suffix.lower() not in COMPRESSIONS and size <= min(MAX_BYTES, MAX_LINE_BYTES):
        return io.BytesIO(path.read_bytes())
    with _DecompressedStream(path) as stream:
        while size <= MAX_BYTES and (chunk := stream.read(1 << 20)):
            data.write(chunk)
            size = data.tell()
    if size > MAX_BYTES:
        raise NearkinError(f"it holds more than {MAX_BYTES >> 30} GiB; split it, or save it as Parquet")
    data.seek(0)
    return data


@contextmanager
def open_text(
    path: Path, options: ReadOptions, newline: str | None = None, streaming: bool = False
) -> Iterator[TextIO]:
    """With `streaming`, the file is read as it is needed and may be of any size."""
    encoding = options.encoding or "utf-8"
    encoding = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    with open_bytes(path) if streaming else read_bytes(path) as data:
        try:
            text = io.TextIOWrapper(data, encoding, newline=newline)
        except LookupError:
            raise NearkinError(f"unknown encoding {encoding!r}; try utf-8, cp1252 or utf-16") from None
        try:
            yield text
        except UnicodeError:
            raise wrong_encoding(options) from None


def wrong_encoding(options: ReadOptions) -> NearkinError:
    return NearkinError(
        f"it is not {options.encoding or 'UTF-8'} text; name its encoding, such as "
        f"{option('encoding', 'cp1252')} for Excel's CSV "
        f"or {option('encoding', 'utf-16')} for its Unicode text"
    )


def numbered_lines(text: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, trimmed."""
    return ((number, line) for number, line in enumerate(map(str.strip, text), 1) if line)


class SkippedLines:
    """The empty lines of a file of new rows, which get no prediction."""

    def __init__(self) -> None:
        self._first: list[int] = []
        self._count = 0

    def add(self, line: int) -> None:
        self._count += 1
        if self._count <= 8:
            self._first.append(line)

    def report(self) -> None:
        if self._count:
            more = f" and {self._count - len(self._first):,} more" if self._count > len(self._first) else ""
            notify(
                f"skipped {counted(self._count, 'empty line')}, without a prediction: "
                f"line{'s' * (self._count > 1)} {', '.join(map(str, self._first))}{more}"
            )


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Start the message of any `NearkinError` with the file or line that it is about."""
    try:
        yield
    except NearkinError as error:
        raise NearkinError(f"{place}: {error}") from None


def batch_rows(rows: int | None, width: int) -> int | None:
    """Fewer rows where the table is very wide."""
    return rows and min(rows, max(1, _MAX_BATCH_CELLS // max(width, 1)))


def in_batches(items: Iterable[Row], rows: int | None) -> Iterator[list[Row]]:
    """At least one list, even of nothing."""
    remaining = iter(items)
    yield list(islice(remaining, rows))
    while batch := list(islice(remaining, rows)):
        yield batch


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise NearkinError(f"its {rows:,} x {columns:,} cells exceed the limit of {MAX_CELLS:,}; split it")
