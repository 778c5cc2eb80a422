"""Score candidates with scikit-learn's kinds of scorer."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, cached_property, notify
from nearkin.data import CLASSIFICATION, Data, Params, Vector
from nearkin.selection._engine import held_out_responses, score_candidates
from nearkin.selection._estimators import call_with_target, final_step, routing_is_enabled
from nearkin.selection._exact import has_sweep, is_plain_pipeline, sweeps_take, takes_tables
from nearkin.selection._fold import CandidateSet, Fold, result_or_error
from nearkin.selection._metrics import METRICS, SCORER_NAMES, Metric
from nearkin.selection._protocols import Cluster, Estimator, Folds, Scorer, Scoring, SingleScoring, Split
from nearkin.selection._responses import PREDICTIONS
from nearkin.selection._routing import (
    Routes,
    is_multimetric,
    is_users_splitter,
    named_scorings,
    reads_only_outputs,
)
from nearkin.selection._rows import is_per_row
from nearkin.selection._samples import Samples
from nearkin.selection._splits import tested_rows

_OUTPUT_METHODS = ("predict", "predict_proba", "decision_function")
_DEFAULT_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}

# From a candidate's index to its score, or to several scores by name.
_ScoreFunction: TypeAlias = Callable[[int], float | Mapping[str, float]]
# One candidate on one fold: why its fit failed, or for each side and scorer, the scores or why they failed.
_Outcome: TypeAlias = Exception | dict[tuple[str, str], dict[str, float] | Exception]


def checked_samples(estimator: Estimator, X: Data, y: Vector | None) -> Samples:
    samples = Samples(estimator, X, y, any_target=not has_sweep(estimator))
    if takes_tables(estimator):
        samples.table(estimator)  # so that a fault in the data is raised as such, not as failed fits
    return samples


def _splits(cv: Folds, estimator: Estimator, samples: Samples, metadata: Params) -> list[Split]:
    """The splits that scikit-learn makes of `cv`."""
    rows = np.arange(samples.count)
    X, y = samples.X, samples.given_y
    if not is_users_splitter(cv):
        checked = samples.y if samples.classes is None else samples.truth
        X, y = rows, y if checked is None else checked
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    return [(rows[train], rows[test]) for train, test in splitter.split(X, y, **metadata)]


def _own_metric(
    estimator: Estimator, scoring: SingleScoring, samples: Samples, metadata: Params
) -> Metric | None:
    """Our own form of a common scorer, which skips scikit-learn's checks of each call."""
    if any(name != "sample_weight" or not is_per_row(v, samples.count) for name, v in metadata.items()):
        return None
    if scoring is None:
        # With metadata routing, any step of a pipeline may be the one that gets the weights.
        looks_inside = is_plain_pipeline(estimator) and not (metadata and routing_is_enabled())
        scorer = final_step(estimator)[1] if looks_inside else estimator
        scoring = _DEFAULT_SCORES.get(getattr(type(scorer), "score", None))
    if not isinstance(scoring, str) or scoring not in SCORER_NAMES or not samples.has_truth:
        return None
    metric = METRICS[SCORER_NAMES[scoring]]
    return metric if (metric.task == CLASSIFICATION) == (samples.classes is not None) else None


class _CandidateProxy:
    """Shows one candidate of a sweep to a scorer that `reads_only_outputs`. The rest needs a real fit."""

    def __init__(self, fold: Fold, index: int, X: Data, part: slice) -> None:
        self._fold, self._index, self._X, self._part = fold, index, X, part

    @cached_property
    def _unfitted(self) -> BaseEstimator:
        return self._fold.candidates.unfitted(self._index)

    def __sklearn_tags__(self) -> Tags:
        return self._unfitted.__sklearn_tags__()

    def __getattr__(self, name: str) -> object:
        fold, index = self._fold, self._index
        if name == "classes_" and fold.samples.classes is not None:
            return fold.samples.classes
        if name not in _OUTPUT_METHODS:
            return getattr(fold.model(index), name)
        getattr(self._unfitted, name)  # which raises if the candidate has no such method

        def method(X: Data) -> np.ndarray:
            if X is self._X:
                return fold.output(index, name)[self._part]
            return getattr(fold.model(index), name)(X)

        method.__name__ = name
        return method


@dataclass(frozen=True)
class Scores:
    """For each name such as "test_score", (candidates, splits) matrices of the values and of the failures."""

    values: dict[str, np.ndarray]
    failed: dict[str, np.ndarray]
    seconds: np.ndarray


class CandidateScorer:
    """Applies `scoring` and `error_score` as scikit-learn does, for searches and curves.

    `splits` are those that `run` uses, and `metrics` has nearkin's own form of each scorer that has one.
    """

    def __init__(
        self,
        estimator: Estimator,
        samples: Samples,
        cv: Folds,
        scoring: Scoring,
        routes: Routes,
        with_train: bool,
        error_score: float | str,
    ) -> None:
        if error_score != "raise" and not isinstance(error_score, Real):
            raise NearkinError(f"error_score must be a number or 'raise', not {error_score!r}")
        self.estimator, self.samples, self.routes = estimator, samples, routes
        self.splits, self._error_score = _splits(cv, estimator, samples, routes.split), error_score
        self._sides = ("test", "train") if with_train else ("test",)
        self._scorings, self._is_multimetric = named_scorings(scoring), is_multimetric(scoring)
        self._scorers, self.metrics, self._needs_models = dict[str, Scorer](), dict[str, Metric](), False
        for name, each in self._scorings.items():
            self._scorers[name] = check_scoring(estimator, each)
            if metric := _own_metric(estimator, each, samples, routes.score.get(name, {})):
                self.metrics[name] = metric
            elif not reads_only_outputs(each):
                self._needs_models = True

    def _weights_of(self, name: str, rows: np.ndarray) -> np.ndarray | None:
        """For one of the `metrics`."""
        weights = self.routes.score.get(name, {}).get("sample_weight")
        return None if weights is None else np.asarray(weights, np.float64).reshape(self.samples.count)[rows]

    def run(
        self,
        candidates: Sequence[Params],
        n_jobs: int | None,
        cluster: Cluster,
        increments: np.ndarray | None = None,
    ) -> Scores:
        """`increments` are those of `CandidateSet`."""
        if not self.splits or not candidates:
            raise NearkinError("there is nothing to try: give at least one candidate and one split")
        estimator, fit_params = self.estimator, self.routes.fit
        can_sweep = has_sweep(estimator, candidates) and sweeps_take(estimator, fit_params)
        # Candidates that share no work are jobs of their own, which spread better over threads.
        groups = [candidates] if can_sweep and not self._needs_models else [[each] for each in candidates]
        sets = [CandidateSet(estimator, self.samples, group, fit_params, increments) for group in groups]
        rows = [(*split, split[0]) if "train" in self._sides else split for split in self.splits]
        return self._tabulated(*score_candidates(sets, rows, self._score_fold, n_jobs, cluster))

    def pooled(self, name: str, params: Sequence[Params], n_jobs: int | None) -> np.ndarray:
        """One of the `metrics` over all folds at once, since one fold may not define it (R^2 on one row)."""
        metric, rows = self.metrics[name], tested_rows(self.splits)
        candidates = CandidateSet(self.estimator, self.samples, params, self.routes.fit)
        responses = held_out_responses(candidates, self.splits, metric.response, n_jobs)
        truth, weights = self.samples.truth[rows], self._weights_of(name, rows)
        return np.array([np.nan if r is None else metric.sign * metric(truth, r, weights) for r in responses])

    def _tabulated(self, outcomes: list[list[_Outcome]], seconds: np.ndarray) -> Scores:
        by_cell = {(row, column): outcomes[row][column] for column, row in np.ndindex(seconds.T.shape)}
        fit_errors = [each for each in by_cell.values() if isinstance(each, Exception)]
        scored = [
            (cell, side, found)
            for cell, each in by_cell.items()
            if not isinstance(each, Exception)
            for (side, _), found in each.items()
        ]
        score_errors = [found for *_, found in scored if isinstance(found, Exception)]
        if len(score_errors) == len(scored):
            raise [*fit_errors, *score_errors][0]
        if fit_errors:
            message = f"{len(fit_errors)} of {seconds.size} fits failed; the first said: {fit_errors[0]}"
            notify(message, FitFailedWarning)
        if score_errors:
            notify(f"{len(score_errors)} of {len(scored)} scores failed; the first said: {score_errors[0]}")
        names = dict.fromkeys(self._scorers if self._is_multimetric else ())
        names |= {name: None for *_, found in scored if isinstance(found, dict) for name in found}
        keys = [f"{side}_{name}" for side in self._sides for name in names]
        blank = np.nan if self._error_score == "raise" else self._error_score
        values = {key: np.full(seconds.shape, blank, np.float64) for key in keys}
        failed = {key: np.ones(seconds.shape, dtype=bool) for key in keys}
        for cell, side, found in scored:
            for name, value in found.items() if isinstance(found, dict) else ():
                values[f"{side}_{name}"][cell], failed[f"{side}_{name}"][cell] = value, False
        return Scores(values, failed, seconds)

    def _score_fold(self, fold: Fold) -> list[_Outcome]:
        tested = len(fold.parts[0])
        functions = {
            (side, name): self._score_function(fold, part, name)
            for side, part in zip(self._sides, (slice(tested), slice(tested, None)))
            for name in self._scorers
        }
        return [self._outcome(fold, functions, index) for index in range(len(fold.candidates))]

    def _outcome(self, fold: Fold, functions: dict[tuple[str, str], _ScoreFunction], index: int) -> _Outcome:
        def scores(side: str, name: str) -> dict[str, float]:
            score = functions[side, name](index)
            named = score if isinstance(score, Mapping) else {name: score}
            return {key: float(np.asarray(value).item()) for key, value in named.items()}

        attempt: Callable = operator.call if self._error_score == "raise" else result_or_error
        fits_first = self._needs_models or not fold.candidates.is_exact
        if fits_first and isinstance(error := attempt(fold.model, index), Exception):
            return error
        found = {key: attempt(scores, *key) for key in functions}
        # Shared work fits and predicts in one, so a candidate without any score counts as a failed fit.
        if not fits_first and all(isinstance(each, Exception) for each in found.values()):
            return next(iter(found.values()))
        return found

    def _score_function(self, fold: Fold, part: slice, name: str) -> _ScoreFunction:
        samples, rows = self.samples, fold.predicted_rows[part]
        metric, scoring = self.metrics.get(name), self._scorings[name]
        if metric is not None and (fold.candidates.is_exact or self._lacks_classes(fold, rows, metric)):
            truth, weights = samples.truth[rows], self._weights_of(name, rows)
            return lambda i: metric.sign * metric(truth, fold.response(i, metric.response)[part], weights)
        is_named = isinstance(scoring, str) and samples.y is not None
        y = samples.targets(rows) if is_named else samples.given_targets(rows)
        score = partial(
            self._call_scorer, name, y, samples.metadata_of(self.routes.score.get(name, {}), rows)
        )
        if fold.candidates.is_exact and reads_only_outputs(scoring):
            X = samples.as_given(self.estimator, rows, fold.train)
            return lambda i: score(_CandidateProxy(fold, i, X, part), X)
        return lambda i: score(fold.model(i), samples.as_given(fold.model(i), rows, fold.train))

    def _lacks_classes(self, fold: Fold, rows: np.ndarray, metric: Metric) -> bool:
        """scikit-learn's scorers then cannot tell which class a column of probabilities or scores is for."""
        if metric.response == PREDICTIONS:
            return False
        return min(len(fold.seen), len(self.samples.classes_in(rows))) < self.samples.n_classes

    def _call_scorer(
        self, name: str, y: Vector | None, metadata: Params, model: Estimator | _CandidateProxy, X: Data
    ) -> float | Mapping[str, float]:
        try:
            return call_with_target(self._scorers[name], [model, X], y, metadata)
        except TypeError as error:
            # An older scikit-learn cannot tell beforehand that a metric takes no weights.
            refuses_weights = "unexpected keyword argument 'sample_weight'" in str(error)
            if not refuses_weights or routing_is_enabled() or not reads_only_outputs(self._scorings[name]):
                raise
            return self._scorers[name](model, X, y)
