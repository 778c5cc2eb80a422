"""The ratings laid out for finding neighbours, by user or by item."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from nearkin._runtime import parallel_map, thread_count
from nearkin.data import SparseMatrix
from nearkin.recommend._baseline import RatingBaseline
from nearkin.recommend._ratings import Ratings
from nearkin.recommend._vote_loops import NeighborBuffers, tally_queries
from nearkin.recommend._weight_loops import TILE, RatingColumns, RatingLists, WeightBuffers, Weighting, weigh

# From this share filled, reading a whole column in vector steps beats walking its list.
_DENSE_SHARE = 0.25
_DENSE_BYTES = 256 << 20
# Ratings visited by one compiled call, at most, and at least to be worth a thread.
_MOST_WORK, _LEAST_WORK = 100_000_000, 1_000_000
# Work of this many passes over the ratings is worth one more to leave out the rows that cannot vote.
_PASSES_TO_NARROW = 30


@dataclass(frozen=True)
class UserProfile:
    """A user's ratings, in item order. `row` is their place among the training users, or -1."""

    row: int
    items: np.ndarray
    ratings: np.ndarray
    level: float


@dataclass(frozen=True)
class _QueryLists:
    """Where queries find the ratings to compare, and the ratings that vote."""

    profiles: RatingLists
    own_rows: np.ndarray
    costs: np.ndarray  # for each profile, the ratings visited to weigh it
    voters: RatingLists


class Neighborhood:
    """*Rows* are what is compared (users, or items), and *columns* the other of the two."""

    def __init__(self, ratings: Ratings, baseline: RatingBaseline, by: str, similarity: str) -> None:
        self.baseline, self.by, self.similarity = baseline, by, similarity
        matrix = ratings.matrix
        levels = np.repeat(baseline.user_levels, np.diff(matrix.indptr))
        profiles, voters = self._both_ways(matrix, baseline.deviations(levels, matrix.indices, matrix.data))
        lists = voters
        if similarity == "cosine":
            profiles, lists = self._both_ways(matrix, matrix.data)
        self._n_rows = len(profiles.starts) - 1
        self._columns = _with_dense_columns(lists, self._n_rows)
        self._trained = _QueryLists(profiles, np.arange(self._n_rows), self._costs(profiles), voters)

    def _both_ways(self, matrix: SparseMatrix, values: np.ndarray) -> tuple[RatingLists, RatingLists]:
        by_user = sparse.csr_matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        users, items = (_lists(form.indptr, form.indices, form.data) for form in (by_user, by_user.tocsc()))
        return (users, items) if self.by == "user" else (items, users)

    def _costs(self, profiles: RatingLists) -> np.ndarray:
        lengths = np.diff(self._columns.lists.starts)
        return np.add.reduceat(lengths[profiles.members], profiles.starts[:-1])

    def _lists_for(self, askers: Sequence[UserProfile]) -> _QueryLists:
        """With `askers` in place of the training users as those who ask."""
        counts = [len(profile.items) for profile in askers]
        items = np.concatenate([profile.items for profile in askers])
        values = np.concatenate([profile.ratings for profile in askers])
        if self.by == "item" or self.similarity == "pearson":
            values = self.baseline.deviations(np.repeat([p.level for p in askers], counts), items, values)
        lists, trained = _lists(np.cumsum([0, *counts]), items, values), self._trained
        if self.by == "item":
            return _QueryLists(trained.profiles, trained.own_rows, trained.costs, lists)
        own_rows = np.array([profile.row for profile in askers], dtype=np.int64)
        return _QueryLists(lists, own_rows, self._costs(lists), trained.voters)

    def _scratch(self) -> WeightBuffers:
        rows, dense = self._n_rows, len(self._columns.dense) + 3
        return WeightBuffers(
            np.zeros(rows),
            np.zeros(4 * rows),
            np.empty(rows, np.uint32),
            np.empty(4 * TILE),
            np.empty(dense, np.int64),
            np.empty(dense),
        )

    def weights(self, row: int, weighting: Weighting, profile: UserProfile | None = None) -> np.ndarray:
        """The weight of every row with `row`, or with a `profile` in its place."""
        query = self._trained
        if profile is not None and self.by == "user":
            query, row = self._lists_for([profile]), 0
        cells, scratch = slice(*query.profiles.starts[row : row + 2]), self._scratch()
        weigh(query.profiles.members[cells], query.profiles.values[cells], self._columns, weighting, scratch)
        if query.own_rows[row] >= 0:
            scratch.weights[query.own_rows[row]] = 0
        return scratch.weights

    def voters(self, profile: UserProfile, item: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that could vote on a pair, and their deviations."""
        voters, target = self._lists_for([profile]).voters, item if self.by == "user" else 0
        cells = slice(*voters.starts[target : target + 2])
        return voters.members[cells], voters.values[cells]

    def tally(
        self,
        users: np.ndarray,
        items: np.ndarray,
        weighting: Weighting,
        ks: np.ndarray,
        n_jobs: int | None,
        askers: Sequence[UserProfile] = (),
    ) -> np.ndarray:
        """(pairs, ks, 3), as `tally_queries` gives. With `askers`, `users` are places among them."""
        query = self._lists_for(askers) if askers else self._trained
        rows, targets = (users, items) if self.by == "user" else (items, users)
        order = np.argsort(rows)
        rows, targets = rows[order], targets[order]
        n_voters = query.voters.starts[targets + 1] - query.voters.starts[targets]
        work = np.where(np.diff(rows, prepend=-1) > 0, query.costs[rows], 0) + n_voters * len(ks)
        tallies, columns = np.empty((len(rows), len(ks), 3)), self._columns
        if work.sum() > _PASSES_TO_NARROW * len(columns.lists.members):
            columns = _narrowed(columns, query.voters, np.unique(targets))

        def run(batch: slice) -> None:
            buffers, found = (
                NeighborBuffers(*np.empty((4, n_voters[batch].max() + 1))),
                np.empty_like(tallies[batch]),
            )
            sources = (query.profiles, query.own_rows, query.voters, columns)
            tally_queries(
                rows[batch], targets[batch], *sources, weighting, ks, self._scratch(), buffers, found
            )
            tallies[order[batch]] = found

        parallel_map(run, _batches(work, n_jobs), n_jobs, "Predicting" if work.sum() > 8 * _MOST_WORK else "")
        return tallies


def _lists(starts: np.ndarray, members: np.ndarray, values: np.ndarray) -> RatingLists:
    return RatingLists(starts.astype(np.int64), members.astype(np.int32, copy=False).view(np.uint32), values)


def _with_dense_columns(lists: RatingLists, n_rows: int) -> RatingColumns:
    lengths = np.diff(lists.starts)
    filled = np.flatnonzero(lengths >= _DENSE_SHARE * n_rows)
    chosen = filled[np.argsort(-lengths[filled], kind="stable")][: _DENSE_BYTES // (8 * n_rows)]
    slots, dense = np.full(len(lengths), -1), np.full((len(chosen) + 1, n_rows), np.nan)
    slots[chosen] = np.arange(len(chosen))
    for slot, column in enumerate(chosen):
        cells = slice(lists.starts[column], lists.starts[column + 1])
        dense[slot, lists.members[cells]] = lists.values[cells]
    return RatingColumns(lists, slots, dense)


def _narrowed(columns: RatingColumns, voters: RatingLists, targets: np.ndarray) -> RatingColumns:
    """If the targets have few voters, as one user's list by item does, the lists with only those rows."""
    starts, stops, lists = voters.starts[targets], voters.starts[targets + 1], columns.lists
    can_vote = np.zeros(columns.dense.shape[1], dtype=bool)
    if 2 * (stops - starts).sum() > len(can_vote):
        return columns
    for start, stop in zip(starts, stops):
        can_vote[voters.members[start:stop]] = True
    kept = np.flatnonzero(can_vote[lists.members])
    shorter = _lists(np.searchsorted(kept, lists.starts), lists.members[kept], lists.values[kept])
    return columns._replace(lists=shorter)


def _batches(work: np.ndarray, n_jobs: int | None) -> list[slice]:
    """Runs of queries with about the same work, a few for each thread."""
    total, threads = int(work.sum()), thread_count(n_jobs)
    pieces = max(-(-total // _MOST_WORK), min(4 * threads if threads > 1 else 1, total // _LEAST_WORK), 1)
    cuts = np.searchsorted(np.cumsum(work), np.arange(1, pieces) * (total / pieces))
    return [slice(start, stop) for start, stop in pairwise(np.unique([0, *cuts, len(work)]))]
