"""Exact nearest neighbours under any distance."""

from nearkin.neighbors._classifier import KNeighborsClassifier
from nearkin.neighbors._nearest import NearestNeighbors
from nearkin.neighbors._regressor import KNeighborsRegressor
from nearkin.neighbors._voter import Voter

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors", "Voter"]
