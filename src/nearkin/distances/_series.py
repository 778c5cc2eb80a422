"""Distances between time series."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone

from nearkin._runtime import NearkinError, quietly
from nearkin.data import Table, check_number
from nearkin.distances._composites import Together
from nearkin.distances._distance import Distance, NearBlock
from nearkin.distances._measure import Packed
from nearkin.distances._sequences import Sequences, SeriesMeasure
from nearkin.distances._strings import EditDistances, Strings
from nearkin.distances._vectors import unit_for
from nearkin.distances._warping import best_path, near_blocks, squared_block

_NO_WINDOW = 1 << 40
_MOST_SEGMENTS = _MOST_LETTERS = 10_000


class DTW(SeriesMeasure, Distance):
    """Dynamic time warping: the root of the least sum of squared differences along an alignment.

    Steps i and j may be aligned if they are at most `window` apart; for unequal lengths the band widens by
    their difference. All channels share one alignment. Not a metric.

    >>> DTW()([0, 0], [3, 4]), DTW(window=1)([0, 1, 0, 0], [0, 0, 1, 0])
    (5.0, 0.0)
    """

    def __init__(self, window: int | None = None) -> None:
        self.window = window

    def path(self, a: Any, b: Any) -> list[tuple[int, int]]:
        """The aligned steps (i, j) of a best alignment, from the first to the last.

        >>> DTW().path([0, 1, 2], [0, 0, 1, 2])
        [(0, 0), (0, 1), (1, 2), (2, 3)]
        """
        measure, table = clone(self), self._learn_table([a, b])
        measure._fit(table)
        pair, window = measure._pack(table), measure._window
        extra = int(pair.lengths[1] - pair.lengths[0])
        cells = best_path(pair.item(0), pair.item(1), min(extra, 0) - window, max(extra, 0) + window)
        return [(i, j) for i, j in cells.tolist()]

    @property
    def _prunes(self) -> bool:
        return True

    @property
    def _is_costly(self) -> bool:
        return True

    def _prepare(self, table: Table) -> None:
        if self.window is not None:
            check_number("window (in steps)", self.window, 0, whole=True)
        self._window = _NO_WINDOW if self.window is None else min(int(self.window), _NO_WINDOW)
        with quietly():
            self._unit = unit_for(float(np.abs(self._series(table).values).max()))

    def _pack_columns(self, table: Table) -> Packed:
        series = self._series(table)
        series.values /= self._unit
        return series

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = squared_block(rows, columns, self._window)
        return np.multiply(np.sqrt(block, out=block), self._unit, out=block)

    def _near(self, queries: Packed, rows: Packed, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        return near_blocks(queries, rows, self._window, k, bounds, self._unit)


class Symbolic(SeriesMeasure, Distance):
    """The edit distance between the SAX words of two series, summed over channels (Lin et al. 2003).

    Each channel is z-scored and cut into `segments` equal parts. A part's mean becomes one of `alphabet`
    letters, which are equally likely under a normal distribution. Series with the same words are at 0.

    >>> Symbolic(segments=4, alphabet=3)([0, 1, 2, 3], [0, 0, 30, 30, 20, 20, 10, 10])
    2.0
    """

    def __init__(self, segments: int = 16, alphabet: int = 4) -> None:
        self.segments = segments
        self.alphabet = alphabet

    @property
    def is_metric(self) -> bool:
        return True

    def _prepare(self, table: Table) -> None:
        check_number("segments", self.segments, 1, whole=True)
        check_number("alphabet", self.alphabet, 2, whole=True)
        if self.segments > _MOST_SEGMENTS or self.alphabet > _MOST_LETTERS:
            raise NearkinError(f"Symbolic takes at most {_MOST_SEGMENTS:,} segments and as many letters")

    def _pack_columns(self, table: Table) -> Packed:
        breakpoints = ndtri(np.arange(1, self.alphabet) / self.alphabet)
        # Rounded, so that a mean on a breakpoint gets the same letter in any units.
        means = _segment_means(self._series(table), self.segments).round(9)
        letters = np.searchsorted(breakpoints, means, side="right").astype(np.uint32)
        lengths = np.full(len(table), self.segments)
        return Together([Strings.of(letters[..., c].flatten(), lengths) for c in range(self._channels)])

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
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
