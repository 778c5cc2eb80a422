"""The intercept of a fitted SVM and, for a linear kernel, its weights in the data's own units."""

from typing import cast

import numpy as np
from scipy import sparse

from nearkin.data import MISSING_CODE, NUMBER_CODE, Design, Matrix, to_dense
from nearkin.kernels import Embedded, FittedLinear, Linear
from nearkin.svm._base import KernelLearner


class PrimalAttributes(KernelLearner):
    """The attributes of an SVM that are worked out from its support vectors and their multipliers."""

    @property
    def intercept_(self) -> np.ndarray:
        """The constant of each problem. With a linear kernel it goes with `coef_`, in the data's units."""
        self._check_fitted()
        model = self._model
        intercept = model.intercept - model.coefficients @ model.fitted_kernel.centre_products(model.packed)
        if isinstance(model.kernel, Linear):
            design, weights = self._linear_terms()
            intercept -= weights @ np.where(
                design.code == NUMBER_CODE, model.scaling.offset[design.source], 0
            )
        return intercept

    def _linear_terms(self) -> tuple[Design, Matrix]:
        self._check_fitted()
        model, kernel = self._model, self._model.fitted_kernel
        if not isinstance(model.kernel, Linear) or not isinstance(kernel, FittedLinear):
            raise AttributeError("coef_, coef_names_ and margin_ are only available with a linear kernel")
        source, code, size = kernel.layout()
        factors = size / np.where(code == NUMBER_CODE, model.scaling.unit[source], 1)
        order = np.argsort(source, kind="stable")
        weights = (self._feature_weights() @ sparse.diags(factors))[:, order]
        return Design(self.schema_, self.positions_, model.typical, source[order], code[order]), weights

    def _feature_weights(self) -> Matrix:
        """The constant of `Linear(c)` is left out: the multipliers sum to zero, so its weight is zero."""
        kernel = cast(FittedLinear, self._model.fitted_kernel)
        return self._model.coefficients @ kernel.variable_features(cast(Embedded, self._model.packed))

    @property
    def coef_(self) -> Matrix:
        """For a linear kernel, each problem's weights for `coef_names_`. Sparse if the training rows were."""
        design, weights = self._linear_terms()
        weights = design.coef(weights)
        return weights if self._model.rows.is_sparse else to_dense(weights)

    @property
    def coef_names_(self) -> np.ndarray:
        """The name of each weight in `coef_`.

        They are the columns' names. If some columns hold categories, there is an entry for each category, and
        one for the missing values of each column that has any.
        """
        return self._linear_terms()[0].coef_names()

    @property
    def gap_coef_(self) -> np.ndarray:
        """For a linear kernel, what a missing value adds beyond the mean that fills it.

        The shape is (problems, columns of X).
        """
        design, weights = self._linear_terms()
        outputs = np.flatnonzero(design.code == MISSING_CODE)
        return design.by_column(to_dense(weights[:, outputs]), outputs)
