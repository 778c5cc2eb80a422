"""What testing a recommender needs from it, beyond its public methods."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from nearkin.recommend._recommender import NeighborRecommender


def check_params(model: NeighborRecommender) -> None:
    """Refuse faulty parameters before any work is done."""
    model._check_params()


def top_lists(
    model: NeighborRecommender,
    users: Sequence[int],
    top: int,
    min_neighbors: int | None,
    min_ratings: int | None,
) -> Iterator[tuple[list[Hashable], list[Hashable]]]:
    """For each user, the recommended items, and the most-rated items that they have not rated."""
    numbers = np.array([*map(model._users.number, users)])
    popular = np.argsort(-model._baseline.item_counts, kind="stable")
    for number, found in zip(numbers, model._recommend(numbers, top, min_neighbors, min_ratings)):
        rated = model._users.profile(number).items if number >= 0 else popular[:0]
        yield [each.item for each in found], model.items_[popular[~np.isin(popular, rated)][:top]].tolist()
