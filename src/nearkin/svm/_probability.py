"""Probabilities from decision values, which always favour the predicted class."""

import numpy as np
from scipy.special import expit

from nearkin.svm._problems import Problems

FOLDS = 5

_MIN_SLOPE, _MAX_SLOPE = 1e-3, 1e6


def fit_slopes(problems: Problems, held_out: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each problem, the a > 0 that makes sigmoid(a f) fit held-out decision values best.

    This is Platt's (1999) method, with his smoothed targets, but without the offset that would move the
    boundary.
    """
    owners, is_positive = problems.owners, problems.target > 0
    weights = weights[problems.rows]

    def totals(terms: np.ndarray) -> np.ndarray:
        return np.bincount(owners, terms * weights, len(problems))

    positives, negatives = totals(is_positive)[owners], totals(~is_positive)[owners]
    smoothed = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    # The loss is convex, so the sign of its derivative tells which half holds the minimum.
    low, high = np.full(len(problems), _MIN_SLOPE), np.full(len(problems), _MAX_SLOPE)
    for _ in range(20):
        slopes = np.sqrt(low * high)
        is_too_flat = totals((expit(slopes[owners] * held_out) - smoothed) * held_out) < 0
        low, high = np.where(is_too_flat, slopes, low), np.where(is_too_flat, high, slopes)
    return np.sqrt(low * high)


def couple(pairwise: np.ndarray, count: int) -> np.ndarray:
    """Class probabilities from those of each pair's first class (Wu, Lin and Weng 2004, second method).

    They minimise the sum of (r_ji p_i - r_ij p_j)^2 over pairs, subject to summing to 1.
    """
    first, second = np.triu_indices(count, 1)
    pairwise, found = pairwise.clip(1e-7, 1 - 1e-7), []
    for piece in np.array_split(pairwise, max(1, pairwise.size >> 19)):
        wins = np.zeros((len(piece), count, count))
        wins[:, first, second], wins[:, second, first] = piece, 1 - piece
        system = np.ones((len(piece), count + 1, count + 1))
        system[:, :count, :count] = -wins * wins.transpose(0, 2, 1)
        system[:, np.arange(count), np.arange(count)], system[:, count, count] = (wins**2).sum(axis=1), 0
        found.append(np.linalg.solve(system, np.eye(count + 1)[count])[:, :count])
    return np.concatenate(found).clip(min=1e-300)
