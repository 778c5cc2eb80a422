"""The distance interface and its algebra."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING

from sklearn.base import clone

from nearkin.data import Table
from nearkin.distances._fitted import CustomDistance, FittedDistance, ScaledDistance, SumOfDistances
from nearkin.measures import Combination, FitOptions, Measure, Multiple, Restriction, fit_measure


class Distance(Measure[FittedDistance]):
    """How far apart two items are: symmetric, never negative, and zero from an item to itself.

    Distances can be added, multiplied by a number, and limited to some columns with `on`. To define your
    own, write `block` in a subclass. The arguments of its constructor are its parameters, and each must be
    kept in an attribute of the same name.

    Attributes
    ----------
    is_metric : bool
        Whether the distance also obeys the triangle inequality, which lets a ball tree skip rows.
        `check_distance` tests the claim.

    Examples
    --------
    >>> class Squared(Distance):
    ...     def block(self, A, B):
    ...         return ((A[:, None] - B) ** 2).sum(axis=2)
    >>> (2 * Squared())((0, 0), (3, 4))
    50.0
    """

    if TYPE_CHECKING:  # a subclass may declare it as a constant, or work it out from its parameters

        @property
        def is_metric(self) -> bool: ...

    else:
        is_metric = False

    def on(self, *columns: str | int | Sequence[str | int]) -> "Distance":
        """This distance on some columns only, given by name or position."""
        return DistanceOn.of(self, columns)

    def __add__(self, other: "Distance") -> "Distance":
        return DistanceSum.of(self, other) if isinstance(other, Distance) else NotImplemented

    def __radd__(self, other: int) -> "Distance":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # sum() starts at 0

    def __mul__(self, factor: float) -> "Distance":
        return DistanceMultiple(clone(self), factor) if isinstance(factor, Real) else NotImplemented

    __rmul__ = __mul__

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return CustomDistance(self, table)


class DistanceSum(Combination[Distance], Distance):
    @property
    def is_metric(self) -> bool:
        return all(part.is_metric for part in self.parts)

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return SumOfDistances(self, table, options)


class DistanceMultiple(Multiple[Distance], Distance):
    @property
    def is_metric(self) -> bool:
        return self.base.is_metric

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return ScaledDistance(self, table, fit_measure(self.base, table, options), self._checked_factor())


class DistanceOn(Restriction[Distance, FittedDistance], Distance):
    @property
    def is_metric(self) -> bool:
        return self.base.is_metric
