"""Probabilities that favour the class which a model predicts."""

import numpy as np

_LEAD = 1e-9


def agreeing_with(scores: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Scores as probabilities. A winner that trails is pooled with those above it, and put just ahead."""
    shares = scores / scores.sum(axis=1, keepdims=True)
    own = shares[np.arange(len(shares)), winners]
    behind = np.flatnonzero((shares >= own[:, None]).sum(axis=1) > 1)
    rivals, places = shares[behind], (np.arange(len(behind)), winners[behind])
    rivals[places] = 0
    pools = own[behind, None] + np.cumsum(-np.sort(-rivals, axis=1), axis=1)
    level = (pools / np.arange(2, shares.shape[1] + 2)).max(axis=1)
    rivals = np.minimum(rivals, level[:, None])
    rivals[places] = level * (1 + _LEAD)
    shares[behind] = rivals / rivals.sum(axis=1, keepdims=True)
    return shares
