"""What classification and regression trees share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, is_classifier
from sklearn.utils import Bunch, check_random_state

from nearkin._runtime import NearkinError, setting
from nearkin.data import (
    ClassesByOutput,
    Data,
    Explanation,
    Params,
    Saved,
    SparseMatrix,
    SymbolicRow,
    Table,
    Vector,
    cannot_export,
    check_number,
    checked_target,
    checked_weights,
    learn_table,
    report_left_out,
    require_flat_columns,
    to_jsonable,
)
from nearkin.symbolic import Answers, lookup
from nearkin.trees._conditions import Condition, Rule, merge_conditions, rows_text
from nearkin.trees._fitted import FittedTree, TrainingSet, with_statistics
from nearkin.trees._growth import grow_tree
from nearkin.trees._nodes import TreeNode, TreeView
from nearkin.trees._parameters import TreeParameters
from nearkin.trees._pruning import (
    WeakestLinks,
    held_out,
    pessimistic,
    reduced_error,
    rerouted,
    with_seen_values,
)
from nearkin.trees._structure import TreeStructure
from nearkin.trees._sweep import grid_alphas, sweep_cut_backs
from nearkin.trees._symbolic import leaf_values
from nearkin.trees._text import graphviz_text, leaves_text, text_lines

_MAX_LINES = 200
_MIN_WEIGHT, _MAX_WEIGHT = 1e-50, 1e30


@dataclass(frozen=True)
class UnprunedTree:
    """A tree before pruning, all the training rows, and those of them that were held out."""

    tree: FittedTree
    data: TrainingSet
    held_out: TrainingSet | None
    # The results of pessimistic pruning so far, by their routing: many confidence levels give the same tree.
    pruned: dict[tuple[int | None, bytes, bytes], FittedTree] = field(default_factory=dict)


class DecisionTree(MultiOutputMixin, TreeParameters):
    """What classification and regression trees share."""

    # Only a classifier has it, and only a classifier accepts `pruning="pessimistic"`.
    confidence: float
    _tree: Annotated[FittedTree, Saved("nodes")]
    _classes: ClassesByOutput
    is_light = True

    def _training_set(
        self, table: Table, target: np.ndarray, weights: np.ndarray, classes: list[np.ndarray] | None = None
    ) -> tuple[TrainingSet, list[np.ndarray]]:
        """Encode a (rows, outputs) target, under the given classes or its own."""
        raise NotImplementedError

    def _predictions_at(
        self, tree: FittedTree, classes: list[np.ndarray], nodes: np.ndarray, method: str = "predict"
    ) -> Any:
        """What `method` gives for rows that end at these nodes."""
        raise NotImplementedError

    def _scores(self, leaf: int) -> tuple[np.ndarray, str]:
        """For each node, the number that `explain` follows to this leaf; and what it means."""
        raise NotImplementedError

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None, check_input: bool = True) -> Self:
        """Grow the tree and prune it.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row. A row of weight zero is left out.
        check_input : bool, default=True
            Accepted for compatibility with scikit-learn. The input is always checked.

        Returns
        -------
        self
            The fitted tree.
        """
        data, classes = self._checked_rows(X, y, sample_weight)
        self._tree, self._classes = self._fit_tree(data), classes
        self._set_columns(data.table.schema, data.table.flat)
        return self

    def _fit_tree(self, data: TrainingSet) -> FittedTree:
        tree = self._pruned(self._grow(data), for_printing=True)
        return tree.cut(WeakestLinks(tree).ends(self.ccp_alpha)) if self.ccp_alpha else tree

    def _checked_rows(
        self, X: Data, y: Vector, sample_weight: Vector | None
    ) -> tuple[TrainingSet, list[np.ndarray]]:
        """All the rows, also those of weight zero, and the classes of each output."""
        self._check_params()
        table = learn_table(X, self.kinds)
        require_flat_columns(table, "a tree")
        report_left_out(table, table.flat)
        table = table.without_items()
        target = _targets_of(table, y)
        data, classes = self._training_set(table, target, checked_weights(sample_weight, len(table)))
        if not _MIN_WEIGHT < data.weights.sum() < _MAX_WEIGHT:
            raise NearkinError(
                f"the weights must add up to between {_MIN_WEIGHT} and {_MAX_WEIGHT}; rescale them"
            )
        return data, classes

    def _grow(self, data: TrainingSet) -> UnprunedTree:
        if not data.weights.all():
            data = data.take(np.flatnonzero(data.weights))
        growing, held, seed = data, None, 0
        if self.splitter == "random" or self.max_features is not None or self.pruning == "validation":
            random = check_random_state(self.random_state)
            seed = random.randint(2**31 - 1)
            is_held = held_out(data, self.validation_fraction * (self.pruning == "validation"), random)
            if is_held.any():
                growing, held = (data.take(np.flatnonzero(part)) for part in (~is_held, is_held))
        settings = self._settings(growing)
        tree, leaves = grow_tree(growing, settings, self.max_leaf_nodes, seed, self.n_jobs)
        return UnprunedTree(with_statistics(tree, leaves, growing, self.criterion), data, held)

    def _pruned(self, grown: UnprunedTree, for_printing: bool = False) -> FittedTree:
        """After `max_depth` and `pruning`, but before `ccp_alpha`."""
        tree, data = grown.tree, grown.data
        if self.max_depth is not None and tree.structure.depth.max() > self.max_depth:
            tree = tree.cut(tree.structure.depth == self.max_depth)

        def recounted(structure: TreeStructure) -> FittedTree:
            if for_printing:
                structure = with_seen_values(structure, data.table)
            return with_statistics(structure, structure.apply(data.table), data, self.criterion)

        if grown.held_out is not None:
            return recounted(reduced_error(tree, grown.held_out, self._loss_power).structure)
        if self.pruning != "pessimistic":
            return tree
        routing = pessimistic(tree.structure, data, self.confidence)
        key = self.max_depth, routing.column.tobytes(), routing.children.tobytes()
        if key not in grown.pruned:
            grown.pruned[key] = recounted(rerouted(tree.structure, routing))
        return grown.pruned[key]

    @property
    def _loss_power(self) -> int:
        """The power of the error that pruning on held-out rows adds up: 0 counts the wrong classes."""
        return 0 if is_classifier(self) else 1 if self.criterion == "absolute_error" else 2

    def prune(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Remove every split that does not lower the error on some validation rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The validation rows, which should not have been used in `fit`.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row. A row of weight zero is left out.

        Returns
        -------
        self
            The same tree, pruned in place. Its leaves keep their training counts.
        """
        table = self.encode_rows(X)
        target = _targets_of(table, y)
        if target.shape[1] != self.n_outputs_:
            raise NearkinError(f"y has {target.shape[1]} targets a row, but the tree has {self.n_outputs_}")
        data, _ = self._training_set(table, target, checked_weights(sample_weight, len(table)), self._classes)
        self._tree = reduced_error(self._tree, data, self._loss_power)
        return self

    def cost_complexity_pruning_path(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Bunch:
        """Find the values of `ccp_alpha` at which a tree grown on these rows gets smaller.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row. A row of weight zero is left out.

        Returns
        -------
        sklearn.utils.Bunch
            `ccp_alphas` holds the values in increasing order, and `impurities` the total impurity of the
            leaves at each.
        """
        data, _ = self._checked_rows(X, y, sample_weight)
        alphas, impurities = WeakestLinks(self._pruned(self._grow(data))).path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def apply(self, X: Data, check_input: bool = True) -> np.ndarray:
        """Return the number of each row's leaf. Nodes are numbered depth first."""
        table = self.encode_rows(X)
        return self._tree.structure.apply(table, self.n_jobs)

    def predict(self, X: Data, check_input: bool = True) -> np.ndarray:
        """Return the prediction of each row's leaf."""
        leaves = self.apply(X)
        return self._predictions_at(self._tree, self._classes, leaves)

    def decision_path(self, X: Data, check_input: bool = True) -> SparseMatrix:
        """Return a sparse (rows, nodes) matrix with a one for each node that a row passes."""
        leaves = self.apply(X)
        return self._tree.structure.paths(leaves)

    @property
    def _fitted(self) -> FittedTree:
        self._check_fitted()
        return self._tree

    def get_depth(self) -> int:
        """Return the number of splits between the root and the deepest leaf."""
        return int(self._fitted.structure.depth.max())

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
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
        return self._input_shares(saved / (saved.sum() or 1))

    @property
    def _view(self) -> TreeView:
        predictions = self._predictions_at(self._fitted, self._classes, np.arange(len(self._tree.structure)))
        return TreeView(self._tree, self.schema_, self.positions_, predictions)

    def to_text(self, max_depth: int | None = None) -> str:
        """Return the tree down to `max_depth` as text, a line per branch. Printing shortens a large tree."""
        return "\n".join(text_lines(nodes_of(self, max_depth), max_depth))

    def to_graphviz(self, max_depth: int | None = None) -> str:
        """Return the tree down to `max_depth` in Graphviz's DOT language."""
        return graphviz_text(nodes_of(self, max_depth), max_depth)

    def to_rules(self) -> list[Rule]:
        """Return if-then rules that predict as the tree does. Each row satisfies exactly one.

        Splits that cannot change the prediction are left out, categories with the same prediction share a
        rule, and the tests on one column are merged.
        """
        return self._view.rules()

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the prediction for one row of X by following its path through the tree.

        The base is the score at the root, and each column's part is what the splits on it add to that.
        """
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
                "value": to_jsonable(query.cells(passed[0].position)[0]),
                "condition": Rule(merge_conditions(passed), None, 0).premise,
            }
            for name, passed in tests.items()
        }
        prediction = view.predictions[path[-1:]].tolist()[0]
        return Explanation(prediction, float(scores[path[-1]]), meaning, float(scores[0]), parts, details)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        """Cross-validation does the work of a held-out share, so the candidates do without one."""
        data, _ = self._training_set(table, _targets_of(table, y), np.ones(len(table)))
        shared = {"pruning": None} if self.pruning == "validation" else {}
        return [shared | {"ccp_alpha": alpha} for alpha in grid_alphas(data, self.criterion)]

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """One tree serves all candidates that differ only in how it is cut back."""
        return sweep_cut_backs(self, candidates, train, y, weights, test, method)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        if self.n_outputs_ > 1:
            raise cannot_export("a model of several targets", "a model for each")
        tree, cells, leaves = self._tree, row.read_by(self), np.flatnonzero(self._tree.structure.is_leaf)
        if not self._classes:
            return Answers(leaf_values(tree.structure, cells, tree.value[leaves, 0]))
        leaf = leaf_values(tree.structure, cells, np.arange(float(len(leaves))))
        shares = self._predictions_at(tree, self._classes, leaves, "predict_proba")
        return Answers(lookup(leaf, tree.decisions[leaves]), lookup(leaf, shares))

    def model_size(self) -> tuple[int, str]:
        return self.get_n_leaves(), "leaves"

    def summary(self) -> str:
        depth = self.get_depth()
        lines_to_depth = np.cumsum(np.bincount(self._tree.structure.depth)[1:])
        shown = max(1, int(np.searchsorted(lines_to_depth, _MAX_LINES, "right")))
        lines = text_lines(self._view.walk(shown), shown)
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES:] = [f"... and {len(lines) - _MAX_LINES:,} more branches"]
        if shown < depth:
            lines.append(f"Shown to depth {shown}. For a smaller tree, give {setting('max_leaf_nodes', 20)}.")
        size = f"{leaves_text(self.get_n_leaves())}, depth {depth:,}, {rows_text(self._tree.weight[0])}"
        return "\n".join([f"Decision tree: {size}", *lines])

    def _after_load(self) -> None:
        super()._after_load()
        if not self._reads_only_flat_columns:
            raise ValueError("the tree reads a column of a kind that it cannot use")
        category_counts = np.full(len(self.positions_), -1)
        for column in np.flatnonzero(np.isin(self.positions_, list(self.schema_.kinds))):
            position = self.positions_[column]
            if position in self.schema_.categories:
                category_counts[column] = len(self.schema_.categories[position])
        sizes, width = tuple(map(len, self._classes)), self._tree.value.shape[1]
        if bool(sizes) != is_classifier(self) or not all(sizes) or not width == (sum(sizes) or width) > 0:
            raise ValueError("the classes do not fit the tree")
        self._tree.structure.check(category_counts)
        self._tree = replace(self._tree, sizes=sizes)


def _targets_of(table: Table, y: Vector) -> np.ndarray:
    """The checked targets as (rows, outputs)."""
    return checked_target(y, len(table), several=True).reshape(len(table), -1)


def nodes_of(model: DecisionTree, max_depth: int | None = None) -> list[TreeNode]:
    """A fitted tree's nodes, depth first, each with its condition, prediction and counts."""
    if max_depth is not None:
        check_number("max_depth", max_depth, 0, whole=True)
    return list(model._view.walk(max_depth))
