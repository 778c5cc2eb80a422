"""The weighted log loss of scores X B + offset, and its derivatives in B, which is (columns, scores)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import checkpoint, parallel_map
from nearkin.linear._likelihood_loops import bend_softmax, log_loss
from nearkin.linear._matrix import gram, stretches

_NANOSECONDS_A_PIECE = 400_000
_MOST_PIECES = 8


class _Piece:
    """Some rows, with their scores and what follows from those."""

    def __init__(self, matrix: Any, codes: np.ndarray, weights: np.ndarray, offset: np.ndarray) -> None:
        self.matrix, self.codes, self.weights, self.offset = matrix, codes, weights, offset
        self.transposed = matrix.T
        self.scores, self.change, self.probabilities, self.residuals, self.curvature = np.zeros(
            (5, *offset.shape)
        )

    @cached_property
    def single(self) -> np.ndarray:
        return self.matrix.astype(np.float32)

    @cached_property
    def squares(self) -> Any:
        return self.transposed.power(2) if sparse.issparse(self.matrix) else np.square(self.transposed)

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
            bend_softmax(change, self.probabilities, self.codes, self.weights)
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
        for rows in stretches(len(self.codes), ends[-1], 512):
            values = np.ascontiguousarray(
                (matrix[rows].toarray() if sparse.issparse(matrix) else matrix[rows]).T
            )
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
    """The weights add up to one. The rows are cut into pieces by shape alone, so threads change no sum."""

    def __init__(
        self, matrix: Any, codes: np.ndarray, weights: np.ndarray, offset: np.ndarray, n_jobs: int | None
    ) -> None:
        self.matrix, self.weights, self.codes = matrix, weights, codes
        self.is_sparse = sparse.issparse(matrix)
        self.rows, self.width = matrix.shape
        self.scores = offset.shape[1]
        # Rough times in nanoseconds, which choose among methods and never change the answer.
        if self.is_sparse:
            work = matrix.nnz * (1.5 + 0.8 * self.scores)
            self.gram_cost = 0.6 * float(np.square(np.diff(matrix.indptr), dtype=float).sum())
        else:
            work = 0.15 * matrix.size * max(self.scores, 4)
            self.gram_cost = matrix.size * (1 + 0.03 * self.width)
        self.product_cost = 50_000 + work + 3 * offset.size
        count = min(2 * int(self.product_cost / _NANOSECONDS_A_PIECE / 2), _MOST_PIECES, self.rows)
        cuts = [slice(self.rows * i // count, self.rows * (i + 1) // count) for i in range(count)]
        pieces = [_Piece(matrix[cut], codes[cut], weights[cut], offset[cut]) for cut in cuts]
        self._pieces = pieces or [_Piece(matrix, codes, weights, offset)]
        self._n_jobs = n_jobs

    def _each(self, work: Callable[[_Piece], Any]) -> list[Any]:
        if len(self._pieces) > 1:
            return parallel_map(work, self._pieces, self._n_jobs)
        checkpoint()
        return [work(self._pieces[0])]

    def _total(self, work: Callable[[_Piece], np.ndarray]) -> np.ndarray:
        total, *others = self._each(work)
        total = total.astype(np.float64, copy=False)
        for other in others:
            total += other
        return total

    def start(self, slopes: np.ndarray) -> float:
        """Move to `slopes`, and give the loss there."""

        def work(piece: _Piece) -> np.ndarray:
            np.add(piece.matrix @ slopes, piece.offset, out=piece.scores)
            return piece.loss(0.0)

        return float(self._total(work)[0])

    def aim(self, direction: np.ndarray) -> tuple[float, float]:
        """Set the direction of the next steps, and try a whole one."""

        def work(piece: _Piece) -> np.ndarray:
            piece.change = piece.matrix @ direction
            return piece.loss(1.0)

        return tuple(self._total(work).tolist())

    def try_step(self, step: float) -> tuple[float, float]:
        """The loss and its derivative in the step. All derivatives are from then on taken there."""
        return tuple(self._total(lambda piece: piece.loss(step)).tolist())

    def accept(self, step: float) -> None:
        """Make the step that was tried last."""
        for piece in self._pieces:
            piece.scores += step * piece.change

    def largest_change(self, ceiling: float = np.inf) -> float:
        """The most that a whole step changes any row's log odds, those over `ceiling` scaled down to it."""

        def size(scores: np.ndarray) -> np.ndarray:
            return np.abs(scores) if self.scores == 1 else np.ptp(scores, axis=1)

        return max(
            float((size(p.change) / np.maximum(size(p.scores) / ceiling, 1)).max()) for p in self._pieces
        )

    def gradient(self) -> np.ndarray:
        return self._total(lambda piece: piece.transposed @ piece.residuals)

    def hessian_times(self, direction: np.ndarray, single: bool = False) -> np.ndarray:
        if not single:
            return self._total(lambda piece: piece.hessian_times(direction))
        size = np.abs(direction).max()
        rounded = (direction / size).astype(np.float32)
        return self._total(lambda piece: piece.hessian_times(rounded)) * size

    def hessian_diagonal(self) -> np.ndarray:
        return self._total(lambda piece: piece.squares @ piece.curvature)

    def hessian(self, columns: list[np.ndarray] | None = None) -> np.ndarray:
        """For the slopes of the ascending `columns[k]` in each score k, score after score."""
        chosen = columns or [np.arange(self.width)] * self.scores
        return self._total(lambda piece: piece.hessian(chosen))

    @cached_property
    def second_moments(self) -> np.ndarray:
        return self._total(lambda piece: gram(piece.matrix, piece.weights))

    def hessian_blocks(self, single: bool) -> np.ndarray:
        """(scores, columns, columns): nearly the Hessian within each score.

        Rows that are all but certain about a score hardly bend it, so they count as average rows.
        """
        typical = sum(piece.curvature.sum(axis=0) for piece in self._pieces)
        moments = self.second_moments

        def work(piece: _Piece) -> np.ndarray:
            bends = piece.curvature > np.maximum(0.05 * np.outer(piece.weights, typical), 1e-30)
            matrix, counted = piece.single if single else piece.matrix, (piece.curvature * bends).T.copy()
            rest = np.einsum("ik,ik->k", piece.curvature, ~bends)
            return np.stack([gram(matrix, own) + share * moments for own, share in zip(counted, rest)])

        return self._total(work)

    def row_curvature(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The `weights` and `coupling` of a `ColumnQuadratic`."""
        if self.scores == 1:
            return np.concatenate([piece.curvature[:, 0] for piece in self._pieces])[None], None
        coupling = np.ascontiguousarray(np.vstack([piece.probabilities for piece in self._pieces]).T)
        return coupling * self.weights, coupling
