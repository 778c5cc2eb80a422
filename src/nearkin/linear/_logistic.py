"""Classification by linear log odds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin

from nearkin._runtime import notify, parallel_map, quoted, setting, single_threaded_blas
from nearkin.data import (
    ClassLabels,
    Data,
    Params,
    SymbolicRow,
    Table,
    Vector,
    check_choice,
    check_number,
    checked_target,
    class_weights,
    encode_classes,
    require_two_classes,
)
from nearkin.linear._base import LinearModel, PreparedData, check_ratio
from nearkin.linear._complexity import BASIS, INVERSE_PENALTY
from nearkin.linear._logistic_problem import LogisticFit, LogisticProblem
from nearkin.linear._solution import Solution, report_unconverged, report_undetermined
from nearkin.symbolic import Answers, log_odds_pair, softmax

_GRID = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0)
# The score of a class whose rows have no weight: finite, but its probability rounds to zero.
_ABSENT_CLASS_SCORE = -1000.0


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(ClassifierMixin, LinearModel):
    """Predict a class from log odds that are a weighted sum of the columns.

    It minimises ``C * sum(weight * log loss) + l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef^2) / 2``.
    The solver is chosen from the shape of the data and always runs to convergence, on unscaled columns too.
    Without a penalty, `coefficients()` gives standard errors and confidence intervals.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, optional
        The kind of penalty. If it is given, "l2" and "l1" override `l1_ratio`, and None overrides `C`.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is never penalised.
    basis : int, list or None, default=None
        Makes the terms from the columns of numbers. An integer is the degree of a polynomial, with
        interactions. A list holds functions of the array of those columns, or names such as "log" and "sqrt".
    scale : {"range", "zscore"} or None, default=None
        How the columns are scaled before the penalty applies. `coef_` is still in the original units.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads, or None for every core.
    C : float, default=1.0
        The inverse of the penalty's strength. Lower values shrink more, and `numpy.inf` gives no penalty.
    l1_ratio : float, default=0.0
        The L1 share of the penalty, from 0 (L2) to 1 (L1, which sets some coefficients to exactly zero).
    multiclass : {"softmax", "ovr"}, default="softmax"
        Whether three or more classes share one multinomial model, or each has a model against the rest.
    class_weight : dict, "balanced" or None, default=None
        A factor for the weight of each class's rows. "balanced" gives every class the same total weight.
    dual : bool, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    tol : float, default=1e-4
        Accepted for compatibility with scikit-learn, and ignored.
    intercept_scaling : float, default=1
        Accepted for compatibility with scikit-learn, and ignored.
    random_state : int, RandomState or None, default=None
        Accepted for compatibility with scikit-learn, and ignored.
    solver : str, default="lbfgs"
        Accepted for compatibility with scikit-learn, and ignored.
    max_iter : int, default=100
        Accepted for compatibility with scikit-learn, and ignored.
    verbose : int, default=0
        Accepted for compatibility with scikit-learn, and ignored.
    warm_start : bool, default=False
        Accepted for compatibility with scikit-learn, and ignored.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
        The coefficient of each of `terms_`, in the original units. Two classes need only one row, which gives
        the log odds of the second.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant terms.
    gap_coef_ : ndarray of shape (1, n_features_in_) or (n_classes, n_features_in_)
        What a missing value in each column adds, beyond the training mean that replaces it.
    n_iter_ : ndarray
        The number of Newton steps, for each model that was fitted.
    terms_ : ndarray of str
        The name of each coefficient, such as "age", "age^2" or "town = Paris".
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> seconds = [[1.7e9 + 1000 * i] for i in range(6)]
    >>> LogisticRegression().fit(seconds, [0, 0, 0, 1, 1, 1]).predict(seconds)
    array([0, 0, 0, 1, 1, 1])
    """

    complexity_parameters: ClassVar = {"C": INVERSE_PENALTY, "basis": BASIS}
    _STRENGTH = "C"

    penalty: str | None = field(default="deprecated", kw_only=False)
    C: float = 1.0
    l1_ratio: float | None = 0.0
    multiclass: str = "softmax"
    class_weight: Mapping[Any, float] | str | None = None
    dual: bool = False
    tol: float = 1e-4
    intercept_scaling: float = 1
    random_state: int | np.random.RandomState | None = None
    solver: str = "lbfgs"
    max_iter: int = 100
    verbose: int = 0
    warm_start: bool = False

    classes_: ClassLabels = field(init=False)

    def _check_params(self) -> None:
        super()._check_params()
        check_number("C", self.C, 0, above=True)
        check_choice("multiclass", self.multiclass, ["softmax", "ovr"])
        if self.penalty not in (None, "deprecated"):
            check_choice("penalty", self.penalty, ["l2", "l1", "elasticnet", "none"])
        if self.l1_ratio is not None or self.penalty == "elasticnet":
            check_ratio(self.l1_ratio)
        if self.penalty in ("l1", "l2") and self.l1_ratio and self.l1_ratio != self._l1_share:
            notify(
                f"l1_ratio is ignored under {setting('penalty', self.penalty)}; leave penalty out to use it"
            )

    @property
    def _is_penalised(self) -> bool:
        return self.penalty not in (None, "none") and math.isfinite(self.C)

    @property
    def _l1_share(self) -> float:
        if not self._is_penalised:
            return 0.0
        return {"l2": 0.0, "l1": 1.0}.get(str(self.penalty), float(self.l1_ratio or 0))

    def _read_targets(self, y: Vector, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, Params]:
        classes, codes = encode_classes(checked_target(y, len(weights)))
        weights = weights * class_weights(self.class_weight, classes, np.bincount(codes, weights))[codes]
        require_two_classes(classes[np.bincount(codes, weights) > 0])
        return codes, weights, {"classes_": classes}

    def _solve(self, data: PreparedData, variants: Sequence[Self]) -> list[Solution]:
        present, codes = encode_classes(data.targets)
        scored = present if len(self.classes_) > 2 else np.zeros(1, np.int64)
        columns, offset = data.columns, data.offset
        offsets = np.zeros((len(codes), len(scored))) if offset is None else offset[data.rows][:, scored]
        # Two classes make one problem, also beside others whose rows have no weight.
        is_pair = len(scored) == 2 and self.multiclass == "softmax"
        offsets = np.diff(offsets) if is_pair else offsets
        strengths = [1 / s.C / columns.total_weight if self._is_penalised else 0.0 for s in variants]
        with single_threaded_blas():
            problem = LogisticProblem(columns, strengths, self._l1_share)

            def against_the_rest(code: int) -> list[LogisticFit]:
                return problem.fit((codes == code).astype(np.int64), offsets[:, [code]], self.n_jobs)

            if self.multiclass == "ovr" and len(scored) > 1:
                paths = parallel_map(against_the_rest, range(len(scored)), self.n_jobs)
            else:
                paths = [problem.fit(codes, np.ascontiguousarray(offsets), self.n_jobs)]
        example = setting("C", 1.0) if np.isinf(self.C) else setting("penalty", "l2")
        advice = f"use a penalty, like {example}"
        if not self._is_penalised:
            report_undetermined(columns, problem.undetermined, advice)
        if any(fit.result.separable for path in paths for fit in path):
            notify(
                "the classes are separable, in all rows or in some, so without a penalty the coefficients "
                f"grow without bound and their sizes mean nothing; {advice}"
            )
        elif not all(fit.result.converged for path in paths for fit in path):
            report_unconverged("C", min(float(f"{max(s.C for s in variants) / 100:.1g}"), 1.0))
        return [self._joined(fits, scored) for fits in zip(*paths)]

    def _joined(self, fits: Sequence[LogisticFit], scored: np.ndarray) -> Solution:
        coefficients = np.zeros((len(fits[0].coefficients), len(self._scored_classes)))
        coefficients[0] = _ABSENT_CLASS_SCORE
        found = np.concatenate([fit.coefficients for fit in fits], axis=1)
        # A pair's log odds are shared between its classes.
        share = np.array([-0.5, 0.5]) if found.shape[1] < len(scored) else 1.0
        coefficients[:, scored] = found * share
        known, errors = [fit.std_errors for fit in fits if fit.std_errors is not None], None
        if known:
            errors = np.full(coefficients.shape, np.nan)
            errors[:, scored] = np.hstack(known) * np.abs(share)
        return Solution(coefficients, {"iterations": np.array([fit.result.steps for fit in fits])}, errors)

    @property
    def _scored_classes(self) -> np.ndarray:
        return self.classes_ if len(self.classes_) > 2 else self.classes_[1:]

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        two = scores.shape[1] == 1
        if method == "decision_function":
            return scores[:, 0] if two else scores
        if method == "predict":
            return self.classes_[(scores[:, 0] > 0).astype(np.int64) if two else scores.argmax(axis=1)]
        if two:
            logs = special.log_expit(np.hstack([-scores, scores]))
        else:
            logs = special.log_softmax(
                special.log_expit(scores) if self.multiclass == "ovr" else scores, axis=1
            )
        return logs if method == "predict_log_proba" else np.exp(logs)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        scores = self._symbolic_scores(row)
        if scores.width == 1:
            return Answers((scores > 0).as_number(), log_odds_pair(scores))
        if self.multiclass == "ovr":
            return Answers(scores.argmax(), softmax(scores.at_most(0) - (1 + (-abs(scores)).exp()).log()))
        return Answers(scores.argmax(), softmax(scores))

    def decision_function(self, X: Data) -> np.ndarray:
        """Return the log odds of the second of two classes, or a score for each of more classes."""
        return self._answer(self._scores(X), "decision_function")

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return each class's probability, in the order of `classes_`."""
        return self._answer(self._scores(X), "predict_proba")

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        scores = self._scores(table)
        return self._answer(scores, "predict"), self._answer(scores, "predict_proba")

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Return the logarithms of `predict_proba`, finite even where a probability rounds to zero."""
        return self._answer(self._scores(X), "predict_log_proba")

    @property
    def intercept_(self) -> np.ndarray:
        return self._coefficients[0]

    @property
    def n_iter_(self) -> np.ndarray:
        """The Newton steps taken, for each model that was fitted."""
        return self._detail("iterations")

    def _statistics(self, level: float) -> dict[str, np.ndarray]:
        statistics = super()._statistics(level)
        for name, source in (("odds_ratio", "coefficient"), ("odds_low", "low"), ("odds_high", "high")):
            if source in statistics:
                with np.errstate(over="ignore"):
                    statistics[name] = np.exp(statistics[source])
                statistics[name][0] = np.nan  # the intercept compares nothing
        return statistics

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        if not self._is_penalised:
            return [{}]
        factors = self._penalty_factors(table, y)
        # The grid suits columns whose spread is about one, or that are indicators; others move it.
        power = (1 if self._l1_share else 2) * np.log10(np.median(factors) if len(factors) else 1)
        shift = 0 if self.scale or power > 0 else np.trunc(power)
        return [{"C": float(f"{C * 10**shift:.1g}")} for C in _GRID]

    def _title(self) -> str:
        share = self._l1_share
        name = {0.0: "L2 penalty", 1.0: "L1 penalty"}.get(share, f"elastic net, l1_ratio={share:g}")
        penalty = f"{name}, C={self.C:g}" if self._is_penalised else "no penalty"
        several = {"softmax": ", softmax", "ovr": ", each class against the rest"}[self.multiclass]
        return f"logistic regression{several if len(self.classes_) > 2 else ''}, {penalty}"

    def _score_names(self) -> list[str]:
        what = "score" if len(self.classes_) > 2 and self.multiclass == "softmax" else "log odds"
        return [f"{what} of {quoted(label)}" for label in self._scored_classes]

    def _score_labels(self) -> dict[str, np.ndarray]:
        return {"class": self._scored_classes}

    def _explained(self, scores: np.ndarray) -> tuple[object, int, float, str]:
        prediction = self._answer(scores, "predict").tolist()[0]
        if scores.shape[1] == 1:
            return prediction, 0, 1.0 if scores[0, 0] > 0 else -1.0, f"log odds of {quoted(prediction)}"
        index = int(scores.argmax())
        return prediction, index, 1.0, self._score_names()[index]

    def _after_load(self) -> None:
        super()._after_load()
        if len(self.classes_) < 2 or self._solution.coefficients.shape[1] != len(self._scored_classes):
            raise ValueError("the coefficients do not fit the classes")
