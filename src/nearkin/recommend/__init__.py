"""Predict ratings from similar users or items."""

from nearkin.recommend._recommender import NeighborRecommender
from nearkin.recommend._results import Predictions, Recommendation

__all__ = ["NeighborRecommender", "Predictions", "Recommendation"]
