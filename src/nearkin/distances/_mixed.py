"""Distances between rows that mix numbers, categories and gaps."""

from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, row_label
from nearkin.data import Kind, Schema, SparseMatrix, Table, cannot_export
from nearkin.distances._fitted import FittedDistance
from nearkin.distances._vectors import FittedNorm, WeightedDistance, safe_unit
from nearkin.measures import (
    TILE,
    AnyPoints,
    FitOptions,
    Norm,
    PerColumn,
    Points,
    SparsePoints,
    for_the_rest,
    gap_floors,
    gower_block,
    is_wide,
    learn_columns,
    per_column,
    rest_with,
    stays_sparse,
    with_rest_appended,
)
from nearkin.symbolic import Expression, join

# Stands for a gap among values that are only compared for equality.
GAP_CODE = -1.2345678987654321e99


class Mixed(WeightedDistance):
    """A distance for rows that mix numbers, categories and missing values. It is a metric.

    It is sqrt(sum_j w_j t_j), which is `Euclidean` on complete numbers. The term t_j is (a_j - b_j)^2 for
    numbers, as the learner's `scale` left them, and 1 for different categories.

    A missing category is one more category. A missing number against the number x costs
    (x - mean)^2 + variance, which is the mean of t_j between x and the training values. Two missing values
    cost 0. If the known values of a column are nearly constant, a larger number, usually 1, takes the place
    of the variance.

    Parameters
    ----------
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Mixed()((0, 0, "red"), (2, 2, "blue"))
    3.0
    """

    is_metric = True

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedMixed(self, table, learn_columns(table, options))


class _FittedMixed(FittedNorm):
    def __init__(self, distance: Mixed, table: Table, learned: dict[str, np.ndarray]) -> None:
        super().__init__(distance, table, learned)
        self.is_sparse = stays_sparse(table)
        self._unit = safe_unit(table, learned["deviation"].max(initial=0))
        self._has_gaps = (learned["filled"] < 1) & ~table.is_category
        self._filling = np.where(table.is_category, GAP_CODE, learned["mean"])
        weights = per_column("weights", distance.weights, table)
        gap_costs = weights * (learned["deviation"] / self._unit) ** 2
        # A column that was empty in training says nothing about any training row.
        weights = np.where(self._has_gaps & (learned["filled"] == 0), 0, weights)
        self._may_have_new_gaps = ~self._has_gaps & ~table.is_category
        mismatch = np.where(table.is_category, self._unit, 1.0)
        # Gaps are filled with the mean, and each column with gaps gains a flag: whether it is a gap.
        # Sparse rows have room for a flag on every column, and compare them as numbers.
        flag_costs = gap_costs if self.is_sparse else gap_costs[self._has_gaps]
        formula = Norm(
            2.0,
            np.concatenate([weights / mismatch / mismatch, flag_costs]),
            np.concatenate([table.is_category, np.full(len(flag_costs), not self.is_sparse)]),
            takes_root=True,
            factor=self._unit,
            gap_costs=gap_costs,
            flagged=tuple(self._has_gaps.nonzero()[0]),
            rest_weight=for_the_rest(distance.weights),
        )
        self.set_formula(formula)

    def _pack(self, table: Table) -> AnyPoints:
        matrix, rest = self._matrix_of(table), rest_with(table, 0.0)
        if self.is_sparse:
            if np.isnan(matrix.data).any():
                matrix = self._filled_and_flagged(matrix)
        elif self.formula.flagged or np.isnan(matrix.min(initial=0)):
            gaps = np.isnan(matrix)
            values = np.hstack([np.where(gaps, self._filling, matrix) / self._unit, gaps[:, self._has_gaps]])
            gaps &= self._may_have_new_gaps
            new_gaps = gaps.astype(np.float64) if gaps.any() else None
            return Points(np.ascontiguousarray(values), new_gaps, None if rest is None else rest / self._unit)
        return self._points(matrix, rest, self._unit)

    def symbolic(self, cells: Expression, rows: AnyPoints) -> Expression:
        if not isinstance(rows, Points):
            raise cannot_export("nearest neighbours among wide sparse rows", "a linear model or boosting")
        assert self.formula.gap_costs is not None
        gaps, new_costs = cells.is_gap().as_number(), self.formula.gap_costs * self._may_have_new_gaps
        values = join([cells.filled(self._filling) / self._unit, gaps[self._has_gaps]])
        return self.formula.symbolic(values, rows, (gaps * new_costs).sum())

    def _filled_and_flagged(self, matrix: Any) -> SparseMatrix:
        filled, flags, gaps = matrix.copy(), matrix.copy(), np.isnan(matrix.data)
        filled.data[gaps], flags.data = self._filling[matrix.indices[gaps]], gaps * self._unit
        flags.eliminate_zeros()
        return sparse.hstack([filled, flags], format="csr")


class Hamming(WeightedDistance):
    """The weighted count of the columns that differ. It is a metric.

    A missing value is one more value. On a lone text column, it counts the places where strings of one
    length differ.

    Parameters
    ----------
    root : bool, default=False
        Whether to take the square root of the count.
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Hamming()("karolin", "kathrin")
    3.0
    """

    is_metric = True

    def __init__(self, root: bool = False, weights: PerColumn = None) -> None:
        self.root = root
        self.weights = weights

    def _columns(self, table: Table) -> np.ndarray:
        if len(table.positions) == 1 and table.schema.kind(table.positions[0]) is Kind.TEXT:
            return table.positions
        return super()._columns(table)

    def _fit(self, table: Table, options: FitOptions) -> "FittedHamming":
        return FittedHamming(self, table)


class FittedHamming(FittedNorm):
    def __init__(self, distance: Hamming, table: Table) -> None:
        super().__init__(distance, table)
        self._length = max(len(text or "") for text in table.cells(table.positions[0])) if table.items else 0
        table = self._letters(table) if table.items else table
        self.is_sparse = stays_sparse(table)
        weights = per_column("weights", distance.weights, table)
        rest_weight = for_the_rest(distance.weights)
        self.total_weight = weights.sum() + rest_weight * (table.width - len(weights))
        is_category, takes_root = np.ones(len(weights), dtype=bool), bool(distance.root)
        self.set_formula(
            Norm(1.0, weights, is_category, takes_root, rest_weight=rest_weight, is_rest_category=True)
        )

    def _letters(self, table: Table) -> Table:
        strings = table.cells(table.positions[0])
        for row, text in enumerate(strings):
            if text is None or len(text) != self._length:
                raise NearkinError(
                    f"Hamming() needs strings of one length, but {row_label(row)} has {len(text or '')} "
                    f"characters and another has {self._length}"
                )
        codes = np.array(strings.tolist(), dtype=f"U{max(self._length, 1)}").view(np.uint32)
        letters = codes.reshape(len(strings), -1).astype(np.float64)
        return Table(Schema(letters.shape[1]), np.arange(letters.shape[1]), letters)

    def _pack(self, table: Table) -> AnyPoints:
        matrix = self._matrix_of(self._letters(table) if table.items else table).copy()
        np.nan_to_num(matrix.data if self.is_sparse else matrix, copy=False, nan=GAP_CODE)
        return self._points(matrix, rest_with(table, GAP_CODE))


class Gower(WeightedDistance):
    """The mean difference over the columns that both rows have, each on a scale from 0 to 1 (Gower 1971).

    A column of numbers adds abs(a_j - b_j) over its range in the training rows, and a column of categories
    adds 1 for a mismatch. Rows with no column in common are at 1, unless both are empty. Where the known
    values of a column are nearly constant, being missing is compared as one more column. Skipping missing
    values breaks the triangle inequality, so this is not declared a metric.

    Parameters
    ----------
    weights : list or dict, optional
        The weight w_j of each column: a list with one number for each, or a dict from some columns to
        numbers. The default weight is 1.

    Examples
    --------
    >>> Gower().fit([(0, "red"), (10, "blue")])((2, "red"), (7, "blue"))
    0.75
    """

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        stats = table.statistics
        learned = {"ranges": stats.highest - stats.lowest, "is_flagged": gap_floors(table, options) > 0}
        return _FittedGower(self, table, learned if options.learned is None else options.learned)


class _FittedGower(FittedDistance[AnyPoints]):
    def __init__(self, distance: Gower, table: Table, learned: dict[str, np.ndarray]) -> None:
        super().__init__(distance, table, learned)
        weights = per_column("weights", distance.weights, table)
        self._flagged = np.flatnonzero(learned["is_flagged"])
        self._weights = np.append(weights, weights[self._flagged])
        self._ranges = np.pad(np.where(table.is_category, 0.0, learned["ranges"]), (0, len(self._flagged)))
        self._is_wide, self._rest_weight = is_wide(table), for_the_rest(distance.weights)
        self._total_weight = self._weights.sum() + self._rest_weight * (table.width - len(table.flat))

    def _pack(self, table: Table) -> AnyPoints:
        values = sparse.csr_matrix(table.values) if self._is_wide else table.dense()
        if len(self._flagged):
            flags: Any = values[:, self._flagged]
            if self._is_wide:
                flags.data = np.isnan(flags.data) * 1.0
                values = sparse.hstack([values, flags], format="csr")
            else:
                values = np.ascontiguousarray(np.hstack([values, np.isnan(flags)]))
        return SparsePoints(with_rest_appended(values, table.rest)) if self._is_wide else Points(values)

    def block(self, rows: AnyPoints, columns: AnyPoints) -> np.ndarray:
        if isinstance(rows, Points) and isinstance(columns, Points):
            return _gower_block(rows, columns, self._weights, self._ranges)
        assert isinstance(rows, SparsePoints)
        assert isinstance(columns, SparsePoints)
        block = np.empty((len(rows), len(columns)))
        for place, used, *sides in rows.dense_tiles(columns):
            is_listed = used < len(self._weights)
            weights = np.where(is_listed, self._weights.take(used, mode="clip"), self._rest_weight)
            ranges = np.where(is_listed, self._ranges.take(used, mode="clip"), 0)
            # One column of zeros stands for all that the tile does not use.
            first, second = (Points(np.pad(side, ((0, 0), (0, 1)))) for side in sides)
            unused = max(self._total_weight - weights.sum(), 0)
            block[place] = _gower_block(first, second, np.append(weights, unused), np.append(ranges, 0))
        return block


def _gower_block(rows: Points, columns: Points, weights: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    def empty_rows(points: Points) -> np.ndarray:
        return np.flatnonzero((np.isnan(points.values) | (weights == 0)).all(axis=1))

    block = np.empty((len(rows), len(columns)))
    gower_block(rows.values, columns.transposed, weights, ranges, np.empty(TILE), block)
    if len(empty := empty_rows(rows)):
        block[np.ix_(empty, empty_rows(columns))] = 0
    return block
