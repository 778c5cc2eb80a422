"""What each column, on its own, tells about the target."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from nearkin.data import Table

_MOST_BINS = 10
_CELLS_AT_A_TIME = 1 << 20


def information_gains(
    table: Table, truth: np.ndarray, weights: np.ndarray | None, has_classes: bool
) -> np.ndarray:
    """In bits, for each flat column: the target's entropy, less its mean entropy given the column's value.

    Numbers, of the target too, count by bins of equal frequency. Missing values form a bin of their own.
    """
    weights = np.ones(len(table)) if weights is None else weights
    # Weights below one are shares, which say nothing about how many rows there are.
    rows = max(weights.sum(), np.count_nonzero(weights))
    bins = int(np.clip(np.sqrt(rows) / 2, 2, _MOST_BINS))
    if not has_classes:
        ranks = np.unique(truth, return_inverse=True)[1]
        truth = _bins_of(np.bincount(ranks, weights), 0, weights.sum(), bins)[ranks]
    values = table.values.tocsc() if table.is_sparse else table.values
    cells = values.nnz if table.is_sparse else values.size
    width = len(table.flat)
    pieces = -(-max(cells, width * (truth.max() + 1)) // _CELLS_AT_A_TIME)
    gains = np.zeros(width)
    for columns in np.array_split(np.arange(width), min(pieces, width)) if width else ():
        entries = sparse.coo_matrix(values[:, columns])
        gains[columns] = _gains(entries, table.is_category[columns], truth, weights, bins)
    return gains


def _bins_of(sizes: np.ndarray, before: np.ndarray | int, total: float, bins: int) -> np.ndarray:
    """The bin of each ascending value, by the middle of its rows, so that a common one swallows no other."""
    middles = np.cumsum(sizes) - sizes / 2 - before
    return np.clip(middles / total * bins + 1e-9, 0, bins - 1).astype(np.int64)


def _gains(
    cells: sparse.coo_matrix, is_category: np.ndarray, truth: np.ndarray, weights: np.ndarray, bins: int
) -> np.ndarray:
    width, totals = cells.shape[1], np.bincount(truth, weights)
    total, count = totals.sum(), len(totals)
    # The zeros of a column become one entry for each class.
    slots = cells.col.astype(np.int64) * count + truth[cells.row]
    stored = np.bincount(slots, weights[cells.row], width * count)
    column = np.concatenate([cells.col, np.repeat(np.arange(width), count)])
    value = np.concatenate([np.where(np.isnan(cells.data), np.inf, cells.data), np.zeros(width * count)])
    label = np.concatenate([truth[cells.row], np.tile(np.arange(count), width)])
    weight = np.concatenate([weights[cells.row], (np.tile(totals, width) - stored).clip(min=0)])
    order = np.lexsort((value, column))
    column, value, label, weight = column[order], value[order], label[order], weight[order]

    is_first = np.append(True, (column[1:] != column[:-1]) | (value[1:] != value[:-1]))
    distinct, owner, value = np.cumsum(is_first) - 1, column[is_first], value[is_first]
    binned = _bins_of(np.bincount(distinct, weight), owner * total, total, bins)
    level = np.where(np.isinf(value), -1, np.where(is_category[owner], value, binned))
    opens = np.append(True, (owner[1:] != owner[:-1]) | (level[1:] != level[:-1]))
    group, owner = (np.cumsum(opens) - 1)[distinct], owner[opens]

    joint, sizes = sparse.csr_matrix((weight, (group, label))).tocoo(), np.bincount(group, weight)
    left = np.bincount(owner, xlogy(sizes, sizes))
    left -= np.bincount(owner[joint.row], xlogy(joint.data, joint.data))
    whole = xlogy(total, total) - xlogy(totals, totals).sum()
    return ((whole - left) / total / np.log(2)).round(12).clip(min=0)
