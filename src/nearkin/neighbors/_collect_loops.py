"""Compiled bookkeeping that every index shares: keep each query's k nearest rows and their ties."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Floats2D, Ints, Ints2D, jit

# Distances this close, relative to their size, are equal. Decimal inputs such as 1000.1 carry more than
# one unit of rounding into a difference.
TIE = 1e-9


class Candidates(NamedTuple):
    """For each query, the rows offered so far whose value was within its `bound`.

    The bound is `stretch` times the k-th smallest value, plus `slack`; with k = 0 it stays as given.
    Rows that find no room are only counted, and `overflow_min` keeps their smallest value.
    """

    smallest: Floats2D  # (queries, k), each row a max-heap
    values: Floats2D  # (queries, room)
    rows: Ints2D
    held: Ints
    bound: Floats
    slack: Floats
    compacted_at: Floats
    overflow_min: Floats
    overflow_count: Ints
    stretch: float


@jit(inline=True)
def _compact(found: Candidates, q: int) -> int:
    kept, bound = 0, found.bound[q]
    for i in range(found.held[q]):
        value = found.values[q, i]
        found.values[q, kept], found.rows[q, kept] = value, found.rows[q, i]
        kept += value <= bound
    found.held[q], found.compacted_at[q] = kept, bound
    return kept


@jit(inline=True)
def offer(found: Candidates, q: int, value: float, row: int) -> float:
    """Take a row whose value is within the bound, and return the new bound."""
    heap, k = found.smallest, found.smallest.shape[1]
    if k > 0 and value < heap[q, 0]:
        place = 0
        while 2 * place + 1 < k:
            child = 2 * place + 1
            if child + 1 < k:
                child += heap[q, child + 1] > heap[q, child]
            if heap[q, child] <= value:
                break
            heap[q, place] = heap[q, child]
            place = child
        heap[q, place] = value
        found.bound[q] = min(found.bound[q], heap[q, 0] * found.stretch + found.slack[q])
    count, room = found.held[q], found.values.shape[1]
    if count == room and found.bound[q] < found.compacted_at[q]:
        count = _compact(found, q)
    if count < room:
        found.values[q, count], found.rows[q, count] = value, row
        found.held[q] = count + 1
    else:
        found.overflow_min[q] = min(found.overflow_min[q], value)
        found.overflow_count[q] += 1
    return found.bound[q]


@jit(needed="on large tables")
def offer_block(found: Candidates, block: Floats2D, queries: Ints, rows: Ints2D) -> None:
    """`rows` numbers the block's cells, in one row if all queries share it."""
    for i in range(len(queries)):
        q, values, own = queries[i], block[i], rows[min(i, len(rows) - 1)]
        bound = found.bound[q]
        for j in range(len(own)):
            if values[j] <= bound:
                bound = offer(found, q, values[j], own[j])


@jit(unroll=False)
def gather(found: Candidates, queries: Ints, starts: Ints, rows: Ints, values: Floats) -> None:
    """Concatenate, query after query, the rows that are still within their bounds."""
    end = starts[0] = 0
    for i in range(len(queries)):
        q = queries[i]
        for j in range(found.held[q]):
            if found.values[q, j] <= found.bound[q]:
                rows[end], values[end] = found.rows[q, j], found.values[q, j]
                end += 1
        starts[i + 1] = end


@jit(inner=True)
def sort_pairs(values: ndarray, rows: ndarray) -> None:
    """By value, then row: Shell sort with gaps that shrink by 5/11, in place and quick on short lists."""
    gap = len(values)
    while gap > 1:
        gap = 1 if gap < 16 else gap * 5 // 11
        for i in range(gap, len(values)):
            value, row, j = values[i], rows[i], i
            while j >= gap and (
                values[j - gap] > value or (values[j - gap] == value and rows[j - gap] > row)
            ):
                values[j], rows[j] = values[j - gap], rows[j - gap]
                j -= gap
            values[j], rows[j] = value, row


@jit(unroll=False)
def sort_and_trim(starts: Ints, rows: Ints, distances: Floats, k: int, radius: float) -> None:
    """Keep, in order, each query's rows within the radius and no farther than a tie with the k-th."""
    start = end = 0
    for q in range(len(starts) - 1):
        stop = starts[q + 1]
        sort_pairs(distances[start:stop], rows[start:stop])
        limit = min(radius, distances[start + k - 1] * (1 + TIE) if 0 < k <= stop - start else np.inf)
        for i in range(start, stop):
            if distances[i] <= limit:
                rows[end], distances[end] = rows[i], distances[i]
                end += 1
        start, starts[q + 1] = stop, end
