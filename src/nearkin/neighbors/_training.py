"""The rows that a neighbour model keeps, which can be added to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from nearkin.data import Saved, Table, checked_weights, concatenate_tables
from nearkin.measures import FitOptions, Target
from nearkin.neighbors._search import Search


@dataclass(frozen=True, eq=False)
class LabelledRows:
    table: Annotated[Table, Saved("rows", shape=("rows",))]
    # A column for each output: numbers, or the classes' places in the order first seen.
    targets: Annotated[np.ndarray, Saved(dtype=None, shape=("rows", "outputs"))]
    weights: Annotated[np.ndarray, Saved(shape=("rows",))]
    # The others take no part in the model, and are kept only to be answered for. New rows are present if they
    # have weight; in a model from format 1, all are.
    is_present: Annotated[np.ndarray, Saved(dtype=bool, shape=("rows",))]

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.targets, self.weights, self.is_present

    def _after_load(self) -> None:
        if checked_weights(self.weights, len(self.table))[~self.is_present].any():
            raise ValueError("the rows that are present do not fit the weights")


class Snapshot(NamedTuple):
    given: LabelledRows
    present: LabelledRows
    search: Search
    waiting: list[LabelledRows]


class TrainingRows:
    """Added rows wait until the next query, so that adding n rows one by one costs O(n)."""

    def __init__(
        self,
        first: LabelledRows,
        make_search: Callable[[Table, np.ndarray, FitOptions], Search],
        options: FitOptions,
    ) -> None:
        # What a measure learned from the first rows does not hold once there are more.
        self._make_search, self._options = make_search, replace(options, learned=None)
        # One attribute, so that a query on another thread never sees half an update.
        self._state = self._snapshot(first, options)

    def _snapshot(self, given: LabelledRows, options: FitOptions) -> Snapshot:
        is_whole = given.is_present.all()
        arrays = given.arrays if is_whole else [values[given.is_present] for values in given.arrays]
        options = replace(options, target=Target(arrays[0], arrays[1]))
        search = self._make_search(given.table, given.is_present, options)
        present = given if is_whole else LabelledRows(search.table, *arrays)
        return Snapshot(given, present, search, [])

    def add(self, rows: LabelledRows) -> None:
        *_, search, waiting = self._state
        search.pack(rows.table.take(np.flatnonzero(rows.is_present)))  # refuse now what it cannot take
        waiting.append(rows)

    def current(self) -> Snapshot:
        """All rows so far, those of them that are present, and the search among these."""
        state = self._state
        if state.waiting:
            parts = [state.given, *state.waiting]
            arrays = map(np.concatenate, zip(*(part.arrays for part in parts)))
            table = concatenate_tables([part.table for part in parts])
            state = self._state = self._snapshot(LabelledRows(table, *arrays), self._options)
        return state
