"""Score pairs of rows by the weighted mean of their columns' agreement."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl
from scipy import sparse

from nearkin.linkage._candidates import MOST_CANDIDATES, Candidates, without_self
from nearkin.linkage._fields import Field
from nearkin.linkage._index import likeliest

# A pair is judged on at least this share of the usual evidence, so that nearly empty rows are not all alike.
_LEAST_EVIDENCE = 0.6
# A sure match has this score and this lead. They teach nothing unless they are so many, and such a share.
_SURE_SCORE, _SURE_LEAD, _FEWEST_SURE, _LEAST_SURE_SHARE = 0.4, 0.15, 20, 0.35
_MOST_PAIRS_OF_SMALL = 10**8
# What is assumed of a column's agreement among matches, and for how many pairs that counts.
_PRIOR_AGREEMENT, _PRIOR_PAIRS = 0.9, 10


class ColumnScorer:
    """`columns` has each column's cells in the first table and, if there is one, in the second.

    As in Fellegi and Sunter (1969), a column weighs more the less often two rows agree in it by chance.
    Between two tables, it weighs less if they write it differently even for sure matches.
    """

    def __init__(self, columns: Sequence[Sequence[pl.Series]]) -> None:
        self._fields, count = [Field.of(parts) for parts in columns], len(columns[0][0])
        self._offset, self._others = count * (len(columns[0]) - 1), len(columns[0][-1])
        self.weights = bits = np.array([each.information() for each in self._fields])
        self._filled = np.array([np.mean(each.places >= 0) for each in self._fields])
        found = self._search(count)
        own = np.repeat(np.arange(count), found.shape[1])
        agreements = self._agreements(own, found.ravel().clip(0) + self._offset).reshape(-1, *found.shape)
        for _ in range(2 if self._offset and len(columns) > 1 else 0):
            self.weights = bits * self._agreement_of_matches(agreements, found) ** 2
        self.candidates = Candidates.ranked(found, self._scores(agreements))

    def _search(self, count: int) -> np.ndarray:
        is_large = count * self._others > _MOST_PAIRS_OF_SMALL
        terms = (each.search_terms(weight, is_large) for each, weight in zip(self._fields, self.weights))
        vectors = sparse.hstack([*chain(*terms)], "csr")
        if self._offset:
            return likeliest(vectors[:count], vectors[count:], MOST_CANDIDATES)
        return without_self(likeliest(vectors, vectors, MOST_CANDIDATES + 1))

    def _agreements(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.stack([each.agreement(left, right) for each in self._fields])

    def _scores(self, agreements: np.ndarray) -> np.ndarray:
        total = sum(weight * np.nan_to_num(each) for weight, each in zip(self.weights, agreements))
        evidence = sum(weight * ~np.isnan(each) for weight, each in zip(self.weights, agreements))
        return total / np.maximum(evidence, _LEAST_EVIDENCE * (self.weights @ self._filled**2) + 1e-300)

    def _agreement_of_matches(self, agreements: np.ndarray, found: np.ndarray) -> np.ndarray:
        scores = np.where(found < 0, 0, self._scores(agreements))
        ordered, places = np.sort(scores, axis=1), scores.argmax(axis=1)
        partners, tops = found[np.arange(len(found)), places], np.zeros(self._others)
        np.maximum.at(tops, partners, ordered[:, -1])
        leads = np.diff(ordered).max(axis=1) >= _SURE_LEAD
        sure = np.flatnonzero(leads & (ordered[:, -1] >= np.maximum(tops[partners], _SURE_SCORE)))
        if len(sure) < max(_FEWEST_SURE, _LEAST_SURE_SHARE * min(len(found), self._others)):
            return np.ones(len(agreements))
        best = agreements[:, sure, places[sure]]
        total = np.nansum(best, axis=1) + _PRIOR_PAIRS * _PRIOR_AGREEMENT
        return total / (np.count_nonzero(~np.isnan(best), axis=1) + _PRIOR_PAIRS)

    def among(self, groups: list[np.ndarray]) -> list[np.ndarray]:
        pairs = [group[np.array(np.triu_indices(len(group), 1))] for group in groups]
        scores = self._scores(self._agreements(*np.concatenate(pairs, axis=1))).round(6)
        return np.split(scores, np.cumsum([each.shape[1] for each in pairs])[:-1])
