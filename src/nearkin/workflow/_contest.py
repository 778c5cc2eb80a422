"""Tune several learners on the same rows, and pick one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, listing
from nearkin.catalogue import CATALOGUE, FAVOURITES
from nearkin.data import learn_table
from nearkin.selection import Split, keep_unless_beaten, run_jobs, safe_jobs
from nearkin.workflow._problem import Problem, as_estimator, task_of
from nearkin.workflow._study import Study, Trial

BASELINE = "baseline"


def entrants(problem: Problem, learners: Any, kinds: Any, seed: int) -> tuple[Problem, dict[str, Any]]:
    """The problem, with its rows encoded if the learners are ours, and the estimators by name."""
    table = None
    if learners is None:
        table = learn_table(problem.X, kinds, copy=True)
        recipes = CATALOGUE[problem.task].items()
        learners = [
            name for name, r in recipes if r.is_compared and (len(table.flat) or not r.needs_flat_columns)
        ]
    if not isinstance(learners, Mapping):
        learners = [learners] if isinstance(learners, str) or hasattr(learners, "fit") else list(learners)
        names = [each.lower() if isinstance(each, str) else type(each).__name__ for each in learners]
        numbered = [
            f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name
            for i, name in enumerate(names)
        ]
        learners = dict(zip(numbered, learners))
    for learner in learners.values():
        task_of(learner, problem.task)
    estimators = {name: as_estimator(each, problem.task, kinds, seed) for name, each in learners.items()}
    if BASELINE not in estimators:
        estimators[BASELINE] = as_estimator(BASELINE, problem.task, kinds, seed)
    return (problem if table is None else replace(problem, X=table)), estimators


def _no_test(rows: np.ndarray) -> Split:
    return rows, rows[:0]


@dataclass(frozen=True)
class Contest:
    study: Study
    estimators: dict[str, Any]
    task: str

    def run(
        self, rows: np.ndarray, splits: Sequence[Split], n_jobs: int | None, cluster: Any
    ) -> tuple[dict[str, list[Trial]], dict[str, str]]:
        """Each learner's trial on every split and then its tuning on all `rows`; and why any failed."""
        every = [*splits, _no_test(rows)]
        jobs = [(name, split) for split in reversed(every) for name in self.estimators]
        done = run_jobs(
            self._attempt, jobs, safe_jobs([*self.estimators.values()], n_jobs), cluster, "Tuning"
        )
        trials, failed = {}, {}
        for place, name in enumerate(self.estimators):
            own = done[place :: len(self.estimators)][::-1]
            if reasons := [each for each in own if isinstance(each, str)]:
                failed[name] = reasons[-1]
            else:
                trials[name] = [each for each in own if isinstance(each, Trial)]
        if failed and trials.keys() <= {BASELINE}:
            raise NearkinError(
                f"no learner could be fitted ({listing(failed)}): {next(iter(failed.values()))}"
            )
        return trials, failed

    def _attempt(self, job: tuple[str, Split]) -> Trial | str:
        name, split = job
        try:
            estimator, start = self.study.readied(self.estimators[name]), perf_counter()
            if len(split[1]):
                return self.study.trial(estimator, split, tune=True)
            return Trial(self.study.tune(estimator, split[0]), {}, None, perf_counter() - start)
        except Exception as error:  # one learner's fault must not end the comparison
            reason = str(error).strip().partition("\n")[0]
            return reason if isinstance(error, NearkinError) else f"{type(error).__name__}: {reason}"

    def pick(self, trials: dict[str, list[Trial]], index: int) -> str:
        """The learner to use on one split, judged by its training rows alone."""
        names = list(trials)
        estimates = [
            tuned.estimate if tuned else None for tuned in (trials[name][index].tuned for name in names)
        ]
        favourite = names.index(FAVOURITES[self.task]) if FAVOURITES[self.task] in names else None
        return names[keep_unless_beaten(estimates, favourite, self.study.metric.sign)]

    def fit(self, name: str, trials: dict[str, list[Trial]]) -> Any:
        tuned = trials[name][-1].tuned
        assert tuned is not None
        return self.study.fit(self.study.readied(self.estimators[name]), tuned.params)
