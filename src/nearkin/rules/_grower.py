"""Grow and prune single rules for one class."""

from dataclasses import dataclass

import numpy as np

from nearkin._runtime.threads import checkpoint
from nearkin.rules._loops import BLOCK, Counts, best_condition, deepen, select, split_weights, weigh_by_depth
from nearkin.rules._ranked import RankedRows, Span


@dataclass(frozen=True, eq=False)
class Draft:
    """A rule while learning, with the rows that pass it among those left for its class."""

    spans: tuple[Span, ...]
    covered: np.ndarray


class Grower:
    """Works on one rule at a time: `split`, `grow`, perhaps `prune`, then `draft`."""

    def __init__(self, ranked: RankedRows, min_coverage: float, random: np.random.Generator) -> None:
        self._bins, self._index, self._labels = ranked.bins, ranked.index, ranked.labels
        self._fewest, self._random, self.weights = float(min_coverage), random, ranked.weights
        rows, blocks = len(ranked.labels), len(ranked.bins.values) // BLOCK + 1
        self._counts = Counts(
            np.zeros((blocks * BLOCK, 2)), np.zeros(blocks, dtype=bool), np.empty(blocks * BLOCK, np.uint32)
        )
        self._depths, self._chosen = np.zeros(rows, np.uint32), np.empty(rows, np.uint32)
        # Until a split, every row grows.
        self._growing, self._held = self.weights.copy(), np.zeros(rows)
        self._signs = np.zeros(rows, np.uint8)

    def aim_at(self, label: int) -> None:
        self._signs = (self._labels == label).view(np.uint8)

    def weigh(self, rows: np.ndarray) -> np.ndarray:
        """The rows' negative and positive weight."""
        return np.bincount(self._signs.take(rows), self.weights.take(rows), 2)

    def split(self, rows: np.ndarray) -> None:
        seed = np.uint64(self._random.bit_generator.random_raw())
        split_weights(rows, self.weights, seed, self._growing, self._held)

    def grow(self, rows: np.ndarray, start: tuple[Span, ...] = ()) -> tuple[Span, ...]:
        """Add the condition of highest gain to `start`, again and again while there is one."""
        self._depths.fill(0)
        for level, (low, high) in enumerate(start):
            deepen(self._bins, self._index, low, high, level, self._depths)
        spans = start
        while True:
            checkpoint()
            rows = self._chosen[: select(rows, self._depths, len(spans), self._growing, self._chosen)]
            low, high = best_condition(
                self._bins, self._index, rows, self._signs, self._growing, self._fewest, self._counts
            )
            if low == high:
                return spans
            deepen(self._bins, self._index, low, high, len(spans), self._depths)
            spans += ((low, high),)

    def prune(self, spans: tuple[Span, ...], rows: np.ndarray, for_the_list: bool) -> tuple[Span, ...]:
        """The first conditions of the rule just grown that do best on the held-out weight of `rows`.

        A rule alone is judged by its precision, and one `for_the_list` by the errors that it saves. It is cut
        only where that does better than covering every row, and then as short as possible.
        """
        totals = np.zeros((len(spans) + 1, 2))
        weigh_by_depth(rows, self._depths, self._signs, self._held, totals)
        worths = [p - n if for_the_list else (p + 1) / (p + n + 2) for n, p in totals.tolist()]
        return spans[: worths.index(max(worths)) or len(spans)]

    def draft(self, spans: tuple[Span, ...], rows: np.ndarray) -> Draft:
        """`spans` are the first conditions of the rule just grown."""
        count = select(rows, self._depths, len(spans), self.weights, self._chosen)
        return Draft(spans, self._chosen[:count].copy())
