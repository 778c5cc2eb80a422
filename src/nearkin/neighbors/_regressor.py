"""Regression by the mean of the nearest rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from nearkin._runtime import NearkinError
from nearkin.data import Table, numeric_target
from nearkin.neighbors._base import unless_precomputed
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._vote_loops import average
from nearkin.neighbors._voting import Decide, NeighborsPredictor


class KNeighborsRegressor(RegressorMixin, NeighborsPredictor):
    """Predict the weighted mean target of the nearest rows. Parameters as in `KNeighborsClassifier`.

    >>> KNeighborsRegressor(3, weights="distance").fit([[2], [2], [3]], [10, 20, 99]).predict([[2]])
    array([15.])
    """

    # The shape of one row's target: () or (outputs,).
    _target_shape: tuple[int, ...]

    @unless_precomputed
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The model is then the one that `fit` gives on all rows so far."""
        return self._learn_rows(X, y, sample_weight, adding=self.__sklearn_is_fitted__())

    def _encode_targets(self, target: np.ndarray, adding: bool) -> tuple[np.ndarray, dict[str, Any]]:
        if adding and target.shape[1:] != self._target_shape:
            raise NearkinError(
                f"y has shape {target.shape}, but the model's targets have {self._target_shape}"
            )
        return numeric_target(target).reshape(len(target), -1), {"_target_shape": target.shape[1:]}

    def _predictor(self) -> Decide:
        batch, _ = self._training.current()
        fallback = (batch.weights / batch.weights.sum()) @ batch.targets

        def means(found: Neighborhoods, votes: np.ndarray) -> Sequence[np.ndarray]:
            out = np.empty((len(found), len(fallback)))
            average(found.starts, found.rows, votes, batch.targets, fallback, out)
            return [out]

        return means

    def _predictions(self, decided: np.ndarray) -> np.ndarray:
        return decided.reshape(len(decided), *self._target_shape)

    def _explain_targets(
        self, query: Table, kept: np.ndarray
    ) -> tuple[Any, float, str, np.ndarray, np.ndarray]:
        prediction = self.predict(query).item()
        return prediction, prediction, "predicted value", kept, kept

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"target_is_2d": bool(self._target_shape)}

    def _restore(self, state: dict[str, Any]) -> None:
        targets = numeric_target(state["targets"])
        if not targets.size or not np.isfinite(targets).all():
            raise ValueError("the targets are not all numbers")
        super()._restore(state | {"targets": targets})
        self._target_shape = targets.shape[1:] if state["target_is_2d"] or targets.shape[1] != 1 else ()
