"""Exact nearest neighbours under any distance."""

from nearkin.neighbors._classifier import KNeighborsClassifier
from nearkin.neighbors._nearest import NearestNeighbors
from nearkin.neighbors._regressor import KNeighborsRegressor
from nearkin.neighbors._voting import NeighborsPredictor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors", "NeighborsPredictor"]
