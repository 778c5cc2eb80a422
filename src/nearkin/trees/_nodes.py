"""A fitted tree's nodes in the user's terms, and its rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.data import Schema
from nearkin.trees._conditions import ABOVE, AMONG, AT_MOST, MISSING, PRESENT, Condition, Rule, merged
from nearkin.trees._fitted import FittedTree


@dataclass(frozen=True)
class TreeNode:
    """`condition` leads here from the parent; the root has neither.

    `counts` is the weight of each class, and `error` the weight of the wrong ones. In a regression tree
    `counts` is None and `error` is the RMSE. `leaves` counts the leaves under the node, or 1 for a leaf.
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
        threshold, gap_branch, routes = (
            float(tree.threshold[node]),
            tree.gap_branch[node],
            tree.routes_of(node),
        )
        gaps: list[dict[str, Any]] = [
            {"gap_passes": bool(branch == gap_branch), "quiet_gap": not tree.saw_gap[node]}
            for branch in range(tree.branches[node])
        ]
        if np.isfinite(threshold):
            return [test(operator, threshold, **gap) for operator, gap in zip((AT_MOST, ABOVE), gaps)]
        members: list[set[int]] = [set() for _ in gaps]
        for _, code, branch in routes.tolist():
            members[branch].add(code)
        if len(members) == 2 and not all(members):
            return [test(MISSING if gap["gap_passes"] else PRESENT) for gap in gaps]
        seen = frozenset(routes[:, 1].tolist())
        return [
            test(
                AMONG,
                0.0,
                frozenset(codes),
                seen - codes if branch == tree.other_branch[node] else None,
                **gap,
            )
            if codes
            else test(MISSING)
            for branch, (codes, gap) in enumerate(zip(members, gaps))
        ]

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
        view = self._without_idle_splits()
        paths: list[dict[int, tuple[Condition, ...]]] = []
        alike: dict[tuple[int | None, str], list[tuple[TreeNode, dict[int, tuple[Condition, ...]]]]] = {}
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

    def _without_idle_splits(self) -> "TreeView":
        structure, decisions = self.tree.structure, self.tree.decisions
        differs = (decisions != decisions[structure.parent]).any(axis=1)
        is_end = structure.subtree_sums(differs) == differs
        kept = structure.stops(is_end) == np.arange(len(structure))
        return replace(self, tree=self.tree.cut(is_end), predictions=self.predictions[kept])


def _extended(
    path: dict[int, tuple[Condition, ...]], condition: Condition | None
) -> dict[int, tuple[Condition, ...]]:
    if condition is None:
        return path
    earlier = path.get(condition.position)
    return path | {condition.position: merged([*earlier, condition]) if earlier else (condition,)}


def _either(tests: Sequence[Condition]) -> Condition:
    """Some branches of one split on categories, as one."""
    codes = frozenset().union(*(test.codes for test in tests))
    rejected = next((test.rejected - codes for test in tests if test.rejected is not None), None)
    return replace(tests[0], codes=codes, rejected=rejected, gap_passes=any(t.gap_passes for t in tests))


def _rule(leaves: Sequence[TreeNode], path: dict[int, tuple[Condition, ...]]) -> Rule:
    first, weight = leaves[0], sum(leaf.weight for leaf in leaves)
    last_test = _either([n.condition for n in leaves if n.condition]) if len(leaves) > 1 else first.condition
    conditions = tuple(test for tests in _extended(path, last_test).values() for test in tests)
    if first.counts is None:
        rmse = (sum(leaf.error**2 * leaf.weight for leaf in leaves) / weight) ** 0.5
        return Rule(conditions, first.prediction, weight, rmse=rmse)
    return Rule(conditions, first.prediction, weight, 1 - sum(leaf.error for leaf in leaves) / weight)
