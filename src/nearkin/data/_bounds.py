"""Limits on numbers, so that one wild cell can ruin neither a fit nor a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from nearkin.data._association import p_values
from nearkin.data._state import Saved
from nearkin.symbolic import Expression, join, where

# Training values are wild if they are this many times as far from the median as all others. The larger
# factor is for a column in which fewer than `_ENOUGH_VALUES` others differ from the median at all.
_GAP, _SURE_GAP, _ENOUGH_VALUES = 5, 1000, 10
_WILD_SHARE = 0.01
# A value this many ranges from the median is taken for an error, and not for a large value.
_HOPELESS_RANGES = 1000
# Far values are real if their targets stand out this significantly. Classes tell that only of several rows.
_SIGNIFICANCE, _ROWS_TO_TELL_CLASSES = 1e-4, 3
_FOLLOWING = 20
_SAMPLED_ROWS = 2000
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False)
class Bounds:
    """Each column at `positions` may go beyond its training range by the width of that range."""

    positions: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("bounded",), low=0, increasing=True)]
    lowest: Annotated[np.ndarray, Saved(shape=("bounded",), finite=True)]
    highest: Annotated[np.ndarray, Saved(shape=("bounded",), finite=True)]
    median: Annotated[np.ndarray, Saved(shape=("bounded",), finite=True)]
    # A value that is farther than this from the median is read as the median.
    reach: Annotated[np.ndarray, Saved(shape=("bounded",), low=0)]

    @classmethod
    def learn(
        cls,
        values: np.ndarray,
        positions: np.ndarray,
        is_number: np.ndarray,
        outputs: Callable[[], np.ndarray],
        are_classes: bool,
    ) -> "Bounds":
        """The range leaves out wild values. Columns that are not numbers get no limits.

        `outputs` gives the target as columns of numbers, and is called only if a column has far values.
        """
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        sample = np.sort(values[:: len(values) // _SAMPLED_ROWS + 1], axis=0)
        last, columns = np.maximum((sample == sample).sum(axis=0) - 1, 0), np.arange(values.shape[1])
        median, trimmed = sample[last // 2, columns], np.minimum(last // 20 + 1, last)
        with np.errstate(over="ignore", invalid="ignore"):
            usual = np.maximum(sample[last - trimmed, columns] - median, median - sample[trimmed, columns])
            is_tame = np.maximum(highest - median, median - lowest) <= _GAP * usual
            real = np.zeros(len(median))
            for column in np.flatnonzero(is_number & ~is_tame & (lowest == lowest)).tolist():
                found = _tame_range(values[:, column], outputs, are_classes)
                median[column], lowest[column], highest[column], real[column] = found
            is_free, width = ~is_number | (lowest != lowest), highest - lowest
            return cls(
                positions,
                np.where(is_free, -_LARGEST, np.maximum(lowest - width, -_LARGEST)),
                np.where(is_free, _LARGEST, np.minimum(highest + width, _LARGEST)),
                np.where(is_free, 0, median),
                np.where(is_free, 0, _HOPELESS_RANGES * np.maximum(width, real)),
            )

    def of_columns(self, positions: np.ndarray) -> "Bounds":
        """For a table that has other columns than the training table had."""
        if positions is self.positions or np.array_equal(positions, self.positions):
            return self
        is_known, is_kept = np.isin(positions, self.positions), np.isin(self.positions, positions)
        limits = np.repeat([[-_LARGEST], [_LARGEST], [0], [0]], len(positions), axis=1)
        limits[:, is_known] = np.array([self.lowest, self.highest, self.median, self.reach])[:, is_kept]
        return Bounds(positions, *limits)

    def outside(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rows and the columns of the cells that are beyond the limits."""
        return ((values < self.lowest) | (values > self.highest)).nonzero()

    def limited(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A copy, in which the cells that are `outside` have the nearest limit or else the median."""
        cells, values = values[rows, columns], values.copy()
        lowest, highest, median = self.lowest[columns], self.highest[columns], self.median[columns]
        with np.errstate(over="ignore"):
            is_error = np.abs(cells - median) > self.reach[columns]
        values[rows, columns] = np.where(is_error, median, cells.clip(lowest, highest))
        return values

    def symbolic(self, values: Expression) -> Expression:
        own = np.flatnonzero((self.lowest > -_LARGEST) | (self.highest < _LARGEST))
        cells, lowest, highest, median = values[own], self.lowest[own], self.highest[own], self.median[own]
        is_error = ((cells < lowest) | (cells > highest)) & (abs(cells - median) > self.reach[own])
        limited = where(
            is_error, median, where(cells < lowest, lowest, where(cells > highest, highest, cells))
        )
        columns = dict(enumerate(values.columns)) | dict(zip(own.tolist(), limited.columns))
        return join(columns.values())

    def _after_load(self) -> None:
        if (self.lowest > self.highest).any():
            raise ValueError("a column's limits are in the wrong order")


def _tame_range(
    column: np.ndarray, outputs: Callable[[], np.ndarray], are_classes: bool
) -> tuple[float, ...]:
    """The median; the range without the few values that a wide gap sets apart; and how far real values go.

    Far values are real if the target stands out there too. A regression keeps those in its range if the
    target follows them, unless they are all one marker. Limited values can still tell classes apart.
    """
    known = column[column == column]
    median = np.partition(known, len(known) // 2)[len(known) // 2]
    distances, most = np.abs(column - median), min(int(_WILD_SHARE * len(known)) + 1, len(known) - 1)
    farthest = -np.sort(np.partition(-distances, most)[: most + 1])
    others = np.count_nonzero(distances > 0) - np.arange(1, most + 1)
    is_gap = (farthest[:-1] > np.where(others < _ENOUGH_VALUES, _SURE_GAP, _GAP) * farthest[1:]) & (
        others > 0
    )
    edges = [*farthest[1:][is_gap][::-1], farthest[0]]
    tame, real = edges[0], 0.0
    for inner, outer in pairwise(edges):
        is_far = (distances > inner) & (distances <= outer)
        count = np.count_nonzero(is_far)
        if count >= (_ROWS_TO_TELL_CLASSES if are_classes else 1) and _stands_out(outputs(), is_far):
            is_marker = count > 1 and not np.ptp(column[is_far])
            follows = not (are_classes or is_marker) and _goes_as_far(outputs(), is_far, outer / inner)
            tame, real = outer if follows else tame, outer
    kept = column[distances <= tame]
    return median, kept.min(), kept.max(), real


def _goes_as_far(outputs: np.ndarray, is_far: np.ndarray, factor: float) -> bool:
    """Whether the target is roughly as far out of line, so that a large target excuses no typing error."""
    distances = np.abs(outputs - np.median(outputs, axis=0))
    return bool((_FOLLOWING * distances[is_far].max(axis=0) >= factor * np.median(distances, axis=0)).any())


def _stands_out(outputs: np.ndarray, is_far: np.ndarray) -> bool:
    centred, count = outputs / (np.abs(outputs).max() or 1), np.count_nonzero(is_far)
    centred = centred - centred.mean(axis=0)
    explained = centred[is_far].sum(axis=0) ** 2 * len(centred) / (count * (len(centred) - count))
    return bool(p_values(explained, centred, 1) < _SIGNIFICANCE)
