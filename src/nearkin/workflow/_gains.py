"""How well held-out scores rank the rows of one class, and whether its probabilities come true."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.selection import ThresholdCurve, class_index

_PARTS = 10


@dataclass(frozen=True, eq=False)
class ClassScores:
    """Held-out rows with a score for each class: probabilities, or else decision values."""

    classes: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    are_probabilities: bool
    positive: int

    def curve(self, label: Hashable = None) -> ThresholdCurve:
        index, scores = self.positive if label is None else class_index(label, self.classes), self.scores
        own = scores[:, index]
        if not self.are_probabilities:
            own = own - np.logaddexp.reduce(np.delete(scores, index, axis=1), axis=1)
        return ThresholdCurve.of(self.classes.tolist()[index], self.truth == index, own, self.weights)

    def gains(self, label: Hashable = None) -> dict[str, np.ndarray]:
        """By tenths of the rows, likeliest first. Rows of equal score are shared among their tenths."""
        curve = self.curve(label)
        found, rows, total = (
            _by_tenths(curve, curve.true_positives),
            curve.calls[-1],
            curve.true_positives[-1],
        )
        return {
            "tenth": np.arange(1, _PARTS + 1),
            "rows": np.full(_PARTS, rows / _PARTS),
            "positives": found,
            "rate": found / (rows / _PARTS),
            "lift": found / (total / _PARTS),
            "gain": np.minimum(found.cumsum() / total, 1),
        }

    def calibration(self, label: Hashable = None) -> dict[str, np.ndarray]:
        """For the same tenths, the mean probability and the share that came true."""
        if not self.are_probabilities:
            raise NearkinError("this learner gives no probabilities, so it has no calibration to show")
        curve = self.curve(label)
        expected, rows = np.append(0, np.cumsum(curve.thresholds[1:] * np.diff(curve.calls))), curve.calls[-1]
        return {
            "tenth": np.arange(1, _PARTS + 1),
            "predicted": _by_tenths(curve, expected) / (rows / _PARTS),
            "actual": _by_tenths(curve, curve.true_positives) / (rows / _PARTS),
        }

    @property
    def has_both(self) -> bool:
        """Whether there are rows of the positive class, and others."""
        return len(np.unique(self.truth[self.weights > 0] == self.positive)) == 2


def _by_tenths(curve: ThresholdCurve, cumulative: np.ndarray) -> np.ndarray:
    return np.diff(np.interp(np.linspace(0, 1, _PARTS + 1), curve.share, cumulative))
