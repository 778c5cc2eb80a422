"""How far a gap lies from the known values of its column.

That is their deviation, unless they are nearly constant: a deviation near zero would then hide the gap, which
is the one thing that such a column tells.
"""

from collections.abc import Iterable

import numpy as np

from nearkin.data import Table
from nearkin.measures._fitted import FitOptions

# A deviation that is this small, beside both the mean and a category's mismatch of 1, is only jitter.
_JITTER = 0.02
_COMMON_SHARE = 0.9


def gap_floors(table: Table, options: FitOptions) -> np.ndarray:
    """The least distance of a gap: above 0 in columns that have gaps and are otherwise nearly constant.

    It is 1, as between categories. If a few values differ from a common one, it is their range up to 1, or
    more if those would else be nearer to a gap than to the common value.
    """
    stats, floors = table.statistics, np.zeros(len(table.flat))
    gappy = ((stats.count > 0) & (stats.count < len(table))).nonzero()[0]
    if not len(gappy) or not options.marks_gaps:
        return floors
    is_steady = stats.deviation <= _JITTER * np.minimum(np.abs(stats.mean), 1)
    floors[gappy] = is_steady[gappy]
    others = gappy[~is_steady[gappy]]
    for column, cells in zip(others, _stored_cells(table, others)):
        count, common = _commonest(cells, len(table) - len(cells))
        if count >= _COMMON_SHARE * stats.count[column]:
            span, shift = stats.highest[column] - stats.lowest[column], abs(stats.mean[column] - common)
            floors[column] = max(min(span, 1), np.sqrt(2 * shift) * np.sqrt(span))
    return floors


def _stored_cells(table: Table, columns: np.ndarray) -> Iterable[np.ndarray]:
    if not table.is_sparse:
        return (table.values[:, column] for column in columns)
    by_column = table.values[:, columns].tocsc()
    return np.split(by_column.data, by_column.indptr[1:-1])


def _commonest(cells: np.ndarray, zeros: int) -> tuple[int, float]:
    """The count and value of the commonest known cell, if that is most of them: it is then their median."""
    known = cells[~np.isnan(cells)]
    middle = np.partition(known, len(known) // 2)[len(known) // 2] if len(known) else 0
    return max((int((known == middle).sum()), float(middle)), (zeros + int((known == 0).sum()), 0.0))


def learn_columns(table: Table, options: FitOptions) -> dict[str, np.ndarray]:
    """What stands in for a gap: the `mean`, at a `deviation` from it. And the share of cells `filled`."""
    if options.learned is not None:
        return options.learned
    stats = table.statistics
    deviation = np.maximum(stats.deviation, gap_floors(table, options))
    return {"mean": stats.mean, "deviation": deviation, "filled": stats.count / len(table)}
