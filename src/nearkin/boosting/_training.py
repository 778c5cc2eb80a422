"""Train an ensemble: one plain sequence of trees, or several that stop together on their held-out rows.

Each of the several leaves out a different fold, and the model is their mean. So every row is trained on, and
the noise of single sequences averages out. Rows in time order are instead stopped on the last few periods,
each predicted from the rows before it, and then trained on whole.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearkin._runtime import checkpoint, is_overdue, parallel_map, thread_count, track
from nearkin.boosting._categories import Ordering
from nearkin.boosting._defaults import Settings
from nearkin.boosting._ensemble import Ensemble
from nearkin.boosting._features import TrainingFeatures
from nearkin.boosting._grow_loops import FEATURE, TreeSettings
from nearkin.boosting._histogram_loops import SUBSAMPLE_BITS
from nearkin.boosting._losses import Loss
from nearkin.boosting._sequence import BoostingSequence, Recipe
from nearkin.boosting._trees import Trees
from nearkin.data import Table
from nearkin.selection import Splitting

# About a tenth of a second, after which Ctrl-C and the progress bar get their turn.
_CELLS_PER_CALL = 5e7
_PERIODS = 3
# From here on, the threads of one sequence keep each other busy.
_ROWS_TO_SHARE = 100_000
# The least that the held-out loss must fall, as a share of its fall so far, to be worth waiting for.
_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The weights are above zero, with a mean of 1."""

    table: Table
    loss: Loss
    weights: np.ndarray
    # How the rows may be split. Its seed is that of the whole fit.
    splitting: Splitting
    directions: Mapping[int, int]


@dataclass(frozen=True, eq=False)
class Trained:
    ensemble: Ensemble
    # The mean held-out loss after 0, 1, ... rounds, before `Loss.unit`. Empty if no rows were held out.
    losses: np.ndarray
    # For each flat column, the gains of the splits on it.
    gains: np.ndarray


def train(data: TrainingSet, settings: Settings, n_jobs: int | None) -> Trained:
    trainer, losses, rounds = _Trainer(data, settings, n_jobs), np.empty(0), settings.rounds
    splits = trainer.splits() if settings.folds else []
    if splits:
        sequences, losses = trainer.grow_until_stopped(splits)
        rounds = best_rounds(losses)
    if not splits or data.splitting.times is not None:
        sequences = trainer.grow_on_all_rows(rounds)
    return trainer.averaged(sequences, rounds, losses)


def best_rounds(losses: np.ndarray) -> int:
    return int(np.argmin(losses))


def _stopping_round(losses: np.ndarray, patience: int) -> int | None:
    """The first round by which the lowest loss has hardly fallen for `patience` rounds."""
    lowest = np.minimum.accumulate(losses)
    has_stalled = lowest[:-patience] - lowest[patience:] <= _TOLERANCE * (lowest[0] - lowest[patience:])
    return int(np.argmax(has_stalled)) + patience if has_stalled.any() else None


class _Trainer:
    def __init__(self, data: TrainingSet, settings: Settings, n_jobs: int | None) -> None:
        self._data, self._settings, self._n_jobs = data, settings, n_jobs
        self._random, loss = np.random.default_rng(data.splitting.seed), data.loss
        self._all_rows = np.arange(len(data.table))
        has_categories = bool(data.table.schema.categories)
        self._features = features = TrainingFeatures(
            data.table,
            loss.category_targets(data.weights) if has_categories else np.empty((0, 0)),
            self._ordering(self._all_rows if has_categories else self._all_rows[:0], data.weights),
            settings.max_bins,
            settings.min_rows,
            data.directions,
            n_jobs,
        )
        tree = TreeSettings(
            settings.learning_rate,
            settings.l2,
            loss.max_step,
            settings.max_depth,
            settings.min_rows,
            settings.features_to_try(len(features.features)),
            max(round(settings.subsample * (1 << SUBSAMPLE_BITS)), 1),
            0,
        )
        self._recipe = Recipe(loss, tree, settings.max_leaves, features.directions, settings.noise)
        binned = features.rows()
        work = binned.by_row.size + len(binned.row_slots) + settings.max_leaves * len(features.directions)
        self._rounds_per_call = max(
            int(_CELLS_PER_CALL / (loss.outputs * (work + 10 * len(binned.by_row)))), 1
        )

    def _ordering(self, rows: np.ndarray, weights: np.ndarray, last: np.ndarray | None = None) -> Ordering:
        """These rows in time order or at random, with a group's together, and then the `last` ones."""
        splitting, units = self._data.splitting, self._all_rows
        if splitting.times is not None:
            units, rows = splitting.times, rows[np.argsort(splitting.times[rows], kind="stable")]
        elif splitting.groups is not None:
            units = self._random.permutation(splitting.groups.max() + 1)[splitting.groups]
            rows = rows[np.argsort(units[rows], kind="stable")]
        else:
            rows = self._random.permutation(rows)
        return Ordering(rows if last is None else np.append(rows, last), units, weights)

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """None if there is only one row, group or moment."""
        splitting = self._data.splitting
        units = next(each for each in (splitting.times, splitting.groups, self._all_rows) if each is not None)
        if units.min() == units.max():
            return []
        splits = replace(splitting, folds=self._settings.folds).split(self._all_rows)
        return splits[: self._settings.sequences] if splitting.times is None else splits[-_PERIODS:]

    def _seed(self) -> int:
        return int(self._random.integers(1 << 62))

    def grow_on_all_rows(self, rounds: int) -> list[BoostingSequence]:
        seed, threads = self._data.splitting.seed << 31, thread_count(self._n_jobs)
        sequence = BoostingSequence(
            self._recipe, self._features.rows(), self._data.weights, 0.0, seed, threads
        )
        starts = range(0, rounds or 1, self._rounds_per_call)
        with track("Boosting", len(starts)) as advance:
            for start in starts:
                checkpoint()
                sequence.grow(max(min(self._rounds_per_call, rounds - start), 1))
                if is_overdue():
                    break
                advance()
        return [sequence]

    def grow_until_stopped(
        self, splits: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> tuple[list[BoostingSequence], np.ndarray]:
        """The sequences, and their mean held-out loss up to the round where they stopped."""
        settings, threads = self._settings, thread_count(self._n_jobs)
        takes_turns = len(splits) == 1 or (len(splits) < threads and len(self._all_rows) >= _ROWS_TO_SHARE)
        sequences, held_out = [], []
        for rows, tested in splits:
            weights, left_out = np.zeros((2, len(self._all_rows)))
            weights[rows], left_out[tested] = self._data.weights[rows], self._data.weights[tested]
            held_out.append((self._data.loss.least(left_out), left_out.sum()))
            others = np.flatnonzero(weights == 0)
            ordering = self._ordering(rows, weights, others) if self._features.has_means else None
            binned, own = self._features.rows(ordering), threads if takes_turns else 1
            sequences.append(BoostingSequence(self._recipe, binned, weights, left_out, self._seed(), own))
        step, (least, totals) = min(self._rounds_per_call, settings.patience), np.array(held_out).T[..., None]
        starts = range(0, settings.rounds, step)
        with track("Boosting", len(starts)) as advance:
            for start in starts:
                rounds = min(step, settings.rounds - start)
                parallel_map(lambda each, n=rounds: each.grow(n), sequences, 1 if takes_turns else threads)  # type: ignore[misc]
                losses = self._pooled(np.array([each.losses for each in sequences]) - least, totals)
                if (stop := _stopping_round(losses, settings.patience)) is not None:
                    losses = losses[: stop + 1]
                    break
                if is_overdue():
                    break
                advance()
        return sequences, losses

    def _pooled(self, sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Periods count by their relative change, and the worst is left out: the target may have shifted."""
        if self._data.splitting.times is None:
            return sums.sum(axis=0) / totals.sum()
        logs = np.log(np.maximum(sums / totals, 1e-100))
        changes = np.sort(logs - logs[:, :1], axis=0)[: max(len(logs) - 1, 1)]
        return np.exp(logs[:, 0].mean() + changes.mean(axis=0))

    def averaged(self, sequences: Sequence[BoostingSequence], rounds: int, losses: np.ndarray) -> Trained:
        """The first rounds of all sequences as one list, round by round, over the features that they use."""
        loss, features = self._data.loss, self._features.features
        parts, gains = zip(*(each.trees() for each in sequences))
        trees = Trees.joined(parts)
        numbers = np.arange(len(trees)).reshape(len(parts), -1, loss.outputs)
        order = numbers[:, :rounds].transpose(1, 0, 2).ravel()
        trees, gain = trees.take(order), np.concatenate(gains)[trees.leaves_of(order)]
        trees.values[:] *= loss.scale / len(parts)
        is_split = trees.is_split
        of_features = np.bincount(trees.splits[is_split, FEATURE], gain[is_split], len(features))
        columns = features.columns
        shares = np.repeat(of_features / (columns >= 0).sum(axis=1), 2)[columns.ravel() >= 0]
        is_used, base = of_features > 0, loss.offset + loss.scale * loss.start
        ensemble = Ensemble(features.select(is_used), trees.renumbered(is_used), base, len(parts))
        return Trained(
            ensemble, losses, np.bincount(columns[columns >= 0], shares, len(self._data.table.flat))
        )
