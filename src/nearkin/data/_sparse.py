"""Move the columns of CSR matrices, at a cost that follows the entries. SciPy's follows the width."""

import numpy as np
from scipy import sparse

from nearkin.data._types import Matrix, SparseMatrix

# Up to this width, a few numbers for each column cost too little to be worth saving.
MAX_NARROW_WIDTH = 2048
_MOST_COLUMNS_AN_ENTRY = 8


def used_columns(matrix: SparseMatrix) -> np.ndarray:
    """The ascending columns that have an entry."""
    if matrix.shape[1] > _MOST_COLUMNS_AN_ENTRY * matrix.nnz:
        return np.unique(matrix.indices).astype(np.int64)
    is_used = np.zeros(matrix.shape[1], dtype=bool)
    is_used[matrix.indices] = True
    return np.flatnonzero(is_used)


def places_among(columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each of `wanted` among the ascending `columns`, or -1."""
    size = int(columns[-1]) + 2 if len(columns) else 1
    if size > _MOST_COLUMNS_AN_ENTRY * len(wanted) and len(columns):
        places = np.searchsorted(columns, wanted)
        return np.where(columns.take(places, mode="clip") == wanted, places, -1)
    lookup = np.full(size, -1, dtype=np.int32)
    lookup[columns] = np.arange(len(columns))
    return lookup.take(wanted, mode="clip")


def split_columns(matrix: SparseMatrix, columns: np.ndarray) -> tuple[SparseMatrix, SparseMatrix | None]:
    """The ascending `columns` side by side, and the entries of all others where they were (None if none)."""
    places, shape = places_among(columns, matrix.indices), (matrix.shape[0], len(columns))
    is_inside = places >= 0
    if is_inside.all():
        return sparse.csr_matrix((matrix.data, places, matrix.indptr), shape), None
    inside, outside = np.flatnonzero(is_inside), np.flatnonzero(~is_inside)
    starts = np.searchsorted(inside, matrix.indptr)
    return (
        sparse.csr_matrix((matrix.data[inside], places[inside], starts), shape),
        sparse.csr_matrix(
            (matrix.data[outside], matrix.indices[outside], matrix.indptr - starts), matrix.shape
        ),
    )


def scatter_columns(matrix: Matrix, columns: np.ndarray, width: int) -> SparseMatrix:
    """A CSR matrix that has those of `matrix` as its ascending `columns`, and zeros elsewhere."""
    rows = sparse.csr_matrix(matrix)
    return sparse.csr_matrix((rows.data, columns[rows.indices], rows.indptr), (rows.shape[0], width))


def drop_unused_columns(
    first: SparseMatrix, second: SparseMatrix
) -> tuple[np.ndarray, SparseMatrix, SparseMatrix]:
    """The columns that either matrix uses, one at least, and both matrices in only those."""
    used = np.unique(np.concatenate([[0], first.indices, second.indices]))
    return used, split_columns(first, used)[0], split_columns(second, used)[0]
