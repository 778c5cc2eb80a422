"""scikit-learn's ways to name a kernel, and the kernel that the columns suggest."""

import math
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, unknown
from nearkin.data import Kind, Params, Table, check_finite
from nearkin.kernels._custom import Precomputed, RowOrMatrixFunction
from nearkin.kernels._graphs import WeisfeilerLehman
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._learned import Learned
from nearkin.kernels._named import ChiSquared, Laplacian
from nearkin.kernels._products import Linear, Polynomial, Sigmoid
from nearkin.kernels._series import GlobalAlignment
from nearkin.kernels._sets import Intersection
from nearkin.kernels._stationary import RBF
from nearkin.kernels._strings import Spectrum
from nearkin.kernels._trees import SubsetTree
from nearkin.measures import FitOptions, Measure, PairFunction, learn_columns, measure_for_columns, traits_of

# What a learner takes as its `kernel`.
KernelChoice = str | Kernel | PairFunction

WITH_GAMMA = ("rbf", "poly", "polynomial", "sigmoid", "laplacian", "chi2")
NAMES = ("linear", *WITH_GAMMA, "cosine", "additive_chi2", "precomputed", "learned")


# Any two series or graphs share much, so their kernels vary little until a Gaussian spreads them out.
_FOR_KIND: dict[Kind, Callable[[], Kernel]] = {
    Kind.TEXT: lambda: Spectrum(3).normalized(),
    Kind.SERIES: lambda: GlobalAlignment().gaussian("scale"),
    Kind.SET: lambda: Intersection().normalized(),
    Kind.TREE: lambda: SubsetTree().normalized(),
    Kind.GRAPH: lambda: WeisfeilerLehman().normalized().gaussian("scale"),
}


def as_kernel(
    kernel: KernelChoice, table: Table, gamma: Any, degree: float, coef0: float, params: Params | None = None
) -> Kernel:
    """A new, unfitted kernel for training rows that have been scaled already."""
    if isinstance(kernel, Kernel):
        if not isinstance(kernel, Precomputed) and traits_of(kernel).is_precomputed:
            raise NearkinError(
                f"a precomputed matrix cannot be part of {kernel!r}; transform the matrix itself"
            )
        return clone(kernel)
    if isinstance(kernel, Measure):
        raise NearkinError(f"{kernel!r} is a distance; give a kernel, such as RBF()")
    if callable(kernel) and not isinstance(kernel, type):
        function = update_wrapper(partial(kernel, **params), kernel) if params else kernel
        return RowOrMatrixFunction(function, bool(getattr(kernel, "is_psd", False)))
    if not isinstance(kernel, str):
        raise NearkinError(f"kernel must be a name, a kernel such as RBF() or a function, not {kernel!r}")
    if kernel not in NAMES:
        raise unknown("kernel", kernel, NAMES)
    if kernel in WITH_GAMMA:
        gamma = 1.0 if kernel == "chi2" and gamma is None else gamma_for(table, gamma)
    if kernel == "rbf":
        for_flat: Kernel = RBF(math.sqrt(0.5 / max(gamma, 1e-300)))
        return measure_for_columns(table, for_flat, _FOR_KIND)
    makers: dict[str, Callable[[], Kernel]] = {
        "linear": Linear,
        "poly": lambda: Polynomial(degree, gamma, coef0),
        "polynomial": lambda: Polynomial(degree, gamma, coef0),
        "sigmoid": lambda: Sigmoid(gamma, coef0),
        "laplacian": lambda: Laplacian(gamma),
        "cosine": lambda: Linear().normalized(),
        "chi2": lambda: ChiSquared(gamma),
        "additive_chi2": ChiSquared,
        "precomputed": Precomputed,
        "learned": Learned,
    }
    return makers[kernel]()


def gamma_for(table: Table, gamma: float | str | None) -> float:
    """ "auto" and None are 1 / columns. "scale" is 1 / (columns * the variance of all cells)."""
    if isinstance(gamma, str) and gamma not in ("scale", "auto"):
        raise NearkinError(f"gamma must be 'scale', 'auto' or a number, not {gamma!r}")
    if gamma == "scale":
        with np.errstate(over="ignore"):
            spread = float(column_spreads(table).sum() + _spread_of_means(table))
        if spread == math.inf:
            raise NearkinError("the numbers are too large to square; give scale='zscore'")
        return 1 / spread if spread > 1e-300 else 1.0
    if gamma is None or gamma == "auto":
        return 1 / max(table.width, 1)
    check_finite("gamma", gamma, 0)
    return float(gamma)


def column_spreads(table: Table) -> np.ndarray:
    """What each flat column adds, on average, to half the squared `Mixed` distance between two rows."""
    if not table.schema.categories and (table.statistics.count == len(table)).all():
        return table.statistics.deviation**2
    learned = learn_columns(table, FitOptions())
    filled = learned["filled"]
    spreads = table.statistics.deviation**2 * filled
    gappy = filled < 1
    spreads[gappy] += (learned["deviation"] ** 2 * filled)[gappy] * (1 - filled[gappy])
    for column in np.flatnonzero(table.is_category):
        shares = np.bincount(np.nan_to_num(table.values[:, column] + 1).astype(np.int64)) / len(table)
        spreads[column] = (1 - shares @ shares) / 2
    return spreads


def _spread_of_means(table: Table) -> float:
    """The variance of all cells holds this too. It has no meaning once there are categories or gaps."""
    stats = table.statistics
    is_plain = len(table.flat) and not table.is_category.any() and (stats.count == len(table)).all()
    if not is_plain:
        return 0.0
    middle, unlisted = stats.mean.sum() / table.width, table.width - len(table.flat)
    return float(((stats.mean - middle) ** 2).sum() + (unlisted * middle**2 if unlisted else 0))
