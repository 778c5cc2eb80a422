"""Take and join rows and columns of whatever the user passed, in its own form."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from nearkin._runtime import NearkinError
from nearkin.data import Data, Input, Table, is_record, is_sparse


def row_count(X: Data) -> int:
    if X is None or isinstance(X, str):
        raise NearkinError(f"X must be a table or a list with one item a row, not {type(X).__name__}")
    if is_record(X):
        return 1
    return int(X.shape[0]) if hasattr(X, "shape") else len(X if isinstance(X, Sized) else np.asarray(X))


def is_per_row(value: object, count: int) -> bool:
    """Whether an argument of `fit` or of a scorer has an entry for each row, and so is split with them."""
    if isinstance(value, str | bytes | Mapping | set | frozenset | type):
        return False
    if hasattr(value, "shape"):
        return tuple(value.shape[:1]) == (count,)
    if hasattr(value, "__len__"):
        return len(value) == count
    return hasattr(value, "__array__") and np.asarray(value).shape[:1] == (count,)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Some rows of X, or of anything else with an entry for each row."""
    if isinstance(X, Table | Input):
        return X.take(rows)
    X = [X] if is_record(X) else X
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if is_sparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "iloc"):  # whose column names may repeat, which narwhals refuses
        return X.take(rows)
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return frame[rows].to_native() if isinstance(frame, nw.DataFrame | nw.Series) else np.asanyarray(X)[rows]


def take_columns(X: Data, positions: np.ndarray, width: int) -> Data:
    """Some of the `width` columns of X."""
    if isinstance(X, Table):
        return X.select(positions)
    if width == 1:  # which may be a list of strings, series or other items
        return X
    if is_sparse(X):
        return X.tocsr()[:, positions]
    if (frame := as_frame(X)) is not None:
        return frame[:, positions.tolist()].to_native()
    is_mixed = isinstance(X, list | tuple) and any(isinstance(cell, str) for row in X for cell in row)
    return np.asarray(X, object if is_mixed else None)[:, positions]


def as_frame(X: Any) -> nw.DataFrame | None:
    """X in narwhals' common form, if it is any library's data frame."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def joined_rows(parts: Sequence[Any]) -> Any:
    """The rows of all parts, in the form of the first."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if is_sparse(first):
        return sparse.vstack([first, *map(sparse.csr_matrix, parts[1:])], "csr")
    if (frame := as_frame(first)) is not None:
        frames, names = (nw.from_native(part, eager_only=True) for part in parts), frame.columns
        aligned = [each if each.columns == names else each.select(names) for each in frames]
        return nw.concat(aligned).to_native()
    return [row for part in parts for row in part] if isinstance(first, list) else np.concatenate(parts)
