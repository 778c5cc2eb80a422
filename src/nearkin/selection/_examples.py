"""Rows with their targets, encoded once for all folds."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from nearkin._runtime.errors import NearkinError
from nearkin.data._encoding import learn_table
from nearkin.data._inputs import Input
from nearkin.data._learner import Learner
from nearkin.data._table import Table
from nearkin.data._targets import as_target, checked_target, checked_weights, encode_classes, numeric_target
from nearkin.distances._shared import SharedValues


def row_count(X: Any) -> int:
    if X is None or isinstance(X, str):
        raise NearkinError(f"X must be a table or a list with one item a row, not {type(X).__name__}")
    return int(X.shape[0]) if hasattr(X, "shape") else len(X if hasattr(X, "__len__") else np.asarray(X))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Some rows of X, in X's own form."""
    if isinstance(X, Table | Input):
        return X.take(rows)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return frame[rows].to_native() if isinstance(frame, nw.DataFrame | nw.Series) else np.asanyarray(X)[rows]


def takes_tables(estimator: Any) -> bool:
    return isinstance(estimator, Learner) and estimator._takes_tables and not is_pairwise(estimator)


def is_pairwise(estimator: Any) -> bool:
    """Whether X holds distances or kernel values, with a column for each training row."""
    return bool(get_tags(estimator).input_tags.pairwise)


def fit_weighted(estimator: Any, X: Any, y: Any, weights: np.ndarray | None, **params: Any) -> Any:
    if weights is not None:
        params[
            f"{estimator.steps[-1][0]}__sample_weight" if isinstance(estimator, Pipeline) else "sample_weight"
        ] = weights
    return estimator.fit(X, y, **params)


class Examples:
    """Folds name these rows by number.

    `truth` is what metrics compare with: each row's place in `classes`, or its value. It is None where there
    is not exactly one target a row. Only column kinds and category lists come from all rows.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, weights: Any = None) -> None:
        self.X, self.count = X, row_count(X)
        self.y: Any = None if y is None and not get_tags(estimator).target_tags.required else as_target(y)
        if self.y is not None:
            self.y = checked_target(self.y, self.count, several=True)
        self.weights = None if weights is None else checked_weights(weights, self.count)
        self.classes: Any = None
        self.truth: Any = None
        if self.y is not None and self.y.ndim == 1 and is_classifier(estimator):
            self.classes, self.truth = encode_classes(self.y)
        elif self.y is not None and self.y.ndim == 1 and get_tags(estimator).estimator_type == "regressor":
            self.truth = numeric_target(self.y)
        self._tables: dict[str, Table] = {}
        self._shared: dict[str, SharedValues] = {}

    def table(self, estimator: Any) -> Table:
        kinds = getattr(estimator, "kinds", None)
        if repr(kinds) not in self._tables:
            self._tables[repr(kinds)] = learn_table(self.X, kinds)
        return self._tables[repr(kinds)]

    def sharing_values(self, estimator: Any) -> AbstractContextManager[None]:
        """For much work on these rows: inside, each pair of items is compared once. Keep no model from it."""
        if not takes_tables(estimator):
            return nullcontext()
        kinds = repr(getattr(estimator, "kinds", None))
        return self._shared.setdefault(kinds, SharedValues(self.table(estimator))).used()

    def features(self, estimator: Any, rows: np.ndarray, train: np.ndarray) -> Any:
        """What `estimator` reads of `rows`, when it is fitted on `train`."""
        return (
            self.table(estimator).take(rows)
            if takes_tables(estimator)
            else self.as_given(estimator, rows, train)
        )

    def as_given(self, estimator: Any, rows: np.ndarray, train: np.ndarray) -> Any:
        if not is_pairwise(estimator):
            return take_rows(self.X, rows)
        matrix = self.X.dense() if isinstance(self.X, Table) else np.asarray(self.X)
        if matrix.shape != (self.count, self.count):
            raise NearkinError(f"a precomputed training matrix must be square, not of shape {matrix.shape}")
        return matrix[np.ix_(rows, train)]

    def targets(self, rows: np.ndarray) -> Any:
        return None if self.y is None else self.y[rows]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]
