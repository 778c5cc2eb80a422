"""All that a format needs to know of a model: its columns, its classes and its answers as expressions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin._runtime import NearkinError, cached_property, counted
from nearkin.data import (
    FLAT_KINDS,
    GAP_MARKS,
    NUMBER_GAP_MARKS,
    Conventions,
    Kind,
    Schema,
    SymbolicRow,
    cannot_export,
    conventions_of,
    symbolic_answers,
)
from nearkin.symbolic import Answers, Expression, join, where

_MOST_COLUMNS = 10_000


class Column(NamedTuple):
    name: str
    kind: Kind
    categories: tuple[str, ...]
    # A number that may have been true or false in training.
    may_be_truth: bool
    # The texts that stand for a missing value.
    marks: list[str]


def _in_usual_cases(marks: Iterable[str]) -> set[str]:
    """The default marks come in every mix of cases, which would swell a query."""
    own = set(marks)
    if not own.issuperset(GAP_MARKS):
        return own
    usual = ("NaN", "NaT", "None")
    return own - {each for each in NUMBER_GAP_MARKS if each not in (each.lower(), each.upper(), *usual)}


@dataclass(frozen=True, eq=False)
class Description:
    row: SymbolicRow
    classes: list[Any] | None
    answers: Answers
    conventions: Conventions

    @classmethod
    def of(cls, model: Any) -> "Description":
        # Another library's model has no schema, and is refused by name when it is asked for its answers.
        schema = getattr(model, "schema_", Schema(0))
        positions = schema.input_positions(getattr(model, "positions_", np.arange(0)))
        if schema.is_compact or len(positions) > _MOST_COLUMNS:
            raise NearkinError(
                f"the model reads {counted(schema.input_width, 'column')}, and an export has an input for "
                f"each; train it on up to {_MOST_COLUMNS:,} dense ones, or use the model file with nearkin"
            )
        positions = np.array(
            [each for each in positions.tolist() if schema.kind(each) in FLAT_KINDS], np.int64
        )
        conventions, cells = conventions_of(model), []
        for position, cell in zip(positions.tolist(), Expression("input", [], len(positions)).columns):
            for number in sorted(conventions.gap_numbers.get(position, ())):
                cell = where(cell.equals(number), np.nan, cell)
            cells.append(cell)
        row = SymbolicRow(schema.inputs, positions, join(cells))
        answers = symbolic_answers(model, row)
        if answers.prediction.width > 1:
            raise cannot_export("a model of several targets", "a model for each")
        if not len(positions):
            raise NearkinError("the model reads no column of numbers, dates or categories to export")
        classes = getattr(model, "classes_", None)
        if classes is not None and classes.dtype.kind in "Mm":
            raise cannot_export("a model whose classes are dates", "one whose classes are text")
        return cls(row, None if classes is None else classes.tolist(), answers, conventions)

    @cached_property
    def columns(self) -> list[Column]:
        schema, profile, columns = self.row.schema, self.row.schema.profile, []
        marks, number_marks = map(_in_usual_cases, (self.conventions.marks, NUMBER_GAP_MARKS))
        for position in self.row.positions.tolist():
            kind, known = schema.kind(position), schema.categories.get(position, ())
            may_be_truth = profile is None or {profile.lowest[position], profile.highest[position]} <= {0, 1}
            own_marks = marks.difference(known) if kind is Kind.CATEGORY else marks | number_marks
            columns.append(Column(schema.name(position), kind, known, may_be_truth, sorted(own_marks)))
        return columns

    @property
    def outputs(self) -> dict[str, Expression]:
        """A classifier's prediction is a place among its classes."""
        answers = self.answers
        outputs = {"prediction": answers.prediction}
        if answers.probabilities is not None:
            outputs["probabilities"] = answers.probabilities
        if answers.interval is not None:
            outputs |= zip(("low", "high"), answers.interval.columns)
        return outputs
