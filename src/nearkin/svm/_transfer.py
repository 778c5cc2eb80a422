"""What transfer learning needs of a support vector classifier."""

import numpy as np

from nearkin.data import Data, Table
from nearkin.svm._classifier import SVC


def fit_svc_with_offset(model: SVC, X: Data, y: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> SVC:
    """Fit `model` as if `offsets`, of shape (rows, problems), were added to its decision values.

    The offsets are no part of the fitted model, so the caller must add them to its decision values too.
    """
    return model._fit(X, y, weights, offsets)


def class_margins(model: SVC, table: Table) -> np.ndarray:
    """Return each class's decision value against the rest, in a matrix of shape (rows, classes)."""
    values, count = model._model.answer(table, model.n_jobs), len(model.classes_)
    if not model._in_pairs:
        return np.hstack([-values, values]) if count == 2 else values
    # A class's value against its closest rival is like one against the rest.
    first, second = np.triu_indices(count, 1)
    sides = (np.hstack([values[:, first == code], -values[:, second == code]]) for code in range(count))
    return np.column_stack([side.min(axis=1) for side in sides])


def fitted_gamma(model: SVC) -> float | None:
    """Return the number that `gamma` stood for in the fit, or None if the kernel does not use it."""
    return model._gamma
