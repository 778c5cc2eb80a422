"""Categories as numbers: each tree puts them in an order of its own, and splits that order like any other.

Searching all subsets in every node overfits columns with many categories (Wright and König 2019). Here a
category's *key* is a random draw around the shrunken mean target of its rows in the tree's sample. So common
categories lie in the order of their means, and rare ones almost at random.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from nearkin.data import Saved, Schema
from nearkin.trees import TrainingSet

# The mean is shrunk as if so many rows of average target were added.
_PRIOR_ROWS = 100.0


@dataclass(frozen=True, eq=False)
class CategorySlots:
    """A column of categories has a slot for each one and a last for missing values.

    Slot 0 is for numbers and unseen categories, and its key is always zero.
    """

    # For each column, its number of slots.
    sizes: Annotated[np.ndarray, Saved("slots", dtype=np.int64, shape=("columns",), low=0, high=2**31)]

    @classmethod
    def of_columns(cls, schema: Schema, positions: np.ndarray) -> "CategorySlots":
        sizes = np.zeros(len(positions), np.int64)
        for column in np.flatnonzero(np.isin(positions, list(schema.categories))):
            sizes[column] = len(schema.categories[positions[column]]) + 1
        return cls(sizes)

    def __len__(self) -> int:
        return 1 + int(self.sizes.sum())

    @property
    def columns(self) -> np.ndarray:
        return np.flatnonzero(self.sizes)

    @property
    def starts(self) -> np.ndarray:
        return 1 + np.cumsum(self.sizes) - self.sizes

    def locate(self, values: np.ndarray) -> np.ndarray:
        """The slot of each cell in the columns of categories."""
        columns = self.columns
        codes, last, starts = values[:, columns], self.sizes[columns] - 1, self.starts[columns]
        return np.where(codes >= last, 0, starts + np.fmin(codes, last)).astype(np.uint32)


class KeySampler:
    """Draws the keys of the categories that the training rows have."""

    def __init__(self, slots: CategorySlots, data: TrainingSet) -> None:
        self.cells = slots.locate(data.table.dense())
        self.present = np.flatnonzero(np.bincount(self.cells.ravel()))
        (rows, width), self._count, self._has_classes = self.cells.shape, len(slots), bool(data.sizes)
        targets = data.targets.T.copy()
        if data.sizes:
            self._targets = np.searchsorted(np.unique(targets), targets)
        else:
            self._targets = (targets - targets[:, :1]) / (np.ptp(targets, axis=1, keepdims=True) + 1e-200)
        places = np.searchsorted(self.present, self.cells.ravel())
        self._members = sparse.csc_matrix(
            (np.ones(rows * width), places, np.arange(rows + 1) * width)
        ).tocsr()

    def draw(self, weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A key for each slot. Several classes or targets are mixed with random coefficients."""
        if self._has_classes:
            target = random.normal(size=self._targets.max() + 1)[self._targets].sum(axis=0)
        else:
            target = (random.normal(size=(len(self._targets), 1)) * self._targets).sum(axis=0)
        weights = weights / weights.mean()
        target -= (weights * target).mean()
        weighted = weights * target
        weighted /= np.sqrt((weighted * target).mean()) or 1
        rows = self._members @ weights + _PRIOR_ROWS
        keys = np.zeros(self._count)
        keys[self.present] = (self._members @ weighted + np.sqrt(rows) * random.normal(size=len(rows))) / rows
        return keys
