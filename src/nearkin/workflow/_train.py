"""Fit one model on all rows."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, quietly
from nearkin.data import REGRESSION, Data, KindOptions, Vector
from nearkin.selection import Cluster, Costs, Predictor, as_frame, row_count
from nearkin.workflow._budget import Budget
from nearkin.workflow._contenders import named_estimators
from nearkin.workflow._decisions import Decision
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._problem import NameOrEstimator, Problem, as_estimator, label_of, task_of
from nearkin.workflow._testing import decided_on_inner_folds, note_result

BEST = "best"


def train(
    learner: NameOrEstimator,
    X: Data,
    y: Vector,
    *,
    tune: bool = False,
    keep: Sequence[str] = (),
    metric: str | None = None,
    costs: Costs | None = None,
    groups: Vector | None = None,
    time: Vector | str | bool | None = None,
    sample_weight: Vector | None = None,
    unlabeled: Data | None = None,
    task: str | None = None,
    kinds: KindOptions | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Cluster = None,
    budget: float | None = None,
    recall: float | None = None,
    precision: float | None = None,
    share: float | None = None,
    positive: Hashable = None,
    interval: float | None = None,
) -> Any:
    """Fit a learner on all rows that have a target, after tuning it if asked.

    Parameters
    ----------
    learner : str or estimator
        The name of a learner, such as "knn" or "tree", or any scikit-learn classifier or regressor.
        The name "best" gives the model that `compare` would pick.
    X : table or list of items
        The rows: a data frame, an array, a sparse matrix, or a list of texts, series, trees or graphs.
    y : array-like of shape (n_rows,)
        The target of each row. Rows with a missing target are left out.
    tune : bool, default=False
        Whether to search the learner's default grid by cross-validation on the training rows.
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
    unlabeled : table or list of items, optional
        Further rows without targets. The learner is chosen and tuned on the labelled rows, and then fitted on
        all rows as a `Transductive`.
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
    budget : float, optional
        The seconds that choosing, tuning and fitting may take, without compiling. If there is no time to fit
        all rows, the model is fitted on a sample, with a notice.
    recall, precision, share : float, optional
        A goal that sets the threshold of the positive class, as in `Cutoff`. Give at most one. The default
        metric is then "average_precision".
    positive : class, optional
        The class that is to be found. The default is the rarest.
    interval : float, optional
        For regression, the share of new rows that an interval is to cover, as in `WithIntervals`.

    Returns
    -------
    estimator
        The fitted model.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> train("knn", X, y).predict(X[:1]).tolist()
    ['setosa']
    """
    limit, is_best = Budget(budget), isinstance(learner, str) and learner.lower() == BEST
    if budget is not None and unlabeled is not None:
        raise NearkinError("a budget cannot limit learning from unlabelled rows; give only one of them")
    decision = Decision.of(recall, precision, share, positive, interval)
    if decision.wraps and unlabeled is not None:
        raise NearkinError(
            "a cut-off or an interval is set on held-out rows, which a model with unlabelled rows does not "
            "have; give only one of them"
        )
    # With unlabelled rows none is left out, and the last fit gives the notices.
    with nullcontext() if unlabeled is None else quietly():
        problem = Problem.of(X, y, task_of(learner, task), sample_weight, groups, time)
        if is_best:
            # No other regressor gains from unlabelled rows.
            only_knn = unlabeled is not None and problem.task == REGRESSION
            encoded, estimators = named_estimators(problem, "knn" if only_knn else None, kinds, seed)
            estimators = {"knn": estimators["knn"]} if only_knn else estimators
        else:
            encoded, estimators = (
                problem,
                {label_of(learner): as_estimator(learner, problem.task, kinds, seed)},
            )
        experiment = Experiment(encoded, [*estimators.values()], metric, costs, seed, decision=decision)
        limit.excuse(experiment.compile_seconds)
        if is_best or limit.is_limited:
            # Plain training need not load all this.
            from nearkin.workflow._raced_training import train_best, train_within_budget
            from nearkin.workflow._trials import Trials

            is_plain = not is_best or unlabeled is not None
            trials = Trials(experiment, kinds, n_jobs, cluster, tune or is_best, keep, not is_plain)
            if is_best or decision.wraps:
                model = train_best(trials, estimators, limit, unlabeled is not None)
            else:
                model = train_within_budget(trials, estimators, limit)
        else:
            [estimator] = map(experiment.for_metric, estimators.values())
            params = experiment.tune(estimator, experiment.all_rows, keep, n_jobs) if tune else {}
            model = experiment.fit(estimator, params)
            if decision.wraps:
                model, tested = decided_on_inner_folds(
                    experiment, estimator, params, model, experiment.all_rows, n_jobs, cluster
                )
                note_result(model, experiment, *tested.scores(model))
    model = model if unlabeled is None else _with_unlabelled(model, problem, X, sample_weight, unlabeled)
    if getattr(model, "record_", None) is None:
        note_result(model, experiment)
    return model


def _with_unlabelled(
    model: Predictor, problem: Problem, X: Data, weights: Vector | None, unlabeled: Data
) -> Predictor:
    """A model of the problem's rows, fitted again with the other rows of X and those of `unlabeled`."""
    from nearkin.adapt import Transductive  # which loads several families of learners

    if isinstance(model, Transductive):
        model = model.learner
    y = np.full(row_count(X), None, dtype=object)
    y[problem.rows] = problem.y
    frame, used = as_frame(X), as_frame(problem.X)
    if frame is not None and used is not None:  # without a column of groups
        X = frame.select(used.columns).to_native()
    return Transductive(clone(model)).fit(X, y, weights, unlabeled=unlabeled)
