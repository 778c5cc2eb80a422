"""Parquet. Its types say how cells are stored, not what kind of thing a column is."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nearkin._runtime.errors import NearkinError
from nearkin.data._labels import check_unicode
from nearkin.readers._source import Contents, ReadOptions, batch_rows, check_cells


def read_parquet(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    check_unicode([str(path)], "file name")
    try:
        scan = pl.scan_parquet(path, glob=False)
        height, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        if rows is None:
            check_cells(height, width)
        # pandas stores a shuffled or filtered frame's row numbers under this name.
        scan = scan.drop("__index_level_0__", strict=False).fill_nan(None)
        size = batch_rows(rows, width) or height
        for frame in scan.collect_batches(chunk_size=size) if height > size else [scan.collect()]:
            yield Contents(frame)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise NearkinError(f"it is not a readable Parquet file ({reason}); write or copy it again") from None
