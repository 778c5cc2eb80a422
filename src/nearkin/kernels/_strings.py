"""Kernels between strings."""

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError
from nearkin.data import Kind, SparseMatrix, Table, check_number
from nearkin.kernels._features import FittedFeatures
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._sequence_loops import count_subsequences
from nearkin.measures import FitOptions, Sequences, StringMeasure, Traits, read_strings, tiled_block

_BITS_OF_A_CHARACTER = 21
_LONGEST_SUBSTRING, _LONGEST_SUBSEQUENCE = 1_000_000, 100


class Spectrum(StringMeasure, Kernel):
    """The number of pairs of equal substrings, one from each string (Leslie et al. 2002).

    A missing value is the empty string.

    Parameters
    ----------
    k : int, default=3
        The length of the substrings.

    Examples
    --------
    >>> Spectrum(2)("banana", "bandana")
    7.0
    """

    _traits = Traits(row_kind=Kind.TEXT, has_vocabulary=True)
    is_psd = True

    def __init__(self, k: int = 3) -> None:
        self.k = k

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        check_number("k", self.k, 1, whole=True)
        if self.k > _LONGEST_SUBSTRING:
            raise NearkinError(f"Spectrum takes a k of at most {_LONGEST_SUBSTRING:,}")
        return _FittedSpectrum(self, table)


class _FittedSpectrum(FittedFeatures):
    def __init__(self, kernel: Spectrum, table: Table) -> None:
        super().__init__(kernel, table)
        self._k = kernel.k
        self._known: list[np.ndarray] = []
        self._number(read_strings(table), learning=True)
        self._width = len(self._known[-1])

    def _count(self, table: Table) -> SparseMatrix:
        counts, numbers = self._number(read_strings(table))
        shape = len(table), max(self._width, numbers.max(initial=0) + 1)
        return sparse.csr_matrix((np.ones(len(numbers)), numbers, np.append(0, counts.cumsum())), shape=shape)

    def _number(self, strings: Sequences, learning: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """How many substrings each string has, and an exact number for each.

        Three characters fit in one key. Longer substrings are keyed by the numbers of their two overlapping
        halves, so the length can double at each stage.
        """
        length, stage = min(self._k, 3), 0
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
            if length == self._k:
                return np.maximum(strings.lengths - length + 1, 0), numbers[places]
            shift = min(length, self._k - length)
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
    """The pairs of equal subsequences, one from each string, weighted by how compact they are.

    A subsequence may skip characters, and its span runs from its first character to its last. A pair adds
    decay^(span in a + span in b) (Lodhi et al. 2002).

    Parameters
    ----------
    k : int, default=3
        The length of the subsequences.
    decay : float, default=0.5
        A number above 0 and at most 1. The smaller it is, the more a skipped character costs.

    Examples
    --------
    >>> Subsequence(2, decay=0.5)("cat", "car")
    0.0625
    """

    _traits = Traits(row_kind=Kind.TEXT, is_costly=True)
    is_psd = True

    def __init__(self, k: int = 3, decay: float = 0.5) -> None:
        self.k = k
        self.decay = decay

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        check_number("k", self.k, 1, whole=True)
        check_number("decay", self.decay, 0, above=True)
        if self.decay > 1 or self.k > _LONGEST_SUBSEQUENCE:
            raise NearkinError(
                f"{self!r} needs a decay of at most 1 and a k of at most {_LONGEST_SUBSEQUENCE}"
            )
        if self.decay ** (2 * self.k) < 1e-290:
            raise NearkinError(f"the values of {self!r} are too small to hold; raise decay or lower k")
        return _FittedSubsequence(self, table)


class _FittedSubsequence(FittedKernel[Sequences]):
    def __init__(self, kernel: Subsequence, table: Table) -> None:
        super().__init__(kernel, table)
        self._k, self._decay = int(kernel.k), float(kernel.decay)

    def _pack(self, table: Table) -> Sequences:
        return read_strings(table)

    def block(self, rows: Sequences, columns: Sequences) -> np.ndarray:
        block = tiled_block(rows, columns, -1, count_subsequences, self._k, self._k, self._decay)
        if not np.isfinite(block).all():
            raise NearkinError(f"{self!r} overflows on strings this long; lower decay or k")
        return block

    def diagonal(self, packed: Sequences) -> np.ndarray:
        singles = (packed[row : row + 1] for row in range(len(packed)))
        return np.array([self.block(single, single).item() for single in singles])
