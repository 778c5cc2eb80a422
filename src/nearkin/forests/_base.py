"""What all forests share."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin, is_classifier
from sklearn.utils import check_random_state

from nearkin._runtime import NearkinError, counted, notify, setting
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
    group_candidates,
    importance_lines,
)
from nearkin.forests._categories import CategorySlots
from nearkin.forests._ensemble import Ensemble
from nearkin.forests._growth import grow_trees
from nearkin.forests._parameters import ForestParameters
from nearkin.forests._sampling import RowSampler
from nearkin.forests._symbolic import mean_values
from nearkin.symbolic import Answers, likeliest
from nearkin.trees import DecisionTree, TrainingSet, explained_parts, leaves_text


class Forest(MultiOutputMixin, ForestParameters):
    """The mean of many randomised trees."""

    _title: ClassVar[str] = "Random forest"
    is_light = True

    _trees: Annotated[Ensemble, Saved(inline=True)]
    _seeds: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("trees",), low=0, high=2**31)]
    _classes: ClassesByOutput
    _oob_score: Annotated[float | None, Saved()]
    _oob_values: Annotated[np.ndarray | None, Saved(shape=(None, "values"))]

    def _answer(self, values: np.ndarray, method: str = "predict") -> Any:
        """What `method` gives for rows with these mean values."""
        raise NotImplementedError

    def _default_oob_score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        raise NotImplementedError

    def _explained_value(self, values: np.ndarray) -> tuple[int, str]:
        """Which of a row's values `explain` splits into parts, and what it means."""
        raise NotImplementedError

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row. A bootstrap draws rows in proportion to it. A row of weight zero is left
            out.

        Returns
        -------
        self
            The fitted forest.
        """
        self._check_params()
        template = self._template()
        data, classes = template._checked_rows(X, y, sample_weight)
        balances = self.bootstrap and getattr(self, "class_weight", None) == "balanced_subsample"
        sampler = RowSampler(data, self.bootstrap, self.max_samples, balances)
        seeds = check_random_state(self.random_state).randint(
            2**31 - 1, size=self.n_estimators, dtype=np.int64
        )
        trees = []
        if self.warm_start and self.__sklearn_is_fitted__():
            self._check_warm_start(data.table, classes)
            trees, seeds[: len(self._seeds)] = list(self._trees), self._seeds
        if len(trees) < len(seeds):
            trees += grow_trees(template, data, sampler, seeds[len(trees) :].tolist(), self.n_jobs)
        self._trees = Ensemble.of_trees(trees, CategorySlots.of_columns(data.table.schema, data.table.flat))
        self._seeds, self._classes, self._sampler = seeds, classes, sampler
        self._oob_score, self._oob_values = self._out_of_bag(data) if self.oob_score else (None, None)
        self._set_columns(data.table.schema, data.table.flat)
        return self

    def _check_warm_start(self, table: Table, classes: list[np.ndarray]) -> None:
        if self.n_estimators < len(self._trees):
            raise NearkinError(
                f"with warm_start, n_estimators must be at least the {len(self._trees)} so far"
            )
        if (
            table.schema != self.schema_
            or not np.array_equal(table.flat, self.positions_)
            or [each.tolist() for each in classes] != [each.tolist() for each in self._classes]
        ):
            raise NearkinError("warm_start needs the columns, categories and classes of the last fit")

    def _out_of_bag(self, data: TrainingSet) -> tuple[float, np.ndarray]:
        """The score of the rows that some tree did not draw, and each row's mean value in those trees."""
        samples = (self._sample(seed) for seed in self._seeds)
        left_out = (np.flatnonzero(np.bincount(rows, minlength=len(data.weights)) == 0) for rows in samples)
        values = self._trees.means_on(data.table, left_out)
        is_scored = ~np.isnan(values[:, 0]) & (data.weights > 0)
        if unscored := int(np.isnan(values[:, 0]).sum()):
            notify(
                f"the out-of-bag score lacks {counted(unscored, 'row')} that every tree drew; grow more trees"
            )
        if not is_scored.any():
            return math.nan, values
        truth = data.targets[is_scored]
        if data.sizes:
            codes = truth.astype(np.intp) - np.cumsum([0, *data.sizes[:-1]])
            truth = np.column_stack([known[own] for known, own in zip(self._classes, codes.T)])
        score = self.oob_score if callable(self.oob_score) else self._default_oob_score
        return float(
            score(truth[:, 0] if truth.shape[1] == 1 else truth, self._answer(values[is_scored]))
        ), values

    def _sample(self, seed: int) -> np.ndarray:
        return self._sampler.kept[self._sampler.rows(int(seed))]

    def _means(self, X: Data) -> np.ndarray:
        table = self.encode_rows(X)
        return self._trees.staged_means(table, [len(self._trees)], self.n_jobs)[0]

    def predict(self, X: Data) -> np.ndarray:
        """Return the trees' mean prediction, or the class with the highest mean probability."""
        return self._answer(self._means(X))

    def apply(self, X: Data) -> np.ndarray:
        """Return each row's leaf in each tree. A tree's nodes are numbered depth first."""
        table = self.encode_rows(X)
        return self._trees.apply(table, self.n_jobs)

    def decision_path(self, X: Data) -> tuple[SparseMatrix, np.ndarray]:
        """Return a sparse matrix of the nodes that each row passes, and each tree's first node in it."""
        leaves, trees = self.apply(X).T.copy(), self._trees.fitted_trees(self._sizes)
        paths = [tree.structure.paths(own) for tree, own in zip(trees, leaves)]
        return sparse.hstack(paths, format="csr"), np.append(self._trees.roots, len(self._trees.links))

    @property
    def _fitted(self) -> Ensemble:
        self._check_fitted()
        return self._trees

    @property
    def _sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self._classes))

    @property
    def _out_of_bag_results(self) -> tuple[float, np.ndarray]:
        self._check_fitted()
        if self._oob_score is None or self._oob_values is None:
            raise AttributeError(f"there are no out-of-bag results; fit with {setting('oob_score', True)}")
        return self._oob_score, self._oob_values

    @property
    def oob_score_(self) -> float:
        return self._out_of_bag_results[0]

    @property
    def n_outputs_(self) -> int:
        width = self._fitted.values.shape[1]
        return len(self._classes) or width

    @property
    def feature_importances_(self) -> np.ndarray:
        """For each column of X, its mean share of the impurity that a tree's splits remove."""
        return self._input_shares(self._fitted.importances())

    @property
    def estimator_(self) -> DecisionTree:
        self._check_fitted()
        return self._template()

    @property
    def estimators_(self) -> list[DecisionTree]:
        """The trees as fitted decision trees, which are built anew each time."""
        template = self.estimator_
        models = [template.shallow_copy({"random_state": seed}) for seed in self._seeds.tolist()]
        for model, tree in zip(models, self._trees.fitted_trees(self._sizes)):
            model._tree, model._classes = tree, self._classes
            model._set_columns(self.schema_, self.positions_)
        return models

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew. A model file does not keep them."""
        self._check_fitted()
        if not hasattr(self, "_sampler"):
            raise AttributeError("a model file does not keep estimators_samples_; fit the forest again")
        return [self._sample(seed) for seed in self._seeds]

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the prediction for one row of X by the exact Shapley value of each column.

        The base is the mean score of the trees' training rows.
        """
        query = self._one_row(X, row)
        if self.n_outputs_ > 1:
            raise NearkinError("explain needs a model with one target")
        values = self._means(query)
        output, meaning = self._explained_value(values[0])
        base, shares = self._trees.shapley_values(query, output)
        parts, details = explained_parts(query, shares)
        return Explanation(
            self._answer(values).tolist()[0], float(values[0, output]), meaning, base, parts, details
        )

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """One forest serves all candidates that differ only in the number of trees."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, ["n_estimators"]):
            counts = [candidates[member].get("n_estimators", self.n_estimators) for member in members]
            for count in counts:
                check_number("n_estimators", count, 1, whole=True)
            stages = sorted(set(counts))
            model = self.with_params(shared | {"n_estimators": stages[-1]}).fit(train, y, weights)
            means = dict(zip(stages, model._trees.staged_means(model.encode_rows(test), stages, self.n_jobs)))
            answers |= {member: model._answer(means[count], method) for member, count in zip(members, counts)}
        return [answers[index] for index in range(len(candidates))]

    def _symbolic(self, row: SymbolicRow) -> Answers:
        if self.n_outputs_ > 1:
            raise cannot_export("a model of several targets", "a model for each")
        means = mean_values(self._trees, row.read_by(self), bool(self._classes))
        return likeliest(means) if self._classes else Answers(means)

    def model_size(self) -> tuple[int, str]:
        return self._fitted.leaves, "leaves"

    def summary(self) -> str:
        trees, shares = self._fitted, self._trees.importances()
        leaves = round(trees.leaves / len(trees))
        lines = [f"{self._title}: {counted(len(trees), 'tree')} of about {leaves_text(leaves)}"]
        if self._oob_score is not None:
            name = "score" if callable(self.oob_score) else "accuracy" if self._classes else "R²"
            lines.append(f"Out-of-bag {name}: {self._oob_score:.4g}")
        title = "Each column's share of the impurity that the splits remove:"
        lines += importance_lines(title, self.schema_, self.positions_, shares)
        return "\n".join(lines)

    def _after_load(self) -> None:
        super()._after_load()
        schema, values, sizes = self.schema_, self._trees.values, self._sizes
        if not self._reads_only_flat_columns:
            raise ValueError("the forest reads a column of a kind that it cannot use")
        if not np.array_equal(
            CategorySlots.of_columns(schema, self.positions_).sizes, self._trees.slots.sizes
        ):
            raise ValueError("the categories do not fit the schema")
        width = values.shape[1]
        if bool(sizes) != is_classifier(self) or not all(sizes) or not width == (sum(sizes) or width) > 0:
            raise ValueError("the classes do not fit the trees")
