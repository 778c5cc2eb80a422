"""The subset-tree kernel."""

from itertools import pairwise

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, checkpoint, quoted
from nearkin.data import Kind, Table, check_flag, check_number
from nearkin.kernels._algebra import FittedNormalized
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel, Normalized
from nearkin.kernels._tree_loops import add_fragments, choose_scales
from nearkin.measures import (
    STEPS_PER_CALL,
    FitOptions,
    LabelCodes,
    Selection,
    StructureMeasure,
    TreeArrays,
    cell_name,
    starts_of,
)

MOST_MATCHES = 10**10

# Up to here the values of two trees, and sums of many of them, stay finite.
_LARGEST_EXPONENT = 470


class _Productions:
    """The nodes of some trees, each known by its own label and those of its children."""

    def __init__(self, arrays: TreeArrays, decay: float, leaves: bool) -> None:
        self.cells, self.starts, self.depth = arrays.cells, arrays.starts, int(arrays.depths.max(initial=0))
        parents, is_leaf = arrays.parents, arrays.sizes == 1
        self.is_counted = ~is_leaf | leaves
        children = np.argsort(parents, kind="stable")[np.count_nonzero(parents < 0) :]
        firsts = starts_of(np.bincount(parents[children], minlength=len(parents)))
        below = [arrays.labels[child] for child in children.tolist()]
        bounds = pairwise(firsts.tolist())
        self.productions = LabelCodes([(label, *below[a:b]) for label, (a, b) in zip(arrays.labels, bounds)])
        ranks = np.full(len(parents), -1)
        ranks[children] = np.where(
            is_leaf[children], -1, np.arange(len(children)) - firsts[parents[children]]
        )
        children[is_leaf[children]] = -1
        own, exponents = np.empty(len(parents)), np.empty(len(parents), np.int64)
        factors = np.tile([1.0, 0.0], (len(children), 1))
        choose_scales(firsts, children, decay, own, exponents, factors)
        self.exponents = np.zeros(len(self.cells), np.int64)
        np.maximum.at(self.exponents, arrays.owners, exponents)
        weights = np.ldexp(1.0, exponents - self.exponents[arrays.owners])
        self._shape = (parents, ranks, weights, firsts, children, factors)

    def arrays(self, other: "_Productions") -> tuple[np.ndarray, ...]:
        return self.productions.like(other.productions), *self._shape


Trees = Selection[_Productions]
# The keys of some nodes, the nodes, and where their sums go.
Nodes = tuple[np.ndarray, ...]


def _counted_nodes(trees: Trees) -> tuple[np.ndarray, np.ndarray]:
    nodes, owners = trees.parts()
    is_counted = trees.store.is_counted[nodes]
    return nodes[is_counted], owners[is_counted]


def _in_order(keys: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    order = np.argsort(keys, kind="stable")
    return tuple(array[order] for array in (keys, *arrays))


def _by_production(trees: Trees) -> tuple[np.ndarray, ...]:
    """The productions of all these trees in rising order, with the node and the tree of each."""
    nodes, owners = _counted_nodes(trees)
    return _in_order(trees.store.productions.codes[nodes], nodes, owners)


def _by_tree_and_production(trees: Trees) -> tuple[np.ndarray, ...]:
    nodes, owners = _counted_nodes(trees)
    productions = trees.store.productions
    return _in_order(owners * len(productions.vocabulary) + productions.codes[nodes], nodes, owners)


class SubsetTree(StructureMeasure, Kernel):
    """The fragments that two trees share, weighted by their size (Collins and Duffy 2001).

    A production is a node with all its children, and a fragment is any connected set of productions. A
    missing value gives 0. Values grow exponentially with a tree's size; `.normalized()` is right even where
    they would overflow.

    Parameters
    ----------
    decay : float, default=0.2
        A fragment counts as this number, above 0 and at most 1, to the number of its productions.
    leaves : bool, default=True
        Whether each pair of equal leaves adds `decay` as well.

    Examples
    --------
    >>> SubsetTree(decay=1, leaves=False)("(NP (D a) (N cat))", "(NP (D a) (N dog))")
    3.0
    """

    _structure = Kind.TREE
    is_psd = True

    def __init__(self, decay: float = 0.2, leaves: bool = True) -> None:
        self.decay = decay
        self.leaves = leaves

    def normalized(self) -> Kernel:
        """k(a, b) / sqrt(k(a, a) k(b, b)). Items with k(a, a) = 0 give 1 together, and 0 with others."""
        return NormalizedSubsetTree(clone(self))

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedSubsetTree(self, table)


class NormalizedSubsetTree(Normalized):
    """Divides the scaled values, whose scales cancel."""

    base: SubsetTree

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return FittedNormalized(self, table, _ScaledSubsetTree(self.base, table))


class _ScaledSubsetTree(FittedKernel[Trees]):
    """The values, divided by 2 to the exponents of both trees."""

    def __init__(self, kernel: SubsetTree, table: Table) -> None:
        check_number("decay", kernel.decay, 0, above=True)
        check_flag("leaves", kernel.leaves)
        if kernel.decay > 1:
            raise NearkinError(f"decay must be at most 1, not {kernel.decay!r}")
        super().__init__(kernel, table)
        self._decay, self._leaves = float(kernel.decay), bool(kernel.leaves)

    def _pack(self, table: Table) -> Trees:
        trees = Selection(_Productions(TreeArrays(table), self._decay, self._leaves))
        keys, _, owners = _by_tree_and_production(trees)
        partners = np.searchsorted(keys, keys, "right") - np.searchsorted(keys, keys)
        matches = np.bincount(owners, partners, len(trees))
        for row in np.flatnonzero(matches > MOST_MATCHES)[:1]:
            raise NearkinError(
                f"{cell_name(table, row)} has {matches[row]:.2g} pairs of equal productions, and {self!r} "
                f"takes at most {MOST_MATCHES:.0e}; cut the tree into smaller ones"
            )
        return trees

    def block(self, rows: Trees, columns: Trees) -> np.ndarray:
        nodes, owners = _counted_nodes(rows)
        wanted = rows.store.productions.like(columns.store.productions)[nodes]
        block = np.zeros((len(rows), len(columns)))
        ours = (wanted, nodes, owners * len(columns))
        self._add(rows.store, ours, columns.store, columns.index(_by_production), block.reshape(-1))
        return block

    def diagonal(self, trees: Trees) -> np.ndarray:
        keys, nodes, owners = theirs = _by_tree_and_production(trees)
        diagonal = np.zeros(len(trees))
        self._add(trees.store, (keys, nodes, np.zeros_like(owners)), trees.store, theirs, diagonal)
        return diagonal

    def _add(
        self, store: _Productions, ours: Nodes, their_store: _Productions, theirs: Nodes, out: np.ndarray
    ) -> None:
        """Their side is sorted, and nodes with equal keys match."""
        lows, highs = np.searchsorted(theirs[0], ours[0]), np.searchsorted(theirs[0], ours[0], "right")
        matches = (
            store.arrays(their_store),
            *ours[1:],
            lows,
            highs,
            their_store.arrays(their_store),
            *theirs[1:],
        )
        stack, products = np.empty((store.depth + 1, 3), np.int64), np.empty(store.depth + 1)
        progress = np.zeros(2, np.int64)
        while progress[0] < len(lows):
            checkpoint()
            add_fragments(*matches, self._decay, stack, products, progress, STEPS_PER_CALL, out)


class _FittedSubsetTree(_ScaledSubsetTree):
    def _pack(self, table: Table) -> Trees:
        trees = super()._pack(table)
        for row in np.flatnonzero(trees.store.exponents > _LARGEST_EXPONENT)[:1]:
            raise NearkinError(
                f"{cell_name(table, row)}: {quoted(trees.store.cells[row], 20)} has too many fragments for a "
                f"number to hold; use {self!r}.normalized(), with any .on() after that"
            )
        return trees

    def block(self, rows: Trees, columns: Trees) -> np.ndarray:
        block = super().block(rows, columns)
        block *= np.ldexp(1.0, rows.store.exponents[rows.rows])[:, None]
        block *= np.ldexp(1.0, columns.store.exponents[columns.rows])
        return block

    def diagonal(self, packed: Trees) -> np.ndarray:
        return np.ldexp(super().diagonal(packed), 2 * packed.store.exponents[packed.rows])
