"""What the recommender answers with."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# By 2 * (the item is unknown) + (the user is unknown), and then for two known ones with no neighbour.
FALLBACKS = ("", "unknown user", "unknown item", "unknown user and item", "no neighbour")


@dataclass(frozen=True)
class Predictions:
    """Predicted ratings with the evidence behind them, as `NeighborRecommender.predict_details` gives.

    Attributes
    ----------
    ratings : ndarray of shape (n_pairs,)
        The predicted rating of each pair.
    n_neighbors : ndarray of shape (n_pairs,)
        The number of neighbours behind each rating.
    fallback : ndarray of shape (n_pairs,)
        "" where neighbours were used. Otherwise it is the reason why none were: "unknown user",
        "unknown item", "unknown user and item" or "no neighbour".

    Examples
    --------
    >>> import nearkin as nk
    >>> model = nk.NeighborRecommender().fit([("Ann", "Up"), ("Bo", "Heat")], [4, 2])
    >>> model.predict_details([("Cy", "Up")]).fallback.tolist()
    ['unknown user']
    """

    ratings: np.ndarray
    n_neighbors: np.ndarray
    fallback: np.ndarray


class Recommendation(NamedTuple):
    """One entry of the list that `NeighborRecommender.recommend` gives.

    Attributes
    ----------
    item
        The item's identifier.
    rating : float
        The predicted rating.
    n_neighbors : int
        The number of neighbours behind the rating. With 0, the rating is only the baseline.

    Examples
    --------
    >>> import nearkin as nk
    >>> nk.NeighborRecommender().fit([("Ann", "Up"), ("Bo", "Heat")], [4, 2]).recommend("Ann")
    [Recommendation(item='Heat', rating=4.0, n_neighbors=0)]
    """

    item: Hashable
    rating: float
    n_neighbors: int


def fallbacks(users: np.ndarray, items: np.ndarray, n_neighbors: np.ndarray) -> np.ndarray:
    reasons = 2 * (items < 0) + (users < 0)
    return np.array(FALLBACKS, dtype=object)[np.where((reasons == 0) & (n_neighbors == 0), -1, reasons)]
