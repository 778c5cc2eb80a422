"""Each column's range, mean and spread, ignoring missing values."""

from dataclasses import dataclass

import numpy as np

from nearkin.data._loops import dense_statistics, sparse_statistics
from nearkin.data._types import Matrix, is_sparse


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


def column_statistics(values: Matrix, weights: np.ndarray | None = None) -> ColumnStatistics:
    """`weights` count as copies of the rows. The deviation is the population's."""
    weights = np.ones(values.shape[0]) if weights is None else weights
    count, lowest, highest, mean, deviation = results = np.zeros((5, values.shape[1]))
    if is_sparse(values):
        cells = values.indptr.astype(np.int64), values.indices.astype(np.int64), values.data
        sparse_statistics(*cells, weights, results, np.zeros((4, values.shape[1])))
    else:
        dense_statistics(values, weights, count, lowest, highest, mean, deviation, np.empty_like(mean))
    return ColumnStatistics(count, lowest, highest, mean, deviation)
