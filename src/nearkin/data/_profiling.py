"""Summarise training rows, and notice new rows that are unlike them."""

import functools

import numpy as np

from nearkin._runtime import listing, notify, quoted, readable, worded
from nearkin.data._kinds import Kind
from nearkin.data._profile import Profile
from nearkin.data._table import Table
from nearkin.data._types import to_dense

MOST_PROFILED_COLUMNS = 2000
_SAMPLED_ROWS, _SAMPLED_CELLS = 2000, 400_000
_QUANTILES, _KEPT_CELLS = 100, 20_000
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def spread_rows(count: int, most: int) -> np.ndarray:
    """All rows or `most` of them, spread evenly but with no period that the rows' order could share."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    return edges[:-1] + (np.arange(most) * _GOLDEN_RATIO % 1 * np.diff(edges)).astype(np.int64)


@functools.lru_cache(64)
def midpoints(count: int, parts: int) -> np.ndarray:
    """The middle row of each of so many equal parts."""
    return (2 * np.arange(parts) + 1) * count // (2 * parts)


def cell_numbers(table: Table) -> np.ndarray:
    """A number for each cell at `table.positions`. It is a text's length, and zero for any other item."""
    if not table.items:
        return table.dense()
    positions = table.positions
    numbers = np.empty((len(table), len(positions)))
    numbers[:, np.searchsorted(positions, table.flat)] = table.dense()
    for position, cells in table.items.items():
        numbers[:, np.searchsorted(positions, position)] = [
            np.nan if cell is None else len(cell) if isinstance(cell, str) else 0 for cell in cells
        ]
    return numbers


def profile_of(table: Table) -> Profile | None:
    """Of the user's own columns. None if they are very many."""
    width, count = table.schema.input_width, len(table)
    if width > MOST_PROFILED_COLUMNS or table.is_compact or not count:
        return None
    if width < table.schema.width:
        table = table.select(table.positions[table.positions < width])
    most = min(_SAMPLED_ROWS, _SAMPLED_CELLS // width)
    ordered = np.sort(cell_numbers(table if count <= most else table.take(spread_rows(count, most))), axis=0)
    if ordered.shape[1] < width:
        listed, ordered = ordered, np.full((len(ordered), width), np.nan)
        ordered[:, table.positions] = listed
    lowest, highest = ordered[0].copy(), np.fmax.reduce(ordered)
    if count > most:
        lowest[table.flat], highest[table.flat] = table.statistics.lowest, table.statistics.highest
    categories = {position: names for position, names in table.schema.categories.items() if position < width}
    counts = {position: np.zeros(len(names), np.int64) for position, names in categories.items()}
    for column in np.flatnonzero(table.is_category).tolist() if counts else ():
        codes, own = to_dense(table.values[:, column]).ravel(), counts[table.flat[column]]
        own += np.bincount(codes[codes == codes].astype(np.int64), minlength=len(own))
    kept = midpoints(len(ordered), min(_QUANTILES, _KEPT_CELLS // width, len(ordered)))
    return Profile(count, len(ordered), ordered[kept], lowest, highest, counts)


def far_columns(table: Table) -> list[int]:
    """The named columns of numbers in which new rows lie far outside the training rows."""
    schema = table.schema
    if schema.profile is None or schema.names is None or table.is_sparse:
        return []
    values = table.values[:: len(table) // _SAMPLED_ROWS + 1]
    found = table.flat[schema.profile.is_far(values, table.flat)].tolist()
    return [position for position in found if schema.kind(position) is Kind.NUMBER]


def report_far_columns(table: Table) -> None:
    if (profile := table.schema.profile) is None or not (found := far_columns(table)):
        return
    (first, *others), (low, high) = map(table.schema.name, found), profile.usual_range(found[0])
    notify(
        f"column {quoted(first)} is far outside what the model was trained on "
        f"(usually {readable(low)} to {readable(high)})"
        + (f", as {'is' if len(others) == 1 else 'are'} {listing(others, 4)}" if others else "")
        + ", so the predictions may be wrong; check the unit, or see more with "
        + worded(command="nearkin check", python="nearkin.check")
    )
