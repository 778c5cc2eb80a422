"""Support vector machines and kernel ridge regression, for any kernel."""

from nearkin.svm._classifier import SVC
from nearkin.svm._explain import by_columns, typical_row
from nearkin.svm._problems import Problems
from nearkin.svm._regressor import SVR
from nearkin.svm._ridge import KernelRidge

__all__ = ["SVC", "SVR", "KernelRidge", "Problems", "by_columns", "typical_row"]
