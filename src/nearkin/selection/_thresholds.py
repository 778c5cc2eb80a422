"""What follows from each threshold on a class's score, and the threshold that meets a goal."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from nearkin._runtime import NearkinError, listing, option, quoted, unknown
from nearkin.data import as_text, match_names
from nearkin.selection._metrics import rarest_class

MEASURES = ("recall", "precision", "share")
# The precision of fewer calls than this is mostly luck.
_FEWEST_CALLS = 10
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """What follows from calling rows `label` at or above each threshold, from the highest down.

    The counts are weighted, with weights that have a mean of one.
    """

    label: Hashable
    thresholds: np.ndarray
    false_positives: np.ndarray
    true_positives: np.ndarray

    @classmethod
    def of(
        cls, label: Hashable, is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
    ) -> "ThresholdCurve":
        weights = np.ones(len(scores)) if weights is None else weights
        is_positive, scores, weights = is_positive[weights > 0], scores[weights > 0], weights[weights > 0]
        if is_positive.all() or not is_positive.any():
            raise NearkinError(f"the rows must include some of class {listing([label])} and some others")
        values, ranks = np.unique(-scores, return_inverse=True)
        # Probabilities that differ only by rounding are one step, which no threshold may divide.
        is_last = np.append(-values[1:] < least_reaching(least_reaching(-values[:-1])), True)
        values, ranks = values[is_last], (is_last.cumsum() - is_last)[ranks]
        false, true = (
            np.append(0, np.bincount(ranks, own * weights / weights.mean()).cumsum())
            for own in (~is_positive, is_positive)
        )
        return cls(label, np.append(np.inf, -values), false, true)

    @property
    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        return self.false_positives / self.false_positives[-1], self.recall

    @property
    def calls(self) -> np.ndarray:
        return self.false_positives + self.true_positives

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.true_positives[-1]

    @property
    def precision(self) -> np.ndarray:
        """NaN where no row is called."""
        return np.append(np.nan, self.true_positives[1:] / self.calls[1:])

    @property
    def share(self) -> np.ndarray:
        return self.calls / self.calls[-1]

    @property
    def area(self) -> float:
        return float(np.trapezoid(*self.rates[::-1]))

    def outline(self, most: int) -> np.ndarray:
        """The places of enough thresholds to draw it."""
        steps = np.linspace(0, 1, most // 2)
        places = np.append(np.searchsorted(self.share, steps), np.searchsorted(self.recall, steps))
        return np.unique(np.minimum(places, len(self.thresholds) - 1))

    def mean_costs(self, matrix: np.ndarray) -> np.ndarray:
        """`matrix[actual, predicted]` has the positive class second."""
        false, true = self.false_positives, self.true_positives
        counts = np.array([[false[-1] - false, false], [true[-1] - true, true]])
        return np.tensordot(matrix, counts) / (false[-1] + true[-1])


@dataclass(frozen=True)
class Goal:
    """At least this `value` of recall or precision, or at most this share of the rows."""

    measure: str
    value: float

    @classmethod
    def of(cls, recall: float | None, precision: float | None, share: float | None) -> "Goal | None":
        given = {name: each for name, each in zip(MEASURES, (recall, precision, share)) if each is not None}
        if len(given) > 1:
            options = " and ".join(option(name, value) for name, value in given.items())
            raise NearkinError(f"one threshold can meet only one goal; choose between {options}")
        for name, value in given.items():
            if isinstance(value, bool) or not (isinstance(value, Real) and 0 < value <= 1):
                raise NearkinError(
                    f"{name} must be above 0 and at most 1, as in {option(name, 0.8)}, not {value!r}"
                )
            return cls(name, float(value))
        return None

    def threshold(self, curve: ThresholdCurve, strict: bool = True) -> float:
        """Of a curve of probabilities. Unless `strict`, a goal that cannot be met gets the nearest one."""
        place, is_met = self._place(curve)
        if strict and not is_met:
            raise NearkinError(self._refusal(curve, place))
        if place == len(curve.thresholds) - 1:
            return 0.0
        above, below = curve.thresholds[place : place + 2]
        return float(max((above + below) / 2, np.nextafter(below, above)))

    def _place(self, curve: ThresholdCurve) -> tuple[int, bool]:
        found, total = curve.true_positives, curve.true_positives[-1]
        if self.measure == "recall":
            return int(np.argmax(found >= self.value * total - _ROUNDING)), True
        if self.measure == "share":
            place = int(np.count_nonzero(curve.share <= self.value + _ROUNDING)) - 1
            return max(place, 1), place > 0
        precision = np.where(curve.calls >= min(_FEWEST_CALLS, total) - _ROUNDING, curve.precision, 0)
        is_enough = precision >= min(self.value, precision.max()) - _ROUNDING
        return int(np.argmax(np.where(is_enough, found, -1))), bool(precision.max() >= self.value - _ROUNDING)

    def _refusal(self, curve: ThresholdCurve, place: int) -> str:
        start, label = f"{option(self.measure, self.value)} cannot be met", quoted(curve.label)
        if self.measure == "share":
            least = np.ceil(1000 * curve.share[place]) / 1000
            return (
                f"{start}: {least:.1%} of the held-out rows tie for the highest probability of {label}; "
                f"ask for {least:g} or more, or use a learner with finer scores, such as boosting"
            )
        best = np.floor(1000 * curve.precision[place]) / 1000
        return (
            f"{start}: the best precision for {label} on held-out rows is {best:.1%}, with a recall of "
            f"{curve.recall[place]:.1%}; ask for {best:g} or less, or try another learner"
        )


def class_index(label: Hashable, classes: np.ndarray) -> int:
    """The place of a class that the user has named, in any letter case."""
    names = [as_text(each) for each in classes]
    [index] = match_names([as_text(label)], names)
    if index is None:
        raise unknown("class", label, names)
    return index


def positive_index(
    positive: Hashable, classes: np.ndarray, truth: np.ndarray, weights: np.ndarray | None
) -> int:
    """The class that is to be found: the one that is named, or else the one with the fewest rows."""
    return (
        rarest_class(truth if weights is None else truth[weights > 0])
        if positive is None
        else class_index(positive, classes)
    )


def thresholded(probabilities: np.ndarray, positive: int, threshold: float | np.ndarray) -> np.ndarray:
    """The positive class from the threshold up, and below it the likeliest of the others."""
    others = np.delete(probabilities, positive, axis=1).argmax(axis=1)
    is_reached = probabilities[:, positive] >= least_reaching(threshold)
    return np.where(is_reached, positive, others + (others >= positive))


def least_reaching(threshold: float | np.ndarray) -> np.ndarray:
    """A share of votes can equal a threshold, and rounding must not then decide."""
    return threshold - 1e-13 * np.minimum(threshold, 1 - threshold).clip(min=0)
