"""The one loop over candidates and folds, for searches, curves, tuning, `evaluate`, `compare` and `lab`."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from nearkin.selection._fold import CandidateSet, Fold, FoldRows, result_or_error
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
        As in `GridSearchCV`.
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
    done = [*chain(*run_jobs(partial(_run_job, sets, score), jobs, n_jobs, cluster, label))]
    count = sum(map(len, sets))
    results = [[result for result, _ in done[index::count]] for index in range(count)]
    return results, np.array([[seconds for _, seconds in done[index::count]] for index in range(count)])


def _run_job(
    sets: Sequence[CandidateSet], score: Callable[[Fold], Sequence[T]], job: tuple[int, FoldRows]
) -> list[tuple[T, float]]:
    start = time.perf_counter()
    results = score(Fold(sets[job[0]], job[1]))
    seconds = (time.perf_counter() - start) / len(results)
    return [(result, seconds) for result in results]


def held_out_responses(
    candidates: CandidateSet, splits: Sequence[FoldRows], response: Response, n_jobs: int | None
) -> list[np.ndarray | None]:
    """Each candidate's responses for the test rows, fold after fold, or None if it failed. Not all may."""

    def responses(fold: Fold) -> list[np.ndarray | Exception]:
        return [result_or_error(fold.response, index, response) for index in range(len(candidates))]

    pooled: list[np.ndarray | None] = []
    errors = []
    for parts in score_candidates([candidates], splits, responses, n_jobs)[0]:
        arrays = [part for part in parts if not isinstance(part, Exception)]
        errors += [part for part in parts if isinstance(part, Exception)][:1]
        pooled.append(np.concatenate(arrays) if len(arrays) == len(parts) else None)
    if len(errors) == len(pooled):
        raise errors[-1]
    return pooled
