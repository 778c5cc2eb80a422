"""The lab's models: what they predict on every fold, and over a grid for the picture."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Learner, Params, Table, concatenate_tables
from nearkin.selection import (
    METRICS,
    PREDICTIONS,
    CandidateSet,
    Fold,
    FoldRows,
    Samples,
    Split,
    clone_with,
    score_candidates,
    standard_error,
    takes_tables,
    tested_rows,
)
from nearkin.workflow import _prediction_grid as grids

_PLANE_STEPS, _LINE_STEPS = (100, 80), (200,)

# By size and value, and then for each fold; None where there are too few rows to fit on.
_ByFold = list[list[list[np.ndarray] | None]]


@dataclass(frozen=True, eq=False)
class Picture:
    """The very models and rows of a lab's curves. The rows are in the order of the folds that test them.

    Attributes
    ----------
    names, axes, points
        The columns that place a row in the picture, if any, with a grid's values and the rows' along each.
    truth, turns
        Each row's target, and the least training size at which a model learns from it.
    predictions
        By size and value, each fold's predictions for its test rows.
    surfaces
        The same for the grid. It is None unless the models read only the drawn columns.
    """

    names: list[str]
    axes: list[np.ndarray]
    points: np.ndarray
    truth: np.ndarray
    turns: np.ndarray
    classes: np.ndarray | None
    is_weighted: bool
    predictions: _ByFold
    surfaces: _ByFold | None


def error_of(samples: Samples, rows: np.ndarray, predicted: np.ndarray) -> float:
    name = "rmse" if samples.classes is None else "accuracy"
    score = METRICS[name](samples.truth[rows], predicted, samples.weights_of(rows))
    return score if name == "rmse" else 1 - score


@dataclass(frozen=True)
class LabModels:
    """A split's training rows are in the order in which they are added."""

    learner: Learner
    candidates: list[Params]
    sizes: list[int]
    splits: list[Split]
    n_jobs: int | None

    def _fits(self, candidate: Params, rows: int) -> bool:
        bounded = [name for name, each in self.learner.complexity_parameters.items() if each.at_most_rows]
        counts = [candidate.get(name, getattr(self.learner, name)) for name in bounded]
        return not any(isinstance(count, int) and count > rows for count in counts)

    def _predict_fold(self, fold: Fold) -> list[list[np.ndarray]]:
        usable = [i for i, candidate in enumerate(self.candidates) if self._fits(candidate, len(fold.train))]
        fold = Fold(CandidateSet(self.learner, fold.samples, [self.candidates[i] for i in usable]), fold.rows)
        starts = np.cumsum([len(rows) for rows in fold.parts[:-1]], dtype=np.int64)
        found = {i: np.split(fold.response(index, PREDICTIONS), starts) for index, i in enumerate(usable)}
        return [found.get(i, []) for i in range(len(self.candidates))]

    def _predict(self, samples: Samples, folds: list[FoldRows], label: str) -> list[_ByFold]:
        """For each of the folds' sets of rows to predict. The folds come size by size."""
        sets, count = [CandidateSet(self.learner, samples, self.candidates)], len(self.splits)
        found = score_candidates(sets, folds, self._predict_fold, self.n_jobs, label=label)[0]
        by_size = [[own[start : start + count] for own in found] for start in range(0, len(folds), count)]
        return [
            [[[parts[side] for parts in own] if all(own) else None for own in row] for row in by_size]
            for side in range(len(folds[0]) - 1)
        ]

    def run(self, samples: Samples, table: Table) -> tuple[np.ndarray, Picture]:
        """The training error, the test error and its standard error, by size and value; and the picture."""
        folds = [(train[:size], train[:size], test) for size in self.sizes for train, test in self.splits]
        on_training, on_test = self._predict(samples, [*folds], "Sweeping")
        errors, rows = np.full((3, len(self.sizes), len(self.candidates)), np.nan), tested_rows(self.splits)
        for place, value in np.ndindex(errors.shape[1:]):
            if (seen := on_training[place][value]) and (unseen := on_test[place][value]):
                trained = np.concatenate([train[: self.sizes[place]] for train, _ in self.splits])
                own = [error_of(samples, test, each) for (_, test), each in zip(self.splits, unseen)]
                errors[:, place, value] = (
                    error_of(samples, trained, np.concatenate(seen)),
                    error_of(samples, rows, np.concatenate(unseen)),
                    standard_error(np.array(own)),
                )
        return errors, self._picture(samples, table, on_test)

    def _picture(self, samples: Samples, table: Table, predictions: _ByFold) -> Picture:
        rows, steps = tested_rows(self.splits), _LINE_STEPS if samples.classes is None else _PLANE_STEPS
        turns = np.full(samples.count, samples.count)
        for train, _ in self.splits:
            turns[train] = np.minimum(turns[train], 1 + np.arange(len(train)))
        table, truth = table.take(rows), samples.truth[rows]
        positions = grids.most_informative_columns(table, truth, samples.classes is not None, len(steps))
        has_all_columns = len(table.positions) == len(positions) and not table.is_compact
        # Along one of several columns, a regression's predictions would show only scatter.
        if len(positions) < len(steps) or (samples.classes is None and not has_all_columns):
            positions = []
        points = grids.dense_columns(table, positions) if positions else np.empty((len(rows), 0))
        axes = grids.grid_axes(points, steps) if positions else []
        surfaces = self._surfaces(samples, table, positions, axes) if positions and has_all_columns else None
        names = [table.schema.name(position) for position in positions]
        is_weighted = samples.weights is not None and bool(np.ptp(samples.weights))
        return Picture(
            names, axes, points, truth, turns[rows], samples.classes, is_weighted, predictions, surfaces
        )

    def _surfaces(
        self, samples: Samples, table: Table, positions: list[int], axes: list[np.ndarray]
    ) -> _ByFold | None:
        rows, is_encoded = tested_rows(self.splits), takes_tables(self.learner)
        both = concatenate_tables(
            [Table(table.schema, table.flat, table.dense()), grids.grid_table(table, positions, axes)]
        )
        # The grid's rows are only predicted, so their targets are padding.
        padded, given = np.resize(rows, len(both)), both if is_encoded else grids.in_form_of(samples.X, both)
        wide = Samples(self.learner, given, samples.targets(padded), samples.weights_of(padded))
        wide.classes, wide.truth = samples.classes, samples.truth[padded]
        places, grid = np.zeros(samples.count, np.int64), np.arange(len(rows), len(both))
        places[rows] = np.arange(len(rows))
        folds: list[FoldRows] = [
            (places[train[:size]], grid) for size in self.sizes for train, _ in self.splits
        ]
        # A subclass may need the rows just as they were given.
        with suppress(NearkinError) if is_encoded else suppress(ValueError, LookupError, AttributeError):
            return (self if is_encoded else self._without_kinds())._predict(wide, folds, "Drawing")[0]
        return None

    def _without_kinds(self) -> "LabModels":
        """For the drawn columns, which are all numbers."""
        names = [name for name in self.learner.get_params() if name.rpartition("__")[2] == "kinds"]
        return replace(self, learner=clone_with(self.learner, dict.fromkeys(names)))
