"""Find the rows of a table that repeat one another, where many do."""

import numpy as np

from nearkin.data._table import Table

_FEWEST_ROWS, _SAMPLED_ROWS, _MOST_DISTINCT_SHARE = 32, 1024, 0.95


def distinct_rows(table: Table) -> tuple[np.ndarray, np.ndarray] | None:
    """One row of each group of equal rows, and each row's group. None if a sample shows few repeats."""
    if table.items or len(table) < _FEWEST_ROWS:
        return None
    sample = table.values[:: -(-len(table) // _SAMPLED_ROWS)]
    with np.errstate(over="ignore", invalid="ignore"):
        sums = sample @ np.cos(np.arange(sample.shape[1]))
    if len(np.unique(sums)) > _MOST_DISTINCT_SHARE * len(sums):
        return None
    if table.is_sparse or table.rest is not None:
        matrix = table.spread()
        cells = (slice(*ends) for ends in zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist()))
        seen: dict[tuple[bytes, bytes], int] = {}
        contents = ((matrix.indices[row].tobytes(), matrix.data[row].tobytes()) for row in cells)
        keys = np.array([seen.setdefault(content, len(seen)) for content in contents])
    else:
        values = np.ascontiguousarray(table.values)
        keys = values.view(f"V{values.strides[0]}")[:, 0]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
