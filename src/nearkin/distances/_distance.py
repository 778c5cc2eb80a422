"""The distance interface and its algebra."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from nearkin.distances._composites import Combination, Multiple, Restriction
from nearkin.distances._measure import Measure, Packed
from nearkin.distances._norm import Norm


class NearBlock(NamedTuple):
    """`distances[i, j]` is from query `queries[i]` to `rows[i, j]`, or to `rows[0, j]` if all share them."""

    queries: np.ndarray
    rows: np.ndarray
    distances: np.ndarray


class Distance(Measure):
    """How far apart two items are: symmetric, never negative, and zero from an item to itself.

    `is_metric` declares the triangle inequality as well, which lets a ball tree prune.
    """

    @property
    def is_metric(self) -> bool:
        return False

    def on(self, *columns: str | int | Sequence[str | int]) -> "Distance":
        """This distance on some columns only, given by name or position."""
        return DistanceOn._of(self, columns)

    def __add__(self, other: "Distance") -> "Distance":
        return DistanceSum._of(self, other) if isinstance(other, Distance) else NotImplemented

    def __radd__(self, other: Any) -> "Distance":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # sum() starts at 0

    def __mul__(self, factor: Any) -> "Distance":
        return DistanceMultiple(clone(self), factor) if isinstance(factor, Real) else NotImplemented  # type: ignore[arg-type]

    __rmul__ = __mul__

    def _norm(self) -> Norm | None:
        """Set once fitted, if rows pack as `Points` and the distance is this norm of their difference."""
        return None

    @property
    def _prunes(self) -> bool:
        """Whether it has `_near`."""
        return False

    def _near(self, queries: Packed, rows: Packed, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        """Every pair within its query's bound, once; any other may be skipped or given as infinity.

        Between blocks the caller lowers `bounds` in place, to about the k-th smallest distance so far.
        """
        raise NotImplementedError


class DistanceSum(Combination, Distance):
    @property
    def is_metric(self) -> bool:
        return all(part.is_metric for part in self.parts)


class DistanceMultiple(Multiple, Distance):
    @property
    def is_metric(self) -> bool:
        return bool(self.base.is_metric)

    def _norm(self) -> Norm | None:
        norm = self.base._norm()
        return replace(norm, factor=norm.factor * self.factor) if norm and self.factor else None

    @property
    def _prunes(self) -> bool:
        return bool(self.base._prunes and self.factor)

    def _near(self, queries: Packed, rows: Packed, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        unscaled = bounds / self.factor
        for block in self.base._near(queries, rows, k, unscaled):
            yield block._replace(distances=block.distances * self.factor)
            np.divide(bounds, self.factor, out=unscaled)


class DistanceOn(Restriction, Distance):
    @property
    def is_metric(self) -> bool:
        return bool(self.base.is_metric)

    def _norm(self) -> Norm | None:
        return self.base._norm()

    @property
    def _prunes(self) -> bool:
        return bool(self.base._prunes)

    def _near(self, queries: Packed, rows: Packed, k: int, bounds: np.ndarray) -> Iterator[NearBlock]:
        return self.base._near(queries, rows, k, bounds)
