"""Fitted kernels that are made of other fitted kernels."""

import math
from functools import reduce

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, row_label
from nearkin.data import Matrix, Table
from nearkin.distances import FittedDistance
from nearkin.kernels._arrays import side_by_side, whole_power
from nearkin.kernels._embedding import Embedded, scaled_exp
from nearkin.kernels._fitted import FittedKernel
from nearkin.measures import FittedCombination, Measure, P, Packed, PackedParts, PackedWith


class _FittedKernels(FittedCombination[FittedKernel], FittedKernel):
    def diagonal(self, packed: PackedParts) -> np.ndarray:
        return reduce(self._combine, [part.diagonal(rows) for part, rows in zip(self.parts, packed.parts)])


class FittedProduct(_FittedKernels):
    _combine = np.multiply


class FittedSum(_FittedKernels):
    def features(self, packed: PackedParts) -> Matrix | None:
        return side_by_side([part.features(rows) for part, rows in zip(self.parts, packed.parts)])

    def pack_for_distances(self, table: Table) -> PackedParts:
        return PackedParts([part.pack_for_distances(table) for part in self.parts])

    def squared_distances(self, rows: PackedParts, columns: PackedParts) -> np.ndarray:
        blocks = (part.squared_distances(a, b) for part, a, b in zip(self.parts, rows.parts, columns.parts))
        return reduce(np.add, blocks)

    def pack_centred(self, table: Table) -> PackedParts:
        return PackedParts([part.pack_centred(table) for part in self.parts])

    def centre_products(self, packed: PackedParts) -> np.ndarray:
        return np.sum([part.centre_products(rows) for part, rows in zip(self.parts, packed.parts)], axis=0)


class FittedRBF(FittedKernel[Embedded]):
    """variance * exp(-|a - b|^2 / 2), for rows as a subclass embeds them."""

    rbf_variance: float

    def block(self, rows: Embedded, columns: Embedded) -> np.ndarray:
        return rows.rbf(columns, self.rbf_variance)

    def diagonal(self, packed: Embedded) -> np.ndarray:
        return np.full(len(packed), self.rbf_variance)


class ProductOfRBFs(FittedRBF):
    """Exponentials multiply by adding their exponents, so they share one matrix product and one exp."""

    def __init__(self, measure: Measure, table: Table, learned: object, parts: list[FittedKernel]) -> None:
        super().__init__(measure, table, learned)
        self._parts, self.rbf_variance = parts, math.prod(part.rbf_variance or 0.0 for part in parts)

    def _pack(self, table: Table) -> Embedded:
        return Embedded.joined([part.pack(table) for part in self._parts])


class _OnBase(FittedKernel[P]):
    def __init__(self, measure: Measure, table: Table, base: FittedKernel) -> None:
        super().__init__(measure, table, base.learned)
        self._base = base

    def describe(self) -> list[str]:
        return self._base.describe()

    def _pack(self, table: Table) -> P:
        return self._base.pack(table)


class FittedAffine(_OnBase[Packed]):
    """factor * base, or factor * base + constant."""

    def __init__(
        self, measure: Measure, table: Table, base: FittedKernel, factor: float, constant: float | None = None
    ) -> None:
        super().__init__(measure, table, base)
        self._factor, self._constant = factor, constant
        if constant is None and base.rbf_variance is not None:
            self.rbf_variance = base.rbf_variance * factor

    def _changed(self, values: np.ndarray) -> np.ndarray:
        if self._factor != 1:
            values *= self._factor
        if self._constant:
            values += self._constant
        return values

    def block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return self._changed(self._base.block(rows, columns))

    def diagonal(self, packed: Packed) -> np.ndarray:
        return self._changed(self._base.diagonal(packed))

    def features(self, packed: Packed) -> Matrix | None:
        if (self._constant or 0) < 0 or (features := self._base.features(packed)) is None:
            return None
        if self._factor != 1:
            features = features * math.sqrt(self._factor)
        if self._constant is None:
            return features
        return side_by_side([features, np.full((len(packed), 1), self._constant**0.5)])

    def pack_for_distances(self, table: Table) -> Packed:
        """Some kernels know their distances more exactly than their values tell."""
        return self._base.pack_for_distances(table)

    def squared_distances(self, rows: Packed, columns: Packed) -> np.ndarray:
        return self._factor * self._base.squared_distances(rows, columns)

    def pack_centred(self, table: Table) -> Packed:
        return self._base.pack_centred(table)

    def centre_products(self, packed: Packed) -> np.ndarray:
        return self._factor * self._base.centre_products(packed)


class FittedPower(_OnBase[Packed]):
    def __init__(self, measure: Measure, table: Table, base: FittedKernel, exponent: int) -> None:
        super().__init__(measure, table, base)
        self._exponent = exponent

    def block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return whole_power(self._base.block(rows, columns), self._exponent)

    def diagonal(self, packed: Packed) -> np.ndarray:
        return whole_power(self._base.diagonal(packed), self._exponent)


class FittedNormalized(_OnBase[PackedWith]):
    """Packs as the base's rows with 1 / sqrt(k(a, a)), or with 0 where k(a, a) is 0."""

    def _pack(self, table: Table) -> PackedWith:
        packed = self._base.pack(table)
        diagonal = self._base.diagonal(packed)
        for row in np.flatnonzero(~((diagonal >= 0) & (diagonal < np.inf)))[:1]:
            raise NearkinError(
                f"{self._base!r} gives {diagonal[row]:.6g} for {row_label(row)} with itself, so it cannot be "
                "normalized; choose parameters that keep it finite and zero or more"
            )
        return PackedWith(packed, 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf)))

    def block(self, rows: PackedWith, columns: PackedWith) -> np.ndarray:
        block = self._base.block(rows.rows, columns.rows)
        block *= rows.numbers[:, None]
        block *= columns.numbers
        if not rows.numbers.all():
            block[np.ix_(rows.numbers == 0, columns.numbers == 0)] = 1
        return block

    def diagonal(self, packed: PackedWith) -> np.ndarray:
        return np.ones(len(packed))

    def features(self, packed: PackedWith) -> Matrix | None:
        if (features := self._base.features(packed.rows)) is None:
            return None
        factors = packed.numbers
        return side_by_side([sparse.diags(factors) @ features, (factors == 0)[:, None].astype(np.float64)])


class FittedGaussian(_OnBase[Packed]):
    gamma: float

    def _pack(self, table: Table) -> Packed:
        return self._base.pack_for_distances(table)

    def block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self._base.squared_distances(rows, columns)
        return scaled_exp(np.negative(block, out=block), self.gamma)

    def diagonal(self, packed: Packed) -> np.ndarray:
        return np.ones(len(packed))


class FittedKernelDistance(FittedDistance[Packed]):
    def __init__(self, measure: Measure, table: Table, kernel: FittedKernel) -> None:
        super().__init__(measure, table, kernel.learned)
        self._kernel = kernel

    def describe(self) -> list[str]:
        return self._kernel.describe()

    def _pack(self, table: Table) -> Packed:
        return self._kernel.pack_for_distances(table)

    def block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self._kernel.squared_distances(rows, columns)
        return np.sqrt(block, out=block)
