"""A fitted tree's nodes in the user's terms, and its rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.data import Schema
from nearkin.trees._conditions import (
    ABOVE,
    AMONG,
    AT_MOST,
    MISSING,
    PRESENT,
    Condition,
    Rule,
    merge_conditions,
)
from nearkin.trees._fitted import FittedTree

# The conditions on the way to a node, by column.
_Path = dict[int, tuple[Condition, ...]]


@dataclass(frozen=True)
class TreeNode:
    """One node of a fitted tree, in the user's own columns and classes.

    `condition` leads here from the parent; the root has neither. `counts` is the weight of each class, and
    `error` the weight of the wrong ones. In a regression tree `counts` is None and `error` is the RMSE.
    `leaves` counts the leaves under the node, or is 1 for a leaf.
    """

    number: int
    parent: int | None
    depth: int
    condition: Condition | None
    prediction: Any
    weight: float
    counts: np.ndarray | None
    error: float
    leaves: int

    @property
    def is_leaf(self) -> bool:
        return self.leaves == 1


@dataclass(frozen=True)
class TreeView:
    """`predictions` holds what each node predicts, as the user's classes or numbers."""

    tree: FittedTree
    schema: Schema
    positions: np.ndarray
    predictions: np.ndarray

    def conditions(self, node: int) -> list[Condition]:
        """For each branch of a split, the test that its rows pass and no others do."""
        tree = self.tree.structure
        test = partial(Condition, self.schema, int(self.positions[tree.column[node]]))
        threshold, routes, branches = float(tree.threshold[node]), tree.routes_of(node), tree.branches[node]
        takes_missing = (np.arange(branches) == tree.missing_branch[node]).tolist()
        quiet = not tree.saw_missing[node]
        if np.isfinite(threshold):
            return [
                test(operator, threshold, gap_passes=passes, quiet_gap=quiet)
                for operator, passes in zip((AT_MOST, ABOVE), takes_missing)
            ]
        members: list[set[int]] = [set() for _ in range(branches)]
        for _, code, branch in routes.tolist():
            members[branch].add(code)
        if branches == 2 and not all(members):
            return [test(MISSING if passes else PRESENT) for passes in takes_missing]
        seen, tests = frozenset(routes[:, 1].tolist()), []
        for branch, (codes, passes) in enumerate(zip(members, takes_missing)):
            rejected = seen - codes if branch == tree.other_branch[node] else None
            tests.append(
                test(AMONG, 0.0, frozenset(codes), rejected, passes, quiet) if codes else test(MISSING)
            )
        return tests

    def walk(self, max_depth: int | None = None) -> Iterator[TreeNode]:
        """The nodes, depth first."""
        tree, structure = self.tree, self.tree.structure
        leaves = structure.subtree_sums(structure.is_leaf)
        errors = tree.error if tree.sizes else np.sqrt(tree.error / tree.weight)
        waiting: list[tuple[int, int | None, Condition | None]] = [(0, None, None)]
        while waiting:
            node, parent, condition = waiting.pop()
            depth, counts = int(structure.depth[node]), tree.value[node] if tree.sizes else None
            [prediction] = self.predictions[node : node + 1].tolist()
            weight, error = float(tree.weight[node]), float(errors[node])
            yield TreeNode(
                node, parent, depth, condition, prediction, weight, counts, error, int(leaves[node])
            )
            if not structure.is_leaf[node] and depth != max_depth:
                branches = zip(structure.children(node), self.conditions(node))
                waiting += reversed([(child, node, test) for child, test in branches])

    def rules(self) -> list[Rule]:
        """Rules that do not overlap, and predict as the tree does. See `to_rules`."""
        view = self._without_redundant_splits()
        paths: list[_Path] = []
        alike: dict[tuple[int | None, str], list[tuple[TreeNode, _Path]]] = {}
        for node in view.walk():
            del paths[node.depth :]
            before = paths[-1] if paths else {}
            if not node.is_leaf:
                paths.append(_extended(before, node.condition))
                continue
            is_set = node.condition is not None and node.condition.operator == AMONG
            key = (node.parent, repr(node.prediction)) if is_set else (node.number, "")
            alike.setdefault(key, []).append((node, before))
        return [_rule([node for node, _ in group], group[0][1]) for group in alike.values()]

    def _without_redundant_splits(self) -> "TreeView":
        structure, decisions = self.tree.structure, self.tree.decisions
        differs = (decisions != decisions[structure.parent]).any(axis=1)
        is_end = structure.subtree_sums(differs) == differs
        kept = structure.stops(is_end) == np.arange(len(structure))
        return replace(self, tree=self.tree.cut(is_end), predictions=self.predictions[kept])


def _extended(path: _Path, condition: Condition | None) -> _Path:
    if condition is None:
        return path
    earlier = path.get(condition.position)
    return path | {condition.position: merge_conditions([*earlier, condition]) if earlier else (condition,)}


def _either(tests: Sequence[Condition]) -> Condition:
    """Some branches of one split on categories, as one."""
    codes = frozenset().union(*(test.codes for test in tests))
    rejected = next((test.rejected - codes for test in tests if test.rejected is not None), None)
    return replace(tests[0], codes=codes, rejected=rejected, gap_passes=any(t.gap_passes for t in tests))


def _rule(leaves: Sequence[TreeNode], path: _Path) -> Rule:
    first, weight = leaves[0], sum(leaf.weight for leaf in leaves)
    last_test = _either([n.condition for n in leaves if n.condition]) if len(leaves) > 1 else first.condition
    conditions = tuple(test for tests in _extended(path, last_test).values() for test in tests)
    if first.counts is None:
        rmse = (sum(leaf.error**2 * leaf.weight for leaf in leaves) / weight) ** 0.5
        return Rule(conditions, first.prediction, weight, rmse=rmse)
    return Rule(conditions, first.prediction, weight, 1 - sum(leaf.error for leaf in leaves) / weight)
