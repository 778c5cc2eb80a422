"""Score candidates on folds with scikit-learn's kinds of scorer."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring

from nearkin._runtime.errors import NearkinError, notify
from nearkin.data._learner import Candidate
from nearkin.data._targets import CLASSIFICATION
from nearkin.selection._examples import Examples
from nearkin.selection._fold import Fold, final_step, has_sweep
from nearkin.selection._jobs import run_jobs, safe_jobs
from nearkin.selection._metrics import METRICS, SCORER_NAMES, Metric
from nearkin.selection._splits import Split

_ANSWERING = ("predict", "predict_proba", "decision_function")
_DEFAULT_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}


def named_scorings(scoring: Any) -> dict[str, Any]:
    """Several scorers by their names; a single one is called "score"."""
    if isinstance(scoring, Mapping):
        return dict(scoring)
    return {name: name for name in scoring} if isinstance(scoring, list | tuple | set) else {"score": scoring}


def quick_metric(estimator: Any, scoring: Any, examples: Examples) -> Metric | None:
    """Our own form of a common scorer, which skips scikit-learn's checks of each call."""
    if scoring is None:
        scoring = _DEFAULT_SCORES.get(getattr(type(final_step(estimator)[1]), "score", None))
    if not isinstance(scoring, str) or scoring not in SCORER_NAMES or examples.truth is None:
        return None
    metric = METRICS[SCORER_NAMES[scoring]]
    return metric if (metric.task == CLASSIFICATION) == (examples.classes is not None) else None


class _StandIn:
    """Shows a scorer one candidate of a sweep. Whatever the sweep cannot tell comes from a real fit."""

    def __init__(self, fold: Fold, index: int, X: Any, part: slice) -> None:
        self._fold, self._index, self._X, self._part = fold, index, X, part

    @cached_property
    def _unfitted(self) -> Any:
        return self._fold.variant(self._index)

    def __sklearn_tags__(self) -> Any:
        return self._unfitted.__sklearn_tags__()

    def __getitem__(self, step: Any) -> Any:
        return self._fold.model(self._index)[step]

    def __getattr__(self, name: str) -> Any:
        fold, index = self._fold, self._index
        if name == "classes_" and fold.examples.classes is not None:
            return fold.examples.classes
        if name not in _ANSWERING:
            return getattr(fold.model(index), name)
        getattr(self._unfitted, name)

        def answer(X: Any) -> np.ndarray:
            return (
                fold.answer(index, name)[self._part] if X is self._X else getattr(fold.model(index), name)(X)
            )

        answer.__name__ = name
        return answer


@dataclass(frozen=True)
class Scores:
    """For each name such as "test_score", a (candidates, splits) matrix."""

    values: dict[str, np.ndarray]
    seconds: np.ndarray
    failed: np.ndarray


class Scoring:
    def __init__(
        self,
        estimator: Any,
        examples: Examples,
        scoring: Any,
        *,
        with_train: bool,
        error_score: Any,
        fit_params: dict[str, Any],
    ) -> None:
        if error_score != "raise" and not isinstance(error_score, Real):
            raise NearkinError(f"error_score must be a number or 'raise', not {error_score!r}")
        self.estimator, self.examples, self.fit_params = estimator, examples, fit_params
        self.with_train, self.error_score = with_train, error_score
        scorings = named_scorings(scoring)
        self.scorers = {name: check_scoring(estimator, each) for name, each in scorings.items()}
        self.metrics = {name: quick_metric(estimator, each, examples) for name, each in scorings.items()}

    def run(
        self, candidates: Sequence[Candidate], splits: list[Split], n_jobs: int | None, cluster: Any
    ) -> Scores:
        if not splits or not candidates:
            raise NearkinError("there is nothing to try: give at least one candidate and one split")
        everyone = list(range(len(candidates)))
        teams = [everyone] if has_sweep(self.estimator, candidates) else [[index] for index in everyone]
        places = [(team, column) for column in range(len(splits)) for team in teams]
        jobs = [([candidates[index] for index in team], splits[column]) for team, column in places]
        done = run_jobs(self, jobs, safe_jobs([self.estimator], n_jobs), cluster, "Trying settings")
        shape = len(candidates), len(splits)
        scores, errors = Scores({}, np.zeros(shape), np.zeros(shape, dtype=bool)), []
        for (team, column), (outcomes, seconds) in zip(places, done):
            scores.seconds[team, column] = seconds / len(team)
            for index, outcome in zip(team, outcomes):
                if isinstance(outcome, Exception):
                    errors.append(outcome)
                    scores.failed[index, column] = True
                    continue
                for name, value in outcome.items():
                    scores.values.setdefault(name, np.full(shape, np.nan))[index, column] = value
        if scores.failed.all():
            raise errors[0]
        if errors:
            notify(
                f"{len(errors)} of {scores.failed.size} fits failed; the first said: {errors[0]}",
                FitFailedWarning,
            )
            for matrix in scores.values.values():
                matrix[scores.failed] = self.error_score
        return scores

    def __call__(
        self, job: tuple[list[Candidate], Split]
    ) -> tuple[list[dict[str, float] | Exception], float]:
        candidates, (train, test) = job
        start, outcomes = time.perf_counter(), list[dict[str, float] | Exception]()
        asked = np.concatenate([test, train]) if self.with_train else test
        fold = Fold(self.estimator, candidates, self.examples, train, asked, self.fit_params)
        parts = {"test": slice(len(test))} | ({"train": slice(len(test), None)} if self.with_train else {})
        judges = [
            (side, name, self._judge(fold, part, name))
            for side, part in parts.items()
            for name in self.scorers
        ]
        for index in range(len(candidates)):
            try:
                found: dict[str, float] = {}
                for side, name, judge in judges:
                    score = judge(index)
                    named = score if isinstance(score, Mapping) else {name: score}
                    found |= {f"{side}_{key}": float(value) for key, value in named.items()}
                outcomes.append(found)
            except Exception as error:
                if self.error_score == "raise":
                    raise
                outcomes.append(error)
        return outcomes, time.perf_counter() - start

    def _judge(self, fold: Fold, part: slice, name: str) -> Callable[[int], Any]:
        examples, rows, metric, scorer = (
            self.examples,
            fold.asked[part],
            self.metrics[name],
            self.scorers[name],
        )
        weights = examples.weights_of(rows)
        if metric is not None:
            truth = examples.truth[rows]
            return lambda index: metric.sign * metric(truth, fold.read(index, metric.reads)[part], weights)
        X, y = examples.as_given(self.estimator, rows, fold.train), examples.targets(rows)
        takes = inspect.signature(scorer).parameters
        extra = (
            {}
            if weights is None or not takes.keys() & {"sample_weight", "kwargs"}
            else {"sample_weight": weights}
        )
        if examples.truth is None or not has_sweep(self.estimator, fold.candidates):
            return lambda index: scorer(fold.model(index), X, y, **extra)
        return lambda index: scorer(_StandIn(fold, index, X, part), X, y, **extra)
