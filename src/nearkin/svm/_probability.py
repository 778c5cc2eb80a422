"""Probabilities from decision values, which always favour the predicted class."""

import numpy as np
from scipy.special import expit

from nearkin.svm._problems import Problems

FOLDS = 5

_MIN_SLOPE, _RIDGE, _TOLERANCE = 1e-3, 1e-12, 1e-10
_MOST_STEPS, _MOST_HALVINGS = 100, 30
# Probabilities that are held at one half still rank the rows.
HELD_SLOPE = 1e-6


def fit_sigmoids(problems: Problems, held_out: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each problem, the a > 0 and b that make sigmoid(a f + b) fit held-out decision values best.

    This is Platt's (1999) method, solved by Newton's with backtracking (Lin, Lin and Weng 2007).
    """
    owners, is_positive = problems.owners, problems.target > 0
    weights = weights[problems.rows]

    def totals(terms: np.ndarray) -> np.ndarray:
        return np.bincount(owners, terms * weights, len(problems))

    def loss(point: np.ndarray) -> np.ndarray:
        odds = point[0, owners] * held_out + point[1, owners]
        return totals(np.logaddexp(0, odds) - smoothed * odds)

    positives, negatives = totals(is_positive) + 1, totals(~is_positive) + 1
    smoothed = np.where(is_positive, (positives / (positives + 1))[owners], 1 / (negatives + 1)[owners])
    point = np.array([np.full(len(problems), _MIN_SLOPE), np.log(positives / negatives)])
    before = loss(point)
    for _ in range(_MOST_STEPS):
        found = expit(point[0, owners] * held_out + point[1, owners])
        excess, curvature = found - smoothed, found * (1 - found)
        by_offset, across = totals(curvature) + _RIDGE, totals(curvature * held_out)
        centred = held_out - (across / by_offset)[owners]
        step = -totals(excess * centred) / (totals(curvature * centred**2) + _RIDGE)
        step = np.maximum(step, _MIN_SLOPE - point[0])
        steps = np.array([step, -(totals(excess) + across * step) / by_offset])
        for _ in range(_MOST_HALVINGS):
            if not (is_worse := (after := loss(point + steps)) > before * (1 + _TOLERANCE)).any():
                break
            steps[:, is_worse] /= 2
        point += steps
        if (before - after <= _TOLERANCE * before).all():
            break
        before = after
    return point[0], point[1]


def on_own_side(odds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Log odds that are held just short of zero where they would contradict their decision values."""
    held = HELD_SLOPE * np.tanh(values)
    return np.where(values > 0, np.maximum(odds, held), np.minimum(odds, held))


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
