"""Results that list some of the user's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, cached_property
from nearkin.data import (
    Data,
    Kind,
    KindOptions,
    as_input,
    is_identifier_name,
    locate_column,
    parse_kind,
    to_jsonable,
)
from nearkin.workflow._result import Result

# The columns of a result that count rows or places.
_COUNTED = ("row", "match", "candidate", "rank", "group")

Columns = str | int | Sequence[str | int] | None


class Side(NamedTuple):
    """A table of the user's, the column of the result that has its rows, and a prefix for its names.

    `compared` has the columns that decided, which a short text shows first.
    """

    frame: pl.DataFrame
    key: str
    prefix: str = ""
    compared: Sequence[str] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Listing(Result):
    _found: pl.DataFrame
    _sides: tuple[Side, ...]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """What was found, followed by the user's own columns. Rows are counted from 0."""
        columns = {each.name: each for each in self._found}
        for frame, key, prefix, _ in self._sides:
            for column in frame:
                name = prefix + column.name
                while name in columns:
                    name += "_"
                columns[name] = column.gather(self._found[key]).alias(name)
        return pl.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the result in the types of JSON, as the command prints it with `--json`."""
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return to_jsonable(fields | {"rows": self.rows.to_dicts()})


def as_written(result: Listing, *frames: pl.DataFrame | None) -> Listing:
    """With each table's cells as its file has them."""
    sides = (side if own is None else side._replace(frame=own) for side, own in zip(result._sides, frames))
    return replace(result, _sides=tuple(sides))


def parts_of_listing(result: Listing) -> tuple[pl.DataFrame, tuple[Side, ...]]:
    return result._found, result._sides


def counted_from_one(result: Listing) -> pl.DataFrame:
    return result.rows.with_columns(pl.col([name for name in result._found.columns if name in _COUNTED]) + 1)


def numbers_or_null(numbers: np.ndarray) -> pl.Series:
    """Null in place of -1."""
    return pl.Series(numbers, dtype=pl.Int64).replace(-1, None)


def frame_of(X: Data) -> pl.DataFrame:
    """It has no columns if X is sparse."""
    if isinstance(X, list | tuple | np.ndarray) and all(isinstance(each, Real) for each in X[:1]):
        X = pl.DataFrame({"x0": pl.Series(X, strict=False)})
    given = as_input(X)
    if not given.shape[0]:
        raise NearkinError("the table is empty; add rows")
    if given.matrix is not None and not isinstance(given.matrix, np.ndarray):
        return pl.DataFrame()
    names = given.names or [f"x{position}" for position in range(given.shape[1])]
    return pl.DataFrame([given.column(position).alias(name) for position, name in enumerate(names)])


def names_in(frame: pl.DataFrame, columns: Columns) -> list[str]:
    listed = [columns] if isinstance(columns, str | int) else list(columns or ())
    return [frame.columns[locate_column(column, frame.columns, frame.width)] for column in listed]


def kinds_by_name(frame: pl.DataFrame, kinds: KindOptions | None) -> dict[str, Kind]:
    return {names_in(frame, column)[0]: parse_kind(kind)[0] for column, kind in (kinds or {}).items()}


def identifiers_of(frame: pl.DataFrame, kinds: KindOptions | None) -> list[str]:
    """Unlike a learner, this trusts a name such as "id" even for very few rows."""
    given = kinds_by_name(frame, kinds)

    def numbers_the_rows(column: pl.Series) -> bool:
        if column.name in given:
            return given[column.name] is Kind.IDENTIFIER
        if not is_identifier_name(column.name) or column.dtype == pl.Object:
            return False
        distinct = column.drop_nulls().unique()
        # The numbers of two lists that were stacked repeat, but they still leave hardly a number out.
        is_serial = column.dtype.is_integer() and len(distinct) > max(column.count() / 4, 1)
        return len(distinct) == column.count() or (
            is_serial and np.ptp(distinct.to_numpy()) < 2 * len(distinct)
        )

    return [column.name for column in frame if numbers_the_rows(column)]
