"""Score candidates on folds with scikit-learn's kinds of scorer."""

import operator
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring

from nearkin._runtime import NearkinError, notify
from nearkin.data import CLASSIFICATION, Candidate
from nearkin.selection._exact import has_sweep, is_plain_pipeline, sweeps_take
from nearkin.selection._examples import Examples, call_with_target, is_per_row
from nearkin.selection._fold import PREDICTIONS, Fold, outcome
from nearkin.selection._jobs import run_jobs, safe_jobs
from nearkin.selection._metrics import METRICS, SCORER_NAMES, Metric
from nearkin.selection._pipelines import final_step, routing_is_enabled
from nearkin.selection._routing import Routes, is_multimetric, named_scorings, reads_only_answers
from nearkin.selection._splits import Split

_ANSWERING = ("predict", "predict_proba", "decision_function")
_DEFAULT_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}

# One candidate on one fold: why its fit failed, or for each side and scorer, the scores or why they failed.
_Outcome = Exception | dict[tuple[str, str], dict[str, float] | Exception]


def quick_metric(estimator: Any, scoring: Any, examples: Examples, metadata: dict[str, Any]) -> Metric | None:
    """Our own form of a common scorer, which skips scikit-learn's checks of each call."""
    if any(
        name != "sample_weight" or not is_per_row(value, examples.count) for name, value in metadata.items()
    ):
        return None
    if scoring is None:
        # With metadata routing, any step of a pipeline may be the one that gets the weights.
        looks_inside = is_plain_pipeline(estimator) and not (metadata and routing_is_enabled())
        scorer = final_step(estimator)[1] if looks_inside else estimator
        scoring = _DEFAULT_SCORES.get(getattr(type(scorer), "score", None))
    if not isinstance(scoring, str) or scoring not in SCORER_NAMES or examples.truth is None:
        return None
    metric = METRICS[SCORER_NAMES[scoring]]
    return metric if (metric.task == CLASSIFICATION) == (examples.classes is not None) else None


class _StandIn:
    """Shows one candidate of a sweep to a scorer that `reads_only_answers`. The rest needs a real fit."""

    def __init__(self, fold: Fold, index: int, X: Any, part: slice) -> None:
        self._fold, self._index, self._X, self._part = fold, index, X, part

    @cached_property
    def _unfitted(self) -> Any:
        return self._fold.variant(self._index)

    def __sklearn_tags__(self) -> Any:
        return self._unfitted.__sklearn_tags__()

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
    """For each name such as "test_score", (candidates, splits) matrices of the values and of the failures."""

    values: dict[str, np.ndarray]
    failed: dict[str, np.ndarray]
    seconds: np.ndarray


class Scoring:
    def __init__(
        self,
        estimator: Any,
        examples: Examples,
        scoring: Any,
        routes: Routes,
        *,
        with_train: bool,
        error_score: Any,
    ) -> None:
        if error_score != "raise" and not isinstance(error_score, Real):
            raise NearkinError(f"error_score must be a number or 'raise', not {error_score!r}")
        self.estimator, self.examples, self.routes, self.error_score = (
            estimator,
            examples,
            routes,
            error_score,
        )
        self._sides = ("test", "train") if with_train else ("test",)
        self._scorings, self._is_multimetric = named_scorings(scoring), is_multimetric(scoring)
        self._scorers = {name: check_scoring(estimator, each) for name, each in self._scorings.items()}
        self.metrics = {
            name: quick_metric(estimator, each, examples, routes.score.get(name, {}))
            for name, each in self._scorings.items()
        }
        self._needs_models = not all(
            self.metrics[name] or reads_only_answers(each) for name, each in self._scorings.items()
        )

    def weights_of(self, name: str, rows: np.ndarray) -> np.ndarray | None:
        """For one of the `metrics`."""
        weights = self.routes.score.get(name, {}).get("sample_weight")
        return None if weights is None else np.asarray(weights, np.float64).reshape(self.examples.count)[rows]

    def run(
        self,
        candidates: Sequence[Candidate],
        splits: list[Split],
        n_jobs: int | None,
        cluster: Any,
        increments: np.ndarray | None = None,
    ) -> Scores:
        """`increments` are those of `Fold`."""
        if not splits or not candidates:
            raise NearkinError("there is nothing to try: give at least one candidate and one split")
        everyone = list(range(len(candidates)))
        shares_work = (
            has_sweep(self.estimator, candidates)
            and sweeps_take(self.estimator, self.routes.fit)
            and not self._needs_models
        )
        teams = [everyone] if shares_work else [[index] for index in everyone]
        places = [(team, column) for column in range(len(splits)) for team in teams]
        jobs = [([candidates[index] for index in team], splits[column]) for team, column in places]
        work = partial(self._score_fold, increments)
        done = run_jobs(work, jobs, safe_jobs([self.estimator], n_jobs), cluster, "Trying settings")
        seconds, outcomes = np.zeros((len(candidates), len(splits))), dict[tuple[int, int], _Outcome]()
        for (team, column), (own, taken) in zip(places, done):
            seconds[team, column] = taken / len(team)
            outcomes |= {(index, column): each for index, each in zip(team, own)}
        return self._tabulated(outcomes, seconds)

    def _tabulated(self, outcomes: dict[tuple[int, int], _Outcome], seconds: np.ndarray) -> Scores:
        fit_errors = [each for each in outcomes.values() if isinstance(each, Exception)]
        judged = [
            (place, side, found)
            for place, each in outcomes.items()
            if not isinstance(each, Exception)
            for (side, _), found in each.items()
        ]
        score_errors = [found for *_, found in judged if isinstance(found, Exception)]
        if len(score_errors) == len(judged):
            raise [*fit_errors, *score_errors][0]
        if fit_errors:
            message = f"{len(fit_errors)} of {seconds.size} fits failed; the first said: {fit_errors[0]}"
            notify(message, FitFailedWarning)
        if score_errors:
            notify(f"{len(score_errors)} of {len(judged)} scores failed; the first said: {score_errors[0]}")
        names = dict.fromkeys(self._scorers if self._is_multimetric else ())
        names |= {name: None for *_, found in judged if isinstance(found, dict) for name in found}
        keys = [f"{side}_{name}" for side in self._sides for name in names]
        blank = np.nan if self.error_score == "raise" else self.error_score
        values = {key: np.full(seconds.shape, blank, np.float64) for key in keys}
        failed = {key: np.ones(seconds.shape, dtype=bool) for key in keys}
        for place, side, found in judged:
            for name, value in found.items() if isinstance(found, dict) else ():
                values[f"{side}_{name}"][place], failed[f"{side}_{name}"][place] = value, False
        return Scores(values, failed, seconds)

    def _score_fold(
        self, increments: np.ndarray | None, job: tuple[list[Candidate], Split]
    ) -> tuple[list[_Outcome], float]:
        candidates, (train, test) = job
        start, asked = time.perf_counter(), [test, train][: len(self._sides)]
        fold = Fold(self.estimator, candidates, self.examples, train, asked, self.routes.fit, increments)
        judges = {
            (side, name): self._judge(fold, part, name)
            for side, part in zip(self._sides, (slice(len(test)), slice(len(test), None)))
            for name in self._scorers
        }
        outcomes = [self._outcome(fold, judges, index) for index in range(len(candidates))]
        return outcomes, time.perf_counter() - start

    def _outcome(
        self, fold: Fold, judges: dict[tuple[str, str], Callable[[int], Any]], index: int
    ) -> _Outcome:
        def scores(name: str, judge: Callable[[int], Any]) -> dict[str, float]:
            score = judge(index)
            named = score if isinstance(score, Mapping) else {name: score}
            return {key: float(np.asarray(value).item()) for key, value in named.items()}

        attempt: Any = outcome if self.error_score != "raise" else operator.call
        fits_first = self._needs_models or not fold.is_exact
        if fits_first and isinstance(error := attempt(fold.model, index), Exception):
            return error
        found = {(side, name): attempt(scores, name, judge) for (side, name), judge in judges.items()}
        # Shared work fits and predicts in one, so a candidate without any score counts as a failed fit.
        if not fits_first and all(isinstance(each, Exception) for each in found.values()):
            return next(iter(found.values()))
        return found

    def _judge(self, fold: Fold, part: slice, name: str) -> Callable[[int], Any]:
        examples, rows, metric, scoring = (
            self.examples,
            fold.asked[part],
            self.metrics[name],
            self._scorings[name],
        )
        if metric is not None and (fold.is_exact or self._lacks_classes(fold, rows, metric)):
            truth, weights = examples.truth[rows], self.weights_of(name, rows)
            return lambda index: metric.sign * metric(truth, fold.read(index, metric.reads)[part], weights)
        is_named = isinstance(scoring, str) and examples.y is not None
        y = examples.targets(rows) if is_named else examples.given_targets(rows)
        score = partial(self._score, name, y, examples.metadata_of(self.routes.score.get(name, {}), rows))
        if fold.is_exact and reads_only_answers(scoring):
            X = examples.as_given(self.estimator, rows, fold.train)
            return lambda index: score(_StandIn(fold, index, X, part), X)
        return lambda index: score(fold.model(index), examples.as_given(fold.model(index), rows, fold.train))

    def _lacks_classes(self, fold: Fold, rows: np.ndarray, metric: Metric) -> bool:
        """scikit-learn's scorers then cannot tell which class a column of probabilities or scores is for."""
        if metric.reads == PREDICTIONS:
            return False
        return min(len(fold.seen), len(np.unique(self.examples.truth[rows]))) < len(self.examples.classes)

    def _score(self, name: str, y: Any, metadata: dict[str, Any], model: Any, X: Any) -> Any:
        try:
            return call_with_target(self._scorers[name], [model, X], y, metadata)
        except TypeError as error:
            # An older scikit-learn cannot tell beforehand that a metric takes no weights.
            refuses_weights = "unexpected keyword argument 'sample_weight'" in str(error)
            if not refuses_weights or routing_is_enabled() or not reads_only_answers(self._scorings[name]):
                raise
            return self._scorers[name](model, X, y)
