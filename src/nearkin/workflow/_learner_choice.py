"""Tune several learners on the same rows, and pick one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from nearkin._runtime import NearkinError, listing
from nearkin.catalogue import CATALOGUE, FAVOURITES, Entry
from nearkin.data import KindOptions, Params, Table, learn_table
from nearkin.measures import has_many_sparse_columns
from nearkin.selection import CandidateSet, Cluster, Fold, Predictor, Split, best_or_default, score_candidates
from nearkin.workflow._experiment import Experiment, FoldResult
from nearkin.workflow._problem import NameOrEstimator, Problem, as_estimator, task_of

BASELINE = "baseline"

Learners: TypeAlias = NameOrEstimator | Iterable[NameOrEstimator] | Mapping[str, NameOrEstimator] | None


def named_estimators(
    problem: Problem, learners: Learners, kinds: KindOptions | None, seed: int
) -> tuple[Problem, dict[str, Predictor]]:
    """The problem, with its rows encoded if the learners are ours, and the estimators by name."""
    if learners is None:
        table = learn_table(problem.X, kinds, copy=True)
        problem, entries = replace(problem, X=table), CATALOGUE[problem.task].items()
        learners = [name for name, entry in entries if entry.is_compared and _suits(entry, table)]
    if not isinstance(learners, Mapping):
        is_one = isinstance(learners, str) or hasattr(learners, "fit")
        listed: list = [learners] if is_one else list(learners)  # type: ignore[arg-type]
        names = [each.lower() if isinstance(each, str) else type(each).__name__ for each in listed]
        numbered = [
            f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name
            for i, name in enumerate(names)
        ]
        learners = dict(zip(numbered, listed))
    for learner in learners.values():
        task_of(learner, problem.task)
    estimators = {name: as_estimator(each, problem.task, kinds, seed) for name, each in learners.items()}
    if BASELINE not in estimators:
        estimators[BASELINE] = as_estimator(BASELINE, problem.task, kinds, seed)
    return problem, estimators


def _suits(entry: Entry, table: Table) -> bool:
    if entry.needs_few_sparse_columns and has_many_sparse_columns(table):
        return False
    return len(table.flat) > 0 or not entry.needs_flat_columns


def _result_or_reason(experiment: Experiment, n_jobs: int | None, fold: Fold) -> Sequence[FoldResult | str]:
    try:
        return experiment.tune_and_test(fold, n_jobs=n_jobs)
    except Exception as error:  # one learner's fault must not end the comparison
        reason = str(error).strip().partition("\n")[0]
        return [reason if isinstance(error, NearkinError) else f"{type(error).__name__}: {reason}"]


class LearnerChoice:
    """Runs nested cross-validation for each estimator, and then tunes each on all `rows`.

    Attributes
    ----------
    results : dict
        For each learner that worked, its result on each split, and last its tuning on all rows.
    seconds : dict
        The time that each learner took.
    failed : dict
        Why each other learner failed.
    """

    def __init__(
        self,
        experiment: Experiment,
        estimators: dict[str, Predictor],
        rows: np.ndarray,
        splits: Sequence[Split],
        n_jobs: int | None,
        cluster: Cluster,
    ) -> None:
        self._experiment, self._estimators = experiment, estimators
        sets = [CandidateSet(estimator, experiment.samples) for estimator in estimators.values()]
        # The longest jobs, those on all rows, start first.
        backwards, score = (
            [(rows, rows[:0]), *reversed(splits)],
            partial(_result_or_reason, experiment, n_jobs),
        )
        found, seconds = score_candidates(sets, backwards, score, n_jobs, cluster, "Tuning")
        self.seconds: dict[str, float] = dict(zip(estimators, seconds.sum(axis=1).tolist()))
        self.results, self.failed = dict[str, list[FoldResult]](), dict[str, str]()
        for name, own in zip(estimators, found):
            if reasons := [each for each in own if isinstance(each, str)]:
                self.failed[name] = reasons[0]
            else:
                self.results[name] = [each for each in reversed(own) if isinstance(each, FoldResult)]
        if self.failed and self.results.keys() <= {BASELINE}:
            reason = next(iter(self.failed.values()))
            raise NearkinError(f"no learner could be fitted ({listing(self.failed)}): {reason}")

    def pick(self, split: int = -1) -> str:
        """The learner to use on one split, or on all rows, judged by the training rows alone."""
        names, favourite = list(self.results), FAVOURITES[self._experiment.problem.task]
        estimates = [
            tuning.estimate if (tuning := own[split].tuning) else None for own in self.results.values()
        ]
        default = names.index(favourite) if favourite in names else None
        return names[best_or_default(estimates, default, self._experiment.metric.sign)]

    def params(self, name: str) -> Params:
        """The settings that tuning on all rows chose."""
        tuning = self.results[name][-1].tuning
        return tuning.params if tuning else {}

    def fit(self, name: str) -> Predictor:
        return self._experiment.fit(self._experiment.for_metric(self._estimators[name]), self.params(name))
