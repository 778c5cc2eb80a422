"""Strings and series, read from a table and laid end to end."""

from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from nearkin._runtime import (
    LANES,
    NearkinError,
    cached_property,
    checkpoint,
    counted,
    kind_option,
    lane_array,
    listing,
    notify,
    quoted,
    row_label,
)
from nearkin.data import Kind, RowIndex, Table
from nearkin.measures._measure import Measure
from nearkin.measures._traits import Traits


class Sequences:
    """Item i is `values[starts[i]:][:lengths[i]]`: code points, or a row of channels for each step.

    A selection shares the values.
    """

    def __init__(self, values: np.ndarray, lengths: np.ndarray, starts: np.ndarray | None = None) -> None:
        self.values, self.lengths = values, np.ascontiguousarray(lengths, np.int64)
        self.starts = np.cumsum(self.lengths) - lengths if starts is None else np.ascontiguousarray(starts)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: RowIndex) -> Self:
        return type(self)(self.values, self.lengths[rows], self.starts[rows])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.values, self.starts, self.lengths

    @property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @cached_property
    def by_length(self) -> np.ndarray:
        return np.argsort(self.lengths, kind="stable")

    def item(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] :][: self.lengths[row]]

    def steps(self) -> np.ndarray:
        """For each step of each item in turn, its place within the item."""
        return np.arange(self.lengths.sum()) - np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)

    def compacted(self) -> "Sequences":
        """These items in values of their own."""
        return Sequences(self.values[np.repeat(self.starts, self.lengths) + self.steps()], self.lengths)

    def tiles(self, padding: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows of like length, eight at a time, and their values as (steps * channels, lanes)."""
        for first in range(0, len(self), LANES):
            members = self.by_length[first : first + LANES]
            tile = lane_array(self.item(members[-1]).size)
            tile[:] = padding
            for lane, row in enumerate(members):
                values = self.item(row).ravel()
                tile[: len(values), lane] = values
            yield members, tile


def run_to_end(advance: Callable[..., bool], *arguments: object) -> None:
    """Call compiled code until it is done. Its last argument is where it notes how far it came."""
    progress = np.zeros(8, dtype=np.int64)
    while not advance(*arguments, progress):
        checkpoint()


def tiled_block(
    rows: Sequences,
    columns: Sequences,
    padding: float,
    advance: Callable[..., bool],
    depth: int,
    *form: object,
) -> np.ndarray:
    """A symmetric measure's block, from `advance(tile, lengths, others, *form, scratch, out, progress)`.

    That fills `out[other, lane]`, with `depth` rows of scratch for each step of the tile and one more.
    """
    if min(len(rows), len(columns)) < LANES and len(rows) < len(columns):
        return np.ascontiguousarray(tiled_block(columns, rows, padding, advance, depth, *form).T)
    block, out = np.empty((len(rows), len(columns))), lane_array(len(columns))
    scratch = lane_array(depth * (rows.longest + 1))
    for members, tile in rows.tiles(padding):
        checkpoint()
        run_to_end(advance, tile, rows.lengths[members], columns.arrays, *form, scratch, out)
        block[members] = out[:, : len(members)].T
    return block


def _only_one(measure: Measure, table: Table, positions: list[int], what: str) -> np.ndarray:
    if len(positions) > 1:
        names = [table.schema.name(position) for position in positions]
        raise NearkinError(
            f"{measure!r} reads one column of {what}, but there are {listing(names)}; "
            f"choose one, as in {measure!r}.on({names[0]!r})"
        )
    return np.array(positions, dtype=np.int64)


def series_columns(table: Table) -> list[int]:
    return sorted(position for position in table.items if table.schema.kind(position) is Kind.SERIES)


def series_column(measure: Measure, table: Table) -> np.ndarray:
    return _only_one(measure, table, series_columns(table), "series")


class StringMeasure(Measure):
    """Reads the column of text or, failing that, of categories or identifiers. A gap is the empty string."""

    @property
    def _traits(self) -> Traits:
        return Traits(row_kind=Kind.TEXT)

    def _columns(self, table: Table) -> np.ndarray:
        positions = table.positions.tolist()
        for kinds in ([Kind.TEXT], [Kind.CATEGORY, Kind.IDENTIFIER]):
            if found := [position for position in positions if table.schema.kind(position) in kinds]:
                return _only_one(self, table, found, "text")
        raise NearkinError(
            f"{self!r} needs a column of text; give a list of strings, "
            f"or {kind_option(table.schema.name(positions[0]), 'text')}"
        )


def read_strings(table: Table) -> Sequences:
    texts = ["" if cell is None else str(cell) for cell in table.cells(int(table.positions[0]))]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    return Sequences(codes.astype(np.uint32), np.fromiter(map(len, texts), np.int64, len(texts)))


class SeriesMeasure(Measure):
    """Reads the column of series or, failing that, each row of numbers as one series."""

    @property
    def _traits(self) -> Traits:
        return Traits(row_kind=Kind.SERIES)

    def _columns(self, table: Table) -> np.ndarray:
        if series_columns(table):
            return series_column(self, table)
        if table.is_category.all():
            raise NearkinError(
                f"{self!r} needs a column of series, or a table of numbers with one series a row"
            )
        return table.flat[~table.is_category]


class SeriesReader:
    """Reads later rows as series in the way of these training rows."""

    def __init__(self, table: Table) -> None:
        self.channels = count_channels(table)
        named = [position for position in dict.fromkeys(table.listed) if position in table.flat]
        self._steps = np.searchsorted(table.flat, named or table.flat)

    def __call__(self, table: Table) -> Sequences:
        if not table.items:
            table = table.with_values(table.dense()[:, self._steps])
        return read_series(table, self.channels)


def count_channels(table: Table) -> int:
    cells = next(iter(table.items.values()), ())
    return next((len(cell) for cell in cells if cell is not None), 1)


def read_series(table: Table, channels: int) -> Sequences:
    """Gaps at the end of a series are padding; the others are filled on a straight line."""
    if table.items:
        cells = list(table.items[int(table.positions[0])])
        where = f"column {quoted(table.schema.name(table.positions[0]))}, "
    elif np.isnan(table.values).any():
        cells, where = [_without_padding(row) for row in table.values], ""
    else:
        return Sequences(table.values.reshape(-1, 1).copy(), np.full(len(table), len(table.flat)))
    for row, cell in enumerate(cells):
        if cell is None:
            raise NearkinError(f"{where}{row_label(row)} has no series; fill it in or drop the row")
        if len(cell) != channels:
            raise NearkinError(
                f"{where}{row_label(row)} has {counted(len(cell), 'channel')} and the training rows "
                f"{channels}; give each series as (channels, time)"
            )
    values = np.ascontiguousarray(np.concatenate([np.empty((channels, 0)), *cells], axis=1).T)
    series = Sequences(values, np.array([cell.shape[1] for cell in cells]))
    if np.isnan(values).any():
        _fill_gaps(series, where)
    return series


def _without_padding(row: np.ndarray) -> np.ndarray | None:
    known = np.flatnonzero(~np.isnan(row))
    return row[None, : known[-1] + 1] if len(known) else None


def _fill_gaps(series: Sequences, where: str) -> None:
    gappy = np.flatnonzero(np.logical_or.reduceat(np.isnan(series.values).any(axis=1), series.starts))
    for row in gappy.tolist():
        for channel in series.item(row).T:
            known = np.flatnonzero(~np.isnan(channel))
            if not len(known):
                raise NearkinError(
                    f"{where}{row_label(row)} has an empty channel; fill it in or drop the row"
                )
            channel[:] = np.interp(np.arange(len(channel)), known, channel[known])
    notify(f"{where}{counted(len(gappy), 'row')}: gaps within a series were filled by linear interpolation")
