"""An ensemble laid out so that one compiled call takes a row from its cells to its scores."""

import numpy as np

from nearkin.boosting._features import Features
from nearkin.boosting._grow_loops import FEATURE, LOW, SPAN
from nearkin.boosting._predict_loops import FIRST_LEAF, NODE_FIELDS, PAIR_FACTOR, walk_trees
from nearkin.boosting._trees import Trees

MOST_FEATURES = 1 << 16


class RowWalk:
    """A feature has two columns, the start and count of its edges, and the start of its cells' bins or -1.

    The edges are the thresholds of a number, or the keys of the cells of categories.
    """

    def __init__(self, features: Features, trees: Trees, base: np.ndarray) -> None:
        numbers = features.numbers
        edges, cell_bins, places = [numbers.thresholds], [np.empty(0, np.uint8)], []
        start, table = len(numbers.thresholds), 0
        for each in features.categories:
            edges.append((each.keys >> 32) * PAIR_FACTOR + (each.keys & 0xFFFF_FFFF))
            cell_bins.append(each.bins.ravel())
            places += [(start, len(each.keys), table + row * each.bins.shape[1]) for row in range(len(each))]
            start, table = start + len(each.keys), table + each.bins.size
        places += [(first, count, -1) for first, count in zip(numbers.starts, np.diff(numbers.starts))]
        layout = np.column_stack([features.columns, np.array(places, np.int64).reshape(-1, 3)])
        model = layout, np.concatenate(edges), np.concatenate(cell_bins), _nodes(trees), trees.values
        self._model = *model, base, trees.starts
        self._scratch_shape, self._outputs = (4, max(len(features), len(trees), 1)), len(base)

    def scores(self, values: np.ndarray) -> np.ndarray:
        scores = np.empty((len(values), self._outputs))
        walk_trees(values, *self._model, np.empty(self._scratch_shape, np.int32), scores)
        return scores


def _nodes(trees: Trees) -> np.ndarray:
    """A feature, a range of bins and two children for each split, in 16 bits to stay in the cache.

    A child is the number of fields to skip, or `FIRST_LEAF` plus the leaf's place in its tree.
    """
    splits, children = trees.splits * trees.is_split[:, None], trees.children()
    own, firsts = np.arange(len(splits))[:, None], np.repeat(trees.starts[:-1], trees.sizes)[:, None]
    children = np.where(children < 0, FIRST_LEAF + ~children - firsts, NODE_FIELDS * (children - own))
    tests = splits[:, FEATURE], splits[:, LOW] | splits[:, SPAN] << 8
    return np.column_stack([*tests, children]).astype(np.uint16).ravel()
