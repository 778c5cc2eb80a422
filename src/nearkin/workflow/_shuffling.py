"""Permutation importance (Breiman 2001): how much a score worsens when a column is shuffled.

Columns that stand in for each other are shuffled together, since each would make up for the loss of another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearkin._runtime import track
from nearkin.data import ColumnImportance, ColumnRanking
from nearkin.selection import METRICS, PREDICTIONS, PROBABILITIES, HeldOut, Metric, Predictor
from nearkin.workflow._cautions import has_rare_class
from nearkin.workflow._directions import effect_of
from nearkin.workflow._mixing import Answers, Mixer, Swap
from nearkin.workflow._stand_ins import stand_in_groups

_MOST_REPEATS, _MOST_ROWS, _FEWEST_ROWS, _BLOCKS = 10, 20_000, 40, 10
_MOST_DIRECTIONS = 100


class Shuffled(NamedTuple):
    """For some `places` among the chosen rows: the plain answers, and then those for each set of columns."""

    places: np.ndarray
    answers: list[Answers]
    has_probabilities: bool


class Target(NamedTuple):
    """What the rows' predictions are scored against, and by which metric."""

    classes: np.ndarray | None
    truth: np.ndarray
    weights: np.ndarray | None
    metric: Metric
    # Of several classes, the one that the user wants to find. An AUC is then that class's own.
    focus: int | None = None

    def for_importance(self) -> "Target":
        """Accuracy hardly counts a rare class, and average precision is too noisy on a sample."""
        is_blind = self.metric.name == "accuracy" and has_rare_class(self.truth, self.weights)
        return (
            self._replace(metric=METRICS["auc"])
            if is_blind or self.metric.name == "average_precision"
            else self
        )


@dataclass(frozen=True, eq=False)
class Shuffling:
    """Chosen `rows`, which may repeat, each with a donor of other values and a weight."""

    mixer: Mixer
    metric: Metric
    classes: np.ndarray | None
    sets: list[tuple[int, ...]]
    rows: np.ndarray
    donors: np.ndarray
    held_out: HeldOut
    focus: int | None

    @classmethod
    def plan(
        cls,
        mixer: Mixer,
        positions: Sequence[int],
        target: Target,
        tested: np.ndarray,
        predictions: float,
        seed: int,
    ) -> "Shuffling | None":
        """With as many of the `tested` rows as so many predictions allow; None if those are too few."""
        classes, truth, weights, metric, focus = target
        if metric.name != "auc" or classes is None or len(classes) == 2:
            focus = None
        truth = truth if focus is None else (truth == focus).astype(np.int64)
        random, weights = np.random.default_rng(seed), np.ones(len(truth)) if weights is None else weights
        tested, pool = np.unique(tested[weights[tested] > 0]), np.flatnonzero(weights)
        # A row whose donor has the same value costs nothing, which is at most assumed of two in three.
        count = min(_MOST_ROWS, _MOST_REPEATS * len(tested), int(3 * predictions / (len(positions) + 1)))
        if not positions or len(tested) < 2 or count < min(_FEWEST_ROWS, _MOST_REPEATS * len(tested)):
            return None
        # AUC learns as much from a rare class's rows as from all others together.
        is_balanced = (
            metric.name == "auc" and classes is not None and (len(classes) == 2 or focus is not None)
        )
        strata = (
            [tested[truth[tested] == each] for each in np.unique(truth[tested])] if is_balanced else [tested]
        )
        rows, factors = np.zeros(count, np.int64), np.ones(count)
        for place, stratum in enumerate(strata):
            own = slice(place, None, len(strata))
            rows[own], factors[own] = np.resize(random.permutation(stratum), len(rows[own])), len(stratum)
        blocks, donors = _blocks_and_donors(rows, pool, truth if is_balanced else None, random)
        groups = stand_in_groups(mixer.table, positions)
        sets = sorted([*groups, *((each,) for each in set(positions).difference(*groups))])
        costs = np.cumsum(1 + np.sum([mixer.differs(Swap(each, rows, donors)) for each in sets], axis=0))
        kept = slice(int(np.searchsorted(costs, predictions, side="right")))
        if kept.stop < min(_FEWEST_ROWS, count):
            return None
        held_out = HeldOut(truth[rows[kept]], (weights[rows] * factors)[kept], blocks[kept])
        return cls(mixer, metric, classes, sets, rows[kept], donors[kept], held_out, focus)

    def run(self, model: Predictor, test: np.ndarray) -> Shuffled | None:
        """On those of the chosen rows that are among the model's `test` rows."""
        if not len(places := np.flatnonzero(np.isin(self.rows, test))):
            return None
        swaps, answers = [Swap(each, self.rows[places], self.donors[places]) for each in self.sets], []
        with track("Shuffling columns", len(swaps) + 1) as advance:
            for each in self.mixer.answers(model, self.classes, self.rows[places], swaps):
                answers.append(each)
                advance()
        return Shuffled(places, answers, hasattr(model, "predict_proba"))

    def ranking(self, parts: Sequence[Shuffled | None], positive: int | None) -> ColumnRanking | None:
        """From the runs of one or more models. None if they do not define the metric."""
        if not (done := [part for part in parts if part is not None]):
            return None
        places, chosen = np.concatenate([part.places for part in done]), self.held_out
        plain, *shuffled = (
            Answers(*map(np.concatenate, zip(*each))) for each in zip(*(part.answers for part in done))
        )
        held_out = HeldOut(chosen.truth[places], chosen.weights[places], chosen.blocks[places])
        base, *others = held_out.estimates(self.metric, [*map(self._response, [plain, *shuffled])])
        if base is None or not np.isfinite(base.value):
            return None
        falls = [(self.metric.sign * (base.value - e.value) + 0.0, base.paired_error(e)) for e in others if e]
        entries, numbers = list[ColumnImportance](), self.mixer.numbers
        shown: Any = [positive] if self.classes is not None and len(self.classes) == 2 else slice(None)
        shown = shown if self.focus is None else [self.focus]
        schema, labels = self.mixer.table.schema, None if self.classes is None else self.classes[shown]
        for index in sorted(range(len(falls)), key=lambda each: -np.nan_to_num(falls[each][0])):
            scores = plain.scores[:, shown], shuffled[index].scores[:, shown]
            for position in self.sets[index]:
                rest = tuple(schema.name(each) for each in self.sets[index] if each != position)
                entry = ColumnImportance(schema.name(position), rest, *falls[index])
                if len(entries) < _MOST_DIRECTIONS and entry.is_clear:
                    cells = numbers(position, self.rows[places]), numbers(position, self.donors[places])
                    effect, direction = effect_of(schema, position, cells, scores, held_out.weights, labels)
                    entry = replace(entry, direction=direction, effect=effect)
                entries.append(entry)
        count = len(np.unique(self.rows[places]))
        return ColumnRanking(self.metric.name, base.value, count, done[0].has_probabilities, entries)

    def _response(self, answers: Answers) -> np.ndarray:
        if self.metric.response == PREDICTIONS:
            return answers.predicted
        scores = answers.scores
        if self.focus is not None:
            scores = np.column_stack(
                [np.delete(scores, self.focus, axis=1).sum(axis=1), scores[:, self.focus]]
            )
        return scores if self.metric.response == PROBABILITIES else np.log(np.maximum(scores, 1e-300))


def _blocks_and_donors(
    rows: np.ndarray, pool: np.ndarray, classes: np.ndarray | None, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A donor is another row of the same block, so that blocks are independent for the standard error."""
    dealt = random.permutation(pool)
    dealt = dealt if classes is None else dealt[np.argsort(classes[dealt], kind="stable")]
    count, places = int(np.clip(len(pool) // 4, 1, _BLOCKS)), np.zeros(pool.max() + 1, np.int64)
    places[dealt] = np.arange(len(dealt))
    turns, blocks = np.divmod(places[rows], count)
    sizes = (len(pool) - blocks + count - 1) // count
    return blocks, dealt[(turns + random.integers(1, sizes)) % sizes * count + blocks]
