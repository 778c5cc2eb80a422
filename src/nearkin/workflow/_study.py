"""The steps that evaluating, comparing and training share: tune on some rows, fit, and test on others."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from nearkin._runtime import NearkinError, option
from nearkin.data import CLASSIFICATION, Candidate, Learner, require_two_classes
from nearkin.selection import (
    PREDICTIONS,
    PROBABILITIES,
    CostSensitive,
    Estimate,
    Examples,
    FeatureSelector,
    Fold,
    GridSearchCV,
    Split,
    Splitting,
    Tuned,
    Tuner,
    calibrated_cost,
    configured,
    cost_matrix,
    cost_metric,
    find_metric,
    fit_weighted,
    takes_tables,
)
from nearkin.workflow._problem import Problem


@dataclass(frozen=True)
class Effort:
    """Large data needs fewer folds for the same certainty, and could not afford more."""

    outer_folds: int
    inner_folds: int
    tuning_rows: int = 6_000
    comparing_rows: int = 50_000

    @classmethod
    def suiting(cls, rows: int) -> "Effort":
        return cls(10, 5) if rows <= 2_500 else cls(5, 3) if rows <= 10_000 else cls(3, 3)


@dataclass(frozen=True, eq=False)
class Trial:
    """One learner on one split. `answers` has the predictions, and whatever else the metric reads."""

    tuned: Tuned | None
    answers: dict[str, np.ndarray]
    size: tuple[int, str] | None
    seconds: float


def _splits_by_group(estimator: Any) -> bool:
    if isinstance(estimator, GridSearchCV):
        return bool(get_routing_for_object(estimator.cv).consumes("split", ["groups"]))
    return isinstance(estimator, FeatureSelector)


class Study:
    def __init__(
        self,
        problem: Problem,
        estimators: Sequence[Any],
        metric: str | None,
        costs: Any,
        seed: int,
        folds: Any = 10,
        holdout: float | None = None,
    ) -> None:
        self.examples = examples = Examples(estimators[0], problem.X, problem.y, problem.weights)
        if examples.truth is None:
            raise NearkinError(f"{type(estimators[0]).__name__} is neither a classifier nor a regressor")
        if problem.task == CLASSIFICATION:
            require_two_classes(examples.classes)
        for estimator in filter(takes_tables, estimators):
            examples.table(estimator)
        self.everyone, self.effort = np.arange(examples.count), Effort.suiting(examples.count)
        classes = None if examples.classes is None else examples.truth
        self.splitting = Splitting(folds, holdout, seed, classes, problem.groups, problem.times)
        self.costs = None if costs is None else self._checked_costs(costs, metric)
        if self.costs is None and metric == "cost":
            raise NearkinError(f"the metric cost needs the costs, as in {option('costs', 'costs.csv')}")
        self.metric = find_metric(metric, problem.task) if self.costs is None else cost_metric(self.costs)

    def _checked_costs(self, costs: Any, metric: str | None) -> np.ndarray:
        if self.examples.classes is None:
            raise NearkinError(
                "costs weigh wrong classes, so they do not apply to regression; leave them out"
            )
        if metric not in (None, "cost"):
            raise NearkinError(f"with costs the metric is the cost; leave out {option('metric', metric)}")
        return cost_matrix(costs, self.examples.classes)

    def readied(self, estimator: Any) -> Any:
        """The estimator, able to answer what the metric asks."""
        if self.metric.reads != PROBABILITIES or hasattr(estimator, "predict_proba"):
            return estimator
        if "probability" not in estimator.get_params():
            raise NearkinError(f"{type(estimator).__name__} gives no probabilities; choose another metric")
        return configured(estimator, {"probability": True})

    def tune(
        self, estimator: Any, rows: np.ndarray, keep: Sequence[str] = (), n_jobs: int | None = None
    ) -> Tuned:
        metric = self.metric if self.costs is None else calibrated_cost(self.costs)
        inner = self.splitting.inner(self.effort.inner_folds)
        tuner = Tuner(self.examples.sharing_values, inner, metric, self.effort.tuning_rows, n_jobs)
        return tuner.tune(estimator, rows, keep)

    def _finished(self, estimator: Any, params: Candidate) -> tuple[Any, dict[str, Any]]:
        """The estimator to fit, and what else its `fit` is given."""
        estimator = configured(estimator, params)
        groups = self.splitting.groups
        if self.costs is None:
            return estimator, {"groups": groups} if groups is not None and _splits_by_group(estimator) else {}
        labels = self.examples.classes.tolist()
        unusual = np.argwhere(self.costs != 1 - np.eye(len(labels)))
        costs = {
            (labels[actual], labels[given]): float(self.costs[actual, given]) for actual, given in unusual
        }
        wrapped = CostSensitive(
            estimator, costs, cv=self.effort.inner_folds, random_state=self.splitting.seed
        )
        return wrapped, {} if groups is None else {"groups": groups}

    def fit(self, estimator: Any, params: Candidate, rows: np.ndarray | None = None) -> Any:
        """The model for the user, with its notices: of all rows, or of some."""
        estimator, extra = self._finished(estimator, params)
        if rows is not None:
            return Fold(estimator, [{}], self.examples, rows, rows, extra).model(0)
        fit_weighted(estimator, self.examples.X, self.examples.y, self.examples.weights, **extra)
        return estimator

    def trial(self, estimator: Any, split: Split, tune: bool, keep: Sequence[str] = ()) -> Trial:
        start = time.perf_counter()
        tuned = self.tune(estimator, split[0], keep) if tune else None
        examples = self.examples.sharing_values if tune else self.examples
        estimator, extra = self._finished(estimator, tuned.params if tuned else {})
        fold = Fold(estimator, [{}], examples, *split, extra)
        answers = {what: fold.read(0, what) for what in {PREDICTIONS, self.metric.reads}}
        size = (
            fold.model(0).model_size() if isinstance(estimator, Learner) and not fold.sees_one_class else None
        )
        return Trial(tuned, answers, size, time.perf_counter() - start)

    def estimate(self, trials: Sequence[Trial], splits: list[Split]) -> Estimate:
        tested = np.concatenate([test for _, test in splits])
        answer = np.concatenate([trial.answers[self.metric.reads] for trial in trials])
        truth, weights = self.examples.truth[tested], self.examples.weights_of(tested)
        return Estimate.of(self.metric, truth, answer, weights, self.splitting.blocks(splits))
