"""Regression by the mean of the nearest rows."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from sklearn.base import RegressorMixin

from nearkin._runtime import NearkinError
from nearkin.data import Data, Saved, SymbolicRow, Table, Vector, numeric_target
from nearkin.neighbors._base import unless_precomputed
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._vote_loops import average
from nearkin.neighbors._voting import Decide, ExplainedTargets, NeighborsPredictor
from nearkin.symbolic import Answers


class KNeighborsRegressor(RegressorMixin, NeighborsPredictor):
    """Predict the weighted mean target of the nearest training rows.

    Rows tied at the k-th distance share its weight, so the order of the rows does not matter.

    Parameters
    ----------
    n_neighbors : int or None, default=5
        The number of nearest rows that are averaged. With None, all rows are.
    weights : {"uniform", "distance", "inverse_square"} or callable, default="uniform"
        The weight of a neighbour at distance d: 1, 1/d or 1/d^2. A function receives distances of shape
        (rows, n_neighbors), and returns weights of that shape.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        How neighbours are searched for. All choices find the same neighbours.
    leaf_size : int, default=30
        The number of rows in a search tree's leaf. It affects only speed.
    p : float, default=2
        The power of the "minkowski" metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric : str, Distance or callable, default="minkowski"
        A `nearkin.distances` object, a function of two rows, or a name as in scikit-learn. The default
        follows the columns: Euclidean distance on numbers, `Mixed` where there are categories or missing
        values, edit distance on strings, `DTW` on series, and so on. "learned" learns from the targets which
        columns count.
    metric_params : dict or None, default=None
        Further keyword arguments for the metric.
    scale : {None, "range", "zscore"}, default=None
        How numeric columns are scaled: not at all, by their range, or by their standard deviation. The
        scaling is learned on the training rows.
    kinds : dict or None, default=None
        The kinds of columns that the data does not reveal, such as `{"zip": "category"}`.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads. None uses every core.

    Attributes
    ----------
    distance_ : Distance
        The fitted distance.
    effective_metric_ : str, Distance or callable
        The metric that is used, such as "euclidean" for "minkowski" with p = 2.
    effective_metric_params_ : dict
        That metric's arguments.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> KNeighborsRegressor(3, weights="distance").fit([[2], [2], [3]], [10, 20, 99]).predict([[2]])
    array([15.])
    """

    # The shape of one row's target: () or (outputs,).
    _target_shape: tuple[int, ...]

    @unless_precomputed
    def partial_fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Add rows. The model is then the one that `fit` gives on all rows so far."""
        return self._learn_rows(X, y, sample_weight, adding=self.__sklearn_is_fitted__())

    def _encode_targets(self, target: np.ndarray, adding: bool) -> tuple[np.ndarray, dict[str, object]]:
        if adding and target.shape[1:] != self._target_shape:
            raise NearkinError(
                f"y has shape {target.shape}, but the model's targets have {self._target_shape}"
            )
        return numeric_target(target).reshape(len(target), -1), {"_target_shape": target.shape[1:]}

    def _decider(self, method: str) -> Decide:
        present = self._training.current().present
        fallback = (present.weights / present.weights.sum()) @ present.targets

        def means(found: Neighborhoods, votes: np.ndarray) -> Sequence[np.ndarray]:
            out = np.empty((len(found), len(fallback)))
            average(found.starts, found.rows, votes, present.targets, fallback, out)
            return [out]

        return means

    def _predictions(self, decided: np.ndarray) -> np.ndarray:
        return decided.reshape(len(decided), *self._target_shape)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return Answers(self._symbolic_votes(row).votes @ self._training.current().present.targets)

    def _explain_targets(self, query: Table, kept: np.ndarray) -> ExplainedTargets:
        prediction = self.predict(query).item()
        return prediction, prediction, "predicted value", kept, kept

    def _loaded_targets(self, targets: np.ndarray) -> np.ndarray:
        targets = numeric_target(targets)
        if not targets.size or not np.isfinite(targets).all():
            raise ValueError("the targets are not all numbers")
        return targets

    @property
    def _target_is_2d(self) -> Annotated[bool, Saved()]:
        return bool(self._target_shape)

    @_target_is_2d.setter
    def _target_is_2d(self, is_2d: bool) -> None:
        shape = self._given.targets.shape[1:]
        self._target_shape = shape if is_2d or shape != (1,) else ()
