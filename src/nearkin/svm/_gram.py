"""The kernel matrix of the training rows, known only as a way to compute its blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

import numpy as np
from numpy.typing import DTypeLike

from nearkin._runtime import NearkinError, parallel_map, setting
from nearkin.data import RowIndex
from nearkin.kernels import Embedded, FittedKernel, scaled_exp
from nearkin.measures import P, Packed, SymmetricMatrix
from nearkin.svm._rows_loops import gather

_SINGLE_ROUNDING = 2.0**-24


@dataclass(frozen=True, eq=False)
class Gram(Generic[P]):
    """`fill(packed[rows], packed[columns], out)` writes a block of type `dtype`.

    is_slow: a value costs far more than looking it up.
    is_serial: `fill` calls Python for its values.
    matrix: all the values, if they are stored.
    rbf_variance: set if `packed` is `Embedded` and the values are those of an RBF kernel with this variance.
    """

    packed: P
    diagonal: np.ndarray
    fill: Callable[[P, P, np.ndarray], object]
    dtype: DTypeLike = np.float64
    is_slow: bool = False
    is_serial: bool = False
    matrix: np.ndarray | None = None
    rbf_variance: float | None = None

    def __len__(self) -> int:
        return len(self.diagonal)

    @property
    def whole_bytes(self) -> int:
        return len(self) ** 2 * np.dtype(self.dtype).itemsize

    def take(self, rows: RowIndex) -> "Gram":
        return replace(self, packed=self.packed[rows], diagonal=self.diagonal[rows], matrix=None)

    def columns(self, span: slice) -> Packed:
        """Rows that are to be the columns of many blocks."""
        is_product = self.rbf_variance is not None and self.dtype == np.float32
        packed = self.packed[span]
        return packed.by_column() if is_product and isinstance(packed, Embedded) else packed

    def block(self, rows: P, columns: P) -> np.ndarray:
        out = np.empty((len(rows), len(columns)), self.dtype)
        self.fill(rows, columns, out)
        return out

    def whole(self, n_jobs: int | None) -> np.ndarray:
        """All the values. Slow ones are computed for one triangle only."""
        if self.matrix is not None:
            return self.matrix
        count, n_jobs = len(self), 1 if self.is_serial else n_jobs
        if self.is_slow:
            stripe = min(max(count // 32, 8), 128)
            return SymmetricMatrix(self.block, self.packed, stripe, self.dtype).filled(n_jobs)
        matrix, step = np.empty((count, count), self.dtype), max(32, (1 << 18) // count)

        def fill_rows(first: int) -> None:
            self.fill(self.packed[first : first + step], self.packed, matrix[first : first + step])

        parallel_map(fill_rows, range(0, count, step), n_jobs, "Comparing rows")
        return matrix

    def stored(self, n_jobs: int | None) -> "Gram":
        return self if self.matrix is not None else _of_matrix(self.whole(n_jobs), self.diagonal)


def _of_matrix(matrix: np.ndarray, diagonal: np.ndarray) -> Gram:
    return Gram(np.arange(len(matrix)), diagonal, partial(gather, matrix), matrix.dtype, matrix=matrix)


def refuse_overflow(kernel: FittedKernel, values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise NearkinError(
            f"{kernel!r} gives values that are not finite on these rows; give {setting('scale', 'zscore')} "
            "or milder parameters"
        )
    return values


def _is_single_safe(rounding: np.ndarray, bounds: np.ndarray, tolerance: float) -> bool:
    """Whether float32 keeps each slope within the tolerance, even with every multiplier at its bound.

    A slope sums multipliers times kernel values, whose rounding errors add in quadrature.
    """
    errors = np.minimum(bounds * np.minimum(rounding, 1e50), 1e50)
    return bool(math.sqrt(errors @ errors) * _SINGLE_ROUNDING <= tolerance)


def rounding_sizes(gram: Gram) -> np.ndarray:
    """For each row, about how many units of rounding its kernel values are off by."""
    if gram.rbf_variance is None:
        return np.abs(gram.diagonal)
    return gram.rbf_variance * (1 + 2 * gram.packed.half_squares)


def _single_rows(packed: Embedded, variance: float, bounds: np.ndarray, tolerance: float) -> Embedded:
    """An exponent is off by the rounding of the squared lengths that cancel in it."""
    is_safe = packed.allows_single and _is_single_safe(
        variance * (1 + 2 * packed.half_squares), bounds, tolerance
    )
    return packed.single() if is_safe and 1e-6 < variance < 1e6 else packed


def gram_of(kernel: FittedKernel, packed: Packed, bounds: np.ndarray, tolerance: float) -> Gram:
    """In single precision where multipliers up to `bounds` make that safe."""
    diagonal, variance = refuse_overflow(kernel, kernel.diagonal(packed)), kernel.rbf_variance
    if variance is not None and isinstance(packed, Embedded):
        rows = _single_rows(packed, variance, bounds, tolerance)
        return Gram(
            rows, diagonal, lambda a, b, out: a.rbf(b, variance, out), rows.dense.dtype, rbf_variance=variance
        )
    is_checked = not kernel.is_psd  # a definite kernel's values are bounded by its diagonal

    def fill(rows: Packed, columns: Packed, out: np.ndarray) -> None:
        block = kernel.block(rows, columns)
        out[:] = refuse_overflow(kernel, block) if is_checked else block

    is_safe = kernel.is_psd and 1e-6 < diagonal.max() < 1e12 and _is_single_safe(diagonal, bounds, tolerance)
    dtype = np.float32 if is_safe else np.float64
    return Gram(packed, diagonal, fill, dtype, not kernel.traits.is_cheap, kernel.traits.calls_python)


def exponents_of(packed: Embedded, bounds: np.ndarray, tolerance: float) -> Gram:
    """The logarithms of the values of an RBF kernel.

    Most multipliers stay far below their bounds, so it is worth trying exponents that are only rounded to
    single precision. The caller must check the solutions with `survives_rounding`.
    """
    rows = _single_rows(packed, 1.0, bounds, tolerance)
    if rows is packed and _is_single_safe(np.ones(len(bounds)), bounds, 10 * tolerance):
        return Gram(rows, np.zeros(len(rows)), lambda a, b, out: np.copyto(out, a.exponents(b)), np.float32)
    return Gram(rows, np.zeros(len(rows)), lambda a, b, out: a.exponents(b, out), rows.dense.dtype)


def survives_rounding(beta: np.ndarray, tolerance: float) -> bool:
    """For kernel values of at most 1, which rounding moves by half a unit in the last place."""
    return _is_single_safe(np.full(len(beta), 0.5), np.abs(beta), tolerance)


def stored_exponential(exponents: np.ndarray, rate: float) -> Gram:
    """`exponential` of a whole matrix, at once."""
    return _of_matrix(scaled_exp(exponents.copy(), rate), np.ones(len(exponents)))


def exponential(exponents: Gram, rate: float) -> Gram:
    """The RBF kernel whose gamma is `rate` times that of `exponents`."""

    def fill(rows: Packed, columns: Packed, out: np.ndarray) -> None:
        exponents.fill(rows, columns, out)
        scaled_exp(out, rate)

    return Gram(exponents.packed, np.ones(len(exponents)), fill, exponents.dtype)
