"""What boosted classifiers and regressors share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import NearkinError, counted, notify, single_threaded_blas
from nearkin.boosting._ensemble import Ensemble
from nearkin.boosting._grow_loops import MAX_ROWS
from nearkin.boosting._losses import Loss
from nearkin.boosting._parameters import BoostingParameters
from nearkin.boosting._symbolic import symbolic_scores
from nearkin.boosting._training import TrainingSet, best_rounds, train
from nearkin.data import (
    Data,
    Explanation,
    Params,
    Saved,
    SymbolicRow,
    Vector,
    group_candidates,
    group_numbers,
    importance_lines,
    time_ranks,
)
from nearkin.selection import Splitting
from nearkin.symbolic import Expression
from nearkin.trees import explained_parts

# Single precision has no room for a row that weighs less than this share of the mean.
_LIGHTEST_ROW = 1e-30


class BoostedTrees(BoostingParameters):
    """What boosted classifiers and regressors share."""

    _ensemble: Annotated[Ensemble, Saved()]
    _gains: Annotated[np.ndarray, Saved(shape=("columns",), low=0, finite=True)]
    # As in `Trained`, and `Loss.unit`, which overflows for huge targets.
    _losses: Annotated[np.ndarray, Saved(shape=(None,), finite=True)]
    _loss_unit: Annotated[float, Saved(low=0)]
    learning_rate_: Annotated[float, Saved(above=0, finite=True)]

    def _weighted(self, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target as numbers, and the weights that the loss uses."""
        return y, weights

    def _loss(self, y: np.ndarray, weights: np.ndarray) -> Loss:
        raise NotImplementedError

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        """What `method` gives for scores of shape (rows, outputs)."""
        raise NotImplementedError

    def _explained(self, scores: np.ndarray) -> tuple[int, float, str]:
        """For one row's scores, the output to explain, the sign to give it, and what it then means."""
        raise NotImplementedError

    @property
    def _loss_name(self) -> str:
        raise NotImplementedError

    def fit(
        self,
        X: Data,
        y: Vector,
        sample_weight: Vector | None = None,
        *,
        groups: Vector | None = None,
        time: Vector | bool | None = None,
    ) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,)
            Their targets.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, relative to the others. A row of weight zero is left out.
        groups : array-like of shape (n_rows,), optional
            The group of each row. Early stopping then holds out whole groups.
        time : array-like of shape (n_rows,) or True, optional
            A date or number for each row, or True if the rows are in time order. Early stopping then holds
            out the latest rows.

        Returns
        -------
        self
            The fitted model.
        """
        table, target, weights = self._training_data(X, y, sample_weight)
        if len(table) > MAX_ROWS:
            raise NearkinError(f"boosting takes at most {MAX_ROWS:,} rows; train it on a sample of them")
        every, directions = np.arange(len(table)), self._directions(table)
        if groups is not None:
            table = replace(table, groups=group_numbers(groups, every, len(table)))
        if time is not None and time is not False:
            table = replace(table, times=every if time is True else time_ranks(time, every, len(table)))
        target, weights = self._weighted(target, weights / weights.max())
        weights = weights / weights.max()
        if weights.min() < _LIGHTEST_ROW:
            kept = np.flatnonzero(weights >= _LIGHTEST_ROW)
            table, target, weights = table.take(kept), target[kept], weights[kept]
        weights /= weights.mean()
        settings = self._settings(len(table))
        classes = target if is_classifier(self) else None
        splitting = Splitting(2, None, self._seed(), classes, table.groups, table.times)
        with single_threaded_blas():  # after even one product, its threads would spin on the other cores
            loss = self._loss(target, weights)
            if directions and loss.outputs > 1:
                raise NearkinError("monotonic_cst needs a target of numbers or of two classes; leave it out")
            trained = train(TrainingSet(table, loss, weights, splitting, directions), settings, self.n_jobs)
        self._ensemble, self._gains, self._losses = trained.ensemble, trained.gains, trained.losses
        self.learning_rate_, self._loss_unit = settings.learning_rate, loss.unit
        self._set_columns(table.schema, table.flat)
        if not self._ensemble.rounds and np.ptp(target):
            notify("no tree did better on held-out rows, so the model predicts the same for every row")
        return self

    def _scores(self, X: Data) -> np.ndarray:
        table = self.encode_rows(X)
        return self._ensemble.scores(table, self.n_jobs)

    def predict(self, X: Data) -> np.ndarray:
        """Return the prediction for each row."""
        return self._answer(self._scores(X), "predict")

    @property
    def n_estimators_(self) -> int:
        self._check_fitted()
        return self._ensemble.rounds

    @property
    def validation_loss_(self) -> np.ndarray:
        self._check_fitted()
        with np.errstate(over="ignore", invalid="ignore"):
            return self._losses * self._loss_unit

    @property
    def feature_importances_(self) -> np.ndarray:
        """For each column of X, its share of the training loss that the splits remove."""
        self._check_fitted()
        return self._input_shares(self._gains / (self._gains.sum() or 1))

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the score of one row of X by each column's Shapley value.

        The base is the mean score of the training rows. A column that no tree uses has no part.
        """
        query = self._one_row(X, row)
        scores = self._ensemble.scores(query, 1)
        output, sign, meaning = self._explained(scores[0])
        base, shares = self._ensemble.shapley_values(query, output)
        parts, details = explained_parts(query, sign * shares)
        prediction = self._answer(scores, "predict").tolist()[0]
        return Explanation(prediction, sign * float(scores[0, output]), meaning, sign * base, parts, details)

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """One fit serves all candidates that differ only in their number of trees."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, ["n_estimators"]):
            model = self.with_params(shared)
            variants = [model.shallow_copy(candidates[member]) for member in members]
            for variant in variants:
                variant._check_params()
            limits = [variant._settings(len(y)).rounds for variant in variants]
            losses = model.set_params(n_estimators=max(limits)).fit(train, y, weights)._losses
            rounds = [best_rounds(losses[: limit + 1]) if len(losses) else limit for limit in limits]
            stages = sorted(set(rounds))
            staged = model._ensemble.staged_scores(model.encode_rows(test), stages, model.n_jobs)
            for member, own in zip(members, rounds):
                answers[member] = model._answer(staged[stages.index(own)], method)
        return [answers[index] for index in range(len(candidates))]

    def _symbolic_scores(self, row: SymbolicRow) -> Expression:
        sizes = [len(self.schema_.categories.get(position, ())) for position in self.positions_.tolist()]
        return symbolic_scores(self._ensemble, row.read_by(self), sizes)

    def model_size(self) -> tuple[int, str]:
        return len(self._ensemble.trees), "trees"

    def summary(self) -> str:
        ensemble, losses = self._ensemble, self.validation_loss_
        size = f"{counted(len(ensemble.trees), 'tree')}, {len(ensemble.trees.values):,} leaves in all"
        rounds = f"{counted(ensemble.rounds, 'round')} at a learning rate of {self.learning_rate_:.2g}"
        lines = [
            f"Boosted trees: {size}",
            f"It is the mean of {ensemble.sequences} models, each of {rounds}."
            if ensemble.sequences > 1
            else f"It has {rounds}.",
        ]
        if len(losses) and ensemble.rounds:
            lines.append(
                f"On held-out rows, the {self._loss_name} fell from {losses[0]:.4g} to {losses.min():.4g}."
            )
        title, total = "Each column's share of the loss that the splits remove:", self._gains.sum() or 1
        lines += importance_lines(title, self.schema_, self.positions_, self._gains / total)
        return "\n".join(lines)

    def _after_load(self) -> None:
        super()._after_load()
        if not self._reads_only_flat_columns:
            raise ValueError("the trees read a column of a kind that they cannot use")
        for each in self._ensemble.features.categories:
            if not all(self.positions_[column] in self.schema_.categories for column in each.columns):
                raise ValueError("the trees read categories from a column that has none")
