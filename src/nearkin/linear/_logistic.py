"""Classification by linear log odds."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin

from nearkin._runtime import (
    NearkinError,
    listing,
    notify,
    parallel_map,
    quietly,
    quoted,
    setting,
    single_threaded_blas,
)
from nearkin.data import (
    Candidate,
    Table,
    as_text,
    check_choice,
    check_number,
    checked_target,
    encode_classes,
    require_two_classes,
)
from nearkin.linear._base import LinearModel, check_ratio
from nearkin.linear._complexity import BASIS, INVERSE_PENALTY
from nearkin.linear._log_odds import Fit, LogOdds
from nearkin.linear._matrix import Standardized
from nearkin.linear._solution import Solution, report_unconverged, report_undetermined

_GRID = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0)
# The score of a class whose rows have no weight: finite, but its probability rounds to zero.
_NEVER = -1000.0


class LogisticRegression(ClassifierMixin, LinearModel):
    """Minimise C * sum(weight * log loss) + l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef^2) / 2.

    The method is chosen from the data's shape and always runs to convergence, on unscaled columns too.
    Without a penalty, `coefficients()` has standard errors and confidence intervals.

    Parameters
    ----------
    C : the inverse of the penalty's strength; `numpy.inf` for no penalty.
    l1_ratio : from 0 (L2) to 1 (L1, which sets coefficients to exactly zero).
    penalty : "l2", "l1", "elasticnet" or None; if given, it overrules `l1_ratio` or `C`.
    multiclass : "softmax", or "ovr" for one model of each class against the rest.
    fit_intercept : False gives even odds at the origin. The intercept is never penalised.
    class_weight : None, "balanced", or a dict from classes to weights.
    basis : a polynomial degree, with interactions, or a list of functions of the columns of numbers.
    scale : None, "range" or "zscore". The penalty falls on the coefficients of the scaled columns, and
        `coef_` is in the user's units all the same.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.
    n_jobs : threads; None for every core.
    dual, tol, intercept_scaling, random_state, solver, max_iter, verbose, warm_start : accepted for
        scikit-learn's sake, and ignored.

    >>> seconds = [[1.7e9 + 1000 * i] for i in range(6)]
    >>> LogisticRegression().fit(seconds, [0, 0, 0, 1, 1, 1]).predict(seconds)
    array([0, 0, 0, 1, 1, 1])
    """

    complexity_parameters: ClassVar = {"C": INVERSE_PENALTY, "basis": BASIS}
    _STRENGTH = "C"

    classes_: np.ndarray

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        multiclass: str = "softmax",
        basis: Any = None,
        scale: str | None = None,
        kinds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.multiclass = multiclass
        self.basis = basis
        self.scale = scale
        self.kinds = kinds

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
        return self.penalty not in (None, "none") and bool(np.isfinite(self.C))

    @property
    def _l1_share(self) -> float:
        if not self._is_penalised:
            return 0.0
        return {"l2": 0.0, "l1": 1.0}.get(str(self.penalty), float(self.l1_ratio or 0))

    def _read_targets(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        classes, codes = encode_classes(checked_target(y, len(weights)))
        weights = weights * _class_weights(self.class_weight, classes, np.bincount(codes, weights))[codes]
        require_two_classes(classes[np.bincount(codes, weights) > 0])
        return codes, weights, {"classes_": classes}

    def _solve(
        self, columns: Standardized, targets: np.ndarray, settings: Sequence[Self], offset: np.ndarray | None
    ) -> list[Solution]:
        present, codes = np.unique(targets, return_inverse=True)
        scored = present if len(self.classes_) > 2 else np.zeros(1, np.int64)
        offsets = (
            np.zeros((len(codes), len(scored)))
            if offset is None
            else offset.reshape(len(codes), -1)[:, scored]
        )
        # Two classes make one problem, also beside others whose rows have no weight.
        is_pair = len(scored) == 2 and self.multiclass == "softmax"
        offsets = np.diff(offsets) if is_pair else offsets
        strengths = [1 / s.C / columns.total_weight if self._is_penalised else 0.0 for s in settings]
        with single_threaded_blas():
            problem = LogOdds(columns, strengths, self._l1_share)

            def against_the_rest(code: int) -> list[Fit]:
                return problem.fit((codes == code).astype(np.int64), offsets[:, [code]], self.n_jobs)

            if self.multiclass == "ovr" and len(scored) > 1:
                paths = parallel_map(against_the_rest, range(len(scored)), self.n_jobs)
            else:
                paths = [problem.fit(codes, np.ascontiguousarray(offsets), self.n_jobs)]
        mend = "use a penalty, like " + (setting("C", 1.0) if np.isinf(self.C) else setting("penalty", "l2"))
        if not self._is_penalised:
            report_undetermined(columns, problem.loose, mend)
        if any(fit.minimum.separable for path in paths for fit in path):
            notify(
                "the classes are separable, in all rows or in some, so without a penalty the coefficients "
                f"grow without bound and their sizes mean nothing; {mend}"
            )
        elif not all(fit.minimum.converged for path in paths for fit in path):
            report_unconverged("C", min(float(f"{max(s.C for s in settings) / 100:.1g}"), 1.0))
        return [self._joined(fits, scored) for fits in zip(*paths)]

    def _joined(self, fits: Sequence[Fit], scored: np.ndarray) -> Solution:
        coefficients = np.zeros((len(fits[0].coefficients), len(self._scored_classes)))
        coefficients[0] = _NEVER
        found = np.hstack([fit.coefficients for fit in fits])
        # A pair's log odds are shared between its classes.
        share = np.array([-0.5, 0.5]) if found.shape[1] < len(scored) else np.ones(1)
        coefficients[:, scored] = found * share
        known, errors = [fit.std_errors for fit in fits if fit.std_errors is not None], None
        if known:
            errors = np.full(coefficients.shape, np.nan)
            errors[:, scored] = np.hstack(known) * np.abs(share)
        return Solution(coefficients, {"iterations": np.array([fit.minimum.steps for fit in fits])}, errors)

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

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, the log odds of the second; with more, a score for each class."""
        return self._answer(self._scores(X), "decision_function")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, in the order of `classes_`."""
        return self._answer(self._scores(X), "predict_proba")

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        scores = self._scores(table)
        return self._answer(scores, "predict"), self._answer(scores, "predict_proba")

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`, finite even where a probability rounds to zero."""
        return self._answer(self._scores(X), "predict_log_proba")

    @property
    def coef_(self) -> np.ndarray:
        """(scores, terms) in the user's units: one row for two classes, else one for each class."""
        return self._slopes.T

    @property
    def gap_coef_(self) -> np.ndarray:
        """(scores, columns of X): what a gap adds beyond the mean that fills it."""
        return self._gap_slopes.T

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

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        if not self._is_penalised:
            return [{}]
        with quietly():
            price = self._prepare(table, y, None, penalised=True)[0].price
        # The grid suits columns whose spread is about one, or that are marks; others move it.
        power = (1 if self._l1_share else 2) * np.log10(np.median(price) if len(price) else 1)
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

    def _explained(self, scores: np.ndarray) -> tuple[Any, int, float, str]:
        prediction = self._answer(scores, "predict").tolist()[0]
        if scores.shape[1] == 1:
            return prediction, 0, 1.0 if scores[0, 0] > 0 else -1.0, f"log odds of {quoted(prediction)}"
        index = int(scores.argmax())
        return prediction, index, 1.0, self._score_names()[index]

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"classes": self.classes_}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.classes_ = classes = state["classes"]
        is_list = (
            classes.ndim == 1 and len(classes) > 1 and np.array_equal(encode_classes(classes)[0], classes)
        )
        if not is_list or self._solution.coefficients.shape[1] != len(self._scored_classes):
            raise ValueError("the coefficients do not fit the classes")


def _class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise NearkinError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    known = {key: place for place, label in enumerate(classes.tolist()) for key in (as_text(label), label)}
    places = [known.get(label, known.get(as_text(label))) for label in class_weight]
    strangers = [label for label, place in zip(class_weight, places) if place is None]
    # A fold may lack a class, so a stranger is a mistake only while some class has no weight.
    if strangers and len(places) - len(strangers) < len(classes):
        raise NearkinError(f"class_weight names {listing(strangers)}, but the classes are {listing(classes)}")
    weights = np.ones(len(classes))
    for place, weight in zip(places, class_weight.values()):
        check_number("each class_weight", weight, 0)
        if place is not None:
            weights[place] = weight
    if np.isinf(weights).any() or not weights @ totals:
        raise NearkinError("each class_weight must be finite, and some class must have weight")
    return weights
