"""Distances between strings."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from nearkin._runtime import LANES, lane_array
from nearkin.data import RowIndex, Table, check_number
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance, NearBlock
from nearkin.distances._string_loops import SHORT, edit_by_bits, edit_by_table, edit_short
from nearkin.measures import FitOptions, Sequences, StringMeasure, read_strings, run_to_end, tiled_block

# A group of texts is small enough to stay in cache while every word of eight strings passes over it.
_TEXTS_IN_A_GROUP, _CHARACTERS_IN_A_GROUP = 256, 4096
_QUERIES_IN_A_ROUND = 64


class Strings(Sequences):
    """Code points, all below `alphabet`."""

    alphabet: int

    @classmethod
    def of(cls, codes: np.ndarray, lengths: np.ndarray) -> "Strings":
        strings = cls(codes, lengths)
        strings.alphabet = int(codes.max(initial=0)) + 1
        return strings

    def __getitem__(self, rows: RowIndex) -> Self:
        strings = super().__getitem__(rows)
        strings.alphabet = self.alphabet
        return strings


class EditDistances:
    """Blocks of distances between selections of two sets of strings, with scratch for one thread."""

    def __init__(self, rows: Strings, columns: Strings, substitution: float = 1) -> None:
        self._substitution = float(substitution)
        self._scratch = (
            lane_array(max(rows.alphabet, columns.alphabet), np.uint64),
            lane_array(1, np.uint64),
            lane_array(max(rows.longest, columns.longest, _CHARACTERS_IN_A_GROUP), np.uint64),
            lane_array(_TEXTS_IN_A_GROUP),
            lane_array(2),
        )

    def block(self, rows: Strings, columns: Strings, limits: np.ndarray | None = None) -> np.ndarray:
        """A distance beyond its row's limit may be given as infinity."""
        limit = math.inf if limits is None else float(limits.max())
        if self._substitution != 1 and self._substitution < 2:
            return tiled_block(rows, columns, -1, edit_by_table, 1, self._substitution, limit)
        if 2 * len(rows) < LANES <= len(columns):
            return np.ascontiguousarray(self.block(columns, rows, np.full(len(columns), limit)).T)
        block = np.empty((len(rows), len(columns)))
        if self._substitution == 1 and rows.longest <= SHORT:
            run_to_end(edit_short, rows.arrays, np.arange(len(rows)), columns.arrays, self._scratch, block)
            return block
        limits = np.full(len(rows), limit) if limits is None else limits
        swaps = self._substitution == 1
        run_to_end(
            edit_by_bits, rows.arrays, rows.by_length, limits, columns.arrays, swaps, self._scratch, block
        )
        return block


class Levenshtein(StringMeasure, Distance):
    """The least cost of turning one string into the other. It is a metric.

    Inserting or deleting a character costs 1. A missing value is the empty string.

    Parameters
    ----------
    substitution : float, default=1
        The cost of replacing a character. From 2 on, only insertions and deletions are used.

    Examples
    --------
    >>> Levenshtein()("kitten", "sitting"), Levenshtein(substitution=2)("kitten", "sitting")
    (3.0, 5.0)
    """

    is_metric = True

    def __init__(self, substitution: float = 1) -> None:
        self.substitution = substitution

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        check_number("substitution", self.substitution, 0)
        return _FittedLevenshtein(self, table)


class _FittedLevenshtein(FittedDistance[Strings]):
    prunes = True

    def __init__(self, distance: Levenshtein, table: Table) -> None:
        super().__init__(distance, table)
        self._substitution = distance.substitution

    def _pack(self, table: Table) -> Strings:
        strings = read_strings(table)
        return Strings.of(strings.values, strings.lengths)

    def block(self, rows: Strings, columns: Strings) -> np.ndarray:
        return EditDistances(rows, columns, self._substitution).block(rows, columns)

    def near(self, queries: Strings, rows: Strings, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        """Strings are at least as far apart as their lengths, so rows of like length go first."""
        distances = EditDistances(queries, rows, self._substitution)
        size = min(max(len(rows) // 16, 128), 4096)
        pieces = np.split(rows.by_length, np.arange(size, len(rows), size))
        shortest, longest = (rows.lengths[[piece[end] for piece in pieces]] for end in (0, -1))
        for first in range(0, len(queries), _QUERIES_IN_A_ROUND):
            group = queries.by_length[first : first + _QUERIES_IN_A_ROUND]
            lengths = queries.lengths[group]
            gaps = np.maximum(shortest[:, None] - lengths, lengths - longest[:, None])
            for index in np.argsort(gaps.sum(axis=1), kind="stable"):
                if len(open_ := group[gaps[index] <= bounds[group]]):
                    piece = pieces[index]
                    yield NearBlock(
                        open_, piece[None], distances.block(queries[open_], rows[piece], bounds[open_])
                    )
