"""The commonest class, and the mean."""

from typing import Annotated, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from nearkin._runtime import quoted
from nearkin.data import ClassLabels, Data, KindOptions, Learner, Saved, SymbolicRow, Vector, encode_classes
from nearkin.symbolic import Answers, constant


class _Baseline(Learner):
    is_light = True

    def __init__(self, *, kinds: KindOptions | None = None) -> None:
        self.kinds = kinds

    def model_size(self) -> tuple[int, str]:
        return 1, "values"


class BaselineClassifier(ClassifierMixin, _Baseline):
    """Predict the commonest class for every row, as a score for other learners to beat.

    This is Weka's ZeroR. The probabilities are the classes' shares of the training rows.

    Parameters
    ----------
    kinds : dict, optional
        Maps columns to kinds where the data does not tell, such as ``{"zip": "category"}``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's share of the training rows, by weight.

    Examples
    --------
    >>> model = BaselineClassifier().fit([[1], [2], [3], [4]], ["no", "yes", "yes", "yes"])
    >>> model.predict([[0]]).tolist(), model.class_prior_.tolist()
    (['yes'], [0.25, 0.75])
    """

    classes_: ClassLabels
    class_prior_: Annotated[np.ndarray, Saved("prior", shape=("classes",), low=0)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Count the classes in `y`."""
        table, target, weights = self._training_data(X, y, sample_weight, flat_only=False)
        self.classes_, codes = encode_classes(target)
        self.class_prior_ = np.bincount(codes, weights) / weights.sum()
        self._set_columns(table.schema, table.positions)
        return self

    def predict_proba(self, X: Data) -> np.ndarray:
        """The classes' shares, once for each row."""
        rows = len(self.encode_rows(X))
        return np.tile(self.class_prior_, (rows, 1))

    def predict(self, X: Data) -> np.ndarray:
        """The commonest class, once for each row."""
        rows = len(self.encode_rows(X))
        return self.classes_[self.class_prior_.argmax(axis=0, keepdims=True)].repeat(rows)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return Answers(constant(self.class_prior_.argmax()), constant(self.class_prior_))

    def summary(self) -> str:
        commonest = self.classes_[self.class_prior_.argmax()]
        return f"Baseline: always {quoted(commonest)} ({self.class_prior_.max():.1%} of the training rows)"

    def _after_load(self) -> None:
        super()._after_load()
        if not np.isclose(self.class_prior_.sum(), 1):
            raise ValueError("the shares of the classes do not add up to 1")


class BaselineRegressor(RegressorMixin, _Baseline):
    """Predict the mean of the training targets for every row, as a score for other learners to beat.

    Parameters
    ----------
    kinds : dict, optional
        Maps columns to kinds where the data does not tell, such as ``{"zip": "category"}``.

    Attributes
    ----------
    mean_ : float
        The weighted mean of the training targets.

    Examples
    --------
    >>> BaselineRegressor().fit([[1], [2], [3]], [10, 20, 60]).predict([[0]])
    array([30.])
    """

    mean_: Annotated[float, Saved()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Take the mean of `y`."""
        table, target, weights = self._training_data(X, y, sample_weight, flat_only=False)
        self.mean_ = float((target * weights).sum() / weights.sum())
        self._set_columns(table.schema, table.positions)
        return self

    def predict(self, X: Data) -> np.ndarray:
        """The mean, once for each row."""
        return np.full(len(self.encode_rows(X)), self.mean_)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return Answers(constant(self.mean_))

    def summary(self) -> str:
        return f"Baseline: always {self.mean_:.6g}, the mean of the training rows"
