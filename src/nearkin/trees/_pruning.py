"""Make a grown tree smaller."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from nearkin._runtime import checkpoint
from nearkin.data import Table
from nearkin.trees._conditions import column_values
from nearkin.trees._fitted import FittedTree, TrainingSet
from nearkin.trees._prune_loops import find_parents, prune_pessimistically, reduce_error, weakest_links
from nearkin.trees._structure import TreeStructure, sorted_routes, table_arrays
from nearkin.trees._walk_loops import RoutingArrays

_ROWS_PER_CALL = 1_000_000
# An alpha copied from a pruning path, scikit-learn's too, must reach its step in spite of rounding.
_ALPHA_TOLERANCE = 1e-9


class WeakestLinks:
    """The nested trees that minimise `impurity + alpha * leaves`, for all alphas at once."""

    def __init__(self, tree: FittedTree) -> None:
        self._tree, structure = tree, tree.structure
        self._saved, self._added = tree.saved_impurity.copy(), np.maximum(structure.branches - 1, 0)
        self._alpha, heaps = np.empty(len(structure)), np.full((3, len(structure)), -1)
        weakest_links(structure.parent, self._saved, self._added, self._alpha, heaps)

    def ends(self, alpha: float) -> np.ndarray:
        """The nodes that do not split at this alpha. Zero prunes nothing."""
        return self._alpha <= alpha * (1 + _ALPHA_TOLERANCE) if alpha else self._tree.structure.is_leaf

    def path(self) -> tuple[np.ndarray, np.ndarray]:
        """The alpha of each step, from 0, and the impurity of the leaves after it."""
        tree, steps = self._tree, np.flatnonzero(self._added)
        steps = steps[np.argsort(self._alpha[steps], kind="stable")]
        full = (tree.impurity * tree.weight)[tree.structure.is_leaf].sum() / tree.weight[0]
        return np.append(0.0, self._alpha[steps]), np.cumsum(np.append(full, self._saved[steps]))


def reduced_error(tree: FittedTree, data: TrainingSet, power: int) -> FittedTree:
    """The smallest subtree among those that lose least on these rows."""
    is_leaf = tree.structure.is_leaf.copy()
    reduce_error(tree.structure.parent, is_leaf, tree.losses(data, power), np.zeros(len(is_leaf)))
    return tree.cut(is_leaf)


def pessimistic(tree: TreeStructure, data: TrainingSet, confidence: float) -> RoutingArrays:
    """C4.5's pruning, on the rows that the tree was grown from. The nodes keep their numbers."""
    rows, nodes, [classes] = len(data.weights), len(tree), data.sizes
    routing = tree.routing._replace(column=tree.column.copy(), children=tree.routing.children.copy())
    stack = np.zeros((nodes + 1, 4), np.int64)
    stack[0] = nodes - 1, 0, rows, 0
    state = (
        stack,
        np.arange(rows),
        np.empty((2, rows), np.int64),
        np.empty(nodes, np.int64),
        *np.empty((2, nodes, classes)),
        *np.empty((2, nodes)),
        np.zeros(nodes, bool),
    )
    cells, labels = table_arrays(data.table), data.targets[:, 0].astype(np.int64)
    top, z = 1, -float(ndtri(confidence))
    while top:
        checkpoint()
        top = prune_pessimistically(
            routing, cells, labels, data.weights, float(confidence), z, state, top, _ROWS_PER_CALL
        )
    return routing


def rerouted(tree: TreeStructure, routing: RoutingArrays) -> TreeStructure:
    """The nodes that a pruned `routing` still reaches."""
    parent = np.full(len(tree), -2)
    find_parents(routing, parent)
    return replace(tree, parent=parent, column=routing.column).only(parent > -2)


def with_seen_values(tree: TreeStructure, table: Table) -> TreeStructure:
    """The same routing, but recording the categories and missing values that reach a split only now.

    Pruning can send rows to a split that was not grown on them, and the printed conditions must cover those.
    """
    is_open = np.isnan(tree.threshold)
    if table.is_sparse:
        has_missing = np.isin(np.arange(len(table.flat)), table.values.indices[np.isnan(table.values.data)])
    else:
        has_missing = np.isnan(table.values).any(axis=0)
    nodes = np.flatnonzero(~tree.is_leaf & (is_open | has_missing[tree.column]))
    if len(nodes) == 0:
        return tree
    rows, saw_missing, routes = tree.rows_of_nodes(tree.apply(table)), tree.saw_missing.copy(), [tree.routes]
    for node in nodes.tolist():
        values = np.unique(column_values(table, table.flat[tree.column[node]])[rows[node]])
        saw_missing[node] = np.isnan(values[-1])
        if is_open[node]:
            new = np.setdiff1d(values[~np.isnan(values)].astype(np.int64), tree.routes_of(node)[:, 1], True)
            routes.append(np.column_stack(np.broadcast_arrays(node, new, tree.other_branch[node])))
    return replace(tree, saw_missing=saw_missing, routes=sorted_routes(np.concatenate(routes)))


def held_out(data: TrainingSet, fraction: float, random: np.random.RandomState) -> np.ndarray:
    """A share of the rows, spread evenly over the targets. At least one row is left."""
    count = len(data.weights)
    order = np.lexsort((random.permutation(count), data.targets[:, 0]))
    is_held = np.empty(count, bool)
    is_held[order] = np.diff(np.floor(np.arange(count + 1) * fraction + random.uniform())) > 0
    is_held[order[0]] &= not is_held.all()
    return is_held
