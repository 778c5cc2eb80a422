"""Predict ratings from similar users or items."""

from nearkin.recommend._evaluation import check_params, top_lists
from nearkin.recommend._identifiers import as_pairs
from nearkin.recommend._ratings import Ratings
from nearkin.recommend._recommender import NeighborRecommender
from nearkin.recommend._results import Predictions, Recommendation

__all__ = [
    "NeighborRecommender",
    "Predictions",
    "Ratings",
    "Recommendation",
    "as_pairs",
    "check_params",
    "top_lists",
]
