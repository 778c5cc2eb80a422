"""Test a distance against the laws that it declares."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError
from nearkin.data import Kind
from nearkin.distances._custom import Function
from nearkin.distances._distance import Distance
from nearkin.distances._measure import Measure

_MOST_ROWS = 200


def sample_matrix(measure: Measure, X: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to 200 rows of X, by number, and the measure between each two of them."""
    random = np.random.default_rng(seed)
    if X is None and measure._row_kind is Kind.TEXT:
        X = ["".join(random.choice(list("abc"), length)) for length in random.integers(12, size=40)]
    table = measure._learn_table(random.normal(size=(40, 3)) if X is None else X)
    rows = np.sort(random.permutation(len(table))[:_MOST_ROWS])
    measure = clone(measure)
    measure._fit(table)
    packed = measure._pack(table)[rows]
    return rows, measure._matrix(packed, packed)


def check_symmetry(measure: Measure, rows: np.ndarray, matrix: np.ndarray, slack: float) -> None:
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > slack)[:1]:
        raise NearkinError(
            f"{measure!r} is not symmetric: rows {rows[i]} and {rows[j]} give {matrix[i, j]:.6g} one way "
            f"and {matrix[j, i]:.6g} the other"
        )


def check_distance(
    distance: Distance | Callable[[Any, Any], float],
    X: Any = None,
    *,
    is_metric: bool | None = None,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> list[str]:
    """Return the laws that held on up to 200 rows of X, or raise NearkinError with a counterexample.

    The triangle inequality is tested if the distance declares `is_metric`, or is a plain function;
    `is_metric=` overrides that. Without X, random strings or rows of three numbers are used.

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
