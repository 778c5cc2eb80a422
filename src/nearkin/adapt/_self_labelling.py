"""Let a classifier label rows for itself. In each function, `codes` is -1 where a row has no label."""

from collections.abc import Callable

import numpy as np

from nearkin._runtime import checkpoint, track

# From a label and a weight for each row, a new model's (rows, classes) scores for the unlabelled rows.
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SELF_TRAINING_ROUNDS = 10
_GROWING_ROUNDS, _SWITCHING_ROUNDS = 20, 10


def self_train(probabilities: Scorer, codes: np.ndarray, weights: np.ndarray, threshold: float) -> np.ndarray:
    """Refit with the rows whose likeliest class reaches the threshold, until no more do (Yarowsky 1995)."""
    unlabelled, labels = np.flatnonzero(codes < 0), codes.copy()
    for _ in range(_SELF_TRAINING_ROUNDS):
        checkpoint()
        predicted = probabilities(labels, weights * (labels >= 0))
        is_sure = (predicted.max(axis=1) >= threshold) & (labels[unlabelled] < 0)
        labels[unlabelled[is_sure]] = predicted.argmax(axis=1)[is_sure]
        if not is_sure.any() or (labels >= 0).all():
            break
    return np.where(labels[unlabelled] < 0, predicted.argmax(axis=1), labels[unlabelled])


def transductive_svm(decisions: Scorer, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The transductive SVM: the labels, in the labelled rows' proportions, that allow the widest margin.

    Rows join from the surest to the least sure (Chen, Wang and Dong 2003). Then labels are switched, many at
    a time, while that lowers the loss (Joachims 1999; Sindhwani and Keerthi 2006). The problem is not convex,
    so this is a local optimum.
    """
    unlabelled, known = np.flatnonzero(codes < 0), codes >= 0
    totals = np.bincount(codes[known], weights[known])
    quotas = apportion(totals, len(unlabelled))
    labels, fit_weights = codes.clip(min=0), weights * known
    with track("Labelling rows", _GROWING_ROUNDS + _SWITCHING_ROUNDS) as advance:
        for round_number in range(_GROWING_ROUNDS + _SWITCHING_ROUNDS):
            checkpoint()
            margins = _margins(decisions(labels, fit_weights))
            given = balanced(margins, quotas)
            if round_number >= _GROWING_ROUNDS and np.array_equal(given, labels[unlabelled]):
                break
            share = min((round_number + 1) / _GROWING_ROUNDS, 1)
            labels[unlabelled] = given
            joins = _ranks(given, margins[np.arange(len(given)), given]) < np.ceil(share * quotas[given])
            fit_weights[unlabelled] = weights[unlabelled] * joins
            advance()
    return labels[unlabelled]


def apportion(totals: np.ndarray, count: int) -> np.ndarray:
    """Whole numbers in proportion to `totals` that add up to `count`, by largest remainder."""
    exact = totals / totals.sum() * count
    quotas = exact.astype(np.int64)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - quotas.sum()]] += 1
    return quotas


def balanced(margins: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """A class for each row, so that each class fills its quota with the rows that suit it best.

    Rows ask for their best class, and if a full class turns them away, their next (Gale and Shapley 1962).
    """
    preferences, all_rows = np.argsort(-margins, axis=1, kind="stable"), np.arange(len(margins))
    refusals = np.zeros(len(margins), np.int64)
    while True:
        asked = preferences[all_rows, refusals]
        is_refused = _ranks(asked, margins[all_rows, asked]) >= quotas[asked]
        if not is_refused.any():
            return asked
        checkpoint()
        refusals += is_refused


def _ranks(classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each row's rank among the rows of its class, from 0 for the highest score."""
    order, places = np.lexsort((-scores, classes)), np.empty(len(classes), np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return places


def _margins(scores: np.ndarray) -> np.ndarray:
    """Each score's lead over the best of the others."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T[:, :, None]
    return scores - np.where(scores == first, second, first)
