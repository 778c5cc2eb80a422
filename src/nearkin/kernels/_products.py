"""Kernels that are a function of the inner product of two rows."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from nearkin import symbolic
from nearkin.data import NUMBER_CODE, Matrix, Table, check_finite
from nearkin.kernels._arrays import side_by_side, whole_power
from nearkin.kernels._embedding import GAP, Embedded, Embedding
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.measures import FitOptions, Traits, learn_columns, stays_sparse
from nearkin.symbolic import Expression


class _OfProducts(Kernel):
    c: float
    _traits = Traits(is_cheap=True, listed_columns=())

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        """May overwrite `products`."""
        raise NotImplementedError

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedOfProducts(self, table, options, stays_sparse(table))


class _FittedOfProducts(FittedKernel[Embedded]):
    def __init__(self, kernel: _OfProducts, table: Table, options: FitOptions, is_sparse: bool) -> None:
        check_finite("c", kernel.c)
        super().__init__(kernel, table, learn_columns(table, options))
        self._kernel = kernel
        self._embedding = Embedding(table, self.learned, np.ones(len(table.flat)), is_sparse)

    def _pack(self, table: Table) -> Embedded:
        return self._embedding.apply(table, centred=False)

    def block(self, rows: Embedded, columns: Embedded) -> np.ndarray:
        return self._kernel._of_products(rows.products(columns))

    def symbolic(self, cells: Expression, rows: Embedded) -> Expression:
        kernel, products = self._kernel, self._embedding.symbolic(cells, centred=False).products(rows)
        if isinstance(kernel, Sigmoid):
            return symbolic.tanh(products * kernel.alpha + kernel.c)
        if isinstance(kernel, Polynomial) and not kernel.degree % 1:
            return symbolic.whole_power(products * kernel.alpha + kernel.c, int(kernel.degree))
        return super().symbolic(cells, rows)

    def diagonal(self, packed: Embedded) -> np.ndarray:
        return self._kernel._of_products(packed.squares())


class Linear(_OfProducts):
    """The inner product of two rows, plus a constant.

    Equal categories add 1/2, so that `Linear().distance()` is the `Mixed` distance.

    Parameters
    ----------
    c : float, default=0
        The constant. The kernel is positive semi-definite unless it is negative.

    Examples
    --------
    >>> Linear()((1, 2), (3, 4))
    11.0
    """

    def __init__(self, c: float = 0) -> None:
        self.c = c

    @property
    def is_psd(self) -> bool:
        return bool(self.c >= 0)

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        return np.add(products, self.c, out=products) if self.c else products

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return FittedLinear(self, table, options, table.is_sparse)


class FittedLinear(_FittedOfProducts):
    def pack_centred(self, table: Table) -> Embedded:
        return self._embedding.apply(self.select(table), centred=True)

    # About the centre, differences keep the precision that large offsets would take.
    pack_for_distances = pack_centred

    def squared_distances(self, rows: Embedded, columns: Embedded) -> np.ndarray:
        return rows.squared_distances(columns)

    def centre_products(self, packed: Embedded) -> np.ndarray:
        centre, numbers = self._embedding.centre * self._embedding.factors, packed.sparse_parts[0]
        return (packed.dense[:, : len(centre)] if numbers is None else numbers.matrix) @ centre

    def _levels(self) -> list[np.ndarray]:
        """For each column of categories, the codes that have a feature."""
        embedding, categories = self._embedding, self.schema.categories
        return [
            np.arange(GAP if embedding.had_gaps[column] else 0, len(categories[self.positions[column]]))
            for column in embedding.categories
        ]

    def features(self, packed: Embedded) -> Matrix | None:
        if (constant := self._kernel.c) <= 0:
            return None if constant else self.variable_features(packed)
        return side_by_side([self.variable_features(packed), np.full((len(packed), 1), math.sqrt(constant))])

    def symbolic_features(self, cells: Expression, centred: bool) -> Expression | None:
        if self._kernel.c < 0:
            return None
        own = self._embedding.symbolic(cells, centred)
        marks = (code.equals(levels).as_number() for code, levels in zip(own.codes.columns, self._levels()))
        constants = [math.sqrt(self._kernel.c)] if self._kernel.c else []
        return symbolic.join([own.axes, symbolic.join(marks) * math.sqrt(0.5), constants])

    def variable_features(self, packed: Embedded) -> Any:
        """Numbers, then marks of their gaps, then categories."""
        numbers = [] if packed.sparse_parts[0] is None else [packed.sparse_parts[0].matrix]
        parts: list[Matrix] = [*numbers, packed.dense]
        for codes, levels in zip(packed.codes.T, self._levels()):
            rows = np.flatnonzero(np.isin(codes, levels))
            places = rows, np.searchsorted(levels, codes[rows])
            ones = np.full(len(rows), math.sqrt(0.5))
            parts.append(sparse.csr_matrix((ones, places), shape=(len(codes), len(levels))))
        parts = [part for part in parts if part.shape[1]] or [packed.dense]
        return parts[0] if len(parts) == 1 else side_by_side(parts)

    def layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each variable feature: its column, its code as in a `Design`, and its size per unit."""
        embedding, levels = self._embedding, self._levels()
        flagged, sizes = embedding.flagged, [len(codes) for codes in levels]
        source = [embedding.numbers, embedding.numbers[flagged], np.repeat(embedding.categories, sizes)]
        code = [np.full(len(embedding.numbers), NUMBER_CODE), np.full(len(flagged), GAP), *levels]
        size = [embedding.factors, embedding.deviation[flagged], np.full(sum(sizes), math.sqrt(0.5))]
        return np.concatenate(source), np.concatenate(code), np.concatenate(size)


class Polynomial(_OfProducts):
    """A power of the inner product: (alpha <a, b> + c)^degree.

    It is declared positive semi-definite if the degree is whole and c is not negative.

    Parameters
    ----------
    degree : float, default=3
        The power.
    alpha : float, default=1
        The factor of the inner product, which scikit-learn calls gamma.
    c : float, default=1
        The constant, which scikit-learn calls coef0.

    Examples
    --------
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

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        check_finite("degree", self.degree, 0)
        check_finite("alpha", self.alpha, 0)
        return super()._fit(table, options)

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        products *= self.alpha
        products += self.c
        with np.errstate(over="ignore", invalid="ignore"):  # learners refuse values that are not finite
            return products**self.degree if self.degree % 1 else whole_power(products, int(self.degree))


class Sigmoid(_OfProducts):
    """tanh(alpha <a, b> + c): scikit-learn's "sigmoid". Not definite."""

    def __init__(self, alpha: float = 1, c: float = 0) -> None:
        self.alpha = alpha
        self.c = c

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        products *= self.alpha
        products += self.c
        return np.tanh(products, out=products)
