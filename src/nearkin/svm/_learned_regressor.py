"""Regression under a learned kernel."""

import numpy as np
from sklearn.base import RegressorMixin

from nearkin.data import Data, Explanation, SymbolicRow
from nearkin.svm._learned_base import LearnedKernelRidge
from nearkin.symbolic import Answers


class LearnedKernelRegressor(RegressorMixin, LearnedKernelRidge):
    """Predict a number by kernel ridge regression, under a kernel that learns which columns count.

    It chooses the columns' weights, the kernel's width and the penalty itself, so it needs neither scaling
    nor tuning. It reads numbers, dates, categories and missing values.

    Parameters
    ----------
    alpha : float or None, default=None
        The strength of the penalty. None learns it along with the kernel.
    landmarks : int, "auto" or None, default="auto"
        The number of rows to build the model on, so that its time grows only in step with the rows. "auto"
        uses all rows up to 5,000, and beyond that 3,000 or 4,000. None always uses all.
    random_state : int, RandomState or None, default=None
        The seed for the rows that are held out, sampled and chosen as landmarks. None is the same as 0.
    kinds : dict or None, default=None
        The kinds of columns that the data does not reveal, such as `{"zip": "category"}`.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads. None uses every core.

    Attributes
    ----------
    alpha_ : float
        The strength of the penalty that was used.
    kernel_ : Kernel
        The fitted `nearkin.kernels.Learned`.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The share of each column in the learned squared distance.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> model = LearnedKernelRegressor().fit(X, np.sin(2 * X[:, 3]))
    >>> int(model.feature_importances_.argmax())
    3
    """

    _calibrates = False

    def _read_target(self, y: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y[numbers], y[numbers, None]

    def predict(self, X: Data) -> np.ndarray:
        """Return the predicted value for each row of X."""
        return self._outputs(X)[:, 0]

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Split one row's prediction among the columns. The details also list the most similar rows."""
        query = self._one_row(X, row)
        return self._explain(query, self.predict, self.predict(query).item(), "prediction", self._targets)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return Answers(self._model.symbolic(row.read_by(self)))

    def summary(self) -> str:
        return self._summary("Ridge regression")

    def _after_load(self) -> None:
        super()._after_load()
        if len(self._model.intercept) != 1 or self._targets.dtype.kind != "f":
            raise ValueError("a regression has one number for each row")
