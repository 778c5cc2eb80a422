"""Kernels on sets."""

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError
from nearkin.data import Kind, SparseMatrix, Table
from nearkin.kernels._custom import Function
from nearkin.kernels._features import FittedFeatures
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._stationary import RBF
from nearkin.measures import (
    FitOptions,
    FittedMemberMeasure,
    Measure,
    MemberMeasure,
    Members,
    PairFunction,
    Selection,
    SetGroup,
    StructureMeasure,
    Traits,
    codes_in,
    fit_measure,
    flat_members,
    groups_of,
    member_blocks,
    numbered,
    starts_of,
)


class Intersection(StructureMeasure, Kernel):
    """The number of members that two sets have in common. A missing value is an empty set.

    Examples
    --------
    >>> Intersection()({"milk", "eggs", "tea"}, {"milk", "eggs", "jam"})
    2.0
    """

    _structure = Kind.SET
    _traits = Traits(row_kind=_structure, has_vocabulary=True)
    is_psd = True

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedIntersection(self, table)


class _FittedIntersection(FittedFeatures):
    def __init__(self, kernel: Intersection, table: Table) -> None:
        super().__init__(kernel, table)
        self._vocabulary = numbered(flat_members(table)[1])
        self._width = len(self._vocabulary)

    def _count(self, table: Table) -> SparseMatrix:
        starts, members = flat_members(table)
        shape = (len(table), self._width + len(members))
        return sparse.csr_matrix((np.ones(len(members)), codes_in(self._vocabulary, members), starts), shape)


class Convolution(MemberMeasure[Kernel], Kernel):
    """The sum of `base(x, y)` over every member x of one set and y of the other (Haussler 1999).

    A missing value is an empty set, which gives 0.

    Parameters
    ----------
    base : Kernel or callable, default=RBF()
        The kernel between two members.

    Examples
    --------
    >>> Convolution(lambda x, y: x @ y)({(1, 0), (0, 2)}, {(3, 1)})
    5.0
    """

    _suggestions = ("RBF()", "Spectrum(3)")

    def __init__(self, base: Kernel | PairFunction | None = None) -> None:
        if callable(base) and not isinstance(base, Measure | type):
            base = Function(base)
        if not isinstance(base, Kernel | None):
            raise NearkinError(f"Convolution needs a kernel on the members, like RBF(), not {base!r}")
        self.base = RBF() if base is None else base

    @property
    def is_psd(self) -> bool:
        return self.base.is_psd

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedConvolution(self, table, options)


class _FittedConvolution(FittedMemberMeasure[FittedKernel], FittedKernel):
    measure: Convolution

    def _between(self, ours: SetGroup, theirs: SetGroup) -> np.ndarray:
        return _sums(self.base, ours, theirs)

    def diagonal(self, packed: Selection[Members]) -> np.ndarray:
        base = self.base
        if base.traits.has_vocabulary and packed.sizes.any():
            members = packed.store.table.take(packed.parts()[0])
            base = fit_measure(self.measure.base, members, FitOptions(base.learned))
            packed = Selection(Members(starts_of(packed.sizes), members, base))
        diagonals = (_sums(base, group, group).diagonal() for group in groups_of(packed))
        return np.concatenate([np.empty(0), *diagonals])


def _sums(base: FittedKernel, ours: SetGroup, theirs: SetGroup) -> np.ndarray:
    sums = np.zeros((ours.count, theirs.count))
    for tile, other, block in member_blocks(base, ours, theirs):
        (rows, firsts), (columns, their_firsts) = (
            np.unique(sets, return_index=True) for sets in (tile.owners, other.owners)
        )
        sums[np.ix_(rows, columns)] += np.add.reduceat(np.add.reduceat(block, firsts), their_firsts, axis=1)
    return sums
