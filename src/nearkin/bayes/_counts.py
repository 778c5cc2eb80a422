"""How often each class has each category of a column."""

import numpy as np

# Without smoothing a probability can be zero. This keeps the odds finite when every class has such a zero.
_LEAST_PROBABILITY = 1e-300


def count_categories(
    cells: np.ndarray, size: int, codes: np.ndarray, weights: np.ndarray, classes: int
) -> np.ndarray:
    """The (classes, categories) weights of the rows. Missing values are left out."""
    places = codes * (size + 1) + np.fmin(cells, size).astype(np.intp)
    return np.bincount(places, weights, classes * (size + 1)).reshape(classes, size + 1)[:, :size].copy()


def probabilities(counts: np.ndarray, alpha: float) -> np.ndarray:
    """Each category's probability in each class, after `alpha` is added to those that any row has."""
    is_seen = counts.any(axis=0)
    smoothed = np.where(counts.any(axis=1, keepdims=True), counts + alpha, 1.0) * is_seen
    return smoothed / smoothed.sum(axis=1, keepdims=True) if is_seen.any() else smoothed


def log_probabilities(counts: np.ndarray, alpha: float, cells: np.ndarray) -> np.ndarray:
    """The (rows, classes) logarithms of the cells' probabilities; zero if a value is missing or unseen."""
    logarithms = np.zeros((counts.shape[1] + 1, len(counts)))
    logarithms[:-1] = (
        np.log(np.maximum(probabilities(counts, alpha), _LEAST_PROBABILITY)) * counts.any(axis=0)
    ).T
    return logarithms[np.fmin(cells, counts.shape[1]).astype(np.intp)]
