"""Classification under a learned kernel."""

from typing import Annotated

import numpy as np
from scipy.special import logsumexp
from sklearn.base import ClassifierMixin

from nearkin._runtime import listing, quoted
from nearkin.data import (
    ClassLabels,
    Data,
    Explanation,
    Saved,
    SymbolicRow,
    Table,
    encode_classes,
    require_two_classes,
)
from nearkin.svm._calibration import Calibration, calibrate
from nearkin.svm._learned_base import Examples, HeldOut, LearnedKernelRidge
from nearkin.symbolic import Answers, join, likeliest


class LearnedKernelClassifier(ClassifierMixin, LearnedKernelRidge):
    """Classify rows by kernel ridge regression, under a kernel that learns which columns count.

    It chooses the columns' weights, the kernel's width and the penalty itself, so it needs neither scaling
    nor tuning. It reads numbers, dates, categories and missing values. Its probabilities are calibrated on
    rows that were held out.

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
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.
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
    >>> model = LearnedKernelClassifier().fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.predict([[1, 1, 0, 0, 0], [1, -1, 0, 0, 0]]).tolist()
    [True, False]
    """

    _calibrates = True
    classes_: ClassLabels
    _calibration: Annotated[Calibration, Saved(inline=True)]

    def _read_target(self, y: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of two classes, the second's indicator tells both."""
        self.classes_, codes = encode_classes(y)
        require_two_classes(self.classes_[np.unique(codes := codes[numbers])])
        count = len(self.classes_)
        return codes, (codes[:, None] == np.arange(count == 2, count)) * 1.0

    def _finish(self, examples: Examples, held_out: list[HeldOut]) -> None:
        codes, weights = examples.target.values[:, 0], examples.target.weights
        rows = np.concatenate([codes[:0], *(each.rows for each in held_out)])
        scores = _class_scores(np.concatenate([examples.outputs[:0], *(each.outputs for each in held_out)]))
        shares = np.bincount(codes, weights, len(self.classes_)) / weights.sum()
        self._calibration = calibrate(scores, codes[rows], weights[rows], shares)

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Return the logarithms of `predict_proba`."""
        scores = _class_scores(self._outputs(X))
        return self._calibration.log_probabilities(scores)

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Data) -> np.ndarray:
        """Return the most probable class for each row of X."""
        return self.predict_with_proba(X)[0]

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        chances = self.predict_proba(table)
        return self.classes_[chances.argmax(axis=1)], chances

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Split the log-odds of one row's class among the columns.

        The details also list the most similar training rows.
        """
        query = self._one_row(X, row)
        winner = int(self.predict_proba(query).argmax())

        def log_odds(table: Table) -> np.ndarray:
            logs = self.predict_log_proba(table)
            return logs[:, winner] - logsumexp(np.delete(logs, winner, axis=1), axis=1)

        label = self.classes_[winner]
        return self._explain(
            query, log_odds, label, f"log-odds of {quoted(label)}", self.classes_[self._targets]
        )

    def _symbolic(self, row: SymbolicRow) -> Answers:
        outputs = self._model.symbolic(row.read_by(self))
        return likeliest(
            self._calibration.symbolic(join([1 - outputs, outputs]) if outputs.width == 1 else outputs)
        )

    def summary(self) -> str:
        return self._summary("Ridge classifier", f"classes: {listing(self.classes_, 12)}")

    def _after_load(self) -> None:
        super()._after_load()
        count = len(self.classes_)
        are_codes = self._targets.dtype.kind == "i" and np.isin(self._targets, np.arange(count)).all()
        if count < 2 or len(self._model.intercept) != (1 if count == 2 else count) or not are_codes:
            raise ValueError("the classes do not fit the outputs")


def _class_scores(outputs: np.ndarray) -> np.ndarray:
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs
