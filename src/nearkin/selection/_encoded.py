"""Let an estimator from another library read categories, gaps, dates and text."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from nearkin._runtime import NearkinError
from nearkin.data import (
    FOR_OTHER_LIBRARIES,
    Data,
    Design,
    Kind,
    KindOptions,
    Matrix,
    Scaling,
    Table,
    Vector,
    checked_target,
    checked_weights,
    is_sparse,
    learn_table,
    preprocess_training,
    report_left_out,
    require_flat_columns,
)
from nearkin.selection._estimators import fit_weighted
from nearkin.selection._meta import TransparentWrapper, delegate
from nearkin.selection._protocols import Estimator

_MOST_DENSE_CELLS = 250_000_000


@dataclass(eq=False, repr=False)
class Encoded(TransparentWrapper):
    """An estimator that is given a matrix of numbers without gaps. It has the estimator's attributes.

    Parameters
    ----------
    learner : estimator
        A copy is fitted.
    column_kinds : dict or None, default=None
        The kinds of the columns whose values do not show them.
    """

    learner: Estimator
    _: KW_ONLY
    column_kinds: KindOptions | None = None

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Learn the encoding, and fit the estimator."""
        table = learn_table(X, self.column_kinds)
        target, weights = checked_target(y, len(table)), checked_weights(sample_weight, len(table))
        table = preprocess_training(table, target, weights, is_classifier(self), FOR_OTHER_LIBRARIES)
        require_flat_columns(table, type(self.learner).__name__)
        report_left_out(table, table.flat)
        table = table.without_items()
        # Seconds since 1970 would swamp the user's own numbers, which stay as they are.
        ranges = Scaling.learn(table, "range")
        is_date = np.isin(
            table.flat, [place for place, kind in table.schema.kinds.items() if kind is Kind.DATE]
        )
        self._scaling = Scaling(np.where(is_date, ranges.offset, 0), np.where(is_date, ranges.unit, 1))
        self._design = Design.learn(self._scaling.apply(table), weights)
        given = None if sample_weight is None else weights
        self._adopt(fit_weighted(clone(self.learner), self._numbers(table), target, given))
        self._set_columns(table.schema, table.flat)
        return self

    def _inner_input(self, X: Data) -> Matrix:
        return self._numbers(self.encode_rows(X))

    def _numbers(self, table: Table) -> Matrix:
        matrix = self._design.apply(self._scaling.apply(table))
        if not is_sparse(matrix) or get_tags(self.learner).input_tags.sparse:
            return matrix
        if matrix.shape[0] * matrix.shape[1] > _MOST_DENSE_CELLS:
            raise NearkinError(
                f"{type(self.learner).__name__} takes no sparse rows, and the {matrix.shape[1]:,} encoded "
                "columns are too many for a dense matrix; leave out the columns with most categories"
            )
        return matrix.toarray()

    predict = delegate("predict")
    predict_proba = delegate("predict_proba")
    decision_function = delegate("decision_function")

    def score(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the estimator's own score."""
        return self._model.score(self._inner_input(X), y, sample_weight=sample_weight)

    def summary(self) -> str:
        return f"{self._model!r}\non {self._design.width:,} encoded columns; {self._columns_text()}"
