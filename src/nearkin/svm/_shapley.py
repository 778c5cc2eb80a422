"""Split any model's score for one row among the row's columns."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nearkin.data import Table, scatter_columns

_MAX_ORDERS, _MAX_PATH_ROWS = 32, 2048


def typical_row(table: Table) -> np.ndarray:
    """Each column's mean or commonest category; zeros if the rows are sparse."""
    if table.is_sparse:
        return np.zeros(len(table.flat))
    typical = table.statistics.mean.copy()
    for column in table.is_category.nonzero()[0]:
        counts = np.bincount(np.nan_to_num(table.values[:, column] + 1).astype(np.int64))[1:]
        typical[column] = counts.argmax() if counts.any() else np.nan
    return typical


def shapley_values(
    scores: Callable[[Table], np.ndarray], query: Table, typical: np.ndarray, was_sparse: bool
) -> tuple[float, dict[str, float], dict[str, dict]]:
    """Shapley values by sampling (Strumbelj and Kononenko 2014), exact for a sum over columns.

    Turn the typical row into this one a column at a time, and average each change over several orders.
    Returns the typical row's score, each column's part, and each column's value in both rows.
    """
    if query.rest is not None:
        listed, query = query.flat, query.with_rest_listed()
        typical = scatter_columns(
            typical[None], np.searchsorted(query.flat, listed), len(query.flat)
        ).toarray()[0]
    row = query.dense()[0]
    changed = np.flatnonzero((row != typical) & ~(np.isnan(row) & np.isnan(typical)))
    base = float(scores(query.with_values(typical[None].copy()))[0])
    random, effects = np.random.default_rng(0), np.zeros(len(row))
    pairs = max(min(_MAX_ORDERS, _MAX_PATH_ROWS // max(len(changed), 1)) // 2, 1) if len(changed) else 0
    for _ in range(pairs):
        shuffled = random.permutation(changed)
        for order in (shuffled, shuffled[::-1]):
            lengths = np.array_split(np.arange(1, len(order) + 1), -(-len(order) // 256))
            path = [scores(_intermediate_rows(query, row, typical, order, some)) for some in lengths]
            effects[order] += np.diff(np.concatenate(path), prepend=base) / (2 * pairs)
    shown = changed if query.is_sparse or query.is_compact or was_sparse else np.arange(len(row))
    shown = shown[np.argsort(-np.abs(effects[shown]), kind="stable")]
    both = Table(query.schema, query.flat[np.sort(shown)], np.array([row, typical])[:, np.sort(shown)])
    details = {
        query.flat_name(c): dict(zip(("value", "typical"), both.cells(query.flat[c]))) for c in shown.tolist()
    }
    return base, dict(zip(details, effects[shown].tolist())), details


def _intermediate_rows(
    query: Table, row: np.ndarray, typical: np.ndarray, order: np.ndarray, lengths: np.ndarray
) -> Table:
    """Typical rows in which the first columns of `order` hold the query's values."""
    cells = np.where(np.arange(len(order)) < lengths[:, None], row[order], typical[order])
    if query.is_sparse and not typical.any():
        places, steps = np.nonzero(cells)[::-1]
        matrix = sparse.csr_matrix(
            (cells[steps, places], (steps, order[places])), shape=(len(cells), len(row))
        )
        return query.with_values(matrix)
    values = np.tile(typical, (len(lengths), 1))
    values[:, order] = cells
    return query.with_values(values)
