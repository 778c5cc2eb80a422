"""Exact nearest neighbours under any distance."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.neighbors._base import other_neighbours
    from nearkin.neighbors._classifier import KNeighborsClassifier
    from nearkin.neighbors._nearest import NearestNeighbors, fitted_search
    from nearkin.neighbors._regressor import KNeighborsRegressor
    from nearkin.neighbors._voting import NeighborsPredictor
else:
    __getattr__, __all__ = lazy_exports(__name__)
