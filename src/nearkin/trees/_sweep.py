"""Tune a tree: grow it once, and cut it back in many ways."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from nearkin.data import Data, Params, encode_table, group_candidates
from nearkin.trees._fitted import FittedTree, TrainingSet, with_statistics
from nearkin.trees._pruning import WeakestLinks
from nearkin.trees._structure import TreeStructure

if TYPE_CHECKING:
    from nearkin.trees._base import DecisionTree, UnprunedTree

# As shares of the root's impurity.
_GRID_ALPHAS = (
    *(0.2, 0.1, 0.05, 0.03, 0.02, 0.014, 0.01, 0.007, 0.005),
    *(0.003, 0.002, 1e-3, 5e-4, 2e-4, 1e-4, 3e-5, 0),
)


def grid_alphas(data: TrainingSet, criterion: str) -> list[float]:
    """The values of `ccp_alpha` that are worth trying, largest first."""
    root = with_statistics(TreeStructure.single_leaf(), np.zeros(len(data.table), np.int64), data, criterion)
    return list(dict.fromkeys(float(f"{share * root.impurity[0]:.2g}") for share in _GRID_ALPHAS))


def sweep_cut_backs(
    learner: "DecisionTree",
    candidates: Sequence[Params],
    train: Data,
    y: np.ndarray,
    weights: np.ndarray | None,
    test: Data,
    method: str,
) -> list[np.ndarray]:
    answers: dict[int, np.ndarray] = {}
    # With a limit on leaves, those that a lower depth saves are spent elsewhere.
    limits_leaves = any(c.get("max_leaf_nodes", learner.max_leaf_nodes) is not None for c in candidates)
    cheap = ("ccp_alpha", "confidence", *([] if limits_leaves else ["max_depth"]))
    for shared, members in group_candidates(candidates, cheap):
        model = learner.with_params(shared)
        variants = {member: model.shallow_copy(candidates[member]) for member in members}
        for variant in variants.values():
            variant._check_params()
        depths = [variant.max_depth or 0 for variant in variants.values()]
        grower = variants[members[0]].shallow_copy({"max_depth": max(depths) if all(depths) else None})
        data, classes = grower._checked_rows(train, y, weights)
        grown = grower._grow(data)
        table = encode_table(test, grown.data.table.schema, grown.data.table.flat, type(learner).__name__)
        for tree, own in _by_pruned_tree(variants, grown).items():
            leaves, links = tree.structure.apply(table), None
            for member in own:
                nodes = leaves
                if alpha := variants[member].ccp_alpha:
                    links = links or WeakestLinks(tree)
                    nodes = tree.structure.stops(links.ends(alpha))[leaves]
                answers[member] = model._predictions_at(tree, classes, nodes, method)
    return [answers[index] for index in range(len(candidates))]


def _by_pruned_tree(
    variants: Mapping[int, "DecisionTree"], grown: "UnprunedTree"
) -> dict[FittedTree, list[int]]:
    """The variants, by number, that come to each tree before `ccp_alpha` cuts it."""
    trees: dict[tuple[int | None, float | None], FittedTree] = {}
    members: dict[FittedTree, list[int]] = {}
    for member, variant in variants.items():
        if (key := (variant.max_depth, getattr(variant, "confidence", None))) not in trees:
            trees[key] = variant._pruned(grown)
        members.setdefault(trees[key], []).append(member)
    return members
