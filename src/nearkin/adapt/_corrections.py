"""How each family of learners combines a source model's scores with a model of the new rows.

Scores have the shape (rows, classes), or (rows, 1) for a regressor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from nearkin.data import Data, Learner, Params, Table
from nearkin.linear import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    fit_with_offset,
    penalty_parameter,
    sweep_with_offsets,
)
from nearkin.neighbors import KNeighborsClassifier
from nearkin.selection import as_decision_values, decision_method, fit_weighted, row_count
from nearkin.svm import SVC, class_margins, fit_svc_with_offset, fitted_gamma

# Spread over the classes before a logarithm is taken: a leaf or a vote of zero does not rule a class out.
_SMOOTHING = 0.1
_MAX_NEIGHBORS = 30

ONE_VS_REST = {"multiclass": "ovr", "decision_function_shape": "ovr", "probability": False}

# For each trust, the parameters to try for the learner of the new rows.
Grids = dict[float, Sequence[Params]]
Model = TypeVar("Model", bound=Learner)
# A table for nearkin's own learners, and the rows as the user gave them for a subclass.
Rows = TypeVar("Rows", bound=Data)


@dataclass(frozen=True, eq=False)
class NewRows(Generic[Rows]):
    """Training rows of the new task, and the source's scores for them."""

    X: Rows
    y: np.ndarray
    weights: np.ndarray
    source_scores: np.ndarray
    # Whether the user gave weights.
    is_weighted: bool

    def residuals(self, trust: float) -> np.ndarray:
        return self.y - trust * self.source_scores[:, 0]

    def offsets(self, trust: float) -> np.ndarray:
        """Two classes are one problem, whose score is that of the second less that of the first."""
        scores = self.source_scores
        return trust * (np.diff(scores, axis=1) if scores.shape[1] == 2 else scores)

    def fit(self, model: Learner, y: np.ndarray) -> Learner:
        # A subclass need not take weights, and then can have only those that the user gave.
        is_unweighted = not self.is_weighted and not has_fit_parameter(model, "sample_weight")
        return fit_weighted(model, self.X, y, None if is_unweighted else self.weights)


@dataclass(frozen=True)
class Correction(Generic[Model, Rows]):
    """The score is trust * the source's score + own_weight(trust) * the score of a model of the new rows.

    `is_exact` is False for a user's subclass, which is used only through `fit` and the methods that predict.
    """

    is_exact: bool
    description = ""

    def template(self, source: Model) -> Model:
        """Return the unfitted learner for the new rows."""
        # Weights for the old classes say nothing of the new ones.
        has_weights = not isinstance(getattr(source, "class_weight", None), str | None)
        return source.with_params({"class_weight": None} if has_weights else {})

    def grids(self, learner: Model, trusts: Sequence[float], table: Table, y: np.ndarray) -> Grids:
        return dict.fromkeys(trusts, learner.default_grid(table, y))

    def own_weight(self, trust: float) -> float:
        return 1.0

    def scores(self, model: Model, X: Rows) -> np.ndarray:
        raise NotImplementedError

    def fit(self, model: Model, rows: NewRows[Rows], trust: float) -> Learner:
        raise NotImplementedError

    def sweep(self, learner: Model, grids: Grids, rows: NewRows[Rows], test: Rows) -> list[list[np.ndarray]]:
        """Return, for each trust and candidate, the `scores` for `test` after a `fit`."""
        return [
            [self.scores(self.fit(learner.with_params(each), rows, trust), test) for each in candidates]
            for trust, candidates in grids.items()
        ]


class ResidualFit(Correction[Learner, Data]):
    """A regressor learns what the source gets wrong.

    So a linear or kernel model's penalty falls on w - trust * w_source (Kuzborskij and Orabona 2013).
    """

    description = "a correction to the source's predictions"

    def template(self, source: Learner) -> Learner:
        if not self.is_exact:
            return super().template(source)
        # Without a penalty nothing would hold the model near the source.
        if isinstance(source, LinearRegression):
            shared = source.get_params().keys() & {"basis", "fit_intercept", "kinds", "n_jobs"}
            return Ridge(scale="zscore", **{name: getattr(source, name) for name in shared})
        # A correction must be free to lower a coefficient.
        return source.with_params({"positive": False} if hasattr(source, "positive") else {})

    def scores(self, model: Learner, X: Data) -> np.ndarray:
        return np.reshape(model.predict(X), (row_count(X), -1))

    def fit(self, model: Learner, rows: NewRows, trust: float) -> Learner:
        return rows.fit(model, rows.residuals(trust))

    def sweep(self, learner: Learner, grids: Grids, rows: NewRows, test: Data) -> list[list[np.ndarray]]:
        """A subclass may refuse residuals, as one that takes the logarithm of y does. They then score NaN."""
        swept = []
        for trust, candidates in grids.items():
            if self.is_exact:
                answers = learner.sweep(candidates, rows.X, rows.residuals(trust), rows.weights, test)
                swept.append([answer.reshape(-1, 1) for answer in answers])
                continue
            try:
                with np.errstate(invalid="ignore", divide="ignore"):
                    swept += super().sweep(learner, {trust: candidates}, rows, test)
            except ValueError:
                if not trust or 0 not in grids:
                    raise
                swept.append([np.full((row_count(test), 1), np.nan)] * len(candidates))
        return swept


class _Offset(Correction[Model, Table]):
    """The source's scores are an offset in the fit of a learner whose penalty is set by C."""

    def grids(self, learner: Model, trusts: Sequence[float], table: Table, y: np.ndarray) -> Grids:
        """A lower C does much what a higher trust does, and a few rows cannot tell many candidates apart.

        So low values are tried only at the ends: the learner as it was, and the source with little change.
        """
        factors = {0.0: (1, 10, 100), 1.0: (0.01, 0.1, 1, 10, 100)}
        return {trust: [{"C": learner.C * f} for f in factors.get(trust, (10, 100))] for trust in trusts}


class LogisticOffset(_Offset[LogisticRegression]):
    """The penalty falls on w - trust * w_source (Chelba and Acero 2004)."""

    description = "a correction to the source's log odds"

    def template(self, source: LogisticRegression) -> LogisticRegression:
        penalty = {} if penalty_parameter(source) else {"penalty": "l2", "C": 1.0, "l1_ratio": 0}
        return super().template(source).with_params(penalty)

    def scores(self, model: LogisticRegression, X: Table) -> np.ndarray:
        return as_decision_values(model.decision_function(X), "decision_function", model.classes_)

    def fit(self, model: LogisticRegression, rows: NewRows[Table], trust: float) -> Learner:
        return fit_with_offset(model, rows.X, rows.y, rows.weights, rows.offsets(trust))

    def sweep(
        self, learner: LogisticRegression, grids: Grids, rows: NewRows[Table], test: Table
    ) -> list[list[np.ndarray]]:
        trials = [(rows.offsets(trust), candidates) for trust, candidates in grids.items()]
        swept, classes = (
            sweep_with_offsets(learner, trials, rows.X, rows.y, rows.weights, test),
            np.unique(rows.y),
        )
        return [
            [as_decision_values(each, "decision_function", classes) for each in answers] for answers in swept
        ]


class AdaptiveSVM(_Offset[SVC]):
    """Each class against the rest, where a row needs only the part of its margin that the source does not
    give it (Yang, Yan and Hauptmann 2007)."""

    description = "a correction to the source's decision values"

    def template(self, source: SVC) -> SVC:
        same_kernel = {} if (gamma := fitted_gamma(source)) is None else {"gamma": gamma}
        return super().template(source).with_params(ONE_VS_REST | same_kernel)

    def scores(self, model: SVC, X: Table) -> np.ndarray:
        return class_margins(model, X)

    def fit(self, model: SVC, rows: NewRows[Table], trust: float) -> Learner:
        offsets = rows.offsets(trust) / (2 if rows.source_scores.shape[1] == 2 else 1)
        return fit_svc_with_offset(model, rows.X, rows.y, rows.weights, offsets)


class ProbabilityPooling(Correction[Learner, Data]):
    """The weighted geometric mean of the source's probabilities and those of a model of the new rows."""

    description = "a second opinion"

    def grids(self, learner: Learner, trusts: Sequence[float], table: Table, y: np.ndarray) -> Grids:
        if not isinstance(learner, KNeighborsClassifier):
            return super().grids(learner, trusts, table, y)
        # A few votes are all or nothing. Votes that fade with distance also tell which class comes second.
        graded = {"n_neighbors": min(len(table), _MAX_NEIGHBORS), "weights": "inverse_square"}
        return dict.fromkeys(trusts, (*learner.default_grid(table, y), graded))

    def own_weight(self, trust: float) -> float:
        return 1 - trust

    def scores(self, model: Learner, X: Data) -> np.ndarray:
        method = decision_method(model)
        return _log_scores(getattr(model, method)(X), method, model.classes_)

    def fit(self, model: Learner, rows: NewRows, trust: float) -> Learner:
        return rows.fit(model, rows.y)

    def sweep(self, learner: Learner, grids: Grids, rows: NewRows, test: Data) -> list[list[np.ndarray]]:
        [candidates, *_] = grids.values()  # the same at each trust, which the fit does not depend on
        if not self.is_exact:
            return super().sweep(learner, {0.0: candidates}, rows, test) * len(grids)
        method, classes = decision_method(learner), np.unique(rows.y)
        answers = learner.sweep(candidates, rows.X, rows.y, rows.weights, test, method)
        return [[_log_scores(answer, method, classes) for answer in answers]] * len(grids)


def correction_for(model: Learner, is_exact: bool) -> Correction:
    if not is_classifier(model):
        return ResidualFit(is_exact)
    if is_exact and isinstance(model, LogisticRegression):
        return LogisticOffset(is_exact)
    return AdaptiveSVM(is_exact) if is_exact and isinstance(model, SVC) else ProbabilityPooling(is_exact)


def _log_scores(answer: np.ndarray, method: str, classes: np.ndarray) -> np.ndarray:
    scores = answer if method == "predict_proba" else as_decision_values(answer, method, classes)
    if method == "decision_function":
        return scores
    return np.log((1 - _SMOOTHING) * scores + _SMOOTHING / len(classes))
