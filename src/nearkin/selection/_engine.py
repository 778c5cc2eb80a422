"""The one loop over candidates and folds, for searches, curves, tuning, `evaluate`, `compare` and `lab`."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar, cast

import numpy as np

from nearkin._runtime import single_threaded, thread_count
from nearkin.data import Learner
from nearkin.selection._fold import CandidateSet, Fold, FoldRows
from nearkin.selection._jobs import run_jobs, safe_jobs
from nearkin.selection._protocols import Cluster
from nearkin.selection._responses import Response

T = TypeVar("T")


def score_candidates(
    sets: Sequence[CandidateSet],
    splits: Sequence[FoldRows],
    score: Callable[[Fold], Sequence[T]],
    n_jobs: int | None = None,
    cluster: Cluster = None,
    label: str = "Trying settings",
) -> tuple[list[list[T]], np.ndarray]:
    """Score every candidate on every split, on threads or on a cluster.

    Parameters
    ----------
    sets : sequence of CandidateSet
        One job takes one set on one split, so the candidates of a set can share work.
    splits : sequence of tuple
        The rows to train on, followed by one or more sets of rows to predict. Jobs start in this order.
    score : callable
        Gives a result for each candidate of a `Fold`, which fits whatever is asked of it. An exception ends
        the whole run, so a function that tolerates failed fits returns them instead.
    n_jobs, cluster
        As in `GridSearchCV`. By default, jobs that are mostly Python run one after another.
    label : str
        The text of the progress bar.

    Returns
    -------
    results : list of list
        `results[candidate][split]`, with the candidates of all sets in turn.
    seconds : ndarray of shape (candidates, splits)
        The time of each job, shared evenly among its candidates.
    """
    jobs = [(index, split) for split in splits for index in range(len(sets))]
    estimators = {id(each.estimator): each.estimator for each in sets}
    n_jobs = safe_jobs([*estimators.values()], n_jobs)
    work = partial(_run_job, sets, score)
    # Threads that share the interpreter only wait for each other.
    may_choose = n_jobs is None and cluster is None and thread_count() > 1
    is_light = [may_choose and _is_mostly_python(each) for each in sets]
    light, heavy = ([job for job in jobs if is_light[job[0]] == wanted] for wanted in (True, False))
    of_light = of_heavy = iter(list[tuple[Sequence[T], float]]())
    if light:
        with single_threaded():
            of_light = iter(run_jobs(work, light, 1, None, label))
    if heavy:
        of_heavy = iter(run_jobs(work, heavy, n_jobs, cluster, label))
    done = [next(of_light if is_light[index] else of_heavy) for index, _ in jobs]
    results, seconds = list[list[T]](), list[list[float]]()
    for index, candidates in enumerate(sets):
        own = done[index :: len(sets)]
        results += [[found[place] for found, _ in own] for place in range(len(candidates))]
        seconds += [[share for _, share in own]] * len(candidates)
    return results, np.array(seconds)


def _is_mostly_python(candidates: CandidateSet) -> bool:
    estimator = candidates.estimator
    is_light = isinstance(estimator, Learner) and estimator.is_light and candidates.takes_tables
    return is_light and candidates.samples.table(estimator).is_small


def _run_job(
    sets: Sequence[CandidateSet], score: Callable[[Fold], Sequence[T]], job: tuple[int, FoldRows]
) -> tuple[Sequence[T], float]:
    start = time.perf_counter()
    results = score(Fold(sets[job[0]], job[1]))
    return results, (time.perf_counter() - start) / len(results)


def held_out_responses(
    candidates: CandidateSet, splits: Sequence[FoldRows], response: Response, n_jobs: int | None
) -> list[np.ndarray | None]:
    """Each candidate's responses for the test rows, fold after fold, or None if it failed. Not all may."""
    responses = partial(Fold.all_responses, response=response)
    pooled: list[np.ndarray | None] = []
    errors = []
    for parts in score_candidates([candidates], splits, responses, n_jobs)[0]:
        failures = [part for part in parts if isinstance(part, Exception)]
        errors += failures[:1]
        pooled.append(None if failures else np.concatenate(cast(list[np.ndarray], parts)))
    if len(errors) == len(pooled):
        raise errors[-1]
    return pooled
