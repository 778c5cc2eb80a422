"""How well one learner predicts rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, counted, listing, notify, option, quietly
from nearkin.data import CLASSIFICATION, checked_target, encode_classes, numeric_target, plain, spelled_like
from nearkin.selection import (
    METRICS,
    PREDICTIONS,
    Estimate,
    Metric,
    Split,
    Splitting,
    class_places,
    class_totals,
    cost_matrix,
    cost_metric,
    read_model,
    run_jobs,
    safe_jobs,
)
from nearkin.workflow._problem import Problem, as_estimator, task_of
from nearkin.workflow._result import Result
from nearkin.workflow._study import Study

_ALWAYS = {"classification": ("accuracy", "kappa"), "regression": ("rmse", "mae", "r2")}
_MOST_CONFUSION_CLASSES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """The test scores are also attributes: `accuracy`, `rmse` and so on."""

    learner: str
    task: str
    method: str
    # The rows of X that have a target.
    n_rows: int
    # The score that `std_error` belongs to, and that tuning went by.
    metric: str
    std_error: float
    scores: dict[str, float]
    train_scores: dict[str, float]
    # The settings that tuning chose for `model`.
    params: dict[str, Any]
    # Fitted on all rows, or on the training part of a hold-out.
    model: Any
    # For each tested row: its number in X or in the test rows, its target, weight and prediction.
    rows: np.ndarray
    actual: np.ndarray
    weights: np.ndarray
    predicted: np.ndarray
    seed: int
    # Classification only. `confusion[actual, predicted]` is None past 1,000 classes.
    classes: np.ndarray | None = None
    confusion: np.ndarray | None = None
    per_class: dict[Any, dict[str, float]] | None = None

    def __getattr__(self, name: str) -> float:
        if name in self.__dict__.get("scores", ()):
            return self.scores[name]
        raise AttributeError(f"an evaluation has no {name!r}")

    _shown_as = "evaluation"

    def to_dict(self) -> dict[str, Any]:
        fields = {
            name: getattr(self, name) for name in ("learner", "task", "method", "n_rows", "metric", "params")
        }
        fields |= {
            "n_tested": len(self.rows),
            **self.scores,
            "std_error": self.std_error,
            "train": self.train_scores,
        }
        if self.task == CLASSIFICATION:
            fields |= {"classes": self.classes, "per_class": self.per_class, "confusion": self.confusion}
        return plain(fields)


@dataclass(frozen=True, eq=False)
class _Tested:
    method: str
    rows: np.ndarray
    truth: np.ndarray
    weights: np.ndarray | None
    answers: dict[str, np.ndarray]
    blocks: np.ndarray
    classes: Any
    metric: Metric


def evaluate(
    learner: Any,
    X: Any,
    y: Any,
    *,
    folds: Any = None,
    holdout: float | None = None,
    test: Sequence[Any] | None = None,
    tune: bool = False,
    keep: Sequence[str] = (),
    metric: str | None = None,
    costs: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    task: str | None = None,
    kinds: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Any = None,
) -> Evaluation:
    """Test a learner, given by name or as any estimator, on rows that it has not seen.

    Give one of `folds` (10 by default; "loo"; a scikit-learn splitter), `holdout` (the share to test on) or
    `test=(X, y)`. `tune` searches the learner's grid inside each training part, leaving the parameters named
    in `keep` alone. The other options are those of `compare`.

    >>> import nearkin as nk
    >>> round(evaluate("knn", *nk.read("sample:iris"), folds="loo").accuracy, 3)
    0.953
    """
    if sum(way is not None for way in (folds, holdout, test)) > 1:
        raise NearkinError(
            f"give only one of {option('folds', 10)}, {option('holdout', 0.3)} and a test file"
        )
    if test is not None and (not isinstance(test, list | tuple) or len(test) not in (2, 3)):
        raise NearkinError("test must be (X, y) or (X, y, sample_weight)")
    problem = Problem.of(X, y, task_of(learner, task), sample_weight, groups, time)
    estimator = as_estimator(learner, problem.task, kinds, seed)
    study = Study(problem, [estimator], metric, costs, seed, 10 if folds is None else folds, holdout)
    estimator, examples = study.readied(estimator), study.examples
    splits = [] if test is not None else study.splitting.split(study.everyone)
    train = splits[0][0] if holdout is not None else study.everyone
    params = study.tune(estimator, train, keep, n_jobs).params if tune else {}
    model = study.fit(estimator, params, train if holdout is not None else None)
    if test is not None:
        tested = _on_test_rows(study, model, Problem.of(test[0], test[1], problem.task, [*test, None][2]))
    elif holdout is not None:
        tested = _on_splits(study, problem, splits, [_answers(study, model, splits[0])])
    else:
        work = partial(study.trial, estimator, tune=tune, keep=keep)
        trials = run_jobs(work, splits, safe_jobs([estimator], n_jobs), cluster, "Testing")
        tested = _on_splits(study, problem, splits, [trial.answers for trial in trials])
    on_training = _answers(study, model, (train, train))
    train_scores = _scores(
        problem.task, study.metric, examples.truth[train], on_training, examples.weights_of(train)
    )
    name = learner if isinstance(learner, str) else " ".join(repr(learner).split())
    return _evaluation(name, problem, tested, train_scores, params, model, seed)


def _answers(study: Study, model: Any, split: Split) -> dict[str, np.ndarray]:
    X = study.examples.features(model, split[1], split[0])
    with quietly():
        return {
            what: read_model(model, X, what, study.examples.classes)
            for what in {PREDICTIONS, study.metric.reads}
        }


def _on_splits(
    study: Study, problem: Problem, splits: list[Split], parts: list[dict[str, np.ndarray]]
) -> _Tested:
    examples, rows = study.examples, np.concatenate([test for _, test in splits])
    answers = {what: np.concatenate([part[what] for part in parts]) for what in parts[0]}
    method, blocks = study.splitting.describe(splits), study.splitting.blocks(splits)
    truth, weights = examples.truth[rows], examples.weights_of(rows)
    return _Tested(
        method, problem.rows[rows], truth, weights, answers, blocks, examples.classes, study.metric
    )


def _on_test_rows(study: Study, model: Any, test: Problem) -> _Tested:
    known, classes, metric = study.examples.classes, None, study.metric
    target = checked_target(test.y, len(test.y))
    if known is None:
        truth = numeric_target(target)
    else:
        target = spelled_like(target, known)
        if strangers := sorted(set(target.tolist()) - set(known.tolist()), key=str):
            if len(strangers) == len(set(target.tolist())):
                raise NearkinError(
                    f"the test rows' classes ({listing(strangers)}) are not the training rows' "
                    f"({listing(known)}); spell them alike"
                )
            notify(f"classes that training lacked count as errors in the test rows: {listing(strangers)}")
        classes = encode_classes(np.concatenate([known, target]))[0]
        truth = class_places(target, classes)
        if study.costs is not None:
            metric = cost_metric(cost_matrix(model.costs, classes))
    answers = {what: read_model(model, test.X, what, classes) for what in {PREDICTIONS, metric.reads}}
    everyone = np.arange(len(truth))
    blocks = Splitting(classes=None if known is None else truth).blocks([(everyone[:0], everyone)])
    method = counted(len(truth), "test row")
    return _Tested(method, test.rows, truth, test.weights, answers, blocks, classes, metric)


def _scores(
    task: str, main: Metric, truth: np.ndarray, answers: dict[str, np.ndarray], weights: np.ndarray | None
) -> dict[str, float]:
    metrics = {name: METRICS[name] for name in _ALWAYS[task]} | {main.name: main}
    return {name: metric(truth, answers[metric.reads], weights) for name, metric in metrics.items()}


def _evaluation(
    name: str,
    problem: Problem,
    tested: _Tested,
    train_scores: dict[str, float],
    params: dict[str, Any],
    model: Any,
    seed: int,
) -> Evaluation:
    metric, truth, predicted, classes = (
        tested.metric,
        tested.truth,
        tested.answers[PREDICTIONS],
        tested.classes,
    )
    weights = np.ones(len(truth)) if tested.weights is None else tested.weights
    estimate = Estimate.of(metric, truth, tested.answers[metric.reads], weights, tested.blocks)
    order = np.argsort(tested.rows, kind="stable")
    return Evaluation(
        learner=name,
        task=problem.task,
        method=tested.method,
        n_rows=len(problem.y),
        metric=metric.name,
        std_error=estimate.std_error,
        scores=_scores(problem.task, metric, truth, tested.answers, weights) | {metric.name: estimate.value},
        train_scores=train_scores,
        params=params,
        model=model,
        seed=seed,
        rows=tested.rows[order],
        actual=(truth if classes is None else classes[truth])[order],
        weights=weights[order],
        predicted=(predicted if classes is None else classes[predicted])[order],
        **({} if classes is None else _by_class(classes, truth, predicted, tested.weights)),
    )


def _by_class(
    classes: np.ndarray, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None
) -> dict[str, Any]:
    count = len(classes)
    actual, given, right = class_totals(
        truth, predicted, np.ones(len(truth)) if weights is None else weights, count
    )
    with np.errstate(invalid="ignore"):
        columns = {"precision": right / given, "recall": right / actual, "f1": 2 * right / (actual + given)}
    columns["rows"] = actual.astype(np.int64) if weights is None else actual
    per_class = {
        label: {key: values[i].item() for key, values in columns.items()}
        for i, label in enumerate(classes.tolist())
    }
    confusion = None
    if count <= _MOST_CONFUSION_CLASSES:
        confusion = np.bincount(truth * count + predicted, weights, count * count).reshape(count, count)
    return {"classes": classes, "per_class": per_class, "confusion": confusion}
