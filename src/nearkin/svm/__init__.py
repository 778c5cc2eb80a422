"""Support vector machines and kernel ridge regression, for any kernel."""

from nearkin.svm._classifier import SVC
from nearkin.svm._machine import support_table
from nearkin.svm._regressor import SVR
from nearkin.svm._ridge import KernelRidge
from nearkin.svm._shapley import shapley_values, typical_row
from nearkin.svm._transfer import class_margins, fit_svc_with_offset, fitted_gamma

__all__ = [
    "SVC",
    "SVR",
    "KernelRidge",
    "class_margins",
    "fit_svc_with_offset",
    "fitted_gamma",
    "shapley_values",
    "support_table",
    "typical_row",
]
