"""What the measures on flat columns share: per-column parameters, sparse rows, and refusals."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError, listing, quoted
from nearkin.data import MAX_NARROW_WIDTH, Matrix, SparseMatrix, Table

# One number for all columns, a list with one for each, or a mapping from some columns to numbers.
PerColumn = float | Sequence[float] | np.ndarray | Mapping | None

FEW_SPARSE_COLUMNS = 256
_MOST_DENSIFIED_CELLS = 1 << 25


def stays_sparse(table: Table) -> bool:
    """Dense arithmetic is so much quicker that a narrow or well-filled matrix is better made dense."""
    if not table.is_sparse or table.is_compact:
        return table.is_sparse
    rows, width = table.values.shape
    return rows * width > _MOST_DENSIFIED_CELLS or (
        width > FEW_SPARSE_COLUMNS and table.values.nnz < 0.05 * rows * width
    )


def is_wide(table: Table) -> bool:
    """Whether even a measure that only works on dense rows should make just a few dense at a time."""
    return table.is_compact or (stays_sparse(table) and table.width > MAX_NARROW_WIDTH)


def has_many_sparse_columns(table: Table) -> bool:
    """Whether a learned measure reads only some of them."""
    return (table.is_sparse or table.is_compact) and len(table.flat) > FEW_SPARSE_COLUMNS


def with_rest_appended(matrix: Matrix, rest: SparseMatrix | None) -> SparseMatrix:
    """One CSR matrix, in which the rest's columns follow the listed ones."""
    listed = sparse.csr_matrix(matrix)
    return listed if rest is None else sparse.hstack([listed, rest], format="csr")


def rest_with(table: Table, gap: float) -> SparseMatrix | None:
    """A copy of the table's rest, with this value for its gaps."""
    if table.rest is None:
        return None
    rest = table.rest.copy()
    np.nan_to_num(rest.data, copy=False, nan=gap)
    return rest


def refuse_gaps(measure: object, table: Table) -> None:
    cells = table.values.data if table.is_sparse else table.values
    if np.isnan(cells).any() or (table.rest is not None and np.isnan(table.rest.data).any()):
        raise NearkinError(
            f"{table.first_cell(np.isnan)} is a gap (NaN), which {measure!r} cannot use here; fill it, "
            "or use Mixed() or Gower()"
        )


def refuse_categories(measure: object, table: Table) -> None:
    for column in np.flatnonzero(table.is_category)[:1]:
        raise NearkinError(
            f"column {quoted(table.flat_name(column))} holds categories, which {measure!r} cannot use; "
            "use Mixed(), Gower() or Hamming(), or choose columns with .on()"
        )


def per_column(name: str, given: PerColumn, table: Table) -> np.ndarray:
    """A number for each flat column, from one number, a list, or a mapping whose default is 1."""
    if given is None or (type(given) is float and 0 <= given < np.inf):
        return np.full(len(table.flat), 1.0 if given is None else given)
    values = np.ones(len(table.flat))
    try:
        if isinstance(given, Mapping):
            for column, value in given.items():
                values[table.flat == table.schema.locate(column)] = value
        elif given is not None:
            numbers = np.array(given, dtype=np.float64)
            values = numbers if numbers.ndim else values * numbers
    except NearkinError:
        raise
    except (TypeError, ValueError):
        raise NearkinError(f"{name} must be numbers, not {given!r}") from None
    if values.shape != table.flat.shape:
        columns = listing(table.schema.name(position) for position in table.flat[:100])
        raise NearkinError(
            f"{name} has {values.size} values; give one for each of {len(table.flat)}: {columns}"
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise NearkinError(f"{name} must be finite numbers, zero or more")
    if table.listed and not isinstance(given, Mapping):
        return values[np.argsort([p for p in dict.fromkeys(table.listed) if p in table.flat])]
    return values


def for_the_rest(given: PerColumn) -> float:
    """What `per_column` gives the columns that a compact table leaves unlisted."""
    return float(given) if given is not None and isinstance(given, (float, Real)) else 1.0
