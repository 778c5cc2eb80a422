"""Who rated what: one rating for each pair, in an order that does not depend on the rows'."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, counted, notify, quoted, row_label
from nearkin.data import Saved, SparseMatrix, Vector, checked_target, checked_weights
from nearkin.recommend._identifiers import Identifiers, SavedIdentifiers, UserItemPairs

# A weight multiplies two sums of squares, which must stay finite.
_LARGEST = 1e50


def checked_ratings(y: Vector, rows: int) -> np.ndarray:
    target = checked_target(y, rows)
    try:
        ratings = np.asarray(target, dtype=np.float64)
    except (TypeError, ValueError):
        word = next(value for value in target.tolist() if not isinstance(value, int | float))
        raise NearkinError(f"ratings must be numbers, not {quoted(word)}") from None
    for row in np.flatnonzero(~(np.abs(ratings) <= _LARGEST))[:1]:
        raise NearkinError(
            f"the rating in {row_label(row)} is {ratings[row]}; keep ratings within ±{_LARGEST}"
        )
    return ratings


@dataclass(frozen=True)
class SavedRatings:
    """Each user's number of ratings, then all their items and ratings, user by user."""

    counts: Annotated[np.ndarray, Saved(dtype=np.int64)]
    items: Annotated[np.ndarray, Saved(dtype=np.int32, low=0)]
    values: Annotated[np.ndarray, Saved(low=-_LARGEST, high=_LARGEST)]

    def as_matrix(self, n_users: int, n_items: int) -> SparseMatrix:
        counts, items = self.counts, self.items
        if (
            counts.shape != (n_users,)
            or not ((counts > 0) & (counts <= n_items)).all()
            or not items.shape == self.values.shape == (counts.sum(),)
            or (items >= n_items).any()
        ):
            raise ValueError("the ratings do not fit the users and items")
        matrix = sparse.csr_matrix((self.values, items, np.cumsum(np.append(0, counts))), (n_users, n_items))
        if not matrix.has_canonical_format:
            raise ValueError("a user's items are repeated or out of order")
        return matrix


@dataclass
class Ratings:
    """`matrix` is users x items, in CSR form. Its stored zeros are ratings, and no row or column is empty."""

    users: SavedIdentifiers
    items: SavedIdentifiers
    matrix: SparseMatrix
    scale: Annotated[tuple[float, float], Saved(low=-_LARGEST, high=_LARGEST, write=list)]

    @classmethod
    def learn(cls, pairs: UserItemPairs, y: Vector, sample_weight: Vector | None = None) -> "Ratings":
        if len(pairs) == 0:
            raise NearkinError("there are no ratings; give at least one (user, item) pair")
        values, weights = checked_ratings(y, len(pairs)), None
        if sample_weight is not None:
            weights = checked_weights(sample_weight, len(pairs))
            kept = np.flatnonzero(weights)
            pairs, values, weights = pairs.take(kept), values[kept], weights[kept] / weights.max()
            if weights.min() < 1:
                notify("sample weights above 0 count only between the ratings of a repeated pair")
        (users, rows), (items, columns) = Identifiers.learn(pairs.users), Identifiers.learn(pairs.items)

        def summed(cells: np.ndarray) -> SparseMatrix:
            return sparse.csr_matrix((cells, (rows, columns)), shape=(len(users), len(items)))

        matrix = summed(values)
        if matrix.nnz < len(values):
            counts = summed(np.ones(len(values)))
            repeated = np.flatnonzero(counts.data > 1)
            totals = counts if weights is None else summed(weights)
            sums = matrix if weights is None else summed(values * weights)
            matrix.data[repeated] = sums.data[repeated] / totals.data[repeated]
            user = users.values[np.searchsorted(matrix.indptr, repeated[0], side="right") - 1]
            notify(
                f"took the mean rating of {counted(len(repeated), 'pair')} rated more than once, such as "
                f"user {quoted(user)} and item {quoted(items.values[matrix.indices[repeated[0]]])}"
            )
        return cls(users, items, matrix, (float(values.min()), float(values.max())))

    def of_user(self, user: int) -> tuple[np.ndarray, np.ndarray]:
        """The items that a user rated, and the ratings."""
        cells = slice(*self.matrix.indptr[user : user + 2])
        return self.matrix.indices[cells], self.matrix.data[cells]

    @property
    def _by_user(self) -> Annotated[SavedRatings, Saved("ratings")]:
        counts = np.diff(self.matrix.indptr).astype(np.int64)
        return SavedRatings(counts, self.matrix.indices.astype(np.int32), self.matrix.data)

    @_by_user.setter
    def _by_user(self, saved: SavedRatings) -> None:
        self.matrix = saved.as_matrix(len(self.users), len(self.items))
        is_rated = np.bincount(saved.items, minlength=len(self.items)) > 0
        if not (self.matrix.nnz and is_rated.all() and self.scale[0] <= self.scale[1]):
            raise ValueError("the ratings do not fit the items or the scale")
