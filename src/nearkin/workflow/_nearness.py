"""The search for like rows that needs no setting, and the columns in which two rows differ."""

import numpy as np
import polars as pl

from nearkin import linkage
from nearkin._runtime import NearkinError, quietly
from nearkin.data import Data, Kind, KindOptions, Table, Vector, infer_kind, learn_table, spread_rows
from nearkin.distances import Distance, Learned, Metric, Text, as_distance
from nearkin.neighbors import NearestNeighbors, other_neighbours
from nearkin.workflow._listing import Columns, identifiers_of, kinds_by_name, names_in

# Cells are alike within this share of a column's range, or this `Text` distance.
_NEAR_NUMBERS, _NEAR_TEXTS, _MOST_NAMED, _CELLS_AT_ONCE = 0.05, 0.4, 4, 1 << 22
_NEIGHBOURS, _MOST_SEARCHED = 3, 5000


def kinds_for_search(frame: pl.DataFrame, kinds: KindOptions | None, ignore: Columns = None) -> dict:
    """Strings that seldom repeat are text, however few. An ignored column passes for an identifier."""
    if not frame.width:
        names_in(frame, ignore)
        return dict(kinds or {})
    is_named = frame.columns != [f"x{position}" for position in range(frame.width)]
    found = {
        column.name: "text"
        for column in frame.select(pl.col(pl.String))
        if infer_kind(column) is Kind.CATEGORY and column.n_unique() > 0.8 * len(column)
    }
    found |= dict(zip(kinds_by_name(frame, kinds), (kinds or {}).values()))
    found |= dict.fromkeys([*identifiers_of(frame, kinds), *names_in(frame, ignore)], "identifier")
    return {name if is_named else frame.columns.index(name): kind for name, kind in found.items()}


def _default_distance(table: Table, has_target: bool) -> Distance:
    """A part for all numbers, dates and categories, and one for each other column."""
    parts: list[Distance] = [Learned() if has_target else as_distance("mixed")] * bool(len(table.flat))
    for position in table.items:
        if (kind := table.schema.kind(position)) not in (Kind.IDENTIFIER, Kind.OTHER):
            own = Text() if kind is Kind.TEXT else as_distance("minkowski", table=table.select([position]))
            parts.append(own.on(position))
    if not parts:
        raise NearkinError("no column is left to compare the rows by; ignore fewer")
    return sum(parts[1:], parts[0])


def search_among(
    X: Data, y: Vector | None, distance: Metric | None, kinds: dict, scale: str
) -> NearestNeighbors:
    search = NearestNeighbors(scale=scale, kinds=kinds or None)
    if distance is not None:
        return search.set_params(metric=distance).fit(X, y)
    search.set_params(metric=_default_distance(learn_table(X, kinds or None), y is not None))
    with quietly():  # it leaves out only what it is meant to
        return search.fit(X, y)


def _differences(table: Table, other: Table, rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """For the flat columns, then the texts. Cells are alike up to 1. It is NaN if both are missing."""
    first, second, stats = table.values[rows], other.values[partners], other.statistics
    apart = np.abs(first - second) / np.fmax(stats.highest - stats.lowest, 1e-300)
    apart = np.where(table.is_category, first != second, apart.clip(max=1)) / _NEAR_NUMBERS
    apart[np.isnan(first) != np.isnan(second)] = 0.5 / _NEAR_NUMBERS
    apart[np.isnan(first) & np.isnan(second)] = np.nan
    texts = []
    for position in table.texts:
        cells = [
            pl.Series(each.items[position][own].tolist(), dtype=pl.String)
            for each, own in ((table, rows), (other, partners))
        ]
        places = np.arange(len(rows))
        unlike = 1 - linkage.Field.of(cells).agreement(places, places + len(rows))
        texts.append(np.where(unlike > _NEAR_TEXTS, unlike / _NEAR_NUMBERS, unlike / _NEAR_TEXTS))
    return np.column_stack([apart, *texts])


def _named(names: list[str], places: np.ndarray, count: int) -> str:
    more = f" and {count - _MOST_NAMED:,} more" if count > _MOST_NAMED else ""
    return ", ".join(names[place] for place in places[: min(count, _MOST_NAMED)].tolist()) + more


def alike_and_different(
    table: Table, other: Table, rows: np.ndarray, partners: np.ndarray
) -> list[pl.Series]:
    """For each pair, the names of the columns that are closest, and of those that are furthest apart."""
    names = [table.schema.name(position) for position in [*table.flat.tolist(), *table.texts]]
    alike: list[str | None] = []
    different: list[str | None] = []
    step = max(_CELLS_AT_ONCE // max(len(names), 1), 1)
    for start in range(0, len(rows), step) if names and not (table.is_sparse or other.is_sparse) else ():
        apart = _differences(table, other, rows[start : start + step], partners[start : start + step])
        for texts, order, counted in ((alike, apart, apart <= 1), (different, -apart, apart > 1)):
            leading = np.argsort(order, axis=1, kind="stable")[:, :_MOST_NAMED]
            texts += [_named(names, *each) or None for each in zip(leading, counted.sum(axis=1).tolist())]
    return [
        pl.Series(name, texts or [None] * len(rows), pl.String)
        for name, texts in (("alike_in", alike), ("differs_in", different))
    ]


def isolation(table: Table, distance: Metric | None) -> tuple[np.ndarray, dict[int, str]]:
    """Each row's mean distance to its neighbours, over the usual one. Rows far beyond it get a reason."""
    searched = spread_rows(len(table), _MOST_SEARCHED)
    search = search_among(table.take(searched), None, distance, {}, "zscore")
    distances, found = search.kneighbors(table, _NEIGHBOURS + 1)
    is_other = other_neighbours(searched[found], np.arange(len(table)))
    apart, nearest = distances[is_other].reshape(len(table), -1).mean(axis=1), found[is_other][::_NEIGHBOURS]
    low, usual, high = np.quantile(apart[apart > 0] if apart.any() else 1.0, [0.25, 0.5, 0.75])
    unusual = np.flatnonzero(apart > max(high * (high / low) ** 3, 3 * usual))
    encoded = search.encode_rows(table)
    columns = alike_and_different(encoded, encoded, unusual, searched[nearest[unusual]])[1]
    why = [f"it is unlike all other rows{f', most of all in {each}' if each else ''}" for each in columns]
    return apart / usual, dict(zip(unusual.tolist(), why))
