"""Support vector machines and kernel ridge regression, for any kernel."""

from nearkin.svm._classifier import SVC
from nearkin.svm._regressor import SVR
from nearkin.svm._ridge import KernelRidge

__all__ = ["SVC", "SVR", "KernelRidge"]
