"""Give any classifier probabilities that can be trusted."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Tags

from nearkin.data import (
    Data,
    Explanation,
    Saved,
    SymbolicRow,
    Vector,
    agreeing_with,
    check_flag,
    symbolic_agreement,
)
from nearkin.selection._calibration import (
    Calibration,
    calibrated_probabilities,
    cross_validated_calibrations,
    find_flexible_calibration,
    is_clearly_better,
    symbolic_probabilities,
)
from nearkin.selection._estimators import fit_weighted
from nearkin.selection._exact import takes_tables
from nearkin.selection._meta import TransparentWrapper, delegate
from nearkin.selection._protocols import Estimator, Folds
from nearkin.selection._responses import class_indices
from nearkin.selection._rows import row_count, take_rows
from nearkin.selection._samples import Samples, single_target
from nearkin.symbolic import Answers, likeliest


@dataclass(eq=False, repr=False)
class Calibrated(ClassifierMixin, TransparentWrapper):
    """A classifier whose probabilities are calibrated on held-out rows. It has the classifier's attributes.

    Parameters
    ----------
    learner : classifier
        The classifier that supplies probabilities or decision values. A copy is fitted.
    keep_predictions : bool, default=False
        Whether to predict as the learner does. Otherwise it predicts the likeliest class.
    agree : bool, default=False
        Whether to adjust the probabilities of a row where they would not favour the learner's prediction.
    cv : int, splitter or iterable of splits, default=5
        The folds that give the held-out rows.
    random_state : int, default=0
        The seed that assigns rows to folds.
    """

    learner: Estimator
    _: KW_ONLY
    keep_predictions: bool = False
    agree: bool = False
    cv: Folds = 5
    random_state: int | None = 0

    classes_: np.ndarray = field(init=False)
    _calibration: Annotated[Calibration | None, Saved()] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _check_params(self) -> None:
        check_flag("keep_predictions", self.keep_predictions)
        check_flag("agree", self.agree)

    def fit(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, groups: Vector | None = None
    ) -> Self:
        """Fit the learner on all rows, and calibrate it by cross-validation that keeps `groups` together."""
        self._check_params()
        samples = Samples(self.learner, X, single_target(y, row_count(X)), sample_weight)
        model = fit_weighted(clone(self.learner), X, samples.given_y, samples.weights)
        splits = samples.splitting(self.cv, self.random_state, groups).split(np.arange(samples.count))
        [self._calibration] = cross_validated_calibrations(
            self.learner, samples, [{}], splits, find_flexible_calibration, None
        )
        self._adopt(model)
        return self

    def _encoded(self, X: Data) -> Data:
        """Once for several calls, so that each notice is given once."""
        return self._model.encode_rows(X) if takes_tables(self._model) else X

    def predict(self, X: Data) -> np.ndarray:
        """Predict the class of each row."""
        return self._model.predict(X) if self.keep_predictions else self.predict_with_proba(X)[0]

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the calibrated probability of each class, in the order of `classes_`."""
        if self.keep_predictions and self.agree:
            return self.predict_with_proba(X)[1]
        return calibrated_probabilities(self._model, X, self.classes_, self._calibration)

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Return the logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    decision_function = delegate("decision_function")

    def predict_with_proba(self, X: Data) -> tuple[np.ndarray, np.ndarray]:
        X = self._encoded(X)
        probabilities = calibrated_probabilities(self._model, X, self.classes_, self._calibration)
        if not self.keep_predictions:
            return self.classes_[probabilities.argmax(axis=1)], probabilities
        predicted = np.asarray(self._model.predict(X))
        if self.agree:
            probabilities = agreeing_with(probabilities, class_indices(predicted, self.classes_))
        return predicted, probabilities

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the learner's score for one row, and add the calibrated probabilities."""
        own = super().explain(X, row)
        predicted, [probabilities] = self.predict_with_proba(take_rows(X, np.array([row % row_count(X)])))
        added = dict(zip(map(str, self.classes_.tolist()), probabilities.tolist()))
        return replace(own, prediction=predicted.tolist()[0], details=own.details | {"probabilities": added})

    def _symbolic(self, row: SymbolicRow) -> Answers:
        own = super()._symbolic(row)
        probabilities = symbolic_probabilities(self._model, own, self.classes_, self._calibration)
        if not self.keep_predictions:
            return likeliest(probabilities)
        probabilities = symbolic_agreement(probabilities, own.prediction) if self.agree else probabilities
        return own._replace(probabilities=probabilities)

    def summary(self) -> str:
        note = "Its probabilities are calibrated on held-out rows"
        if self.keep_predictions and not self.agree:
            note += ", so the class that it predicts need not be the likeliest"
        return f"{self._model}\n{note}."

    def _after_load(self) -> None:
        super()._after_load()
        classes, calibration = getattr(self, "classes_", None), self._calibration
        if not isinstance(classes, np.ndarray) or (
            calibration and calibration.offsets.shape != classes.shape
        ):
            raise ValueError("the calibration does not fit the classes")


def with_calibration(wrapper: Calibrated, model: Estimator, calibration: Calibration) -> Calibrated:
    """The wrapper as if it had fitted this model, and found this calibration."""
    wrapper._calibration = calibration
    wrapper._adopt(model)
    return wrapper


def can_agree(
    truth: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> bool:
    """Whether held-out probabilities stay about as good if they are made to favour the predicted classes."""
    return not is_clearly_better(truth, probabilities, agreeing_with(probabilities, predicted), weights)
