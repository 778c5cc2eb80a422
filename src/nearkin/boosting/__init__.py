"""Gradient-boosted trees."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.boosting._classifier import BoostedTreesClassifier
    from nearkin.boosting._regressor import BoostedTreesRegressor
else:
    __getattr__, __all__ = lazy_exports(__name__)
