"""Kernels, and their algebra.

>>> from nearkin import kernels as K
>>> k = (K.Linear().on(0, 1) + 1) ** 2 * K.RBF().on(2)
>>> k((1, 2, "red"), (3, 4, "red"))
144.0
"""

from nearkin.kernels._check import check_kernel
from nearkin.kernels._custom import Function, Precomputed
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._products import Linear, Polynomial
from nearkin.kernels._stationary import RBF, LocalPeriodic, Periodic, RationalQuadratic

__all__ = [
    "RBF",
    "Function",
    "Kernel",
    "Linear",
    "LocalPeriodic",
    "Periodic",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "check_kernel",
]
