"""The hypotheses that fit one class against the rest."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from nearkin._runtime import cached_property, checkpoint
from nearkin.concepts._boxes import accepts, distance_outside, generalised, halfway_box
from nearkin.concepts._examples import ExampleBatch, TrainingExamples
from nearkin.concepts._general import general_boundary
from nearkin.concepts._loops import mark_occupied

_CELLS_A_CALL = 200_000_000
_CELLS_OF_BOXES = 2_000_000


class ConceptSpace:
    """S and the negatives inside it. All else follows from S and the negatives (Hirsh 1992), on demand."""

    def __init__(
        self,
        label: Hashable,
        examples: TrainingExamples,
        is_category: np.ndarray,
        specific: np.ndarray | None = None,
        conflicts: np.ndarray | None = None,
    ) -> None:
        self.label, self._examples, self._is_category = label, examples, is_category
        # None until there is a positive: the hypothesis that accepts nothing.
        self.specific = specific
        self.conflicts = np.empty(0, dtype=np.int64) if conflicts is None else conflicts
        self._general: dict[int, np.ndarray] = {}

    @property
    def is_consistent(self) -> bool:
        return len(self.conflicts) == 0

    def updated(self, batch: ExampleBatch) -> "ConceptSpace":
        """The space once `batch` has joined the examples. Earlier rows are read only if S grows."""
        specific, conflicts = self.specific, self.conflicts
        positives = batch.values[batch.labels == self.label]
        if len(positives):
            specific = generalised(specific, positives.min(axis=0), positives.max(axis=0), self._is_category)
            if self.specific is None or not np.array_equal(specific, self.specific):
                batch, conflicts = self._examples.all(), conflicts[:0]
        if specific is not None:
            inside = accepts(specific, batch.values) & (batch.labels != self.label)
            conflicts = np.concatenate([conflicts, batch.row_numbers[inside]])
        return ConceptSpace(self.label, self._examples, self._is_category, specific, conflicts)

    @cached_property
    def _half_ranges(self) -> np.ndarray:
        values = self._examples.all().values
        return np.nan_to_num(np.fmax.reduce(values) / 2 - np.fmin.reduce(values) / 2)

    def _negatives(self) -> np.ndarray:
        examples = self._examples.all()
        return examples.values[examples.labels != self.label]

    def _nearest_negatives_first(self) -> np.ndarray:
        """Near negatives make most of the far ones redundant."""
        negatives = self._negatives()
        return negatives[np.argsort(self.distances(negatives), kind="stable")]

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """How far each row is from S, summed over the columns."""
        if self.specific is None:
            return np.full(len(rows), np.inf)
        with np.errstate(over="ignore"):
            return distance_outside(self.specific, rows, self._is_category, self._half_ranges).sum(axis=1)

    @cached_property
    def purity(self) -> float:
        """The positives' share of the weight inside S."""
        examples = self._examples.all()
        own = examples.weights[examples.labels == self.label].sum()
        others = examples.weights[np.searchsorted(examples.row_numbers, self.conflicts)].sum()
        return float(own / (own + others)) if own else 0.0

    @cached_property
    def hypothesis(self) -> np.ndarray | None:
        """The hypothesis that predicts."""
        if self.specific is None or not self.is_consistent:
            return self.specific
        return halfway_box(self.specific, self._negatives(), self._is_category, self._half_ranges)

    def accepts(self, rows: np.ndarray, has_unlisted: np.ndarray) -> np.ndarray:
        """`has_unlisted` marks rows with entries where all examples have zeros. Only S rejects those."""
        if self.hypothesis is None:
            return np.zeros(len(rows), dtype=bool)
        return accepts(self.hypothesis, rows) & (self.is_consistent | ~has_unlisted)

    def general(self, category_counts: Sequence[int | None], most: int, width: int) -> np.ndarray:
        if not self.is_consistent:
            return np.empty((0, 2, len(category_counts)))
        if most not in self._general:
            negatives = self._informative_negatives()
            self._general = {most: general_boundary(self.specific, negatives, category_counts, most, width)}
        return self._general[most]

    def accepted_by(self, rows: np.ndarray, has_unlisted: np.ndarray) -> np.ndarray:
        """All hypotheses accept a row if S does; none if S, widened to hold it, takes in a negative."""
        answers = np.full(len(rows), "none")
        if not self.is_consistent:
            return answers
        if self.specific is not None:
            answers[accepts(self.specific, rows) & ~has_unlisted] = "all"
        else:
            answers[has_unlisted] = "some"
        outside = np.flatnonzero(answers == "none")
        answers[outside[self._can_accept(rows[outside], self._nearest_negatives_first())]] = "some"
        return answers

    def _can_accept(self, rows: np.ndarray, negatives: np.ndarray) -> np.ndarray:
        """Whether a hypothesis can accept each row along with S, and still reject the negatives."""
        occupied = np.empty(len(rows), dtype=bool)
        step = min(_CELLS_A_CALL // (negatives.size + 1), _CELLS_OF_BOXES // rows.shape[1]) + 1
        for start in range(0, len(rows), step):
            checkpoint()
            part = rows[start : start + step]
            widened = np.ascontiguousarray(generalised(self.specific, part, part, self._is_category))
            mark_occupied(widened, negatives, occupied[start : start + step])
        return ~occupied

    def _informative_negatives(self) -> Iterator[np.ndarray]:
        """The negatives, less most of those that nearer ones already keep out."""
        negatives = self._nearest_negatives_first()
        kept, start = negatives[:0], 0
        while start < len(negatives):
            part = negatives[start : 2 * start + 1]
            fresh = part[self._can_accept(part, kept)]
            yield from fresh
            kept, start = np.concatenate([kept, fresh]), 2 * start + 1
