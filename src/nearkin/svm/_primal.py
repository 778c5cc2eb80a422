"""The intercept of a fitted SVM and, for a linear kernel, its weights in the data's own units."""

from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearkin.data import (
    GAP,
    VALUE,
    Design,
)
from nearkin.kernels import Embedded, FittedLinear, Linear
from nearkin.svm._base import KernelLearner


class PrimalAttributes(KernelLearner):
    """The attributes of an SVM that are worked out from its support vectors and their multipliers."""

    @property
    def intercept_(self) -> np.ndarray:
        """One for each problem. With a linear kernel it goes with `coef_`, in the data's own units."""
        check_is_fitted(self)
        model = self._model
        intercept = model.intercept - model.coefficients @ model.fitted_kernel.centre_products(model.packed)
        if isinstance(model.kernel, Linear):
            design, weights = self._linear_terms()
            intercept -= weights @ np.where(design.code == VALUE, model.scaling.offset[design.source], 0)
        return intercept

    def _linear_terms(self) -> tuple[Design, Any]:
        check_is_fitted(self)
        model, kernel = self._model, self._model.fitted_kernel
        if not isinstance(model.kernel, Linear) or not isinstance(kernel, FittedLinear):
            raise AttributeError("coef_, coef_names_ and margin_ are only available with a linear kernel")
        source, code, size = kernel.layout()
        factors = size / np.where(code == VALUE, model.scaling.unit[source], 1)
        order = np.argsort(source, kind="stable")
        weights = (self._feature_weights() @ sparse.diags(factors))[:, order]
        return Design(self.schema_, self.positions_, self._typical, source[order], code[order]), weights

    def _feature_weights(self) -> Any:
        """The constant of `Linear(c)` is left out: the multipliers sum to zero, so its weight is zero."""
        kernel = cast(FittedLinear, self._model.fitted_kernel)
        return self._model.coefficients @ kernel.variable_features(cast(Embedded, self._model.packed))

    @property
    def coef_(self) -> Any:
        """For a linear kernel, each problem's weights for `coef_names_`. Sparse if the training rows were."""
        design, weights = self._linear_terms()
        weights = design.coef(weights)
        return weights.toarray() if sparse.issparse(weights) and not self._model.rows.is_sparse else weights

    @property
    def coef_names_(self) -> np.ndarray:
        """The columns. If some hold categories, an entry for each, and for the gaps of columns with any."""
        return self._linear_terms()[0].coef_names()

    @property
    def gap_coef_(self) -> np.ndarray:
        """For a linear kernel, (problems, columns of X): what a gap adds beyond the mean that fills it."""
        design, weights = self._linear_terms()
        outputs = np.flatnonzero(design.code == GAP)
        marks = weights[:, outputs]
        return design.by_column(marks.toarray() if sparse.issparse(marks) else marks, outputs)
