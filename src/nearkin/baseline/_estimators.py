"""The commonest class, and the mean."""

from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from nearkin._runtime import quoted
from nearkin.data import (
    ClassLabels,
    Explanation,
    Learner,
    Saved,
    checked_target,
    checked_weights,
    encode_classes,
    learn_table,
    numeric_target,
)


class _Baseline(Learner):
    def __init__(self, *, kinds: Any = None) -> None:
        self.kinds = kinds

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = learn_table(X, self.kinds)
        self._learn(checked_target(y, len(table)), checked_weights(sample_weight, len(table)))
        self._remember(table.schema, table.positions)
        return self

    def _learn(self, target: np.ndarray, weights: np.ndarray) -> None:
        raise NotImplementedError

    def model_size(self) -> tuple[int, str]:
        return 1, "values"


class BaselineClassifier(ClassifierMixin, _Baseline):
    """Predict the commonest class (Weka's ZeroR). Probabilities are the classes' shares."""

    classes_: ClassLabels
    class_prior_: Annotated[np.ndarray, Saved("prior", shape=("classes",), low=0)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def _learn(self, target: np.ndarray, weights: np.ndarray) -> None:
        self.classes_, codes = encode_classes(target)
        self.class_prior_ = np.bincount(codes, weights) / weights.sum()

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = len(self.encode_rows(X))
        return np.tile(self.class_prior_, (rows, 1))

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def explain(self, X: Any, row: int = 0) -> Explanation:
        prediction = self.predict(self._one_row(X, row)).item()
        share = float(self.class_prior_.max())
        return Explanation(prediction, share, f"probability of {quoted(prediction)}", share, {})

    def summary(self) -> str:
        commonest = self.classes_[self.class_prior_.argmax()]
        return f"Baseline: always {quoted(commonest)} ({self.class_prior_.max():.1%} of the training rows)"

    def _after_load(self) -> None:
        super()._after_load()
        if not np.isclose(self.class_prior_.sum(), 1):
            raise ValueError("the shares of the classes do not add up to 1")


class BaselineRegressor(RegressorMixin, _Baseline):
    """Predict the mean of the training targets."""

    mean_: Annotated[float, Saved()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def _learn(self, target: np.ndarray, weights: np.ndarray) -> None:
        self.mean_ = float(np.average(numeric_target(target), weights=weights))

    def predict(self, X: Any) -> np.ndarray:
        return np.full(len(self.encode_rows(X)), self.mean_)

    def explain(self, X: Any, row: int = 0) -> Explanation:
        self._one_row(X, row)
        return Explanation(self.mean_, self.mean_, "predicted value", self.mean_, {})

    def summary(self) -> str:
        return f"Baseline: always {self.mean_:.6g}, the mean of the training rows"
