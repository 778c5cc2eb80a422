"""Support vector machines and kernel ridge regression, for any kernel."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.svm._classifier import SVC
    from nearkin.svm._learned_classifier import LearnedKernelClassifier
    from nearkin.svm._learned_regressor import LearnedKernelRegressor
    from nearkin.svm._machine import support_table
    from nearkin.svm._regressor import SVR
    from nearkin.svm._ridge import KernelRidge
    from nearkin.svm._shapley import shapley_values, typical_row
    from nearkin.svm._transfer import class_margins, fit_svc_with_offset, fitted_gamma
else:
    __getattr__, __all__ = lazy_exports(__name__)
