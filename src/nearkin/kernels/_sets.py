"""Kernels on sets."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from nearkin._runtime import NearkinError
from nearkin.data import Kind, Table
from nearkin.distances import (
    Chosen,
    Group,
    Measure,
    Members,
    OnMembers,
    OnStructures,
    Packed,
    codes_in,
    flat_members,
    groups_of,
    member_blocks,
    numbered,
    starts_of,
)
from nearkin.kernels._custom import Function
from nearkin.kernels._features import FeatureKernel
from nearkin.kernels._kernel import Kernel, leaves
from nearkin.kernels._stationary import RBF


class Intersection(OnStructures, FeatureKernel):
    """|a & b|, the number of members that both sets have. A gap is an empty set.

    >>> Intersection()({"milk", "eggs", "tea"}, {"milk", "eggs", "jam"})
    2.0
    """

    _structure = Kind.SET

    def _prepare(self, table: Table) -> None:
        self._vocabulary = numbered(flat_members(table)[1])
        self._width = len(self._vocabulary)

    def _count(self, table: Table) -> Any:
        starts, members = flat_members(table)
        shape = (len(table), self._width + len(members))
        return sparse.csr_matrix((np.ones(len(members)), codes_in(self._vocabulary, members), starts), shape)


class Convolution(OnMembers, Kernel):
    """The sum of `base(x, y)` over every member x of one set and y of the other (Haussler 1999).

    `base` is a kernel on the members, `RBF()` by default. A gap is an empty set, which gives 0.

    >>> Convolution(lambda x, y: x @ y)({(1, 0), (0, 2)}, {(3, 1)})
    5.0
    """

    def __init__(self, base: Any = None) -> None:
        if callable(base) and not isinstance(base, Measure | type):
            base = Function(base)
        self.base = RBF() if base is None else base
        if not isinstance(self.base, Kernel):
            raise NearkinError(f"Convolution needs a kernel on the members, like RBF(), not {base!r}")

    @property
    def is_psd(self) -> bool:
        return bool(self.base.is_psd)

    def _suggestion(self, for_words: bool) -> str:
        return "Spectrum(3)" if for_words else "RBF()"

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = np.empty((len(rows), len(columns)))
        for ours in rows.index(groups_of):
            for theirs in columns.index(groups_of):
                block[ours.span, theirs.span] = _sums(self.base, ours, theirs)
        return block

    def _diagonal(self, packed: Packed) -> np.ndarray:
        base = self.base
        if any(getattr(leaf, "_has_vocabulary", False) for leaf in leaves(base)) and packed.sizes.any():
            # Such a kernel is right only where one side is what it was fitted on.
            base, members = clone(base), packed.store.table.take(packed.parts()[0])
            base._fit(members, self.base._learned)
            packed = Chosen(Members(starts_of(packed.sizes), members, base))
        diagonals = (_sums(base, group, group).diagonal() for group in groups_of(packed))
        return np.concatenate([np.empty(0), *diagonals])


def _sums(base: Kernel, ours: Group, theirs: Group) -> np.ndarray:
    sums = np.zeros((ours.count, theirs.count))
    for (_, owners, _), (_, their_owners, _), block in member_blocks(base, ours, theirs):
        (rows, firsts), (columns, their_firsts) = (
            np.unique(sets, return_index=True) for sets in (owners, their_owners)
        )
        sums[np.ix_(rows, columns)] += np.add.reduceat(np.add.reduceat(block, firsts), their_firsts, axis=1)
    return sums
