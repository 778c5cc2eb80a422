"""Trees of any learner, in one form."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.symbolic._expression import Expression, constant


@dataclass(frozen=True, eq=False)
class BinaryTrees:
    """A row goes right if its feature is above a split's threshold, which may be +infinity.

    A root or child is the number of a split, or `~leaf`. Each tree adds its leaf's value to its own output.
    """

    roots: np.ndarray
    outputs: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    gap_goes_right: np.ndarray
    # (splits, 2)
    children: np.ndarray
    values: np.ndarray


def add_trees(features: Expression, trees: BinaryTrees, base: np.ndarray) -> Expression:
    """`base` has the start of each output. Trees that are a single leaf are added to it."""
    is_leaf = trees.roots < 0
    base = base + np.bincount(trees.outputs[is_leaf], trees.values[~trees.roots[is_leaf]], len(base))
    if is_leaf.all():
        return constant(base)
    trees = replace(trees, roots=trees.roots[~is_leaf], outputs=trees.outputs[~is_leaf])
    sums = Expression("trees", [features], len(base), trees)
    return sums + base if base.any() else sums
