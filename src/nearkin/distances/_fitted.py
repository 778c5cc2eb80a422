"""What a fitted distance offers to a search, beyond its blocks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin.data import Table
from nearkin.measures import (
    FittedCombination,
    FittedCustom,
    FittedMeasure,
    FittedShared,
    Measure,
    Norm,
    P,
    Packed,
    SharedValues,
)


class NearBlock(NamedTuple):
    """`distances[i, j]` is from query `queries[i]` to `rows[i, j]`, or to `rows[0, j]` if all share them."""

    queries: np.ndarray
    rows: np.ndarray
    distances: np.ndarray


class FittedDistance(FittedMeasure[P]):
    # Set if rows pack as `Points`, and the distance is this norm of their difference.
    norm: Norm | None = None
    # Whether it has `near`.
    prunes = False
    _exportable = "the metric 'mixed', which is Euclidean on numbers, or 'learned'"

    def near(self, queries: P, rows: P, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        """Every pair within its query's bound, once; any other may be skipped or given as infinity.

        Between blocks the caller lowers `bounds` in place, to about the k-th smallest distance so far.
        """
        raise NotImplementedError

    def with_shared(self, shared: SharedValues, matrix: np.ndarray) -> "FittedDistance":
        return SharedDistance(self, shared, matrix)


class SharedDistance(FittedShared[FittedDistance], FittedDistance):
    pass


class SumOfDistances(FittedCombination[FittedDistance], FittedDistance):
    pass


class ScaledDistance(FittedDistance[Packed]):
    def __init__(self, measure: Measure, table: Table, base: FittedDistance, factor: float) -> None:
        super().__init__(measure, table, base.learned)
        self._base, self._factor = base, factor
        if factor:
            self.norm = base.norm and replace(base.norm, factor=base.norm.factor * factor)
            self.prunes = base.prunes

    def describe(self) -> list[str]:
        return self._base.describe()

    def _pack(self, table: Table) -> Packed:
        return self._base.pack(table)

    def block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self._base.block(rows, columns)
        block *= self._factor
        return block

    def near(self, queries: Packed, rows: Packed, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        unscaled = bounds / self._factor
        for block in self._base.near(queries, rows, k, unscaled):
            yield block._replace(distances=block.distances * self._factor)
            np.divide(bounds, self._factor, out=unscaled)


class CustomDistance(FittedCustom, FittedDistance):
    _rule = "a distance must be a number, zero or more"

    def _accept(self, values: np.ndarray) -> bool:
        """1 - cos can round to just below zero, so such values are raised to zero."""
        if -1e-9 <= (lowest := values.min()) < 0:
            np.maximum(values, 0, out=values)
        return bool(lowest >= -1e-9)
