"""Sort each column once, for all nodes of a tree."""

from itertools import pairwise
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, parallel_map, thread_count
from nearkin.data import Table
from nearkin.trees._rank_loops import copy_columns, count_entries, rank_columns
from nearkin.trees._search_loops import Columns

_CELLS_IN_BLOCK = 1 << 17
_COLUMNS_IN_CACHE_LINE = 8
_MOST_CELLS = 2**31 - 1


def rank_table(table: Table, n_jobs: int | None) -> tuple[Columns, np.ndarray, np.ndarray]:
    """The columns' bins; the sorted entries, beside as much spare room; and each row's number of entries."""
    rows, width = table.values.shape
    if table.is_sparse and table.is_category.any():
        table = table.with_values(table.dense())
    values: Any = (
        table.values.tocsc() if table.is_sparse else np.require(table.values, np.float64, ["C", "W"])
    )
    starts = values.indptr.astype(np.int64) if table.is_sparse else np.arange(width + 1) * rows
    if max(starts[-1] + 2 * width, 2 * rows) > _MOST_CELLS:
        raise NearkinError(f"a tree takes at most {_MOST_CELLS:,} cells; train it on a sample of the rows")
    blocks, is_category = _blocks(starts, thread_count(n_jobs)), table.is_category
    ranked = parallel_map(lambda block: _rank_block(values, starts, is_category, block), blocks, n_jobs)

    entries = np.empty((2, sum(len(part[0]) for part in ranked)), np.int64)
    done = bins = 0
    for part, part_values, common, ends in ranked:
        np.add(part, bins << 32, out=entries[0, done : done + len(part)])
        common += bins
        ends += bins
        done, bins = done + len(part), bins + len(part_values)
    bin_values, common, ends = (np.concatenate([part[i] for part in ranked]) for i in (1, 2, 3))
    column_of = np.repeat(np.arange(width, dtype=np.int32), np.diff(ends, prepend=0))
    per_row = np.zeros(rows, np.int32)
    count_entries(entries[0], per_row)
    return Columns(bin_values, column_of, common, ends - 1, is_category), entries, per_row


def _blocks(starts: np.ndarray, threads: int) -> list[slice]:
    width, cells = len(starts) - 1, int(starts[-1])
    count = max(1, min(cells // _CELLS_IN_BLOCK, width // _COLUMNS_IN_CACHE_LINE))
    if cells > _CELLS_IN_BLOCK // 2:
        count = -(-count // threads) * threads
    edges = np.unique([0, *np.searchsorted(starts, np.arange(1, count) * cells // count), width]).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def _rank_block(values: Any, starts: np.ndarray, is_category: np.ndarray, block: slice) -> list[np.ndarray]:
    width, starts = block.stop - block.start, starts[block.start : block.stop + 1]
    is_sparse = not isinstance(values, np.ndarray)
    if is_sparse:
        stored = slice(starts[0], starts[-1])
        cells = np.nan_to_num(values.data[stored] + 0.0, nan=np.inf)
        rows = values.indices[stored].astype(np.int64)
    else:
        cells, rows = np.empty(width * len(values)), np.empty(0, np.int64)
        copy_columns(values, block.start, cells.reshape(width, -1))
    room = int(np.diff(starts).max()) + 4
    scratch = (
        np.empty(4 * room, np.int32),
        np.empty(room, np.int32),
        np.empty(2 * room),
        np.empty(2 * room, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
    )
    entries, bin_values = np.empty(len(cells) + 1, np.int64), np.empty(len(cells) + 2 * width)
    common, ends = np.empty((2, width), np.int64)
    n_entries, n_bins = rank_columns(
        cells,
        cells.view(np.uint64),
        starts - starts[0],
        rows,
        is_sparse,
        is_category[block],
        scratch,
        (entries, bin_values, common, ends),
    )
    return [entries[:n_entries], bin_values[:n_bins], common, ends]
