"""The binned features that trees split: first those made of categories, then the columns of numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from nearkin._runtime import WORD
from nearkin.boosting._binning import NumberBins
from nearkin.boosting._categories import (
    MAX_PAIRED_COLUMNS,
    CategoryBins,
    CategoryFeatures,
    Cells,
    Ordering,
    category_codes,
    useful_pairs,
)
from nearkin.boosting._gradient_loops import BLOCK
from nearkin.boosting._histogram_loops import (
    FIRST_CANDIDATE,
    FIRST_ENTRY,
    FIRST_SLOT,
    SECOND_TEST,
    ZERO_BIN,
    BinnedRows,
)
from nearkin.boosting._split_loops import EQUALITY, MISSING_RIGHT, NO_TEST
from nearkin.data import Saved, SparseMatrix, Table


def padded(rows: int, multiple: int) -> int:
    return -(-rows // multiple) * multiple


@dataclass(frozen=True, eq=False)
class Features:
    """What a fitted model keeps in order to bin new rows."""

    categories: Annotated[list[CategoryBins], Saved()]
    numbers: Annotated[NumberBins, Saved()]

    def __len__(self) -> int:
        return sum(map(len, self.categories)) + len(self.numbers)

    @property
    def columns(self) -> np.ndarray:
        """For each feature, the flat column that it reads, and a second one or -1."""
        own = [(*each.columns, -1)[:2] for each in self.categories for _ in each.bins]
        numbers = np.column_stack([self.numbers.columns, np.full(len(self.numbers), -1)])
        return np.concatenate([np.array(own, np.int64).reshape(-1, 2), numbers])

    def select(self, is_kept: np.ndarray) -> "Features":
        *parts, last = np.split(is_kept, np.cumsum([len(each) for each in self.categories], dtype=np.int64))
        kept = [replace(each, bins=each.bins[own]) for each, own in zip(self.categories, parts) if own.any()]
        return Features(kept, self.numbers.select(last))

    def bins(self, table: Table) -> np.ndarray:
        """(features, rows), with the rows padded to a multiple of 64."""
        bins, done = np.zeros((len(self), padded(len(table), WORD)), np.uint8), 0
        if self.categories:
            codes = category_codes(table, sorted({c for each in self.categories for c in each.columns}))
            for each in self.categories:
                bins[done : done + len(each), : len(table)] = each.of_rows(codes)
                done += len(each)
        self.numbers.fill(table.values, bins[done:])
        return bins

    def _after_load(self) -> None:
        paired = {column for each in self.categories if len(each.columns) > 1 for column in each.columns}
        if len(paired) > MAX_PAIRED_COLUMNS:  # the work of an explanation doubles with each
            raise ValueError("too many columns are in pairs")


class TrainingFeatures:
    """The features of a training table, with their bins for its rows.

    `targets` has a row, of mean zero, for each statistic that categories get. `ordering` covers all rows.
    `directions` has 1 or -1 for each flat column that is constrained to raise or lower the score.
    """

    def __init__(
        self,
        table: Table,
        targets: np.ndarray,
        ordering: Ordering,
        max_bins: int,
        min_rows: int,
        directions: Mapping[int, int],
        n_jobs: int | None,
    ) -> None:
        self.n_rows, is_category = len(table), categorical_columns(table)
        codes = category_codes(table, np.flatnonzero(is_category).tolist())
        singles = [cells for column in codes if len((cells := Cells.of(codes, (column,))).keys) > 1]
        pairs = useful_pairs(codes, singles, targets, ordering)
        self._categories = [CategoryFeatures(each, targets, ordering, max_bins) for each in singles + pairs]
        columns = np.flatnonzero(~is_category)
        if table.is_sparse:
            columns = columns[
                np.bincount(table.values.indices, minlength=len(is_category))[columns] >= min_rows
            ]
        numbers = NumberBins.learn(table.values, columns, max_bins, n_jobs)
        self.features = Features([each.for_new_rows for each in self._categories], numbers)

        first_number = len(self.features) - len(numbers)
        fields = np.zeros((len(self.features) + 1, 5), np.int64)
        sizes = np.concatenate([*(each.sizes for each in self._categories), numbers.sizes])
        fields[1:, FIRST_SLOT] = np.cumsum(sizes)
        dense = first_number if table.is_sparse else len(self.features)
        by_feature = np.zeros((dense, padded(len(table), BLOCK)), np.uint8)
        if table.is_sparse:
            *sparse, has_missing = _sparse_bins(table.values, numbers, fields[first_number:])
        else:
            numbers.fill(table.values, by_feature[first_number:], n_jobs)
            sparse = [np.zeros(0, dtype) for dtype in (np.int64, np.uint32, np.int64)]
            has_missing = by_feature[first_number:, : len(table)].min(axis=1) == 0
        tests = fields[:-1, SECOND_TEST]
        tests[first_number:] = np.where(has_missing, MISSING_RIGHT, NO_TEST)
        for each, start in zip(self._categories, self._starts):
            # Of two categories, a cut in their order already singles out either.
            tests[start] = EQUALITY if each.has_rank and each.sizes[0] > 3 else NO_TEST
        candidates = sizes * (1 + (tests != NO_TEST))
        fields[1:, FIRST_CANDIDATE] = np.cumsum(candidates)
        signs = np.zeros(len(is_category), np.float32)
        signs[list(directions)] = list(directions.values())
        self.directions = np.repeat(signs[self.features.columns[:, 0]], candidates)
        offsets = (2 * fields[:dense, FIRST_SLOT]).astype(np.uint32)
        self._rows = self._completed(BinnedRows(fields, by_feature, by_feature, offsets, *sparse), ordering)

    @property
    def _starts(self) -> list[int]:
        return np.cumsum([0, *(len(each.sizes) for each in self._categories)]).tolist()

    @property
    def has_means(self) -> bool:
        """Whether the bins depend on the order of the rows."""
        return any(each.has_means for each in self._categories)

    def rows(self, ordering: Ordering | None = None) -> BinnedRows:
        """The bins of the training rows, by default under the ordering of all rows."""
        if ordering is None:
            return self._rows
        return self._completed(self._rows._replace(by_feature=self._rows.by_feature.copy()), ordering)

    def _completed(self, rows: BinnedRows, ordering: Ordering) -> BinnedRows:
        for each, start in zip(self._categories, self._starts):
            each.fill(rows.by_feature[start : start + len(each.sizes)], ordering)
        return rows._replace(by_row=np.ascontiguousarray(rows.by_feature.T))


def categorical_columns(table: Table) -> np.ndarray:
    """Which flat columns get the features of categories. In sparse rows, two categories stay 0 and 1."""
    if not table.is_sparse:
        return table.is_category
    return np.isin(
        table.flat, [position for position, own in table.schema.categories.items() if len(own) > 2]
    )


def _sparse_bins(values: SparseMatrix, numbers: NumberBins, fields: np.ndarray) -> tuple[np.ndarray, ...]:
    """Fill the features' fields. Gives the sparse parts of `BinnedRows`, and which have missing values."""
    entries = values[:, numbers.columns].tocoo()
    fields[:-1, ZERO_BIN] = numbers.zero_bins()
    bins = numbers.of_entries(entries.data, entries.col)
    is_listed = bins != fields[entries.col, ZERO_BIN]
    rows, features, bins = entries.row[is_listed].astype(np.int64), entries.col[is_listed], bins[is_listed]
    fields[1:, FIRST_ENTRY] = np.cumsum(np.bincount(features, minlength=len(numbers)))
    return (
        np.append(0, np.cumsum(np.bincount(rows, minlength=values.shape[0]))),
        (2 * (fields[features, FIRST_SLOT] + bins)).astype(np.uint32),
        (rows << 8 | bins)[np.argsort(features, kind="stable")],
        np.bincount(features[bins == 0], minlength=len(numbers)) > 0,
    )
