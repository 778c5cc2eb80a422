"""What a fitted kernel offers to a solver, beyond its blocks."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from nearkin.data import Matrix, Table
from nearkin.measures import (
    FittedCustom,
    FittedMeasure,
    FittedShared,
    LazilyPacked,
    P,
    Packed,
    PackedWith,
    SharedValues,
)
from nearkin.symbolic import Expression

if TYPE_CHECKING:
    from nearkin.kernels._kernel import Kernel

# A squared distance below this share of k(a, a) + k(b, b) is rounding noise.
_NOISE = 4e-15


class FittedKernel(FittedMeasure[P]):
    """Every method here has a right default, which a kernel overrides to be faster or more exact."""

    # Set if rows pack as `Embedded`, and the kernel is this number times exp(-|a - b|^2 / 2).
    rbf_variance: float | None = None
    _exportable = "the kernel 'rbf', 'linear', 'poly', 'sigmoid' or 'learned'"

    @property
    def is_psd(self) -> bool:
        return cast("Kernel", self.measure).is_psd

    def diagonal(self, packed: P) -> np.ndarray:
        """A new vector of k(a, a) for each row."""
        step = 1 if self.traits.calls_python else 16
        pieces = (packed[start : start + step] for start in range(0, len(packed), step))
        return np.concatenate([np.empty(0), *(self.block(piece, piece).diagonal() for piece in pieces)])

    def features(self, packed: P) -> Matrix | None:
        """A dense or CSR matrix whose rows' inner products are the blocks, if there is one."""
        return None

    def symbolic_features(self, cells: Expression, centred: bool) -> Expression | None:
        """As `features`, for an export."""
        return None

    def pack_for_distances(self, table: Table) -> Packed:
        """Rows in the form that `squared_distances` takes."""
        packed = self.pack(table)
        return PackedWith(packed, self.diagonal(packed))

    def squared_distances(self, rows: Any, columns: Any) -> np.ndarray:
        """k(a, a) - 2 k(a, b) + k(b, b) for each pair."""
        sums = np.add.outer(rows.numbers, columns.numbers)
        block = self.block(rows.rows, columns.rows)
        block *= -2
        block += sums
        block[block <= _NOISE * np.abs(sums)] = 0
        return block

    def pack_centred(self, table: Table) -> P:
        """Rows with the origin of any linear terms moved to the centre of the training rows.

        A model with a free intercept, whose coefficients sum to zero, is the same wherever the origin lies.
        Far from the data, though, inner products are huge and their differences are lost to rounding.
        """
        return self.pack(table)

    def centre_products(self, packed: P) -> np.ndarray:
        """<row - centre, centre> for each centred row: what its coefficient adds to the intercept."""
        return np.zeros(len(packed))

    def with_shared(self, shared: SharedValues, matrix: np.ndarray) -> "FittedKernel":
        return SharedKernel(self, shared, matrix)


class SharedKernel(FittedShared[FittedKernel], FittedKernel):
    def diagonal(self, packed: PackedWith[LazilyPacked]) -> np.ndarray:
        places = packed.numbers
        return self.values[places, places] if (places >= 0).all() else self.base.diagonal(packed.rows.packed)


class CustomKernel(FittedCustom, FittedKernel):
    pass
