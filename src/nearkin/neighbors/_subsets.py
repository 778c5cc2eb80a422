"""Votes under many subsets of the columns, for distances that add a term for each column."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, cast

import numpy as np

from nearkin._runtime import batches, checkpoint
from nearkin.data import Table
from nearkin.distances import Euclidean, Hamming, Manhattan, Minkowski, Mixed
from nearkin.measures import Norm, Points
from nearkin.neighbors._collect_loops import Candidates, offer_block
from nearkin.neighbors._index import Index

if TYPE_CHECKING:
    from nearkin.neighbors._voting import NeighborsPredictor

_ADDITIVE = (Euclidean, Hamming, Manhattan, Minkowski, Mixed)
_TILE_CELLS, _STACK_CELLS = 1 << 16, 1 << 18


class _PrecomputedIndex(Index):
    """Each query is given as its reduced distances from all training rows."""

    def collect(self, queries: np.ndarray, found: Candidates) -> None:
        offer_block(found, queries, np.arange(len(queries)), np.arange(len(self.packed))[None])


class SubsetVotes:
    """What refits of a model on subsets of its columns would answer for the same test rows."""

    def __init__(self, model: "NeighborsPredictor", queries: Table, norm: Norm) -> None:
        search = model._search
        self._model, self._norm, self._index = model, norm, _PrecomputedIndex(search.distance, search.packed)
        self._rows, self._queries = cast(Points, search.packed), cast(Points, search.pack(queries))
        self._flat = search.table.flat
        # Mixed packs a flag for each column with missing values after the columns themselves.
        self._owners = np.append(np.arange(len(self._flat)), np.array(norm.flagged, np.int64))

    @classmethod
    def of(cls, model: "NeighborsPredictor", queries: Table) -> "SubsetVotes | None":
        """None unless a column's term is the same whichever other columns there are."""
        search = model._search
        distance, norm = search.measure, search.distance.norm
        suits = (
            type(distance) in _ADDITIVE
            and norm is not None
            and norm.power in (1, 2)
            and norm.factor == 1
            and distance.get_params()["weights"] is None
            and not search.table.items
            and model.n_neighbors is not None
            and not callable(model.weights)
        )
        return cls(model, queries, norm) if suits and norm else None

    def __call__(self, kept: np.ndarray, changed: np.ndarray, method: str) -> list[np.ndarray]:
        """For each of the `changed` positions, the answer with it added to `kept`, or removed from it."""
        kept, changed = (np.searchsorted(self._flat, positions) for positions in (kept, changed))
        removes, answers = bool(np.isin(changed, kept).all()), []
        for tile in batches(len(self._queries), max(_TILE_CELLS // len(self._rows), 1), 1):
            queries = self._queries[tile]
            base = self._terms(queries, np.setdiff1d(kept, changed))
            if removes:
                blocks = self._all_but_each(queries, base, changed)
            else:
                blocks = (base + self._terms(queries, column) for column in changed[:, None])
            found = []
            while stack := list(islice(blocks, max(_STACK_CELLS // base.size, 1))):
                checkpoint()
                found.append(self._decided(np.concatenate(stack), method))
            answers.append(np.concatenate(found).reshape(len(changed), len(queries), -1))
        decided = list(np.concatenate(answers, axis=1))
        return [*map(self._model._predictions, decided)] if method == "predict" else decided

    def _terms(self, queries: Points, columns: np.ndarray) -> np.ndarray:
        """The sum of these columns' terms, for each query and training row."""
        if not len(columns):
            return np.zeros((len(queries), len(self._rows)))
        is_wanted = np.zeros(len(self._flat), dtype=bool)
        is_wanted[columns] = True
        norm, packed = self._norm, np.flatnonzero(is_wanted[self._owners])
        gap_costs = None if norm.gap_costs is None else norm.gap_costs[columns]
        part = replace(
            norm, weights=norm.weights[packed], is_category=norm.is_category[packed], gap_costs=gap_costs
        )
        gaps = None if queries.gaps is None else queries.gaps.take(columns, axis=1)
        return part.reduced_block(
            Points(queries.values.take(packed, axis=1), gaps), Points(self._rows.transposed[packed].T)
        )

    def _all_but_each(self, queries: Points, base: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
        """By halves, because subtracting a term from the whole sum would break ties by rounding."""
        if len(columns) == 1:
            yield base
            return
        first, second = np.array_split(columns, 2)
        yield from self._all_but_each(queries, base + self._terms(queries, second), first)
        yield from self._all_but_each(queries, base + self._terms(queries, first), second)

    def _decided(self, block: np.ndarray, method: str) -> np.ndarray:
        model, decided = self._model, np.empty(0)
        k = model._checked_k(model.n_neighbors)
        for which, found in self._index.search(block, k, np.inf):
            part = model._decide_among(found, k, method)
            if not len(decided):
                decided = np.empty((len(block), part.shape[1]), part.dtype)
            decided[which] = part
        return decided
