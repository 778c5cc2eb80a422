"""The kernel interface and its algebra."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from nearkin._runtime import NearkinError, row_label
from nearkin.data import Table, check_finite, check_number, concatenate, encode
from nearkin.distances import (
    Combination,
    Distance,
    Measure,
    Multiple,
    Packed,
    Restriction,
    Together,
    Wrapper,
    literal,
    operand,
)
from nearkin.kernels._arrays import side_by_side, whole_power
from nearkin.kernels._embedding import Embedded, decay

# A squared distance below this share of k(a, a) + k(b, b) is rounding noise.
_NOISE = 4e-15
_VARIANCE_ROWS = 64


def leaves(measure: Any) -> Iterator[Measure]:
    """The measures that a composite is made of."""
    if isinstance(measure, Combination | Wrapper):
        for part in measure.parts if isinstance(measure, Combination) else [measure.base]:
            yield from leaves(part)
    else:
        yield measure


class _ExactOnNewRows(Measure):
    def pairwise(self, A: Any, B: Any = None, *, n_jobs: int | None = None) -> np.ndarray:
        """The matrix of A's rows against B's, or against A's own.

        A measure that was not fitted learns from A and B together, for this call only.
        """
        if not hasattr(self, "_schema") or not any(getattr(k, "_has_vocabulary", 0) for k in leaves(self)):
            return super().pairwise(A, B, n_jobs=n_jobs)
        first = encode(A, self._schema, self._positions, repr(self))
        second = None if B is None else encode(B, first.schema, self._positions, repr(self))
        measure = clone(self)
        measure._fit(first if second is None else concatenate([first, second]), self._learned)
        return Measure.pairwise(measure, first, second, n_jobs=n_jobs)


class Kernel(_ExactOnNewRows):
    """How alike two items are: a symmetric function.

    `is_psd` declares that every matrix of its values is positive semi-definite, so that it is an inner
    product in some space. A new kernel writes `is_psd`, `_pack_columns`, `_block` and `_diagonal`.

    A learner that keeps only some training rows calls `_fit` again on those, with the first fit's `_learned`.
    So `_learn` holds what changes the kernel's values, and `_prepare` derives the rest from the rows at hand.
    """

    # Whether a block is right only if one of its two sides holds rows that the kernel was fitted on.
    _has_vocabulary = False

    @property
    def is_psd(self) -> bool:
        return False

    def on(self, *columns: str | int | Sequence[str | int]) -> "Kernel":
        """This kernel on some columns only, given by name or position."""
        return KernelOn._of(self, columns)

    def normalized(self) -> "Kernel":
        """k(a, b) / sqrt(k(a, a) k(b, b)). Items with k(a, a) = 0 give 1 together, and 0 with others."""
        return Normalized(clone(self))

    def gaussian(self, gamma: float | str = 1.0) -> "Kernel":
        """exp(-gamma (k(a, a) - 2 k(a, b) + k(b, b))): an RBF kernel in this kernel's space.

        With "scale", gamma is one over the variance of the training rows in that space.
        """
        return Gaussian(clone(self), gamma)

    def distance(self) -> Distance:
        """sqrt(k(a, a) - 2 k(a, b) + k(b, b)), which is a metric if the kernel `is_psd`."""
        return KernelDistance(clone(self))

    def __add__(self, other: Any) -> "Kernel":
        if isinstance(other, Real):
            return Shifted(clone(self), other)  # type: ignore[arg-type]
        return KernelSum._of(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: Any) -> "Kernel":
        return self if isinstance(other, int) and other == 0 else self.__add__(other)  # sum() starts at 0

    def __sub__(self, other: Any) -> "Kernel":
        if isinstance(other, Kernel):
            raise NearkinError("the difference of two kernels is not a kernel; add or multiply them")
        return self + -other if isinstance(other, Real) else NotImplemented

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Real):
            return KernelMultiple(clone(self), other)  # type: ignore[arg-type]
        return KernelProduct._of(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        return Power(clone(self), exponent)

    def _diagonal(self, packed: Packed) -> np.ndarray:
        """A new vector of k(a, a) for each row."""
        step = 1 if self._calls_python else 16
        pieces = (packed[start : start + step] for start in range(0, len(packed), step))
        return np.concatenate([np.empty(0), *(self._block(piece, piece).diagonal() for piece in pieces)])

    def _features(self, packed: Packed) -> Any:
        """A dense or CSR matrix whose rows' inner products are the blocks, if there is one; else None."""
        return None

    def _peak(self) -> float | None:
        """Set if rows pack as `Embedded` and the kernel is this times exp(-|a - b|^2 / 2)."""
        return None

    def _pack_apart(self, table: Table) -> Packed:
        """Rows in the form that `_squared_distances` takes."""
        packed = self._pack(table)
        return Together([packed, self._diagonal(packed)])

    def _squared_distances(self, rows: Packed, columns: Packed) -> np.ndarray:
        sums = np.add.outer(rows.parts[1], columns.parts[1])
        block = self._block(rows.parts[0], columns.parts[0])
        block *= -2
        block += sums
        block[block <= _NOISE * np.abs(sums)] = 0
        return block


class _KernelCombination(Combination, Kernel):
    @property
    def is_psd(self) -> bool:
        return all(part.is_psd for part in self.parts)

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return reduce(self._combine, [part._diagonal(rows) for part, rows in zip(self.parts, packed.parts)])


class KernelSum(_KernelCombination):
    def _features(self, packed: Packed) -> Any:
        return side_by_side([part._features(rows) for part, rows in zip(self.parts, packed.parts)])

    def _pack_apart(self, table: Table) -> Packed:
        return Together([part._pack_apart(table) for part in self.parts])

    def _squared_distances(self, rows: Packed, columns: Packed) -> np.ndarray:
        blocks = (part._squared_distances(a, b) for part, a, b in zip(self.parts, rows.parts, columns.parts))
        return reduce(np.add, blocks)


class KernelProduct(_KernelCombination):
    _symbol = "*"
    _binding = 2
    _combine = np.multiply

    def _peak(self) -> float | None:
        peaks = [part._peak() for part in self.parts]
        return None if None in peaks else math.prod(peaks)

    def _pack_columns(self, table: Table) -> Packed:
        """Exponentials multiply by adding their exponents, so they share one matrix product and one exp."""
        packed = super()._pack_columns(table)
        return packed if self._peak() is None else Embedded.joined(packed.parts)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        peak = self._peak()
        return super()._block(rows, columns) if peak is None else rows.bell(columns, peak)

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return (
            np.full(len(packed), self._peak()) if isinstance(packed, Embedded) else super()._diagonal(packed)
        )


class _KernelWrapper(Wrapper, Kernel):
    @property
    def is_psd(self) -> bool:
        return bool(self.base.is_psd)


class _KeepsDistances(_KernelWrapper):
    """Asks its base for distances, which some kernels know more exactly than their values tell."""

    def _pack_apart(self, table: Table) -> Packed:
        return self.base._pack_apart(table)

    def _squared_distances(self, rows: Packed, columns: Packed) -> np.ndarray:
        return self.base._squared_distances(rows, columns)


class KernelOn(Restriction, _KeepsDistances):
    def _diagonal(self, packed: Packed) -> np.ndarray:
        return self.base._diagonal(packed)

    def _features(self, packed: Packed) -> Any:
        return self.base._features(packed)

    def _peak(self) -> float | None:
        return self.base._peak()


class KernelMultiple(Multiple, _KeepsDistances):
    def _diagonal(self, packed: Packed) -> np.ndarray:
        return self.factor * self.base._diagonal(packed)

    def _features(self, packed: Packed) -> Any:
        features = self.base._features(packed)
        return None if features is None else features * math.sqrt(self.factor)

    def _peak(self) -> float | None:
        peak = self.base._peak()
        return None if peak is None else peak * float(self.factor)

    def _squared_distances(self, rows: Packed, columns: Packed) -> np.ndarray:
        return self.factor * self.base._squared_distances(rows, columns)


class Shifted(_KeepsDistances):
    _binding = 1

    def __init__(self, base: Any, constant: float) -> None:
        self.base = base
        self.constant = constant
        self._prepare()

    def __repr__(self) -> str:
        return f"{self.base!r} {'-' if self.constant < 0 else '+'} {literal(abs(self.constant))}"

    @property
    def is_psd(self) -> bool:
        return bool(self.base.is_psd and self.constant >= 0)

    def _prepare(self, table: Table | None = None) -> None:
        check_finite("a number added to a kernel", self.constant)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self.base._block(rows, columns)
        block += self.constant
        return block

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return self.base._diagonal(packed) + self.constant

    def _features(self, packed: Packed) -> Any:
        if self.constant < 0:
            return None
        return side_by_side([self.base._features(packed), np.full((len(packed), 1), self.constant**0.5)])


class Power(_KernelWrapper):
    _binding = 3

    def __init__(self, base: Any, exponent: int) -> None:
        self.base = base
        self.exponent = exponent
        self._prepare()

    def __repr__(self) -> str:
        return f"{operand(self.base, 4)} ** {literal(self.exponent)}"

    def _prepare(self, table: Table | None = None) -> None:
        check_number("the power of a kernel", self.exponent, 1, whole=True)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        return whole_power(self.base._block(rows, columns), self.exponent)

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return whole_power(self.base._diagonal(packed), self.exponent)


class Normalized(_KernelWrapper):
    """Packs as the base's rows and 1 / sqrt(k(a, a)), or 0 where k(a, a) is 0."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __repr__(self) -> str:
        return f"{operand(self.base, 4)}.normalized()"

    def _pack_columns(self, table: Table) -> Packed:
        packed = self.base._pack(table)
        diagonal = self.base._diagonal(packed)
        for row in np.flatnonzero(~((diagonal >= 0) & (diagonal < np.inf)))[:1]:
            raise NearkinError(
                f"{self.base!r} gives {diagonal[row]:.6g} for {row_label(row)} with itself, so it cannot be "
                "normalized; choose parameters that keep it finite and zero or more"
            )
        return Together([packed, 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))])

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self.base._block(rows.parts[0], columns.parts[0])
        block *= rows.parts[1][:, None]
        block *= columns.parts[1]
        if not rows.parts[1].all():
            block[np.ix_(rows.parts[1] == 0, columns.parts[1] == 0)] = 1
        return block

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return np.ones(len(packed))

    def _features(self, packed: Packed) -> Any:
        features, factors = self.base._features(packed.parts[0]), packed.parts[1]
        if features is None:
            return None
        return side_by_side([sparse.diags(factors) @ features, (factors == 0)[:, None].astype(np.float64)])


class Gaussian(_KernelWrapper):
    _learns_from_base = True

    def __init__(self, base: Any, gamma: Any) -> None:
        self.base = base
        self.gamma = gamma
        self._prepare()

    def __repr__(self) -> str:
        return f"{operand(self.base, 4)}.gaussian({literal(self.gamma)})"

    def _prepare(self, table: Table | None = None) -> None:
        if self.gamma != "scale":
            check_finite("gamma", self.gamma, 0)

    def _fit(self, table: Table, learned: Any = None) -> None:
        is_learned = self.gamma == "scale"
        super()._fit(table, learned["base"] if learned and is_learned else learned)
        self._gamma = self.gamma
        if is_learned:
            self._gamma = learned["gamma"] if learned else 1 / self._variance(table)
            check_finite("gamma", self._gamma, 0)
            self._learned = {"base": self.base._learned, "gamma": self._gamma}

    def _variance(self, table: Table) -> float:
        rows = np.unique(np.linspace(0, len(table) - 1, _VARIANCE_ROWS).astype(np.int64))
        packed = self._pack(table.take(rows))
        variance = float(self.base._squared_distances(packed, packed).mean()) / 2
        return variance if 1e-300 < variance < math.inf else 1.0

    def _pack_columns(self, table: Table) -> Packed:
        return self.base._pack_apart(table)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self.base._squared_distances(rows, columns)
        return decay(np.negative(block, out=block), self._gamma)

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return np.ones(len(packed))


class KernelDistance(Wrapper, _ExactOnNewRows, Distance):
    def __init__(self, base: Any) -> None:
        self.base = base

    def __repr__(self) -> str:
        return f"{operand(self.base, 4)}.distance()"

    @property
    def is_metric(self) -> bool:
        return bool(self.base.is_psd)

    def _pack_columns(self, table: Table) -> Packed:
        return self.base._pack_apart(table)

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = self.base._squared_distances(rows, columns)
        return np.sqrt(block, out=block)
