"""The lab's models: their errors on every fold, and their predictions for the picture."""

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
    takes_tables,
)
from nearkin.workflow import _prediction_grid as grids

_PLANE_STEPS, _LINE_STEPS = (140, 110), (240,)

# The predictions for each of a fold's sets of rows; none if the fold has too few rows to fit on.
_Parts = list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Picture:
    """The models of the first fold, fitted on one or two columns, or on all if there is none to draw.

    Attributes
    ----------
    names, axes
        The drawn columns, and the grid's values along each.
    points, truth
        The training rows in the order in which they are added, then the test rows, and their targets.
    predictions
        By size, then value: those on the grid, or without one those for the test rows; None where unfitted.
    errors : ndarray of shape (sizes, values, 2)
        The training and test errors of those models.
    classes, class_errors
        For classification: the classes, and the errors over all folds as (sizes, values, 2, classes).
    """

    names: list[str]
    axes: list[np.ndarray]
    points: np.ndarray
    truth: np.ndarray
    predictions: list[list[np.ndarray | None]]
    errors: np.ndarray
    classes: np.ndarray | None = None
    class_errors: np.ndarray | None = None


def _error(samples: Samples, rows: np.ndarray, predicted: np.ndarray) -> float:
    name = "rmse" if samples.classes is None else "accuracy"
    score = METRICS[name](samples.truth[rows], predicted, samples.weights_of(rows))
    return score if name == "rmse" else 1 - score


def _errors(samples: Samples, split: Split, parts: _Parts, n_classes: int = 0) -> np.ndarray:
    """For training and for test rows, the error on all of them and then on each of `n_classes`."""
    errors = np.full((2, 1 + n_classes), np.nan)
    for own, rows, predicted in zip(errors, split, parts):
        own[0], truth = _error(samples, rows, predicted), samples.truth[rows]
        for code in np.unique(truth) if n_classes else ():
            own[1 + code] = _error(samples, rows[truth == code], predicted[truth == code])
    return errors


@dataclass(frozen=True)
class LabModels:
    learner: Learner
    candidates: list[Params]
    sizes: list[int]
    n_jobs: int | None

    def _fits(self, candidate: Params, rows: int) -> bool:
        bounded = [name for name, each in self.learner.complexity_parameters.items() if each.at_most_rows]
        counts = [candidate.get(name, getattr(self.learner, name)) for name in bounded]
        return not any(isinstance(count, int) and count > rows for count in counts)

    def _predict_fold(self, fold: Fold) -> list[_Parts]:
        usable = [i for i, candidate in enumerate(self.candidates) if self._fits(candidate, len(fold.train))]
        fold = Fold(CandidateSet(self.learner, fold.samples, [self.candidates[i] for i in usable]), fold.rows)
        starts = np.cumsum([len(rows) for rows in fold.parts[:-1]])
        found = {i: np.split(fold.response(index, PREDICTIONS), starts) for index, i in enumerate(usable)}
        return [found.get(i, []) for i in range(len(self.candidates))]

    def _predict(self, samples: Samples, folds: list[FoldRows], label: str) -> list[tuple[_Parts, ...]]:
        """By fold, then candidate."""
        sets = [CandidateSet(self.learner, samples, self.candidates)]
        return [*zip(*score_candidates(sets, folds, self._predict_fold, self.n_jobs, label=label)[0])]

    def errors(self, samples: Samples, splits: list[Split]) -> np.ndarray:
        """(sizes, folds, values, training or test, all rows and then each class)"""
        cut = [(train[:size], test) for size in self.sizes for train, test in splits]
        found = self._predict(samples, [(train, train, test) for train, test in cut], "Sweeping")
        errors = [
            _errors(samples, split, parts, samples.n_classes)
            for split, own in zip(cut, found)
            for parts in own
        ]
        return np.reshape(errors, (len(self.sizes), len(splits), len(self.candidates), 2, -1))

    def picture(self, samples: Samples, table: Table, split: Split) -> Picture:
        rows, steps = np.concatenate(split), _LINE_STEPS if samples.classes is None else _PLANE_STEPS
        table, truth = table.take(rows), samples.truth[rows]
        positions = grids.most_informative_columns(table, truth, samples.classes is not None, len(steps))
        blank = Picture([], [], np.empty((len(rows), 0)), truth, [], np.empty(0))
        if len(positions) == len(steps):
            points = grids.dense_columns(table, positions)
            axes, drawn = grids.grid_axes(points, steps), table.select(positions)
            drawn = Table(drawn.schema, drawn.flat, drawn.dense())
            both = concatenate_tables([drawn, grids.grid_table(table, positions, axes)])
            # The grid's rows are only predicted, so their targets are padding.
            padded, is_encoded = np.resize(rows, len(both)), takes_tables(self.learner)
            given = both if is_encoded else grids.in_form_of(samples.X, both)
            wide = Samples(self.learner, given, samples.targets(padded), samples.weights_of(padded))
            wide.classes, wide.truth = samples.classes, samples.truth[padded]
            names = [table.schema.name(position) for position in positions]
            train, test, grid = np.split(np.arange(len(both)), [len(split[0]), len(rows)])
            # A measure that names other columns cannot be fitted on these, nor a subclass that reads them.
            with suppress(NearkinError) if is_encoded else suppress(ValueError, LookupError, AttributeError):
                models = self if is_encoded else self._without_kinds()
                return Picture(names, axes, points, truth, *models._frames(wide, (train, test), grid))
        if samples.classes is not None:
            return blank
        predictions, errors = self._frames(samples, split, split[1])
        return replace(blank, predictions=predictions, errors=errors)

    def _without_kinds(self) -> "LabModels":
        """For the drawn columns, which are all numbers."""
        names = [name for name in self.learner.get_params() if name.rpartition("__")[2] == "kinds"]
        return replace(self, learner=clone_with(self.learner, dict.fromkeys(names)))

    def _frames(
        self, samples: Samples, split: Split, drawn: np.ndarray
    ) -> tuple[list[list[np.ndarray | None]], np.ndarray]:
        cut = [(split[0][:size], split[1]) for size in self.sizes]
        found = self._predict(samples, [(train, train, test, drawn) for train, test in cut], "Drawing")
        errors = [[_errors(samples, rows, parts)[:, 0] for parts in own] for rows, own in zip(cut, found)]
        return [[parts[2] if parts else None for parts in own] for own in found], np.array(errors)
