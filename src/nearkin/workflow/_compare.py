"""Which learner predicts best, and how well, by nested cross-validation."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nearkin.data import plain
from nearkin.selection import Estimate
from nearkin.workflow._contest import BASELINE, Contest, entrants
from nearkin.workflow._problem import Problem
from nearkin.workflow._result import Result
from nearkin.workflow._study import Effort, Study, Trial


@dataclass(frozen=True)
class Entry:
    learner: str
    score: float
    std_error: float
    # Chosen by tuning on all rows.
    params: dict[str, Any]
    # The mean over the folds' models, in `size_unit`; None for an estimator from elsewhere.
    size: float | None
    size_unit: str | None
    # All its tuning, fitting and predicting.
    seconds: float
    # Of the first in the ranking.
    within_noise: bool


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    task: str
    metric: str
    higher_is_better: bool
    n_rows: int
    method: str
    # How the effort was cut for large data, or "".
    effort: str
    # Best first.
    ranking: list[Entry]
    # The learner that the rule picks on all rows, and that learner refitted on them.
    winner: str
    best_estimator_: Any
    # The honest estimate for the whole procedure: in each fold the rule picked from the training rows alone.
    score: float
    std_error: float
    picks: dict[str, int]
    beats_baseline: bool
    # Why each learner that is not in the ranking failed.
    failed: dict[str, str]
    seed: int

    _shown_as = "comparison"

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "best_estimator_"}
        return plain(fields | {"ranking": [asdict(entry) for entry in self.ranking]})


def compare(
    X: Any,
    y: Any,
    *,
    learners: Any = None,
    metric: str | None = None,
    costs: Any = None,
    folds: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    task: str | None = None,
    kinds: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Any = None,
) -> Comparison:
    """Tune each learner inside outer folds that all share, rank them, and refit the winner on all rows.

    Parameters
    ----------
    learners : names or estimators, or a mapping from labels to them; by default all that suit the data.
    metric : "accuracy" (default), "balanced_accuracy", "kappa", "f1_macro", "auc" or "log_loss";
        for regression "rmse" (default), "mse", "mae" or "r2".
    costs : as in `CostSensitive`. Learners then decide, and are tuned and ranked, by cost.
    folds : the outer folds: a number, "loo" or a scikit-learn splitter. By default 10, or fewer
        on large data.
    groups : a value for each row, or the name of a column, which is then no feature. A group stays in
        one fold.
    time : a date or number for each row, a column's name, or True for rows in time order. Each fold is then
        tested after a fit on the earlier ones.
    task : "classification" or "regression", where y does not tell.
    kinds : maps columns to kinds where X does not tell.
    cluster : a Dask scheduler's address, a Dask client, or "local".
    """
    problem, estimators = entrants(Problem.of(X, y, task, sample_weight, groups, time), learners, kinds, seed)
    effort = Effort.suiting(len(problem.y))
    study = Study(
        problem, [*estimators.values()], metric, costs, seed, effort.outer_folds if folds is None else folds
    )
    rows = (
        study.splitting.sample(study.everyone, effort.comparing_rows)
        if np.isscalar(folds or 0)
        else study.everyone
    )
    splits, contest = study.splitting.split(rows), Contest(study, estimators, problem.task)
    trials, failed = contest.run(rows, splits, n_jobs, cluster)
    estimates = {name: study.estimate(own[:-1], splits) for name, own in trials.items()}
    ranked = sorted(
        estimates, key=lambda name: np.nan_to_num(-study.metric.sign * estimates[name].value, nan=np.inf)
    )
    *picks, winner = (contest.pick(trials, index) for index in range(len(splits) + 1))
    picked = study.estimate([trials[name][index] for index, name in enumerate(picks)], splits)
    overlap = float(sum(len(test) for _, test in splits) / np.mean([len(train) for train, _ in splits]))
    baseline = estimates.get(BASELINE, picked)
    return Comparison(
        task=problem.task,
        metric=study.metric.name,
        higher_is_better=study.metric.sign > 0,
        n_rows=len(problem.y),
        method=f"{study.splitting.describe(splits)}, tuned on {effort.inner_folds} inner folds",
        effort=_savings(effort, len(problem.y), len(rows)),
        ranking=[
            _entry(name, trials[name], estimates[name], estimates[ranked[0]], overlap) for name in ranked
        ],
        winner=winner,
        best_estimator_=contest.fit(winner, trials),
        score=picked.value,
        std_error=picked.std_error,
        picks=dict(Counter(picks).most_common()),
        beats_baseline=study.metric.sign * (picked.value - baseline.value) > 0
        and picked.differs_from(baseline, overlap),
        failed=failed,
        seed=seed,
    )


def _entry(name: str, trials: list[Trial], estimate: Estimate, leader: Estimate, overlap: float) -> Entry:
    sizes, tuned = [trial.size for trial in trials if trial.size], trials[-1].tuned
    return Entry(
        learner=name,
        score=estimate.value,
        std_error=estimate.std_error,
        params=tuned.params if tuned else {},
        size=float(np.mean([count for count, _ in sizes])) if sizes else None,
        size_unit=sizes[0][1] if sizes else None,
        seconds=sum(trial.seconds for trial in trials),
        within_noise=not estimate.differs_from(leader, overlap),
    )


def _savings(effort: Effort, given: int, compared: int) -> str:
    if effort == Effort.suiting(0):
        return ""
    savings = ["fewer folds"]
    if compared > effort.tuning_rows:
        savings.append(f"settings searched on samples of {effort.tuning_rows:,} rows")
    if compared < given:
        savings.append(f"learners compared on {compared:,} rows and the winner refitted on all")
    return f"To save time on {given:,} rows: {'; '.join(savings)}."
