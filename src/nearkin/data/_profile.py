"""A small summary of the training columns, against which later rows are checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data._state import Saved

# Fewer values than this tell nothing of where most of a column lies.
_ENOUGH_VALUES = 20
_FAR_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Profile:
    """Each array has a column for each of the user's, with the values that `cell_numbers` gives.

    `quantiles` holds evenly spaced rows of a sample in which each column was sorted on its own, with its
    missing values last. `counts` has the training rows of each category.
    """

    rows: Annotated[int, Saved(low=1)]
    sampled: Annotated[int, Saved(low=1)]
    quantiles: Annotated[np.ndarray, Saved(shape=(None, "profiled"))]
    lowest: Annotated[np.ndarray, Saved(shape=("profiled",))]
    highest: Annotated[np.ndarray, Saved(shape=("profiled",))]
    counts: Annotated[Mapping[int, np.ndarray], Saved(dtype=np.int64, low=0)]

    @cached_property
    def _limits(self) -> np.ndarray:
        """The usual range of each column, and its whole range widened by its own width on each side."""
        with np.errstate(over="ignore", invalid="ignore"):
            width = np.where(self.highest > self.lowest, self.highest - self.lowest, np.inf)
            usual = np.array([self.quantiles[0], np.fmax.reduce(self.quantiles)])
            usual[:, ~(usual[0] < usual[1])] = np.nan
            return np.array([*usual, self.lowest - width, self.highest + width])

    def usual_range(self, position: int) -> np.ndarray:
        """The whole range, if nearly all values are the same."""
        usual = self._limits[:2, position]
        return np.array([self.lowest[position], self.highest[position]]) if np.isnan(usual[0]) else usual

    def widened_ranges(self, positions: np.ndarray) -> np.ndarray:
        """The least and the most that a few rows may have in each column, for `is_far` not to hold."""
        return self._limits[2:, positions]

    def is_far(self, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """For each column of new numbers, whether most are unusual, or some far beyond any in training."""
        low, high, least, most = self._limits[:, positions]
        known = (values == values).sum(axis=0)
        is_unusual = 2 * ((values < low) | (values > high)).sum(axis=0) > known
        is_beyond = ((values < least) | (values > most)).sum(axis=0) > _FAR_SHARE * known
        return is_beyond | (is_unusual & (known >= _ENOUGH_VALUES))

    def fits(self, width: int, categories: Mapping[int, tuple[str, ...]]) -> bool:
        """For a loaded one."""
        if self.quantiles.shape[1] != width or not len(self.quantiles) or np.isinf(self.quantiles).any():
            return False
        return self.counts.keys() == categories.keys() and all(
            counts.ndim == 1
            and len(counts) <= len(categories[position])
            and np.isin(np.nan_to_num(self.quantiles[:, position], nan=-1), np.arange(-1, len(counts))).all()
            for position, counts in self.counts.items()
        )
