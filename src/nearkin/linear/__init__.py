"""Linear and logistic models that converge on raw data."""

from nearkin.linear._elastic_net import ElasticNet, Lasso, lasso_path
from nearkin.linear._logistic import LogisticRegression
from nearkin.linear._regression import LinearRegression, Ridge

__all__ = ["ElasticNet", "Lasso", "LinearRegression", "LogisticRegression", "Ridge", "lasso_path"]
