"""Rows with their targets, encoded once for all folds."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from nearkin._runtime import NearkinError, cached_property
from nearkin.data import (
    Data,
    Params,
    Table,
    Vector,
    as_target,
    checked_target,
    checked_weights,
    encode_classes,
    is_sparse,
    learn_table,
    numeric_target,
)
from nearkin.measures import with_shared_values
from nearkin.selection._estimate import HeldOut
from nearkin.selection._estimators import fit_weighted, is_pairwise
from nearkin.selection._exact import takes_tables
from nearkin.selection._protocols import Estimator, EstimatorT, Folds, Split
from nearkin.selection._rows import is_per_row, row_count, take_rows
from nearkin.selection._splits import Splitting, fold_blocks, tested_rows


def single_target(y: Vector, count: int) -> Vector:
    """One target a row, checked, and in the user's own form unless that was a table of one column."""
    checked = checked_target(y, count)
    return y if as_target(y).ndim == 1 else checked


class Samples:
    """The rows that cross-validation splits. Only column kinds and category lists are learned from all.

    With `any_target`, a y that nearkin's learners would refuse is left for the estimator to judge.
    `groups` and `times`, as whole numbers, go with the encoded rows.

    Attributes
    ----------
    X, given_y
        The rows and targets as the user gave them.
    y : ndarray or None
        The checked targets.
    classes : ndarray or None
        The sorted classes, for a classifier with one target.
    truth : ndarray
        What metrics compare with: each row's index in `classes`, or its value. It is empty unless the
        estimator is a classifier or a regressor with one target, which `has_truth` tells.
    """

    def __init__(
        self,
        estimator: Estimator,
        X: Data,
        y: Vector | None,
        weights: Vector | None = None,
        any_target: bool = False,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> None:
        self.X, self.given_y, self.count = X, y, row_count(X)
        try:
            self.y, self.classes, truth = _read_target(estimator, y, self.count)
        except ValueError:
            if not any_target or not (y is None or is_per_row(y, self.count)):
                raise
            self.y = self.classes = truth = None
        self.has_truth, self.truth = truth is not None, np.empty(0) if truth is None else truth
        self.weights = None if weights is None else checked_weights(weights, self.count)
        self._tables: dict[str, Table] = {}
        self._shares_values, self._groups, self._times = False, groups, times

    @property
    def strata(self) -> np.ndarray | None:
        """Each row's class, to stratify splits by; None for regression."""
        return None if self.classes is None else self.truth

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def require_truth(self, estimator: Estimator) -> None:
        if not self.has_truth:
            raise NearkinError(f"{type(estimator).__name__} is neither a classifier nor a regressor")

    def table(self, estimator: Estimator) -> Table:
        kinds = getattr(estimator, "kinds", None)
        if (key := repr(kinds)) not in self._tables:
            table = learn_table(self.X, kinds)
            if self._groups is not None or self._times is not None:
                table = replace(table, groups=self._groups, times=self._times)
            self._tables[key] = _sharing(table) if self._shares_values else table
        return self._tables[key]

    @cached_property
    def sharing_values(self) -> Self:
        """The same rows for much work: each pair of items is compared once. Keep no model of them."""
        shared = copy(self)
        shared._tables = {kinds: _sharing(table) for kinds, table in self._tables.items()}
        shared._shares_values = True
        return shared

    def features(self, estimator: Estimator, rows: np.ndarray, train: np.ndarray) -> Data:
        """What `estimator` reads of `rows`, when it is fitted on `train`."""
        if takes_tables(estimator):
            return self.table(estimator).take(rows)
        return self.as_given(estimator, rows, train)

    def as_given(self, estimator: Estimator, rows: np.ndarray, train: np.ndarray) -> Data:
        """The same in the user's own form."""
        if not is_pairwise(estimator):
            return take_rows(self.X, rows)
        X = self.X.dense() if isinstance(self.X, Table) else self.X
        matrix = X.tocsr() if is_sparse(X) else np.asarray(X)
        if matrix.shape != (self.count, self.count):
            raise NearkinError(f"a precomputed training matrix must be square, not of shape {matrix.shape}")
        return matrix[np.ix_(rows, train)]

    def training_rows(self, estimator: Estimator, rows: np.ndarray) -> tuple[Data, Vector | None]:
        """The X and y to fit `estimator` on."""
        if takes_tables(estimator) and self.y is not None:
            return self.table(estimator).take(rows), self.y[rows]
        return self.as_given(estimator, rows, rows), self.given_targets(rows)

    def fit(self, estimator: EstimatorT, rows: np.ndarray, fit_params: Params) -> EstimatorT:
        X, y = self.training_rows(estimator, rows)
        return fit_weighted(estimator, X, y, self.weights_of(rows), **self.metadata_of(fit_params, rows))

    def targets(self, rows: np.ndarray) -> np.ndarray:
        assert self.y is not None
        return self.y[rows]

    def given_targets(self, rows: np.ndarray) -> Vector | None:
        """In the user's own form, such as a series with its index."""
        return None if self.given_y is None else take_rows(self.given_y, rows)

    def classes_in(self, rows: np.ndarray) -> np.ndarray:
        """The indices of the classes that these rows have; none for regression."""
        return np.arange(0) if self.classes is None else np.bincount(self.truth[rows]).nonzero()[0]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def held_out(self, splits: list[Split], blocks: np.ndarray | None = None) -> HeldOut:
        """The test rows of all splits. By default each fold is a block."""
        rows = tested_rows(splits)
        return HeldOut(
            self.truth[rows], self.weights_of(rows), fold_blocks(splits) if blocks is None else blocks
        )

    def splitting(self, cv: Folds, random_state: int | None, groups: Vector | None) -> Splitting:
        """The stratified folds that a wrapper's `cv` and `random_state` ask for."""
        seed = int(random_state) if isinstance(random_state, Integral) else 0
        return Splitting(cv, None, seed, self.strata, None if groups is None else np.asarray(groups))

    def metadata_of(self, metadata: Mapping[str, object], rows: np.ndarray) -> Params:
        return {
            name: take_rows(value, rows) if is_per_row(value, self.count) else value
            for name, value in metadata.items()
        }


def _sharing(table: Table) -> Table:
    return replace(with_shared_values(table), text_fits={}) if table.items else table


def _read_target(estimator: Estimator, y: Vector | None, count: int) -> tuple[np.ndarray | None, ...]:
    """The targets as an array, the classes, and the truth."""
    tags = get_tags(estimator)
    if y is None and not tags.target_tags.required:
        return None, None, None
    target = checked_target(y, count, several=True)
    if target.ndim == 1 and is_classifier(estimator):
        return target, *encode_classes(target)
    is_numeric = target.ndim == 1 and tags.estimator_type == "regressor"
    return target, None, numeric_target(target) if is_numeric else None
