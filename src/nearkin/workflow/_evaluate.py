"""How well one learner predicts rows that it has not seen."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearkin import selection  # whose wrappers and searches are loaded only if they are used
from nearkin._runtime import NearkinError, counted, listing, notify, option, quietly
from nearkin.data import (
    CLASSIFICATION,
    Data,
    KindOptions,
    Params,
    Vector,
    checked_target,
    encode_classes,
    match_labels,
    numeric_target,
    to_jsonable,
)
from nearkin.selection import (
    METRICS,
    PREDICTIONS,
    CandidateSet,
    Cluster,
    Costs,
    Folds,
    HeldOut,
    Metric,
    Predictor,
    Response,
    Split,
    Splitting,
    class_indices,
    class_totals,
    cost_metric,
    model_response,
    score_candidates,
    tested_rows,
)
from nearkin.workflow._cautions import DominantRow, caution_fields, dominant_row
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._problem import NameOrEstimator, Problem, as_estimator, label_of, task_of
from nearkin.workflow._result import Result

_ALWAYS = {"classification": ("accuracy", "kappa"), "regression": ("rmse", "mae", "r2")}
_MOST_CONFUSION_CLASSES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """The result of `evaluate`: how well one learner predicts held-out rows. Print it to read it.

    Each test score is also an attribute, such as `accuracy`, `kappa`, `rmse`, `mae` or `r2`.

    Attributes
    ----------
    learner : str
        The learner's name.
    task : str
        "classification" or "regression".
    method : str
        How the rows were split, in words.
    n_rows : int
        The number of rows of X that have a target.
    metric : str
        The name of the main score, which tuning went by.
    std_error : float
        The standard error of the main score.
    scores, train_scores : dict
        The scores on the held-out rows, and those of `model` on its own training rows.
    params : dict
        The settings that tuning chose for `model`.
    model : estimator
        The learner fitted on all rows, or on the training part of a hold-out.
    rows : ndarray
        The index of each tested row, in X or in the test rows.
    actual, weights, predicted : ndarray
        The target, weight and prediction of each tested row.
    seed : int
        The seed that was used.
    classes : ndarray or None
        The sorted class labels. This and the following attributes are None for regression.
    confusion : ndarray or None
        The confusion matrix, indexed as `[actual, predicted]`. It is None beyond 1,000 classes.
    per_class : dict or None
        For each class, its "precision", "recall", "f1" and number of "rows".
    dominant_row : object or None
        For regression, a row that makes up most of the error, as in `Comparison`.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> nk.evaluate("knn", X, y).confusion.sum(axis=1).tolist()
    [50, 50, 50]
    """

    learner: str
    task: str
    method: str
    n_rows: int
    metric: str
    std_error: float
    scores: dict[str, float]
    train_scores: dict[str, float]
    params: Params
    model: Any
    rows: np.ndarray
    actual: np.ndarray
    weights: np.ndarray
    predicted: np.ndarray
    seed: int
    classes: np.ndarray | None = None
    confusion: np.ndarray | None = None
    per_class: dict[Hashable, dict[str, float]] | None = None
    dominant_row: DominantRow | None = None

    _shown_as = "evaluation"

    def __getattr__(self, name: str) -> float:
        if name in self.__dict__.get("scores", ()):
            return self.scores[name]
        raise AttributeError(f"an evaluation has no {name!r}")

    def to_dict(self) -> Params:
        names = ("learner", "task", "method", "n_rows", "metric", "params")
        fields = {name: getattr(self, name) for name in names} | {"n_tested": len(self.rows), **self.scores}
        fields |= {"std_error": self.std_error, "train": self.train_scores}
        if self.task == CLASSIFICATION:
            fields |= {"classes": self.classes, "per_class": self.per_class, "confusion": self.confusion}
        if self.dominant_row is not None:
            fields["dominant_row"] = caution_fields(self.dominant_row)
        return to_jsonable(fields)


@dataclass(frozen=True, eq=False)
class _Tested:
    """The tested rows, by their numbers in what the user gave, and the model's responses for them."""

    method: str
    rows: np.ndarray
    held_out: HeldOut
    responses: dict[Response, np.ndarray]
    classes: np.ndarray | None
    metric: Metric
    is_weighted: bool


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
    problem = Problem.of(X, y, task_of(learner, task), sample_weight, groups, time)
    estimator = as_estimator(learner, problem.task, kinds, seed)
    folds = 10 if folds is None else folds
    experiment = Experiment(problem, [estimator], metric, costs, seed, folds, holdout)
    estimator, samples = experiment.for_metric(estimator), experiment.samples
    splits = [] if test is not None else experiment.splitting.split(experiment.all_rows)
    train = splits[0][0] if holdout is not None else experiment.all_rows
    params = experiment.tune(estimator, train, keep, n_jobs).params if tune else {}
    model = experiment.fit(estimator, params, train if holdout is not None else None)
    if test is not None:
        tested = _on_test_rows(experiment, model, Problem.of(test[0], test[1], problem.task, *test[2:]))
    elif holdout is not None:
        tested = _on_splits(experiment, splits, [_responses(experiment, model, splits[0])])
    else:
        score = partial(experiment.tune_and_test, keep=keep, n_jobs=n_jobs) if tune else experiment.test
        tried = CandidateSet(estimator, samples) if tune else experiment.as_candidate(estimator, {}, samples)
        [results], _ = score_candidates([tried], splits, score, n_jobs, cluster, "Testing")
        tested = _on_splits(experiment, splits, results)
    on_training, weights = _responses(experiment, model, (train, train)), samples.weights_of(train)
    train_scores = _scores(experiment.metric, samples.truth[train], on_training, weights)
    held_out, classes, main = tested.held_out, tested.classes, tested.metric
    truth, predicted = held_out.truth, tested.responses[PREDICTIONS]
    estimate = held_out.estimate(main, tested.responses[main.response])
    order = np.argsort(tested.rows, kind="stable")
    return Evaluation(
        learner=label_of(learner),
        task=problem.task,
        method=tested.method,
        n_rows=len(problem.y),
        metric=main.name,
        std_error=estimate.std_error,
        scores=_scores(main, truth, tested.responses, held_out.weights) | {main.name: estimate.value},
        train_scores=train_scores,
        params=params,
        model=model,
        seed=seed,
        rows=tested.rows[order],
        actual=(truth if classes is None else classes[truth])[order],
        weights=held_out.weights[order],
        predicted=(predicted if classes is None else classes[predicted])[order],
        dominant_row=dominant_row(main, held_out, predicted, tested.rows) if classes is None else None,
        **({} if classes is None else _by_class(classes, held_out, predicted, tested.is_weighted)),
    )


def _responses(experiment: Experiment, model: Predictor, split: Split) -> dict[Response, np.ndarray]:
    X, classes = experiment.samples.features(model, split[1], split[0]), experiment.samples.classes
    with quietly():
        return {each: model_response(model, X, each, classes) for each in experiment.responses}


def _on_splits(
    experiment: Experiment, splits: list[Split], parts: list[dict[Response, np.ndarray]]
) -> _Tested:
    samples, splitting = experiment.samples, experiment.splitting
    responses = {each: np.concatenate([part[each] for part in parts]) for each in parts[0]}
    rows = experiment.problem.rows[tested_rows(splits)]
    held_out = samples.held_out(splits, splitting.blocks(splits))
    method, is_weighted = splitting.describe(splits), samples.weights is not None
    return _Tested(method, rows, held_out, responses, samples.classes, experiment.metric, is_weighted)


def _on_test_rows(experiment: Experiment, model: Predictor, test: Problem) -> _Tested:
    known, classes, metric = experiment.samples.classes, None, experiment.metric
    target = checked_target(test.y, len(test.y))
    if known is None:
        truth = numeric_target(target)
    else:
        target = match_labels(target, known)
        if unseen := sorted(set(target.tolist()) - set(known.tolist()), key=str):
            if len(unseen) == len(set(target.tolist())):
                raise NearkinError(
                    f"the test rows' classes ({listing(unseen)}) are not the training rows' "
                    f"({listing(known)}); spell them alike"
                )
            notify(f"classes that training lacked count as errors in the test rows: {listing(unseen)}")
        classes = encode_classes(np.concatenate([known, target]))[0]
        truth = class_indices(target, classes)
        if experiment.costs is not None and isinstance(model, selection.CostSensitive):
            metric = cost_metric(selection.cost_matrix(model.costs, classes))
    responses = {each: model_response(model, test.X, each, classes) for each in experiment.responses}
    rows = np.arange(len(truth))
    blocks = Splitting(classes=None if known is None else truth).blocks([(rows[:0], rows)])
    method, held_out = counted(len(truth), "test row"), HeldOut(truth, test.weights, blocks)
    return _Tested(method, test.rows, held_out, responses, classes, metric, test.weights is not None)


def _scores(
    main: Metric, truth: np.ndarray, responses: dict[Response, np.ndarray], weights: np.ndarray | None
) -> dict[str, float]:
    metrics = {name: METRICS[name] for name in _ALWAYS[main.task]} | {main.name: main}
    return {name: metric(truth, responses[metric.response], weights) for name, metric in metrics.items()}


def _by_class(classes: np.ndarray, held_out: HeldOut, predicted: np.ndarray, is_weighted: bool) -> Params:
    count, truth, weights = len(classes), held_out.truth, held_out.weights if is_weighted else None
    actual, given, right = class_totals(truth, predicted, held_out.weights, count)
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
