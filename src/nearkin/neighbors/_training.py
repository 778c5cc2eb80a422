"""The rows that a neighbour model keeps, which can be added to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.data import Table, concatenate
from nearkin.neighbors._search import Search


class LabelledRows(NamedTuple):
    table: Table
    targets: np.ndarray  # (rows, outputs): numbers, or classes in the order first seen
    weights: np.ndarray
    # The others take no part in the model, and are kept only to be answered for. New rows are present if they
    # have weight; in a model from format 1, all are.
    is_present: np.ndarray


class TrainingRows:
    """Added rows wait until the next query, so that adding n rows one by one costs O(n)."""

    def __init__(self, first: LabelledRows, make_search: Callable[[Table, np.ndarray], Search]) -> None:
        self._make_search = make_search
        # One attribute, so that a query on another thread never sees half an update.
        self._state = self._searchable(first)

    def _searchable(
        self, given: LabelledRows
    ) -> tuple[LabelledRows, LabelledRows, Search, list[LabelledRows]]:
        search, present = self._make_search(given.table, given.is_present), given
        if not given.is_present.all():
            present = LabelledRows(search.table, *(values[search.numbers] for values in given[1:]))
        return given, present, search, []

    def add(self, batch: LabelledRows) -> None:
        *_, search, waiting = self._state
        search.pack(batch.table.take(np.flatnonzero(batch.is_present)))  # refuse now what it cannot take
        waiting.append(batch)

    def _merged(self) -> tuple[LabelledRows, LabelledRows, Search, list[LabelledRows]]:
        state = given, *_, waiting = self._state
        if waiting:
            tables, *others = zip(given, *waiting)
            state = self._state = self._searchable(
                LabelledRows(concatenate(tables), *map(np.concatenate, others))
            )
        return state

    def given(self) -> LabelledRows:
        return self._merged()[0]

    def current(self) -> tuple[LabelledRows, Search]:
        """The rows that are present, and the search among them."""
        return self._merged()[1:3]
