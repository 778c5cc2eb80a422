"""Rank the values of each column once, so that no later search for a split has to sort.

Trees and rule lists both start from `rank_columns`. It describes a table in two parts:

- A *bin* is one distinct value of one column. Bins are numbered by column and then by value, so comparing
  two bins of a column compares their values. Every column has a bin for zero, and a last bin for missing
  values, whose value is infinity. Either of the two may hold no rows.
- An *entry* is one cell, packed into an integer as `bin << 32 | row`. The entries are sorted, so they run
  through the columns, through the values of each column, and through the rows that have each value.

A column may have one *common* bin whose rows have no entries: they are the rows that no other bin lists.
So the work of a search follows the number of cells that differ from it, which is what sparse data needs.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from nearkin._runtime import NearkinError, parallel_map, thread_count
from nearkin.data import Matrix, Table, is_sparse, writable_floats
from nearkin.trees._ranking_loops import Bins, copy_columns, count_entries, rank_cells

_CELLS_IN_BLOCK = 1 << 17
_COLUMNS_IN_CACHE_LINE = 8
_MAX_CELLS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class RankedColumns:
    """The bins and the sorted entries of a table with so many `rows`."""

    bins: Bins
    entries: np.ndarray
    rows: int

    def entries_per_row(self) -> np.ndarray:
        counts = np.zeros(self.rows, np.int32)
        count_entries(self.entries, counts)
        return counts


def rank_columns(table: Table, n_jobs: int | None = 1, *, omit_common: bool = True) -> RankedColumns:
    """Find the distinct values of each column, and list the rows in the order of those values.

    Parameters
    ----------
    table : Table
        The rows. Only the columns of numbers, dates and categories are ranked.
    n_jobs : int or None, default=1
        The number of threads, or None for every core. The result does not depend on it.
    omit_common : bool, default=True
        Whether to leave out the entries for the most frequent value of each dense column of numbers or
        dates. The zeros of a sparse table are always left out, and the categories of a dense one never are.

    Returns
    -------
    RankedColumns
        The bins and the sorted entries.

    Examples
    --------
    >>> from nearkin.data import learn_table
    >>> ranked = rank_columns(learn_table([[7.0], [5.0], [np.nan], [5.0], [-1.0]]))
    >>> ranked.bins.value.tolist(), ranked.bins.common.tolist()
    ([-1.0, 0.0, 5.0, 7.0, inf], [2])
    >>> [divmod(entry, 1 << 32) for entry in ranked.entries.tolist()]  # (bin, row)
    [(0, 4), (3, 0), (4, 2)]
    """
    rows, width = table.values.shape
    values = table.values.tocsc() if table.is_sparse else writable_floats(table.values)
    starts = values.indptr.astype(np.int64) if is_sparse(values) else np.arange(width + 1) * rows
    if max(starts[-1] + 2 * width, 2 * rows) > _MAX_CELLS:
        raise NearkinError(
            f"this learner takes at most {_MAX_CELLS:,} cells; train it on a sample of the rows"
        )
    blocks = _blocks(starts, thread_count(n_jobs))
    omits = (omit_common & ~table.is_category) | table.is_sparse
    parts = parallel_map(partial(_rank_block, values, starts, omits), blocks, n_jobs)

    bin_values, common, bin_counts = (np.concatenate([part[i] for part in parts]) for i in (1, 2, 3))
    first_bins = np.concatenate([[0], bin_counts.cumsum()])
    entries, done = np.empty(sum(len(part[0]) for part in parts), np.int64), 0
    for block, (part, *_) in zip(blocks, parts):
        np.add(part, first_bins[block.start] << 32, out=entries[done : done + len(part)])
        done += len(part)
    columns = np.arange(width, dtype=np.uint32).repeat(bin_counts)
    common = np.where(omits, first_bins[:-1] + common, -1)
    return RankedColumns(Bins(bin_values, columns, first_bins, common, table.is_category), entries, rows)


def _blocks(starts: np.ndarray, threads: int) -> list[slice]:
    """Ranges of columns with about equally many cells."""
    width, cells = len(starts) - 1, int(starts[-1])
    count = max(1, min(cells // _CELLS_IN_BLOCK, width // _COLUMNS_IN_CACHE_LINE))
    if cells <= _CELLS_IN_BLOCK // 2 and width:
        return [slice(0, width)]
    count = -(-count // threads) * threads
    edges = np.unique([0, *np.searchsorted(starts, np.arange(1, count) * cells // count), width]).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def _rank_block(values: Matrix, starts: np.ndarray, omits: np.ndarray, block: slice) -> list[np.ndarray]:
    """What `rank_cells` writes for one block, whose bins are numbered from zero."""
    width, starts = block.stop - block.start, starts[block.start : block.stop + 1]
    if is_sparse(values):
        stored = slice(starts[0], starts[-1])
        cells = np.nan_to_num(values.data[stored] + 0.0, nan=np.inf)
        rows = values.indices[stored].astype(np.int64)
    else:
        cells, rows = np.empty(width * len(values)), np.empty(0, np.int64)
        copy_columns(values, block.start, cells.reshape(width, -1))
    room = int((starts[1:] - starts[:-1]).max()) + 4
    scratch = (
        np.empty(4 * room, np.int32),
        np.empty(room, np.int32),
        np.empty(2 * room),
        np.empty(2 * room, np.int64),
        *np.empty((2, room), np.int64),
    )
    entries, bin_values = np.empty(len(cells) + 1, np.int64), np.empty(len(cells) + 2 * width)
    common, bin_counts = np.zeros((2, width), np.int64)
    n_entries, n_bins = rank_cells(
        cells,
        cells.view(np.uint64),
        starts - starts[0],
        rows,
        is_sparse(values),
        omits[block],
        scratch,
        (entries, bin_values, common, bin_counts),
    )
    return [entries[:n_entries], bin_values[:n_bins], common, bin_counts]
