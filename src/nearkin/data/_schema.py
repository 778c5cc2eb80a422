"""The columns that a model was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from nearkin.data._kinds import FLAT_KINDS, Kind, kind_text, locate, parse_kind
from nearkin.data._labels import check_unicode


@dataclass(frozen=True)
class Schema:
    """Columns are known by their position in the training data.

    Only the columns that are not numbers are listed, so a million sparse columns cost nothing.
    """

    width: int
    names: tuple[str, ...] | None = None
    kinds: Mapping[int, Kind] = field(default_factory=dict)
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    # How a date or a set is written as text, where the training rows settled it.
    layouts: Mapping[int, str] = field(default_factory=dict)
    # A table or model under this schema has all its columns, but lists only those in use. The *rest* were
    # numbers that were zero in every training row.
    is_compact: bool = False
    # A two-digit year is one of the hundred from this one on. None without dates, and in format 1.
    first_year: int | None = None

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def kind(self, position: int) -> Kind:
        return self.kinds.get(position, Kind.NUMBER)

    def written_kind(self, position: int) -> str:
        """The kind with its layout, like "date:dmy", as `kinds` and `ReadOptions.expected` take it."""
        return kind_text(self.kind(position), self.layouts.get(position))

    def locate(self, column: object) -> int:
        return locate(column, self.names, self.width)

    def export(self) -> dict[str, Any]:
        return {
            "width": self.width,
            "names": self.names,
            "kinds": {position: kind.value for position, kind in self.kinds.items()},
            "categories": dict(self.categories),
            "layouts": dict(self.layouts),
            "is_compact": self.is_compact,
            "first_year": self.first_year,
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Schema":
        schema = cls(
            int(state["width"]),
            None if state["names"] is None else tuple(map(str, state["names"])),
            {int(position): Kind(kind) for position, kind in state["kinds"].items()},
            {int(position): tuple(map(str, names)) for position, names in state["categories"].items()},
            {int(position): str(layout) for position, layout in state["layouts"].items()},
            is_compact=bool(state["is_compact"]),
            first_year=None if state["first_year"] is None else int(state["first_year"]),
        )
        check_unicode(chain(schema.names or (), schema.layouts.values(), *schema.categories.values()), "name")
        for position in schema.layouts:
            parse_kind(schema.written_kind(position))
        with_categories = {position for position, kind in schema.kinds.items() if kind is Kind.CATEGORY}
        if (
            with_categories != set(schema.categories)
            or (schema.names is not None and not len(set(schema.names)) == len(schema.names) == schema.width)
            or (schema.is_compact and (schema.names or not set(schema.kinds.values()) <= set(FLAT_KINDS)))
            or not (schema.first_year is None or 1 <= schema.first_year <= 9900)
            or not 0 <= schema.width < 1 << 31
            or not all(0 <= position < schema.width for position in schema.kinds)
        ):
            raise ValueError("the schema contradicts itself")
        return schema
