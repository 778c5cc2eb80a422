"""Find the rows of a table that repeat one another."""

import numpy as np

from nearkin.data._left_out import is_identifier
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


def row_keys(table: Table, target: np.ndarray | None = None) -> np.ndarray:
    """A hash of each row's cells, apart from identifiers. Two unequal rows share one by a chance of 2^-64."""
    keys, values = np.zeros(len(table), np.uint64), table.values
    if table.is_sparse:
        hashed = np.append(
            np.uint64(0), np.cumsum(_mixed(_bits(values.data) + _mixed(values.indices.astype(np.uint64))))
        )
        keys = np.diff(hashed[values.indptr])
    for column in () if table.is_sparse else values.T:
        keys = _mixed(keys + _bits(column))
    items = [cells for position, cells in table.items.items() if not is_identifier(table, position)]
    for cells in items + ([] if target is None else [target]):
        codes: dict[object, int] = {}
        own = (_hashable(cell) for cell in cells.tolist())
        keys = _mixed(keys + np.array([codes.setdefault(cell, len(codes)) for cell in own], np.uint64))
    return keys


def _hashable(cell: object) -> object:
    if isinstance(cell, np.ndarray):
        return cell.shape, cell.tobytes()
    return repr(cell) if isinstance(cell, list | dict) or cell != cell else cell


def _bits(values: np.ndarray) -> np.ndarray:
    """The same for 0 and -0, and for every NaN."""
    return np.where(values == values, values + 0.0, np.nan).view(np.uint64)


def _mixed(keys: np.ndarray) -> np.ndarray:
    """The step and finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def earlier_copies(keys: np.ndarray) -> np.ndarray:
    """For each key, how often it came before."""
    order, counts = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts
