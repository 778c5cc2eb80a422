"""Distances between sets."""

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Kind, Table
from nearkin.distances._bags import Bags, shared_labels
from nearkin.distances._custom import Function
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance
from nearkin.distances._set_loops import keep_nearest
from nearkin.distances._vectors import Euclidean
from nearkin.measures import (
    FitOptions,
    FittedMemberMeasure,
    LabelCodes,
    Measure,
    MemberMeasure,
    Members,
    PairFunction,
    Selection,
    SetGroup,
    StructureMeasure,
    cell_name,
    flat_members,
    member_blocks,
)


class Jaccard(StructureMeasure, Distance):
    """One minus the share of all members of two sets that both have. It is a metric.

    Two empty sets are at 0, and a missing value is an empty set.

    Examples
    --------
    >>> Jaccard()({"milk", "eggs", "tea"}, {"milk", "eggs", "jam"})
    0.5
    """

    _structure = Kind.SET
    is_metric = True

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedJaccard(self, table)


class _FittedJaccard(FittedDistance[Selection[Bags]]):
    def _pack(self, table: Table) -> Selection[Bags]:
        starts, members = flat_members(table)
        return Selection(Bags(starts, LabelCodes(members)))

    def block(self, rows: Selection[Bags], columns: Selection[Bags]) -> np.ndarray:
        shared = shared_labels(rows, columns)
        union = np.add.outer(rows.sizes.astype(np.float64), columns.sizes.astype(np.float64))
        union -= shared
        unshared = np.subtract(union, shared, out=shared)
        return np.divide(unshared, np.maximum(union, 1, out=union), out=unshared)


class Hausdorff(MemberMeasure[Distance], Distance):
    """The farthest that a member of either set is from the other set.

    It is a metric if `base` is one. Empty sets and missing values are refused.

    Parameters
    ----------
    base : Distance or callable, default=Euclidean()
        The distance between two members.

    Examples
    --------
    >>> Hausdorff()({(0, 0), (1, 0)}, {(0, 0), (4, 4)})
    5.0
    """

    _suggestions = ("Euclidean()", "Levenshtein()")

    def __init__(self, base: Distance | PairFunction | None = None) -> None:
        if callable(base) and not isinstance(base, Measure | type):
            base = Function(base)
        if not isinstance(base, Distance | None):
            raise NearkinError(f"Hausdorff needs a distance between members, like Euclidean(), not {base!r}")
        self.base = Euclidean() if base is None else base

    @property
    def is_metric(self) -> bool:
        return self.base.is_metric

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedHausdorff(self, table, options)


class _FittedHausdorff(FittedMemberMeasure[FittedDistance], FittedDistance):
    def _pack(self, table: Table) -> Selection[Members]:
        packed = super()._pack(table)
        for row in np.flatnonzero(packed.sizes == 0)[:1]:
            raise NearkinError(
                f"{cell_name(table, row)} is empty, so {self!r} has no member to measure from; "
                "fill it or leave the row out"
            )
        return packed

    def _between(self, ours: SetGroup, theirs: SetGroup) -> np.ndarray:
        # From each member to each set of the other group.
        forward = np.full((theirs.count, len(ours.owners)), np.inf)
        backward = np.full((ours.count, len(theirs.owners)), np.inf)
        for tile, other, block in member_blocks(self.base, ours, theirs):
            keep_nearest(block, tile.owners, tile.first, other.owners, other.first, forward, backward)
        return np.maximum(_farthest(forward, ours).T, _farthest(backward, theirs))


def _farthest(nearest: np.ndarray, group: SetGroup) -> np.ndarray:
    return np.maximum.reduceat(nearest, np.searchsorted(group.owners, np.arange(group.count)), axis=1)
