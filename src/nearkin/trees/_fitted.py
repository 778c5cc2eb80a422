"""A tree with what its training rows say at each node."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlogy

from nearkin.data import Table
from nearkin.trees._structure import Structure
from nearkin.trees._walk_loops import add_along_paths, add_losses

_STATISTICS = ("weight", "value", "impurity", "error")


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows with (rows, outputs) targets. Classes are numbered on across outputs with `sizes` of them."""

    table: Table
    targets: np.ndarray
    weights: np.ndarray
    sizes: tuple[int, ...]

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.table.take(rows), self.targets[rows], self.weights[rows], self.sizes)


@dataclass(frozen=True, eq=False)
class FittedTree:
    """A node's `value` is the weight of each class, or the prediction for each output.

    Its `error` is the weight that it gets wrong, or its squared error, as a mean over the outputs.
    """

    structure: Structure
    sizes: tuple[int, ...]
    weight: np.ndarray
    value: np.ndarray
    impurity: np.ndarray
    error: np.ndarray

    @cached_property
    def counts(self) -> list[np.ndarray]:
        """For each output, the (nodes, classes) weights."""
        return _by_output(self.value, self.sizes)

    @cached_property
    def decisions(self) -> np.ndarray:
        """What each node predicts for each output: a number, or the place of a class among the output's."""
        return np.column_stack([part.argmax(axis=1) for part in self.counts]) if self.sizes else self.value

    @cached_property
    def saved_impurity(self) -> np.ndarray:
        """How much each node's split lowers the impurity of the whole tree."""
        tree, risk = self.structure, self.impurity * (self.weight / self.weight[0])
        saved = risk - np.bincount(tree.parent[1:], risk[1:], len(tree))
        return np.where(tree.is_leaf | (saved < 1e-14 * risk), 0, saved)

    def cut(self, is_end: np.ndarray) -> "FittedTree":
        structure, kept = self.structure.cut(is_end)
        return replace(self, structure=structure, **{name: getattr(self, name)[kept] for name in _STATISTICS})

    def losses(self, examples: Examples, power: int) -> np.ndarray:
        """What each node would lose on these rows as a leaf."""
        predictions = self.decisions + np.cumsum([0.0, *self.sizes[:-1]])
        return _losses(self.structure, self.structure.apply(examples.table), predictions, examples, power)

    def export(self) -> dict[str, Any]:
        return self.structure.export() | {name: getattr(self, name) for name in _STATISTICS}

    @classmethod
    def restore(
        cls, state: dict[str, Any], sizes: tuple[int, ...], category_counts: np.ndarray
    ) -> "FittedTree":
        structure = Structure.restore(state, category_counts)
        weight, value, impurity, error = (
            np.array(state[name], np.float64, order="C") for name in _STATISTICS
        )
        if not (
            weight.shape == impurity.shape == error.shape == value.shape[:-1] == (len(structure),)
            and value.shape[1] == (sum(sizes) or value.shape[1]) > 0
            and all(np.isfinite(array).all() for array in (weight, value, impurity, error))
            and (weight > 0).all()
            and (error >= 0).all()
        ):
            raise ValueError("the values do not fit the nodes")
        return cls(structure, sizes, weight, value, impurity, error)


def measure(tree: Structure, leaves: np.ndarray, examples: Examples, criterion: str) -> FittedTree:
    """Count the examples, which end in `leaves`, at each node."""
    if examples.sizes:
        return _count_classes(tree, leaves, examples, criterion)
    targets, weights = examples.targets, examples.weights[:, None]
    outputs = targets.shape[1]
    terms = [weights, weights * targets]
    if criterion == "poisson":
        terms.append(weights * xlogy(targets, targets).sum(axis=1, keepdims=True))
    amounts = np.hstack(terms)
    sums = _path_sums(tree, leaves, np.indices(amounts.shape)[1], amounts, amounts.shape[1])
    weight, totals = sums[:, 0].copy(), sums[:, 1 : 1 + outputs]
    value = _medians(tree, leaves, examples) if criterion == "absolute_error" else totals / weight[:, None]
    total_impurity = error = _losses(tree, leaves, value, examples, 2)
    if criterion == "absolute_error":
        total_impurity = _losses(tree, leaves, value, examples, 1)
    elif criterion == "poisson":
        total_impurity = np.maximum(sums[:, -1] - xlogy(totals, value).sum(axis=1), 0)
    return FittedTree(tree, (), weight, value, total_impurity / (weight * outputs), error / outputs)


def _count_classes(tree: Structure, leaves: np.ndarray, examples: Examples, criterion: str) -> FittedTree:
    sizes, outputs = examples.sizes, len(examples.sizes)
    amounts = np.repeat(examples.weights[:, None], outputs, axis=1)
    value = _path_sums(tree, leaves, examples.targets.astype(np.int64), amounts, sum(sizes))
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
    return np.split(value, np.cumsum(sizes[:-1], dtype=int), axis=1)


def _path_sums(
    tree: Structure, leaves: np.ndarray, slots: np.ndarray, amounts: np.ndarray, width: int
) -> np.ndarray:
    sums = np.zeros((len(tree), width))
    add_along_paths(tree.parent, leaves, np.ascontiguousarray(slots), np.ascontiguousarray(amounts), sums)
    return sums


def _losses(
    tree: Structure, leaves: np.ndarray, predictions: np.ndarray, examples: Examples, power: int
) -> np.ndarray:
    losses, predictions = np.zeros(len(tree)), np.ascontiguousarray(predictions)
    add_losses(tree.parent, leaves, predictions, examples.targets, examples.weights, power, losses)
    return losses


def _medians(tree: Structure, leaves: np.ndarray, examples: Examples) -> np.ndarray:
    """Where the weight divides exactly between two targets, the median lies halfway."""
    medians = np.empty((len(tree), examples.targets.shape[1]))
    for node, rows in enumerate(tree.rows_of_nodes(leaves)):
        for output, targets in enumerate(examples.targets[rows].T):
            order = np.argsort(targets)
            reached = np.cumsum(examples.weights[rows[order]])
            middle = np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
            medians[node, output] = targets[order[middle]].mean()
    return medians
