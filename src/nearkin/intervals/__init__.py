"""Prediction intervals for any regressor."""

from nearkin.intervals._conformal import check_level
from nearkin.intervals._with_intervals import WithIntervals, set_intervals

__all__ = ["WithIntervals", "check_level", "set_intervals"]
