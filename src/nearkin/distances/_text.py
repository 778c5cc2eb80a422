"""The distance between names, addresses and titles."""

from typing import Self

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data import RowIndex, SparseMatrix, Table
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance
from nearkin.distances._grams import GramWeights, gram_counts
from nearkin.measures import FitOptions, StringMeasure


class Text(StringMeasure, Distance):
    """How unlike two names, addresses or titles are, from 0 to 1.

    It ignores letter case, accents, punctuation and the order of words, and a typing error costs little. It
    is one minus the cosine of the texts' TF-IDF vectors, whose terms are the runs of two and three letters
    in each word. So words that are rare in the training rows count for more, and so do words with digits.
    It is not a metric. A missing value is the empty text.

    Examples
    --------
    >>> Text()("Smith, José", "JOSE SMITH")
    0.0
    >>> Text()("Acme Corporation", "Acme Corporatoin") < Text()("Acme Corporation", "Apex Holdings")
    True
    """

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedText(self, table, options.learned or vars(GramWeights.of(_counts(table))))


def _counts(table: Table) -> SparseMatrix:
    return gram_counts(["" if cell is None else str(cell) for cell in table.cells(int(table.positions[0]))])


class _Vectors:
    def __init__(self, matrix: SparseMatrix) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: RowIndex) -> Self:
        return type(self)(self.matrix[rows])

    @cached_property
    def transposed(self) -> SparseMatrix:
        return self.matrix.T.tocsr()


class _FittedText(FittedDistance[_Vectors]):
    def __init__(self, distance: Text, table: Table, learned: dict[str, np.ndarray]) -> None:
        super().__init__(distance, table, learned)
        self._weights = GramWeights(**learned)
        if self._weights.weights.shape != (len(self._weights.grams) + 1,) or self._weights.weights.min() < 1:
            raise ValueError("the weights do not fit the terms")

    def _pack(self, table: Table) -> _Vectors:
        return _Vectors(self._weights.vectors(_counts(table)))

    def block(self, rows: _Vectors, columns: _Vectors) -> np.ndarray:
        block = 1 - (rows.matrix @ columns.transposed).toarray()
        block[block < 1e-12] = 0  # equal texts, but for rounding
        return block
