"""The kernel interface and its algebra."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError
from nearkin.data import Table, check_finite, check_number
from nearkin.distances import Distance, FittedDistance
from nearkin.kernels._algebra import (
    FittedAffine,
    FittedGaussian,
    FittedKernelDistance,
    FittedNormalized,
    FittedPower,
    FittedProduct,
    FittedSum,
    ProductOfRBFs,
)
from nearkin.kernels._fitted import CustomKernel, FittedKernel
from nearkin.measures import (
    CALL,
    POWER,
    PRODUCT,
    SUM,
    Combination,
    FitOptions,
    Measure,
    Multiple,
    Restriction,
    Wrapper,
    fit_measure,
    literal,
    operand,
)

_VARIANCE_ROWS = 64


class Kernel(Measure[FittedKernel]):
    """How alike two items are: a symmetric function.

    Kernels can be added, multiplied, raised to a whole power, and limited to some columns with `on`. To
    define your own, write `block` in a subclass. The arguments of its constructor are its parameters, and
    each must be kept in an attribute of the same name.

    Attributes
    ----------
    is_psd : bool
        Whether every matrix of its values is positive semi-definite, so that the kernel is an inner product
        in some space. `check_kernel` tests the claim.

    Examples
    --------
    >>> class Product(Kernel):
    ...     is_psd = True
    ...
    ...     def block(self, A, B):
    ...         return A @ B.T
    >>> ((Product() + 1) ** 2)((1, 2), (3, 4))
    144.0
    """

    if TYPE_CHECKING:  # a subclass may declare it as a constant, or work it out from its parameters

        @property
        def is_psd(self) -> bool: ...

    else:
        is_psd = False

    def on(self, *columns: str | int | Sequence[str | int]) -> "Kernel":
        """This kernel on some columns only, given by name or position."""
        return KernelOn.of(self, columns)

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

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            return Shifted(clone(self), other)
        return KernelSum.of(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: "Kernel | float") -> "Kernel":
        return self if isinstance(other, int) and other == 0 else self.__add__(other)  # sum() starts at 0

    def __sub__(self, other: float) -> "Kernel":
        if isinstance(other, Kernel):
            raise NearkinError("the difference of two kernels is not a kernel; add or multiply them")
        return self + -other if isinstance(other, Real) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            return KernelMultiple(clone(self), other)
        return KernelProduct.of(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        return Power(clone(self), exponent)

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return CustomKernel(self, table)


class KernelSum(Combination[Kernel], Kernel):
    @property
    def is_psd(self) -> bool:
        return all(part.is_psd for part in self.parts)

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return FittedSum(self, table, options)


class KernelProduct(Combination[Kernel], Kernel):
    _precedence = PRODUCT

    @property
    def is_psd(self) -> bool:
        return all(part.is_psd for part in self.parts)

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        product = FittedProduct(self, table, options)
        if any(part.rbf_variance is None for part in product.parts):
            return product
        return ProductOfRBFs(self, table, product.learned, product.parts)


class _KernelWrapper(Wrapper[Kernel], Kernel):
    @property
    def is_psd(self) -> bool:
        return self.base.is_psd


class KernelOn(Restriction[Kernel, FittedKernel], _KernelWrapper):
    pass


class KernelMultiple(Multiple[Kernel], _KernelWrapper):
    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return FittedAffine(self, table, fit_measure(self.base, table, options), self._checked_factor())


class Shifted(_KernelWrapper):
    _precedence = SUM

    def __init__(self, base: Kernel, constant: float) -> None:
        self.base = base
        self.constant = constant
        self._check()

    def __repr__(self) -> str:
        return f"{self.base!r} {'-' if self.constant < 0 else '+'} {literal(abs(self.constant))}"

    @property
    def is_psd(self) -> bool:
        return bool(self.base.is_psd and self.constant >= 0)

    def _check(self) -> None:
        check_finite("a number added to a kernel", self.constant)

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        self._check()
        return FittedAffine(self, table, fit_measure(self.base, table, options), 1.0, self.constant)


class Power(_KernelWrapper):
    _precedence = POWER

    def __init__(self, base: Kernel, exponent: int) -> None:
        self.base = base
        self.exponent = exponent
        self._check()

    def __repr__(self) -> str:
        return f"{operand(self.base, CALL)} ** {literal(self.exponent)}"

    def _check(self) -> None:
        check_number("the power of a kernel", self.exponent, 1, whole=True)

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        self._check()
        return FittedPower(self, table, fit_measure(self.base, table, options), self.exponent)


class Normalized(_KernelWrapper):
    def __repr__(self) -> str:
        return f"{operand(self.base, CALL)}.normalized()"

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return FittedNormalized(self, table, fit_measure(self.base, table, options))


class Gaussian(_KernelWrapper):
    _shares_parts = True

    def __init__(self, base: Kernel, gamma: float | str) -> None:
        self.base = base
        self.gamma = gamma
        if gamma != "scale":
            check_finite("gamma", gamma, 0)

    def __repr__(self) -> str:
        return f"{operand(self.base, CALL)}.gaussian({literal(self.gamma)})"

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        gamma, learned = self.gamma, options.learned
        if gamma == "scale" and learned:
            gamma, options = learned["gamma"], replace(options, learned=learned["base"])
        base = fit_measure(self.base, table, options)
        fitted = FittedGaussian(self, table, base)
        if self.gamma == "scale":
            gamma = gamma if learned else 1 / _variance(base, table)
            fitted.learned = {"base": base.learned, "gamma": gamma}
        check_finite("gamma", gamma, 0)
        fitted.gamma = float(gamma)
        return fitted


def _variance(kernel: FittedKernel, table: Table) -> float:
    """Of some training rows in the kernel's space."""
    rows = np.unique(np.linspace(0, len(table) - 1, _VARIANCE_ROWS).astype(np.int64))
    packed = kernel.pack_for_distances(table.take(rows))
    variance = float(kernel.squared_distances(packed, packed).mean()) / 2
    return variance if 1e-300 < variance < math.inf else 1.0


class KernelDistance(Wrapper[Kernel], Distance):
    def __repr__(self) -> str:
        return f"{operand(self.base, CALL)}.distance()"

    @property
    def is_metric(self) -> bool:
        return self.base.is_psd

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return FittedKernelDistance(self, table, fit_measure(self.base, table, options))
