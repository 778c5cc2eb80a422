"""Random forests and extremely randomised trees."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.forests._classifier import ExtraTreesClassifier, RandomForestClassifier
    from nearkin.forests._regressor import ExtraTreesRegressor, RandomForestRegressor
else:
    __getattr__, __all__ = lazy_exports(__name__)
