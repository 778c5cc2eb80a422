"""Boosted trees for classes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin

from nearkin._runtime import quoted
from nearkin.boosting._base import BoostedTrees
from nearkin.boosting._losses import Loss, log_loss
from nearkin.data import (
    ClassLabels,
    Data,
    Saved,
    SymbolicRow,
    class_weights,
    encode_classes,
    require_two_classes,
)
from nearkin.symbolic import Answers, constant, join, log_odds_pair, softmax

# Low enough to give a probability of exactly zero.
_NEVER = -1e6
_SIDES = np.array([-1.0, 1.0])


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedTreesClassifier(ClassifierMixin, BoostedTrees):
    """Predict a class with many small trees, each of which corrects the ones before it.

    The trees take numbers, dates, categories and missing values as they are, and minimise the log loss. With
    more than two classes, each round adds a tree for every class. The defaults seldom need tuning.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The most rounds of boosting, or without early stopping their exact number. "auto" is 5,000, or 100
        without early stopping.
    learning_rate : float or "auto", default="auto"
        The share of each tree's correction that is applied. Lower values need more trees.
    max_leaf_nodes : int, None or "auto", default="auto"
        The most leaves in a tree, up to 4,096, which is also what None stands for.
    max_depth : int or None, default=None
        The most splits between a tree's root and a leaf. None sets no limit.
    min_samples_leaf : int or "auto", default="auto"
        The fewest rows that a leaf may have.
    l2_regularization : float or "auto", default="auto"
        The penalty on the squares of the leaves' values.
    subsample : float or "auto", default="auto"
        The chance that each row is used for a tree.
    max_features : float, int, None or "auto", default="auto"
        How many features each leaf draws at random and searches. A float is a share of them, and None
        means all. A column of numbers is one feature, and a column of categories gives several.
    max_bins : int, default=255
        The most bins that the values of a column are sorted into, from 2 to 255. Splits fall between bins.
    early_stopping : bool, default=True
        Whether held-out rows choose the number of rounds. The model is then the mean of a few models that
        each held out different rows, and "auto" follows the size of the data. With False it is one plain
        sequence of trees, and "auto" means a rate of 0.1, 31 leaves of at least 20 rows (fewer on under 400
        rows), no penalty, and all rows and features.
    monotonic_cst : dict, array-like or None, default=None
        1 for a column that may only raise the prediction as it grows, and -1 for one that may only lower
        it, such as ``{"price": -1}``. An array has 1, 0 or -1 for every column.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads, or None for every core. The model does not depend on it.
    random_state : int, RandomState or None, default=None
        The seed of all random choices. None is the same as 0.
    class_weight : dict, "balanced" or None, default=None
        A factor for the weight of each class's rows. "balanced" gives every class the same total weight.

    Attributes
    ----------
    classes_ : ndarray
        The sorted classes.
    n_estimators_ : int
        The number of rounds that the model kept.
    learning_rate_ : float
        The learning rate that was used.
    validation_loss_ : ndarray
        The mean loss of the held-out rows after 0, 1, 2, ... rounds. It is empty without early stopping.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the training loss that the splits remove.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> BoostedTreesClassifier().fit(X, y).predict(X[:1]).tolist()
    ['setosa']
    """

    class_weight: Mapping[Any, float] | str | None = None

    classes_: ClassLabels = field(init=False)
    # The places of the classes that had any weight. The trees know only those.
    _learned: Annotated[np.ndarray, Saved(dtype=np.int64, low=0, below="classes", increasing=True)] = field(
        init=False
    )

    def _weighted(self, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes, codes = encode_classes(y)
        require_two_classes(classes)
        weights = weights * class_weights(self.class_weight, classes, np.bincount(codes, weights))[codes]
        self.classes_ = classes
        return codes, weights

    def _loss(self, y: np.ndarray, weights: np.ndarray) -> Loss:
        self._learned = np.flatnonzero(np.bincount(y))
        return log_loss(np.searchsorted(self._learned, y), weights, max(len(self._learned), 2))

    @property
    def _loss_name(self) -> str:
        return "log loss"

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        if len(self._learned) == len(self.classes_) == 2 and method != "decision_function":
            if method == "predict":
                return self.classes_.take(scores[:, 0] > 0)
            if len(scores) == 1 and abs(odds := scores.item()) < 700:  # spares a tenth of one row's time
                return np.array([[1 / (1 + math.exp(odds)), 1 / (1 + math.exp(-odds))]])
            return expit(scores * _SIDES)
        if scores.shape[1] < len(self.classes_):
            given, scores = scores, np.full((len(scores), len(self.classes_)), _NEVER)
            scores[:, self._learned] = 0
            scores[:, self._learned[given.shape[1] == 1 :]] = given
        if method == "decision_function":
            return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores
        if method == "predict":
            return self.classes_[scores.argmax(axis=1)]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return each class's probability, in the order of `classes_`."""
        return self._answer(self._scores(X), "predict_proba")

    def decision_function(self, X: Data) -> np.ndarray:
        """Return the log odds of the second of two classes, or with more classes a score for each."""
        return self._answer(self._scores(X), "decision_function")

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        scores = self._scores(table)
        return self._answer(scores, "predict"), self._answer(scores, "predict_proba")

    def _symbolic(self, row: SymbolicRow) -> Answers:
        scores, count = self._symbolic_scores(row), len(self.classes_)
        if len(self._learned) == count == 2:
            return Answers((scores > 0).as_number(), log_odds_pair(scores))
        own = [constant(0), scores] if scores.width == 1 else scores.columns
        by_class = dict(zip(self._learned.tolist(), own))
        scores = join(by_class.get(place, _NEVER) for place in range(count))
        return Answers(scores.argmax(), softmax(scores))

    def _explained(self, scores: np.ndarray) -> tuple[int, float, str]:
        label = quoted(self._answer(scores[None], "predict").tolist()[0])
        if len(scores) == 1:
            return 0, 1.0 if scores[0] > 0 else -1.0, f"log odds of {label}"
        return int(scores.argmax()), 1.0, f"score of {label}"

    def _after_load(self) -> None:
        super()._after_load()
        learned = len(self._learned)
        if (
            not learned
            or len(self.classes_) < 2
            or len(self._ensemble.base) != (learned if learned > 2 else 1)
        ):
            raise ValueError("the trees do not fit the classes")
