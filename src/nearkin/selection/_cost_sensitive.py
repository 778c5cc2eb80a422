"""Decide by least expected cost."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone, is_classifier

from nearkin._runtime import NearkinError, quoted
from nearkin.data import Candidate, Explanation, Learner, Table, group_candidates, numeric_target
from nearkin.selection._costs import Calibration, cheapest, cost_matrix
from nearkin.selection._examples import Examples, fit_weighted, row_count, single_target, take_rows
from nearkin.selection._fold import EVIDENCE, PROBABILITIES, as_evidence, evidence_method
from nearkin.selection._jobs import in_job
from nearkin.selection._meta import MetaLearner
from nearkin.selection._metrics import METRICS
from nearkin.selection._splits import Splitting
from nearkin.selection._tuning import held_out_answers

_PREFIX = "learner__"
_MOST_COSTS_SHOWN = 12


def _method(learner: Any) -> str:
    return "predict_proba" if hasattr(learner, "predict_proba") else evidence_method(learner)


def _probabilities(
    answer: np.ndarray, method: str, classes: np.ndarray, calibration: Calibration | None
) -> np.ndarray:
    if calibration is None:
        return answer
    return calibration.probabilities(
        answer if method == "predict_proba" else as_evidence(answer, method, classes)
    )


def is_fold(X: Any) -> bool:
    """Whether these are only some of the user's rows, and so may lack a class that the costs name."""
    return isinstance(X, Table) or in_job()


class CostSensitive(ClassifierMixin, MetaLearner):
    """Any classifier, made to predict the class of least expected cost.

    Parameters
    ----------
    costs : {(actual, predicted): cost}, where other errors cost 1 and right answers 0; or a matrix.
    calibrate : "auto" recalibrates the learner's probabilities on held-out rows if that clearly helps;
        True always; False never. A learner without probabilities is always calibrated.
    cv, random_state : the folds that give those held-out rows.

    >>> import nearkin as nk
    >>> X, y = [[0]] * 10, ["good"] * 7 + ["bad"] * 3
    >>> CostSensitive(nk.BaselineClassifier(), {("bad", "good"): 5}).fit(X, y).predict([[0]]).item()
    'bad'
    """

    classes_: np.ndarray

    def __init__(
        self,
        learner: Any,
        costs: Any = None,
        *,
        calibrate: Any = "auto",
        cv: Any = 5,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.learner = learner
        self.costs = costs
        self.calibrate = calibrate
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _examples(self, X: Any, y: Any, weights: Any) -> Examples:
        if not is_classifier(self.learner):
            raise NearkinError(f"costs need a classifier, which {type(self.learner).__name__} is not")
        if self.calibrate not in ("auto", True, False):
            raise NearkinError(f"calibrate must be 'auto', True or False, not {self.calibrate!r}")
        return Examples(self.learner, X, single_target(y, row_count(X)), weights)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Rows of one of the `groups` stay in one fold of the calibration."""
        model = clone(self.learner)
        examples = self._examples(X, y, sample_weight)
        fit_weighted(model, X, examples.given_y, examples.weights)
        self.cost_matrix_ = cost_matrix(self.costs, examples.classes, strict=not is_fold(X))
        [self._calibration] = self._calibrations(examples, [{}], groups)
        self._adopt(model)
        self.classes_ = examples.classes
        return self

    def _calibrations(
        self, examples: Examples, candidates: Sequence[Candidate], groups: Any = None
    ) -> list[Calibration | None]:
        has_own, count = _method(self.learner) == "predict_proba", len(examples.classes)
        if has_own and (not self.calibrate or count == 1):
            return [None] * len(candidates)
        seed = self.random_state if isinstance(self.random_state, Integral) else 0
        groups = None if groups is None else np.asarray(groups)
        splits = Splitting(self.cv, None, int(seed), examples.truth, groups).split(np.arange(examples.count))
        tested = np.concatenate([test for _, test in splits])
        truth, weights = (
            examples.truth[tested],
            np.ones(len(tested)) if examples.weights is None else examples.weights[tested],
        )

        def calibration(answer: np.ndarray | None) -> Calibration | None:
            if answer is None:
                raise NearkinError("a candidate could not be fitted on the folds for calibration")
            if not has_own:
                return Calibration.learn(truth, answer, weights)
            found, loss = Calibration.of_probabilities(truth, answer, weights), METRICS["log_loss"]
            gain = loss(truth, answer, weights) - loss(truth, found.probabilities(answer), weights)
            # Schwarz's criterion: the `count` new parameters have to pay for themselves.
            pays = 2 * gain * weights.sum() > count * np.log(max(weights.sum(), 2))
            return found if pays or self.calibrate != "auto" else None

        what = PROBABILITIES if has_own else EVIDENCE
        return [
            *map(calibration, held_out_answers(self.learner, candidates, examples, splits, what, self.n_jobs))
        ]

    @property
    def calibrated_(self) -> bool:
        """Whether the learner's own probabilities were replaced."""
        return self._calibration is not None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities that decisions rest on. The cheapest class need not be the likeliest."""
        method = _method(self._model)
        return _probabilities(
            np.asarray(getattr(self._model, method)(X)), method, self.classes_, self._calibration
        )

    def expected_costs(self, X: Any) -> np.ndarray:
        """For each row, the expected cost of predicting each class."""
        return self.predict_proba(X) @ self.cost_matrix_

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_with_proba(X)[0]

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        probabilities = self.predict_proba(table)
        return self.classes_[cheapest(probabilities, self.cost_matrix_)], probabilities

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The learner's explanation of its score, with the decision that the costs make of it."""
        own = super().explain(X, row)
        probabilities = self.predict_proba(take_rows(X, np.array([row % row_count(X)])))
        [decided], [expected] = cheapest(probabilities, self.cost_matrix_), probabilities @ self.cost_matrix_
        labels = self.classes_.tolist()
        details = own.details | {"expected costs": dict(zip(map(str, labels), expected.tolist()))}
        return replace(own, prediction=labels[decided], details=details)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        grid = self.learner.default_grid(table, y) if isinstance(self.learner, Learner) else [{}]
        return [{_PREFIX + name: value for name, value in candidate.items()} for candidate in grid]

    def sweep(
        self,
        candidates: Sequence[Candidate],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """The learner's sweeps serve the calibration and the answers of all its candidates."""
        inner = {name for candidate in candidates for name in candidate if name.startswith(_PREFIX)}
        methods = {_method(self.with_params(candidate).learner) for candidate in candidates}
        if len(methods | {_method(self.learner)}) > 1:
            return super().sweep(candidates, train, y, weights, test, method)
        answers, [asks] = {}, methods
        for shared, members in group_candidates(candidates, list(inner)):
            setting = self.with_params(shared)
            examples = setting._examples(train, y, weights)
            own = [
                {n.removeprefix(_PREFIX): v for n, v in candidates[m].items() if n in inner} for m in members
            ]
            matrix = cost_matrix(setting.costs, examples.classes, strict=False)
            swept = setting.learner.sweep(own, train, y, weights, test, asks)
            for member, answer, calibration in zip(members, swept, setting._calibrations(examples, own)):
                found = _probabilities(answer, asks, examples.classes, calibration)
                answers[member] = examples.classes[cheapest(found, matrix)] if method == "predict" else found
        return [answers[index] for index in range(len(candidates))]

    def summary(self) -> str:
        unusual = np.argwhere(self.cost_matrix_ != 1 - np.eye(len(self.classes_)))
        lines = [f"Least expected cost, from {'calibrated' if self.calibrated_ else 'its own'} probabilities"]
        for actual, given in unusual[:_MOST_COSTS_SHOWN]:
            pair = f"{quoted(self.classes_[actual])} taken for {quoted(self.classes_[given])}"
            lines.append(f"  {pair} costs {self.cost_matrix_[actual, given]:g}")
        if len(unusual) > _MOST_COSTS_SHOWN:
            lines.append(f"  and {len(unusual) - _MOST_COSTS_SHOWN} more")
        return "\n".join([*lines, "  any other error costs 1", str(self._model)])

    def _export(self) -> dict[str, Any]:
        calibration = self._calibration and asdict(self._calibration)
        return super()._export() | {"costs": self.cost_matrix_, "calibration": calibration}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.cost_matrix_, self._calibration = cost_matrix(state["costs"], self.classes_), None
        if found := state["calibration"]:
            floor = found["floor"] and float(found["floor"])
            self._calibration = Calibration(float(found["slope"]), numeric_target(found["offsets"]), floor)
            if self._calibration.offsets.shape != self.classes_.shape:
                raise ValueError("the calibration does not fit the classes")
