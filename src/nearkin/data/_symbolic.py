"""A row whose cells are expressions, from which a model describes its answers for an export."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, listing, option, worded
from nearkin.data._kinds import FLAT_KINDS
from nearkin.data._schema import Schema
from nearkin.symbolic import Expression, join


@dataclass(frozen=True, eq=False)
class SymbolicRow:
    """`cells` has the user's flat columns at `positions`, as a table holds them.

    All unseen categories have the code after the last known one.
    """

    schema: Schema
    positions: np.ndarray
    cells: Expression

    def select(self, positions: np.ndarray) -> Expression:
        return self.cells[np.searchsorted(self.positions, positions)]

    def read_by(self, model: Any) -> Expression:
        """What `model.encode_rows` gives."""
        schema, steps = model.schema_, model.schema_.preprocessing
        given = schema.input_positions(model.positions_)
        _refuse_items(schema, given.tolist())
        for position in given.tolist():
            own, shared = (
                (each.kind(position), each.categories.get(position)) for each in (schema, self.schema)
            )
            if own != shared:
                raise NearkinError(
                    f"the models read the column {listing([schema.name(position)])} in different ways, which "
                    "an export cannot; give them all the same kinds"
                )
        values = self.select(given)
        if steps is None:
            return values
        if steps.bounds is not None:
            values = steps.bounds.of_columns(given).symbolic(values)
        calendar = [each.symbolic(self.select(np.array([each.source]))) for each in steps.calendar]
        flat = np.append(given, np.arange(schema.input_width, schema.width))
        return join([values, *calendar])[np.searchsorted(flat, model.positions_)]


def cannot_export(what: str, nearest: str = "any learner that compare tries") -> NearkinError:
    return NearkinError(f"{what} cannot be exported; {nearest} can")


def _refuse_items(schema: Schema, positions: list[int]) -> None:
    if not (items := [position for position in positions if schema.kind(position) not in FLAT_KINDS]):
        return
    names, kinds = (
        [*map(schema.name, items)],
        dict.fromkeys(schema.kind(position).value for position in items),
    )
    which = "it" if len(items) == 1 else "them"
    advice = worded(
        command=f"train it again with {' '.join(option('ignore', name) for name in names[:8])}",
        python=f"train it again without {which}",
    )
    advice = f"{advice}, or " if len(items) < len(positions) else ""
    raise NearkinError(
        f"the model reads {listing(names)} ({', '.join(kinds)}), and an export takes only numbers, dates and "
        f"categories; {advice}use the model file with nearkin"
    )
