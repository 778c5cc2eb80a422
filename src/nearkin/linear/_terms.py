"""The terms that a linear model adds up, and their names in the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self, TypeVar

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, cached_property, counted, listing
from nearkin.data import (
    MISSING_CODE,
    ColumnStatistics,
    Design,
    Matrix,
    Saved,
    SparseMatrix,
    Table,
    column_statistics,
    is_sparse,
    to_dense,
)
from nearkin.linear._basis import Basis, FunctionBasis, PolynomialBasis, polynomial_width, refuse_undefined

_MAX_BASIS_CELLS = 500_000_000
_MAX_LISTED = 8
_M = TypeVar("_M", np.ndarray, SparseMatrix)


@dataclass(frozen=True, eq=False)
class Terms:
    """The design's columns; or, with a basis, its terms and then the design's 0/1 indicators.

    `mean` and `deviation` describe each term on the training rows.
    """

    design: Annotated[Design, Saved()]
    basis: Annotated[PolynomialBasis | FunctionBasis | None, Saved(inline=True)]
    mean: Annotated[np.ndarray, Saved(shape=(None,))]
    deviation: Annotated[np.ndarray, Saved(shape=(None,))]

    @cached_property
    def outputs(self) -> np.ndarray:
        """For each term, the design's output, or -1 for a term of the basis."""
        if self.basis is None:
            return np.arange(self.design.width)
        return np.concatenate([np.full(self.basis.width, -1), np.flatnonzero(~self.design.is_number)])

    @property
    def width(self) -> int:
        return len(self.outputs)

    @property
    def full_width(self) -> int:
        """With the columns that a compact schema leaves unlisted."""
        return self.width if self.basis else self.design.full_width

    def public(self, slopes: _M) -> _M:
        """(terms, models) slopes, dense or sparse, with a row for each of `public_names`."""
        return slopes if self.basis else self.design.coef(slopes.T).T

    def of_missing(self, slopes: np.ndarray) -> np.ndarray:
        """(columns, models): the slope of each column's indicator of missing values, or 0."""
        terms = np.flatnonzero(np.append(self.design.code == MISSING_CODE, False)[self.outputs])
        return self.design.by_column(slopes[terms].T, self.outputs[terms]).T

    @cached_property
    def category_terms(self) -> dict[int, np.ndarray]:
        """The terms of each of the design's columns of categories."""
        source = np.concatenate([self.design.source, [-1]])[self.outputs]
        return {column: np.flatnonzero(source == column) for column in self.design.category_columns}

    @property
    def number_names(self) -> list[str]:
        return [self.design.name(output) for output in np.flatnonzero(self.design.is_number).tolist()]

    def names(self, variables: list[str] | None = None) -> list[str]:
        made = self.basis.names(variables or self.number_names) if self.basis else []
        return made + [self.design.name(output) for output in self.outputs[len(made) :].tolist()]

    def listing(self, terms: np.ndarray) -> str:
        """For a message: only the first few are named."""
        made = self.basis.names(self.number_names) if self.basis else []
        first = [made[t] if t < len(made) else self.design.name(self.outputs[t]) for t in terms[:_MAX_LISTED]]
        return listing(first + [""] * (len(terms) - len(first)), _MAX_LISTED)

    def owner(self, term: int) -> str:
        """The user's column, or columns, behind a term."""
        if self.basis is None or term >= self.basis.width:
            return self.design.schema.name(self.design.position(self.outputs[term]))
        return self._basis_owners[term]

    @cached_property
    def _basis_owners(self) -> list[str]:
        assert self.basis is not None
        columns = self.number_names
        return [
            " * ".join(columns[variable] for variable in dict.fromkeys(factors)) or name
            for factors, name in zip(self.basis.factors, self.basis.names(columns))
        ]

    def references(self, intercept: bool) -> list[int]:
        """Each column's first category, which the intercept or an earlier column makes redundant."""
        return [terms[0] for terms in self.category_terms.values()][0 if intercept else 1 :]

    def matrix(self, table: Table, rows: np.ndarray | None = None) -> Matrix:
        """`rows` are the numbers by which the user knows the table's rows."""
        columns = self.design.apply(table)
        if self.basis is None:
            return columns
        made = self.basis.expand(_numbers(self.design, columns))
        refuse_undefined(made, self.names, np.arange(len(table)) if rows is None else rows)
        indicators = columns[:, np.flatnonzero(~self.design.is_number)]
        if not indicators.shape[1]:
            return np.ascontiguousarray(made)
        if is_sparse(indicators):
            return sparse.hstack([sparse.csr_matrix(made), indicators], "csr")
        return np.ascontiguousarray(np.hstack([made, indicators]))

    def unseen(self, table: Table) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each column with values that training did not see: those rows, and the column's terms."""
        found = (
            (np.flatnonzero(self.design.category_outputs(table, column) < 0), terms)
            for column, terms in self.category_terms.items()
        )
        return [(rows, terms) for rows, terms in found if len(rows)]

    def scores(self, table: Table, coefficients: np.ndarray) -> np.ndarray:
        """(rows, models), from one column of coefficients for each model, the intercept first.

        An unseen category counts as the training rows' mix of categories.
        """
        if table.is_compact or self.design.schema.is_compact:
            table = table.select(self.design.positions, self.design.schema.is_compact)
        slopes, scores = coefficients[1:], np.empty((len(table), coefficients.shape[1]))
        chunk_size = max(len(table), 1) if self.basis is None else 1 + 20_000_000 // (1 + self.width)
        for start in range(0, len(table), chunk_size):
            rows = slice(start, start + chunk_size)
            part = table if chunk_size >= len(table) else table.take(rows)
            scores[rows] = self.matrix(part, np.arange(start, start + len(part))) @ slopes
        for unseen, terms in self.unseen(table):
            scores[unseen] += self.mean[terms] @ slopes[terms]
        scores += coefficients[0]
        return scores

    def in_user_units(self, coefficients: np.ndarray) -> np.ndarray:
        """With a polynomial's shifted variables multiplied out. The intercept comes first."""
        if not isinstance(self.basis, PolynomialBasis):
            return coefficients
        made = self.basis.width + 1
        return np.concatenate([self.basis.multiplied_out @ coefficients[:made], coefficients[made:]])

    def loaded(self, functions: Basis | None) -> Self:
        """Check the terms from a model file, and give a basis of functions those of the model's `basis`."""
        basis, numbers = self.basis, int(self.design.is_number.sum())
        if isinstance(basis, PolynomialBasis) and len(basis.origin) != numbers:
            raise ValueError("the polynomial does not fit the columns")
        if isinstance(basis, FunctionBasis):
            given = tuple(functions) if isinstance(functions, list | tuple) else ()
            if not (numbers and 0 < len(given) == len(basis.widths) and max(basis.widths) <= len(self.mean)):
                raise ValueError("the terms do not fit the basis")
            basis = FunctionBasis(given, basis.widths, numbers)
        if basis and self.design.schema.is_compact:
            raise ValueError("a basis needs all columns")
        terms = replace(self, basis=basis)
        if not len(self.mean) == len(self.deviation) == terms.width:
            raise ValueError("the terms do not fit the design")
        return terms


class TermOptions(NamedTuple):
    basis: Basis | None
    scale: str | None
    intercept: bool
    penalised: bool


def learn_terms(table: Table, weights: np.ndarray, options: TermOptions) -> tuple[Terms, Matrix, np.ndarray]:
    """The terms, their values in the rows that have weight, and the unit in which each is penalised."""
    rows = weights.nonzero()[0]
    if len(rows) < len(table):
        table, weights = table.take(rows), weights[rows]
    basis = None if options.basis == 1 else options.basis
    if basis is not None:
        _check_size(basis, len(table), table.width - int(table.is_category.sum()))
        table = table.in_full()  # a function may make something of a zero
    design = Design.learn(table, weights)
    terms = Terms(design, None, np.empty(0), np.empty(0))
    if basis is not None and design.is_number.any():
        numbers = _numbers(design, design.apply(table))
        terms = replace(terms, basis=_learn_basis(basis, numbers, weights, options))
    matrix = terms.matrix(table, rows)
    known = matrix is table.values and (weights == weights[0]).all()
    stats = table.statistics if known else column_statistics(matrix, weights)
    scaled = np.concatenate([design.is_number, [isinstance(terms.basis, FunctionBasis)]])[terms.outputs]
    unit = np.where(scaled, _offset_and_unit(stats, options.scale)[1], 1)
    return Terms(design, terms.basis, stats.mean, stats.deviation), matrix, unit


def _check_size(basis: Basis, rows: int, numbers: int) -> None:
    width = numbers * len(basis) if isinstance(basis, Sequence) else polynomial_width(int(basis), numbers)
    if rows * width > _MAX_BASIS_CELLS:
        raise NearkinError(
            f"the basis makes {counted(width, 'term')} for each of {counted(rows, 'row')}, which is "
            f"more than {_MAX_BASIS_CELLS:,} values; choose a smaller basis"
        )


def _learn_basis(
    basis: Basis, numbers: np.ndarray, weights: np.ndarray, options: TermOptions
) -> PolynomialBasis | FunctionBasis:
    if isinstance(basis, Sequence):
        return FunctionBasis.learn(basis, numbers)
    stats = column_statistics(numbers, weights)
    if options.penalised:
        origin, step = _offset_and_unit(stats, options.scale)
    else:
        # Any origin gives the same fit, and powers about the middle are far less alike than plain ones.
        step = _offset_and_unit(stats, "range")[1] / 2
        grain = 10 ** np.floor(np.log10(step) - 1)
        origin, step = np.round(np.array([stats.lowest + step, step]) / grain) * grain
    return PolynomialBasis(int(basis), origin if options.intercept else np.zeros_like(origin), step)


def _offset_and_unit(stats: ColumnStatistics, scale: str | None) -> tuple[np.ndarray, np.ndarray]:
    if scale is None:
        return np.zeros(len(stats.mean)), np.ones(len(stats.mean))
    offset = stats.lowest if scale == "range" else stats.mean
    unit = stats.highest - stats.lowest if scale == "range" else stats.deviation
    return offset, np.where(unit > 0, unit, 1)


def _numbers(design: Design, columns: Matrix) -> np.ndarray:
    return np.ascontiguousarray(to_dense(columns[:, np.flatnonzero(design.is_number)]))
