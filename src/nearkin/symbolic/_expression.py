"""Expressions: for each row, a vector of doubles or of truth values, which operators combine as in NumPy.

A missing value is NaN. Arithmetic passes it on, and every comparison with it is false. It must not reach
`at_least`, `at_most` or a method that combines columns. Both sides of a `where` may be computed.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, Protocol, TypeAlias, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike

from nearkin._runtime import NearkinError, cached_property

Operand: TypeAlias = Union["Expression", ArrayLike]

# Among the keys of `lookup` and `is_in`, which are whole numbers, this stands for a missing value.
GAP_KEY = -1
# ONNX's files hold at most 2 GB.
MOST_CONSTANTS = 200_000_000


class Expression:
    """An operation on some operands, with whatever fixed `details` it has. Operands of width 1 broadcast."""

    # So that an array on the left of an operator leaves the work to the expression on its right.
    __array_ufunc__ = None

    def __init__(
        self, operation: str, operands: Sequence["Expression"], width: int, details: Any = None
    ) -> None:
        self.operation, self.operands, self.width, self.details = operation, tuple(operands), width, details

    @cached_property
    def columns(self) -> list["Expression"]:
        if self.width == 1:
            return [self]
        if self.operation == "join":
            return [column for part in self.operands for column in part.columns]
        if self.operation == "take":
            return [self.operands[0].columns[place] for place in self.details]
        return [Expression("take", [self], 1, [place]) for place in range(self.width)]

    def __getitem__(self, places: ArrayLike | slice) -> "Expression":
        if isinstance(places, int):
            return self.columns[places]
        return join(self.columns[place] for place in np.ravel(np.arange(self.width)[places]))  # type: ignore[index]

    def __add__(self, other: Operand) -> "Expression":
        return _each("add", self, other)

    def __sub__(self, other: Operand) -> "Expression":
        return _each("subtract", self, other)

    def __mul__(self, other: Operand) -> "Expression":
        return _each("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Expression":
        return _each("divide", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Operand) -> "Expression":
        return _each("subtract", other, self)

    def __rtruediv__(self, other: Operand) -> "Expression":
        return _each("divide", other, self)

    def __floordiv__(self, other: Operand) -> "Expression":
        return _each("floor", self / other)

    def __mod__(self, other: Operand) -> "Expression":
        return self - self // other * other

    def __neg__(self) -> "Expression":
        return _each("negative", self)

    def __abs__(self) -> "Expression":
        return _each("abs", self)

    def __gt__(self, other: Operand) -> "Expression":
        return _each("greater", self, other)

    def __ge__(self, other: Operand) -> "Expression":
        return _each("greater_equal", self, other)

    def __lt__(self, other: Operand) -> "Expression":
        return _each("less", self, other)

    def __le__(self, other: Operand) -> "Expression":
        return _each("less_equal", self, other)

    def __and__(self, other: "Expression") -> "Expression":
        return _each("and", self, other)

    def __or__(self, other: "Expression") -> "Expression":
        return _each("or", self, other)

    def __invert__(self) -> "Expression":
        return _each("not", self)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no value yet; use `where`")

    def __matmul__(self, matrix: Any) -> "Expression":
        """With a dense or sparse matrix of constants."""
        if not self.width:
            return constant(np.zeros(matrix.shape[1]))
        return Expression("matmul", [self], matrix.shape[1], _dense(matrix))

    def equals(self, other: Operand) -> "Expression":
        return _each("equal", self, other)

    def is_gap(self) -> "Expression":
        return _each("is_gap", self)

    def is_in(self, keys: Iterable[int]) -> "Expression":
        """For one column of whole numbers."""
        return Expression("is_in", [self], 1, np.array(sorted(keys), np.int64))

    def filled(self, other: Operand) -> "Expression":
        return _each("fill", self, other)

    def as_number(self) -> "Expression":
        """1 where it is true, and otherwise 0."""
        return _each("as_number", self)

    def at_least(self, other: Operand) -> "Expression":
        return _each("maximum", self, other)

    def at_most(self, other: Operand) -> "Expression":
        return _each("minimum", self, other)

    def exp(self) -> "Expression":
        return _each("exp", self)

    def log(self) -> "Expression":
        return _each("log", self)

    def sqrt(self) -> "Expression":
        return _each("sqrt", self)

    def square(self) -> "Expression":
        return self * self

    def sum(self) -> "Expression":
        """In any order. A chain of `+` keeps its order."""
        return Expression("sum", [self], 1) if self.width > 1 else self if self.width else constant(0.0)

    def max(self) -> "Expression":
        return Expression("max", [self], 1) if self.width > 1 else self

    def argmax(self) -> "Expression":
        """The first of equals."""
        return Expression("argmax", [self], 1) if self.width > 1 else constant(0.0)

    def argsmallest(self, count: int) -> "Expression":
        """The places of the smallest values, from the least up."""
        return Expression("argsmallest", [self], count)

    def at(self, places: "Expression") -> "Expression":
        return Expression("at", [self, places], places.width)

    def per_stored_row(self) -> "Expression":
        """Itself, marked as having a column for each of the training rows that a model keeps."""
        return Expression("per_stored_row", [self], self.width)


def _dense(matrix: Any) -> np.ndarray:
    if matrix.shape[0] * matrix.shape[1] > MOST_CONSTANTS:
        raise NearkinError(f"the model has more than {MOST_CONSTANTS:,} numbers; train a smaller one")
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)


def constant(values: Operand) -> Expression:
    if isinstance(values, Expression):
        return values
    values = np.ravel(np.asarray(values, np.float64))
    return Expression("constant", [], len(values), values)


def _each(operation: str, *operands: Operand) -> Expression:
    """An operation on each column."""
    expressions = [*map(constant, operands)]
    [width] = np.broadcast_shapes(*(each.width for each in expressions))
    return Expression(operation, expressions, width)


def where(test: Expression, if_true: Operand, if_false: Operand) -> Expression:
    """Of numbers."""
    return _each("where", test, if_true, if_false)


def join(parts: Iterable[Operand]) -> Expression:
    """Side by side. Columns that were taken from one expression are taken again in one step."""
    merged: list[Expression] = []
    listed = (part for part in map(constant, parts) if part.width)
    for source, group in groupby(listed, lambda part: part.operands[0] if part.operation == "take" else None):
        own = list(group)
        if source is not None and len(own) > 1:
            places = [place for part in own for place in part.details]
            is_whole = places == list(range(source.width))
            own = [source if is_whole else Expression("take", [source], len(places), places)]
        merged += own
    return merged[0] if len(merged) == 1 else Expression("join", merged, sum(part.width for part in merged))


def lookup(key: Expression, values: ArrayLike, keys: ArrayLike | None = None) -> Expression:
    """The row of `values` for one column of whole numbers.

    The ascending `keys` are those of all rows but the last, which is for any other key. By default they count
    from 0.
    """
    values = np.asarray(values, np.float64)
    keys = np.arange(len(values) - 1) if keys is None else np.asarray(keys, np.int64)
    rows = values.reshape(len(keys) + 1, -1)
    return Expression("lookup", [key], rows.shape[1], (keys, rows))


class _HasOperands(Protocol):
    @property
    def operands(self) -> Sequence[Any]: ...


Node = TypeVar("Node", bound=_HasOperands)


def in_order(results: Iterable[Node]) -> list[Node]:
    """All that it takes to compute these, each after its operands. Chains may be too long to recurse."""
    ordered: dict[Node, None] = {}
    waiting = [(each, False) for each in reversed(list(results))]
    while waiting:
        expression, is_ready = waiting.pop()
        if is_ready:
            ordered[expression] = None
        elif expression not in ordered:
            waiting += [(expression, True), *((each, False) for each in reversed(expression.operands))]
    return list(ordered)
