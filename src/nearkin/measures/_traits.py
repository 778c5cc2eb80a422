"""What a measure declares about itself, so that learners need not know its class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Real

from nearkin.data import Kind

Column = str | int


@dataclass(frozen=True)
class Traits:
    """The defaults are safe for any measure that is compiled and may run on several threads."""

    # It calls Python for each pair, so it is slow and stays on one thread.
    calls_python: bool = False
    # It is compiled, but so slow for each pair that even a few rows repay threads.
    is_costly: bool = False
    # A block is little more than a matrix product, so computing a value again is as quick as storing it.
    is_cheap: bool = False
    # It runs a user's code, so its printed form does not tell what it computes.
    is_custom: bool = False
    # X holds the values already: a column for each training row, in their order.
    is_precomputed: bool = False
    # A block is right only if one of its two sides holds rows that the measure was fitted on.
    has_vocabulary: bool = False
    # What each row of X is, where X has no column names to tell.
    row_kind: Kind | None = None
    # `.on()` chose columns, so the others were left out on purpose.
    names_columns: bool = False
    # The columns that a compact table must list because they are not treated like the rest. None is all.
    listed_columns: tuple[Column, ...] | None = None
    # It reads the columns that a compact table leaves unlisted.
    reads_rest: bool = True
    # It learns from `FitOptions.target`.
    is_supervised: bool = False


def combined_traits(parts: Sequence[Traits]) -> Traits:
    """The traits of a sum or product."""
    calls_python, kinds = any(part.calls_python for part in parts), {part.row_kind for part in parts}
    listed = [part.listed_columns for part in parts if part.listed_columns is not None]
    return Traits(
        calls_python=calls_python,
        is_costly=any(part.is_costly for part in parts) and not calls_python,
        is_cheap=all(part.is_cheap for part in parts),
        is_custom=any(part.is_custom for part in parts),
        is_precomputed=any(part.is_precomputed for part in parts),
        has_vocabulary=any(part.has_vocabulary for part in parts),
        row_kind=kinds.pop() if len(kinds) == 1 else None,
        names_columns=any(part.names_columns for part in parts),
        listed_columns=tuple(chain(*listed)) if len(listed) == len(parts) else None,
        reads_rest=any(part.reads_rest for part in parts),
        is_supervised=any(part.is_supervised for part in parts),
    )


def columns_named_in(*parameters: object) -> tuple[Column, ...] | None:
    """The `listed_columns` of a measure with these per-column parameters. A list speaks of every column."""
    if {type(None), int, float}.issuperset(map(type, parameters)):
        return ()
    if not all(isinstance(parameter, Mapping | Real | None) for parameter in parameters):
        return None
    return tuple(column for parameter in parameters if isinstance(parameter, Mapping) for column in parameter)
