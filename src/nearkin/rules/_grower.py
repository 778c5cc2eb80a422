"""Grow and prune single rules for one class."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.rules._index import MAX_GROUPS, IndexedRows, Span
from nearkin.rules._index_loops import fill_column
from nearkin.rules._loops import (
    BLOCK,
    BestCondition,
    BinWeights,
    apply_condition,
    best_condition,
    select,
    split_weights,
    sum_weights,
    sum_weights_by_depth,
)
from nearkin.rules._sample_loops import has_gain, refine_threshold, sample_rows

# Among more than MAX_SEARCHED rows, SAMPLE_SIZE positive and SAMPLE_SIZE negative ones propose the condition.
MAX_SEARCHED, SAMPLE_SIZE = 4096, 1024
# A proposed threshold may move past as much weight as this many rows of the sample stand for.
_REACH = 8


@dataclass(frozen=True, eq=False)
class CandidateRule:
    """A rule while learning, with the rows that pass it among those left for its class."""

    spans: tuple[Span, ...]
    covered: np.ndarray


class RuleGrower:
    """Works on one rule at a time: `split`, `grow`, perhaps `prune`, then `candidate`."""

    def __init__(self, indexed: IndexedRows, min_coverage: float, random: np.random.Generator) -> None:
        self._bins, self._index, self._labels = indexed.bins, indexed.index, indexed.labels
        self._groups, self._group_starts = indexed.groups, indexed.group_starts
        self._min_positive, self._random, self.weights = float(min_coverage), random, indexed.weights
        rows, blocks = len(indexed.labels), len(indexed.groups.value) // BLOCK + 1
        self._counts = BinWeights(
            np.zeros((blocks * BLOCK, 2)), np.zeros(blocks, dtype=bool), np.empty(blocks * BLOCK, np.uint32)
        )
        self._depths, self._chosen = np.zeros(rows, np.uint32), np.empty(rows, np.uint32)
        self._sample, self._sample_weights = np.empty(rows, np.uint32), np.empty(rows)
        self._all_rows, self._passing = np.arange(rows, dtype=np.uint32), np.empty(rows, np.uint32)
        # Sparse columns are filled in only as far as the index is large.
        self._column = lru_cache(len(indexed.index.bin_rows) // rows + 8)(partial(_column_of_bins, indexed))
        # Until a split, every row grows.
        self._growing, self._held = self.weights.copy(), np.zeros(rows)
        self._is_positive = np.zeros(rows, np.uint8)

    def set_positive_class(self, label: int) -> None:
        self._is_positive = (self._labels == label).view(np.uint8)

    def sum_weights(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The rows' negative and positive weight."""
        sums = np.empty(2)
        sum_weights(rows, self._is_positive, self.weights if weights is None else weights, sums)
        return sums

    def split(self, rows: np.ndarray, holds_out: bool = True) -> None:
        """Let only these rows grow the next rules, and perhaps hold out a third of their weight."""
        self._growing.fill(0)
        if holds_out:
            seed = np.uint64(self._random.bit_generator.random_raw())
            split_weights(rows, self.weights, seed, self._growing, self._held)
        else:
            self._growing[rows] = self.weights[rows]

    def grow(self, rows: np.ndarray, start: tuple[Span, ...] = ()) -> tuple[Span, ...]:
        """Add the condition of highest gain to `start`, again and again while there is one."""
        self._depths.fill(0)
        spans, passing = start, self._all_rows
        for span in start:
            passing = self._apply(passing, span)
        while True:
            checkpoint()
            rows = self._chosen[: select(rows, self._depths, len(spans), self._growing, self._chosen)]
            low, high = self._next_condition(rows, len(spans))
            if low == high:
                return spans
            spans, passing = (*spans, (low, high)), self._apply(passing, (low, high))

    def _apply(self, rows: np.ndarray, span: Span) -> np.ndarray:
        return self._passing[: apply_condition(rows, self._cells(span), *span, self._depths, self._passing)]

    def _cells(self, span: Span) -> np.ndarray:
        """Each row's bin in the span's column."""
        return self._column(int(self._bins.column[span[0]]))

    def _next_condition(self, rows: np.ndarray, level: int) -> Span:
        """The best span for the rows that pass `level` conditions; an empty one if none gains."""
        if len(rows) <= MAX_SEARCHED and self._groups is self._bins:
            return self._search(rows, self._growing)[:2]
        sums = self.sum_weights(rows, self._growing)
        if not sums.all():
            return 0, 0
        if len(rows) > MAX_SEARCHED:
            drawn = (SAMPLE_SIZE, self._random.random(), self._sample, self._sample_weights)
            sample = self._sample[: sample_rows(rows, self._is_positive, self._growing, sums, *drawn)]
            found = self._search(sample, self._sample_weights)
            if found.low < found.high:
                span = self._refined(found, level, sums, _REACH * sums.max() / SAMPLE_SIZE)
                if has_gain(
                    rows, self._cells(span), *span, self._is_positive, self._growing, sums, self._min_positive
                ):
                    return span
        return self._refined(self._search(rows, self._growing), level, sums, 0.0)

    def _search(self, rows: np.ndarray, weights: np.ndarray) -> BestCondition:
        return best_condition(
            self._groups, self._index, rows, self._is_positive, weights, self._min_positive, self._counts
        )

    def _refined(self, found: BestCondition, level: int, sums: np.ndarray, reach: float) -> Span:
        """The span of bins for a span of groups."""
        found = found._replace(
            low=int(self._group_starts[found.low]), high=int(self._group_starts[found.high])
        )
        if not found.direction:
            return found[:2]
        column = self._bins.column[found.low]
        group = int(self._bins.start[column + 1] - self._bins.start[column]) // MAX_GROUPS + 1
        rows = (level, self._depths, self._is_positive, self._growing, sums)
        return refine_threshold(self._bins, self._index, found, *rows, self._min_positive, (group, reach))

    def prune(self, spans: tuple[Span, ...], rows: np.ndarray, for_rule_set: bool) -> tuple[Span, ...]:
        """The first conditions of the rule just grown that do best on the held-out weight of `rows`.

        A rule alone is judged by its precision, and one `for_rule_set` by the errors that it saves. It is cut
        only where that does better than covering every row, and then as short as possible.
        """
        totals = np.zeros((len(spans) + 1, 2))
        sum_weights_by_depth(rows, self._depths, self._is_positive, self._held, totals)
        scores = [p - n if for_rule_set else (p + 1) / (p + n + 2) for n, p in totals.tolist()]
        return spans[: scores.index(max(scores)) or len(spans)]

    def candidate(self, spans: tuple[Span, ...], rows: np.ndarray) -> CandidateRule:
        """`spans` are the first conditions of the rule just grown."""
        count = select(rows, self._depths, len(spans), self.weights, self._chosen)
        return CandidateRule(spans, self._chosen[:count].copy())


def _column_of_bins(indexed: IndexedRows, column: int) -> np.ndarray:
    cells = np.empty(len(indexed.labels), np.uint32)
    fill_column(indexed.bins, indexed.index, column, cells)
    return cells
