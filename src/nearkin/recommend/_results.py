"""What the recommender answers with."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

# By 2 * (the item is unknown) + (the user is unknown), and then for two known ones with no neighbour.
FALLBACKS = ("", "unknown user", "unknown item", "unknown user and item", "no neighbour")


@dataclass(frozen=True)
class Predictions:
    """For each pair: its rating, the number of neighbours behind it, and why there were none.

    `fallback` is "" where neighbours were used, else "unknown user", "unknown item",
    "unknown user and item" or "no neighbour".
    """

    ratings: np.ndarray
    n_neighbors: np.ndarray
    fallback: np.ndarray


class Recommendation(NamedTuple):
    """An item and its predicted rating. With `n_neighbors` 0 the rating is only the fallback."""

    item: Any
    rating: float
    n_neighbors: int


def fallbacks(users: np.ndarray, items: np.ndarray, n_neighbors: np.ndarray) -> np.ndarray:
    reasons = 2 * (items < 0) + (users < 0)
    return np.array(FALLBACKS, dtype=object)[np.where((reasons == 0) & (n_neighbors == 0), -1, reasons)]
