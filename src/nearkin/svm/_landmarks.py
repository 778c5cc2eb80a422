"""Kernel values between all rows and a few of them, the landmarks, in memory that does not grow with both.

A model on landmarks is f(x) = sum_j beta_j k(z_j, x), with the squared norm beta' K_zz beta. That is a linear
model on Nystrom's features (Williams and Seeger 2001), which are never formed here.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
from scipy import linalg

from nearkin._runtime import NearkinError, batches, cached_property, checkpoint, notify, parallel_map, setting
from nearkin.data import RowIndex
from nearkin.kernels import FittedKernel
from nearkin.measures import Packed, Traits
from nearkin.svm._cholesky import PANEL, factorise
from nearkin.svm._gram import Gram

# What a learner takes as its `landmarks`.
Landmarks = int | str | None

USUAL_LANDMARKS, MOST_LANDMARKS = 4000, 20_000
_EXACT_SLOW_ROWS = 20_000
_CELLS_IN_BLOCK, _BLOCKS_IN_TASK = 1 << 19, 16
_CELLS_IN_SAMPLE = 1 << 23
_LANDMARKS_FOR_DENSITY = 128
# A kernel value costs about as much as this many multiplications in a matrix product.
_COST_OF_VALUE, _COST_OF_SLOW_VALUE, _COST_OF_STORED_VALUE = 30, 3000, 10


def check_landmarks(landmarks: Landmarks) -> None:
    is_count = isinstance(landmarks, Integral) and not isinstance(landmarks, bool) and int(landmarks) > 0
    if not (is_count or landmarks is None or (isinstance(landmarks, str) and landmarks == "auto")):
        raise NearkinError(f"landmarks must be None, 'auto' or a whole number above 0, not {landmarks!r}")


def landmark_count(landmarks: Landmarks, rows: int, automatic: int | None) -> int | None:
    """How many landmarks to fit on, or None for the exact model, which is what all rows would give."""
    count = automatic if isinstance(landmarks, str) else landmarks
    if count is None or count >= rows:
        return None
    if count > MOST_LANDMARKS:
        raise NearkinError(
            f"landmarks can be at most {MOST_LANDMARKS:,}, as memory grows with their square; "
            f"try {setting('landmarks', 4000)}"
        )
    return int(count)


def _is_slow(traits: Traits) -> bool:
    return traits.is_costly or traits.calls_python


def most_exact_rows(traits: Traits, if_quick: int) -> int:
    """Beyond this many rows, an exact fit with such a kernel takes minutes."""
    return min(if_quick, _EXACT_SLOW_ROWS) if _is_slow(traits) else if_quick


def automatic_landmarks(kernel: FittedKernel, packed: Packed, budget: int) -> int | None:
    """For many rows: a count, with a notice. None if the exact solver computes no kernel values anyway."""
    if kernel.traits.is_precomputed or kernel.features(packed[:1]) is not None:
        return None
    # A slow kernel's values should be computed only once, so they must fit the cache.
    count = (
        int(np.clip(budget // (4 * len(packed)), 300, 2000)) if _is_slow(kernel.traits) else USUAL_LANDMARKS
    )
    notify(
        f"an exact fit on {len(packed):,} rows would take minutes, so the model is built on {count:,} of "
        f"them as landmarks; give {setting('landmarks', None)} for the exact model"
    )
    return count


def choose_landmarks(count: int, strata: np.ndarray, seed: int = 0) -> np.ndarray:
    """Random rows, ascending. Each stratum, such as a class, first gets an equal part of half of them."""
    order = np.random.default_rng(seed).permutation(len(strata))
    by_stratum = order[np.argsort(strata[order], kind="stable")]
    sizes = np.unique(strata, return_counts=True)[1]
    ranks = np.empty(len(strata), np.int64)
    ranks[by_stratum] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    is_first = ranks[order] < max(count // (2 * len(sizes)), 1)
    return np.sort(order[np.argsort(~is_first, kind="stable")[:count]])


class LandmarkKernel:
    """K is the matrix of the rows of `gram` against the `landmarks`, which are packed in the same way.

    As many of its first rows are stored as `budget` bytes hold. `penalty` is K_zz, made definite.
    """

    def __init__(
        self, gram: Gram, landmarks: Gram, penalty: np.ndarray, budget: int, n_jobs: int | None
    ) -> None:
        self.gram, self.penalty, self._landmarks = gram, penalty, landmarks
        self.n_jobs = 1 if gram.is_serial else n_jobs
        self._columns, self.count = landmarks.columns(slice(None)), len(landmarks)
        self._height = max(_CELLS_IN_BLOCK // self.count, 1) if not gram.is_slow else 64
        stored = min(len(gram), max(budget, 0) // (self.count * np.dtype(gram.dtype).itemsize))
        self._stored = np.empty((stored, self.count), gram.dtype)

        def store(span: slice) -> None:
            gram.fill(gram.packed[span], self._columns, self._stored[span])

        if stored:
            parallel_map(store, batches(stored, self._height, 1), self.n_jobs, "Comparing rows")

    def __len__(self) -> int:
        return len(self.gram)

    @property
    def pass_cost(self) -> float:
        """Of visiting all of K, in multiplications of a matrix product."""
        each = _COST_OF_SLOW_VALUE if self.gram.is_slow else _COST_OF_VALUE
        stored = self._stored.size
        return stored * _COST_OF_STORED_VALUE + (len(self) * self.count - stored) * each

    @cached_property
    def _isolation(self) -> np.ndarray:
        """How far each row is from most landmarks, which stands in for its leverage."""
        some = self._landmarks.packed[np.arange(0, self.count, -(-self.count // _LANDMARKS_FOR_DENSITY))]

        def density(span: slice) -> np.ndarray:
            return np.square(self.gram.block(self.gram.packed[span], some), dtype=np.float64).mean(axis=1)

        densities = np.concatenate(parallel_map(density, batches(len(self), 2048, 1), self.n_jobs))
        return (np.abs(self.gram.diagonal) + 1e-150) / np.sqrt(densities + 1e-3 * densities.mean() + 1e-300)

    def sample(self, weights: np.ndarray, size: int, seed: int) -> np.ndarray:
        """Weights for about `size` rows, and zeros for the others, that give about the same K' W K.

        An isolated row is the only evidence for its direction, so it is the more likely to be drawn.
        """
        if np.count_nonzero(weights) <= size:
            return weights
        importance = weights * self._isolation + 1e-300 * (weights > 0)
        chances = importance * (size / importance.sum())
        for _ in range(5):
            chances *= size / np.minimum(chances, 1).sum()
        is_drawn = np.random.default_rng(seed).random(len(self)) < chances
        return np.divide(weights, np.minimum(chances, 1), out=np.zeros(len(self)), where=is_drawn)

    def map_blocks(
        self, work: Callable[[Iterator[tuple[np.ndarray, np.ndarray]]], np.ndarray | None], rows: np.ndarray
    ) -> np.ndarray:
        """Add up what `work` gives for groups of these ascending rows. It gets their numbers and blocks of K.

        The groups do not depend on the threads, so the sum does not.
        """
        tasks = [rows[span] for span in batches(len(rows), self._height * _BLOCKS_IN_TASK, 1)]
        total = np.zeros(1)
        for first in range(0, len(tasks), 64):
            parts = parallel_map(lambda own: work(self._blocks(own)), tasks[first : first + 64], self.n_jobs)
            total = sum((part for part in parts if part is not None), total)
        return total

    def _blocks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        buffer = np.empty((min(self._height, len(rows)), self.count), self.gram.dtype)
        for part in np.split(rows, [rows.searchsorted(len(self._stored))]):
            for first in range(0, len(part), self._height):
                checkpoint()
                own = part[first : first + self._height]
                index: RowIndex = slice(own[0], own[-1] + 1) if own[-1] - own[0] < len(own) else own
                if own[0] < len(self._stored):
                    yield own, self._stored[index]
                else:
                    self.gram.fill(self.gram.packed[index], self._columns, buffer[: len(own)])
                    yield own, buffer[: len(own)]

    def add_products(self, matrix: np.ndarray, weights: np.ndarray) -> None:
        """Add K' diag(weights) K to the lower triangle of `matrix`."""
        rows, roots = weights.nonzero()[0], np.sqrt(weights)

        def copy(first: np.ndarray, out: np.ndarray, blocks: Iterator[tuple[np.ndarray, np.ndarray]]) -> None:
            for own, block in blocks:
                place = first.searchsorted(own[0])
                np.multiply(block, roots[own, None], out=out[place : place + len(own)])

        def add(sample: np.ndarray, start: int) -> None:
            panel = slice(start, start + PANEL)
            matrix[panel, : panel.stop] += sample[:, panel].T @ sample[:, : panel.stop]

        for span in batches(len(rows), max(_CELLS_IN_SAMPLE // self.count, 1), 1) if len(rows) else ():
            sample = np.empty((span.stop - span.start, self.count))
            self.map_blocks(partial(copy, rows[span], sample), rows[span])
            parallel_map(partial(add, sample), range(0, self.count, PANEL)[::-1], self.n_jobs)

    def factorised(self, matrix: np.ndarray) -> np.ndarray:
        """The factor of a lower triangle, whose diagonal is raised if rounding has made it indefinite."""
        share = 1e-15
        while True:
            factor = matrix.copy()
            factor.flat[:: self.count + 1] += share * (matrix.trace() or 1)
            if factorise(factor, self.n_jobs):
                return factor
            share *= 30


def penalty_matrix(kernel: FittedKernel, landmarks: Gram, jitter: float, n_jobs: int | None) -> np.ndarray:
    """K_zz, with `jitter` times its mean diagonal added, so that like landmarks get no huge coefficients.

    An indefinite kernel has no norm. Its eigenvalues' signs are then dropped (Oglic and Gartner 2019).
    """
    matrix = replace(landmarks, matrix=None).whole(n_jobs)
    if not kernel.is_psd and not factorise(matrix + 1e-9 * np.diag(np.abs(matrix).max(axis=0)), n_jobs):
        values, vectors = linalg.eigh(matrix)
        matrix = (vectors * np.abs(values)) @ vectors.T
    matrix.flat[:: len(matrix) + 1] += jitter * (matrix.diagonal().mean() or 1)
    return matrix
