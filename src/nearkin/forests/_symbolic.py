"""A forest as an expression."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from nearkin.forests._ensemble import THRESHOLD, Ensemble, missing_branches
from nearkin.forests._grow_loops import COLUMN, JUMP
from nearkin.symbolic import GAP_KEY, BinaryTrees, Expression, add_trees, join, lookup


def mean_values(forest: Ensemble, cells: Expression, has_classes: bool) -> Expression:
    """Class shares are added tree by tree, as in a prediction, so that rounding breaks ties alike."""
    features, trees = _binary_trees(forest, cells)
    if not has_classes:
        return add_trees(features, trees, np.zeros(1)) / len(forest)
    shares = [tree.values[tree.links[:, COLUMN] < 0] for tree in forest]
    places = np.concatenate([np.arange(float(len(each))) for each in shares])
    trees = replace(trees, outputs=np.arange(len(forest)), values=places)
    leaves = add_trees(features, trees, np.zeros(len(forest)))
    return reduce(add, map(lookup, leaves.columns, shares)) / len(forest)


def _binary_trees(forest: Ensemble, cells: Expression) -> tuple[Expression, BinaryTrees]:
    """A column of categories gives a feature for each tree: its key there."""
    links, slots, count = forest.links, forest.slots, len(forest)
    keys, first_key = list[Expression](), np.zeros(cells.width, np.int64)
    for column, start, size in zip(slots.columns, slots.starts[slots.columns], slots.sizes[slots.columns]):
        first_key[column] = cells.width + count * len(keys)
        order = [start + size - 1, *range(start, start + size - 1), 0]
        keys.append(lookup(cells[int(column)], forest.keys[:, order].T, np.arange(GAP_KEY, size - 1)))
    is_split = links[:, COLUMN] >= 0
    splits, numbers = (
        np.flatnonzero(is_split),
        np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum()),
    )
    column, rights = links[splits, COLUMN], splits + links[splits, JUMP]
    tree = np.searchsorted(forest.roots, splits, side="right") - 1
    return join([cells, *keys]), BinaryTrees(
        numbers[forest.roots],
        np.zeros(count, np.int64),
        np.where(first_key[column] > 0, first_key[column] + tree, column),
        forest.numbers[splits, THRESHOLD],
        missing_branches(forest, splits, rights) > 0,
        numbers[np.column_stack([splits + 1, rights])],
        forest.values[~is_split, 0],
    )
