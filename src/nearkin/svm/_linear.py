"""The same dual problem for a kernel with explicit features, whose matrix is never needed."""

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.data import Matrix, is_sparse
from nearkin.kernels import FeatureRows, squared_norms
from nearkin.svm._linear_loops import ACTIVE, BOTTOM, TOP, coordinate_descent
from nearkin.svm._smo_loops import GRADIENT, LOWER, UPPER
from nearkin.svm._solver import Dual, StoppingCriteria

_CELLS_PER_CALL = 1 << 25
_MAX_EPOCHS = 300
_SMALL_BLOCK, _LARGE_BLOCK = 512, 1024


class FeatureProducts:
    """Stands in for a `RowCache`: a sum of kernel rows is one product with the weights."""

    largest_block = _LARGE_BLOCK

    def __init__(self, features: Matrix) -> None:
        self._features, self._squares = features, squared_norms(features)

    def block(self, rows: np.ndarray) -> np.ndarray:
        chosen = self._features[rows]
        if is_sparse(chosen):
            packed = FeatureRows(chosen, self._squares[rows])
            return packed.add_products(packed, np.zeros((len(rows), len(rows))))
        return chosen @ chosen.T

    def subtract(
        self, rows: np.ndarray, amounts: np.ndarray, gradient: np.ndarray, is_free: np.ndarray
    ) -> None:
        gradient -= self._features @ (amounts @ self._features[rows])

    def warm_start(self, dual: Dual, criteria: StoppingCriteria) -> None:
        """Bring `dual` to its optimum, or near it, one multiplier at a time. `solve` has the last word."""
        features, count = self._features, len(dual)
        if is_sparse(features):
            arrays = features.indptr.astype(np.int64), features.indices.astype(np.uint32), features.data
        else:
            arrays = np.arange(count + 1) * features.shape[1], np.empty(0, np.uint32), features.ravel()
        weights, order, progress = dual.beta @ features, np.arange(count), np.zeros(7)
        progress[[ACTIVE, TOP, BOTTOM]] = count, np.inf, -np.inf
        penalty = self._squares.mean() / 16 or 1.0
        left = _MAX_EPOCHS * count if criteria.max_steps < 0 else criteria.max_steps
        at_once = _CELLS_PER_CALL // (len(arrays[2]) // count + 16)
        for tolerance in (50 * criteria.tolerance, criteria.tolerance / 2):
            is_done = False
            while left >= count and not is_done:
                checkpoint()
                settings = dual.epsilon, penalty, tolerance, min(left, at_once)
                visits, is_done = coordinate_descent(
                    (*arrays, self._squares), dual.state, dual.target, settings, order, weights, progress
                )
                left -= visits
                dual.steps += visits
            # The last digits come slowly here. If the free multipliers fit a block, Newton steps are quicker.
            dual.mark_bounds()
            if dual.is_free.sum() <= 3 * _SMALL_BLOCK // 4:
                self.largest_block = _SMALL_BLOCK
                break
            self.largest_block = _LARGE_BLOCK
        _restore_zero_sum(dual)
        dual.state[GRADIENT] = dual.target - features @ (dual.beta @ features)


def _restore_zero_sum(dual: Dual) -> None:
    """Make the multipliers sum to zero by shrinking those of the sign in excess, if possible free ones."""
    dual.mark_bounds()
    beta, excess = dual.beta, dual.beta.sum()
    rows = np.flatnonzero((beta * excess > 0) & dual.is_free)
    if abs(beta[rows].sum()) <= abs(excess):
        rows = np.flatnonzero(beta * excess > 0)
    if len(rows):
        beta[rows] *= 1 - excess / beta[rows].sum()
    np.clip(beta, dual.state[LOWER], dual.state[UPPER], out=beta)
    dual.mark_bounds()
