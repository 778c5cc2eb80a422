"""Test a learner on folds or on separate rows, and note the result on the model."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin import selection  # whose wrappers are loaded only if they are used
from nearkin._runtime import NearkinError, listing, notify, quietly
from nearkin.data import (
    ColumnRanking,
    Learner,
    Params,
    Record,
    checked_target,
    encode_classes,
    match_labels,
    numeric_target,
)
from nearkin.selection import (
    INTERVALS,
    METRICS,
    PREDICTIONS,
    CandidateSet,
    Cluster,
    Fold,
    HeldOut,
    Metric,
    Predictor,
    Response,
    Split,
    Splitting,
    class_indices,
    cost_metric,
    decision_method,
    is_exact,
    model_responses,
    score_candidates,
    scoring_response,
)
from nearkin.workflow._decisions import Responses, decision_scores, has_intervals
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._problem import Problem
from nearkin.workflow._shuffling import Shuffled, Shuffling

_ALWAYS = {"classification": ("accuracy", "kappa"), "regression": ("rmse", "mae", "r2")}
# Beyond this many, the scores of each row for each class are kept only if something needs them.
_MOST_SCORES = 50_000_000
_FEWEST_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Tested:
    """A model's responses for rows that it has not seen, and the metric that judges them."""

    held_out: HeldOut
    responses: Responses
    classes: np.ndarray | None
    metric: Metric
    importance: ColumnRanking | None = None

    def scores(self, model: Predictor) -> tuple[dict[str, float], float]:
        """By name, and the standard error of the metric's."""
        held_out, main = self.held_out, self.metric
        estimate = held_out.estimate(main, self.responses[main.response])
        found = scores_of(model, main, self.classes, held_out.truth, self.responses, held_out.weights)
        return found | {main.name: estimate.value}, estimate.std_error


def scores_of(
    model: Predictor,
    main: Metric,
    classes: np.ndarray | None,
    truth: np.ndarray,
    responses: Responses,
    weights: np.ndarray | None,
) -> dict[str, float]:
    metrics = {name: METRICS[name] for name in _ALWAYS[main.task]} | {main.name: main}
    found = {name: metric(truth, responses[metric.response], weights) for name, metric in metrics.items()}
    return found | decision_scores(model, classes, truth, responses, weights)


def needed_responses(model: Predictor, metric: Metric) -> list[Response]:
    """What `scores_of` reads."""
    intervals: list[Response] = [INTERVALS] * has_intervals(model)
    return list(dict.fromkeys([PREDICTIONS, metric.response, *intervals]))


def kept_responses(experiment: Experiment, model: Predictor) -> list[Response]:
    """Those, and the scores of the classes where a classifier has any."""
    samples, needed = experiment.samples, needed_responses(model, experiment.metric)
    has_scores = hasattr(model, "classes_") and decision_method(model) != "predict"
    is_wanted = has_scores and 0 < samples.count * samples.n_classes <= _MOST_SCORES
    return list(
        dict.fromkeys(needed + [scoring_response(model)] * (is_wanted or bool(experiment.decision.goal)))
    )


def shuffled(shuffling: Shuffling | None, model: Any, test: np.ndarray) -> Shuffled | None:
    """Another library's estimator may refuse mixed rows, which must not cost the user the scores."""
    with nullcontext() if is_exact(model) else suppress(Exception):
        return None if shuffling is None else shuffling.run(model, test)
    return None


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Fits the estimator with its `params` on each split, or without any, tunes it there first."""

    experiment: Experiment
    estimator: Predictor
    params: Params | None
    wanted: Sequence[Response]
    shuffling: Shuffling | None = None
    keep: Sequence[str] = ()
    n_jobs: int | None = None

    def run(self, splitting: Splitting, splits: list[Split], cluster: Cluster) -> Tested:
        experiment, samples = self.experiment, self.experiment.samples
        tried = CandidateSet(self.estimator, samples)
        tried = (
            tried if self.params is None else experiment.as_candidate(self.estimator, self.params, samples)
        )
        [results], _ = score_candidates(
            [tried], splits, partial(_test, self), self.n_jobs, cluster, "Testing"
        )
        responses = {each: np.concatenate([part[each] for part, _ in results]) for each in self.wanted}
        parts = [each for _, each in results]
        ranking = self.shuffling.ranking(parts, experiment.positive) if self.shuffling else None
        held_out = samples.held_out(splits, splitting.blocks(splits))
        return Tested(held_out, responses, samples.classes, experiment.metric, ranking)


def _test(plan: CrossValidation, fold: Fold) -> list[tuple[Responses, Shuffled | None]]:
    experiment, [test] = plan.experiment, fold.parts
    if plan.params is None:
        params = experiment.tune(plan.estimator, fold.train, plan.keep, plan.n_jobs)
        fold = Fold(
            experiment.as_candidate(plan.estimator, params, experiment.samples.sharing_values), fold.rows
        )
    if fold.sees_one_class:
        return [({response: fold.response(0, response) for response in plan.wanted}, None)]
    model, samples = fold.model(0), fold.samples
    responses = model_responses(
        model, samples.features(model, test, fold.train), plan.wanted, samples.classes
    )
    return [(responses, shuffled(plan.shuffling, model, test))]


def with_decision(
    experiment: Experiment, model: Predictor, splits: list[Split], tested: Tested
) -> tuple[Predictor, Tested]:
    """The model with any cut-off or intervals, set on its responses for these splits, and the wrapper's."""
    if not experiment.decision.wraps:
        return model, tested
    values = tested.responses[PREDICTIONS if tested.classes is None else scoring_response(model)]
    wrapper, own = experiment.decision.wrapped(
        model,
        experiment.samples,
        experiment.positive,
        splits,
        tested.held_out,
        values,
        experiment.splitting.seed,
    )
    return wrapper, replace(tested, responses=tested.responses | own)


def decided_on_inner_folds(
    experiment: Experiment,
    estimator: Predictor,
    params: Params,
    model: Predictor,
    rows: np.ndarray,
    n_jobs: int | None,
    cluster: Cluster,
) -> tuple[Predictor, Tested]:
    """`with_decision`, by a cross-validation of the model's own training rows."""
    splitting = experiment.splitting.inner(max(experiment.effort.outer_folds, _FEWEST_FOLDS))
    splits, wanted = splitting.split(rows), kept_responses(experiment, model)
    plan = CrossValidation(experiment, estimator, params, wanted, n_jobs=n_jobs)
    return with_decision(experiment, model, splits, plan.run(splitting, splits, cluster))


def responses_on(
    experiment: Experiment, model: Predictor, split: Split, wanted: Sequence[Response]
) -> Responses:
    X = experiment.samples.features(model, split[1], split[0])
    with quietly():
        return model_responses(model, X, wanted, experiment.samples.classes)


def truth_of(test: Problem, known: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray]:
    """The `known` classes with any new ones, and each row's place among them; or None and the numbers."""
    target = checked_target(test.y, len(test.y))
    if known is None:
        return None, numeric_target(target)
    target = match_labels(target, known)
    if unseen := sorted(set(target.tolist()) - set(known.tolist()), key=str):
        if len(unseen) == len(set(target.tolist())):
            raise NearkinError(
                f"the test rows' classes ({listing(unseen)}) are not the training rows' "
                f"({listing(known)}); spell them alike"
            )
        notify(f"classes that training lacked count as errors in the test rows: {listing(unseen)}")
    classes = encode_classes(np.concatenate([known, target]))[0]
    return classes, class_indices(target, classes)


def metric_on(model: Any, metric: Metric, classes: np.ndarray | None, positive: int | None) -> Metric:
    """A metric that names classes by their places, for these classes."""
    if metric.name == "cost" and classes is not None and isinstance(model, selection.CostSensitive):
        return cost_metric(selection.cost_matrix(model.costs, classes))
    return selection.average_precision_metric(positive) if metric.name == "average_precision" else metric


def one_sample(truth: np.ndarray, weights: np.ndarray | None, are_classes: bool) -> HeldOut:
    """Rows that one model predicts, in blocks for the standard error."""
    rows = np.arange(len(truth))
    return HeldOut(
        truth, weights, Splitting(classes=truth if are_classes else None).blocks([(rows[:0], rows)])
    )


def note_result(
    model: object,
    experiment: Experiment,
    scores: dict[str, float] | None = None,
    std_error: float | None = None,
    importance: ColumnRanking | None = None,
) -> None:
    """Keep with one of nearkin's models what is to be expected of it."""
    if isinstance(model, Learner):
        classes, name = experiment.samples.classes, experiment.metric.name
        # A model of some of the rows may lack a class.
        has_all = classes is not None and np.array_equal(getattr(model, "classes_", ()), classes)
        promised = {name: scores[name]} | scores if scores else {}
        model.record_ = Record(
            experiment.positive if has_all else None,
            promised,
            std_error,
            importance,
            experiment.problem.time_column,
        )
