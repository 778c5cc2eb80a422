"""The order in which items are recommended."""

import numpy as np

_ENOUGH = 5


def _enough(support: np.ndarray, least: int | None) -> np.ndarray:
    """By default five; in small data half of what the best-supported item has, but never just one."""
    return support >= (min(_ENOUGH, max(2, support.max(initial=0) / 2)) if least is None else least)


def ranked(
    scores: np.ndarray, n_neighbors: np.ndarray, n_ratings: np.ndarray, appeal: np.ndarray, least: int | None
) -> np.ndarray:
    """Places of the items, best first: by how well their scores are supported, by score, then by `appeal`.

    The number of ratings matters as well because, when neighbours are items, an item that two people rated
    can have hundreds of neighbours.
    """
    is_supported = _enough(np.minimum(n_neighbors, n_ratings), least)
    is_known = is_supported | _enough(n_ratings, least)
    return np.lexsort((-appeal, -scores, n_neighbors == 0, ~is_known, ~is_supported))
