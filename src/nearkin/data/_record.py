"""What was found out about a model on held-out rows, which its file keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from nearkin.data._labels import check_unicode
from nearkin.data._state import Saved


@dataclass(frozen=True)
class Effect:
    """The mean prediction, or score of the class `label`, at some values of a column."""

    label: Annotated[str | None, Saved()]
    kind: Annotated[str, Saved()]
    # Numbers and dates are in `values`, and categories in `names`.
    values: Annotated[tuple[float, ...], Saved(finite=True)]
    names: Annotated[tuple[str, ...], Saved()]
    means: Annotated[tuple[float, ...], Saved(finite=True)]

    def _after_load(self) -> None:
        check_unicode([self.label, *self.names], "name")
        if len(self.means) != len(self.values) + len(self.names):
            raise ValueError("an effect does not fit its values")


@dataclass(frozen=True)
class ColumnImportance:
    """How much the score worsens when a column is shuffled with any that stand in for it, and its effect."""

    name: Annotated[str, Saved()]
    stand_ins: Annotated[tuple[str, ...], Saved()]
    value: Annotated[float, Saved()]
    std_error: Annotated[float, Saved()]
    direction: Annotated[str, Saved()] = ""
    effect: Annotated[Effect | None, Saved()] = None

    @property
    def is_clear(self) -> bool:
        """Whether it is more than two standard errors above zero."""
        return self.value > 2 * self.std_error + 1e-12

    def _after_load(self) -> None:
        check_unicode([self.name, *self.stand_ins, self.direction], "name")


@dataclass(frozen=True, eq=False, repr=False)
class ColumnRanking:
    """The columns, most important first. `score` is the one before any shuffling."""

    metric: Annotated[str, Saved()]
    score: Annotated[float, Saved()]
    n_rows: Annotated[int, Saved(low=1)]
    has_probabilities: Annotated[bool, Saved()]
    entries: Annotated[list[ColumnImportance], Saved()]

    @property
    def distinct_entries(self) -> list[ColumnImportance]:
        """Of columns that stand in for each other, only the first."""
        return list(
            {frozenset([each.name, *each.stand_ins]): each for each in reversed(self.entries)}.values()
        )[::-1]


@dataclass(frozen=True, eq=False)
class Record:
    """`promised` has the scores to expect, of which the first is the one that the model was judged by."""

    # The place among the model's classes of the one that is to be found.
    positive: Annotated[int | None, Saved(low=0)] = None
    promised: Annotated[Mapping[str, float], Saved()] = field(default_factory=dict)
    std_error: Annotated[float | None, Saved()] = None
    importance: Annotated[ColumnRanking | None, Saved()] = None
    # The column that gave the order in time, whose values are bound to rise.
    time: Annotated[str | None, Saved()] = None

    @property
    def metric(self) -> str | None:
        return next(iter(self.promised), None)
