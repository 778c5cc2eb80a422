"""Dynamic time warping: blocks, pruned search and the path."""

from collections.abc import Iterator

import numpy as np

from nearkin._runtime import LANES, checkpoint, lane_array
from nearkin.distances._fitted import NearBlock
from nearkin.distances._series_loops import Scratch, envelope_bounds, fill_rows, warp
from nearkin.measures import Sequences, run_to_end

_MOST_ROWS_RANKED_TOGETHER = 4096
_DOWNSAMPLED_STEPS = 40
_MOST_TABLE_CELLS = 1 << 20


def _scratch(series: Sequences) -> Scratch:
    steps = series.longest
    row = lane_array(steps)
    row[:] = np.inf
    tile = lane_array(steps * series.values.shape[1])
    places, shape = np.zeros(LANES, np.int64), np.zeros(3, np.int64)
    return Scratch(tile, row, lane_array(steps), lane_array(2), places, shape)


def squared_block(rows: Sequences, columns: Sequences, window: int) -> np.ndarray:
    if len(columns) < min(LANES, len(rows)):
        return np.ascontiguousarray(squared_block(columns, rows, window).T)
    block, order, limits = np.zeros((len(rows), len(columns))), columns.by_length, np.full(len(rows), np.inf)
    unused = rows.values, rows.values
    run_to_end(
        warp, rows.arrays, unused, columns.arrays, order[None], limits, window, _scratch(columns), block
    )
    return block if (np.diff(order) > 0).all() else block.take(np.argsort(order), axis=1)


def _envelope(series: Sequences, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest value within `reach` steps of each step of compacted series."""
    lowest = highest = series.values
    if reach >= series.longest - 1:
        lowest, highest = (
            np.repeat(extreme.reduceat(series.values, series.starts), series.lengths, axis=0)
            for extreme in (np.minimum, np.maximum)
        )
        return lowest, highest
    first = np.repeat(series.starts, series.lengths)
    last, places, covered = first + np.repeat(series.lengths - 1, series.lengths), np.arange(len(first)), 0
    while covered < reach:
        stride = min(2 * covered + 1, reach - covered)
        before, after = np.maximum(places - stride, first), np.minimum(places + stride, last)
        lowest = np.minimum(lowest, np.minimum(lowest.take(before, 0), lowest.take(after, 0)))
        highest = np.maximum(highest, np.maximum(highest.take(before, 0), highest.take(after, 0)))
        covered += stride
    return lowest, highest


def _downsampled(series: Sequences, factor: int) -> Sequences:
    """Every `factor`-th step."""
    coarse = Sequences(series.values, -(-series.lengths // factor))
    last = np.repeat(series.lengths - 1, coarse.lengths)
    steps = np.minimum(coarse.steps() * factor + factor // 2, last)
    return Sequences(series.values[np.repeat(series.starts, coarse.lengths) + steps], coarse.lengths)


def _lower_bounds(queries: Sequences, envelope: tuple[np.ndarray, np.ndarray], rows: Sequences) -> np.ndarray:
    channels, bounds = rows.values.shape[1], np.empty((len(queries), len(rows)))
    flat = rows.values.ravel(), rows.starts * channels, rows.lengths * channels
    for start, length, out in zip(queries.starts.tolist(), queries.lengths.tolist(), bounds):
        envelope_bounds(*(side[start : start + length].ravel() for side in envelope), *flat, out)
    return bounds


def near_blocks(
    queries: Sequences, rows: Sequences, window: int, k: int, bounds: np.ndarray, unit: float
) -> Iterator[NearBlock]:
    """Each query meets its likeliest neighbours first, in rounds that double, so its bound falls early."""
    queries, scratch, everyone = queries.compacted(), _scratch(rows), np.arange(len(queries))
    length_gap = max(queries.longest - rows.lengths.min(), rows.longest - queries.lengths.min())
    envelope = _envelope(queries, window + length_gap)
    factor = int(rows.lengths.mean()) // _DOWNSAMPLED_STEPS
    for first in range(0, len(rows), _MOST_ROWS_RANKED_TOGETHER):
        checkpoint()
        some = rows[first : first + _MOST_ROWS_RANKED_TOGETHER]
        guesses = lower = _lower_bounds(queries, envelope, some)
        if k and factor >= 3 and window >= factor:
            guesses = squared_block(
                _downsampled(queries, factor), _downsampled(some, factor), -(-window // factor)
            )
        order = np.argsort(guesses, axis=1)
        lower, done, size = np.take_along_axis(lower, order, axis=1), 0, -(-max(k, 1) // LANES) * LANES
        while done < len(some):
            part = slice(done, done + size if k else None)
            chosen, block = order[:, part] + first, lower[:, part].copy()
            with np.errstate(over="ignore"):
                limits = (bounds / unit) ** 2 * (1 + 1e-9) + 1e-300
            run_to_end(warp, queries.arrays, envelope, rows.arrays, chosen, limits, window, scratch, block)
            yield NearBlock(everyone, chosen, np.sqrt(block) * unit)
            done, size = done + block.shape[1], 2 * size


def _table(a: np.ndarray, b: np.ndarray, low: int, high: int, rows: int) -> np.ndarray:
    table = np.full((rows, len(b) + 1), np.inf)
    table[0, 0] = 0
    run_to_end(fill_rows, np.ascontiguousarray(a), np.ascontiguousarray(b), low, high, table)
    return table


def _last_row(a: np.ndarray, b: np.ndarray, low: int, high: int) -> np.ndarray:
    row = _table(a, b, low, high, 2)[len(a) % 2, 1:]
    row[: max(len(a) - 1 + low, 0)] = np.inf  # left over from earlier rows
    return row


def best_path(a: np.ndarray, b: np.ndarray, low: int, high: int) -> np.ndarray:
    """The (i, j) of a cheapest path with low <= j - i <= high. A large table is halved (Hirschberg 1975)."""
    checkpoint()
    if len(a) > 1 and len(a) * len(b) > _MOST_TABLE_CELLS:
        half, extra = len(a) // 2, len(b) - len(a)
        before = _last_row(a[:half], b, low, high)
        after = np.append(_last_row(a[half:][::-1], b[::-1], extra - high, extra - low)[::-1], np.inf)
        leaves = int(np.argmin(before + np.minimum(after[:-1], after[1:])))
        enters = leaves + int(after[leaves + 1] <= after[leaves])
        rest = best_path(a[half:], b[enters:], low + half - enters, high + half - enters)
        return np.vstack([best_path(a[:half], b[: leaves + 1], low, high), rest + np.array([half, enters])])
    table, cells = _table(a, b, low, high, len(a) + 1), [(len(a), len(b))]
    while cells[-1] != (1, 1):
        i, j = cells[-1]
        cells.append(min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=table.__getitem__))
    return np.array(cells[::-1]) - 1
