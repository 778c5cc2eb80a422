"""The rating expected before any neighbour is asked: a mean, or a sum of biases."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from nearkin._runtime import checkpoint, notify, setting, single_threaded_blas
from nearkin.recommend._ratings import Ratings

# A deviation this small beside the ratings is rounding: five ratings of 0.7 have no variance.
_ROUNDING = 8 * np.finfo(np.float64).eps
_MOST_STEPS = 2000


class RatingBaseline:
    """`kind` is "user" or "item" for that one's mean, or "bias".

    A user's or item's *level* is what is expected when only that one is known: its mean, or the overall
    mean plus its bias.
    """

    def __init__(self, ratings: Ratings, kind: str, penalty: float) -> None:
        matrix = ratings.matrix
        self.kind, self._penalty = kind, penalty
        self._noise = _ROUNDING * max(map(abs, ratings.scale))
        self.mean = _mean(matrix.data)
        users, items = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices
        self.item_counts = np.bincount(items)
        if kind == "bias":
            biases = _biases(matrix, users, self._cleaned(matrix.data - self.mean), penalty)
            self.user_levels, self.item_levels = np.split(self.mean + biases, [matrix.shape[0]])
        else:
            self.user_levels, self.item_levels = _means(users, matrix.data), _means(items, matrix.data)

    def _cleaned(self, deviations: np.ndarray) -> np.ndarray:
        deviations[np.abs(deviations) <= self._noise] = 0
        return deviations

    def expected(self, user_levels: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For known users and items."""
        if self.kind == "bias":
            return user_levels + (self.item_levels - self.mean)[items]
        return user_levels if self.kind == "user" else self.item_levels[items]

    def expected_or_fallback(self, user_levels: np.ndarray, items: np.ndarray) -> np.ndarray:
        """An unknown user has the level NaN, and an unknown item the number -1."""
        item_levels = np.where(items < 0, self.mean, self.item_levels[items])
        with_user = np.where(items < 0, user_levels, self.expected(user_levels, items))
        return np.where(np.isnan(user_levels), item_levels, with_user)

    def deviations(self, user_levels: np.ndarray, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        return self._cleaned(ratings - self.expected(user_levels, items))

    def level_of(self, items: np.ndarray, ratings: np.ndarray) -> float:
        """That of a user with these ratings, while the items' levels stay as they are."""
        if self.kind == "bias":
            return self.mean + float((ratings - self.item_levels[items]).sum()) / (len(items) + self._penalty)
        return _mean(ratings)


def _mean(values: np.ndarray) -> float:
    rough = values.mean()
    return float(rough + (values - rough).mean())


def _means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The second pass takes out the rounding of the first."""
    counts = np.bincount(groups)
    rough = np.bincount(groups, values) / counts
    return rough + np.bincount(groups, values - rough[groups]) / counts


def _biases(matrix: sparse.csr_matrix, users: np.ndarray, centred: np.ndarray, penalty: float) -> np.ndarray:
    """The users' biases, then the items', that minimise

        sum over ratings (r_ui - mean - b_u - b_i)^2 + penalty * (sum b_u^2 + sum b_i^2)

    (Koren, "Factor in the Neighbors", 2010), by conjugate gradients on the normal equations.
    """
    rated = sparse.csr_matrix((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape)
    rated_by, split = rated.T, matrix.shape[0]
    diagonal = np.concatenate([np.diff(matrix.indptr), np.bincount(matrix.indices)]) + float(penalty)
    sums = np.concatenate([np.bincount(users, centred), np.bincount(matrix.indices, centred)])

    def product(biases: np.ndarray) -> np.ndarray:
        checkpoint()
        return diagonal * biases + np.concatenate([rated @ biases[split:], rated_by @ biases[:split]])

    shape = (len(sums), len(sums))
    system = LinearOperator(shape, product, dtype=np.float64)
    scaling = LinearOperator(shape, lambda residual: residual / diagonal, dtype=np.float64)
    with single_threaded_blas():
        biases, unfinished = cg(system, sums, rtol=1e-12, maxiter=_MOST_STEPS, M=scaling)
    if unfinished:
        notify(f"the biases did not settle; raise their penalty, as in {setting('bias_penalty', 5)}")
    return biases
