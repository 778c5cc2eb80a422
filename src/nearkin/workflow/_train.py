"""Fit one model on all rows."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from nearkin._runtime import quietly
from nearkin.workflow._contest import Contest, entrants
from nearkin.workflow._problem import Problem, as_estimator, task_of
from nearkin.workflow._study import Study

BEST = "best"


def train(
    learner: Any,
    X: Any,
    y: Any,
    *,
    tune: bool = False,
    keep: Sequence[str] = (),
    metric: str | None = None,
    costs: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    unlabeled: Any = None,
    task: str | None = None,
    kinds: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Any = None,
) -> Any:
    """A learner, given by name or as an estimator, fitted on the rows that have a target.

    `tune` first searches its grid, leaving the parameters named in `keep` alone. The name "best" gives the
    model that `compare` would pick, without the folds that estimate how good it is. With `unlabeled`
    rows, what was chosen on the labelled ones is then fitted on all as a `Transductive`. The other options
    are those of `compare`.
    """
    # With unlabelled rows none is left out, and the last fit gives the notices.
    with nullcontext() if unlabeled is None else quietly():
        problem = Problem.of(X, y, task_of(learner, task), sample_weight, groups, time)
        model = _fitted(learner, problem, tune, keep, metric, costs, kinds, seed, n_jobs, cluster)
    if unlabeled is None:
        return model
    from nearkin.workflow._scarce import with_unlabelled  # which loads several families of learners

    return with_unlabelled(model, problem, X, sample_weight, unlabeled)


def _fitted(
    learner: Any,
    problem: Problem,
    tune: bool,
    keep: Sequence[str],
    metric: str | None,
    costs: Any,
    kinds: Any,
    seed: int,
    n_jobs: int | None,
    cluster: Any,
) -> Any:
    if isinstance(learner, str) and learner.lower() == BEST:
        problem, estimators = entrants(problem, None, kinds, seed)
        study = Study(problem, [*estimators.values()], metric, costs, seed)
        contest = Contest(study, estimators, problem.task)
        trials, _ = contest.run(
            study.splitting.sample(study.everyone, study.effort.comparing_rows), [], n_jobs, cluster
        )
        return contest.fit(contest.pick(trials, -1), trials)
    estimator = as_estimator(learner, problem.task, kinds, seed)
    study = Study(problem, [estimator], metric, costs, seed)
    estimator = study.readied(estimator)
    return study.fit(estimator, study.tune(estimator, study.everyone, keep, n_jobs).params if tune else {})
