"""Predict ratings from similar users or items."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.recommend._evaluation import check_params, top_lists
    from nearkin.recommend._identifiers import as_pairs
    from nearkin.recommend._ratings import Ratings
    from nearkin.recommend._recommender import NeighborRecommender
    from nearkin.recommend._results import Predictions, Recommendation
else:
    __getattr__, __all__ = lazy_exports(__name__)
