"""Euclidean search among wide rows that vary mostly along a few directions, as images and spectra do."""

import math

import numpy as np

from nearkin._runtime import batches, checkpoint, parallel_map, single_threaded_blas
from nearkin.distances import FittedDistance
from nearkin.measures import Points
from nearkin.neighbors._brute import ScreenIndex
from nearkin.neighbors._collect_loops import Candidates
from nearkin.neighbors._screen_loops import screen, screen_projected

_SAMPLE, _MAX_DIRECTIONS = 512, 128
_MIN_VARIANCE_KEPT = 0.8


def _main_directions(sample: np.ndarray, count: int) -> np.ndarray | None:
    """Orthonormal columns, by a step of subspace iteration (Halko et al. 2011), if they keep enough."""
    sample = sample - sample.mean(axis=0, dtype=np.float64)
    start = sample[:: len(sample) // count][:count]
    basis = np.linalg.qr(sample.T @ (sample @ start.T))[0]
    kept = np.linalg.norm(sample @ basis) ** 2
    return basis if kept > _MIN_VARIANCE_KEPT * np.linalg.norm(sample) ** 2 else None


class ProjectedIndex(ScreenIndex):
    """A projection never lengthens a distance, so short products rule out most rows before the screen.

    On m directions, rounding moves a projected x by at most sqrt(m) g |x|, with g as in `ScreenIndex`. The
    projected square can then exceed the screened one by (3 sqrt(m) + 4) g (|q| + |x|)^2 at most. Twice that
    factor times |q|^2 + |x|^2 is taken off, so no row that the screen would offer is ruled out.
    """

    @staticmethod
    def may_pay(rows: int, width: int, queries: int, k: int) -> bool:
        return width >= 128 and queries >= 500 and rows >= max(4000, 200 * k)

    def __init__(self, distance: FittedDistance, packed: Points, n_jobs: int | None) -> None:
        super().__init__(distance, packed, n_jobs)
        singles = self._singles
        count = min((singles.shape[1] - 1) // 4, _MAX_DIRECTIONS)
        with single_threaded_blas():
            basis = _main_directions(singles[:: len(singles) // _SAMPLE, :-1], count)
        self.is_projected = basis is not None
        if basis is None:
            return
        self._basis = np.pad(basis, (0, 1)).astype(np.float32)
        self._allowance = 2 * (3 * math.sqrt(count) + 4) * self._error
        self._short_rows = np.empty((len(singles), count + 1), np.float32)

        def project(rows: slice) -> None:
            short = np.dot(singles[rows], self._basis, out=self._short_rows[rows])
            short[:, -1] = np.einsum("ij,ij->i", short, short) / 4 - self._allowance * singles[rows, -1]

        parallel_map(project, batches(len(singles), 1 << 14, n_jobs), n_jobs)

    def collect(self, queries: Points, found: Candidates) -> None:
        if not self.is_projected:
            return super().collect(queries, found)
        singles, squares, offsets = self._screened_queries(queries)
        squared_unit, size = self._unit * self._unit, self._TILE
        short = singles @ self._basis
        lengths = np.einsum("ij,ij->i", short, short) - self._allowance * squares
        short_offsets = lengths * squared_unit + self.norm.initial(queries)
        short[:, -1] = 1
        tiles, scores = self._tiles(size), np.empty(len(queries) * size, np.float32)
        # The first tile sets the bounds. While they rule out too little, projections are tried less often.
        next_try = 1
        for number, first in enumerate(tiles):
            checkpoint()
            if number >= next_try:
                projected = short, short_offsets, self._short_rows[first : first + size]
                if screen_projected(
                    projected, singles, offsets, squared_unit, self._singles, first, scores, found
                ):
                    continue
                next_try = 2 * number
            screen(
                singles, offsets, squared_unit, self._singles, tiles[number : number + 1], size, scores, found
            )
