"""The vote of the nearest rows as an expression. It follows `_vote_loops.py`, ties included."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, setting
from nearkin.neighbors._collect_loops import TIE
from nearkin.neighbors._vote_loops import TIE_BREAK
from nearkin.symbolic import Expression, join, lookup, where

# Breaking a tie between classes takes a step for each neighbour.
_MOST_NEIGHBORS = 1000


class SymbolicVotes(NamedTuple):
    """Each training row's share of the vote; and the k nearest rows' places and distances, nearest first."""

    votes: Expression
    nearest: Expression
    distances: Expression

    @classmethod
    def of(cls, distances: Expression, k: int, exponent: int, row_weights: np.ndarray) -> "SymbolicVotes":
        nearest = distances.argsmallest(k)
        ordered = distances.at(nearest)
        least, kth = ordered[0], ordered[k - 1]
        is_nearer = distances * (1 + TIE) < kth
        is_tied = (~is_nearer & (distances <= kth * (1 + TIE))).as_number()
        votes = where(is_nearer, 1, is_tied * ((k - is_nearer.as_number().sum()) / is_tied.sum()))
        if exponent:
            ratios = where(distances > least, least / distances, 1)
            votes = votes * (ratios if exponent == 1 else ratios.square())
        votes = votes * row_weights if (row_weights != 1).any() else votes
        return cls(votes / votes.sum(), nearest, ordered)

    def probabilities(self, codes: np.ndarray, prior: np.ndarray) -> Expression:
        k, count = self.nearest.width, len(prior)
        if k > _MOST_NEIGHBORS:
            raise NearkinError(
                f"an export takes a vote of up to {_MOST_NEIGHBORS:,} neighbours, not {k:,}; "
                f"train it again with {setting('n_neighbors', 101)}"
            )
        members = sparse.csr_matrix(
            (np.ones(len(codes)), (np.arange(len(codes)), codes)), (len(codes), count)
        )
        shares = self.votes @ members
        shares = shares / shares.sum()
        running = tied = shares * (1 + 4 * TIE) >= shares.max()
        labels, votes = (self.votes * 0 + codes).at(self.nearest), self.votes.at(self.nearest)
        gathered = join([np.zeros(count)])
        for place in range(k - 1):
            gathered = gathered + lookup(labels[place], np.eye(count)) * votes[place]
            is_as_near = self.distances[place + 1] <= self.distances[place] * (1 + TIE)
            running = running & (is_as_near | _is_level(gathered, running))
        winners = (running & _is_level(join([prior]), running)).as_number()
        level = tied.as_number().sum()
        mean = where(tied, shares / level, 0).sum()
        return where(tied, mean + TIE_BREAK * (level * winners / winners.sum() - 1), shares)


def _is_level(scores: Expression, running: Expression) -> Expression:
    """With the best of the classes that are still running."""
    return scores * (1 + 4 * TIE) >= where(running, scores, 0).max()
