"""A hypothesis in the user's own columns and values."""

import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import NearkinError, printable, quoted
from nearkin.concepts._boxes import LARGEST, is_free
from nearkin.data import Kind, Schema, date_text


@dataclass(frozen=True)
class Interval:
    """A range of numbers that a hypothesis accepts in one column.

    Attributes
    ----------
    low, high : float
        The ends of the range. A side without a bound is infinite.
    closed : bool
        Whether the ends themselves belong to the range.

    Examples
    --------
    >>> 3 in Interval(1, 3), 3 in Interval(1, 3, closed=False)
    (True, False)
    """

    low: float
    high: float
    closed: bool = True

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high if self.closed else self.low < value < self.high


class Hypothesis(Mapping[str, str | Interval]):
    """A conjunction of conditions, which maps each column that it restricts to a category or an `Interval`.

    A fitted `VersionSpace` makes these; they are not built by hand.

    Examples
    --------
    >>> import nearkin as nk
    >>> hypothesis = nk.VersionSpace().fit([[1], [3], [4]], ["no", "yes", "yes"]).specific_["yes"]
    >>> print(hypothesis)
    3 <= x0 <= 4
    >>> hypothesis.bounds("x0")
    (3.0, 4.0)
    """

    def __init__(
        self, conditions: Mapping[str, str | Interval], schema: Schema, listed: Set[int] | None = None
    ) -> None:
        """Given the `listed` columns of a compact schema, it also requires a zero in each of the others."""
        self._conditions, self._schema, self._listed = dict(conditions), schema, listed

    def __getitem__(self, column: str) -> str | Interval:
        if self._listed is not None and str(column)[1:].isdecimal():
            position = int(str(column)[1:])
            is_unlisted = position < self._schema.width and position not in self._listed
            if is_unlisted and self._schema.name(position) == column:
                return Interval(0.0, 0.0)
        return self._conditions[column]

    def __iter__(self) -> Iterator[str]:
        if self._listed is None:
            return iter(self._conditions)
        return filter(self.__contains__, map(self._schema.name, range(self._schema.width)))

    def __len__(self) -> int:
        return len(self._conditions) + (0 if self._listed is None else self._schema.width - len(self._listed))

    def bounds(self, column: str | int) -> tuple[float, float]:
        """(low, high) in a column of numbers, infinite where it is free. Dates are seconds since 1970."""
        position = self._position(column)
        if self._schema.kind(position) is Kind.CATEGORY:
            raise NearkinError(f"column {quoted(column)} holds categories, so it has no bounds; use .get()")
        interval = self.get(self._schema.name(position))
        return (interval.low, interval.high) if isinstance(interval, Interval) else (-math.inf, math.inf)

    def _position(self, column: str | int) -> int:
        is_made_up = self._schema.names is None and str(column)[:1] == "x" and str(column)[1:].isdecimal()
        return self._schema.locate(int(str(column)[1:]) if is_made_up else column)

    def _condition_text(self, column: str) -> str:
        condition, name = self[column], printable(column)
        if isinstance(condition, str):
            return f"{name} = {printable(condition)}"
        is_date = bool(self._schema.kinds) and self._schema.kind(self._position(column)) is Kind.DATE
        low, high = (_number_text(bound, is_date) for bound in (condition.low, condition.high))
        below, above = ("<=", ">=") if condition.closed else ("<", ">")
        if condition.low == condition.high:
            return f"{name} = {low}"
        if condition.low == -math.inf:
            return f"{name} is not missing" if condition.high == math.inf else f"{name} {below} {high}"
        return (
            f"{name} {above} {low}" if condition.high == math.inf else f"{low} {below} {name} {below} {high}"
        )

    def __str__(self) -> str:
        return " and ".join(map(self._condition_text, self)) or "anything"

    def __repr__(self) -> str:
        return f"<{self}>"


def as_hypothesis(
    box: np.ndarray, schema: Schema, positions: np.ndarray, closed: bool = True, is_specific: bool = False
) -> Hypothesis:
    """Unless `closed`, the box's bounds are the floats next to values that it leaves out."""

    def bound(value: float, outwards: float) -> float:
        if value == math.copysign(LARGEST, outwards):
            return outwards
        return (value if closed else math.nextafter(value, outwards)) + 0.0

    conditions: dict[str, str | Interval] = {}
    restricted = ~is_free(box)
    for position, low, high in zip(positions[restricted].tolist(), *box[:, restricted].tolist()):
        conditions[schema.name(position)] = (
            schema.categories[position][int(low)]
            if position in schema.categories
            else Interval(bound(low, -math.inf), bound(high, math.inf), closed)
        )
    return Hypothesis(
        conditions, schema, set(positions.tolist()) if is_specific and schema.is_compact else None
    )


def _number_text(value: float, is_date: bool) -> str:
    if is_date and (text := date_text(value)):
        return text
    return f"{value:.15g}"
