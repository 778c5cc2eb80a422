"""Test a distance against the laws that it declares."""

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Data
from nearkin.distances._custom import Function
from nearkin.distances._distance import Distance
from nearkin.measures import PairFunction, check_symmetry, sample_matrix


def check_distance(
    distance: Distance | PairFunction,
    X: Data | None = None,
    *,
    is_metric: bool | None = None,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> list[str]:
    """Test a distance against the laws that it declares, on up to 200 rows.

    Parameters
    ----------
    distance : Distance or callable
        The distance, or a function of two rows.
    X : table or list of items, optional
        The rows to test on. By default they are random strings, or random rows of three numbers.
    is_metric : bool, optional
        Whether to test the triangle inequality. By default it is tested if the distance declares
        `is_metric`, or is a plain function.
    tolerance : float, default=1e-9
        The rounding error that is allowed, as a share of the largest distance.
    seed : int, default=0
        Seeds the choice of rows.

    Returns
    -------
    list of str
        The laws that held. If one fails, a `NearkinError` gives a counterexample.

    Examples
    --------
    >>> from nearkin.distances import Manhattan
    >>> check_distance(Manhattan(), [[0, 0], [1, 2], [3, 1]])
    ['non-negative', 'zero to itself', 'symmetric', 'triangle inequality']
    """
    if not isinstance(distance, Distance):
        distance = Function(distance, is_metric=True)
    rows, d = sample_matrix(distance, X, seed)
    slack = tolerance * d.max(where=np.isfinite(d), initial=0)
    for i, j in np.argwhere(~(np.isfinite(d) & (d >= 0)))[:1]:
        raise NearkinError(f"{distance!r} gives {d[i, j]} for rows {rows[i]} and {rows[j]}")
    for i in np.flatnonzero(d.diagonal() > slack)[:1]:
        raise NearkinError(f"{distance!r} is not zero from row {rows[i]} to itself, but {d[i, i]:.6g}")
    check_symmetry(distance, rows, d, slack)
    laws = ["non-negative", "zero to itself", "symmetric"]
    if not (distance.is_metric if is_metric is None else is_metric):
        return laws
    for k in range(len(d)):
        for i, j in np.argwhere(d > d[:, [k]] + d[k] + slack)[:1]:
            raise NearkinError(
                f"{distance!r} breaks the triangle inequality: rows {rows[i]} and {rows[j]} are "
                f"{d[i, j]:.6g} apart, but only {d[i, k]:.6g} + {d[k, j]:.6g} by way of row {rows[k]}"
            )
    return [*laws, "triangle inequality"]
