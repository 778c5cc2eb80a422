"""The splits of a tree, as flat arrays."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy import sparse

from nearkin._runtime import batches, cached_property, parallel_map
from nearkin.data import Saved, SparseMatrix, Table, writable_floats
from nearkin.trees._walk_loops import (
    RoutingArrays,
    TableArrays,
    add_upwards,
    find_depths,
    find_leaves,
    find_stops,
    list_paths,
)

_STEPS_IN_BATCH = 20_000_000
_MIN_ROWS_FOR_THREAD = 10_000
_NODE_FIELDS = ("column", "threshold", "missing_branch", "other_branch", "saw_missing")
_Integers = Annotated[np.ndarray, Saved(dtype=np.int64, shape=("nodes",))]


@dataclass(frozen=True, eq=False)
class TreeStructure:
    """Nodes in depth-first order, so a node's children ascend in the order of its branches.

    `column` counts the columns that the model reads, and is -1 in a leaf. Values above `threshold` take
    branch 1. A split on categories has NaN there, and a route (node, category, branch) for each category that
    it saw; others take `other_branch`. Missing values take `missing_branch`.
    """

    parent: _Integers
    column: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("nodes",), low=-1, below="columns")]
    threshold: Annotated[np.ndarray, Saved(shape=("nodes",))]
    missing_branch: Annotated[np.ndarray, Saved("gap_branch", dtype=np.int64, shape=("nodes",))]
    other_branch: _Integers
    saw_missing: Annotated[np.ndarray, Saved("saw_gap", dtype=np.bool_, shape=("nodes",))]
    routes: Annotated[np.ndarray, Saved(dtype=np.int64, shape=(None, 3), low=0)]

    @classmethod
    def single_leaf(cls) -> "TreeStructure":
        none, zero = np.array([-1]), np.array([0])
        return cls(none, none, np.zeros(1), zero, zero, np.zeros(1, bool), np.empty((0, 3), np.int64))

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.column < 0

    @cached_property
    def branches(self) -> np.ndarray:
        return np.bincount(self.parent[1:], minlength=len(self))

    @cached_property
    def depth(self) -> np.ndarray:
        depth = np.empty(len(self), np.int64)
        find_depths(self.parent, depth)
        return depth

    @cached_property
    def routing(self) -> RoutingArrays:
        children, starts = np.zeros(len(self.parent), np.int64), np.zeros((2, len(self.parent) + 1), np.int64)
        children[:-1], starts[0, 1:] = self.parent[1:].argsort(kind="stable") + 1, self.branches.cumsum()
        nodes, codes, branches = self.routes.T.copy()
        if len(nodes):
            starts[1, 1:] = np.bincount(nodes, minlength=len(self)).cumsum()
        return RoutingArrays(
            self.column,
            self.threshold,
            self.missing_branch,
            self.other_branch,
            starts[0],
            children,
            starts[1],
            codes,
            branches,
        )

    def children(self, node: int) -> list[int]:
        return self.routing.children[slice(*self.routing.child_start[node : node + 2])].tolist()

    def routes_of(self, node: int) -> np.ndarray:
        return self.routes[slice(*self.routing.route_start[node : node + 2])]

    def apply(self, table: Table, n_jobs: int | None = 1) -> np.ndarray:
        """Each row's leaf."""
        routing, cells, leaves = self.routing, table_arrays(table), np.empty(len(table), np.int64)
        # The number of nodes bounds the depth, and is known without a walk.
        steps = len(self) if len(leaves) * len(self) < _MIN_ROWS_FOR_THREAD else int(self.depth.max()) + 1
        parts = batches(len(leaves), _STEPS_IN_BATCH // steps, n_jobs, _MIN_ROWS_FOR_THREAD)
        if len(parts) == 1:
            find_leaves(routing, cells, 0, leaves)
        else:
            parallel_map(lambda part: find_leaves(routing, cells, part.start, leaves[part]), parts, n_jobs)
        return leaves

    def paths(self, leaves: np.ndarray) -> SparseMatrix:
        """A CSR matrix with a one for each node on the way to each of the leaves."""
        starts = np.append(0, np.cumsum(self.depth[leaves] + 1))
        nodes = np.empty(starts[-1], np.int64)
        list_paths(self.parent, leaves, starts[1:], nodes)
        return sparse.csr_matrix((np.ones(len(nodes), np.intp), nodes, starts), (len(leaves), len(self)))

    def subtree_sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.array(values, dtype=np.float64)
        add_upwards(self.parent, sums)
        return sums

    def rows_of_nodes(self, leaves: np.ndarray) -> list[np.ndarray]:
        """For each node, the rows whose leaf lies under it."""
        order, nodes = np.argsort(leaves, kind="stable"), np.arange(len(self))
        starts, stops = np.searchsorted(leaves[order], [nodes, nodes + self.subtree_sums(np.ones(len(self)))])
        return [order[start:stop] for start, stop in zip(starts.tolist(), stops.tolist())]

    def stops(self, is_end: np.ndarray) -> np.ndarray:
        """Where each node's rows end up if the tree is cut at the nodes `is_end`."""
        stops = np.empty(len(self), np.int64)
        find_stops(self.parent, is_end, stops)
        return stops

    def cut(self, is_end: np.ndarray) -> tuple["TreeStructure", np.ndarray]:
        """The tree with leaves at `is_end`, and which nodes it keeps."""
        kept = self.stops(is_end) == np.arange(len(self))
        return replace(self, column=np.where(is_end, -1, self.column)).only(kept), kept

    def only(self, kept: np.ndarray) -> "TreeStructure":
        number = kept.cumsum() - 1
        parent = number[self.parent[kept]]
        parent[0] = -1
        routes = self.routes[(kept & ~self.is_leaf)[self.routes[:, 0]]]
        routes[:, 0] = number[routes[:, 0]]
        arrays = {name: getattr(self, name)[kept] for name in _NODE_FIELDS}
        is_leaf = self.is_leaf[kept]
        for name in _NODE_FIELDS[1:]:
            arrays[name][is_leaf] = 0
        return TreeStructure(parent=parent, routes=routes, **arrays)

    def check(self, category_counts: np.ndarray) -> None:
        """Refuse a tree from a file that compiled code could not walk.

        `category_counts` has an item for each column that the model reads: -1 for a number.
        """
        splits, (nodes, codes, branches) = ~self.is_leaf, self.routes.T
        if not (
            len(self)
            and len(category_counts)
            and self.parent[0] == -1
            and _within(self.parent[1:], np.arange(1, len(self)))
            and _within(nodes, len(self))
        ):
            raise ValueError("the nodes do not form a tree")
        categories = np.where(splits, category_counts[self.column], -1)
        if not (
            np.where(categories >= 0, self.branches >= 2, self.branches == 2 * splits).all()
            and np.array_equal(np.isnan(self.threshold), categories >= 0)
            and _within(self.missing_branch[splits], self.branches[splits])
            and _within(self.other_branch[splits], self.branches[splits])
            and _within(codes, categories[nodes])
            and _within(branches, self.branches[nodes])
            and (np.diff(nodes * (codes.max(initial=0) + 1) + codes) > 0).all()
        ):
            raise ValueError("a split does not fit its column or its branches")


def _within(values: np.ndarray, stop: np.ndarray | int) -> bool:
    return bool(((values >= 0) & (values < stop)).all())


def table_arrays(table: Table) -> TableArrays:
    values, none = table.values, np.empty(0, np.int64)
    if not table.is_sparse:
        return TableArrays(writable_floats(values).ravel(), values.shape[1], none, none)
    values = values if values.has_sorted_indices else values.sorted_indices()
    data = writable_floats(values.data)
    return TableArrays(data, 0, values.indptr.astype(np.int64), values.indices.astype(np.int64))


def sorted_routes(routes: np.ndarray) -> np.ndarray:
    return routes[np.lexsort((routes[:, 1], routes[:, 0]))] if len(routes) else routes
