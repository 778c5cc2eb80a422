"""Cut columns of numbers into at most 255 bins. Bin 0 is for missing values."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from nearkin._runtime import batches, parallel_map
from nearkin.boosting._binning_loops import bin_columns, bin_entries, choose_thresholds
from nearkin.data import Matrix, Saved, SparseMatrix, is_sparse

# Thresholds come from at most this many rows, and are found for about this many cells at a time.
_SAMPLE_ROWS, _CELLS_AT_ONCE = 200_000, 1 << 16
_CELLS_IN_BATCH, _ROWS_IN_BLOCK = 1 << 22, 256


@dataclass(frozen=True, eq=False)
class NumberBins:
    """For some columns of a matrix, the thresholds from `starts[i]` on, of which the last is infinity."""

    columns: Annotated[np.ndarray, Saved(dtype=np.int64, low=0, below="columns", increasing=True)]
    thresholds: Annotated[np.ndarray, Saved(shape=(None,))]
    starts: Annotated[np.ndarray, Saved(dtype=np.int64, increasing=True)]

    @classmethod
    def learn(cls, values: Matrix, columns: np.ndarray, max_bins: int, n_jobs: int | None = 1) -> Self:
        if is_sparse(values):
            parts = [_thresholds(*_sorted_entries(values[:, columns]), max_bins)]
        else:
            rows = len(values)
            if rows > _SAMPLE_ROWS:
                values = values[np.sort(np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, replace=False))]

            def of_group(group: slice) -> tuple[np.ndarray, np.ndarray]:
                ordered = np.ascontiguousarray(values.T[columns[group]])
                ordered.sort()
                starts = np.arange(len(ordered) + 1) * len(values)
                return _thresholds(ordered.ravel(), starts, np.zeros(len(ordered), np.int64), max_bins)

            step = max(_CELLS_AT_ONCE // len(values), 1)
            groups = [slice(start, start + step) for start in range(0, len(columns) or 1, step)]
            parts = parallel_map(of_group, groups, n_jobs)
        thresholds, sizes = map(np.concatenate, zip(*parts))
        return cls(columns, thresholds, np.append(0, np.cumsum(sizes)))

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def sizes(self) -> np.ndarray:
        """The number of bins of each column, with that of missing values."""
        return np.diff(self.starts) + 1

    def select(self, is_kept: np.ndarray) -> "NumberBins":
        lengths = np.diff(self.starts)
        starts = np.append(0, np.cumsum(lengths[is_kept]))
        return NumberBins(self.columns[is_kept], self.thresholds[np.repeat(is_kept, lengths)], starts)

    def fill(self, values: Matrix, bins: np.ndarray, n_jobs: int | None = 1) -> None:
        """Write the bins of `values` into an array of (columns, at least as many rows)."""
        if is_sparse(values):
            entries = values[:, self.columns].tocoo()
            bins[:] = self.zero_bins()[:, None]
            bins[entries.col, entries.row] = self.of_entries(entries.data, entries.col)
            return

        def of_batch(rows: slice) -> None:
            cells = np.empty(_ROWS_IN_BLOCK)
            bin_columns(values[rows], self.columns, self.thresholds, self.starts, cells, bins, rows.start)

        if values.size < _CELLS_AT_ONCE:
            of_batch(slice(0, None))
        else:
            parallel_map(of_batch, batches(len(values), _CELLS_IN_BATCH // values.shape[1], n_jobs), n_jobs)

    def of_entries(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The bin of each value, in the column that has that place among `columns`."""
        bins = np.empty(len(values), np.uint8)
        bin_entries(values, features.astype(np.int64), self.thresholds, self.starts, bins)
        return bins

    def zero_bins(self) -> np.ndarray:
        return self.of_entries(np.zeros(len(self)), np.arange(len(self)))

    def _after_load(self) -> None:
        starts = self.starts
        if len(starts) != len(self) + 1 or starts[0] != 0 or starts[-1] != len(self.thresholds):
            raise ValueError("the thresholds do not fit the columns")
        if (self.sizes > 256).any() or np.isnan(self.thresholds).any():
            raise ValueError("a column's thresholds are not at most 255 numbers")


def _sorted_entries(values: SparseMatrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first three arguments of `choose_thresholds`. One zero stands among each column's entries."""
    entries, (rows, width) = values.tocoo(), values.shape
    zeros = rows - np.bincount(entries.col, minlength=width)
    columns = np.append(entries.col, np.flatnonzero(zeros))
    cells = np.append(entries.data, np.zeros(np.count_nonzero(zeros)))
    starts = np.append(0, np.cumsum(np.bincount(columns, minlength=width)))
    return cells[np.lexsort((cells, columns))], starts, np.maximum(zeros - 1, 0)


def _thresholds(
    ordered: np.ndarray, starts: np.ndarray, zeros: np.ndarray, max_bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """The thresholds of all the columns, and how many each has."""
    lengths, ends = starts[1:] - starts[:-1], np.zeros(len(starts), np.int64)
    thresholds = np.empty(np.minimum(lengths + 1, max_bins).sum())
    counts = np.empty(lengths.max(initial=0), np.int64)
    choose_thresholds(ordered, starts, zeros, max_bins, counts, thresholds, ends[1:])
    return thresholds[: ends[-1]], ends[1:] - ends[:-1]
