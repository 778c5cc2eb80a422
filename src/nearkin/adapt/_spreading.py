"""Spread labels over the graph of nearest neighbours (Zhou, Bousquet, Lal, Weston and Schölkopf 2004).

Solves (I - alpha S) F = seeds, where S = D^(-1/2) W D^(-1/2) and W has the edges' weights.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from nearkin._runtime import checkpoint
from nearkin.data import SparseMatrix

_ALPHA = 0.99
_TOLERANCE = 1e-8
# Scores fade with each step from a label. Below this share of the largest they are mostly the solver's error.
_MIN_SCORE = 1e-6
# The condition number is at most (1 + alpha) / (1 - alpha), so the tolerance is met in about 150 steps.
_MAX_STEPS = 300


def spread(distances: np.ndarray, neighbors: np.ndarray, seeds: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """For each row, a weighted mean of the labelled rows' `seeds`, or NaN if no path leads to one.

    `mass` is each row's weight, and zero for a row without a label.
    """
    graph = _graph(distances, neighbors)
    roots = np.sqrt(np.asarray(graph.sum(axis=1)).ravel())
    smoothing = sparse.diags(_ALPHA / roots) @ graph @ sparse.diags(1 / roots)
    scores = _solve(smoothing.tocsr(), np.column_stack([seeds * mass[:, None], mass]) / mass.max())
    is_clear = scores[:, -1] > _MIN_SCORE * scores[:, -1].max()
    means = scores[:, :-1] / np.where(is_clear, scores[:, -1], np.nan)[:, None]
    if not is_clear.all():
        graph.data = 1 - np.log(graph.data)
        *_, nearest = dijkstra(graph, indices=is_clear.nonzero()[0], return_predecessors=True, min_only=True)
        faint = ~is_clear & (nearest >= 0)
        means[faint] = means[nearest[faint]]
    return means


def _graph(distances: np.ndarray, neighbors: np.ndarray) -> SparseMatrix:
    """Symmetric, with weights exp(-4 (d / r)^2), where r is the distance of the row's farthest neighbour."""
    count, k = neighbors.shape
    reach = distances[:, -1:]
    is_inside = distances < reach
    ratios = np.divide(distances, reach, out=(distances > 0) * 1.0, where=is_inside)
    weights = np.exp(-4 * ratios**2)
    graph = sparse.csr_matrix((weights.ravel(), neighbors.ravel(), np.arange(count + 1) * k), (count, count))
    return (graph + graph.T) / 2


def _solve(smoothing: SparseMatrix, right_sides: np.ndarray) -> np.ndarray:
    """Conjugate gradients on all columns at once, so that one pass over the graph serves them all."""
    solution, residual, direction = np.zeros_like(right_sides), right_sides.copy(), right_sides.copy()
    squares = np.einsum("ij,ij->j", residual, residual)
    enough = _TOLERANCE**2 * squares
    for _ in range(_MAX_STEPS):
        if not (is_active := squares > enough).any():
            break
        checkpoint()
        image = direction - smoothing @ direction
        step = np.divide(squares, np.einsum("ij,ij->j", direction, image), out=0 * squares, where=is_active)
        solution += step * direction
        residual -= step * image
        before, squares = squares, np.einsum("ij,ij->j", residual, residual)
        direction *= np.divide(squares, before, out=0 * squares, where=is_active)
        direction += residual
    return solution
