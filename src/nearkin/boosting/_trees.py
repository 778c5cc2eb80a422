"""A list of fitted trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from nearkin._runtime import WORD, checkpoint
from nearkin.boosting._grow_loops import FEATURE, LOW, PARENT, ROWS, SPAN
from nearkin.boosting._predict_loops import add_trees
from nearkin.data import Saved
from nearkin.trees import shapley_values

MAX_LEAVES = 4096
_ROWS_IN_BLOCK = 8 * WORD
_TESTS_PER_CALL = 1 << 30


@dataclass(frozen=True, eq=False)
class Trees:
    """Tree t has the leaves from `starts[t]` on, and adds to output t modulo the number of outputs.

    All rows start in a tree's leaf 0. Each later leaf takes, from an earlier one, the rows whose bin of a
    feature is outside a range. Its row of `splits` says which, and how many training rows it ended with.
    """

    starts: Annotated[np.ndarray, Saved(dtype=np.int64, increasing=True)]
    splits: Annotated[np.ndarray, Saved(dtype=np.int32, shape=("leaves", 5), low=0)]
    values: Annotated[np.ndarray, Saved(shape=("leaves",), finite=True)]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def is_split(self) -> np.ndarray:
        """Which leaves are not the first of their tree."""
        is_split = np.ones(len(self.values), bool)
        is_split[self.starts[:-1]] = False
        return is_split

    @staticmethod
    def joined(parts: Sequence["Trees"]) -> "Trees":
        sizes, splits, values = map(np.concatenate, zip(*((p.sizes, p.splits, p.values) for p in parts)))
        return Trees(np.append(0, np.cumsum(sizes)), splits, values)

    def leaves_of(self, trees: np.ndarray) -> np.ndarray:
        sizes = self.sizes[trees]
        return np.repeat(self.starts[trees] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())

    def take(self, trees: np.ndarray) -> "Trees":
        leaves = self.leaves_of(trees)
        return Trees(np.append(0, np.cumsum(self.sizes[trees])), self.splits[leaves], self.values[leaves])

    def renumbered(self, is_kept: np.ndarray) -> "Trees":
        """For features of which only these are kept."""
        splits, is_split = self.splits.copy(), self.is_split
        splits[is_split, FEATURE] = (np.cumsum(is_kept) - 1)[splits[is_split, FEATURE]]
        return replace(self, splits=splits)

    def children(self) -> np.ndarray:
        """For each leaf's split, the split that comes next for the rows that stay and for those that move.

        Where none comes, it has `~leaf` of the leaf that they end in. A tree's first leaf has no split of its
        own, and has the tree's root in both places.
        """
        new = np.flatnonzero(self.is_split)
        source = np.repeat(self.starts[:-1], self.sizes)[new] + self.splits[new, PARENT]
        order = np.argsort(source, kind="stable")
        new, source = new[order], source[order]
        is_first = np.diff(source, prepend=-1) > 0
        children = np.repeat(~np.arange(len(self.values))[:, None], 2, axis=1)
        children[source[is_first]] = new[is_first, None]
        children[new, 0] = np.where(np.roll(is_first, -1), ~source, np.roll(new, -1))
        return children

    def add_to(self, scores: np.ndarray, bins: np.ndarray, start: int, stop: int) -> None:
        """Add the trees from `start`, the first of a round, to `stop` to scores of (outputs, rows)."""
        leaves, work = np.empty(_ROWS_IN_BLOCK, np.uint16), bins.shape[1] * len(self.values)
        step = (_TESTS_PER_CALL * len(self) // (work + 1) // len(scores) + 1) * len(scores)
        for first in range(start, stop, step):
            checkpoint()
            add_trees(
                bins,
                self.starts[first : min(first + step, stop) + 1],
                self.splits,
                self.values,
                leaves,
                scores,
            )

    def shapley_values(
        self, bins: np.ndarray, columns: np.ndarray, n_columns: int
    ) -> tuple[float, np.ndarray]:
        """The mean score of the training rows, and each column's part for a row that has these bins."""
        sizes, leaves = self.sizes, np.arange(len(self.values))
        tree = np.repeat(np.arange(len(self)), sizes)
        # Leaf j's split makes the nodes 2j - 1, for the rows that stay, and 2j of its tree.
        right = 2 * leaves - tree
        node_of, source = right.copy(), self.starts[tree] + self.splits[:, PARENT]
        count = 2 * len(leaves) - len(self)
        parents, rows, values = np.full(count, -1), np.zeros(count), np.zeros(count)
        places = [self.starts[:-1][sizes > place] + place for place in range(1, sizes.max(initial=0))]
        for new in places:
            parents[right[new] - 1] = parents[right[new]] = node_of[source[new]]
            node_of[source[new]] = right[new] - 1
        rows[node_of], values[node_of] = self.splits[:, ROWS].clip(min=1), self.values
        for new in reversed(places):
            rows[parents[right[new]]] = rows[right[new] - 1] + rows[right[new]]
        splits, right = self.splits[self.is_split], right[self.is_split]
        followed, tested = np.ones(count), np.full((count, 2), -1)
        followed[right - 1] = (bins[splits[:, FEATURE]] - splits[:, LOW]) % 256 <= splits[:, SPAN]
        followed[right] = 1 - followed[right - 1]
        tested[right - 1] = tested[right] = columns[splits[:, FEATURE]]
        return shapley_values(parents, tested, rows / rows[parents], followed, values, n_columns)

    def _after_load(self) -> None:
        starts = self.starts
        if (
            not len(starts)
            or starts[0] != 0
            or starts[-1] != len(self.values)
            or (self.sizes > MAX_LEAVES).any()
        ):
            raise ValueError("the trees do not fit their leaves")
        places = np.arange(len(self.values)) - np.repeat(starts[:-1], self.sizes)
        if (self.splits[:, PARENT] >= places.clip(min=1)).any() or (self.splits[:, [LOW, SPAN]] > 255).any():
            raise ValueError("a split is not of an earlier leaf, or not a range of bins")
