"""How well one learner predicts rows that it has not seen."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, counted, option
from nearkin.data import ColumnRanking, Data, KindOptions, Params, Vector
from nearkin.selection import (
    INTERVALS,
    PREDICTIONS,
    PROBABILITIES,
    Cluster,
    Costs,
    Folds,
    MetaLearner,
    Predictor,
    class_indices,
    inner_model,
    model_responses,
    scoring_response,
    tested_rows,
)
from nearkin.workflow._baseline import baseline_score, constant_label
from nearkin.workflow._cautions import dominant_row
from nearkin.workflow._decisions import Decision, decision_fields
from nearkin.workflow._evaluation import Evaluation
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._gains import ClassScores
from nearkin.workflow._importance import Importance
from nearkin.workflow._importance_effort import affordable_predictions, plan_importance, plan_on_rows
from nearkin.workflow._outcomes import Outcomes
from nearkin.workflow._problem import NameOrEstimator, Problem, as_estimator, label_of, task_of
from nearkin.workflow._result import with_notices
from nearkin.workflow._shuffling import Shuffling, Target
from nearkin.workflow._testing import (
    CrossValidation,
    Tested,
    decided_on_inner_folds,
    kept_responses,
    metric_on,
    needed_responses,
    note_result,
    one_sample,
    responses_on,
    scores_of,
    shuffled,
    truth_of,
    with_decision,
)


@with_notices
def evaluate(
    learner: NameOrEstimator,
    X: Data,
    y: Vector,
    *,
    folds: Folds = None,
    holdout: float | None = None,
    test: Sequence[Any] | None = None,
    tune: bool = False,
    keep: Sequence[str] = (),
    metric: str | None = None,
    costs: Costs | None = None,
    groups: Vector | None = None,
    time: Vector | str | bool | None = None,
    sample_weight: Vector | None = None,
    task: str | None = None,
    kinds: KindOptions | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Cluster = None,
    recall: float | None = None,
    precision: float | None = None,
    share: float | None = None,
    positive: Hashable = None,
    interval: float | None = None,
) -> Evaluation:
    """Test a learner on rows that it has not seen.

    Give at most one of `folds`, `holdout` and `test`. The default is 10-fold cross-validation.

    Parameters
    ----------
    learner : str or estimator
        The name of a learner, such as "knn" or "tree", or any scikit-learn classifier or regressor.
    X : table or list of items
        The rows: a data frame, an array, a sparse matrix, or a list of texts, series, trees or graphs.
    y : array-like of shape (n_rows,)
        The target of each row. Rows with a missing target are left out.
    folds : int, "loo" or splitter, optional
        The number of cross-validation folds, "loo" for leave-one-out, or a scikit-learn splitter.
    holdout : float, optional
        The share of the rows to test on, after training on the others.
    test : tuple, optional
        Separate test rows, as `(X, y)` or `(X, y, sample_weight)`.
    tune : bool, default=False
        Whether to search the learner's default grid by cross-validation within each training part.
    keep : sequence of str, optional
        The parameters that tuning must leave as they are.
    metric : str, optional
        The score to tune and judge by. For classification it is "accuracy" (the default),
        "balanced_accuracy", "kappa", "f1_macro", "auc", "average_precision" or "log_loss". For regression
        it is "rmse" (the default), "mse", "mae" or "r2".
    costs : dict or array-like, optional
        Error costs, as in `CostSensitive`. Learners then predict, and are tuned and judged, by cost.
    groups : array-like or str, optional
        The group of each row, or the name of a column that holds it and is then not a feature. The rows of
        a group stay in one fold.
    time : array-like, str or True, optional
        A date or number for each row, the name of a column that holds it, or True if the rows are in time
        order. Each fold is then tested with a model that was trained on earlier rows only.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row, which counts in the fits and in the scores.
    task : {"classification", "regression"}, optional
        What to predict. By default it is inferred.
    kinds : dict, optional
        The kind of any column whose values do not tell it, such as `{"zip": "category"}`.
    seed : int, default=0
        The seed for the folds, and for any learner that has none of its own.
    n_jobs : int, optional
        The number of threads. The default is one for each core.
    cluster : str or Dask client, optional
        Run the folds on a Dask cluster: a scheduler's address, a client, or "local".
    recall, precision, share : float, optional
        A goal that sets the threshold of the positive class, as in `Cutoff`. Give at most one. The default
        metric is then "average_precision".
    positive : class, optional
        The class that is to be found. The default is the rarest.
    interval : float, optional
        For regression, the share of new rows that an interval is to cover, as in `WithIntervals`.

    Returns
    -------
    Evaluation
        The scores, the predictions for the tested rows, and the fitted model.

    Examples
    --------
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
    decision = Decision.of(recall, precision, share, positive, interval)
    problem = Problem.of(X, y, task_of(learner, task), sample_weight, groups, time)
    estimator = as_estimator(learner, problem.task, kinds, seed)
    folds = 10 if folds is None else folds
    experiment = Experiment(problem, [estimator], metric, costs, seed, folds, holdout, decision)
    estimator, samples, splitting = experiment.for_metric(estimator), experiment.samples, experiment.splitting
    splits = [] if test is not None else splitting.split(experiment.all_rows)
    train = splits[0][0] if holdout is not None else experiment.all_rows
    params = experiment.tune(estimator, train, keep, n_jobs) if tune else {}
    model = experiment.fit(estimator, params, train if holdout is not None else None)
    if decision.wraps and (test is not None or holdout is not None):
        model = decided_on_inner_folds(experiment, estimator, params, model, train, n_jobs, cluster)[0]
    fits = 1 + tune * experiment.effort.inner_folds
    if test is not None:
        other = Problem.of(test[0], test[1], problem.task, *test[2:])
        rows, method, is_weighted = other.rows, counted(len(other.y), "test row"), other.weights is not None
        effort = affordable_predictions(estimator, fits * len(train), len(train) + len(rows))
        tested, trained = _on_test_rows(experiment, model, other, effort), [(train, len(rows))]
    else:
        rows, method = problem.rows[tested_rows(splits)], splitting.describe(splits)
        is_weighted, trained = samples.weights is not None, [(own, len(rest)) for own, rest in splits]
        fitted = len(train) + (0 if holdout is not None else sum(len(each) for each, _ in splits))
        effort = affordable_predictions(estimator, fits * fitted, len(train) + len(rows))
        shuffling, wanted = (
            plan_importance(experiment, estimator, splits, effort),
            kept_responses(experiment, model),
        )
        if holdout is not None:
            ranking = _ranking(shuffling, model, splits[0][1], experiment.positive)
            held_out, responses = (
                samples.held_out(splits, splitting.blocks(splits)),
                responses_on(experiment, model, splits[0], wanted),
            )
            tested = Tested(held_out, responses, samples.classes, experiment.metric, ranking)
        else:
            plan = CrossValidation(
                experiment, estimator, None if tune else {}, wanted, shuffling, keep, n_jobs
            )
            model, tested = with_decision(experiment, model, splits, plan.run(splitting, splits, cluster))
    scores, std_error = tested.scores(model)
    note_result(model, experiment, scores, std_error, tested.importance)
    on_training = responses_on(experiment, model, (train, train), needed_responses(model, experiment.metric))
    held_out, classes, order = tested.held_out, tested.classes, np.argsort(rows, kind="stable")
    responses, predicted = tested.responses, tested.responses[PREDICTIONS]
    places = None if classes is None or samples.classes is None else class_indices(samples.classes, classes)
    outcomes = _outcomes(experiment, model, tested, train)
    return Evaluation(
        learner=label_of(learner),
        task=problem.task,
        method=method,
        n_rows=len(problem.y),
        metric=tested.metric.name,
        std_error=std_error,
        scores=scores,
        train_scores=scores_of(
            model,
            experiment.metric,
            samples.classes,
            samples.truth[train],
            on_training,
            samples.weights_of(train),
        ),
        params=params,
        model=model,
        seed=seed,
        rows=rows[order],
        actual=(held_out.truth if classes is None else classes[held_out.truth])[order],
        weights=held_out.weights[order],
        predicted=(predicted if classes is None else classes[predicted])[order],
        dominant_row=dominant_row(tested.metric, held_out, predicted, rows) if classes is None else None,
        probabilities=responses[PROBABILITIES][order] if PROBABILITIES in responses else None,
        intervals=responses[INTERVALS][order] if INTERVALS in responses else None,
        importance=Importance.of(tested.importance),
        selected=_selected(model),
        **decision_fields(model, scores),
        baseline=baseline_score(samples, trained, experiment.costs, places, held_out, tested.metric),
        _outcomes=outcomes,
        **({} if classes is None else _by_class(experiment, outcomes, is_weighted)),
    )


def _positive_among(experiment: Experiment, classes: np.ndarray | None) -> int | None:
    """Test rows may add classes."""
    known, positive = experiment.samples.classes, experiment.positive
    if known is None or classes is None or positive is None:
        return None
    return int(class_indices(known[positive : positive + 1], classes)[0])


def _ranking(
    shuffling: Shuffling | None, model: Predictor, rows: np.ndarray, positive: int | None
) -> ColumnRanking | None:
    return None if shuffling is None else shuffling.ranking([shuffled(shuffling, model, rows)], positive)


def _on_test_rows(experiment: Experiment, model: Predictor, test: Problem, effort: float) -> Tested:
    classes, truth = truth_of(test, experiment.samples.classes)
    positive = _positive_among(experiment, classes)
    metric = metric_on(model, experiment.metric, classes, positive)
    responses = model_responses(model, test.X, kept_responses(experiment, model), classes)
    held_out = one_sample(truth, test.weights, classes is not None)
    shuffling = plan_on_rows(
        experiment,
        model,
        test.X,
        Target(classes, truth, test.weights, metric, positive if experiment.decision.names_a_class else None),
        effort,
    )
    ranking = _ranking(shuffling, model, np.arange(len(truth)), positive)
    return Tested(held_out, responses, classes, metric, ranking)


def _selected(model: object) -> list[str] | None:
    while isinstance(model, MetaLearner) and not hasattr(type(model), "selected_"):
        model = inner_model(model)
    return model.selected_ if isinstance(model, MetaLearner) else None


def _outcomes(experiment: Experiment, model: Predictor, tested: Tested, train: np.ndarray) -> Outcomes:
    classes, held_out, response, scores = tested.classes, tested.held_out, scoring_response(model), None
    positive = _positive_among(experiment, classes)
    if classes is not None and positive is not None and response in tested.responses:
        own, are_probabilities = tested.responses[response], response == PROBABILITIES
        scores = ClassScores(classes, held_out.truth, held_out.weights, own, are_probabilities, positive)
    constant = constant_label(experiment.samples, train, experiment.costs)
    return Outcomes(classes, held_out, tested.responses[PREDICTIONS], constant, scores)


def _by_class(experiment: Experiment, outcomes: Outcomes, is_weighted: bool) -> Params:
    per_class = {
        each.label: {name: getattr(each, name) for name in ("precision", "recall", "f1")}
        | {"rows": each.rows if is_weighted else int(each.rows)}
        for each in outcomes.by_class()
    }
    fields = {
        "classes": outcomes.classes,
        "per_class": per_class,
        "confusion": outcomes.confusion(is_weighted),
    }
    return fields | {"positive": list(per_class)[_positive_among(experiment, outcomes.classes) or 0]}
