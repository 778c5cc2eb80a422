"""Decide by a threshold that meets a goal."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, notify, quoted
from nearkin.data import Data, Explanation, Params, Saved, SymbolicRow, Table, Vector, require_two_classes
from nearkin.selection._calibration import Calibration, calibrated_probabilities, symbolic_probabilities
from nearkin.selection._engine import held_out_responses
from nearkin.selection._estimate import HeldOut
from nearkin.selection._estimators import fit_weighted
from nearkin.selection._fold import CandidateSet
from nearkin.selection._meta import MetaLearner, inner_grid
from nearkin.selection._protocols import Estimator, Folds
from nearkin.selection._responses import PROBABILITIES, scoring_response
from nearkin.selection._rows import row_count, take_rows
from nearkin.selection._samples import Samples, single_target
from nearkin.selection._thresholds import (
    MEASURES,
    Goal,
    ThresholdCurve,
    least_reaching,
    positive_index,
    thresholded,
)
from nearkin.symbolic import Answers, lookup, where

# Rows of equal probability that make up more than this share of a goal's measure deserve a notice.
_COARSE_STEP = 0.05


@dataclass(eq=False, repr=False)
class Cutoff(ClassifierMixin, MetaLearner):
    """Make any classifier predict one class from the probability at which a goal is met.

    Give one of `recall`, `precision` and `share`. The threshold is set on cross-validated predictions. Rows
    below it get the likeliest of the other classes.

    Parameters
    ----------
    learner : classifier
        A copy is fitted. If it gives no probabilities, its decision values are calibrated.
    recall : float, optional
        Find at least this share of the positive rows, with as few calls as possible.
    precision : float, optional
        Find as many as possible while at least this share of the calls is right. If no threshold does that,
        `fit` raises an error that gives the best precision there is.
    share : float, optional
        Call at most this share of all rows positive.
    positive : class, optional
        The class to find. The default is the rarest.
    cv : int, splitter or iterable of splits, default=5
        The folds that give the held-out rows.
    random_state : int, default=0
        The seed that assigns rows to folds.
    n_jobs : int, optional
        The number of threads. The default is one for each core.

    Attributes
    ----------
    learner_ : classifier
        The classifier, fitted on all rows.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    positive_ : class
        The class that is predicted from the threshold up.
    threshold_ : float
        The threshold on its probability.
    recall_, precision_, share_ : float
        What the threshold gave on the held-out rows.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:breast_cancer")
    >>> model = Cutoff(nk.learner("logistic"), recall=0.99).fit(X, y)
    >>> model.positive_, model.recall_ >= 0.99, model.threshold_ < 0.5
    ('malignant', True, True)
    """

    learner: Estimator
    _: KW_ONLY
    recall: float | None = None
    precision: float | None = None
    share: float | None = None
    positive: Hashable = None
    cv: Folds = 5
    random_state: int | None = 0
    n_jobs: int | None = None

    classes_: np.ndarray = field(init=False)
    threshold_: Annotated[float, Saved(low=0, high=1)] = field(init=False)
    recall_: Annotated[float, Saved(low=0, high=1)] = field(init=False)
    precision_: Annotated[float, Saved(low=0, high=1)] = field(init=False)
    share_: Annotated[float, Saved(low=0, high=1)] = field(init=False)
    _positive: Annotated[int, Saved(low=0)] = field(init=False)
    _calibration: Annotated[Calibration | None, Saved()] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    @property
    def _goal(self) -> Goal:
        if (goal := Goal.of(self.recall, self.precision, self.share)) is None:
            raise NearkinError("a cut-off needs a goal: give one of recall, precision and share")
        return goal

    def _check_params(self) -> None:
        if not hasattr(self.learner, "fit") or not is_classifier(self.learner):
            raise NearkinError(f"a cut-off needs a classifier, which {type(self.learner).__name__} is not")
        self._goal  # noqa: B018

    def fit(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, groups: Vector | None = None
    ) -> Self:
        """Fit the learner on all rows, and set the threshold on held-out rows.

        Parameters
        ----------
        X : table or list of items
            The rows to learn from.
        y : array-like of shape (n_rows,)
            The target of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which counts in the fits and in the goal.
        groups : array-like of shape (n_rows,), optional
            The group of each row. The rows of a group stay in one fold.

        Returns
        -------
        self
        """
        self._check_params()
        samples = Samples(self.learner, X, single_target(y, row_count(X)), sample_weight)
        assert samples.classes is not None
        require_two_classes(samples.classes)
        positive = positive_index(self.positive, samples.classes, samples.truth, samples.weights)
        model = fit_weighted(clone(self.learner), X, samples.given_y, samples.weights)
        splits = samples.splitting(self.cv, self.random_state, groups).split(np.arange(samples.count))
        response = scoring_response(self.learner)
        [scores] = held_out_responses(CandidateSet(self.learner, samples), splits, response, self.n_jobs)
        assert scores is not None
        set_threshold(self, model, samples.classes, positive, samples.held_out(splits), scores)
        return self

    @property
    def positive_(self) -> Hashable:
        """The class that is predicted from the threshold up."""
        return self.classes_.tolist()[self._positive]

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the probabilities that decisions rest on. The predicted class need not be the likeliest."""
        return calibrated_probabilities(self._model, X, self.classes_, self._calibration)

    def predict(self, X: Data) -> np.ndarray:
        """Predict the positive class where its probability reaches the threshold."""
        return self.predict_with_proba(X)[0]

    def predict_with_proba(self, X: Data) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.predict_proba(X)
        return self.classes_[thresholded(probabilities, self._positive, self.threshold_)], probabilities

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the learner's score for one row, and add the threshold and the decision."""
        own = super().explain(X, row)
        predicted, [probabilities] = self.predict_with_proba(take_rows(X, np.array([row % row_count(X)])))
        facts = {f"probability of {quoted(self.positive_)}": float(probabilities[self._positive])}
        details = own.details | {"cut-off": facts | {"threshold": self.threshold_}}
        return replace(own, prediction=predicted.tolist()[0], details=details)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        own, others = super()._symbolic(row), np.delete(np.arange(len(self.classes_)), self._positive)
        probabilities = symbolic_probabilities(self._model, own, self.classes_, self._calibration)
        is_reached = probabilities[self._positive] >= least_reaching(self.threshold_)
        other = others[0] if len(others) == 1 else lookup(probabilities[others].argmax(), others)
        return Answers(where(is_reached, self._positive, other), probabilities)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        return inner_grid(self.learner, table, y)

    def summary(self) -> str:
        goal = self._goal
        return (
            f"Says {quoted(self.positive_)} from a probability of {self.threshold_:.4g} up, "
            f"for a {goal.measure} of {goal.value:.1%}\n  on held-out rows: recall {self.recall_:.1%}, "
            f"precision {self.precision_:.1%}, share of the rows {self.share_:.1%}\n{self._model}"
        )

    def _after_load(self) -> None:
        super()._after_load()
        classes, calibration = getattr(self, "classes_", None), self._calibration
        if not isinstance(classes, np.ndarray) or not self._positive < len(classes) > 1:
            raise ValueError("the positive class is not among the classes")
        if calibration is not None and calibration.offsets.shape != classes.shape:
            raise ValueError("the calibration does not fit the classes")


def set_threshold(
    wrapper: Cutoff,
    model: Estimator,
    classes: np.ndarray,
    positive: int,
    held_out: HeldOut,
    scores: np.ndarray,
) -> np.ndarray:
    """Put the wrapper around a fitted model, given its held-out `scoring_response`. Gives probabilities."""
    truth, weights, goal, calibration = held_out.truth, held_out.weights, wrapper._goal, None
    if scoring_response(model) != PROBABILITIES:
        calibration = Calibration.learn(truth, scores, weights)
        scores = calibration.probabilities(scores)
    curve = ThresholdCurve.of(classes.tolist()[positive], truth == positive, scores[:, positive], weights)
    threshold = goal.threshold(curve)
    place = np.count_nonzero(curve.thresholds >= threshold) - 1
    reached = {name: min(float(getattr(curve, name)[place]), 1.0) for name in MEASURES}
    is_coarse = len(curve.thresholds) < curve.calls[-1] / 2 and goal.measure != "precision"
    if is_coarse and abs(reached[goal.measure] - goal.value) > _COARSE_STEP * min(1, 5 * goal.value):
        notify(
            f"many rows have the same probability, so the nearest {goal.measure} that meets the goal is "
            f"{reached[goal.measure]:.1%}; a learner such as boosting or logistic has finer steps"
        )
    wrapper.recall_, wrapper.precision_, wrapper.share_ = reached.values()
    wrapper.threshold_, wrapper._positive, wrapper._calibration = min(threshold, 1.0), positive, calibration
    wrapper._adopt(model)
    wrapper.classes_ = classes
    return scores


def goal_of(model: Cutoff) -> Goal:
    return model._goal
