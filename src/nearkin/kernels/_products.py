"""Kernels that are a function of the inner product of two rows."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.data import VALUE, Table, check_finite
from nearkin.distances import Packed, learn_columns, stays_sparse
from nearkin.kernels._arrays import side_by_side, whole_power
from nearkin.kernels._embedding import GAP, Embedded, Embedding
from nearkin.kernels._kernel import Kernel


class ProductKernel(Kernel):
    c: float
    _column_params = ()

    def _learn(self, table: Table) -> Any:
        return learn_columns(table)

    def _prepare(self, table: Table) -> None:
        check_finite("c", self.c)
        self._embedding = Embedding(table, self._learned, np.ones(len(table.flat)), self._is_sparse(table))

    def _is_sparse(self, table: Table) -> bool:
        return stays_sparse(table)

    def _pack_columns(self, table: Table) -> Packed:
        return self._embedding.apply(table, centred=False)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return self._of_products(rows.products(columns))

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return self._of_products(packed.squares())

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        """May overwrite `products`."""
        raise NotImplementedError


class Linear(ProductKernel):
    """<a, b> + c. Equal categories add 1/2, so that `Linear().distance()` is the `Mixed` distance.

    >>> Linear()((1, 2), (3, 4))
    11.0
    """

    def __init__(self, c: float = 0) -> None:
        self.c = c

    @property
    def is_psd(self) -> bool:
        return bool(self.c >= 0)

    def _is_sparse(self, table: Table) -> bool:
        return table.is_sparse

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        return np.add(products, self.c, out=products) if self.c else products

    def _pack_apart(self, table: Table) -> Packed:
        """About the training rows' centre, which keeps the precision that large offsets would take."""
        return self._embedding.apply(table.select(self._positions, self._is_compact), centred=True)

    def _squared_distances(self, rows: Packed, columns: Packed) -> np.ndarray:
        return rows.squared_distances(columns)

    def _levels(self) -> list[np.ndarray]:
        """For each column of categories, the codes that have a feature."""
        embedding, categories = self._embedding, self._schema.categories
        return [
            np.arange(GAP if embedding.had_gaps[column] else 0, len(categories[self._positions[column]]))
            for column in embedding.categories
        ]

    def _features(self, packed: Packed) -> Any:
        if self.c <= 0:
            return None if self.c else self._variable_features(packed)
        return side_by_side([self._variable_features(packed), np.full((len(packed), 1), math.sqrt(self.c))])

    def _variable_features(self, packed: Embedded) -> Any:
        """Numbers, then marks of their gaps, then categories."""
        numbers = [] if packed.scattered[0] is None else [packed.scattered[0].matrix]
        parts = [*numbers, packed.dense]
        for codes, levels in zip(packed.codes.T, self._levels()):
            rows = np.flatnonzero(np.isin(codes, levels))
            places = rows, np.searchsorted(levels, codes[rows])
            ones = np.full(len(rows), math.sqrt(0.5))
            parts.append(sparse.csr_matrix((ones, places), shape=(len(codes), len(levels))))
        parts = [part for part in parts if part.shape[1]] or [packed.dense]
        return parts[0] if len(parts) == 1 else side_by_side(parts)

    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each variable feature: its column, its code as in a `Design`, and its size per unit."""
        embedding, levels = self._embedding, self._levels()
        flagged, sizes = embedding.flagged, [len(codes) for codes in levels]
        source = [embedding.numbers, embedding.numbers[flagged], np.repeat(embedding.categories, sizes)]
        code = [np.full(len(embedding.numbers), VALUE), np.full(len(flagged), GAP), *levels]
        size = [embedding.stretch, embedding.deviation[flagged], np.full(sum(sizes), math.sqrt(0.5))]
        return np.concatenate(source), np.concatenate(code), np.concatenate(size)


class Polynomial(ProductKernel):
    """(alpha <a, b> + c)^degree. Declared definite for a whole degree and c >= 0.

    >>> Polynomial(2)((1, 2), (3, 4))
    144.0
    """

    def __init__(self, degree: float = 3, alpha: float = 1, c: float = 1) -> None:
        self.degree = degree
        self.alpha = alpha
        self.c = c

    @property
    def is_psd(self) -> bool:
        return bool(self.c >= 0 and self.degree % 1 == 0)

    def _prepare(self, table: Table) -> None:
        check_finite("degree", self.degree, 0)
        check_finite("alpha", self.alpha, 0)
        super()._prepare(table)

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        products *= self.alpha
        products += self.c
        with np.errstate(over="ignore", invalid="ignore"):  # learners refuse values that are not finite
            return products**self.degree if self.degree % 1 else whole_power(products, int(self.degree))


class Sigmoid(ProductKernel):
    """tanh(alpha <a, b> + c): scikit-learn's "sigmoid". Not definite."""

    def __init__(self, alpha: float = 1, c: float = 0) -> None:
        self.alpha = alpha
        self.c = c

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        products *= self.alpha
        products += self.c
        return np.tanh(products, out=products)
