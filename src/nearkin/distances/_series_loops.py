"""Compiled dynamic time warping, for one query against eight series at a time.

D(i, j) = |a_i - b_j|^2 + min(D(i - 1, j - 1), D(i - 1, j), D(i, j - 1)), within a band (Sakoe and Chiba
1978). A cell is *dead* if its value, with the least that the later columns must add, passes the limit; only
the factors of each row between its first and last live cell is computed (Herrmann and Webb 2021).
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import (
    LANES,
    STEPS_PER_CALL,
    Floats,
    Floats2D,
    Ints,
    Ints2D,
    any_lane,
    jit,
    least,
    load,
    most,
    spread,
    store,
    where,
)

# The fields of `progress`. STEPS counts the cells computed, in eights.
QUERY, PLACE, COUNT, ROW, START, END, STEPS = range(7)

# The steps of all series end to end, and the start and length of each.
PackedSeries = tuple[Floats2D, Ints, Ints]


class Scratch(NamedTuple):
    tile: Floats2D  # (steps * channels, lanes), padded with infinity
    row: Floats2D  # the latest row of D, infinite outside its live factors
    room: Floats2D  # for each column, the value from which a cell is dead
    band: Floats2D  # the least and the greatest j - i
    places: Ints  # for each lane, its place among the chosen series
    shape: Ints  # the tile's steps, and the least and the greatest j - i that all lanes allow


@jit(inner=True)
def _fill_tile(
    series: tuple[ndarray, ...], chosen: ndarray, count: int, length: int, window: int, scratch: Scratch
) -> None:
    values, starts, lengths = series
    channels, width, low, high = values.shape[1], 0, -length - window, 1 << 62
    for lane in range(count):
        width = max(width, lengths[chosen[scratch.places[lane]]])
    for j in range(width * channels):
        store(scratch.tile, j, spread(np.inf))
    for lane in range(count):
        member = chosen[scratch.places[lane]]
        own, extra = values[starts[member] : starts[member] + lengths[member]], lengths[member] - length
        for channel in range(channels):
            for j in range(len(own)):
                scratch.tile[np.uint64(j * channels + channel), lane] = own[j, channel]
        scratch.band[0, lane], scratch.band[1, lane] = min(extra, 0) - window, max(extra, 0) + window
        low, high = max(low, min(extra, 0) - window), min(high, max(extra, 0) + window)
    scratch.shape[0], scratch.shape[1], scratch.shape[2] = width, low, high


@jit(inner=True)
def _fill_room(lowest: ndarray, highest: ndarray, limit: float, scratch: Scratch) -> None:
    """Each later step must add its distance from the query's envelope (Keogh and Ratanamahatana 2005)."""
    room, channels = spread(limit), lowest.shape[1]
    for j in range(scratch.shape[0] - 1, -1, -1):
        store(scratch.room, j, room)
        i = min(j, len(lowest) - 1)
        for channel in range(channels if limit < np.inf else 0):
            x = load(scratch.tile, j * channels + channel)
            outside = most(most(x - highest[i, channel], lowest[i, channel] - x), 0.0)
            room = room - where(x < np.inf, outside * outside, 0.0)


@jit(inline=True)
def _two_rows(query: ndarray, i: int, start: int, end: int, scratch: Scratch) -> int:
    """Rows i and i + 1, which share their loads and hide each other's delay. Returns where they stop.

    A query of odd length starts with an empty row -1.
    """
    tile, row, channels, top = scratch.tile, scratch.row, query.shape[1], max(i, 0)
    corner = spread(0.0 if i == 0 else np.inf)
    upper, lower = spread(0.0 if i < 0 else np.inf), spread(np.inf)
    # In this factors every lane is inside its band, and no row can end.
    plain_start = max(start, i + 1 + scratch.shape[1])
    plain_end = min(end, i + 1 + scratch.shape[2]) if channels == 1 else 0
    j = start
    while j < scratch.shape[0]:
        if j == plain_start and j < plain_end:
            a, b = spread(query[top, 0]), spread(query[i + 1, 0])
            for column in range(plain_start, plain_end):
                x, above = load(tile, column), load(row, column)
                lower = least(upper, lower)
                upper = (x - a) * (x - a) + least(least(corner, above), upper)
                corner, lower = above, (x - b) * (x - b) + least(lower, upper)
                store(row, column, lower)
            j = plain_end
            continue
        first = second = spread(0.0)
        for channel in range(channels):
            x = load(tile, j * channels + channel)
            a, b = x - query[top, channel], x - query[i + 1, channel]
            first, second = first + a * a, second + b * b
        low, high, above = load(scratch.band, 0), load(scratch.band, 1), load(row, j)
        offset = spread(float(j - i) if i >= 0 else np.inf)
        first = where((low <= offset) & (offset <= high), first, np.inf)
        offset = spread(j - i - 1.0)
        second = where((low <= offset) & (offset <= high), second, np.inf)
        lower = least(upper, lower)
        upper = first + least(least(corner, above), upper)
        corner, lower = above, second + least(lower, upper)
        store(row, j, lower)
        j += 1
        if j > end and not any_lane(least(upper, lower) < load(scratch.room, j - 1)):
            break
    return j


@jit(needed="rarely")
def warp(
    queries: PackedSeries,
    envelope: tuple[Floats2D, Floats2D],
    series: PackedSeries,
    chosen: Ints2D,
    limits: Floats,
    window: int,
    scratch: Scratch,
    out: Floats2D,
    progress: Ints,
) -> bool:
    """Squared distances from each query to its row of `chosen` series, or to the only row.

    `out` comes with lower bounds. What is not below the query's limit is given as infinity.
    """
    values, starts, lengths = queries
    q, place, count, i = progress[QUERY], progress[PLACE], progress[COUNT], progress[ROW]
    start, end, work, row = progress[START], progress[END], 0, scratch.row
    while q < len(out) and work < STEPS_PER_CALL:
        own, members = slice(starts[q], starts[q] + lengths[q]), chosen[min(q, len(chosen) - 1)]
        if count == 0:
            while place < len(members) and count < LANES:
                scratch.places[count] = place
                count += out[q, place] < limits[q] or limits[q] == np.inf
                out[q, place], place = np.inf, place + 1
            if count == 0:
                q, place = q + 1, 0
                continue
            _fill_tile(series, members, count, lengths[q], window, scratch)
            _fill_room(envelope[0][own], envelope[1][own], limits[q], scratch)
            i, start, end = -(lengths[q] % 2), 0, 0
        query, is_alive = values[own], True
        while i < len(query) and is_alive and work < STEPS_PER_CALL:
            end = _two_rows(query, i, start, end, scratch)
            i, work = i + 2, work + 2 * (end - start) * query.shape[1]
            while start < end and not any_lane(load(row, end - 1) < load(scratch.room, end - 1)):
                store(row, end - 1, spread(np.inf))
                end -= 1
            while start < end and not any_lane(load(row, start) < load(scratch.room, start)):
                store(row, start, spread(np.inf))
                start += 1
            is_alive = start < end
        if i >= len(query) or not is_alive:
            for lane in range(count):
                value = row[series[2][members[scratch.places[lane]]] - 1, lane]
                out[q, scratch.places[lane]] = value if value < limits[q] else np.inf
            for j in range(start, end):
                store(row, j, spread(np.inf))
            count = 0
    progress[QUERY], progress[PLACE], progress[COUNT], progress[ROW] = q, place, count, i
    progress[START], progress[END], progress[STEPS] = start, end, progress[STEPS] + work
    return q == len(out)


@jit(needed="rarely", reorder=True)
def envelope_bounds(
    lowest: Floats, highest: Floats, series: Floats, starts: Ints, sizes: Ints, out: Floats
) -> None:
    """The squared distance of each series from one query's envelope. All are flat, step after step."""
    for s in range(len(out)):
        own, total = series[starts[s] : starts[s] + min(sizes[s], len(lowest))], 0.0
        for j in range(len(own)):
            over, under = own[j] - highest[j], lowest[j] - own[j]
            outside = over if over > under else under
            total += outside * outside if outside > 0 else 0.0
        out[s] = total


@jit(needed="rarely")
def fill_rows(a: Floats2D, b: Floats2D, low: int, high: int, table: Floats2D, progress: Ints) -> bool:
    """D for one pair, with low <= j - i <= high. Cell (i, j) is at [(i + 1) % len(table), j + 1]."""
    i, work = progress[0], 0
    while i < len(a) and work < STEPS_PER_CALL:
        above, row = table[i % len(table)], table[(i + 1) % len(table)]
        start, end = max(i + low, 0), min(i + high + 1, len(b))
        row[start] = np.inf
        for j in range(start, end):
            cost = 0.0
            for channel in range(a.shape[1]):
                step = a[i, channel] - b[j, channel]
                cost += step * step
            row[j + 1] = cost + min(above[j], above[j + 1], row[j])
        i, work = i + 1, work + (end - start) * a.shape[1]
    progress[0] = i
    return i == len(a)
