"""Brute force: by blocks for any distance, pruned where it can be, and screened for Euclidean ones."""

import math
from collections.abc import Iterator

import numpy as np

from nearkin._runtime import NearkinError, batches, checkpoint, parallel_map
from nearkin.distances import FittedDistance
from nearkin.measures import Norm, Packed, Points, SparsePoints
from nearkin.neighbors._collect_loops import TIE, Candidates, offer_block
from nearkin.neighbors._index import OVERFLOW, Index, Neighborhoods
from nearkin.neighbors._screen_loops import recheck, screen, to_single


def scattered(count: int) -> np.ndarray:
    """0 to count - 1 in an order that soon visits every region, so that sorted data is no worst case."""
    return np.argsort(np.arange(count) * 0.6180339887498949 % 1)


class AllRowsIndex(Index):
    """Every row is a neighbour, so there is nothing to select or sort."""

    def room(self, k: int) -> int:
        return len(self.packed)

    def search(self, queries: Packed, k: int, radius: float) -> Iterator[tuple[np.ndarray, Neighborhoods]]:
        count, rows = len(queries), len(self.packed)
        distances = self.distance.block(queries, self.packed).ravel()
        all_rows = np.tile(np.arange(rows), count)
        yield np.arange(count), Neighborhoods(np.arange(count + 1) * rows, all_rows, distances, False)


class SmallIndex(Index):
    """Selects from all the distances, for so few of them that keeping candidates would cost more."""

    MOST_PAIRS = 40_000

    def search(self, queries: Packed, k: int, radius: float) -> Iterator[tuple[np.ndarray, Neighborhoods]]:
        checkpoint()
        with np.errstate(invalid="ignore"):
            block = self.distance.block(queries, self.packed)
        count = len(block)
        if np.isnan(block.min()):
            raise NearkinError(OVERFLOW)
        # Only a tie with the k-th can lie beyond it.
        kth = np.partition(block, k - 1, axis=1)[:, k - 1 : k]
        owners, rows = (block <= kth * (1 + TIE)).nonzero()
        starts, distances = owners.searchsorted(np.arange(count + 1)), block[owners, rows]
        yield np.arange(count), Neighborhoods(starts, rows, distances, False).trimmed(k, radius)


class BlockIndex(Index):
    batch_size = 128

    def __init__(self, distance: FittedDistance, packed: Packed) -> None:
        super().__init__(distance, packed)
        width = 8192 if isinstance(packed, SparsePoints) else 512
        pieces = [np.arange(start, min(start + width, len(packed))) for start in range(0, len(packed), width)]
        self._tiles = [(pieces[i], packed[pieces[i][0] : pieces[i][-1] + 1]) for i in scattered(len(pieces))]

    def collect(self, queries: Packed, found: Candidates) -> None:
        all_queries = np.arange(len(queries))
        for rows, tile in self._tiles:
            checkpoint()
            offer_block(found, self.values(queries, tile), all_queries, rows[None])


class PruningIndex(Index):
    """The distance itself orders the rows, and gives up on those that its own bounds put too far."""

    batch_size = 256

    def collect(self, queries: Packed, found: Candidates) -> None:
        for near in self.distance.near(queries, self.packed, found.smallest.shape[1], found.bound):
            checkpoint()
            offer_block(found, near.distances, near.queries, np.ascontiguousarray(near.rows))


class ScreenIndex(Index[Points]):
    """Single precision screens, double precision decides.

    With centred rows, the product [q, 1] . [-2x, |x|^2] is |q - x|^2 - |q|^2. In single precision its error
    is at most g (|q| + |x|)^2, with g = (d + 8) 2^-24 (the standard bound for an inner product, plus the
    rounding of its inputs). As |x| <= |q| + |q - x|, that is at most g (8 |q|^2 + 2 |q - x|^2). The margins
    cover it, so the candidates hold every true neighbour; `distances` then recomputes them exactly.
    """

    _TILE = 512
    _WORK_PER_CALL = 1 << 32
    # Beyond this a query's products could overflow, so all rows become its candidates.
    _LARGEST_SQUARE = 1e30
    norm: Norm

    @staticmethod
    def suits(norm: Norm | None) -> bool:
        if norm is None:
            return False
        return norm.power == 2 and not norm.is_category.any() and len(norm.weights) < 100_000

    def __init__(self, distance: FittedDistance, packed: Points, n_jobs: int | None) -> None:
        super().__init__(distance, packed)
        values, root_weights = packed.values, np.sqrt(self.norm.weights)
        # A median, because outliers would pull a mean away from the queries and widen every margin.
        sample = np.sort(values[:: max(1, len(values) // 32)], axis=0)
        self._centre = sample[len(sample) // 2].copy()
        self._error = (values.shape[1] + 8) * 2.0**-24
        self._singles = np.empty((len(values), values.shape[1] + 1), dtype=np.float32)
        self._unit = float(((sample[-1] - sample[0]) * root_weights).max()) or 1.0
        while (largest := self._convert_rows(root_weights, n_jobs)) > self._LARGEST_SQUARE:
            self._unit *= math.sqrt(min(largest, 1e300))

    def _convert_rows(self, root_weights: np.ndarray, n_jobs: int | None) -> float:
        self._stretch = root_weights / self._unit
        values = self.packed.values

        def convert(rows: slice) -> float:
            squares = np.empty(rows.stop - rows.start)
            to_single(values[rows], self._centre, self._stretch, -2.0, self._singles[rows], squares)
            return float(squares.max())

        return max(
            parallel_map(convert, batches(len(values), 1 << 17, n_jobs, 2**19 // values.shape[1] + 1), n_jobs)
        )

    def _single_queries(self, queries: Points) -> tuple[np.ndarray, np.ndarray]:
        singles = np.empty((len(queries), self._singles.shape[1]), np.float32)
        squares = np.empty(len(queries))
        to_single(queries.values, self._centre, self._stretch, 1.0, singles, squares)
        singles[~(squares <= self._LARGEST_SQUARE)] = 0
        singles[:, -1] = 1
        return singles, squares

    def margins(self, queries: Points) -> tuple[float, np.ndarray]:
        _, squares = self._single_queries(queries)
        squares[~(squares <= self._LARGEST_SQUARE)] = np.inf
        underflow = 1e-30
        slack = (26 * self._error * squares + underflow) * self._unit * self._unit + self.norm.floor
        return 1 + 5 * self._error + 4 * TIE, slack

    def _screened_queries(self, queries: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each as [q, 1], its |q|^2, and what turns its scores into squared distances."""
        singles, squares = self._single_queries(queries)
        squares = np.fmin(squares, self._LARGEST_SQUARE)
        return singles, squares, squares * (self._unit * self._unit) + self.norm.initial(queries)

    def _tiles(self, size: int) -> np.ndarray:
        return scattered(-(-len(self._singles) // size)) * size

    def collect(self, queries: Points, found: Candidates) -> None:
        singles, _, offsets = self._screened_queries(queries)
        squared_unit = self._unit * self._unit
        # For many neighbours, a long first tile gives a tight bound, and so saves most of the offers.
        tile = self._TILE * (8 if found.smallest.shape[1] >= 16 and singles.shape[1] <= 128 else 1)
        tiles = self._tiles(tile)
        scores = np.empty(min(len(queries), 256 if tile == self._TILE else 64) * tile, dtype=np.float32)
        step = max(1, self._WORK_PER_CALL // (singles.size * tile))
        for start in range(0, len(tiles), step):
            checkpoint()
            screen(
                singles,
                offsets,
                squared_unit,
                self._singles,
                tiles[start : start + step],
                tile,
                scores,
                found,
            )

    def distances(self, queries: Points, found: Neighborhoods) -> np.ndarray:
        initial, exact = self.norm.initial(queries), found.distances
        recheck(
            queries.values, initial, self.packed.values, self.norm.weights, found.starts, found.rows, exact
        )
        return self.norm.finish(exact)
