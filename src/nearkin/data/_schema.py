"""The columns that a model was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Annotated, Any

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data._kinds import FLAT_KINDS, Kind, format_kind, locate_column, parse_kind
from nearkin.data._labels import check_unicode
from nearkin.data._preprocessing import Preprocessing
from nearkin.data._profile import Profile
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
    # The columns that it derives follow the user's. They count in `width`, but are not among the `names`.
    preprocessing: Annotated[Preprocessing | None, Saved(optional=True)] = None
    # What the training rows held. None for very many columns, after `partial_fit`, and in format 1.
    profile: Annotated[Profile | None, Saved(optional=True)] = field(default=None, compare=False, repr=False)

    @property
    def input_width(self) -> int:
        """The number of the user's own columns."""
        return self.width if self.preprocessing is None else self.width - len(self.preprocessing.columns)

    def name(self, position: int) -> str:
        if self.preprocessing is not None and position >= self.input_width:
            return self.derived_name(*self.preprocessing.columns[position - self.input_width][:2])
        return f"x{position}" if self.names is None else self.names[position]

    def derived_name(self, source: int, label: str) -> str:
        name = f"{self.name(source)} ({label})"
        while name in (self.names or ()):
            name += "*"
        return name

    def with_preprocessing(self, steps: Preprocessing) -> "Schema":
        derived = dict(enumerate(steps.columns, self.width))
        added = {position: each.categories for position, each in derived.items() if each.categories}
        kinds, categories = (
            {**self.kinds, **dict.fromkeys(added, Kind.CATEGORY)},
            {**self.categories, **added},
        )
        width = self.width + len(derived)
        return Schema(
            width, self.names, kinds, categories, self.layouts, False, self.first_year, steps, self.profile
        )

    @cached_property
    def inputs(self) -> "Schema":
        """The schema of the user's own columns."""
        width = self.input_width
        kinds = {position: kind for position, kind in self.kinds.items() if position < width}
        categories = {position: each for position, each in self.categories.items() if position < width}
        return replace(self, width=width, kinds=kinds, categories=categories, preprocessing=None)

    @cached_property
    def readers(self) -> dict[bytes, Any]:
        """Where `_records.py` keeps what it has prepared for each choice of columns."""
        return {}

    def sources(self, positions: np.ndarray) -> np.ndarray:
        """For each of these columns, the user's column that it is or that it is derived from."""
        if self.preprocessing is None or not self.preprocessing.columns:
            return positions
        derived = [each.source for each in self.preprocessing.columns]
        return np.append(np.arange(self.input_width), derived)[positions]

    def input_positions(self, positions: np.ndarray) -> np.ndarray:
        """The user's columns that it takes to compute these."""
        if self.input_width == self.width:
            return positions
        return np.unique(self.sources(np.append(positions, np.arange(self.input_width, self.width))))

    def kind(self, position: int) -> Kind:
        return self.kinds.get(position, Kind.NUMBER)

    def written_kind(self, position: int) -> str:
        """The kind with its layout, like "date:dmy", as `kinds` and `ReadOptions.expected` take it."""
        return format_kind(self.kind(position), self.layouts.get(position))

    def locate(self, column: object) -> int:
        return locate_column(column, self.names, self.input_width)

    def _after_load(self) -> None:
        check_unicode(chain(self.names or (), self.layouts.values(), *self.categories.values()), "name")
        for position in self.layouts:
            parse_kind(self.written_kind(position))
        with_categories = {position for position, kind in self.kinds.items() if kind is Kind.CATEGORY}
        if (
            with_categories != set(self.categories)
            or (self.names is not None and not len(set(self.names)) == len(self.names) == self.input_width)
            or (self.is_compact and (self.names or not set(self.kinds.values()) <= set(FLAT_KINDS)))
            or not all(0 <= position < self.width for position in self.kinds)
        ):
            raise ValueError("the schema contradicts itself")
        if (steps := self.preprocessing) is not None:
            inputs, again = self.inputs, self.inputs.with_preprocessing(steps)
            wanted = [(each.source, Kind.DATE) for each in steps.calendar]
            wanted += [(each.source, Kind.TEXT) for each in steps.texts]
            if (
                self.is_compact
                or inputs.width < 1
                or (again.kinds, again.categories) != (self.kinds, self.categories)
                or any(inputs.kind(source) is not kind for source, kind in wanted)
            ):
                raise ValueError("the derived columns do not fit the schema")
        if self.profile is not None and not self.profile.fits(self.input_width, self.inputs.categories):
            raise ValueError("the summary of the training rows does not fit the schema")
