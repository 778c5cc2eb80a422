"""Linear and logistic models that converge on raw data."""

from nearkin.linear._elastic_net import ElasticNet, Lasso, lasso_path
from nearkin.linear._inspection import penalty_parameter, standardised_coefficients
from nearkin.linear._logistic import LogisticRegression
from nearkin.linear._offsets import fit_with_offset, sweep_with_offsets
from nearkin.linear._regression import LinearRegression, Ridge

__all__ = [
    "ElasticNet",
    "Lasso",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "fit_with_offset",
    "lasso_path",
    "penalty_parameter",
    "standardised_coefficients",
    "sweep_with_offsets",
]
