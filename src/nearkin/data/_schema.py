"""The columns that a model was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Annotated

from nearkin.data._kinds import FLAT_KINDS, Kind, format_kind, locate_column, parse_kind
from nearkin.data._labels import check_unicode
from nearkin.data._state import Saved


@dataclass(frozen=True)
class Schema:
    """Columns are known by their position in the training data.

    Only the columns that are not numbers are listed, so a million sparse columns cost nothing.
    """

    width: Annotated[int, Saved(low=0, below=1 << 31)]
    names: Annotated[tuple[str, ...] | None, Saved()] = None
    kinds: Annotated[Mapping[int, Kind], Saved()] = field(default_factory=dict)
    categories: Annotated[Mapping[int, tuple[str, ...]], Saved()] = field(default_factory=dict)
    # How a date or a set is written as text, where the training rows settled it.
    layouts: Annotated[Mapping[int, str], Saved()] = field(default_factory=dict)
    # A table or model under this schema has all its columns, but lists only those in use. The *rest* were
    # numbers that were zero in every training row.
    is_compact: Annotated[bool, Saved()] = False
    # A two-digit year is one of the hundred from this one on. None without dates, and in format 1.
    first_year: Annotated[int | None, Saved(low=1, high=9900)] = None

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def kind(self, position: int) -> Kind:
        return self.kinds.get(position, Kind.NUMBER)

    def written_kind(self, position: int) -> str:
        """The kind with its layout, like "date:dmy", as `kinds` and `ReadOptions.expected` take it."""
        return format_kind(self.kind(position), self.layouts.get(position))

    def locate(self, column: object) -> int:
        return locate_column(column, self.names, self.width)

    def _after_load(self) -> None:
        check_unicode(chain(self.names or (), self.layouts.values(), *self.categories.values()), "name")
        for position in self.layouts:
            parse_kind(self.written_kind(position))
        with_categories = {position for position, kind in self.kinds.items() if kind is Kind.CATEGORY}
        if (
            with_categories != set(self.categories)
            or (self.names is not None and not len(set(self.names)) == len(self.names) == self.width)
            or (self.is_compact and (self.names or not set(self.kinds.values()) <= set(FLAT_KINDS)))
            or not all(0 <= position < self.width for position in self.kinds)
        ):
            raise ValueError("the schema contradicts itself")
