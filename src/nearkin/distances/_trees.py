"""The edit distance between trees."""

import numpy as np

from nearkin._runtime import NearkinError, checkpoint, quoted
from nearkin.data import Kind, Table
from nearkin.distances._bags import Bags
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance
from nearkin.distances._structure_edits import FittedEdit
from nearkin.distances._tree_loops import edit_distances
from nearkin.measures import (
    STEPS_PER_CALL,
    FitOptions,
    LabelCodes,
    Selection,
    StructureMeasure,
    Traits,
    TreeArrays,
)

MOST_NODE_PAIRS = 10**8
MOST_STEPS = 10**11


class _Decomposed:
    """Each tree and its mirror image in postorder, with their keyroots and the work that those make."""

    def __init__(self, arrays: TreeArrays) -> None:
        self.cells, self.starts = arrays.cells, arrays.starts
        owners, parents, sizes = arrays.owners, arrays.parents, arrays.sizes
        nodes, first = np.arange(len(owners)), self.starts[owners]
        places = [nodes + sizes - 1 - arrays.depths, first + self.starts[owners + 1] - 1 - nodes]
        orders = np.empty((2, len(nodes)), np.int64)
        orders[0, places[0]] = orders[1, places[1]] = nodes
        is_root, ends = parents < 0, nodes + sizes
        is_key = [is_root | (parents != nodes - 1), is_root | (ends != ends[parents])]
        # Either side has one keyroot for each leaf.
        keys = np.array([np.flatnonzero(is_key[side][orders[side]]) for side in (0, 1)])
        self.labels = LabelCodes([arrays.labels[node] for node in orders.ravel().tolist()])
        self.bags = [Bags(self.starts, self.labels)]  # the first side's labels
        self.work = np.array(
            [np.bincount(owners, sizes * key, len(self.cells)) for key in is_key], np.float64
        )
        key_starts = np.searchsorted(keys[0], self.starts)
        self._shape = (sizes[orders].astype(np.uint32), key_starts, keys - first[keys], self.work)

    def arrays(self, other: "_Decomposed") -> tuple[np.ndarray, ...]:
        return self.starts, self.labels.like(other.labels).reshape(2, -1), *self._shape


class TreeEdit(StructureMeasure, Distance):
    """The fewest nodes to insert, delete or rename to turn one ordered tree into the other. It is a metric.

    It is exact, by the method of Zhang and Shasha (1989), from the left or the right as is cheaper for each
    pair. A missing value is a tree without nodes.

    Examples
    --------
    >>> TreeEdit()("(S (NP she) (VP sings))", "(S (NP he) sings)")
    2.0
    """

    _structure = Kind.TREE
    _traits = Traits(row_kind=_structure, is_costly=True)
    is_metric = True

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedTreeEdit(self, table)


class _FittedTreeEdit(FittedEdit[_Decomposed]):
    def _pack(self, table: Table) -> Selection[_Decomposed]:
        return Selection(_Decomposed(TreeArrays(table)))

    def _pairs(
        self, ours: _Decomposed, rows: np.ndarray, theirs: _Decomposed, columns: np.ndarray
    ) -> np.ndarray:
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
