"""A fitted sum of trees, with the features that they read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearkin._runtime import batches, cached_property, parallel_map
from nearkin.boosting._features import Features
from nearkin.boosting._grow_loops import FEATURE
from nearkin.boosting._row_walk import MOST_FEATURES, RowWalk
from nearkin.boosting._trees import Trees
from nearkin.data import FEW_ROWS, Saved, Table

# A batch of rows has at most this many bins, and is worth a thread from this many tests on.
_CELLS_IN_BATCH, _TESTS_PER_THREAD = 1 << 22, 1 << 21


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A round has a tree for each output of each of the averaged `sequences`."""

    features: Annotated[Features, Saved()]
    trees: Annotated[Trees, Saved()]
    # The score of each output before any tree.
    base: Annotated[np.ndarray, Saved(shape=(None,), finite=True)]
    sequences: Annotated[int, Saved(low=1, high=1000)]

    @property
    def rounds(self) -> int:
        return len(self.trees) // (self.sequences * len(self.base))

    @cached_property
    def _row_walk(self) -> RowWalk | None:
        return RowWalk(self.features, self.trees, self.base) if len(self.features) <= MOST_FEATURES else None

    def scores(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """(rows, outputs)"""
        values = table.values
        if type(values) is np.ndarray and len(values) <= FEW_ROWS and (walk := self._row_walk):
            return walk.scores(values)
        return self.staged_scores(table, [self.rounds], n_jobs)[0]

    def staged_scores(self, table: Table, stages: Sequence[int], n_jobs: int | None) -> np.ndarray:
        """(stages, rows, outputs) after each of these increasing numbers of rounds."""
        staged = np.empty((len(stages), len(table), len(self.base)))
        ends = [0, *(rounds * self.sequences * len(self.base) for rounds in stages)]

        def score(rows: slice) -> None:
            part = table if rows.stop - rows.start == len(table) else table.take(rows)
            bins, scores = self.features.bins(part), np.repeat(self.base[:, None], len(part), axis=1)
            for stage, own in enumerate(staged):
                self.trees.add_to(scores, bins, ends[stage], ends[stage + 1])
                own[rows] = scores.T

        largest = max(_CELLS_IN_BATCH // (len(self.features) + 1), 64)
        smallest = max(_TESTS_PER_THREAD // (len(self.trees.values) + 1), 64)
        if len(table) <= min(largest, smallest):
            score(slice(0, len(table)))
        else:
            parallel_map(score, batches(len(table), largest, n_jobs, smallest), n_jobs, "Predicting")
        return staged

    def shapley_values(self, row: Table, output: int) -> tuple[float, np.ndarray]:
        """One output's mean over the training rows, and what each flat column adds to it for this row."""
        trees = self.trees.take(np.arange(output, len(self.trees), len(self.base)))
        mean, parts = trees.shapley_values(
            self.features.bins(row)[:, 0], self.features.columns, len(row.flat)
        )
        return float(self.base[output] + mean), parts

    def _after_load(self) -> None:
        if not len(self.base) or len(self.trees) % (self.sequences * len(self.base)):
            raise ValueError("the trees are not whole rounds")
        if (self.trees.splits[self.trees.is_split, FEATURE] >= len(self.features)).any():
            raise ValueError("a tree reads a feature that the model lacks")
