"""Kernels between strings."""

from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError
from nearkin.data import Table, check_number
from nearkin.distances import Packed, Sequences, StringMeasure, read_strings, tiled_block
from nearkin.kernels._features import FeatureKernel
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._sequence_loops import count_subsequences

_BITS_OF_A_CHARACTER = 21
_LONGEST_SUBSTRING, _LONGEST_SUBSEQUENCE = 1_000_000, 100


class Spectrum(StringMeasure, FeatureKernel):
    """sum_u count(u in a) count(u in b), over all substrings u of length k (Leslie et al. 2002).

    >>> Spectrum(2)("banana", "bandana")
    7.0
    """

    def __init__(self, k: int = 3) -> None:
        self.k = k

    def _prepare(self, table: Table) -> None:
        check_number("k", self.k, 1, whole=True)
        if self.k > _LONGEST_SUBSTRING:
            raise NearkinError(f"Spectrum takes a k of at most {_LONGEST_SUBSTRING:,}")
        self._known: list[np.ndarray] = []
        self._number(read_strings(table), learning=True)
        self._width = len(self._known[-1])

    def _count(self, table: Table) -> Any:
        counts, numbers = self._number(read_strings(table))
        shape = len(table), max(self._width, numbers.max(initial=0) + 1)
        return sparse.csr_matrix((np.ones(len(numbers)), numbers, np.append(0, counts.cumsum())), shape=shape)

    def _number(self, strings: Sequences, learning: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """How many substrings each string has, and an exact number for each.

        Three characters fit in one key. Longer substrings are keyed by the numbers of their two overlapping
        halves, so the length can double at each stage.
        """
        length, stage = min(self.k, 3), 0
        remaining = np.repeat(strings.lengths, strings.lengths) - strings.steps()
        places = np.flatnonzero(remaining >= length)
        keys = np.zeros(len(places), dtype=np.int64)
        for offset in range(length):
            keys = keys << _BITS_OF_A_CHARACTER | strings.values[places + offset]
        numbers = np.empty(len(remaining), dtype=np.int64)
        while True:
            distinct, which = np.unique(keys, return_inverse=True)
            if learning:
                self._known.append(distinct)
            numbers[places] = _places_among(self._known[stage], distinct)[which]
            if length == self.k:
                return np.maximum(strings.lengths - length + 1, 0), numbers[places]
            shift = min(length, self.k - length)
            length, stage = length + shift, stage + 1
            places = places[remaining[places] >= length]
            keys = numbers[places] << 32 | numbers[places + shift]


def _places_among(known: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Each key's place among the known ones; the others take the places after those."""
    places = np.searchsorted(known, distinct)
    is_new = np.append(known, -1)[places] != distinct
    places[is_new] = len(known) + np.arange(is_new.sum())
    return places


class Subsequence(StringMeasure, Kernel):
    """The sum of decay^(span in a + span in b) over all pairs of equal subsequences of length k.

    A subsequence may skip characters; its span runs from its first to its last (Lodhi et al. 2002).

    >>> Subsequence(2, decay=0.5)("cat", "car")
    0.0625
    """

    def __init__(self, k: int = 3, decay: float = 0.5) -> None:
        self.k = k
        self.decay = decay

    @property
    def is_psd(self) -> bool:
        return True

    @property
    def _is_costly(self) -> bool:
        return True

    def _prepare(self, table: Table) -> None:
        check_number("k", self.k, 1, whole=True)
        check_number("decay", self.decay, 0, above=True)
        if self.decay > 1 or self.k > _LONGEST_SUBSEQUENCE:
            raise NearkinError(
                f"{self!r} needs a decay of at most 1 and a k of at most {_LONGEST_SUBSEQUENCE}"
            )
        if self.decay ** (2 * self.k) < 1e-290:
            raise NearkinError(f"the values of {self!r} are too small to hold; raise decay or lower k")

    def _pack_columns(self, table: Table) -> Packed:
        return read_strings(table)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        k = int(self.k)
        block = tiled_block(rows, columns, -1, count_subsequences, k, k, float(self.decay))
        if not np.isfinite(block).all():
            raise NearkinError(f"{self!r} overflows on strings this long; lower decay or k")
        return block

    def _diagonal(self, packed: Packed) -> np.ndarray:
        singles = (packed[row : row + 1] for row in range(len(packed)))
        return np.array([self._block(single, single).item() for single in singles])
