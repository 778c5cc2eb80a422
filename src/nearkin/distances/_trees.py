"""The edit distance between trees."""

from itertools import chain
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, checkpoint, quoted
from nearkin.data import Kind, Table
from nearkin.distances._bags import Bags
from nearkin.distances._measure import Packed
from nearkin.distances._structure_edits import StructureEdit
from nearkin.distances._structures import (
    STEPS_PER_CALL,
    Chosen,
    Labels,
    cells_of,
    joined,
    owners_of,
    starts_of,
)
from nearkin.distances._tree_loops import edit_distances, measure_subtrees

MOST_NODE_PAIRS = 10**8
MOST_STEPS = 10**11


class Forest:
    """Trees end to end, in preorder. A gap has no nodes."""

    def __init__(self, table: Table) -> None:
        self.cells = cells_of(table)
        trees = [tree for tree in self.cells if tree is not None]
        self.starts = starts_of(0 if tree is None else len(tree) for tree in self.cells)
        self.owners = owners_of(self.starts)
        self.labels = list(chain.from_iterable(tree.labels for tree in trees))
        own = joined(tree.parents for tree in trees)
        self.parents = np.where(own < 0, -1, own + self.starts[self.owners])
        self.sizes, self.depths = np.ones(len(own), np.int64), np.empty(len(own), np.int64)
        measure_subtrees(self.parents, self.sizes, self.depths)


class _Decomposed:
    """Each tree and its mirror image in postorder, with their keyroots and the work that those make."""

    def __init__(self, forest: Forest) -> None:
        self.cells, self.starts = forest.cells, forest.starts
        owners, parents, sizes = forest.owners, forest.parents, forest.sizes
        nodes, first = np.arange(len(owners)), self.starts[owners]
        places = [nodes + sizes - 1 - forest.depths, first + self.starts[owners + 1] - 1 - nodes]
        orders = np.empty((2, len(nodes)), np.int64)
        orders[0, places[0]] = orders[1, places[1]] = nodes
        is_root, ends = parents < 0, nodes + sizes
        is_key = [is_root | (parents != nodes - 1), is_root | (ends != ends[parents])]
        # Either side has one keyroot for each leaf.
        keys = np.array([np.flatnonzero(is_key[side][orders[side]]) for side in (0, 1)])
        self.labels = Labels([forest.labels[node] for node in orders.ravel().tolist()])
        self.bags = [Bags(self.starts, self.labels)]  # the first side's labels
        self.work = np.array(
            [np.bincount(owners, sizes * key, len(self.cells)) for key in is_key], np.float64
        )
        key_starts = np.searchsorted(keys[0], self.starts)
        self._shape = (sizes[orders].astype(np.uint32), key_starts, keys - first[keys], self.work)

    def arrays(self, other: "_Decomposed") -> tuple[np.ndarray, ...]:
        return self.starts, self.labels.like(other.labels).reshape(2, -1), *self._shape


class TreeEdit(StructureEdit):
    """The fewest nodes to insert, delete or rename to turn one ordered tree into the other. A metric.

    Exact, by the method of Zhang and Shasha (1989), from the left or the right as is cheaper for each pair.
    A gap is a tree without nodes.

    >>> TreeEdit()("(S (NP she) (VP sings))", "(S (NP he) sings)")
    2.0
    """

    _structure = Kind.TREE

    @property
    def is_metric(self) -> bool:
        return True

    def _pack_columns(self, table: Table) -> Packed:
        return Chosen(_Decomposed(Forest(table)))

    def _pairs(self, ours: Any, rows: np.ndarray, theirs: Any, columns: np.ndarray) -> np.ndarray:
        n, m = ours.starts[rows + 1] - ours.starts[rows], theirs.starts[columns + 1] - theirs.starts[columns]
        steps = np.minimum(*(ours.work[side][rows] * theirs.work[side][columns] for side in (0, 1)))
        too_large = (n * m > MOST_NODE_PAIRS) | (steps > MOST_STEPS)
        for pair in np.flatnonzero(too_large):
            a, b = ours.cells[rows[pair]], theirs.cells[columns[pair]]
            if a != b:
                raise NearkinError(
                    f"{self!r} cannot compare {quoted(a, 20)} ({len(a):,} nodes) with {quoted(b, 20)} "
                    f"({len(b):,}): it takes {n[pair] * m[pair]:,} pairs of nodes and {steps[pair]:.2g} "
                    f"steps, and the limits are {MOST_NODE_PAIRS:,} and {MOST_STEPS:.0e}; "
                    "cut the trees into smaller ones"
                )
        room = ((n + 1) * (m + 1)).max(where=~too_large, initial=0)
        between, forests = np.empty(room, np.int32), np.empty(room, np.int32)
        out, progress = np.empty(len(rows)), np.zeros(3, np.int64)
        pairs = (ours.arrays(theirs), rows, theirs.arrays(theirs), columns)
        while progress[0] < len(out):
            checkpoint()
            edit_distances(*pairs, between, forests, progress, STEPS_PER_CALL, out)
        return out
