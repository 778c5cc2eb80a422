"""Who rated what: one rating for each pair, in an order that does not depend on the rows'."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, counted, notify, quoted, row_label
from nearkin.data import checked_target, checked_weights
from nearkin.recommend._identifiers import Identifiers, Pairs

# A weight multiplies two sums of squares, which must stay finite.
_LARGEST = 1e50


def checked_ratings(y: Any, rows: int) -> np.ndarray:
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
class Ratings:
    """`matrix` is users x items, in CSR form. Its stored zeros are ratings, and no row or column is empty."""

    users: Identifiers
    items: Identifiers
    matrix: Any
    scale: tuple[float, float]

    @classmethod
    def learn(cls, pairs: Pairs, y: Any, sample_weight: Any = None) -> "Ratings":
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

        def summed(cells: np.ndarray) -> Any:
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

    def export(self) -> dict[str, Any]:
        return {"users": self.users.export(), "items": self.items.export(), "scale": list(self.scale)} | {
            "ratings": export_rows(np.diff(self.matrix.indptr), self.matrix.indices, self.matrix.data)
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Ratings":
        users, items = Identifiers.restore(state["users"]), Identifiers.restore(state["items"])
        matrix = restore_rows(state["ratings"], len(users), len(items))
        lowest, highest = map(float, state["scale"])
        if not (matrix.nnz and matrix.getnnz(axis=0).all() and -_LARGEST <= lowest <= highest <= _LARGEST):
            raise ValueError("the ratings do not fit the items or the scale")
        return cls(users, items, matrix, (lowest, highest))


def export_rows(counts: Any, items: np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each user's number of ratings, then all their items and ratings, user by user."""
    return {"counts": np.asarray(counts, np.int64), "items": items.astype(np.int32), "values": values}


def restore_rows(state: dict[str, Any], n_users: int, n_items: int) -> Any:
    counts, items = (np.asarray(state[name]).astype(np.int64) for name in ("counts", "items"))
    values = np.array(state["values"], dtype=np.float64)
    if (
        counts.shape != (n_users,)
        or not ((counts > 0) & (counts <= n_items)).all()
        or not items.shape == values.shape == (counts.sum(),)
        or not ((items >= 0) & (items < n_items) & (np.abs(values) <= _LARGEST)).all()
    ):
        raise ValueError("the ratings do not fit the users and items")
    matrix = sparse.csr_matrix((values, items, np.cumsum(np.append(0, counts))), shape=(n_users, n_items))
    if not matrix.has_canonical_format:
        raise ValueError("a user's items are repeated or out of order")
    return matrix
