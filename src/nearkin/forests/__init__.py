"""Random forests and extremely randomised trees."""

from nearkin.forests._classifier import ExtraTreesClassifier, RandomForestClassifier
from nearkin.forests._regressor import ExtraTreesRegressor, RandomForestRegressor
