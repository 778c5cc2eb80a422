"""Learn from rows without labels too."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, counted, notify, quietly, setting
from nearkin.adapt._corrections import ONE_VS_REST
from nearkin.adapt._self_labelling import self_train, transductive_svm
from nearkin.adapt._spreading import spread
from nearkin.adapt._transfer import Transfer
from nearkin.data import (
    Data,
    Saved,
    Table,
    Vector,
    as_target,
    check_number,
    checked_target,
    checked_weights,
    concatenate_tables,
    encode_classes,
    encode_table,
    labelled_rows,
    missing_targets,
    numeric_target,
    ravel_target,
)
from nearkin.distances import as_distance
from nearkin.measures import Measure, learn_table_for, traits_of
from nearkin.neighbors import NearestNeighbors, NeighborsPredictor
from nearkin.selection import (
    DECISION_VALUES,
    PROBABILITIES,
    MetaLearner,
    class_indices,
    delegate,
    fit_weighted,
    inner_estimator,
    is_exact,
    is_pairwise,
    joined_rows,
    model_response,
    row_count,
    take_rows,
    takes_tables,
)
from nearkin.svm import SVC


@dataclass(frozen=True, eq=False)
class _PartlyLabelled:
    """All rows. `truth` is a class's place in `classes`, or a value, and means nothing unless `is_known`."""

    X: Data
    is_known: np.ndarray
    truth: np.ndarray
    classes: np.ndarray | None
    weights: np.ndarray
    is_weighted: bool

    @property
    def codes(self) -> np.ndarray:
        return np.where(self.is_known, self.truth, -1)

    def targets(self, truth: np.ndarray) -> np.ndarray:
        return truth if self.classes is None else self.classes[truth]

    def fit(self, model: BaseEstimator, truth: np.ndarray, rows: np.ndarray) -> BaseEstimator:
        weights = self.weights[rows] if self.is_weighted else None
        X = self.X if len(rows) == len(truth) else take_rows(self.X, rows)
        return fit_weighted(model, X, self.targets(truth[rows]), weights)


class Transductive(MetaLearner):
    """Label the rows that have no label from where they lie, then fit the learner on all rows.

    Nearest neighbours spread the labels over the neighbour graph, under their own distance and scaling.
    `SVC` becomes a transductive SVM that keeps the labelled rows' class balance. Any other classifier trains
    itself on its surest predictions.

    Parameters
    ----------
    learner : estimator
        A classifier, or a `KNeighborsRegressor`. It is cloned, and not changed.
    n_neighbors : int, default=10
        For label spreading, how many neighbours each row is joined to in the graph.
    threshold : float, default=0.75
        For self-training, the probability at which a predicted label is taken as true.

    Attributes
    ----------
    transduction_ : ndarray
        The labels that were given: first to the rows of X that had none, then to the rows of `unlabeled`.
    learner_ : estimator
        The learner, fitted on all rows.
    classes_ : ndarray of shape (n_classes,)
        The classes, if the learner is a classifier.

    Examples
    --------
    >>> import nearkin as nk
    >>> model = Transductive(nk.KNeighborsClassifier(1), n_neighbors=2)
    >>> model.fit([[0], [10]], ["a", "b"], unlabeled=[[2], [4], [6], [10.5], [11]]).transduction_.tolist()
    ['a', 'a', 'a', 'b', 'b']
    """

    complexity_parameters = NeighborsPredictor.complexity_parameters

    transduction_: Annotated[np.ndarray, Saved(dtype=None, shape=(None,))]

    def __init__(self, learner: BaseEstimator, *, n_neighbors: int = 10, threshold: float = 0.75) -> None:
        self.learner = learner
        self.n_neighbors = n_neighbors
        self.threshold = threshold

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def fit(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, unlabeled: Data | None = None
    ) -> Self:
        """Label the unlabelled rows, and fit the learner on all rows.

        A row of X is unlabelled if its y is None or NaN. `unlabeled` holds further such rows, each with a
        weight of 1.
        """
        self._check_params()
        rows = self._rows(X, y, sample_weight, unlabeled)
        truth, is_unlabelled = rows.truth.copy(), ~rows.is_known
        if is_unlabelled.any():
            truth[is_unlabelled] = self._label(rows)
        self._adopt(rows.fit(clone(self.learner), truth, np.arange(len(truth))))
        self.transduction_ = rows.targets(truth[is_unlabelled])
        return self

    def _label(self, rows: _PartlyLabelled) -> np.ndarray:
        if rows.classes is not None and len(rows.classes) == 1:
            notify("the labelled rows have only one class, so every row is given it")
            return rows.truth[~rows.is_known]
        if isinstance(self.learner, NeighborsPredictor):
            return self._spread(rows)
        with quietly():
            return self._transductive_svm(rows) if isinstance(self.learner, SVC) else self._self_train(rows)

    def _check_params(self) -> None:
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_number("threshold", self.threshold, 0)
        if self.threshold > 1:
            raise NearkinError(f"threshold is a probability, from 0 to 1, not {self.threshold!r}")
        if is_pairwise(self.learner):
            raise NearkinError(
                "unlabelled rows cannot join a precomputed matrix; give the rows and a measure"
            )
        if not is_classifier(self.learner) and not isinstance(self.learner, NeighborsPredictor):
            raise NearkinError(
                f"{type(self.learner).__name__} gains nothing from its own predictions; with unlabelled "
                "rows, use a classifier or nearest neighbours"
            )

    def _rows(
        self, X: Data, y: Vector, sample_weight: Vector | None, unlabeled: Data | None
    ) -> _PartlyLabelled:
        X = self._as_read(X)
        count, target = row_count(X), ravel_target(as_target(y))
        is_known = ~missing_targets(target)
        checked_target(np.zeros(target.shape), count)
        with quietly():
            known = labelled_rows(target)[1]
        known, weights = checked_target(known, len(known)), checked_weights(sample_weight, count)
        if not weights[is_known].any():
            raise NearkinError("every labelled row has a sample weight of zero; give some of them weight")
        classes, values = (
            encode_classes(known) if is_classifier(self.learner) else (None, numeric_target(known))
        )
        if unlabeled is not None and (added := row_count(unlabeled)):
            X = self._joined(X, unlabeled)
            is_known, weights = np.append(is_known, np.zeros(added, bool)), np.append(weights, np.ones(added))
        # The filler is a real target, because a subclass may refuse zeros.
        truth = np.full(len(is_known), values[0])
        truth[is_known] = values
        return _PartlyLabelled(X, is_known, truth, classes, weights, sample_weight is not None)

    def _as_read(self, X: Data) -> Data:
        """X as the learner would read it: a measure may take bare rows for series or text."""
        if not is_exact(self.learner):
            return X
        inner = self.learner
        while isinstance(inner, MetaLearner):
            inner = inner_estimator(inner)
        if isinstance(inner, Transfer):
            with quietly():
                return inner._unwrapped().encode_rows(X, learning=True)
        if not takes_tables(self.learner):
            return X
        measure = getattr(inner, "kernel", None)
        if isinstance(inner, NeighborsPredictor):
            measure = as_distance(inner.metric, inner.p, inner.metric_params)
        return learn_table_for(measure if isinstance(measure, Measure) else None, X, self.kinds, copy=True)

    def _joined(self, X: Data, unlabeled: Data) -> Data:
        if isinstance(X, Table):
            try:
                return concatenate_tables(
                    [X, encode_table(unlabeled, X.schema, X.positions, "Transductive", learning=True)]
                )
            except NearkinError as error:
                raise NearkinError(f"in the unlabelled rows: {error}") from None
        return joined_rows([X, unlabeled])

    def _finder(self, rows: _PartlyLabelled) -> NeighborsPredictor | NearestNeighbors:
        """A search among all rows. A learned distance must not see the fillers of the unlabelled ones."""
        learner = self.learner
        if not traits_of(as_distance(learner.metric, learner.p, learner.metric_params)).is_supervised:
            return rows.fit(clone(learner), rows.truth, np.arange(len(rows.truth)))
        shared = NearestNeighbors().get_params().keys() & learner.get_params().keys()
        finder = NearestNeighbors(**{name: getattr(learner, name) for name in shared})
        truth = (rows.truth if rows.classes is None else rows.truth.astype(str)).astype(object)
        truth[~rows.is_known | (rows.weights == 0)] = None
        return finder.fit(rows.X, truth)

    def _spread(self, rows: _PartlyLabelled) -> np.ndarray:
        count, mass = len(rows.truth), rows.weights * rows.is_known
        with quietly():
            distances, neighbors = self._finder(rows).kneighbors(None, min(self.n_neighbors, count - 1))
        if rows.classes is None:
            middle = rows.truth[rows.is_known].mean()
            truth = middle + spread(distances, neighbors, rows.truth[:, None] - middle, mass)[:, 0]
            is_reached = ~np.isnan(truth)
        else:
            shares = spread(distances, neighbors, rows.truth[:, None] == np.arange(len(rows.classes)), mass)
            truth, is_reached = np.nan_to_num(shares).argmax(axis=1), ~np.isnan(shares[:, 0])
        truth[rows.is_known] = rows.truth[rows.is_known]
        if len(cut_off := np.flatnonzero(~is_reached & ~rows.is_known)):
            notify(
                f"no path in the neighbour graph leads from a label to {counted(len(cut_off), 'row')}, "
                "so they take the label of the nearest row that has one; label some of them"
            )
            with quietly():
                nearest = rows.fit(
                    self.learner.with_params({"n_neighbors": 1}), truth, np.flatnonzero(is_reached)
                )
                found = nearest.predict(take_rows(rows.X, cut_off))
            truth[cut_off] = found if rows.classes is None else class_indices(found, rows.classes)
        return truth[~rows.is_known]

    def _transductive_svm(self, rows: _PartlyLabelled) -> np.ndarray:
        svm = self.learner.with_params(ONE_VS_REST)
        unlabelled = take_rows(rows.X, np.flatnonzero(~rows.is_known))

        def decisions(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
            model = fit_weighted(svm, rows.X, rows.targets(labels), weights)
            return model_response(model, unlabelled, DECISION_VALUES, rows.classes)

        return transductive_svm(decisions, rows.codes, rows.weights)

    def _self_train(self, rows: _PartlyLabelled) -> np.ndarray:
        if not hasattr(self.learner, "predict_proba"):
            raise NearkinError(
                f"self-training needs probabilities, which {type(self.learner).__name__} does not give; "
                f"choose another learner, or give {setting('probability', True)} if it has that"
            )
        unlabelled = take_rows(rows.X, np.flatnonzero(~rows.is_known))

        def probabilities(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
            model = rows.fit(clone(self.learner), labels, np.flatnonzero(weights))
            return model_response(model, unlabelled, PROBABILITIES, rows.classes)

        return self_train(probabilities, rows.codes, rows.weights, self.threshold)

    predict = delegate("predict")
    predict_proba = delegate("predict_proba")
    decision_function = delegate("decision_function")

    def score(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the learner's own score: the accuracy, or R^2."""
        return self._model.score(X, y, sample_weight=sample_weight)

    def summary(self) -> str:
        how = "a transductive SVM" if isinstance(self.learner, SVC) else "self-training"
        if isinstance(self.learner, NeighborsPredictor):
            how = f"spreading over a graph of {counted(self.n_neighbors, 'neighbour')}"
        return f"Labelled {counted(len(self.transduction_), 'row')} by {how}\n{self._model}"
