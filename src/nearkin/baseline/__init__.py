"""Learners that ignore the columns: the score that any other has to beat."""

from nearkin.baseline._estimators import BaselineClassifier, BaselineRegressor

__all__ = ["BaselineClassifier", "BaselineRegressor"]
