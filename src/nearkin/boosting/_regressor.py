"""Boosted trees for numbers."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, notify, setting
from nearkin.boosting._base import BoostedTrees
from nearkin.boosting._defaults import Settings, for_counts, for_quantile
from nearkin.boosting._losses import Loss, check_counts, regression_loss
from nearkin.data import Saved, SymbolicRow, check_choice, check_number
from nearkin.symbolic import Answers

_LOSS_NAMES = {
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
    "poisson": "Poisson deviance",
    "quantile": "pinball loss",
}


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedTreesRegressor(RegressorMixin, BoostedTrees):
    """Predict a number with many small trees, each of which corrects the ones before it.

    The trees take numbers, dates, categories and missing values as they are. The defaults seldom need tuning.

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
    loss : {"squared_error", "absolute_error", "poisson", "quantile"}, default="squared_error"
        What to minimise, and so what is predicted: the mean, the median, the mean of a count (which is never
        negative), or a quantile.
    quantile : float, default=0.5
        For `loss="quantile"`, the share of the targets that should lie below the prediction.

    Attributes
    ----------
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
    >>> X = [[hour] for hour in range(24)] * 5
    >>> y = [10 if 9 <= hour < 17 else 2 for [hour] in X]
    >>> BoostedTreesRegressor().fit(X, y).predict([[3], [12]]).round().tolist()
    [2.0, 10.0]
    """

    loss: str = "squared_error"
    quantile: float = 0.5

    # The parameter may be changed after the fit.
    _fitted_loss: Annotated[str, Saved()] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("loss", self.loss, list(_LOSS_NAMES))
        check_number("quantile", self.quantile, 0, above=True)
        if self.quantile >= 1:
            raise NearkinError(f"quantile must be below 1, not {self.quantile!r}")

    def _default_settings(self, rows: int) -> Settings:
        settings = super()._default_settings(rows)
        if not self.early_stopping or self.loss == "squared_error":
            return settings
        if self.loss == "poisson":
            return for_counts(settings)
        return for_quantile(settings, rows, float(self.quantile) if self.loss == "quantile" else 0.5)

    def _weighted(self, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.loss == "poisson":
            check_counts(y, weights)
        return y, weights

    def _loss(self, y: np.ndarray, weights: np.ndarray) -> Loss:
        if self.quantile != 0.5 and self.loss != "quantile":
            notify(f"quantile has no effect without {setting('loss', 'quantile')}")
        self._fitted_loss = self.loss
        return regression_loss(self.loss, float(self.quantile), y, weights)

    @property
    def _loss_name(self) -> str:
        return _LOSS_NAMES[self._fitted_loss]

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        return np.exp(scores[:, 0]) if self._fitted_loss == "poisson" else scores[:, 0]

    def _symbolic(self, row: SymbolicRow) -> Answers:
        scores = self._symbolic_scores(row)
        return Answers(scores.exp() if self._fitted_loss == "poisson" else scores)

    def _explained(self, scores: np.ndarray) -> tuple[int, float, str]:
        meaning = "logarithm of the predicted value" if self._fitted_loss == "poisson" else "predicted value"
        return 0, 1.0, meaning

    def _after_load(self) -> None:
        super()._after_load()
        check_choice("loss", self._fitted_loss, list(_LOSS_NAMES))
        if len(self._ensemble.base) != 1:
            raise ValueError("the trees do not predict one number")
