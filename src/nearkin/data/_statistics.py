"""Each column's range, mean and spread, ignoring gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.data._loops import dense_statistics


@dataclass(frozen=True)
class ColumnStatistics:
    """A column with no values has zeros throughout; a constant one has a deviation of exactly zero."""

    count: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @property
    def magnitude(self) -> float:
        return float(max(self.highest.max(initial=0), -self.lowest.min(initial=0)))


def column_statistics(values: Any, weights: np.ndarray | None = None) -> ColumnStatistics:
    """`weights` count as copies of the rows. The deviation is the population's."""
    weights = np.ones(values.shape[0]) if weights is None else weights
    if sparse.issparse(values):
        return _sparse_statistics(values[weights > 0], weights[weights > 0])
    count, lowest, highest, mean, deviation = (np.zeros(values.shape[1]) for _ in range(5))
    dense_statistics(values, weights, count, lowest, highest, mean, deviation, np.empty_like(mean))
    return ColumnStatistics(count, lowest, highest, mean, deviation)


def _sparse_statistics(values: Any, weights: np.ndarray) -> ColumnStatistics:
    width, columns = values.shape[1], values.indices
    if not values.shape[0]:
        return ColumnStatistics(*np.zeros((5, width)))
    known = ~np.isnan(values.data)
    data = np.where(known, values.data, 0)
    cell_weights = np.repeat(weights, np.diff(values.indptr))

    def totals(terms: np.ndarray) -> np.ndarray:
        return np.bincount(columns, terms * cell_weights, width)

    has_zeros = np.bincount(columns, minlength=width) < values.shape[0]
    zeros = np.where(has_zeros, weights.sum() - totals(np.ones(len(data))), 0)
    count = np.where(np.bincount(columns, ~known, width) > 0, zeros + totals(known), weights.sum())
    lowest, highest = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
    np.fmin.at(lowest, columns, values.data)
    np.fmax.at(highest, columns, values.data)
    lowest[count == 0] = highest[count == 0] = 0
    with np.errstate(invalid="ignore", divide="ignore"):
        span = highest - lowest
        mean = np.where(span > 0, totals(data) / count, lowest)
        squares = totals(known * ((data - mean[columns]) / span[columns]) ** 2) + zeros * (mean / span) ** 2
        deviation = np.where(span > 0, span * np.sqrt(squares / count), 0)
    return ColumnStatistics(count, lowest, highest, mean, deviation)
