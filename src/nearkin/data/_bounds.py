"""Limits on numbers, so that one wild cell can ruin neither a fit nor a prediction."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearkin.data._state import Saved

# Training values are wild if they are this many times as far from the median as all others. The larger
# factor is for a column in which fewer than `_ENOUGH_VALUES` others differ from the median at all.
_GAP, _SURE_GAP, _ENOUGH_VALUES = 5, 1000, 10
_WILD_SHARE = 0.01
# A value this many ranges from the median is taken for an error, and not for a large value.
_HOPELESS_RANGES = 100
_SAMPLED_ROWS = 2000
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False)
class Bounds:
    """Each column at `positions` may go beyond its training range by the width of that range."""

    positions: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("bounded",), low=0, increasing=True)]
    lowest: Annotated[np.ndarray, Saved(shape=("bounded",), finite=True)]
    highest: Annotated[np.ndarray, Saved(shape=("bounded",), finite=True)]
    median: Annotated[np.ndarray, Saved(shape=("bounded",), finite=True)]

    @classmethod
    def learn(cls, values: np.ndarray, positions: np.ndarray, is_number: np.ndarray) -> "Bounds":
        """The range leaves out wild values. Columns that are not numbers get no limits."""
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        sample = np.sort(values[:: len(values) // _SAMPLED_ROWS + 1], axis=0)
        last, columns = np.maximum((sample == sample).sum(axis=0) - 1, 0), np.arange(values.shape[1])
        median, trimmed = sample[last // 2, columns], np.minimum(last // 20 + 1, last)
        with np.errstate(over="ignore", invalid="ignore"):
            usual = np.maximum(sample[last - trimmed, columns] - median, median - sample[trimmed, columns])
            is_tame = np.maximum(highest - median, median - lowest) <= _GAP * usual
            for column in np.flatnonzero(is_number & ~is_tame & (lowest == lowest)).tolist():
                median[column], lowest[column], highest[column] = _tame_range(values[:, column])
            is_free, width = ~is_number | (lowest != lowest), highest - lowest
            return cls(
                positions,
                np.where(is_free, -_LARGEST, np.maximum(lowest - width, -_LARGEST)),
                np.where(is_free, _LARGEST, np.minimum(highest + width, _LARGEST)),
                np.where(is_free, 0, median),
            )

    def of_columns(self, positions: np.ndarray) -> "Bounds":
        """For a table that has other columns than the training table had."""
        if positions is self.positions or np.array_equal(positions, self.positions):
            return self
        is_known, is_kept = np.isin(positions, self.positions), np.isin(self.positions, positions)
        limits = np.repeat([[-_LARGEST], [_LARGEST], [0]], len(positions), axis=1)
        limits[:, is_known] = self.lowest[is_kept], self.highest[is_kept], self.median[is_kept]
        return Bounds(positions, *limits)

    def outside(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rows and the columns of the cells that are beyond the limits."""
        return ((values < self.lowest) | (values > self.highest)).nonzero()

    def limited(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A copy, in which the cells that are `outside` have the nearest limit or else the median."""
        cells, values = values[rows, columns], values.copy()
        lowest, highest, median = self.lowest[columns], self.highest[columns], self.median[columns]
        with np.errstate(over="ignore"):
            is_error = np.abs(cells - median) > _HOPELESS_RANGES * (highest - lowest) / 3
        values[rows, columns] = np.where(is_error, median, cells.clip(lowest, highest))
        return values

    def _after_load(self) -> None:
        if (self.lowest > self.highest).any():
            raise ValueError("a column's limits are in the wrong order")


def _tame_range(column: np.ndarray) -> tuple[float, float, float]:
    """The median, and the range without the few values that a wide gap sets apart."""
    column = column[column == column]
    median = np.partition(column, len(column) // 2)[len(column) // 2]
    distances, most = np.abs(column - median), min(int(_WILD_SHARE * len(column)) + 1, len(column) - 1)
    farthest = -np.sort(np.partition(-distances, most)[: most + 1])
    others = np.count_nonzero(distances) - np.arange(1, most + 1)
    is_gap = (farthest[:-1] > np.where(others < _ENOUGH_VALUES, _SURE_GAP, _GAP) * farthest[1:]) & (
        others > 0
    )
    tame = column[distances <= farthest[1:][is_gap][-1]] if is_gap.any() else column
    return median, tame.min(), tame.max()
