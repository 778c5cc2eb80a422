"""Probabilities that favour the class which a model predicts."""

import numpy as np

from nearkin.symbolic import Expression, join, where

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


def symbolic_agreement(scores: Expression, winner: Expression) -> Expression:
    """As `agreeing_with`. Each pool is the winner with the rivals from some one of them up."""
    shares, is_winner = scores / scores.sum(), winner.equals(np.arange(scores.width))
    own, rivals = where(is_winner, shares, 0).sum(), where(is_winner, 0, shares)
    pools = ((rivals >= each).as_number() for each in rivals.columns)
    level = join((own + (rivals * pool).sum()) / (1 + pool.sum()) for pool in pools).max()
    pooled = where(is_winner, level + level * _LEAD, rivals.at_most(level))
    return where(rivals.max() >= own, pooled / pooled.sum(), shares)
