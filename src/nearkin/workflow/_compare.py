"""Which learner predicts best, and how well, by nested cross-validation."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nearkin.data import Data, KindOptions, Params, Vector, to_jsonable
from nearkin.selection import Cluster, Costs, Estimate, Folds
from nearkin.workflow._experiment import Effort, Experiment
from nearkin.workflow._learner_choice import BASELINE, LearnerChoice, Learners, named_estimators
from nearkin.workflow._problem import Problem
from nearkin.workflow._result import Result


@dataclass(frozen=True)
class RankedLearner:
    """One learner's place in a `Comparison`.

    Attributes
    ----------
    learner : str
        The learner's name.
    score, std_error : float
        Its score on the held-out rows, and the standard error of that score.
    params : dict
        The settings that tuning on all rows chose.
    size : float or None
        The mean size of the folds' models, or None for an estimator from another library.
    size_unit : str or None
        What `size` counts, such as "leaves".
    seconds : float
        The time of all its tuning, fitting and predicting.
    within_noise : bool
        Whether its difference from the first in the ranking is too small to be significant.
    """

    learner: str
    score: float
    std_error: float
    params: Params
    size: float | None
    size_unit: str | None
    seconds: float
    within_noise: bool


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The result of `compare`: how the learners rank, and the chosen model. Print it to read it.

    Attributes
    ----------
    task : str
        "classification" or "regression".
    metric : str
        The name of the score.
    higher_is_better : bool
        The direction of the score.
    n_rows : int
        The number of rows that have a target.
    method : str
        How the rows were split, in words.
    effort : str
        How time was saved on large data, or an empty string.
    ranking : list
        The learners, best first. Each has `learner`, `score`, `std_error`, `params`, `size`, `size_unit`,
        `seconds`, and `within_noise`, which says that it is not significantly behind the first.
    winner : str
        The learner that is picked by tuning on all rows.
    best_estimator_ : estimator
        That learner, with its tuned settings, fitted on all rows.
    score, std_error : float
        The score to expect of the winner on new rows, and its standard error. It tests the whole procedure:
        in each fold a learner was picked from the training rows alone.
    picks : dict
        The number of folds in which each learner was picked.
    beats_baseline : bool
        Whether `score` is significantly better than that of a model that ignores the columns.
    failed : dict
        The reason for each learner that could not be fitted, and so is not in the ranking.
    seed : int
        The seed that was used.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> [entry.learner for entry in nk.compare(X, y, learners=["knn"], folds=3).ranking]
    ['knn', 'baseline']
    """

    task: str
    metric: str
    higher_is_better: bool
    n_rows: int
    method: str
    effort: str
    ranking: list[RankedLearner]
    winner: str
    best_estimator_: Any
    score: float
    std_error: float
    picks: dict[str, int]
    beats_baseline: bool
    failed: dict[str, str]
    seed: int

    _shown_as = "comparison"

    def to_dict(self) -> Params:
        fields = {name: value for name, value in vars(self).items() if name != "best_estimator_"}
        return to_jsonable(fields | {"ranking": [asdict(entry) for entry in self.ranking]})


def compare(
    X: Data,
    y: Vector,
    *,
    learners: Learners = None,
    metric: str | None = None,
    costs: Costs | None = None,
    folds: Folds = None,
    groups: Vector | None = None,
    time: Vector | str | bool | None = None,
    sample_weight: Vector | None = None,
    task: str | None = None,
    kinds: KindOptions | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Cluster = None,
) -> Comparison:
    """Find the learner that predicts best, and estimate how well, by nested cross-validation.

    Every learner is tuned on the training rows of each fold and tested on the rest. The winner is then
    refitted on all rows.

    Parameters
    ----------
    X : table or list of items
        The rows: a data frame, an array, a sparse matrix, or a list of texts, series, trees or graphs.
    y : array-like of shape (n_rows,)
        The target of each row. Rows with a missing target are left out.
    learners : list or dict, optional
        Names or estimators, or a dict from labels to them. The default is every learner that suits the data.
        A baseline is always added.
    folds : int, "loo" or splitter, optional
        The outer folds. The default is 10, or fewer on large data.
    metric : str, optional
        The score to tune and judge by. For classification it is "accuracy" (the default),
        "balanced_accuracy", "kappa", "f1_macro", "auc" or "log_loss". For regression it is "rmse" (the
        default), "mse", "mae" or "r2".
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
    Comparison
        The ranking, the fitted winner as `best_estimator_`, and the score to expect of it.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> compare(X, y, learners=["knn"], folds=3).winner
    'knn'
    """
    problem = Problem.of(X, y, task, sample_weight, groups, time)
    problem, estimators = named_estimators(problem, learners, kinds, seed)
    effort = Effort.for_rows(len(problem.y))
    folds = effort.outer_folds if folds is None else folds
    experiment = Experiment(problem, [*estimators.values()], metric, costs, seed, folds)
    rows, sign = experiment.all_rows, experiment.metric.sign
    if np.isscalar(folds):  # a user's own splits are of all rows
        rows = experiment.splitting.sample(rows, effort.comparing_rows)
    splits = experiment.splitting.split(rows)
    choice = LearnerChoice(experiment, estimators, rows, splits, n_jobs, cluster)
    estimates = {name: experiment.estimate(own[:-1], splits) for name, own in choice.results.items()}
    ranked = sorted(estimates, key=lambda name: np.nan_to_num(-sign * estimates[name].value, nan=np.inf))
    *picks, winner = map(choice.pick, range(len(splits) + 1))
    picked = experiment.estimate([choice.results[name][index] for index, name in enumerate(picks)], splits)
    overlap = float(sum(len(test) for _, test in splits) / np.mean([len(train) for train, _ in splits]))
    baseline = estimates.get(BASELINE, picked)
    return Comparison(
        task=problem.task,
        metric=experiment.metric.name,
        higher_is_better=sign > 0,
        n_rows=len(problem.y),
        method=f"{experiment.splitting.describe(splits)}, tuned on {effort.inner_folds} inner folds",
        effort=_savings(effort, len(problem.y), len(rows)),
        ranking=[_ranked(choice, name, estimates[name], estimates[ranked[0]], overlap) for name in ranked],
        winner=winner,
        best_estimator_=choice.fit(winner),
        score=picked.value,
        std_error=picked.std_error,
        picks=dict(Counter(picks).most_common()),
        beats_baseline=sign * (picked.value - baseline.value) > 0 and picked.differs_from(baseline, overlap),
        failed=choice.failed,
        seed=seed,
    )


def _ranked(
    choice: LearnerChoice, name: str, estimate: Estimate, leader: Estimate, overlap: float
) -> RankedLearner:
    sizes = [result.size for result in choice.results[name] if result.size]
    return RankedLearner(
        learner=name,
        score=estimate.value,
        std_error=estimate.std_error,
        params=choice.params(name),
        size=float(np.mean([count for count, _ in sizes])) if sizes else None,
        size_unit=sizes[0][1] if sizes else None,
        seconds=choice.seconds[name],
        within_noise=not estimate.differs_from(leader, overlap),
    )


def _savings(effort: Effort, given: int, compared: int) -> str:
    if effort == Effort.for_rows(0):
        return ""
    savings = ["fewer folds"]
    if compared > effort.tuning_rows:
        savings.append(f"settings searched on samples of {effort.tuning_rows:,} rows")
    if compared < given:
        savings.append(f"learners compared on {compared:,} rows and the winner refitted on all")
    return f"To save time on {given:,} rows: {'; '.join(savings)}."
