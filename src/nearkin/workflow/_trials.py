"""Fit contenders on some splits, and keep what each of their settings predicts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from nearkin import selection  # whose wrappers are loaded only if they are used
from nearkin._runtime import NearkinError, quietly
from nearkin.data import KindOptions, Learner, learn_table
from nearkin.selection import (
    PREDICTIONS,
    CandidateSet,
    Cluster,
    Fold,
    MetaLearner,
    Split,
    prefixed,
    score_candidates,
    scoring_response,
    settings_to_try,
)
from nearkin.workflow._contenders import LOG_TARGET, Contender, Outputs
from nearkin.workflow._experiment import Experiment

# Of a learner's folds, for the importance of the columns.
KEPT_MODELS = 5


class _Trial(NamedTuple):
    outputs: Outputs
    size: tuple[int, str] | None
    model: Any


@dataclass(frozen=True, eq=False)
class Trials:
    """Without `tunes`, a learner has only its own settings. The `fixed` parameters always keep theirs."""

    experiment: Experiment
    kinds: KindOptions | None = None
    n_jobs: int | None = None
    cluster: Cluster = None
    tunes: bool = True
    fixed: Sequence[str] = ()
    tries_logarithm: bool = True

    def run(
        self, contenders: Sequence[Contender], splits: Sequence[Split], continues: bool, rows: np.ndarray
    ) -> list[Contender | str]:
        """Each contender with its outputs, after the earlier ones if it `continues`; or why it failed.

        One that has no settings yet gets those that suit these `rows`.
        """
        found = [each if each.settings else self._with_settings(each, rows) for each in contenders]
        done = iter(self._run([each for each in found if isinstance(each, Contender)], splits, continues))
        found = [each if isinstance(each, str) else next(done) for each in found]
        for place, (given, result) in enumerate(zip(contenders, found)):
            if isinstance(result, str) and self._may_need_encoding(given):
                encoded = Contender(given.name, selection.Encoded(given.estimator, column_kinds=self.kinds))
                every = [*given.splits, *splits] if continues else splits
                [again] = self.run([encoded], every, False, rows)
                is_other_fault = isinstance(again, str) and again != result
                found[place] = f"{result} (on encoded columns: {again})" if is_other_fault else again
        return found

    def _may_need_encoding(self, contender: Contender) -> bool:
        if isinstance(contender.estimator, Learner):
            return False
        try:
            table = learn_table(self.experiment.samples.X, self.kinds)
        except NearkinError:
            return False
        return bool(table.schema.kinds or table.is_sparse or (table.statistics.count < len(table)).any())

    def _with_settings(self, contender: Contender, rows: np.ndarray) -> Contender | str:
        samples, estimator = self.experiment.samples.sharing_values, contender.estimator
        if not self.tunes:
            return replace(contender, settings=[{}])
        try:
            with quietly():
                settings = settings_to_try(estimator, samples, rows, self.fixed)
                is_named = samples.classes is None and getattr(estimator, "preprocess", False) is True
                if is_named and self.tries_logarithm and selection.is_skewed(samples.truth):
                    for each in settings_to_try(selection.LogTarget(estimator), samples, rows):
                        own = {name.removeprefix("learner__"): value for name, value in each.items()}
                        settings.append(own | {LOG_TARGET: True})
        except Exception as error:  # one learner's fault must not end the comparison
            return failure_reason(error)
        return replace(contender, settings=settings)

    def _sets(self, contender: Contender) -> list[tuple[CandidateSet, list[int]]]:
        """The candidates that can share work, with their places among the contender's settings."""
        sets, samples = [], self.experiment.samples.sharing_values
        for is_log in (False, True):
            places = [i for i, each in enumerate(contender.settings) if (LOG_TARGET in each) == is_log]
            if places:
                params = [{k: v for k, v in contender.settings[i].items() if k != LOG_TARGET} for i in places]
                # The judge decides afterwards whether to hold the predictions to the training range.
                estimator = (
                    selection.LogTarget(contender.estimator, extrapolate=True)
                    if is_log
                    else contender.estimator
                )
                params = prefixed("learner__" * is_log, params)
                sets.append(
                    (CandidateSet(estimator, samples, params, self.experiment.metadata(estimator)), places)
                )
        return sets

    def _run(
        self, contenders: list[Contender], splits: Sequence[Split], continues: bool
    ) -> list[Contender | str]:
        if not contenders:
            return []
        start, sets = time.perf_counter(), [*map(self._sets, contenders)]
        candidates = [each for own in sets for each, _ in own]
        score = partial(_trials, {int(test[0]) for _, test in splits[:KEPT_MODELS]})
        found, seconds = score_candidates(candidates, splits, score, self.n_jobs, self.cluster, "Testing")
        wall_share = (time.perf_counter() - start) / (seconds.sum() or 1)
        results, done = zip(found, seconds.sum(axis=1).tolist()), list[Contender | str]()
        for contender, own in zip(contenders, sets):
            places = [place for _, some in own for place in some]
            trials, times = zip(*islice(results, len(places)))
            result = _with_trials(contender, dict(sorted(zip(places, trials))), splits, continues)
            if isinstance(result, Contender):
                each, rows = sum(times) / len(splits), float(np.mean([len(train) for train, _ in splits]))
                total = contender.seconds + sum(times)
                result = replace(
                    result, seconds=total, job_seconds=each, wall_seconds=each * wall_share, timed_rows=rows
                )
            done.append(result)
        return done


def _with_trials(
    contender: Contender, trials: dict[int, list[_Trial | str]], splits: Sequence[Split], continues: bool
) -> Contender | str:
    """A setting that failed on any split is given up."""
    good = {place: [each for each in own if isinstance(each, _Trial)] for place, own in trials.items()}
    good = {place: own for place, own in good.items() if len(own) == len(splits)}
    if not good:
        return next(each for each in trials[0] if isinstance(each, str))
    earlier = {place: [contender.outputs[place]] if continues else [] for place in good}
    sizes = [each.size for own in good.values() for each in own if each.size and len(good) == 1]
    models = dict(contender.models) if continues else {}
    for (_, test), trial in zip(splits, next(iter(good.values())) if len(trials) == 1 else ()):
        if trial.model is not None and len(models) < KEPT_MODELS:
            models[int(test[0])] = trial.model
    return replace(
        contender,
        models=models,
        settings=[contender.settings[place] for place in good],
        outputs=[Outputs.joined([*earlier[p], *(each.outputs for each in own)]) for p, own in good.items()],
        splits=[*contender.splits, *splits] if continues else splits,
        sizes=[*contender.sizes, *sizes] if continues else sizes,
    )


def failure_reason(error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0]
    return reason if isinstance(error, NearkinError) else f"{type(error).__name__}: {reason}"


def _trials(kept: set[int], fold: Fold) -> list[_Trial | str]:
    """The fold keeps its model if it has only one, and its first test row is among the `kept`."""
    candidates, samples, results = fold.candidates, fold.samples, list[_Trial | str]()
    estimator = candidates.estimator
    # Asking twice would double a sweep's work, and these learners predict otherwise only in a tie.
    is_likeliest = candidates.takes_tables and not isinstance(estimator, MetaLearner)
    is_likeliest = is_likeliest and not samples.table(estimator).is_small
    is_kept = len(candidates) == 1 and int(fold.parts[0][0]) in kept
    for index in range(len(candidates)):
        try:
            if samples.classes is None:
                outputs = Outputs(fold.response(index, PREDICTIONS))
            else:
                scores = fold.response(index, scoring_response(estimator))
                predicted = scores.argmax(axis=1) if is_likeliest else fold.response(index, PREDICTIONS)
                outputs = Outputs(predicted, scores)
            if not all(np.isfinite(each).all() for each in outputs if each is not None):
                raise NearkinError("some of its predictions are not finite numbers")
            model = None if candidates.uses_sweep or fold.sees_one_class else fold.model(index)
            results.append(_Trial(outputs, size_of(model), model if is_kept else None))
        except Exception as error:
            results.append(failure_reason(error))
    return results


def size_of(model: object) -> tuple[int, str] | None:
    inner = selection.unwrapped(model)
    return inner.model_size() if isinstance(inner, Learner) else None
