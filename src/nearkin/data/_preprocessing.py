"""What a named learner does to a table before it reads it. This is part of the model's schema."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from nearkin._runtime import cached_property, quoted
from nearkin.data._bounds import Bounds
from nearkin.data._calendar import CalendarColumn
from nearkin.data._state import Saved
from nearkin.data._text_scores import TextScores


class DerivedColumn(NamedTuple):
    """It is computed from the user's column at `source`. Without `categories` it holds numbers."""

    source: int
    label: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """Limits on the user's numbers, and the columns that are derived from dates and from text."""

    bounds: Annotated[Bounds | None, Saved()]
    calendar: Annotated[tuple[CalendarColumn, ...], Saved()]
    texts: Annotated[tuple[TextScores, ...], Saved()]

    @cached_property
    def columns(self) -> list[DerivedColumn]:
        """In the order in which they follow the user's columns."""
        columns = [DerivedColumn(each.source, each.label, each.categories) for each in self.calendar]
        for text in self.texts:
            columns += [DerivedColumn(text.source, label) for label in text.labels]
            columns += [DerivedColumn(text.source, f"has {quoted(w)}", ("no", "yes")) for w in text.words]
        return columns
