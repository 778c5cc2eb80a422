"""A tree with the statistics of its training rows at each node."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.special import xlogy

from nearkin._runtime import cached_property
from nearkin.data import Saved, Table
from nearkin.trees._structure import TreeStructure
from nearkin.trees._walk_loops import add_along_paths, add_losses

_STATISTICS = ("weight", "value", "impurity", "error")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Rows with their weights and their (rows, outputs) targets.

    `sizes` is the number of classes of each output, and is empty for regression. Classes are numbered
    consecutively through all the outputs.
    """

    table: Table
    targets: np.ndarray
    weights: np.ndarray
    sizes: tuple[int, ...]

    def take(self, rows: np.ndarray) -> "TrainingSet":
        return TrainingSet(self.table.take(rows), self.targets[rows], self.weights[rows], self.sizes)


@dataclass(frozen=True, eq=False)
class FittedTree:
    """A node's `value` is the weight of each class, or the prediction for each output.

    Its `error` is the weight that it gets wrong, or its squared error, as a mean over the outputs.
    """

    structure: Annotated[TreeStructure, Saved(inline=True)]
    sizes: tuple[int, ...]
    weight: Annotated[np.ndarray, Saved(shape=("nodes",), finite=True, above=0)]
    value: Annotated[np.ndarray, Saved(shape=("nodes", None), finite=True)]
    impurity: Annotated[np.ndarray, Saved(shape=("nodes",), finite=True)]
    error: Annotated[np.ndarray, Saved(shape=("nodes",), finite=True, low=0)]

    @cached_property
    def counts(self) -> list[np.ndarray]:
        """For each output, the (nodes, classes) weights."""
        return _by_output(self.value, self.sizes)

    @cached_property
    def decisions(self) -> np.ndarray:
        """What each node predicts for each output: a number, or the place of a class among the output's."""
        if not self.sizes:
            return self.value
        return np.concatenate([part.argmax(axis=1, keepdims=True) for part in self.counts], axis=1)

    @cached_property
    def saved_impurity(self) -> np.ndarray:
        """How much each node's split lowers the impurity of the whole tree."""
        tree, risk = self.structure, self.impurity * (self.weight / self.weight[0])
        saved = risk - np.bincount(tree.parent[1:], risk[1:], len(tree))
        return np.where(tree.is_leaf | (saved < 1e-14 * risk), 0, saved)

    def cut(self, is_end: np.ndarray) -> "FittedTree":
        structure, kept = self.structure.cut(is_end)
        return replace(self, structure=structure, **{name: getattr(self, name)[kept] for name in _STATISTICS})

    def losses(self, data: TrainingSet, power: int) -> np.ndarray:
        """What each node would lose on these rows as a leaf."""
        predictions = self.decisions + np.cumsum([0.0, *self.sizes[:-1]])
        return _losses(self.structure, self.structure.apply(data.table), predictions, data, power)


def with_statistics(tree: TreeStructure, leaves: np.ndarray, data: TrainingSet, criterion: str) -> FittedTree:
    """Compute each node's statistics from the rows of `data`, which end in `leaves`."""
    if data.sizes:
        return _count_classes(tree, leaves, data, criterion)
    targets, weights = data.targets, data.weights[:, None]
    outputs = targets.shape[1]
    terms = [weights, weights * targets]
    if criterion == "poisson":
        terms.append(weights * xlogy(targets, targets).sum(axis=1, keepdims=True))
    amounts = np.concatenate(terms, axis=1)
    sums = _path_sums(tree, leaves, np.indices(amounts.shape)[1], amounts, amounts.shape[1])
    weight, totals = sums[:, 0].copy(), sums[:, 1 : 1 + outputs]
    value = _medians(tree, leaves, data) if criterion == "absolute_error" else totals / weight[:, None]
    total_impurity = error = _losses(tree, leaves, value, data, 2)
    if criterion == "absolute_error":
        total_impurity = _losses(tree, leaves, value, data, 1)
    elif criterion == "poisson":
        total_impurity = np.maximum(sums[:, -1] - xlogy(totals, value).sum(axis=1), 0)
    return FittedTree(tree, (), weight, value, total_impurity / (weight * outputs), error / outputs)


def _count_classes(tree: TreeStructure, leaves: np.ndarray, data: TrainingSet, criterion: str) -> FittedTree:
    sizes, outputs = data.sizes, len(data.sizes)
    amounts = data.weights[:, None].repeat(outputs, axis=1)
    value = _path_sums(tree, leaves, data.targets.astype(np.int64), amounts, sum(sizes))
    counts = _by_output(value, sizes)
    weight = counts[0].sum(axis=1)
    shares = value / weight[:, None]
    if criterion == "gini":
        impurity = 1 - np.einsum("ij,ij->i", shares, shares) / outputs
    else:
        impurity = xlogy(shares, shares).sum(axis=1) / (-np.log(2) * outputs)
    error = weight - sum(part.max(axis=1) for part in counts) / outputs
    return FittedTree(tree, sizes, weight, value, np.maximum(impurity, 0), np.maximum(error, 0))


def _by_output(value: np.ndarray, sizes: tuple[int, ...]) -> list[np.ndarray]:
    return [value] if len(sizes) < 2 else np.split(value, np.cumsum(sizes[:-1]), axis=1)


def _path_sums(
    tree: TreeStructure, leaves: np.ndarray, slots: np.ndarray, amounts: np.ndarray, width: int
) -> np.ndarray:
    sums = np.zeros((len(tree), width))
    add_along_paths(tree.parent, leaves, np.ascontiguousarray(slots), np.ascontiguousarray(amounts), sums)
    return sums


def _losses(
    tree: TreeStructure, leaves: np.ndarray, predictions: np.ndarray, data: TrainingSet, power: int
) -> np.ndarray:
    losses, predictions = np.zeros(len(tree)), np.ascontiguousarray(predictions)
    add_losses(tree.parent, leaves, predictions, data.targets, data.weights, power, losses)
    return losses


def _medians(tree: TreeStructure, leaves: np.ndarray, data: TrainingSet) -> np.ndarray:
    """Where the weight divides exactly between two targets, the median lies halfway."""
    medians = np.empty((len(tree), data.targets.shape[1]))
    for node, rows in enumerate(tree.rows_of_nodes(leaves)):
        for output, targets in enumerate(data.targets[rows].T):
            order = np.argsort(targets)
            reached = np.cumsum(data.weights[rows[order]])
            middle = np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
            medians[node, output] = targets[order[middle]].mean()
    return medians
