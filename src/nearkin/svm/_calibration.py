"""Probabilities from the scores of a least-squares fit to class indicators."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import log_softmax

from nearkin.data import Saved
from nearkin.symbolic import Expression, softmax

# A score below about this is bent away from zero.
_SOFTNESS = 0.03
_STEPS = 30


@dataclass(frozen=True, eq=False)
class Calibration:
    """A class's log-odds are offset + slopes[0] * score + slopes[1] * log(score), for a score kept above 0.

    The first term is Platt's (1999), which sharpens the scores of a clean problem. With the second alone, a
    score is a probability as it stands, which suits a noisy one.
    """

    slopes: Annotated[np.ndarray, Saved(shape=(2,), low=0, finite=True)]
    offsets: Annotated[np.ndarray, Saved(shape=("classes",), finite=True)]

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return log_softmax(_terms(scores) @ self.slopes + self.offsets, axis=1)

    def symbolic(self, scores: Expression) -> Expression:
        """The probabilities."""
        positive = (scores + (scores.square() + _SOFTNESS**2).sqrt()) / 2
        return softmax(
            scores * self.slopes[0] + positive.at_least(1e-12).log() * self.slopes[1] + self.offsets
        )


def _terms(scores: np.ndarray) -> np.ndarray:
    positive = (scores + np.hypot(scores, _SOFTNESS)) / 2
    return np.stack([scores, np.log(np.maximum(positive, 1e-12))], axis=-1)


def calibrate(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> Calibration:
    """From held-out scores. `shares` are those of the classes, which is all that useless scores then give."""
    centres, logs = _terms(shares), np.log(np.maximum(shares, 1e-300))
    terms, best = _terms(scores) - centres, (np.inf, np.zeros(2), logs)
    # Neither slope may be negative, so that a higher score is never a lower probability.
    for used in ([0, 1], [0], [1], []):
        loss, slopes, offsets = _fit_softmax(
            terms[..., used], logs, codes, weights, np.array([0.0, 1.0])[used]
        )
        if (slopes >= 0).all() and loss < best[0]:
            best = loss, slopes @ np.eye(2)[used], logs + offsets
            if len(used) == 2:
                break
    return Calibration(best[1], best[2] - centres @ best[1])


def _fit_softmax(
    terms: np.ndarray, base: np.ndarray, codes: np.ndarray, weights: np.ndarray, usual: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The penalised log loss, the slopes and the offsets, by damped Newton steps from the `usual` slopes."""
    count, truth = len(usual), codes[:, None] == np.arange(len(base))
    start = np.append(usual, np.zeros(len(base)))
    priors = np.repeat([0.1, 2.0], [count, len(base)])

    def loss_at(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(terms @ point[:count] + point[count:] + base, axis=1)
        return priors @ np.square(point - start) / 2 - weights @ logs[truth], np.exp(logs)

    point = start
    loss, chances = loss_at(point)
    for _ in range(_STEPS):
        weighted = chances * weights[:, None]
        errors = weighted - truth * weights[:, None]
        centred = terms - np.einsum("ik,ikt->it", chances, terms)[:, None]
        gradient = np.append(np.einsum("ik,ikt->t", errors, terms), errors.sum(axis=0)) + priors * (
            point - start
        )
        hessian = np.diag(priors + np.append(np.zeros(count), weighted.sum(axis=0)))
        hessian[:count, :count] += np.einsum("ik,iks,ikt->st", weighted, centred, centred)
        hessian[count:, :count] = np.einsum("ik,ikt->kt", weighted, centred)
        hessian[:count, count:] = hessian[count:, :count].T
        hessian[count:, count:] -= weighted.T @ chances
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-6:
            break
        while (trial := loss_at(point - step))[0] > loss:
            step /= 2
        point, (loss, chances) = point - step, trial
    return loss, point[:count], point[count:]
