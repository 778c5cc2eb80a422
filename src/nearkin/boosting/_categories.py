"""Turn columns of categories, and pairs of them, into features that a tree can cut.

A *cell* is one category of a column, or one combination of two. A missing value is a category of its own.
The features of a cell are its rank by frequency, its number of rows, and its mean target. A training row's
mean comes only from rows that precede it in a random order (Prokhorenkova et al. 2018), so that its own
target cannot leak into it. A new row's comes from all training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Self

import numpy as np

from nearkin._runtime import cached_property
from nearkin.boosting._binning import NumberBins
from nearkin.boosting._category_loops import ordered_means
from nearkin.data import Saved, Table, to_dense

# The overall mean counts as this many rows in each cell's.
_PRIOR_ROWS = 1.0
_MEAN_BINS, _COUNT_BINS = 32, 16
# Each pair adds a feature for every class, and each class has trees of its own to search it.
_MAX_TARGETS_FOR_PAIRS = 4
# A category has a bin of its own if it has this many rows, or is among this many most frequent ones.
_RANKED_ROWS, _ALWAYS_RANKED = 10, 16
# Pairs are sought among the strongest columns, and need a z-score that chance would hardly give.
MAX_PAIRED_COLUMNS, _MAX_PAIRS, _LEAST_Z_SCORE = 10, 20, 4.0


def category_codes(table: Table, columns: Sequence[int]) -> dict[int, np.ndarray]:
    """For each of these flat columns, 0 where it is missing and otherwise the category's place from 1."""
    values = table.values[:, columns].tocsc() if table.is_sparse else table.values
    places = range(len(columns)) if table.is_sparse else columns
    cells = (to_dense(values[:, place]).ravel() for place in places)
    return {column: np.fmax(own + 1, 0).astype(np.int64) for column, own in zip(columns, cells)}


def _keys(codes: dict[int, np.ndarray], columns: Sequence[int]) -> np.ndarray:
    return codes[columns[0]] if len(columns) == 1 else codes[columns[0]] << 32 | codes[columns[1]]


@dataclass(frozen=True, eq=False)
class CategoryBins:
    """The bins of some features for each cell that training saw, and last for any other."""

    columns: Annotated[tuple[int, ...], Saved(low=0, below="columns")]
    keys: Annotated[np.ndarray, Saved(dtype=np.int64, increasing=True)]
    bins: Annotated[np.ndarray, Saved(dtype=np.uint8, shape=(None, None))]

    def __len__(self) -> int:
        return len(self.bins)

    def of_rows(self, codes: dict[int, np.ndarray]) -> np.ndarray:
        keys = _keys(codes, self.columns)
        cells = np.searchsorted(self.keys, keys)
        return self.bins.take(np.where(self.keys.take(cells, mode="clip") == keys, cells, -1), axis=1)

    def _after_load(self) -> None:
        if len(self.columns) not in (1, 2) or not 0 < len(self.keys) == self.bins.shape[1] - 1:
            raise ValueError("the bins of categories do not fit their cells")


@dataclass(frozen=True, eq=False)
class Ordering:
    """The order in which rows join the means, and their weights. Rows of one unit join together."""

    order: np.ndarray
    units: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of one or two columns, and the cell of each training row."""

    columns: tuple[int, ...]
    keys: np.ndarray
    of_row: np.ndarray

    @classmethod
    def of(cls, codes: dict[int, np.ndarray], columns: tuple[int, ...]) -> Self:
        keys = _keys(codes, columns)
        if len(columns) == 2:
            return cls(columns, *np.unique(keys, return_inverse=True))
        is_seen = np.bincount(keys) > 0
        return cls(columns, np.flatnonzero(is_seen), (np.cumsum(is_seen) - 1)[keys])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.of_row)

    def ordered_means(self, target: np.ndarray, ordering: Ordering) -> np.ndarray:
        """The target has a mean of zero, which is the prior."""
        sums, means = np.zeros((len(self.keys), 2)), np.empty(len(target))
        sums[:, 1] = _PRIOR_ROWS
        ordered_means(self.of_row, ordering.order, ordering.units, target, ordering.weights, sums, means)
        return means

    def means(self, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """From all rows, for each cell and then for an unseen one."""
        sums, totals = (
            np.bincount(self.of_row, each, len(self.keys) + 1) for each in (weights * target, weights)
        )
        return sums / (totals + _PRIOR_ROWS)


def _learn_bins(values: np.ndarray, max_bins: int) -> NumberBins:
    """`values` has a row for each feature."""
    return NumberBins.learn(np.ascontiguousarray(values.T), np.arange(len(values)), max_bins)


def _binned(scale: NumberBins, values: np.ndarray) -> np.ndarray:
    bins = np.empty(values.shape, np.uint8)
    scale.fill(np.ascontiguousarray(values.T), bins)
    return bins


class CategoryFeatures:
    """The features of one column or pair: any rank, any count, and then a mean for each target."""

    def __init__(self, cells: Cells, targets: np.ndarray, ordering: Ordering, max_bins: int) -> None:
        self._cells, counts = cells, cells.counts
        self.has_rank = len(cells.columns) == 1
        # Splits on the rank can single out so few categories as cheaply as the means would.
        self.has_means = len(counts) > (max(len(targets), 2) if self.has_rank else 2)
        self._targets = targets
        fixed, for_new_rows, sizes = [], [], []
        if self.has_rank:
            ranks = _frequency_ranks(counts, max_bins)
            fixed, for_new_rows, sizes = [ranks[None, :-1]], [ranks[None]], [int(ranks.max()) + 1]
        if not self.has_rank or ranks[-1]:
            # A new row is not among those counted, so a training row does not count itself.
            others = counts[None] - 1.0
            scale = _learn_bins(others[:, cells.of_row], min(_COUNT_BINS, max_bins))
            fixed.append(_binned(scale, others))
            for_new_rows.append(_binned(scale, np.append(counts, 0.0)[None]))
            sizes += [*scale.sizes]
        if self.has_means:
            self._scale = _learn_bins(self._ordered_means(ordering), min(_MEAN_BINS, max_bins))
            means = np.array([cells.means(target, ordering.weights) for target in targets])
            for_new_rows.append(_binned(self._scale, means))
            sizes += [*self._scale.sizes]
        self._fixed, self.sizes = np.concatenate(fixed), np.array(sizes, np.int64)
        self.for_new_rows = CategoryBins(cells.columns, cells.keys, np.concatenate(for_new_rows))

    def _ordered_means(self, ordering: Ordering) -> np.ndarray:
        return np.array([self._cells.ordered_means(target, ordering) for target in self._targets])

    def fill(self, bins: np.ndarray, ordering: Ordering) -> None:
        """Write the training rows' bins into an array of (features, at least as many rows)."""
        fixed, of_row = len(self._fixed), self._cells.of_row
        bins[:fixed, : len(of_row)] = self._fixed.take(of_row, axis=1)
        if self.has_means:
            self._scale.fill(np.ascontiguousarray(self._ordered_means(ordering).T), bins[fixed:])


def _frequency_ranks(counts: np.ndarray, max_bins: int) -> np.ndarray:
    """From 1 for the most frequent cell, and last for an unseen one.

    Rare cells share the last bin with it, or a tree could learn their few rows by heart.
    """
    ranks = np.zeros(len(counts) + 1, np.int64)
    ranks[np.argsort(-counts, kind="stable")] = np.arange(1, len(counts) + 1)
    frequent = max(int((counts >= _RANKED_ROWS).sum()), min(int((counts > 1).sum()), _ALWAYS_RANKED))
    if len(counts) > min(max(frequent, _ALWAYS_RANKED), max_bins):
        ranks[-1] = len(ranks)
        ranks = ranks.clip(max=min(frequent + 1, max_bins))
    return ranks.astype(np.uint8)


def useful_pairs(
    codes: dict[int, np.ndarray], singles: Sequence[Cells], targets: np.ndarray, ordering: Ordering
) -> list[Cells]:
    """The pairs of columns whose ordered means predict what those of the single columns leave unexplained."""
    if len(singles) < 2 or len(targets) > _MAX_TARGETS_FOR_PAIRS:
        return []
    roots = np.sqrt(ordering.weights)
    means = np.array([[cells.ordered_means(target, ordering) for cells in singles] for target in targets])
    residuals = np.empty_like(targets)
    for own, target, residual in zip(means, targets, residuals):
        slopes = np.linalg.lstsq((own * ordering.weights) @ own.T, own @ (ordering.weights * target))[0]
        residual[:] = target - slopes @ own
    strength = np.max(
        [[_z_score(m * roots, t * roots) for m in own] for own, t in zip(means, targets)], axis=0
    )
    strongest = sorted(
        singles[index].columns[0] for index in np.argsort(-strength, kind="stable")[:MAX_PAIRED_COLUMNS]
    )
    found: list[tuple[float, Cells]] = []
    for columns in combinations(strongest, 2):
        cells = Cells.of(codes, columns)
        score = max(_z_score(cells.ordered_means(each, ordering) * roots, each * roots) for each in residuals)
        if score > _LEAST_Z_SCORE:
            found = sorted([*found, (score, cells)], key=lambda pair: -pair[0])[:_MAX_PAIRS]
    return [cells for _, cells in found]


def _z_score(predicted: np.ndarray, actual: np.ndarray) -> float:
    """About standard normal where the one says nothing of the other."""
    products = predicted * actual
    return float(products.sum() / (np.sqrt(products @ products) or 1))
