"""Choose a weighted mean of a few models from their held-out predictions."""

import numpy as np

_STEPS, _MOST_MEMBERS = 20, 4
_LEAST_PROBABILITY = 1e-12


def blend_loss(values: np.ndarray, weights: np.ndarray, loss: str) -> np.ndarray:
    """The mean along the last axis, for "log", "squared" or "absolute" loss.

    A value is the probability of a row's true class, or the error of its prediction. Both kinds of value can
    be averaged over models.
    """
    if loss == "log":
        losses = -np.log(np.maximum(values, _LEAST_PROBABILITY))
    else:
        losses = np.abs(values) if loss == "absolute" else np.square(values)
    return np.einsum("...i,i->...", losses, weights) / weights.sum()


def greedy_weights(values: np.ndarray, weights: np.ndarray, loss: str) -> np.ndarray:
    """Ensemble selection with replacement (Caruana et al. 2004), on `values` of shape (models, rows).

    Each step adds the model that makes the mean best, and the best step is kept.
    """
    if loss != "log":
        values = values / (np.abs(values).max() or 1)
    counts, total, best = np.zeros(len(values)), np.zeros(values.shape[1]), (np.inf, np.zeros(len(values)))
    for step in range(1, _STEPS + 1):
        allowed = (
            np.flatnonzero(counts) if np.count_nonzero(counts) == _MOST_MEMBERS else np.arange(len(values))
        )
        losses = blend_loss((total + values[allowed]) / step, weights, loss)
        added = allowed[losses.argmin()]
        counts[added] += 1
        total += values[added]
        if step == 1 or losses.min() < best[0] * (1 - 1e-9):
            best = losses.min(), counts / step
    return best[1]
