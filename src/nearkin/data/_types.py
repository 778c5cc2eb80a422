"""The types that the packages share in their signatures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from nearkin.data._inputs import Input
    from nearkin.data._table import Table


class SparseMatrix(Protocol):
    """The part of SciPy's CSR and CSC matrices that nearkin uses. SciPy itself ships no types."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]
    dtype: np.dtype
    nnz: int

    @property
    def T(self) -> Self: ...
    def toarray(self, order: str | None = None) -> np.ndarray: ...
    def resize(self, *shape: int) -> None: ...
    def tocsr(self) -> Self: ...
    def tocsc(self) -> Self: ...
    def tocoo(self) -> Any: ...
    def copy(self) -> Self: ...
    def astype(self, dtype: DTypeLike) -> Self: ...
    def sorted_indices(self) -> Self: ...
    def multiply(self, other: "Matrix | float") -> Self: ...
    def power(self, n: int) -> Self: ...
    def mean(self, axis: int) -> np.ndarray: ...
    def sum(self, axis: int | None = None) -> np.ndarray: ...
    def max(self, axis: int) -> Self: ...
    def __abs__(self) -> Self: ...
    def __getitem__(self, key: object) -> Self: ...
    def __mul__(self, other: float) -> Self: ...
    def __truediv__(self, other: float) -> Self: ...
    def __add__(self, other: Self) -> Self: ...
    # Sparse or dense, as the other operand is.
    def __matmul__(self, other: "Matrix") -> Any: ...


class Frame(Protocol):
    """A data frame of pandas, Polars or Arrow."""

    @property
    def columns(self) -> object: ...


class Series(Protocol):
    """A column of a data frame, a list or anything else that holds one value for each row."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[object]: ...


# A dense or a sparse matrix. `is_sparse` and `isinstance(matrix, np.ndarray)` tell mypy which.
Matrix: TypeAlias = np.ndarray | SparseMatrix
# What a user passes as X: a matrix, a frame, a list of rows or of items, one row as a dict, or encoded rows.
Data: TypeAlias = Union[
    np.ndarray, SparseMatrix, Frame, Series, Sequence[object], Mapping[str, object], "Input", "Table"
]
# What a user passes as y, sample_weight or groups.
Vector: TypeAlias = ArrayLike | Series
# Hyperparameters by name, as `set_params` takes them.
Params: TypeAlias = dict[str, Any]


def is_sparse(matrix: object) -> "TypeIs[SparseMatrix]":
    return type(matrix) is not np.ndarray and bool(sparse.issparse(matrix))


def writable_floats(values: np.ndarray) -> np.ndarray:
    """As compiled code takes them: float64, C-ordered and writable. It copies only if it must."""
    return (
        values if values.dtype == np.float64 and values.flags.carray else values.astype(np.float64, order="C")
    )


def to_dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if is_sparse(matrix) else matrix
