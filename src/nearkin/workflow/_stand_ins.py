"""Find columns that carry the same information."""

from collections.abc import Sequence

import numpy as np

from nearkin._runtime import single_threaded_blas
from nearkin.data import Table, spread_rows

_MOST_ROWS, _MOST_COLUMNS, _ROWS_PER_CATEGORY, _MOST_CATEGORIES = 1000, 300, 15, 30
# A correlation of 0.9.
_LEAST_SHARED = 0.81
# Columns that are nearly constant would agree by chance.
_FEWEST_UNUSUAL = 8


def stand_in_groups(table: Table, positions: Sequence[int]) -> list[tuple[int, ...]]:
    """Groups in which the first column shares most of its variance with each other one.

    That share is the mean squared canonical correlation: Spearman's for two numbers, the correlation ratio
    for a number and a category, and Cramér's V for two categories.
    """
    flat = [position for position in positions if position not in table.items][:_MOST_COLUMNS]
    values = table.take(spread_rows(len(table), _MOST_ROWS)).select(flat).dense()
    bases = {p: _basis(column, p in table.schema.categories) for p, column in zip(flat, values.T)}
    usable = {position: basis for position, basis in bases.items() if basis is not None}
    if len(usable) < 2:
        return []
    sizes, joined = np.array([len(each) for each in usable.values()]), np.vstack([*usable.values()])
    starts, freedom = np.cumsum(sizes) - sizes, np.maximum(sizes - 1, 1)
    with single_threaded_blas():
        squares = (joined @ joined.T) ** 2
    shared = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
    is_alike = shared >= _LEAST_SHARED * np.minimum.outer(freedom, freedom)
    groups, names = [], np.array([*usable])
    while (counts := is_alike.sum(axis=1)).max() > 1:
        first = int(counts.argmax())
        members = np.flatnonzero(is_alike[first])
        groups.append(tuple(names[[first, *members[members != first]]].tolist()))
        is_alike[members], is_alike[:, members] = False, False
    return groups


def _basis(column: np.ndarray, is_category: bool) -> np.ndarray | None:
    """Centred ranks of unit length, or scaled indicators whose products are the terms of chi-squared."""
    _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(column) - counts.max() < _FEWEST_UNUSUAL:
        return None
    if is_category:
        if len(counts) > min(_MOST_CATEGORIES, len(column) / _ROWS_PER_CATEGORY):
            return None
        indicators = levels == np.arange(len(counts))[:, None]
        return (indicators - counts[:, None] / len(column)) / np.sqrt(counts)[:, None]
    ranks, is_known = (np.cumsum(counts) - counts / 2)[levels], column == column
    ranks = np.where(is_known, ranks - ranks[is_known].mean(), 0)
    return ranks[None] / length if (length := np.sqrt(np.square(ranks).sum())) > 1e-9 else None
