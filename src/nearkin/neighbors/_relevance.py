"""Whether tuning should try the learned distance."""

import numpy as np
from scipy.special import chdtrc

from nearkin.data import STRUCTURED_KINDS, Table, encode_classes, numeric_target

_FEWEST_ROWS = 40
_IDLE_SHARE = 0.25


def learning_may_pay(table: Table, y: np.ndarray, is_classes: bool) -> bool:
    """It must be able to read all the columns that the default distance does.

    On a small table it costs ten times as much as all other candidates, and gains mostly by setting columns
    aside. So it is tried there only if a good share of them seem to have nothing to do with the target.
    """
    has_structures = any(table.schema.kind(position) in STRUCTURED_KINDS for position in table.items)
    if (
        has_structures
        or table.is_sparse
        or table.is_compact
        or len(table.flat) < 2
        or len(table) < _FEWEST_ROWS
    ):
        return False
    if not table.without_items().is_small or y.ndim > 1:
        return True
    codes = encode_classes(y)[1] if is_classes else _thirds(numeric_target(y)[:, None])[:, 0]
    return bool((_independence(table, codes) > 0.05).mean() >= _IDLE_SHARE)


def _thirds(values: np.ndarray) -> np.ndarray:
    """Whether each value is low, middling or high in its column: 0, 1 or 2."""
    ordered = np.sort(values, axis=0)
    return (values > ordered[len(values) // 3]).astype(np.int64) + (values >= ordered[2 * len(values) // 3])


def _independence(table: Table, codes: np.ndarray) -> np.ndarray:
    """Each column's p-value in Pearson's test against the codes. Gaps are a level of their own."""
    values, classes = table.values, codes.max() + 1
    levels = np.where(table.is_category, values, _thirds(values))
    levels = np.where(np.isnan(values), 0, levels % len(table) + 1).astype(np.int64)
    shape = values.shape[1], levels.max() + 1, classes
    cells = np.ravel_multi_index((np.arange(shape[0]), levels, codes[:, None]), shape)
    counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    by_level, by_class = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    expected = by_level * by_class / len(table)
    statistics = (np.square(counts - expected) / np.maximum(expected, 1e-300)).sum(axis=(1, 2))
    freedom = ((by_level > 0).sum(axis=(1, 2)) - 1) * (np.count_nonzero(by_class[0]) - 1)
    return chdtrc(np.maximum(freedom, 1), statistics)
