"""What became of the held-out rows: where a model is right, and where it goes wrong."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.selection import HeldOut, class_totals
from nearkin.workflow._gains import ClassScores

_MOST_CONFUSION_CLASSES, _BANDS, _FEWEST_IN_BAND = 1000, 5, 10


class ClassOutcome(NamedTuple):
    """`rival` is the class that its rows are most often taken for, if they ever are."""

    label: Hashable
    rows: float
    recall: float
    precision: float
    f1: float
    rival: Hashable


class Band(NamedTuple):
    """The rows whose predictions are from `low` to `high`, and their mean absolute error."""

    low: float
    high: float
    error: float


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Classes are known by their places. `constant` is what the baseline predicts: a label or a number."""

    classes: np.ndarray | None
    held_out: HeldOut
    predicted: np.ndarray
    constant: Any
    class_scores: ClassScores | None

    def by_class(self) -> list[ClassOutcome]:
        if self.classes is None:
            return []
        labels, truth, weights = self.classes.tolist(), self.held_out.truth, self.held_out.weights
        actual, given, right = class_totals(truth, self.predicted, weights, len(labels))
        is_wrong = (truth != self.predicted) & (weights > 0)
        pairs, places = np.unique(
            truth[is_wrong] * len(labels) + self.predicted[is_wrong], return_inverse=True
        )
        rarest_first = pairs[np.argsort(np.bincount(places, weights[is_wrong]), kind="stable")].tolist()
        rivals = {pair // len(labels): labels[pair % len(labels)] for pair in rarest_first}
        with np.errstate(invalid="ignore"):
            figures = np.column_stack([actual, right / actual, right / given, 2 * right / (actual + given)])
        return [
            ClassOutcome._make([label, *figures[place].tolist(), rivals.get(place)])
            for place, label in enumerate(labels)
        ]

    def confusion(self, is_weighted: bool = True) -> np.ndarray | None:
        if self.classes is None or (count := len(self.classes)) > _MOST_CONFUSION_CLASSES:
            return None
        cells, weights = self.held_out.truth * count + self.predicted, self.held_out.weights
        return np.bincount(cells, weights if is_weighted else None, count * count).reshape(count, count)

    def error_within(self, share: float) -> float:
        """The size that this share of a regression's errors stay within."""
        errors = np.abs(self.predicted - self.held_out.truth)
        return float(np.quantile(errors, share, weights=self.held_out.weights, method="inverted_cdf"))

    def bands(self) -> list[Band]:
        """Up to five of about equal size. Bands of the actual values would make any model look biased."""
        weights, errors = self.held_out.weights, np.abs(self.predicted - self.held_out.truth)
        count = min(_BANDS, int(np.count_nonzero(weights)) // _FEWEST_IN_BAND)
        edges = np.quantile(self.predicted, np.linspace(0, 1, count + 1)[1:-1])
        places = np.where(weights > 0, np.searchsorted(edges, self.predicted), -1)
        return [
            Band(
                self.predicted[own].min(),
                self.predicted[own].max(),
                np.average(errors[own], weights=weights[own]),
            )
            for own in (places == place for place in np.unique(places[places >= 0]))
        ]


def outcomes_of(result: Any) -> Outcomes:
    """Of an evaluation or a comparison."""
    return result._outcomes


def class_scores_of(result: object) -> ClassScores:
    if (scores := getattr(getattr(result, "_outcomes", None), "class_scores", None)) is None:
        raise NearkinError(
            "this plot takes the result of evaluate or compare, for a model that scores classes"
        )
    return scores
