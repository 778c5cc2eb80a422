"""Distances between sets."""

from itertools import chain
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Kind, Table
from nearkin.distances._bags import Bags, shared_labels
from nearkin.distances._custom import Function
from nearkin.distances._distance import Distance
from nearkin.distances._measure import Measure, Packed
from nearkin.distances._set_loops import keep_nearest
from nearkin.distances._set_parts import Group, OnMembers, groups_of, member_blocks
from nearkin.distances._structures import Chosen, Labels, OnStructures, cell_name, cells_of, starts_of
from nearkin.distances._vectors import Euclidean


def flat_members(table: Table) -> tuple[np.ndarray, list[Any]]:
    """Where each set starts, and the members of all. A gap has none."""
    sets = [cell or () for cell in cells_of(table)]
    return starts_of(map(len, sets)), list(chain.from_iterable(sets))


class Jaccard(OnStructures, Distance):
    """1 - |a & b| / |a | b|, and 0 for two empty sets. A metric. A gap is an empty set.

    >>> Jaccard()({"milk", "eggs", "tea"}, {"milk", "eggs", "jam"})
    0.5
    """

    _structure = Kind.SET

    @property
    def is_metric(self) -> bool:
        return True

    def _pack_columns(self, table: Table) -> Packed:
        starts, members = flat_members(table)
        return Chosen(Bags(starts, Labels(members)))

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        shared = shared_labels(rows, columns)
        union = np.add.outer(rows.sizes.astype(np.float64), columns.sizes.astype(np.float64))
        union -= shared
        unshared = np.subtract(union, shared, out=shared)
        return np.divide(unshared, np.maximum(union, 1, out=union), out=unshared)


class Hausdorff(OnMembers, Distance):
    """The farthest that a member of either set is from the other set. A metric if `base` is one.

    `base` is the distance between members, `Euclidean()` by default. Empty sets and gaps are refused.

    >>> Hausdorff()({(0, 0), (1, 0)}, {(0, 0), (4, 4)})
    5.0
    """

    def __init__(self, base: Any = None) -> None:
        if callable(base) and not isinstance(base, Measure | type):
            base = Function(base)
        self.base = Euclidean() if base is None else base
        if not isinstance(self.base, Distance):
            raise NearkinError(f"Hausdorff needs a distance between members, like Euclidean(), not {base!r}")

    @property
    def is_metric(self) -> bool:
        return bool(self.base.is_metric)

    def _suggestion(self, for_words: bool) -> str:
        return "Levenshtein()" if for_words else "Euclidean()"

    def _pack_columns(self, table: Table) -> Packed:
        packed = super()._pack_columns(table)
        for row in np.flatnonzero(packed.sizes == 0)[:1]:
            raise NearkinError(
                f"{cell_name(table, row)} is empty, so {self!r} has no member to measure from; "
                "fill it or leave the row out"
            )
        return packed

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = np.empty((len(rows), len(columns)))
        for ours in rows.index(groups_of):
            for theirs in columns.index(groups_of):
                block[ours.span, theirs.span] = self._between(ours, theirs)
        return block

    def _between(self, ours: Group, theirs: Group) -> np.ndarray:
        # From each member to each set of the other group.
        forward = np.full((theirs.count, len(ours.owners)), np.inf)
        backward = np.full((ours.count, len(theirs.owners)), np.inf)
        for (piece, owners, _), (their_piece, their_owners, _), block in member_blocks(
            self.base, ours, theirs
        ):
            keep_nearest(block, owners, piece.start, their_owners, their_piece.start, forward, backward)
        return np.maximum(_farthest(forward, ours).T, _farthest(backward, theirs))


def _farthest(nearest: np.ndarray, group: Group) -> np.ndarray:
    return np.maximum.reduceat(nearest, np.searchsorted(group.owners, np.arange(group.count)), axis=1)
