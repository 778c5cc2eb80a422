"""The trees of a forest, as flat arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from nearkin._runtime import batches, parallel_map
from nearkin.data import Saved, Table
from nearkin.forests._categories import CategorySlots
from nearkin.forests._grow_loops import COLUMN, JUMP, MISSING_BRANCH
from nearkin.forests._walk_loops import ROWS_IN_BLOCK, add_trees
from nearkin.trees import FittedTree, TreeStructure, shapley_values, table_arrays

# The fields of a node's numbers.
THRESHOLD, WEIGHT, IMPURITY = range(3)

# Pairs of a row and a tree: the most between two returns to Python, and the fewest that repay a thread.
_MAX_WALKS, _MIN_WALKS = 2_000_000, 10_000


class Nodes(NamedTuple):
    """One tree, in the form of `Ensemble`."""

    links: np.ndarray
    numbers: np.ndarray
    values: np.ndarray
    keys: np.ndarray

    @classmethod
    def of_tree(cls, tree: FittedTree, keys: np.ndarray) -> "Nodes":
        splits, nodes = tree.structure, np.arange(len(tree.structure))
        jump, is_right = np.zeros(len(nodes), np.int64), splits.parent != nodes - 1
        jump[splits.parent[is_right]] = (nodes - splits.parent)[is_right]
        links = np.column_stack(
            [splits.column, jump, np.where(splits.saw_missing, splits.missing_branch, -1)]
        )
        numbers = np.column_stack([splits.threshold, tree.weight, tree.impurity])
        values = tree.value / tree.weight[:, None] if tree.sizes else tree.value
        return cls(links.astype(np.int32), numbers, values, keys)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Binary trees one after another, each depth first. `_grow_loops.py` names the fields of `links`.

    Values above a node's threshold go right. A category is tested as its key in that tree. A missing number
    goes to the heavier child of a node that saw none. `values` holds class shares, or predicted targets.
    """

    roots: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("trees",), low=0, increasing=True)]
    links: Annotated[np.ndarray, Saved(dtype=np.int32, shape=("nodes", 3), low=-1)]
    numbers: Annotated[np.ndarray, Saved(shape=("nodes", 3), low=-np.inf)]
    values: Annotated[np.ndarray, Saved(shape=("nodes", "values"), low=-1e150, high=1e150)]
    slots: Annotated[CategorySlots, Saved(inline=True)]
    keys: Annotated[np.ndarray, Saved(shape=("trees", None), finite=True)]

    @classmethod
    def of_trees(cls, trees: Sequence[Nodes], slots: CategorySlots) -> "Ensemble":
        links, numbers, values, keys = zip(*trees)
        roots = np.cumsum([0, *map(len, links[:-1])], dtype=np.int64)
        return cls(
            roots,
            np.concatenate(links),
            np.concatenate(numbers),
            np.concatenate(values),
            slots,
            np.array(keys),
        )

    def __len__(self) -> int:
        return len(self.roots)

    def __iter__(self) -> Iterator[Nodes]:
        for keys, (start, stop) in zip(self.keys, pairwise([*self.roots.tolist(), len(self.links)])):
            yield Nodes(self.links[start:stop], self.numbers[start:stop], self.values[start:stop], keys)

    @property
    def leaves(self) -> int:
        return (len(self.links) + len(self)) // 2

    def _cells(self, table: Table) -> tuple[tuple, np.ndarray]:
        """The table's numbers, with zero for each category, and each cell's slot if there are categories."""
        if self.keys.shape[1] == 1:
            return tuple(table_arrays(table)), np.empty(0, np.uint32)
        values, columns = table.dense().copy(), self.slots.columns
        slots = np.zeros(values.shape, np.uint32)
        slots[:, columns], values[:, columns] = self.slots.locate(values), 0
        return tuple(table_arrays(table.with_values(values))), slots.ravel()

    def _add(self, trees: slice, cells: tuple, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Add the trees' values for some rows to `sums`. Returns the rows' leaves in the last tree."""
        nodes, leaves = (self.links, self.numbers, self.values), np.empty(len(rows), np.int64)
        scratch = np.empty(ROWS_IN_BLOCK, np.uint32), np.empty(ROWS_IN_BLOCK, np.int64)
        add_trees(self.roots[trees], self.keys[trees], nodes, *cells, rows, scratch, leaves, sums)
        return leaves

    def staged_means(self, table: Table, counts: Sequence[int], n_jobs: int | None) -> list[np.ndarray]:
        """For each of the ascending `counts`, each row's mean value in the first so many trees."""
        cells, sums, means = self._cells(table), np.zeros((len(table), self.values.shape[1])), []
        for start, stop in pairwise([0, *counts]):

            def add(part: slice, trees: slice = slice(start, stop)) -> None:
                self._add(trees, cells, np.arange(part.start, part.stop, dtype=np.int64), sums)

            parts = batches(
                len(table), _MAX_WALKS // (stop - start), n_jobs, _MIN_WALKS // (stop - start) + 1
            )
            if len(parts) == 1:
                add(parts[0])
            else:
                parallel_map(add, parts, n_jobs)
            means.append(sums / stop)
        return means

    def means_on(self, table: Table, rows_of_trees: Iterable[np.ndarray]) -> np.ndarray:
        """Each row's mean value in the trees that list it, or NaN if none does."""
        cells, votes = self._cells(table), np.zeros((len(table), 1))
        sums = np.zeros((len(table), self.values.shape[1]))
        for tree, rows in enumerate(rows_of_trees):
            self._add(slice(tree, tree + 1), cells, rows, sums)
            votes[rows] += 1
        return sums / np.where(votes > 0, votes, np.nan)

    def apply(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """The (rows, trees) leaves, numbered within each tree."""
        cells, rows, no_sums = self._cells(table), np.arange(len(table), dtype=np.int64), np.empty((0, 0))
        leaves = parallel_map(
            lambda t: self._add(slice(t, t + 1), cells, rows, no_sums), range(len(self)), n_jobs
        )
        return np.column_stack(leaves) - self.roots

    def importances(self) -> np.ndarray:
        """The mean over the trees of each column's share of the impurity that the splits remove."""
        shares = np.zeros(len(self.slots.sizes))
        for links, numbers, *_ in self:
            splits, risk = np.flatnonzero(links[:, COLUMN] >= 0), numbers[:, WEIGHT] * numbers[:, IMPURITY]
            saved = np.maximum(risk[splits] - risk[splits + 1] - risk[splits + links[splits, JUMP]], 0)
            shares += np.bincount(links[splits, COLUMN], saved / (saved.sum() or 1), len(shares))
        return shares / (shares.sum() or 1)

    def shapley_values(self, row: Table, output: int) -> tuple[float, np.ndarray]:
        """The base and the columns' parts of one row's mean value."""
        cells, base, parts = row.dense()[0].copy(), 0.0, np.zeros(len(self.slots.sizes))
        categories, slots = self.slots.columns, self.slots.locate(row.dense())[0]
        for tree in self:
            cells[categories] = tree.keys[slots]
            splits, rights, parents = _family(tree.links)
            column, weight = tree.links[:, COLUMN], tree.numbers[:, WEIGHT]
            tested, followed = cells[column[splits]], np.ones(len(parents))
            missing_branch = missing_branches(tree, splits, rights)
            followed[rights] = np.where(
                np.isnan(tested), missing_branch, tested > tree.numbers[splits, THRESHOLD]
            )
            followed[splits + 1] = 1 - followed[rights]
            columns = np.column_stack([column[parents], np.full(len(parents), -1)])
            values = tree.values[:, output] * (column < 0) / len(self)
            own = shapley_values(parents, columns, weight / weight[parents], followed, values, len(parts))
            base, parts = base + own[0], parts + own[1]
        return base, parts

    def fitted_trees(self, sizes: tuple[int, ...]) -> Iterator[FittedTree]:
        """Each tree in the form of a single decision tree, whose outputs have so many classes."""
        for tree in self:
            splits, rights, parents = _family(tree.links)
            column, (threshold, weight, impurity) = (
                tree.links[:, COLUMN].astype(np.int64),
                tree.numbers.T.copy(),
            )
            missing, other = np.zeros((2, len(parents)), np.int64)
            missing[splits] = other[splits] = missing_branches(tree, splits, rights)
            saw_missing, routes = tree.links[:, MISSING_BRANCH] >= 0, [np.empty((0, 3), np.int64)]
            starts = self.slots.starts
            for node in splits[self.slots.sizes[column[splits]] > 0]:
                keys = tree.keys[starts[column[node]] :][: self.slots.sizes[column[node]]]
                branches, codes = keys > threshold[node], np.flatnonzero(keys[:-1])
                routes.append(np.column_stack([np.full(len(codes), node), codes, branches[codes]]))
                missing[node], other[node], saw_missing[node] = (
                    branches[-1],
                    threshold[node] < 0,
                    keys[-1] != 0,
                )
                threshold[node] = np.nan
            structure = TreeStructure(
                parents, column, threshold, missing, other, saw_missing, np.concatenate(routes)
            )
            value, error = tree.values, weight * impurity
            if sizes:
                parts = np.split(value, np.cumsum(sizes[:-1], dtype=int), axis=1)
                value, error = (
                    value * weight[:, None],
                    weight * (1 - np.mean([p.max(axis=1) for p in parts], axis=0)),
                )
            yield FittedTree(structure, sizes, weight, value, impurity, np.maximum(error, 0))

    def _after_load(self) -> None:
        """Refuse trees that compiled code could not walk."""
        (column, jump, missing), count = self.links.T, len(self.links)
        splits = np.flatnonzero(column >= 0)
        children = np.concatenate([splits + 1, splits + jump[splits]])
        tree_of = partial(np.searchsorted, self.roots, side="right")
        if not (
            len(self)
            and (jump[splits] > 1).all()
            and np.array_equal(np.sort(np.concatenate([self.roots, children])), np.arange(count))
            and (tree_of(children) == np.tile(tree_of(splits), 2)).all()
        ):
            raise ValueError("the nodes do not form trees")
        statistics = self.numbers[:, WEIGHT:]
        if not (
            column.max() < len(self.slots.sizes)
            and missing.max() <= 1
            and self.keys.shape[1] == len(self.slots)
            and not self.keys[:, 0].any()
            and ((statistics >= 0) & (statistics < 1e250)).all()
            and statistics[:, 0].all()
            and np.allclose(statistics[children, 0].reshape(2, -1).sum(axis=0), statistics[splits, 0], atol=0)
        ):
            raise ValueError("a split does not fit its column or its children")


def _family(links: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tree's splits, their right children, and each node's parent."""
    splits, parents = np.flatnonzero(links[:, COLUMN] >= 0), np.full(len(links), -1, np.int64)
    rights = splits + links[splits, JUMP]
    parents[splits + 1] = parents[rights] = splits
    return splits, rights, parents


def missing_branches(tree: Nodes | Ensemble, splits: np.ndarray, rights: np.ndarray) -> np.ndarray:
    seen, weight = tree.links[splits, MISSING_BRANCH], tree.numbers[:, WEIGHT]
    return np.where(seen >= 0, seen, 2 * weight[rights] >= weight[splits])
