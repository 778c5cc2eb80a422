"""What every format's reader is given, and what it gives back."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import polars as pl

from nearkin._runtime.errors import NearkinError, on_command_line, option
from nearkin.data._kinds import Kind, KindOptions, locate, match, parse_kind

MOST_BYTES = 4 << 30
MOST_CELLS = 1 << 30
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

ChosenKind = tuple[Kind, str | None]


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
    # The kinds that the columns had in training. Other columns are then of no interest.
    expected: Mapping[str, Kind] | None = None
    # The training file's column names, for a file that has none.
    layout: Sequence[str] = ()

    def ignored(self, names: Sequence[str]) -> set[int]:
        return {find_column(column, names) for column in self.ignore}

    def chosen(self, names: Sequence[str]) -> dict[int, ChosenKind]:
        return {find_column(column, names): parse_kind(kind) for column, kind in (self.kinds or {}).items()}

    def settled(self, names: Sequence[str]) -> dict[int, ChosenKind]:
        """The kinds that need not be found from the cells."""
        kinds: dict[int, ChosenKind] = {}
        if self.expected is not None:
            kinds = dict.fromkeys(range(len(names)), (Kind.TEXT, None))
            for place, kind in zip(match(self.expected, names), self.expected.values()):
                if place is not None:
                    kinds[place] = (kind, None)
        return kinds | self.chosen(names) | dict.fromkeys(self.ignored(names), (Kind.TEXT, None))


def find_column(column: str | int, names: Sequence[str]) -> int:
    """As in Weka, the command line also takes "first", "last" or a number counted from 1."""
    if on_command_line.get() and isinstance(column, str) and match([column], names) == [None]:
        if column.isdecimal() and 1 <= int(column) <= len(names):
            return int(column) - 1
        column = {"first": 0, "last": -1}.get(column.lower(), column)
    return locate(column, names, len(names))


@dataclass(frozen=True)
class Contents:
    """A frame; or a CSR matrix, with the column names or the labels that its format has."""

    cells: pl.DataFrame | Any
    names: Sequence[str] | None = None
    label: pl.Series | None = None
    weights: np.ndarray | None = None
    # Set by a format that declares its columns' kinds.
    declared: Mapping[str, Kind] = field(default_factory=dict)
    zero_based: bool | None = None


def read_bytes(path: Path) -> io.BytesIO:
    """The file's bytes, unpacked."""
    unpack = COMPRESSIONS.get(path.suffix.lower())
    data = io.BytesIO()
    too_large = NearkinError(f"it holds more than {MOST_BYTES >> 30} GiB; split it, or save it as Parquet")
    if path.stat().st_size > MOST_BYTES:
        raise too_large
    with path.open("rb") as packed:
        stream = unpack(packed) if unpack else packed
        try:
            while chunk := stream.read(1 << 24):
                data.write(chunk)
                if data.tell() > MOST_BYTES:
                    raise too_large
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise NearkinError(
                f"it cannot be unpacked ({error}); copy it again or correct its name"
            ) from None
    data.seek(0)
    return data


@contextmanager
def open_text(path: Path, options: ReadOptions, newline: str | None = None) -> Iterator[TextIO]:
    encoding = options.encoding or "utf-8-sig"
    try:
        text = io.TextIOWrapper(read_bytes(path), encoding, newline=newline)
    except LookupError:
        raise NearkinError(f"unknown encoding {encoding!r}; try utf-8, cp1252 or utf-16") from None
    try:
        yield text
    except UnicodeError:
        raise NearkinError(
            f"it is not {options.encoding or 'UTF-8'} text; name its encoding, such as "
            f"{option('encoding', 'cp1252')} for Excel's CSV or {option('encoding', 'utf-16')} for its Unicode text"
        ) from None


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise NearkinError(f"its {rows:,} x {columns:,} cells exceed the limit of {MOST_CELLS:,}; split it")
