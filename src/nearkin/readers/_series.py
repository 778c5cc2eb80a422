"""A column of series, for the formats that hold one a line."""

from collections.abc import Sequence

import polars as pl

from nearkin.data import as_series

_DTYPE = pl.List(pl.List(pl.Float64))


def series_cell(channels: list[list[float]]) -> pl.Series | None:
    """Checked, without its padding, and out of Python's floats, which take four times the room."""
    series = as_series(channels)
    return None if series is None else pl.Series(series).arr.to_list()


def series_column(cells: Sequence[pl.Series | None]) -> pl.Series:
    return pl.Series("series", cells, _DTYPE)
