"""A working set that only grows, for problems whose kernel rows all fit in memory (Vapnik's chunking)."""

import numpy as np

from nearkin._runtime import batches, parallel_map
from nearkin.svm._gram import Gram
from nearkin.svm._rows_loops import extend_block, gather, subtract_rows
from nearkin.svm._smo_loops import add_violators, find_violating

_MIN_ADDED, _MAX_ADDED = 64, 384
_VALUES_FOR_A_THREAD = 1 << 18
# A block up to this size is not worth cutting down to its violating rows.
_SMALL = 400


class GrowingSet:
    """Holds each member's kernel row, and the block among the members, in the order of their joining.

    No value is computed or gathered twice, however many rounds and values of C follow.
    """

    def __init__(self, gram: Gram, n_jobs: int | None) -> None:
        self._gram, self._n_jobs, count = gram, 1 if gram.is_serial else n_jobs, len(gram)
        self._rows, self._block = np.empty((2, count, count), gram.dtype)
        self._members, self._places, self._count = np.empty(count, np.int64), np.full(count, -1), 0
        self._columns = gram.columns(slice(0, count))
        self.is_nearly_complete = False

    @staticmethod
    def fits(gram: Gram, budget: int) -> bool:
        """With room for the block of half the members."""
        return gram.matrix is None and 2.25 * gram.whole_bytes <= budget

    def next_block(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Let violators join. Returns the rows to work on, and a matrix that starts with their block."""
        old, gram = self._count, self._gram
        most = min(max(old // 6, _MIN_ADDED), _MAX_ADDED)
        self._count = count = add_violators(state, self._places, self._members, old, most)
        members = self._members[:count]
        if count > old:
            new, out = members[old:], self._rows[old:count]
            spans = batches(len(new), 128, self._n_jobs, max(_VALUES_FOR_A_THREAD // len(gram), 32))
            parallel_map(
                lambda span: gram.fill(gram.packed[new[span]], self._columns, out[span]), spans, self._n_jobs
            )
            extend_block(self._rows, members, old, self._block)
        self.is_nearly_complete = 50 * (count - old) < count
        if count > _SMALL:
            places = np.empty(count + 1, np.int64)
            places = places[: find_violating(state, members, places)]
            if 2 * len(places) < count:
                block = np.empty((len(places), len(places)), gram.dtype)
                gather(self._block, places, places, block)
                return members[places], block
        return members, self._block[:count]

    def subtract(
        self, rows: np.ndarray, amounts: np.ndarray, gradient: np.ndarray, is_free: np.ndarray
    ) -> None:
        subtract_rows(self._rows, self._places[rows], amounts, 0, gradient)
