"""Rows of a kernel matrix, computed when first needed and kept within a budget."""

import math

import numpy as np

from nearkin._runtime import batches, cached_property, checkpoint, parallel_map, thread_count
from nearkin.measures import Packed
from nearkin.svm._gram import Gram
from nearkin.svm._rows_loops import gather, subtract_rows

_LARGEST_BLOCK = 2048
_TILE_ROWS, _TILE_COLUMNS = 192, 1024
# Less work than this, in kernel values, is not worth waking a thread for.
_MIN_FOR_THREADS = 1 << 19


class RowCache:
    """Row t is `matrix[slots[t]]`, unless its slot is -1. The working block counts towards the budget."""

    def __init__(self, gram: Gram, budget: int, n_jobs: int | None, memory: np.ndarray | None = None) -> None:
        self.gram, self._budget, self._n_jobs = gram, budget, 1 if gram.is_serial else n_jobs
        count, cells = len(gram), budget // np.dtype(gram.dtype).itemsize
        self.largest_block = min(max(math.isqrt(cells // 5), 64), _LARGEST_BLOCK)
        if gram.matrix is None:
            capacity = min(max((cells - min(self.largest_block, count) ** 2) // count, 1), count)
            memory = np.empty(capacity * count, gram.dtype) if memory is None else memory
            capacity = min(len(memory) // count, count)
            self.matrix, self.slots = memory[: capacity * count].reshape(capacity, count), np.full(count, -1)
        else:
            self.matrix, self.slots = gram.matrix, np.arange(count)
        self._used = 0 if gram.matrix is None else count
        self._owners, self._stamps = np.arange(len(self.matrix)), np.zeros(len(self.matrix), dtype=np.int64)
        self._clock = 0
        self._was_seen = np.zeros(count, dtype=bool)
        self.recomputed = 0

    def narrowed(self, rows: np.ndarray) -> "RowCache":
        """A cache for a part of the problem, which takes over this one's memory."""
        self.slots[:], self._used, self.recomputed = -1, 0, 0
        self._was_seen[:] = False
        return RowCache(self.gram.take(rows), self._budget, self._n_jobs, self.matrix.reshape(-1))

    def block(self, rows: np.ndarray) -> np.ndarray:
        """The values among some rows."""
        slots = self.slots[rows]
        if len(rows) == len(self.gram) and np.array_equal(slots, rows):
            return self.matrix
        block = np.empty((len(rows), len(rows)), self.gram.dtype)
        # Looking up a few values in a long row reads all of it from memory, which costs more than an exp.
        looks_up = self.gram.is_slow or len(self.gram) <= 6 * len(rows) or self.gram.matrix is not None
        is_kept = (slots >= 0) & looks_up
        columns = None if is_kept.all() else self.gram.packed[rows]

        def fill(batch: slice) -> None:
            part, absent = block[batch], ~is_kept[batch]
            if columns is not None and absent.all():
                self.gram.fill(columns[batch], columns, part)
                return
            gather(self.matrix, np.where(absent, slots.max(), slots[batch]), rows, part)
            if columns is not None and absent.any():
                part[absent] = self.gram.block(self.gram.packed[rows[batch][absent]], columns)

        n_jobs = self._threads(block.size)
        parallel_map(fill, batches(len(rows), 256, n_jobs), n_jobs)
        return block

    def subtract(
        self, rows: np.ndarray, amounts: np.ndarray, gradient: np.ndarray, is_free: np.ndarray
    ) -> None:
        """gradient -= amounts @ K[rows]. Rows of free multipliers are needed again, and stay longest."""
        self._clock += 1
        stamps = self._clock + 4 * is_free
        is_kept = self.slots[rows] >= 0
        kept_slots, kept_amounts = self.slots[rows[is_kept]], amounts[is_kept]
        self._stamps[kept_slots] = stamps[is_kept]
        new = np.flatnonzero(~is_kept)
        new = new[np.argsort(~is_free[new], kind="stable")]
        new_slots = self._allot(rows[new], stamps[new])
        pieces = [slice(first, first + _TILE_ROWS) for first in range(0, len(new), _TILE_ROWS)]
        work = [
            (self.gram.packed[rows[new[piece]]], amounts[new[piece]], new_slots[piece]) for piece in pieces
        ]
        places = np.arange(_TILE_ROWS)

        def update(tiles: list[tuple[slice, Packed]]) -> None:
            # Kept rows first, because a new row may take the slot of one.
            first, last = tiles[0][0].start, tiles[-1][0].stop
            subtract_rows(self.matrix, kept_slots, kept_amounts, first, gradient[first:last])
            for span, columns in tiles:
                for packed, changes, slots in work:
                    checkpoint()
                    tile = self.gram.block(packed, columns)
                    subtract_rows(tile, places[: len(tile)], changes, 0, gradient[span])
                    self.matrix[slots, span] = tile[: len(slots)]

        n_jobs = self._threads((len(new) + len(kept_slots) // 4) * len(gradient))
        threads = min(n_jobs, count := len(self._tiles))
        shares = [self._tiles[count * k // threads : count * (k + 1) // threads] for k in range(threads)]
        parallel_map(update, shares, n_jobs)

    @cached_property
    def _tiles(self) -> list[tuple[slice, Packed]]:
        spans = batches(len(self.gram), _TILE_COLUMNS, self._n_jobs, smallest=256)
        return [(span, self.gram.columns(span)) for span in spans]

    def _threads(self, values: int) -> int:
        return thread_count(self._n_jobs) if values >= _MIN_FOR_THREADS or self.gram.is_slow else 1

    def _allot(self, rows: np.ndarray, stamps: np.ndarray) -> np.ndarray:
        """Slots for as many of the rows as deserve one more than the rows that they would push out."""
        self.recomputed += int(self._was_seen[rows].sum())
        self._was_seen[rows] = True
        used, self._used = self._used, min(self._used + len(rows), len(self.matrix))
        slots = np.arange(used, self._used)
        if len(slots) < len(rows):
            oldest = np.argsort(self._stamps[:used], kind="stable")[: len(rows) - len(slots)]
            oldest = oldest[self._stamps[oldest] < stamps[len(slots) : len(slots) + len(oldest)]]
            self.slots[self._owners[oldest]] = -1
            slots = np.concatenate([slots, oldest])
        self.slots[rows[: len(slots)]] = slots
        self._owners[slots], self._stamps[slots] = rows[: len(slots)], stamps[: len(slots)]
        return slots
