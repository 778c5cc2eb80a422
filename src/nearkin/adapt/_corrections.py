"""How each family of learners adds what the new rows teach to a source's scores.

Scores are (rows, classes), or (rows, 1) for a regressor. A `prior` is the source's scores for some rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from nearkin.data import Candidate, Learner, Table
from nearkin.linear import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    fit_with_offset,
    penalty_parameter,
    sweep_with_offsets,
)
from nearkin.neighbors import KNeighborsClassifier
from nearkin.selection import as_evidence, evidence_method, fit_weighted, row_count
from nearkin.svm import SVC, Problems

# Spread over the classes before a logarithm is taken: a leaf or a vote of zero does not rule a class out.
_DOUBT = 0.1
_MOST_VOTERS = 30

# For each trust, the settings to try for the new rows' learner.
Plans = dict[float, Sequence[Candidate]]


@dataclass(frozen=True, eq=False)
class Lesson:
    """New rows to learn from: a table, or for a subclass the user's own X."""

    X: Any
    y: np.ndarray
    weights: np.ndarray
    prior: np.ndarray
    # Whether the user gave weights.
    is_weighted: bool


class Correction:
    """The score is trust * prior + share(trust) * the score of a model of the new rows."""

    how = ""

    def template(self, source: Any) -> Learner:
        """The unfitted learner for the new rows."""
        # Weights for the old classes say nothing of the new ones.
        has_weights = not isinstance(getattr(source, "class_weight", None), str | None)
        return source.with_params({"class_weight": None} if has_weights else {})

    def plans(self, learner: Any, trusts: Sequence[float], table: Table, y: np.ndarray) -> Plans:
        return dict.fromkeys(trusts, learner.default_grid(table, y))

    def share(self, trust: float) -> float:
        return 1.0

    def scores(self, model: Any, table: Table) -> np.ndarray:
        raise NotImplementedError

    def fit(self, model: Any, lesson: Lesson, trust: float) -> Learner:
        raise NotImplementedError

    def sweep(self, learner: Any, plans: Plans, lesson: Lesson, test: Table) -> list[list[np.ndarray]]:
        """For each trust and candidate, the `scores` for `test` after a `fit`."""
        return [
            [self.scores(self.fit(learner.with_params(each), lesson, trust), test) for each in candidates]
            for trust, candidates in plans.items()
        ]


class Residuals(Correction):
    """A regressor learns what the source gets wrong.

    So a linear or kernel model's penalty falls on w - trust * w_source (Kuzborskij and Orabona 2013).
    """

    how = "a correction to the source's predictions"

    def template(self, source: Any) -> Learner:
        # Without a penalty nothing would hold the model near the source.
        if isinstance(source, LinearRegression):
            shared = source.get_params().keys() & {"basis", "fit_intercept", "kinds", "n_jobs"}
            return Ridge(scale="zscore", **{name: getattr(source, name) for name in shared})
        # A correction must be free to lower a coefficient.
        return source.with_params({"positive": False} if hasattr(source, "positive") else {})

    def scores(self, model: Any, table: Table) -> np.ndarray:
        return np.reshape(model.predict(table), (row_count(table), -1))

    def fit(self, model: Any, lesson: Lesson, trust: float) -> Learner:
        return model.fit(lesson.X, lesson.y - trust * lesson.prior[:, 0], lesson.weights)

    def sweep(self, learner: Any, plans: Plans, lesson: Lesson, test: Table) -> list[list[np.ndarray]]:
        swept = (
            learner.sweep(candidates, lesson.X, lesson.y - trust * lesson.prior[:, 0], lesson.weights, test)
            for trust, candidates in plans.items()
        )
        return [[answer.reshape(-1, 1) for answer in answers] for answers in swept]


class LogOdds(Correction):
    """The source's log odds are an offset, so the penalty falls on w - trust * w_source (Chelba and Acero
    2004)."""

    how = "a correction to the source's log odds"

    def template(self, source: Any) -> Learner:
        learner = super().template(source)
        return (
            learner
            if penalty_parameter(source)
            else learner.with_params({"penalty": "l2", "C": 1.0, "l1_ratio": 0})
        )

    def plans(self, learner: Any, trusts: Sequence[float], table: Table, y: np.ndarray) -> Plans:
        return _costs(learner.C, trusts)

    def scores(self, model: Any, table: Table) -> np.ndarray:
        return as_evidence(model.decision_function(table), "decision_function", model.classes_)

    def fit(self, model: Any, lesson: Lesson, trust: float) -> Learner:
        return fit_with_offset(model, lesson.X, lesson.y, lesson.weights, trust * _as_solved(lesson.prior))

    def sweep(self, learner: Any, plans: Plans, lesson: Lesson, test: Table) -> list[list[np.ndarray]]:
        offset, classes = _as_solved(lesson.prior), np.unique(lesson.y)
        trials = [(trust * offset, candidates) for trust, candidates in plans.items()]
        swept = sweep_with_offsets(learner, trials, lesson.X, lesson.y, lesson.weights, test)
        return [[as_evidence(each, "decision_function", classes) for each in answers] for answers in swept]


class _OffsetSVC(SVC):
    _offsets: np.ndarray

    def _dual_problems(self, target: np.ndarray, weights: np.ndarray, calibrates: bool) -> list[Problems]:
        return [
            replace(problems, target=problems.target - self._offsets[problems.rows, problems.owners])
            for problems in super()._dual_problems(target, weights, calibrates)
        ]


class Margins(Correction):
    """The adaptive SVM (Yang, Yan and Hauptmann 2007): each class against the rest, where a row needs only
    the part of its margin that the source does not give it."""

    how = "a correction to the source's decision values"

    def template(self, source: Any) -> Learner:
        plain = {"multiclass": "ovr", "decision_function_shape": "ovr", "probability": False}
        same_kernel = {} if source._gamma is None else {"gamma": source._gamma}
        return super().template(source).with_params(plain | same_kernel)

    def plans(self, learner: Any, trusts: Sequence[float], table: Table, y: np.ndarray) -> Plans:
        return _costs(learner.C, trusts)

    def scores(self, model: Any, table: Table) -> np.ndarray:
        values, count = model._model.answer(table, lambda values: [values], model.n_jobs), len(model.classes_)
        if not model._in_pairs:
            return np.hstack([-values, values]) if count == 2 else values
        # A class's value against its closest rival is like one against the rest.
        first, second = np.triu_indices(count, 1)
        sides = (np.hstack([values[:, first == code], -values[:, second == code]]) for code in range(count))
        return np.column_stack([side.min(axis=1) for side in sides])

    def fit(self, model: Any, lesson: Lesson, trust: float) -> Learner:
        machine = _OffsetSVC(**model.get_params(deep=False))
        machine._offsets = trust * _as_solved(lesson.prior) / (2 if lesson.prior.shape[1] == 2 else 1)
        machine.fit(lesson.X, lesson.y, lesson.weights)
        del machine._offsets
        model.__dict__.update(machine.__dict__)
        return model


class Opinions(Correction):
    """The weighted geometric mean of the source's probabilities and those of a model of the new rows."""

    how = "a second opinion"

    def plans(self, learner: Any, trusts: Sequence[float], table: Table, y: np.ndarray) -> Plans:
        if not isinstance(learner, KNeighborsClassifier):
            return super().plans(learner, trusts, table, y)
        # A few votes are all or nothing. Votes that fade with distance also tell which class comes second.
        graded = {"n_neighbors": min(len(table), _MOST_VOTERS), "weights": "inverse_square"}
        return dict.fromkeys(trusts, (*learner.default_grid(table, y), graded))

    def share(self, trust: float) -> float:
        return 1 - trust

    def scores(self, model: Any, table: Table) -> np.ndarray:
        method = evidence_method(model)
        return _logarithms(getattr(model, method)(table), method, model.classes_)

    def fit(self, model: Any, lesson: Lesson, trust: float) -> Learner:
        return model.fit(lesson.X, lesson.y, lesson.weights)

    def sweep(self, learner: Any, plans: Plans, lesson: Lesson, test: Table) -> list[list[np.ndarray]]:
        method, classes = evidence_method(learner), np.unique(lesson.y)
        [candidates, *_] = plans.values()  # the same at each trust, which the fit does not depend on
        answers = learner.sweep(candidates, lesson.X, lesson.y, lesson.weights, test, method)
        return [[_logarithms(answer, method, classes) for answer in answers]] * len(plans)


class _Refitted(Correction):
    """For a subclass, of which only `fit` and the methods that predict may be used."""

    def template(self, source: Any) -> Learner:
        return Correction.template(self, source)

    def sweep(self, learner: Any, plans: Plans, lesson: Lesson, test: Any) -> list[list[np.ndarray]]:
        return Correction.sweep(self, learner, plans, lesson, test)

    def _fit(self, model: Any, lesson: Lesson, y: np.ndarray) -> Learner:
        # A subclass need not take weights, and then can have only those that the user gave.
        is_unweighted = not lesson.is_weighted and not has_fit_parameter(model, "sample_weight")
        return fit_weighted(model, lesson.X, y, None if is_unweighted else lesson.weights)


class RefittedResiduals(_Refitted, Residuals):
    def fit(self, model: Any, lesson: Lesson, trust: float) -> Learner:
        return self._fit(model, lesson, lesson.y - trust * lesson.prior[:, 0])

    def sweep(self, learner: Any, plans: Plans, lesson: Lesson, test: Any) -> list[list[np.ndarray]]:
        """A subclass may refuse residuals, as one that takes the logarithm of y does. They then score NaN."""
        swept = []
        for trust, candidates in plans.items():
            try:
                with np.errstate(invalid="ignore", divide="ignore"):
                    swept += super().sweep(learner, {trust: candidates}, lesson, test)
            except ValueError:
                if not trust or 0 not in plans:
                    raise
                swept.append([np.full((row_count(test), 1), np.nan)] * len(candidates))
        return swept


class RefittedOpinions(_Refitted, Opinions):
    def fit(self, model: Any, lesson: Lesson, trust: float) -> Learner:
        return self._fit(model, lesson, lesson.y)

    def sweep(self, learner: Any, plans: Plans, lesson: Lesson, test: Any) -> list[list[np.ndarray]]:
        [candidates, *_] = plans.values()
        return super().sweep(learner, {0.0: candidates}, lesson, test) * len(plans)


def correction_for(model: Any, is_exact: bool) -> Correction:
    if not is_classifier(model):
        return Residuals() if is_exact else RefittedResiduals()
    if not is_exact:
        return RefittedOpinions()
    if isinstance(model, LogisticRegression):
        return LogOdds()
    return Margins() if isinstance(model, SVC) else Opinions()


def _costs(cost: float, trusts: Sequence[float]) -> Plans:
    """A lower C does much what a higher trust does, and a few rows cannot tell many candidates apart. So the
    low values are tried only at the ends: the learner as it was, and the source with little change."""
    factors = {0.0: (1, 10, 100), 1.0: (0.01, 0.1, 1, 10, 100)}
    return {trust: [{"C": cost * factor} for factor in factors.get(trust, (10, 100))] for trust in trusts}


def _as_solved(prior: np.ndarray) -> np.ndarray:
    """Two classes are one problem, whose score is that of the second less that of the first."""
    return np.diff(prior, axis=1) if prior.shape[1] == 2 else prior


def _logarithms(answer: np.ndarray, method: str, classes: np.ndarray) -> np.ndarray:
    shares = answer if method == "predict_proba" else as_evidence(answer, method, classes)
    return shares if method == "decision_function" else np.log((1 - _DOUBT) * shares + _DOUBT / len(classes))
