"""Distances between time series."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from nearkin._runtime import NearkinError, quietly
from nearkin.data import Kind, Table, check_number
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance, NearBlock
from nearkin.distances._strings import EditDistances, Strings
from nearkin.distances._vectors import unit_for
from nearkin.distances._warping import best_path, near_blocks, squared_block
from nearkin.measures import (
    FitOptions,
    PackedParts,
    Sequences,
    SeriesMeasure,
    SeriesReader,
    Traits,
    columns_read,
    learn_table_for,
)

_NO_WINDOW = 1 << 40
_MOST_SEGMENTS = _MOST_LETTERS = 10_000


class DTW(SeriesMeasure, Distance):
    """Dynamic time warping: the root of the least sum of squared differences along an alignment.

    All channels share one alignment. It is not a metric.

    Parameters
    ----------
    window : int, optional
        Steps i and j may be aligned if they are at most this far apart. For series of unequal lengths, the
        band widens by their difference. By default any steps may be aligned.

    Examples
    --------
    >>> DTW()([0, 0], [3, 4]), DTW(window=1)([0, 1, 0, 0], [0, 0, 1, 0])
    (5.0, 0.0)
    """

    _traits = Traits(row_kind=Kind.SERIES, is_costly=True)

    def __init__(self, window: int | None = None) -> None:
        self.window = window

    def path(self, a: ArrayLike, b: ArrayLike) -> list[tuple[int, int]]:
        """The aligned steps (i, j) of a best alignment, from the first to the last.

        >>> DTW().path([0, 1, 2], [0, 0, 1, 2])
        [(0, 0), (0, 1), (1, 2), (2, 3)]
        """
        table = columns_read(self, learn_table_for(self, [a, b]))
        fitted = self._fit(table, FitOptions())
        pair, window = fitted.pack(table), fitted.window
        extra = int(pair.lengths[1] - pair.lengths[0])
        cells = best_path(pair.item(0), pair.item(1), min(extra, 0) - window, max(extra, 0) + window)
        return [(i, j) for i, j in cells.tolist()]

    def _fit(self, table: Table, options: FitOptions) -> "_FittedDTW":
        if self.window is not None:
            check_number("window (in steps)", self.window, 0, whole=True)
        return _FittedDTW(self, table)


class _FittedDTW(FittedDistance[Sequences]):
    prunes = True

    def __init__(self, distance: DTW, table: Table) -> None:
        super().__init__(distance, table)
        self.window = _NO_WINDOW if distance.window is None else min(int(distance.window), _NO_WINDOW)
        self._series = SeriesReader(table)
        with quietly():
            self._unit = unit_for(float(np.abs(self._series(table).values).max()))

    def _pack(self, table: Table) -> Sequences:
        series = self._series(table)
        series.values /= self._unit
        return series

    def block(self, rows: Sequences, columns: Sequences) -> np.ndarray:
        block = squared_block(rows, columns, self.window)
        return np.multiply(np.sqrt(block, out=block), self._unit, out=block)

    def near(self, queries: Sequences, rows: Sequences, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        return near_blocks(queries, rows, self.window, k, bounds, self._unit)


class Symbolic(SeriesMeasure, Distance):
    """The edit distance between the SAX words of two series, summed over channels (Lin et al. 2003).

    Each channel is standardised and cut into equal segments, and each segment's mean becomes a letter.
    Series with the same words are at 0. It is a metric.

    Parameters
    ----------
    segments : int, default=16
        The number of letters in a word.
    alphabet : int, default=4
        The number of different letters, which are equally likely under a normal distribution.

    Examples
    --------
    >>> Symbolic(segments=4, alphabet=3)([0, 1, 2, 3], [0, 0, 30, 30, 20, 20, 10, 10])
    2.0
    """

    is_metric = True

    def __init__(self, segments: int = 16, alphabet: int = 4) -> None:
        self.segments = segments
        self.alphabet = alphabet

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        check_number("segments", self.segments, 1, whole=True)
        check_number("alphabet", self.alphabet, 2, whole=True)
        if self.segments > _MOST_SEGMENTS or self.alphabet > _MOST_LETTERS:
            raise NearkinError(f"Symbolic takes at most {_MOST_SEGMENTS:,} segments and as many letters")
        return _FittedSymbolic(self, table)


class _FittedSymbolic(FittedDistance[PackedParts[Strings]]):
    def __init__(self, distance: Symbolic, table: Table) -> None:
        super().__init__(distance, table)
        self._series, self._segments = SeriesReader(table), distance.segments
        self._breakpoints = ndtri(np.arange(1, distance.alphabet) / distance.alphabet)

    def _pack(self, table: Table) -> PackedParts[Strings]:
        # Rounded, so that a mean on a breakpoint gets the same letter in any units.
        means = _segment_means(self._series(table), self._segments).round(9)
        letters = np.searchsorted(self._breakpoints, means, side="right").astype(np.uint32)
        lengths = np.full(len(table), self._segments)
        return PackedParts([Strings.of(letters[..., c].flatten(), lengths) for c in range(means.shape[2])])

    def block(self, rows: PackedParts[Strings], columns: PackedParts[Strings]) -> np.ndarray:
        blocks = (EditDistances(a, b).block(a, b) for a, b in zip(rows.parts, columns.parts))
        return sum(blocks, next(blocks))


def _segment_means(series: Sequences, segments: int) -> np.ndarray:
    """(series, segments, channels) of z-scores. A step on the border of two segments is split."""
    means = np.empty((len(series), segments, series.values.shape[1]))
    for length in np.unique(series.lengths):
        rows = np.flatnonzero(series.lengths == length)
        values = series.values[series.starts[rows, None] + np.arange(length)] / 2  # so a range is finite
        values -= values.min(axis=1, keepdims=True)
        values /= np.maximum(values.max(axis=1, keepdims=True), np.finfo(float).tiny)
        values -= values.mean(axis=1, keepdims=True)
        values /= np.maximum(values.std(axis=1, keepdims=True), np.finfo(float).tiny)
        borders = np.arange(segments + 1) * length / segments
        steps = np.minimum(borders.astype(np.int64), length - 1)
        areas = values.cumsum(axis=1)[:, steps] - (steps + 1 - borders)[:, None] * values[:, steps]
        means[rows] = np.diff(areas, axis=1) * segments / length
    return means
