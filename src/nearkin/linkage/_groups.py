"""Turn scored pairs into matches, or into groups of duplicates."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from nearkin._runtime import checkpoint
from nearkin.linkage._candidates import Candidates, Scorer
from nearkin.linkage._loops import assign_greedily

_LARGEST_GROUP, _PAIRS_AT_ONCE = 1000, 1_000_000
# Rows that score below this share of the threshold are never in one group.
_UNLIKE = 0.6


def chosen_places(candidates: Candidates, threshold: float, copies: np.ndarray | None) -> np.ndarray:
    """For each row, the place of its match among its candidates, or -1.

    With `copies`, each partner is used at most so often, and the best pairs choose first.
    """
    is_enough = (candidates.scores >= threshold) & (candidates.rows >= 0)
    if copies is None:
        return is_enough[:, 0] - 1
    order = np.argsort(-candidates.scores[is_enough], kind="stable")
    rows, places = (each[order] for each in np.nonzero(is_enough))
    pairs = np.full(len(is_enough), -1)
    assign_greedily(rows, candidates.rows[rows, places], copies.astype(np.int64), pairs)
    return np.append(places, -1)[pairs]


def _components(candidates: Candidates, threshold: float) -> np.ndarray:
    """Of the pairs that reach the threshold. One that is too large is split at a higher score."""
    first, second, scores = candidates.at_least(threshold)
    count = len(candidates.rows)
    while True:
        graph = sparse.coo_matrix((np.ones(len(first)), (first, second)), (count, count))
        labels = connected_components(graph, directed=False)[1]
        if not (is_crowded := np.bincount(labels)[labels[first]] > _LARGEST_GROUP).any():
            return labels
        kept = ~is_crowded | (scores > np.quantile(scores[is_crowded], 0.2))
        first, second, scores = first[kept], second[kept], scores[kept]


def _scored(scorer: Scorer, groups: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    pairs = np.cumsum([len(each) ** 2 // 2 for each in groups]) // _PAIRS_AT_ONCE
    for places in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(pairs)) + 1) if groups else ():
        some = [groups[place] for place in places.tolist()]
        checkpoint()
        yield from zip(some, scorer.among(some))


def duplicate_groups(scorer: Scorer, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the first row of its group, and its best score with another member, if there is one.

    Linked rows are clustered by average linkage over all their pairs, so a weak link cannot form a chain.
    """
    labels = _components(scorer.candidates, threshold)
    firsts, best = np.arange(len(labels)), np.full(len(labels), np.nan)
    linked = np.flatnonzero(np.bincount(labels)[labels] > 1)
    linked = linked[np.argsort(labels[linked], kind="stable")]
    groups = np.split(linked, np.flatnonzero(np.diff(labels[linked])) + 1) if len(linked) else []
    for rows, scores in _scored(scorer, groups):
        own = np.zeros(len(rows), np.int64)
        if scores.min() < threshold:
            distances = np.where(scores < _UNLIKE * threshold, _LARGEST_GROUP**2, 1 - scores.clip(max=1))
            own = fcluster(linkage(distances, "average"), 1 - threshold + 1e-9, "distance")
        is_together = own[:, None] == own
        firsts[rows] = rows[is_together.argmax(axis=1)]
        best[rows] = np.where(
            is_together.sum(axis=1) > 1, (squareform(scores) * is_together).max(axis=1), np.nan
        )
    return firsts, best
