"""Rows with their targets, encoded once for all folds."""

import inspect
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from nearkin._runtime import NearkinError
from nearkin.data import (
    Input,
    Learner,
    Table,
    as_target,
    checked_target,
    checked_weights,
    encode_classes,
    learn_table,
    numeric_target,
)
from nearkin.measures import with_shared_values
from nearkin.selection._exact import is_exact
from nearkin.selection._pipelines import weight_parameter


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
    if hasattr(X, "iloc"):  # whose column names may repeat, which narwhals refuses
        return X.take(rows)
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return frame[rows].to_native() if isinstance(frame, nw.DataFrame | nw.Series) else np.asanyarray(X)[rows]


def joined_rows(parts: Sequence[Any]) -> Any:
    """The rows of all parts, in the form of the first."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if sparse.issparse(first):
        return sparse.vstack([first, *map(sparse.csr_matrix, parts[1:])], "csr")
    frame = nw.from_native(first, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        frames = (nw.from_native(part, eager_only=True) for part in parts)
        names = frame.columns
        return nw.concat(
            [each if each.columns == names else each.select(names) for each in frames]
        ).to_native()
    return [row for part in parts for row in part] if isinstance(first, list) else np.concatenate(parts)


def is_per_row(value: Any, count: int) -> bool:
    """Whether an argument of `fit` or of a scorer has an entry for each row, and so is split with them."""
    if isinstance(value, str | bytes | Mapping | set | frozenset | type):
        return False
    if hasattr(value, "shape"):
        return tuple(value.shape[:1]) == (count,)
    if hasattr(value, "__len__"):
        return len(value) == count
    return hasattr(value, "__array__") and np.asarray(value).shape[:1] == (count,)


def single_target(y: Any, count: int) -> Any:
    """One target a row, checked, and in the user's own form unless that was a table of one column."""
    checked = checked_target(y, count)
    return y if as_target(y).ndim == 1 else checked


def takes_tables(estimator: Any) -> bool:
    """Whether an encoded table may be passed in place of the user's X."""
    return (
        isinstance(estimator, Learner)
        and estimator.takes_tables
        and is_exact(estimator)
        and not is_pairwise(estimator)
    )


def is_pairwise(estimator: Any) -> bool:
    """Whether X holds distances or kernel values, with a column for each training row."""
    return bool(get_tags(estimator).input_tags.pairwise)


def call_with_target(function: Any, before: Sequence[Any], y: Any, params: Mapping[str, Any]) -> Any:
    """Without targets, y is passed only to a function that cannot do without the argument."""
    if y is None:
        try:
            inspect.signature(function).bind(*before, **params)
        except TypeError:
            pass
        else:
            return function(*before, **params)
    return function(*before, y, **params)


def fit_weighted(estimator: Any, X: Any, y: Any, weights: np.ndarray | None, **params: Any) -> Any:
    if weights is not None:
        params[weight_parameter(estimator)] = weights
    call_with_target(estimator.fit, [X], y, params)
    return estimator


class Examples:
    """Folds name these rows by number.

    `truth` is what metrics compare with: each row's place in `classes`, or its value. It is None where there
    is not exactly one target a row. Only column kinds and category lists come from all rows.
    With `any_target`, a y that nearkin's learners would refuse is left for the estimator to judge.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, weights: Any = None, any_target: bool = False) -> None:
        self.X, self.given_y, self.count = X, y, row_count(X)
        try:
            self.y, self.classes, self.truth = _read_target(estimator, y, self.count)
        except ValueError:
            if not any_target or not (y is None or is_per_row(y, self.count)):
                raise
            self.y = self.classes = self.truth = None
        self.weights = None if weights is None else checked_weights(weights, self.count)
        self._tables: dict[str, Table] = {}
        self._shares_values = False

    def table(self, estimator: Any) -> Table:
        kinds = getattr(estimator, "kinds", None)
        if repr(kinds) not in self._tables:
            table = learn_table(self.X, kinds)
            self._tables[repr(kinds)] = with_shared_values(table) if self._shares_values else table
        return self._tables[repr(kinds)]

    @cached_property
    def sharing_values(self) -> Self:
        """The same rows for much work: each pair of items is compared once. Keep no model of them."""
        shared = copy(self)
        shared._tables = {kinds: with_shared_values(table) for kinds, table in self._tables.items()}
        shared._shares_values = True
        return shared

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
        matrix: Any = self.X.dense() if isinstance(self.X, Table) else self.X
        matrix = matrix.tocsr() if sparse.issparse(matrix) else np.asarray(matrix)
        if matrix.shape != (self.count, self.count):
            raise NearkinError(f"a precomputed training matrix must be square, not of shape {matrix.shape}")
        return matrix[np.ix_(rows, train)]

    def targets(self, rows: np.ndarray) -> Any:
        return None if self.y is None else self.y[rows]

    def given_targets(self, rows: np.ndarray) -> Any:
        """In the user's own form, such as a series with its index."""
        return None if self.given_y is None else take_rows(self.given_y, rows)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def metadata_of(self, metadata: Mapping[str, Any], rows: np.ndarray) -> dict[str, Any]:
        return {
            name: take_rows(value, rows) if is_per_row(value, self.count) else value
            for name, value in metadata.items()
        }


def _read_target(estimator: Any, y: Any, count: int) -> tuple[Any, Any, Any]:
    """The targets as an array, the classes, and the truth."""
    tags = get_tags(estimator)
    if y is None and not tags.target_tags.required:
        return None, None, None
    target = checked_target(y, count, several=True)
    if target.ndim == 1 and is_classifier(estimator):
        return target, *encode_classes(target)
    is_numeric = target.ndim == 1 and tags.estimator_type == "regressor"
    return target, None, numeric_target(target) if is_numeric else None
