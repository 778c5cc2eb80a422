"""What can be predicted without any column, as a yardstick."""

from collections.abc import Sequence

import numpy as np

from nearkin.selection import PREDICTIONS, PROBABILITIES, HeldOut, Metric, Samples, cheapest


def _summary(samples: Samples, rows: np.ndarray) -> np.ndarray:
    """The share of each class, or the mean."""
    truth, weights = samples.truth[rows], samples.weights_of(rows)
    weights = weights if weights is None or weights.any() else None
    if samples.classes is None:
        return np.array([np.average(truth, weights=weights)])
    sizes = np.bincount(truth, weights, samples.n_classes)
    return sizes / sizes.sum()


def constant_answer(samples: Samples, rows: np.ndarray, costs: np.ndarray | None) -> float:
    """The mean of these rows, or the place of their commonest class, or of the cheapest to predict."""
    summary = _summary(samples, rows)
    if samples.classes is None:
        return float(summary[0])
    return int(summary.argmax() if costs is None else cheapest(summary[None], costs)[0])


def constant_label(samples: Samples, rows: np.ndarray, costs: np.ndarray | None) -> object:
    """The same as the user knows it."""
    answer = constant_answer(samples, rows, costs)
    return answer if samples.classes is None else samples.classes.tolist()[int(answer)]


def baseline_score(
    samples: Samples,
    trained: Sequence[tuple[np.ndarray, int]],
    costs: np.ndarray | None,
    places: np.ndarray | None,
    held_out: HeldOut,
    metric: Metric,
) -> float:
    """`trained` has the training rows for so many of the held-out rows in turn.

    `places` has the place of each training class among those of the held-out rows.
    """
    counts = [count for _, count in trained]
    if metric.response == PREDICTIONS or places is None:
        answers = np.repeat([constant_answer(samples, rows, costs) for rows, _ in trained], counts)
        return held_out.estimate(metric, answers if places is None else places[answers]).value
    shares = np.zeros((len(trained), max(places.max(), held_out.truth.max()) + 1))
    # Folds' shares that differ by chance would seem to rank the rows.
    shares[:, places] = (
        [_summary(samples, rows) for rows, _ in trained] if metric.response == PROBABILITIES else 0
    )
    return held_out.estimate(metric, shares.repeat(counts, axis=0)).value
