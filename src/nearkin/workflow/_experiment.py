"""The steps that evaluating, comparing and training share: tune on some rows, fit, and test on others."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from nearkin import selection  # whose wrappers and searches are loaded only if they are used
from nearkin._runtime import NearkinError, compile_packages, option
from nearkin.catalogue import packages_of
from nearkin.data import Params, report_wild_cells, require_two_classes, wild_cells_reported
from nearkin.selection import (
    PREDICTIONS,
    PROBABILITIES,
    CandidateSet,
    Costs,
    Estimator,
    EstimatorT,
    Folds,
    Predictor,
    Samples,
    Splitting,
    Tuner,
    clone_with,
    cost_metric,
    find_metric,
    fit_weighted,
    last_step_metadata,
    positive_index,
    takes_tables,
)
from nearkin.workflow._decisions import Decision, is_cutoff
from nearkin.workflow._problem import Problem


@dataclass(frozen=True)
class Effort:
    """Large data needs fewer folds for the same certainty, and could not afford more."""

    outer_folds: int
    inner_folds: int
    tuning_rows: int = 6_000
    comparing_rows: int = 50_000

    @classmethod
    def for_rows(cls, rows: int) -> "Effort":
        return cls(10, 5) if rows <= 2_500 else cls(5, 3) if rows <= 10_000 else cls(3, 3)


def _splits_by_group(estimator: Estimator) -> bool:
    if isinstance(estimator, selection.GridSearchCV):
        return bool(get_routing_for_object(estimator.cv).consumes("split", ["groups"]))
    return isinstance(estimator, selection.FeatureSelector)


class Experiment:
    """The rows, the way to split them, and the metric, which all learners in a comparison share."""

    def __init__(
        self,
        problem: Problem,
        estimators: Sequence[Estimator],
        metric: str | None,
        costs: Costs | None,
        seed: int,
        folds: Folds = 10,
        holdout: float | None = None,
        decision: Decision = Decision(),  # noqa: B008
    ) -> None:
        self.decision, metric = decision, decision.checked_metric(problem.task, metric, costs is not None)
        start = time.perf_counter()
        compile_packages(packages_of(estimators), len(problem.y))
        self.problem, self.compile_seconds = problem, time.perf_counter() - start
        self.samples = samples = Samples(
            estimators[0], problem.X, problem.y, problem.weights, groups=problem.groups, times=problem.times
        )
        samples.require_truth(estimators[0])
        if samples.classes is not None:
            require_two_classes(samples.classes)
        for estimator in filter(takes_tables, estimators):
            samples.table(estimator)
        self.all_rows, self.effort = np.arange(samples.count), Effort.for_rows(samples.count)
        self.splitting = Splitting(folds, holdout, seed, samples.strata, problem.groups, problem.times)
        self.costs = None if costs is None else self._checked_costs(costs, metric)
        if self.costs is None and metric == "cost":
            raise NearkinError(f"the metric cost needs the costs, as in {option('costs', 'costs.csv')}")
        self.metric = find_metric(metric, problem.task) if self.costs is None else cost_metric(self.costs)
        # The place of the class that is to be found.
        self.positive = None
        if samples.classes is not None:
            named = decision.positive
            if named is None and is_cutoff(estimators[0]):
                named = estimators[0].get_params()["positive"]
            self.positive = positive_index(named, samples.classes, samples.truth, samples.weights)
        if self.metric.name == "average_precision":
            self.metric = selection.average_precision_metric(self.positive)
        # Otherwise the score rests on probabilities, and predictions follow from those.
        self.scores_own_predictions = self.costs is None and self.metric.response == PREDICTIONS
        for estimator in estimators:
            if takes_tables(estimator) and any(
                name.endswith("preprocess") and value for name, value in estimator.get_params().items()
            ):
                report_wild_cells(
                    samples.table(estimator), samples.truth, samples.classes is not None, problem.rows
                )
                break

    def _checked_costs(self, costs: Costs, metric: str | None) -> np.ndarray:
        if self.samples.classes is None:
            raise NearkinError(
                "costs weigh wrong classes, so they do not apply to regression; leave them out"
            )
        if metric not in (None, "cost"):
            raise NearkinError(f"with costs the metric is the cost; leave out {option('metric', metric)}")
        return selection.cost_matrix(costs, self.samples.classes)

    def for_metric(self, estimator: EstimatorT) -> EstimatorT:
        """The estimator, set to give probabilities if the metric needs them."""
        if self.metric.response != PROBABILITIES or hasattr(estimator, "predict_proba"):
            return estimator
        if "probability" not in estimator.get_params():
            raise NearkinError(f"{type(estimator).__name__} gives no probabilities; choose another metric")
        return clone_with(estimator, {"probability": True})

    def tune(
        self, estimator: Estimator, rows: np.ndarray, keep: Sequence[str] = (), n_jobs: int | None = None
    ) -> Params:
        metric = self.metric if self.costs is None else selection.calibrated_cost(self.costs)
        inner = self.splitting.inner(self.effort.inner_folds)
        tuner = Tuner(self.samples.sharing_values, inner, metric, self.effort.tuning_rows, n_jobs)
        return tuner.tune(estimator, rows, keep)

    def metadata(self, estimator: Estimator) -> Params:
        """The groups and times for an estimator's `fit`, where a table does not carry them to it."""
        groups = self.splitting.groups
        if groups is not None and _splits_by_group(estimator):
            return {"groups": groups}
        return last_step_metadata(estimator, {"groups": groups, "time": self.splitting.times})

    def cost_sensitive(self, estimator: Estimator) -> "selection.CostSensitive":
        assert self.costs is not None
        assert self.samples.classes is not None
        labels = self.samples.classes.tolist()
        unusual = np.argwhere(self.costs != 1 - np.eye(len(labels)))
        costs = {(labels[row], labels[column]): float(self.costs[row, column]) for row, column in unusual}
        return selection.CostSensitive(
            estimator, costs, cv=self.effort.inner_folds, random_state=self.splitting.seed
        )

    def _final(
        self, estimator: EstimatorT, params: Params
    ) -> "tuple[EstimatorT | selection.CostSensitive, Params]":
        """The estimator to fit, with these parameters and any costs, and what else its `fit` is given."""
        final, groups = clone_with(estimator, params), self.splitting.groups
        if self.costs is None:
            return final, self.metadata(final)
        return self.cost_sensitive(final), {} if groups is None else {"groups": groups}

    def fit(self, estimator: Predictor, params: Params, rows: np.ndarray | None = None) -> Predictor:
        """The model for the user, with its notices: of all rows, or of some."""
        return self.fit_as_given(*self._final(estimator, params), rows)

    def fit_as_given(self, final: Predictor, fit_params: Params, rows: np.ndarray | None) -> Predictor:
        with wild_cells_reported():
            if rows is not None:
                return self.samples.fit(final, rows, fit_params)
            is_at_random = self.splitting.groups is None and self.splitting.times is None
            X = self.samples.X if is_at_random or not takes_tables(final) else self.samples.table(final)
            return fit_weighted(final, X, self.samples.y, self.samples.weights, **fit_params)

    def as_candidate(self, estimator: Estimator, params: Params, samples: Samples) -> CandidateSet:
        """What `fit` would fit, for `score_candidates`."""
        final, fit_params = self._final(estimator, params)
        return CandidateSet(final, samples, fit_params=fit_params)


def with_feature_selection(
    estimator: Estimator, method: str, task: str, metric: str | None, costs: Costs | None, seed: int
) -> "selection.FeatureSelector":
    """The estimator on the columns that do best by the metric or the costs."""
    if costs is None and metric not in (None, "cost"):
        needs_probabilities = find_metric(metric, task).response == PROBABILITIES
        if needs_probabilities and "probability" in estimator.get_params():
            estimator = clone_with(estimator, {"probability": True})
    return selection.FeatureSelector(estimator, method, metric=metric, costs=costs, random_state=seed)
