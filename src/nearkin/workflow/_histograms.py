"""How a column's values are spread, class by class."""

from collections.abc import Hashable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.data import CLASSIFICATION, Data, Kind, Table, Vector, as_text, encode_classes, learn_table
from nearkin.workflow._problem import Problem

_BINS, _MOST_CLASSES, _SERIES_A_CLASS, _MOST_STEPS = 30, 24, 5, 300
# A description has a chart for every column, so each has little room.
_MOST_CLASSES_DESCRIBED = 6


@dataclass(frozen=True, eq=False)
class ColumnHistogram:
    """How one column's values are spread.

    Attributes
    ----------
    classes : list
        The commonest classes, then None for the rest; or only None, for all rows.
    bins
        The edges of the bins, or the categories. For items other than series, they are bins of their sizes.
    counts
        An array of shape (classes, bins). For series, the steps and values of a few of each class.
    """

    name: str
    kind: Kind
    classes: list[Hashable]
    bins: Any
    counts: Any


def _of_numbers(
    name: str, kind: Kind, values: np.ndarray, codes: np.ndarray, classes: list[Hashable]
) -> ColumnHistogram:
    known = values[np.isfinite(values)]
    if len(known) and (known % 1 == 0).all() and np.ptp(known) < 1e6:
        # Bins of a whole width, or some would catch more whole numbers than others.
        width = np.ceil((np.ptp(known) + 1) / _BINS)
        edges = known.min() - 0.5 + width * np.arange(np.ptp(known) // width + 2)
    else:
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        shares, margin = np.linspace(0, 1, _BINS + 1), (low == high) * max(abs(low), 1) / 2
        edges = np.unique(np.r_[low - margin, low * (1 - shares) + high * shares, high + margin])
    counts = [np.histogram(values[(codes == c) & np.isfinite(values)], edges)[0] for c in range(len(classes))]
    return ColumnHistogram(name, kind, classes, edges, np.array(counts))


def _of_column(table: Table, position: int, codes: np.ndarray, classes: list[Hashable]) -> ColumnHistogram:
    name, kind = table.schema.name(position), table.schema.kind(position)
    if kind is Kind.SERIES:
        cells = table.items[position]
        own = [[cell for cell in cells[codes == c] if cell is not None] for c in range(len(classes))]
        thinned = [[*map(_thinned, some[:_SERIES_A_CLASS])] for some in own]
        return ColumnHistogram(name, kind, classes, None, thinned)
    if position in table.items:
        sizes = [np.nan if cell is None else item_size(cell) for cell in table.items[position]]
        return _of_numbers(name, kind, np.array(sizes, np.float64), codes, classes)
    values = table.select([position]).dense().ravel()
    if kind is not Kind.CATEGORY:
        return _of_numbers(name, kind, values, codes, classes)
    names, is_known = table.schema.categories[position], ~np.isnan(values)
    counts = np.zeros((len(classes), len(names)), np.int64)
    np.add.at(counts, (codes[is_known], values[is_known].astype(np.int64)), 1)
    return ColumnHistogram(name, kind, classes, list(names), counts)


def item_size(cell: Any) -> int:
    """The steps of a series, the members or nodes of a structure, or the characters of anything else."""
    if isinstance(cell, np.ndarray):
        return cell.shape[-1]
    return len(cell) if isinstance(cell, Sized) else len(as_text(cell))


def _thinned(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps = np.arange(0, series.shape[1], series.shape[1] // _MOST_STEPS + 1)
    return steps, series[0, steps]


def _grouped(labels: np.ndarray | None, rows: int) -> tuple[np.ndarray, list[Hashable]]:
    if labels is None or not len(labels):
        return np.zeros(rows, np.int64), [None]
    classes, codes = encode_classes(labels)
    if len(classes) <= _MOST_CLASSES:
        return codes, classes.tolist()
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: _MOST_CLASSES - 1])
    places = np.full(len(classes), len(kept))
    places[kept] = np.arange(len(kept))
    return places[codes], [*classes[kept].tolist(), None]


def column_histograms(
    table: Table, rows: np.ndarray | None = None, labels: np.ndarray | None = None
) -> list[ColumnHistogram]:
    """By class, if some `rows` have `labels` of a few classes."""
    if rows is None or labels is None or not 0 < len(set(labels.tolist())) <= _MOST_CLASSES_DESCRIBED:
        rows = labels = None
    table = table if rows is None or len(rows) == len(table) else table.take(rows)
    codes, classes = _grouped(labels, len(table))
    return [_of_column(table, position, codes, classes) for position in table.positions.tolist()]


def target_histogram(name: str, values: np.ndarray) -> ColumnHistogram:
    return _of_numbers(name, Kind.NUMBER, values, *_grouped(None, len(values)))


def histogram(X: Data, y: Vector | None, column: str | int) -> ColumnHistogram:
    """Class by class if y holds classes."""
    problem = None if y is None else Problem.of(X, y, None)
    table = learn_table(X if problem is None else problem.X)
    labels = problem.y if problem is not None and problem.task == CLASSIFICATION else None
    return _of_column(table, table.schema.locate(column), *_grouped(labels, len(table)))
