"""Decide by least expected cost."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, quoted
from nearkin.data import Data, Explanation, Learner, Params, Saved, SymbolicRow, Table, Vector
from nearkin.selection._calibration import (
    Calibration,
    calibrated_output,
    calibrated_probabilities,
    cross_validated_calibrations,
    find_calibration,
    scoring_method,
    symbolic_probabilities,
)
from nearkin.selection._costs import cheapest, cost_matrix
from nearkin.selection._estimators import fit_weighted, group_by_outer_params
from nearkin.selection._jobs import in_job
from nearkin.selection._meta import MetaLearner, inner_grid
from nearkin.selection._protocols import Costs, Estimator, Folds
from nearkin.selection._rows import row_count, take_rows
from nearkin.selection._samples import Samples, single_target
from nearkin.symbolic import Answers

_MOST_COSTS_SHOWN = 12


def is_fold(X: Data) -> bool:
    """Whether these are only some of the user's rows, and so may lack a class that the costs name."""
    return isinstance(X, Table) or in_job()


@dataclass(eq=False, repr=False)
class CostSensitive(ClassifierMixin, MetaLearner):
    """Make any classifier predict the class of least expected cost instead of the likeliest one.

    Parameters
    ----------
    learner : classifier
        The classifier that supplies probabilities or decision values. A copy is fitted.
    costs : dict or array-like of shape (n_classes, n_classes), optional
        The cost of each `(actual, predicted)` pair of classes. Errors that a dict does not name cost 1, and
        correct predictions cost 0. A matrix is in the order of the sorted classes.
    calibrate : bool or "auto", default="auto"
        Whether to recalibrate the learner's probabilities on held-out rows. "auto" does so where it clearly
        helps. A learner without probabilities is always calibrated.
    cv : int, splitter or iterable of splits, default=5
        The folds that give the held-out rows.
    random_state : int, default=0
        The seed that assigns rows to folds.
    n_jobs : int, optional
        The number of threads. The default is one for each core.

    Attributes
    ----------
    learner_ : classifier
        The classifier, fitted on all rows.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    cost_matrix_ : ndarray of shape (n_classes, n_classes)
        The costs, with a row for each actual class and a column for each predicted one.
    calibrated_ : bool
        Whether the learner's own probabilities were replaced.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = [[0]] * 10, ["good"] * 7 + ["bad"] * 3
    >>> CostSensitive(nk.BaselineClassifier(), {("bad", "good"): 5}).fit(X, y).predict([[0]]).item()
    'bad'
    """

    learner: Estimator
    costs: Costs | None = None
    _: KW_ONLY
    calibrate: bool | Literal["auto"] = "auto"
    cv: Folds = 5
    random_state: int | None = 0
    n_jobs: int | None = None

    classes_: np.ndarray = field(init=False)
    cost_matrix_: Annotated[np.ndarray, Saved("costs", shape=("classes", "classes"), finite=True)] = field(
        init=False
    )
    _calibration: Annotated[Calibration | None, Saved()] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _samples(self, X: Data, y: Vector, weights: Vector | None) -> tuple[Samples, np.ndarray]:
        if not is_classifier(self.learner):
            raise NearkinError(f"costs need a classifier, which {type(self.learner).__name__} is not")
        if self.calibrate not in ("auto", True, False):
            raise NearkinError(f"calibrate must be 'auto', True or False, not {self.calibrate!r}")
        samples = Samples(self.learner, X, single_target(y, row_count(X)), weights)
        assert samples.classes is not None
        return samples, samples.classes

    def fit(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, groups: Vector | None = None
    ) -> Self:
        """Fit the learner on all rows, and calibrate its probabilities on held-out rows.

        Parameters
        ----------
        X : table or list of items
            The rows to learn from.
        y : array-like of shape (n_rows,)
            The target of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which counts in the fits and in the calibration.
        groups : array-like of shape (n_rows,), optional
            The group of each row. The rows of a group stay in one fold of the calibration.

        Returns
        -------
        self
        """
        model = clone(self.learner)
        samples, classes = self._samples(X, y, sample_weight)
        fit_weighted(model, X, samples.given_y, samples.weights)
        self.cost_matrix_ = cost_matrix(self.costs, classes, strict=not is_fold(X))
        [self._calibration] = self._calibrations(samples, [{}], groups)
        self._adopt(model)
        self.classes_ = classes
        return self

    def _calibrations(
        self, samples: Samples, params: Sequence[Params], groups: Vector | None = None
    ) -> list[Calibration | None]:
        has_own, count = hasattr(self.learner, "predict_proba"), samples.n_classes
        if has_own and (not self.calibrate or count == 1):
            return [None] * len(params)
        splits = samples.splitting(self.cv, self.random_state, groups).split(np.arange(samples.count))
        find = partial(find_calibration, always=self.calibrate != "auto")
        return cross_validated_calibrations(self.learner, samples, params, splits, find, self.n_jobs)

    def _around(self, model: Estimator, calibration: Calibration | None, classes: np.ndarray) -> Self:
        self.cost_matrix_, self._calibration = cost_matrix(self.costs, classes), calibration
        self._adopt(model)
        self.classes_ = classes
        return self

    @property
    def calibrated_(self) -> bool:
        """Whether the learner's own probabilities were replaced."""
        return self._calibration is not None

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the probabilities that decisions rest on. The cheapest class need not be the likeliest."""
        return calibrated_probabilities(self._model, X, self.classes_, self._calibration)

    def expected_costs(self, X: Data) -> np.ndarray:
        """Return the expected cost of predicting each class, as an array of shape (n_rows, n_classes)."""
        return self.predict_proba(X) @ self.cost_matrix_

    def predict(self, X: Data) -> np.ndarray:
        """Predict the class of least expected cost for each row."""
        return self.predict_with_proba(X)[0]

    def predict_with_proba(self, X: Data) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.predict_proba(X)
        return self.classes_[cheapest(probabilities, self.cost_matrix_)], probabilities

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the learner's score for one row, and add the expected costs and the decision."""
        own = super().explain(X, row)
        probabilities = self.predict_proba(take_rows(X, np.array([row % row_count(X)])))
        [decided], [expected] = cheapest(probabilities, self.cost_matrix_), probabilities @ self.cost_matrix_
        labels = self.classes_.tolist()
        details = own.details | {"expected costs": dict(zip(map(str, labels), expected.tolist()))}
        return replace(own, prediction=labels[decided], details=details)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        own, costs = super()._symbolic(row), self.cost_matrix_
        probabilities = symbolic_probabilities(self._model, own, self.classes_, self._calibration)
        return Answers((probabilities @ (costs.max(axis=1, keepdims=True) - costs)).argmax(), probabilities)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        return inner_grid(self.learner, table, y)

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """The learner's sweeps serve the calibration and the outputs of all its candidates."""
        asked = scoring_method(self.learner)
        if any(scoring_method(self.with_params(each).learner) != asked for each in candidates):
            return super().sweep(candidates, train, y, weights, test, method)
        outputs = {}
        for outer, members, inner in group_by_outer_params(candidates, "learner__"):
            setting = self.with_params(outer)
            assert isinstance(setting.learner, Learner)
            samples, classes = setting._samples(train, y, weights)
            matrix = cost_matrix(setting.costs, classes, strict=False)
            swept = setting.learner.sweep(inner, train, y, weights, test, asked)
            for member, output, calibration in zip(members, swept, setting._calibrations(samples, inner)):
                found = calibrated_output(output, asked, classes, calibration)
                outputs[member] = classes[cheapest(found, matrix)] if method == "predict" else found
        return [outputs[index] for index in range(len(candidates))]

    def summary(self) -> str:
        unusual = np.argwhere(self.cost_matrix_ != 1 - np.eye(len(self.classes_)))
        lines = [f"Least expected cost, from {'calibrated' if self.calibrated_ else 'its own'} probabilities"]
        for actual, given in unusual[:_MOST_COSTS_SHOWN]:
            pair = f"{quoted(self.classes_[actual])} taken for {quoted(self.classes_[given])}"
            lines.append(f"  {pair} costs {self.cost_matrix_[actual, given]:g}")
        if len(unusual) > _MOST_COSTS_SHOWN:
            lines.append(f"  and {len(unusual) - _MOST_COSTS_SHOWN} more")
        return "\n".join([*lines, "  any other error costs 1", str(self._model)])

    def _after_load(self) -> None:
        super()._after_load()
        if self.cost_matrix_.shape[:1] != self.classes_.shape:
            raise ValueError("the costs do not fit the classes")


def with_costs(
    wrapper: CostSensitive, model: Estimator, calibration: Calibration | None, classes: np.ndarray
) -> CostSensitive:
    """The wrapper as if it had fitted this model, and found this calibration."""
    return wrapper._around(model, calibration, classes)
