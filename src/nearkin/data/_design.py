"""A table as a matrix of numbers, for models that add up their columns."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy import sparse

from nearkin._runtime import cached_property
from nearkin.data._inputs import object_array
from nearkin.data._schema import Schema
from nearkin.data._sparse import scatter_columns
from nearkin.data._state import Saved
from nearkin.data._statistics import column_statistics
from nearkin.data._table import Table
from nearkin.data._types import Matrix, is_sparse, to_dense

# What an output column holds, where it does not mark a category.
NUMBER_CODE, MISSING_CODE = -2, -1

_WIDEST_DENSE = 256
_MOST_DENSE_GROWTH = 8


@dataclass(frozen=True, eq=False)
class Design:
    """The design matrix of a table: mean imputation and one-hot encoding, learned on the training rows.

    Numbers stay, with the training mean for a missing value. A category becomes one 0/1 column for each value
    that a training row has, and a category that training did not see has zeros throughout. A column that had
    missing values in training also gets a 0/1 indicator for them.

    The design reads the schema's columns at `positions`. Output j comes from `positions[source[j]]`, and
    `code[j]` is `NUMBER_CODE`, `MISSING_CODE` or a category's index in the schema. In a model's saved
    state, the number of outputs is the dimension "design columns".
    """

    schema: Schema
    positions: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("inputs",), low=0, increasing=True)]
    fill: Annotated[np.ndarray, Saved(shape=("inputs",), finite=True)]
    source: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("design columns",), low=0, below="inputs")]
    code: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("design columns",))]

    @classmethod
    def learn(cls, table: Table, weights: np.ndarray | None = None) -> "Design":
        """From the table's flat columns. `weights` count as copies of the rows."""
        if weights is not None and not weights.all():
            table, weights = table.take(np.flatnonzero(weights)), weights[weights > 0]
        even = weights is None or (weights == weights[0]).all()
        stats = table.statistics if even else column_statistics(table.values, weights)
        numbers = (~table.is_category).nonzero()[0]
        incomplete = (table.statistics.count < len(table)).nonzero()[0]
        if len(numbers) == len(table.flat) and not len(incomplete):
            return cls(
                table.schema, table.flat, stats.mean.copy(), numbers, np.full(len(numbers), NUMBER_CODE)
            )
        sources, codes = [numbers], [np.full(len(numbers), NUMBER_CODE)]
        for column in np.flatnonzero(table.is_category).tolist():
            cells = _column(table, column)
            codes.append(np.flatnonzero(np.bincount(cells[~np.isnan(cells)].astype(np.int64))))
            sources.append(np.full(len(codes[-1]), column))
        source, code = (
            np.concatenate([*sources, incomplete]),
            np.concatenate([*codes, np.full(len(incomplete), MISSING_CODE)]),
        )
        order = np.argsort(source, kind="stable")
        fill = np.where(table.is_category, 0, stats.mean)
        return cls(table.schema, table.flat, fill, source[order], code[order])

    @property
    def width(self) -> int:
        return len(self.source)

    @cached_property
    def is_number(self) -> np.ndarray:
        """For each output, whether it is a number or date and not a 0/1 indicator."""
        return self.code == NUMBER_CODE

    @cached_property
    def category_columns(self) -> np.ndarray:
        """The places in `positions` of the columns of categories."""
        categories = list(self.schema.categories)
        return np.flatnonzero(np.isin(self.positions, categories)) if categories else np.empty(0, np.int64)

    def position(self, output: int) -> int:
        """The schema's column that an output comes from."""
        return int(self.positions[self.source[output]])

    @property
    def full_width(self) -> int:
        """With an output for each column that a compact schema leaves unlisted."""
        return self.width + self.schema.is_compact * (self.schema.width - len(self.positions))

    @cached_property
    def _shown(self) -> np.ndarray:
        """The outputs in a model's `coef_`. Of numbers alone it has one a column, as scikit-learn expects."""
        return np.arange(self.width) if len(self.category_columns) else np.flatnonzero(self.is_number)

    def _with_unlisted(self, values: Matrix, columns: np.ndarray) -> Matrix:
        """Rows of a number for each of these listed `columns`, with zeros for the unlisted ones between."""
        if not self.schema.is_compact:
            return values
        places = np.arange(len(columns)) + self.positions[columns] - columns
        spread = scatter_columns(values, places, len(columns) + self.full_width - self.width)
        return spread if is_sparse(values) else spread.toarray()

    def coef(self, weights: Matrix) -> Any:
        """A model's `coef_`, from dense or CSR rows of a weight for each output."""
        shown = weights if len(self._shown) == self.width else weights[:, self._shown]
        return self._with_unlisted(shown, self.source[self._shown])

    def coef_names(self) -> np.ndarray:
        names = np.array([self.name(output) for output in self._shown.tolist()], dtype=object)
        if not self.schema.is_compact:
            return names
        unlisted = np.delete(np.arange(self.schema.width), self.positions)
        places = np.searchsorted(self.positions[self.source[self._shown]], unlisted)
        return np.insert(names, places, object_array([*map(self.schema.name, unlisted.tolist())]))

    def by_column(self, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Rows of `weights` for some `outputs`, each of another column, in the columns of the schema."""
        placed = np.zeros((len(weights), self.schema.width))
        placed[:, self.positions[self.source[outputs]]] = weights
        return placed

    def name(self, output: int) -> str:
        position, code = self.position(output), self.code[output]
        name = self.schema.name(position)
        if code == NUMBER_CODE:
            return name
        return (
            f"{name} is missing"
            if code == MISSING_CODE
            else f"{name} = {self.schema.categories[position][code]}"
        )

    def apply(self, table: Table) -> Any:
        """The matrix: CSR if the table is sparse or its categories are many, else C-ordered.

        It may be the table's own array, so do not write to it.
        """
        table = table.select(self.positions, self.schema.is_compact)
        values = table.values
        if self.width == len(self.positions) and self.is_number.all():
            return self._filled(values)
        numbers = np.flatnonzero(self.is_number)
        filled = self._filled(values)[:, self.source[numbers]]
        rows, outputs = self._indicators(table)
        many = self.width > max(_WIDEST_DENSE, _MOST_DENSE_GROWTH * len(self.positions))
        if table.is_sparse or many:
            cells = sparse.coo_matrix(filled)
            places = np.concatenate([cells.row, rows]), np.concatenate([numbers[cells.col], outputs])
            data = np.concatenate([cells.data, np.ones(len(rows))])
            return sparse.csr_matrix((data, places), shape=(len(table), self.width))
        matrix = np.zeros((len(table), self.width))
        matrix[:, numbers] = to_dense(filled)
        matrix[rows, outputs] = 1
        return matrix

    def category_outputs(self, table: Table, column: int) -> np.ndarray:
        """For each row, the output that marks its value in a column of categories, or -1 if none does."""
        start, stop = np.searchsorted(self.source, [column, column + 1])
        codes = self.code[start:stop]
        # One slot for a missing value, one for each known code, and the last for all later codes.
        lookup = np.full(codes.max(initial=MISSING_CODE) + 3, -1)
        lookup[codes + 1] = np.arange(start, stop)
        cells = np.nan_to_num(_column(table, column), nan=MISSING_CODE)
        return lookup[np.clip(cells + 1, 0, len(lookup) - 1).astype(np.int64)]

    def _filled(self, values: Matrix) -> Matrix:
        missing = np.isnan(values.data if is_sparse(values) else values)
        if not missing.any():
            return values
        if not is_sparse(values):
            return np.where(missing, self.fill, values)
        values = values.copy()
        values.data[missing] = self.fill[values.indices[missing]]
        return values

    def _indicators(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The rows and outputs of the ones."""
        flags = np.flatnonzero((self.code == MISSING_CODE) & ~np.isin(self.source, self.category_columns))
        incomplete = table.values[:, self.source[flags]]
        if table.is_sparse:
            cells = incomplete.tocoo()
            row, flag = cells.row[np.isnan(cells.data)], cells.col[np.isnan(cells.data)]
        else:
            row, flag = np.nonzero(np.isnan(incomplete))
        rows, outputs = [row], [flags[flag]]
        for column in self.category_columns:
            marked = self.category_outputs(table, column)
            rows.append(np.flatnonzero(marked >= 0))
            outputs.append(marked[rows[-1]])
        return np.concatenate(rows), np.concatenate(outputs)

    def _after_load(self) -> None:
        positions, source, categorical = self.positions, self.source, self.category_columns
        if not len(positions) or positions[-1] >= self.schema.width or (np.diff(source) < 0).any():
            raise ValueError("the design does not fit the schema")
        counts = np.zeros(len(positions), np.int64)
        counts[categorical] = [len(self.schema.categories[p]) for p in positions[categorical]]
        lowest = np.where(np.isin(source, categorical), MISSING_CODE, NUMBER_CODE)
        if not ((lowest <= self.code) & (self.code < counts[source])).all():
            raise ValueError("a category of the design is not in the schema")


def _column(table: Table, column: int) -> np.ndarray:
    return table.values[:, [column]].toarray().ravel() if table.is_sparse else table.values[:, column]
