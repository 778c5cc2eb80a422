"""Kernels, and their algebra.

>>> from nearkin import kernels as K
>>> k = (K.Linear().on(0, 1) + 1) ** 2 * K.RBF().on(2)
>>> k((1, 2, "red"), (3, 4, "red"))
144.0
"""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.kernels._check import check_kernel
    from nearkin.kernels._custom import Function, Precomputed
    from nearkin.kernels._embedding import Embedded, scaled_exp
    from nearkin.kernels._fitted import FittedKernel
    from nearkin.kernels._graphs import ShortestPath, WeisfeilerLehman
    from nearkin.kernels._kernel import Kernel
    from nearkin.kernels._learned import Learned, learn_kernel
    from nearkin.kernels._loops import exp_single, power_of_two
    from nearkin.kernels._names import WITH_GAMMA, KernelChoice, as_kernel, column_spreads, gamma_for
    from nearkin.kernels._products import FittedLinear, Linear, Polynomial
    from nearkin.kernels._series import GlobalAlignment
    from nearkin.kernels._sets import Convolution, Intersection
    from nearkin.kernels._sparse_rows import FeatureRows, squared_norms
    from nearkin.kernels._stationary import RBF, LocalPeriodic, Periodic, RationalQuadratic
    from nearkin.kernels._strings import Spectrum, Subsequence
    from nearkin.kernels._trees import SubsetTree
else:
    __getattr__, _ = lazy_exports(__name__)

# These are public. The other names above are for nearkin's own packages.
__all__ = [
    "RBF",
    "Convolution",
    "Function",
    "GlobalAlignment",
    "Intersection",
    "Kernel",
    "Learned",
    "Linear",
    "LocalPeriodic",
    "Periodic",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "ShortestPath",
    "Spectrum",
    "Subsequence",
    "SubsetTree",
    "WeisfeilerLehman",
    "check_kernel",
]


def __dir__() -> list[str]:
    return sorted(__all__)
