"""Decision trees that a person can read."""

from nearkin.trees._classifier import DecisionTreeClassifier
from nearkin.trees._regressor import DecisionTreeRegressor

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
