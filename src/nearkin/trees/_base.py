"""What classification and regression trees share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, is_classifier
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, setting
from nearkin.data import (
    FLAT_KINDS,
    Candidate,
    Explanation,
    Table,
    check_number,
    checked_target,
    checked_weights,
    group_candidates,
    learn_table,
    plain,
    report_left_out,
    require_flat_columns,
)
from nearkin.trees._conditions import Condition, Rule, merged, rows_text
from nearkin.trees._fitted import Examples, FittedTree, measure
from nearkin.trees._growth import grow_tree
from nearkin.trees._nodes import TreeNode, TreeView
from nearkin.trees._parameters import TreeParameters
from nearkin.trees._pruning import WeakestLinks, held_out, reduced_error, with_all_seen
from nearkin.trees._structure import Structure
from nearkin.trees._text import graphviz_text, leaves_text, text_lines

_MOST_LINES = 200
_LIGHTEST, _HEAVIEST = 1e-50, 1e30
# As shares of the root's impurity.
_GRID_ALPHAS = (
    0.2,
    0.1,
    0.05,
    0.03,
    0.02,
    0.014,
    0.01,
    0.007,
    0.005,
    0.003,
    0.002,
    1e-3,
    5e-4,
    2e-4,
    1e-4,
    3e-5,
    0,
)


@dataclass(frozen=True)
class Grown:
    """A tree before pruning, all the examples, and those of them that were held out."""

    tree: FittedTree
    examples: Examples
    held_out: Examples | None


class DecisionTree(MultiOutputMixin, TreeParameters):
    _tree: FittedTree
    # The sorted classes of each output; none in a regression tree.
    _classes: list[np.ndarray]

    def _examples(
        self, table: Table, target: np.ndarray, weights: np.ndarray, classes: list[np.ndarray] | None = None
    ) -> tuple[Examples, list[np.ndarray]]:
        """Encode a (rows, outputs) target, under the given classes or its own."""
        raise NotImplementedError

    def _answers(
        self, tree: FittedTree, classes: list[np.ndarray], nodes: Any, method: str = "predict"
    ) -> Any:
        """What `method` gives for rows that end at these nodes."""
        raise NotImplementedError

    def _scores(self, leaf: int) -> tuple[np.ndarray, str]:
        """For each node, the number that `explain` follows to this leaf; and what it means."""
        raise NotImplementedError

    def _pruned_by_estimate(self, tree: Structure, examples: Examples) -> Structure:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree and prune it. The input is checked whatever `check_input` says."""
        grown, classes = self._grow(X, y, sample_weight)
        tree, table = self._pruned(grown, for_reading=True), grown.examples.table
        if self.ccp_alpha:
            tree = tree.cut(WeakestLinks(tree).ends(self.ccp_alpha))
        self._tree, self._classes = tree, classes
        self._remember(table.schema, table.flat)
        return self

    def _grow(self, X: Any, y: Any, sample_weight: Any) -> tuple[Grown, list[np.ndarray]]:
        self._check_params()
        table = learn_table(X, self.kinds)
        require_flat_columns(table, "a tree")
        report_left_out(table, table.flat)
        table = table.without_items()
        target = checked_target(y, len(table), several=True).reshape(len(table), -1)
        examples, classes = self._examples(table, target, checked_weights(sample_weight, len(table)))
        if not _LIGHTEST < examples.weights.sum() < _HEAVIEST:
            raise NearkinError(
                f"the weights must add up to between {_LIGHTEST} and {_HEAVIEST}; rescale them"
            )
        if not examples.weights.all():
            examples = examples.take(np.flatnonzero(examples.weights))
        growing, held, seed = examples, None, 0
        if self.splitter == "random" or self.max_features is not None or self.pruning == "validation":
            random = check_random_state(self.random_state)
            seed = random.randint(2**31 - 1)
            is_held = held_out(examples, self.validation_fraction * (self.pruning == "validation"), random)
            if is_held.any():
                growing, held = (examples.take(np.flatnonzero(part)) for part in (~is_held, is_held))
        settings = self._settings(growing)
        tree, leaves = grow_tree(
            growing.table, growing.targets, growing.weights, settings, self.max_leaf_nodes, seed, self.n_jobs
        )
        return Grown(measure(tree, leaves, growing, self.criterion), examples, held), classes

    def _pruned(self, grown: Grown, for_reading: bool = False) -> FittedTree:
        """After `max_depth` and `pruning`, but before `ccp_alpha`."""
        tree, examples = grown.tree, grown.examples
        if self.max_depth is not None and tree.structure.depth.max() > self.max_depth:
            tree = tree.cut(tree.structure.depth == self.max_depth)
        if grown.held_out is not None:
            structure = reduced_error(tree, grown.held_out, self._loss_power).structure
        elif self.pruning == "pessimistic":
            structure = self._pruned_by_estimate(tree.structure, examples)
        else:
            return tree
        if for_reading:
            structure = with_all_seen(structure, examples.table)
        return measure(structure, structure.apply(examples.table), examples, self.criterion)

    @property
    def _loss_power(self) -> int:
        raise NotImplementedError

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Cut every split that does not lower the error on these rows, which should be new to the tree."""
        table = self.encode_rows(X)
        target = checked_target(y, len(table), several=True).reshape(len(table), -1)
        if target.shape[1] != self.n_outputs_:
            raise NearkinError(f"y has {target.shape[1]} targets a row, but the tree has {self.n_outputs_}")
        examples, _ = self._examples(table, target, checked_weights(sample_weight, len(table)), self._classes)
        self._tree = reduced_error(self._tree, examples, self._loss_power)
        return self

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas`, at each of which the tree on these rows gets smaller, and its `impurities` there."""
        alphas, impurities = WeakestLinks(self._pruned(self._grow(X, y, sample_weight)[0])).path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The number of each row's leaf. Nodes are numbered depth first."""
        table = self.encode_rows(X)
        return self._tree.structure.apply(table, self.n_jobs)

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        leaves = self.apply(X)
        return self._answers(self._tree, self._classes, leaves)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A (rows, nodes) CSR matrix with a one for each node that a row passes."""
        leaves = self.apply(X)
        return self._tree.structure.paths(leaves)

    @property
    def _fitted(self) -> FittedTree:
        check_is_fitted(self)
        return self._tree

    def get_depth(self) -> int:
        return int(self._fitted.structure.depth.max())

    def get_n_leaves(self) -> int:
        return int(self._fitted.structure.is_leaf.sum())

    @property
    def n_outputs_(self) -> int:
        return len(self._fitted.sizes) or self._tree.value.shape[1]

    @property
    def max_features_(self) -> int:
        return self._columns_to_try(self._width)

    @property
    def feature_importances_(self) -> np.ndarray:
        """For each column of X, its share of the impurity that the splits remove."""
        tree = self._fitted
        saved = np.bincount(tree.structure.column.clip(min=0), tree.saved_impurity, len(self.positions_))
        shares = np.zeros(self.n_features_in_)
        shares[self.positions_] = saved / (saved.sum() or 1)
        return shares

    @property
    def _view(self) -> TreeView:
        predictions = self._answers(self._fitted, self._classes, np.arange(len(self._tree.structure)))
        return TreeView(self._tree, self.schema_, self.positions_, predictions)

    def to_text(self, max_depth: int | None = None) -> str:
        """The whole tree, a line a branch. `print(model)` shortens a large one."""
        return "\n".join(text_lines(nodes_of(self, max_depth), max_depth))

    def to_graphviz(self, max_depth: int | None = None) -> str:
        """The tree in Graphviz's DOT language."""
        return graphviz_text(nodes_of(self, max_depth), max_depth)

    def to_rules(self) -> list[Rule]:
        """If-then rules that predict as the tree does; each row meets exactly one.

        Splits that cannot change the prediction are left out, categories with the same prediction share a
        rule, and the tests on one column are merged.
        """
        return self._view.rules()

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The path of one row. The base is the root's score, and each column's part what its splits add."""
        query = self._one_row(X, row)
        if self.n_outputs_ > 1:
            raise NearkinError("explain needs a model with one target")
        view, tree = self._view, self._tree.structure
        path = tree.paths(tree.apply(query)).indices.tolist()
        scores, meaning = self._scores(path[-1])
        parts: dict[str, float] = {}
        tests: dict[str, list[Condition]] = {}
        for node, child in pairwise(path):
            test = view.conditions(node)[tree.children(node).index(child)]
            parts[test.column] = parts.get(test.column, 0.0) + float(scores[child] - scores[node])
            tests.setdefault(test.column, []).append(test)
        details = {
            name: {
                "value": plain(query.cells(passed[0].position)[0]),
                "condition": Rule(merged(passed), None, 0).premise,
            }
            for name, passed in tests.items()
        }
        prediction = view.predictions[path[-1:]].tolist()[0]
        return Explanation(prediction, float(scores[path[-1]]), meaning, float(scores[0]), parts, details)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        """Cross-validation does the work of a held-out share, so the candidates do without one."""
        target = checked_target(y, len(table), several=True).reshape(len(table), -1)
        examples, _ = self._examples(table, target, np.ones(len(table)))
        root = measure(Structure.single_leaf(), np.zeros(len(table), np.int64), examples, self.criterion)
        shared = {"pruning": None} if self.pruning == "validation" else {}
        alphas = (float(f"{share * root.impurity[0]:.2g}") for share in _GRID_ALPHAS)
        return [shared | {"ccp_alpha": alpha} for alpha in dict.fromkeys(alphas)]

    def sweep(
        self,
        candidates: Sequence[Candidate],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """One tree serves all candidates that differ only in how it is cut back."""
        answers: dict[int, np.ndarray] = {}
        # With a limit on leaves, those that a lower depth saves are spent elsewhere.
        limits_leaves = any(c.get("max_leaf_nodes", self.max_leaf_nodes) is not None for c in candidates)
        cheap = ("ccp_alpha", "confidence", *([] if limits_leaves else ["max_depth"]))
        for shared, members in group_candidates(candidates, cheap):
            model = self.with_params(shared)
            variants = {member: model.shallow_copy(candidates[member]) for member in members}
            for variant in variants.values():
                variant._check_params()
            depths = [variant.max_depth or 0 for variant in variants.values()]
            grower = variants[members[0]].shallow_copy({"max_depth": max(depths) if all(depths) else None})
            grown, classes = grower._grow(train, y, weights)
            model._remember(grown.examples.table.schema, grown.examples.table.flat)
            table = model.encode_rows(test)
            for _, places in group_candidates([candidates[member] for member in members], ["ccp_alpha"]):
                tree = variants[members[places[0]]]._pruned(grown)
                leaves, links = tree.structure.apply(table), None
                for member in (members[place] for place in places):
                    nodes = leaves
                    if alpha := variants[member].ccp_alpha:
                        links = links or WeakestLinks(tree)
                        nodes = tree.structure.stops(links.ends(alpha))[leaves]
                    answers[member] = model._answers(tree, classes, nodes, method)
        return [answers[index] for index in range(len(candidates))]

    def model_size(self) -> tuple[int, str]:
        return self.get_n_leaves(), "leaves"

    def summary(self) -> str:
        depth = self.get_depth()
        lines_to_depth = np.cumsum(np.bincount(self._tree.structure.depth)[1:])
        shown = max(1, int(np.searchsorted(lines_to_depth, _MOST_LINES, "right")))
        lines = text_lines(self._view.walk(shown), shown)
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES:,} more branches"]
        if shown < depth:
            lines.append(f"Shown to depth {shown}. For a smaller tree, give {setting('max_leaf_nodes', 20)}.")
        size = f"{leaves_text(self.get_n_leaves())}, depth {depth:,}, {rows_text(self._tree.weight[0])}"
        return "\n".join([f"Decision tree: {size}", *lines])

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"nodes": self._tree.export(), "classes": self._classes}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._check_params()
        category_counts = np.full(len(self.positions_), -1)
        for column in np.flatnonzero(np.isin(self.positions_, list(self.schema_.kinds))):
            position = self.positions_[column]
            if self.schema_.kind(position) not in FLAT_KINDS:
                raise ValueError("the tree reads a column of a kind that it cannot use")
            if position in self.schema_.categories:
                category_counts[column] = len(self.schema_.categories[position])
        classes = [np.asarray(labels) for labels in state["classes"]]
        if bool(classes) != is_classifier(self) or any(c.ndim != 1 or len(c) == 0 for c in classes):
            raise ValueError("the classes do not fit the tree")
        self._tree = FittedTree.restore(state["nodes"], tuple(map(len, classes)), category_counts)
        self._classes = classes


def nodes_of(model: DecisionTree, max_depth: int | None = None) -> list[TreeNode]:
    """A fitted tree's nodes, depth first, each with its condition, prediction and counts."""
    if max_depth is not None:
        check_number("max_depth", max_depth, 0, whole=True)
    return list(model._view.walk(max_depth))
