"""Columns of any type as cells that a file can hold."""

import json

import polars as pl

from nearkin.data import to_jsonable


def as_plain_column(column: pl.Series) -> pl.Series:
    """Numbers, dates and flags stay as they are. Nested values become JSON, and all else text."""
    dtype = column.dtype
    if dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if not (dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration)):
        return column
    cells = (each.hex() if isinstance(each, bytes) else to_jsonable(each) for each in column.to_list())
    texts = [
        json.dumps(each, ensure_ascii=False) if isinstance(each, list | dict) else each for each in cells
    ]
    return pl.Series(column.name, texts, pl.String, strict=False)
