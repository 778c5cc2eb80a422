"""Exact path-dependent Shapley values of a sum of trees (Lundberg et al. 2020).

The worth of a set of known columns is the mean leaf value when the row follows the tests on those columns,
and divides as the training rows did at all others. Let each column be known with chance t. A column's Shapley
value is the derivative of the expected worth by its own chance, integrated over t from 0 to 1 (Owen 1972).
That derivative is a polynomial of degree less than the number of columns on a path, so Gauss-Legendre
quadrature is exact, and stays accurate at any depth.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial.legendre import leggauss

from nearkin._runtime import checkpoint
from nearkin.trees._shapley_loops import add_parts, merge_tests

_NODES_IN_BATCH = 20_000


def shapley_values(
    parents: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray,
    followed: np.ndarray,
    values: np.ndarray,
    n_columns: int,
) -> tuple[float, np.ndarray]:
    """Split one row's sum over many trees into a base value and a part for each column.

    The nodes of the trees are listed tree after tree. At a root, only `parents` and `values` are read.

    Parameters
    ----------
    parents : ndarray of shape (n_nodes,)
        Each node's parent, which comes before it, or -1 for a root.
    columns : ndarray of shape (n_nodes, 2)
        The column that the test leading into the node reads, and a second column or -1. A test on two
        columns is known only when both are. Time and memory double with each column that is in some pair.
    shares : ndarray of shape (n_nodes,)
        The share of the parent's training weight that went to the node.
    followed : ndarray of shape (n_nodes,)
        The share of the row that goes from the parent to the node.
    values : ndarray of shape (n_nodes,)
        The values of the leaves, and zero elsewhere.
    n_columns : int
        The number of columns.

    Returns
    -------
    base : float
        The sum of the trees' means over their training rows.
    parts : ndarray of shape (n_columns,)
        What each column adds to that.

    Examples
    --------
    >>> columns = np.array([[-1, -1], [1, -1], [1, -1]])
    >>> base, parts = shapley_values([-1, 0, 0], columns, [1, 0.75, 0.25], [1, 0, 1], [0, 4, 8], 2)
    >>> base, parts.round(9).tolist()
    (5.0, [0.0, 3.0])
    """
    parents, columns = np.asarray(parents, np.int64), np.asarray(columns, np.int64)
    shares, followed, values = (np.require(each, float, ["C", "W"]) for each in (shares, followed, values))
    paired = np.unique(columns[(columns[:, 1] >= 0) & (parents >= 0)])
    bits = np.zeros(n_columns + 1, np.int64)  # the last is that of column -1
    bits[paired] = 1 << np.arange(len(paired))
    sizes = np.zeros(1, np.int64)
    for _ in paired:
        sizes = np.append(sizes, sizes + 1)
    scratch = np.empty(len(sizes)), sizes, np.empty((len(paired) + 1, 3))

    roots = np.flatnonzero(parents < 0)
    starts = roots[np.unique(roots // _NODES_IN_BATCH, return_index=True)[1]].tolist()
    base, parts, paired_parts = 0.0, np.zeros(n_columns), np.zeros(len(paired))
    for start, stop in pairwise([*starts, len(parents)]):
        checkpoint()
        batch, count = slice(start, stop), stop - start
        above = np.maximum(parents[batch] - start, -1)
        first, second = np.where(above >= 0, columns[batch].T, -1).copy()
        masks, links, factors = (
            bits[first] | bits[second],
            np.empty((count, 2), np.int64),
            np.empty((count, 3)),
        )
        merge_tests(above, first, masks, shares[batch], followed[batch], links, factors)
        base += float((values[batch] * factors[:, 2]).sum())
        points, weights = _quadrature((int(links[:, 1].max()) + len(paired)) // 2 + 1)
        tests, sums = (above, masks, shares[batch], followed[batch]), np.empty((count, len(points)))
        add_parts(
            tests, first, values[batch], links, factors, points, weights, sums, *scratch, parts, paired_parts
        )
    parts[paired] = paired_parts
    return base, parts


@cache
def _quadrature(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss-Legendre points and weights between 0 and 1."""
    points, weights = leggauss(count)
    return (points + 1) / 2, weights / 2
