"""Parquet: a file, or a folder of parts. Its types say how cells are stored, not what a column is."""

import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from nearkin._runtime import NearkinError, listing, notify, option, quoted
from nearkin.data import as_text, check_unicode, parse_plain_numbers
from nearkin.readers._source import COMPRESSIONS, Contents, ReadOptions, batch_rows, check_cells, read_bytes

_MAGIC = b"PAR1"
_NAME = re.compile(r".*\.(parquet|parq|pq)(\.(gz|gzip|bz2|xz|snappy|zstd?|lz4|br|brotli))?", re.IGNORECASE)
# Where pandas and Dask keep an index that has no name.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Path) -> bool:
    return _NAME.fullmatch(path.name) is not None or (path.is_file() and _has_magic(path))


def _has_magic(path: Path) -> bool:
    with path.open("rb") as stream:
        if stream.read(4) != _MAGIC:
            return False
        stream.seek(-4, os.SEEK_END)
        return stream.read(4) == _MAGIC


def find_parts(folder: Path) -> list[Path]:
    """The Parquet files in a folder and its key=value folders, with part 2 before part 10."""

    def order(path: Path) -> list[str]:
        return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", path.name)]

    parts = []
    for path in sorted(folder.iterdir(), key=order):
        if path.is_dir():
            parts += find_parts(path) if "=" in path.name and not path.is_symlink() else []
        elif not path.name.startswith(("_", ".")) and is_parquet(path):  # those are a writer's own notes
            parts.append(path)
    return parts


def read_parquet(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    parts = find_parts(path) if path.is_dir() else [path]
    if not parts:
        raise NearkinError("the folder holds no Parquet files; name one that does, or a data file")
    check_unicode(map(str, parts), "file name")
    try:
        sources = [_source(part) for part in parts]
        notes = _PandasMetadata.read(sources[0])
        scans = [pl.scan_parquet(source, glob=False, hive_partitioning=False) for source in sources]
        scan = _joined(scans, [part.relative_to(path) for part in parts], notes, options)
        names = [name for name in scan.collect_schema() if not _UNNAMED_INDEX.fullmatch(name)]
        height = scan.select(pl.len()).collect().item()
        if rows is None:
            check_cells(height, len(names))
        scan = scan.select(pl.nth(scan.collect_schema().names().index(name)) for name in names).fill_nan(None)
        size = batch_rows(rows, len(names)) or height
        for start in range(0, height or 1, size or 1):
            yield notes.contents(scan.slice(start, size).collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise NearkinError(f"it is not a readable Parquet file ({reason}); write or copy it again") from None


def _source(path: Path) -> Path | bytes:
    """A name like a.parquet.gzip mostly tells how the pages inside are packed, but the whole may be too."""
    is_packed = path.suffix.lower() in COMPRESSIONS and path.is_file() and not _has_magic(path)
    return read_bytes(path).getvalue() if is_packed else path


@dataclass(frozen=True)
class _PandasMetadata:
    """What pandas records about the frame that it wrote."""

    columns: Sequence[str] = ()
    index: Sequence[str] = ()
    categories: Sequence[str] = ()

    @classmethod
    def read(cls, source: Path | bytes) -> "_PandasMetadata":
        # A path would be taken for a pattern.
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
            text = pl.read_parquet_metadata(stream).get("pandas")
        if text is None:
            return cls()
        try:
            notes = json.loads(text)
            types = {
                column.get("field_name", column["name"]): column["pandas_type"] for column in notes["columns"]
            }
            # An index of evenly spaced numbers is described, and has no column.
            index = [name for name in notes["index_columns"] if isinstance(name, str)]
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise NearkinError("its notes from pandas are damaged; write or copy it again") from None
        return cls(list(types), index, [name for name, dtype in types.items() if dtype == "categorical"])

    def contents(self, frame: pl.DataFrame) -> Contents:
        index = [name for name in frame.columns if name in self.index]
        # Parquet stores categories that are numbers as plain numbers.
        coded = [name for name in self.categories if name in frame.columns and frame[name].dtype.is_numeric()]
        return Contents(frame, identifiers=index if len(index) < frame.width else (), coded=coded)


def _joined(
    scans: list[pl.LazyFrame], parts: list[Path], notes: _PandasMetadata, options: ReadOptions
) -> pl.LazyFrame:
    """The parts one after another, with a column for each key in the names of their folders."""
    keys = [*map(_keys, parts)]
    stored = scans[0].collect_schema().names()
    if len(scans) == 1 and not keys[0]:
        return scans[0]
    added = [key for key in keys[0] if key not in stored]
    for scan, own, part in zip(scans, keys, parts):
        if differing := {*scan.collect_schema(), *own} ^ {*stored, *added}:
            raise NearkinError(
                f"its parts {quoted(parts[0], 80)} and {quoted(part, 80)} differ in the columns "
                f"{listing(sorted(differing))}; name one file, or a folder of parts of one table"
            )
    names = [*added, *stored]
    if set(names) <= set(notes.columns):
        names.sort(key=notes.columns.index)
    elif added and options.target is None:
        notify(
            f"the folders' names give the column {listing(added)}, which is put first; "
            f"if it is the target, give {option('target', added[0])}"
        )
    values = {key: _key_values([own.get(key) for own in keys]) for key in added}
    for index, scan in enumerate(scans):
        scan = scan.with_columns(
            pl.lit(column[index], column.dtype).alias(key) for key, column in values.items()
        )
        order = scan.collect_schema().names()
        scans[index] = scan.select(pl.nth(order.index(name)) for name in names)
    return pl.concat(scans, how="vertical_relaxed")


def _keys(part: Path) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in part.parts[:-1])
    return {unquote(key): unquote(value) for key, _, value in pairs}


def _key_values(texts: list[str | None]) -> pl.Series:
    """Numbers or dates if nothing is lost by that: "007" is not 7."""
    cells = pl.Series([None if text == _NULL_KEY else text for text in texts], dtype=pl.String)
    for values in (parse_plain_numbers(cells), cells.str.to_date("%Y-%m-%d", strict=False)):
        if values is not None and all(
            cell in (str(value), as_text(value), None) for cell, value in zip(cells, values)
        ):
            return values
    return cells
