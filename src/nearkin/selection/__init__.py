"""Search, curves and costs, for any learner."""

from nearkin.selection._cost_sensitive import CostSensitive
from nearkin.selection._curves import learning_curve, validation_curve
from nearkin.selection._feature_selector import FeatureSelector
from nearkin.selection._search import GridSearchCV

__all__ = ["CostSensitive", "FeatureSelector", "GridSearchCV", "learning_curve", "validation_curve"]
