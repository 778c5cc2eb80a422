"""The weighted log loss of scores X B + offset, and its derivatives in B, which is (columns, scores)."""

from collections.abc import Callable

import numpy as np

from nearkin._runtime import cached_property, checkpoint, parallel_map
from nearkin.data import Matrix, is_sparse, to_dense
from nearkin.linear._likelihood_loops import log_loss, softmax_hessian_times
from nearkin.linear._matrix import gram, row_chunks

_NANOSECONDS_PER_CHUNK = 400_000
_MAX_CHUNKS = 8


class _RowChunk:
    """Some rows, with their scores and what follows from those."""

    def __init__(self, matrix: Matrix, codes: np.ndarray, weights: np.ndarray, offset: np.ndarray) -> None:
        self.matrix, self.codes, self.weights, self.offset = matrix, codes, weights, offset
        self.transposed = matrix.T
        arrays = np.zeros((5, *offset.shape))
        self.scores, self.change, self.probabilities, self.residuals, self.curvature = arrays

    @cached_property
    def single(self) -> Matrix:
        return self.matrix.astype(np.float32)

    @cached_property
    def squares(self) -> Matrix:
        return self.transposed.power(2) if is_sparse(self.transposed) else np.square(self.transposed)

    def loss(self, step: float) -> np.ndarray:
        """The loss, and its derivative in the step."""
        derivatives = self.probabilities, self.residuals, self.curvature
        loss = log_loss(self.scores, self.change, step, self.codes, self.weights, *derivatives)
        return np.array([loss, np.vdot(self.residuals, self.change)])

    def hessian_times(self, direction: np.ndarray) -> np.ndarray:
        single = direction.dtype == np.float32
        change = (self.single if single else self.matrix) @ direction
        if change.shape[1] == 1:
            change *= self.curvature
        else:
            softmax_hessian_times(change, self.probabilities, self.codes, self.weights)
        return (self.single.T if single else self.transposed) @ change

    def hessian(self, columns: list[np.ndarray]) -> np.ndarray:
        used = np.unique(np.concatenate(columns))
        matrix = self.matrix if len(used) == self.matrix.shape[1] else self.matrix[:, used]
        if len(columns) == 1:
            return gram(matrix, self.curvature[:, 0])
        ends = np.cumsum([len(chosen) for chosen in columns])
        spans = [slice(end - len(chosen), end) for chosen, end in zip(columns, ends)]
        places = [slice(None) if len(c) == len(used) else np.searchsorted(used, c) for c in columns]
        total, own = np.zeros((ends[-1], ends[-1])), [np.zeros((len(c), len(c))) for c in columns]
        for rows in row_chunks(len(self.codes), ends[-1], 512):
            values = np.ascontiguousarray(to_dense(matrix[rows]).T)
            shares, roots = self.probabilities[rows].T * np.sqrt(self.weights[rows]), self.curvature[rows].T
            spread = np.empty((ends[-1], values.shape[1]))
            for k, (span, place) in enumerate(zip(spans, places)):
                chosen = values[place]
                np.multiply(chosen, shares[k], out=spread[span])
                own[k] += (chosen * roots[k]) @ chosen.T
            total -= spread @ spread.T
        for span, block in zip(spans, own):
            total[span, span] = block
        return total


class Likelihood:
    """The weights add up to one. The rows are cut into chunks by shape alone, so threads change no sum."""

    def __init__(
        self, matrix: Matrix, codes: np.ndarray, weights: np.ndarray, offset: np.ndarray, n_jobs: int | None
    ) -> None:
        self.matrix, self.weights, self.codes = matrix, weights, codes
        self.is_sparse = is_sparse(matrix)
        self.rows, self.width = matrix.shape
        self.scores = offset.shape[1]
        # Rough times in nanoseconds, which choose among methods and never change the answer.
        if is_sparse(matrix):
            work = matrix.nnz * (1.5 + 0.8 * self.scores)
            self.gram_cost = 0.6 * float(np.square(np.diff(matrix.indptr), dtype=float).sum())
        else:
            work = 0.15 * matrix.size * max(self.scores, 4)
            self.gram_cost = matrix.size * (1 + 0.03 * self.width)
        self.product_cost = 50_000 + work + 3 * offset.size
        count = min(2 * int(self.product_cost / _NANOSECONDS_PER_CHUNK / 2), _MAX_CHUNKS, self.rows)
        cuts = [slice(self.rows * i // count, self.rows * (i + 1) // count) for i in range(count)]
        chunks = [_RowChunk(matrix[cut], codes[cut], weights[cut], offset[cut]) for cut in cuts]
        self._chunks = chunks or [_RowChunk(matrix, codes, weights, offset)]
        self._n_jobs = n_jobs

    def _total(self, work: Callable[[_RowChunk], np.ndarray]) -> np.ndarray:
        checkpoint()
        first, *rest = self._chunks
        total, *others = parallel_map(work, self._chunks, self._n_jobs) if rest else [work(first)]
        total = total.astype(np.float64, copy=False)
        for other in others:
            total += other
        return total

    def start(self, slopes: np.ndarray) -> float:
        """Move to `slopes`, and give the loss there."""

        def work(chunk: _RowChunk) -> np.ndarray:
            np.add(chunk.matrix @ slopes, chunk.offset, out=chunk.scores)
            return chunk.loss(0.0)

        return float(self._total(work)[0])

    def set_direction(self, direction: np.ndarray) -> tuple[float, float]:
        """Set the direction of the next steps, and try a whole one."""

        def work(chunk: _RowChunk) -> np.ndarray:
            chunk.change = chunk.matrix @ direction
            return chunk.loss(1.0)

        return tuple(self._total(work).tolist())

    def try_step(self, step: float) -> tuple[float, float]:
        """The loss and its derivative in the step. All derivatives are from then on taken there."""
        return tuple(self._total(lambda chunk: chunk.loss(step)).tolist())

    def accept(self, step: float) -> None:
        """Make the step that was tried last."""
        for chunk in self._chunks:
            chunk.scores += step * chunk.change

    def largest_change(self, ceiling: float = np.inf) -> float:
        """The most that a whole step changes any row's log odds, those over `ceiling` scaled down to it."""

        def size(scores: np.ndarray) -> np.ndarray:
            return np.abs(scores) if self.scores == 1 else np.ptp(scores, axis=1)

        return max(
            float((size(p.change) / np.maximum(size(p.scores) / ceiling, 1)).max()) for p in self._chunks
        )

    def gradient(self) -> np.ndarray:
        return self._total(lambda chunk: chunk.transposed @ chunk.residuals)

    def hessian_times(self, direction: np.ndarray, single: bool = False) -> np.ndarray:
        if not single:
            return self._total(lambda chunk: chunk.hessian_times(direction))
        size = np.abs(direction).max()
        rounded = (direction / size).astype(np.float32)
        return self._total(lambda chunk: chunk.hessian_times(rounded)) * size

    def hessian_diagonal(self) -> np.ndarray:
        return self._total(lambda chunk: chunk.squares @ chunk.curvature)

    def hessian(self, columns: list[np.ndarray] | None = None) -> np.ndarray:
        """For the slopes of the ascending `columns[k]` in each score k, score after score."""
        chosen = columns or [np.arange(self.width)] * self.scores
        return self._total(lambda chunk: chunk.hessian(chosen))

    @cached_property
    def second_moments(self) -> np.ndarray:
        return self._total(lambda chunk: gram(chunk.matrix, chunk.weights))

    def hessian_blocks(self, single: bool) -> np.ndarray:
        """(scores, columns, columns): nearly the Hessian within each score.

        Rows that are all but certain about a score add little curvature, so they count as average rows.
        """
        typical = sum(chunk.curvature.sum(axis=0) for chunk in self._chunks)
        moments = self.second_moments

        def work(chunk: _RowChunk) -> np.ndarray:
            is_curved = chunk.curvature > np.maximum(0.05 * np.outer(chunk.weights, typical), 1e-30)
            matrix, counted = chunk.single if single else chunk.matrix, (chunk.curvature * is_curved).T.copy()
            rest = np.einsum("ik,ik->k", chunk.curvature, ~is_curved)
            return np.stack([gram(matrix, own) + share * moments for own, share in zip(counted, rest)])

        return self._total(work)

    def row_curvature(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The `weights` and `coupling` of a `ColumnQuadratic`."""
        if self.scores == 1:
            return np.concatenate([chunk.curvature[:, 0] for chunk in self._chunks])[None], None
        coupling = np.ascontiguousarray(np.vstack([chunk.probabilities for chunk in self._chunks]).T)
        return coupling * self.weights, coupling
