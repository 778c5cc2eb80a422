"""Search sparse vectors for their like, in a time that grows only as their number does."""

import numpy as np
from scipy import sparse

from nearkin._runtime import batches, parallel_map
from nearkin.data import SparseMatrix
from nearkin.linkage._loops import find_candidates, pair_products

# The entries of the index that one query may read: at least so many, and its share of the total.
_LEAST_BUDGET, _TOTAL_BUDGET = 5000, 200_000_000
_QUERIES_AT_ONCE, _PAIRS_AT_ONCE = 2000, 100_000


def _arrays(matrix: SparseMatrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    indices, values = matrix.indices.astype(np.int32, copy=False), matrix.data.astype(np.float32, copy=False)
    return matrix.indptr.astype(np.int64), indices, values


def likeliest(queries: SparseMatrix, rows: SparseMatrix, count: int) -> np.ndarray:
    """For each query, up to `count` rows that share its rarest terms, and then -1.

    The search is approximate: common terms, which would take most of the time and tell least, are not read.
    """
    index = rows.T.tocsr()
    rarest_first = np.argsort(np.diff(index.indptr), kind="stable")
    ranks, postings = np.argsort(rarest_first).astype(np.int32), _arrays(index[rarest_first])
    budget = max(_LEAST_BUDGET, _TOTAL_BUDGET // max(queries.shape[0], 1))
    found = np.full((queries.shape[0], count), -1)

    def search(batch: slice) -> None:
        own = queries[batch]
        own = sparse.csr_matrix((own.data, ranks[own.indices], own.indptr), own.shape).sorted_indices()
        sums, touched = np.zeros(rows.shape[0], np.float32), np.empty(rows.shape[0] + 1, np.int32)
        find_candidates(
            _arrays(own), postings, budget, sums, touched, np.empty(count, np.float32), found[batch]
        )

    parallel_map(search, batches(queries.shape[0], _QUERIES_AT_ONCE), label="Searching")
    return found


def products(vectors: SparseMatrix, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of the rows `left[i]` and `right[i]`."""
    arrays, out = _arrays(vectors), np.empty(len(left), np.float32)
    left, right = (np.ascontiguousarray(each, np.int64) for each in (left, right))

    def multiply(batch: slice) -> None:
        pair_products(arrays, left[batch], right[batch], np.zeros(vectors.shape[1], np.float32), out[batch])

    parallel_map(multiply, batches(len(left), _PAIRS_AT_ONCE, smallest=5000))
    return out
