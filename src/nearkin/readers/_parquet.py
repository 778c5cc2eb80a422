"""Parquet. Its types say how cells are stored, not what kind of thing a column is."""

from pathlib import Path

import polars as pl

from nearkin._runtime.errors import NearkinError
from nearkin.readers._source import Contents, ReadOptions, check_cells


def read_parquet(path: Path, options: ReadOptions) -> Contents:
    try:
        scan = pl.scan_parquet(path, glob=False)
        check_cells(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise NearkinError(f"it is not a readable Parquet file ({reason}); write or copy it again") from None
    # pandas stores a shuffled or filtered frame's row numbers under this name.
    return Contents(frame.drop("__index_level_0__", strict=False).fill_nan(None))
