"""Compiled steps of the screened brute-force search."""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Ints, Singles, Singles2D, jit, row_products
from nearkin.neighbors._collect_loops import Candidates, offer

_RUN = 32
# One pair's product on its own takes as long as about this many in a matrix product.
_PAIR_COST = 12


@jit(inner=True, reorder=True)
def _sum_of_squares(values: ndarray) -> float:
    total = 0.0
    for j in range(len(values)):
        total += np.float64(values[j]) * np.float64(values[j])
    return total


@jit(needed="on large tables")
def to_single(
    values: Floats2D, centre: Floats, stretch: Floats, sign: float, out: Singles2D, squares: Floats
) -> None:
    """Each row becomes [sign * x, |x|^2], with x centred and stretched."""
    d = values.shape[1]
    for i in range(len(values)):
        for j in range(d):
            out[i, j] = sign * stretch[j] * (values[i, j] - centre[j])
        squares[i] = out[i, d] = _sum_of_squares(out[i, :d]) / (sign * sign)


@jit(inline=True)
def _limit(bound: float, offset: float, squared_unit: float) -> float:
    """The bound as a score, rounded up."""
    limit = (bound - offset) / squared_unit
    return np.float32(limit + abs(limit) * 2e-7 + 1e-37)  # type: ignore[return-value]


@jit(inline=True)
def _any_within(scores: ndarray, start: int, limit: float) -> bool:
    """A fixed count and no branch, so this is a few vector instructions."""
    within = False
    for j in range(_RUN):
        within |= scores[np.uint64(start + j)] <= limit
    return within


@jit(inner=True)
def _kth_at_most(scores: ndarray, k: int, minima: ndarray) -> float:
    """A little more than the k-th smallest score: about that of the minima of interleaved groups."""
    for j in range(len(minima)):
        minima[j] = scores[j]
    for start in range(len(minima), len(scores) - len(minima) + 1, len(minima)):
        some = scores[start : start + len(minima)]
        for j in range(len(minima)):
            minima[j] = some[j] if some[j] < minima[j] else minima[j]
    low = high = minima[0]
    for value in minima:
        low, high = value if value < low else low, value if value > high else high
    for _ in range(7):
        middle, count = np.float32((low + high) / 2), np.int32(0)
        for j in range(len(minima)):
            count = np.int32(count + (minima[j] <= middle))
        low, high = (low, middle) if count >= k else (middle, high)
    return high


@jit(inner=True)
def _scan(
    scores: ndarray,
    width: int,
    first_row: int,
    first_query: int,
    offsets: ndarray,
    squared_unit: float,
    minima: ndarray,
    found: Candidates,
) -> None:
    k = found.smallest.shape[1]
    for q in range(first_query, first_query + len(scores) // width):
        base, offset = (q - first_query) * width, offsets[q]
        if k and found.bound[q] == np.inf and width >= 2 * len(minima):
            kth = _kth_at_most(scores[base : base + width], k, minima) * squared_unit + offset
            found.bound[q] = kth * found.stretch + found.slack[q]
        limit = _limit(found.bound[q], offset, squared_unit)
        for run in range(0, width, _RUN):
            if run + _RUN > width or _any_within(scores, base + run, limit):
                for j in range(run, min(run + _RUN, width)):
                    score = scores[np.uint64(base + j)]
                    if score <= limit:
                        limit = _limit(
                            offer(found, q, score * squared_unit + offset, first_row + j),
                            offset,
                            squared_unit,
                        )


def screen(
    queries: ndarray,
    offsets: ndarray,
    squared_unit: float,
    rows: ndarray,
    tiles: ndarray,
    tile_size: int,
    scratch: ndarray,
    found: Candidates,
) -> None:
    """Offer score * squared_unit + offset, one cache-sized matrix product at a time."""
    minima = np.empty((2 * found.smallest.shape[1] // _RUN + 1) * _RUN, np.float32)
    _screen(queries, offsets, squared_unit, rows, tiles, tile_size, scratch, minima, found)


@jit(needed="on large tables")
def _screen(
    queries: Singles2D,
    offsets: Floats,
    squared_unit: float,
    rows: Singles2D,
    tiles: Ints,
    tile_size: int,
    scratch: Singles,
    minima: Singles,
    found: Candidates,
) -> None:
    most = len(scratch) // tile_size
    for first_row in tiles:
        tile = rows[first_row : first_row + tile_size]
        for first_query in range(0, len(queries), most):
            some = queries[first_query : first_query + most]
            scores = scratch[: len(some) * len(tile)]
            row_products(some, tile, scores)
            _scan(scores, len(tile), first_row, first_query, offsets, squared_unit, minima, found)


@jit(inner=True, reorder=True)
def _product(one: ndarray, other: ndarray) -> float:
    total = np.float32(0)
    for j in range(len(one)):
        total += one[j] * other[j]
    return total  # type: ignore[return-value]


@jit(needed="on large tables")
def screen_projected(
    projected: tuple[Singles2D, Floats, Singles2D],
    queries: Singles2D,
    offsets: Floats,
    squared_unit: float,
    rows: Singles2D,
    first_row: int,
    scratch: Singles,
    found: Candidates,
) -> bool:
    """`screen` for the pairs of one tile that their projections allow. If those are many, do nothing."""
    short_queries, short_offsets, short_rows = projected
    width = len(short_rows)
    scores = scratch[: len(queries) * width]
    row_products(short_queries, short_rows, scores)
    allowed = sampled = 0
    for q in range(0, len(queries), 8):
        limit = _limit(found.bound[q], short_offsets[q], squared_unit)
        for j in range(width):
            allowed += scores[np.uint64(q * width + j)] <= limit
        sampled += width
    if allowed * _PAIR_COST > sampled:
        return False
    _offer_allowed(scores, short_offsets, queries, offsets, squared_unit, rows, first_row, found)
    return True


@jit(inner=True)
def _offer_allowed(
    scores: ndarray,
    short_offsets: ndarray,
    queries: ndarray,
    offsets: ndarray,
    squared_unit: float,
    rows: ndarray,
    first_row: int,
    found: Candidates,
) -> None:
    width = len(scores) // len(queries)
    for q in range(len(queries)):
        limit = _limit(found.bound[q], short_offsets[q], squared_unit)
        for run in range(0, width, _RUN):
            if run + _RUN > width or _any_within(scores, q * width + run, limit):
                for j in range(run, min(run + _RUN, width)):
                    if scores[np.uint64(q * width + j)] <= limit:
                        score = _product(queries[q], rows[first_row + j])
                        if score <= _limit(found.bound[q], offsets[q], squared_unit):
                            bound = offer(found, q, score * squared_unit + offsets[q], first_row + j)
                            limit = _limit(bound, short_offsets[q], squared_unit)


@jit(needed="on large tables")
def recheck(
    queries: Floats2D,
    initial: Floats,
    points: Floats2D,
    weights: Floats,
    starts: Ints,
    rows: Ints,
    out: Floats,
) -> None:
    """Exact squared distances, summed in the same order as everywhere else."""
    for q in range(len(queries)):
        query, last = queries[q], starts[q + 1] - 1
        for i in range(starts[q], last + 1, 3):  # three sums hide each other's delay
            second, third = min(i + 1, last), min(i + 2, last)
            one, two, three = points[rows[i]], points[rows[second]], points[rows[third]]
            a = b = c = initial[q]
            for j in range(len(weights)):
                if weights[j] > 0:
                    x, y, z = query[j] - one[j], query[j] - two[j], query[j] - three[j]
                    a, b, c = a + weights[j] * (x * x), b + weights[j] * (y * y), c + weights[j] * (z * z)
            out[i], out[second], out[third] = a, b, c
