"""The rows that a neighbour model keeps, which can be added to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.data._table import Table, concatenate
from nearkin.neighbors._search import Search


class Batch(NamedTuple):
    table: Table
    targets: np.ndarray  # (rows, outputs): numbers, or classes in their order of arrival
    weights: np.ndarray


class TrainingRows:
    """Added rows wait until the next query, so that adding n rows one by one costs O(n)."""

    def __init__(self, first: Batch, make_search: Callable[[Table], Search]) -> None:
        self._make_search = make_search
        # One attribute, so that a query on another thread never sees half an update.
        self._state: tuple[Batch, Search, list[Batch]] = (first, make_search(first.table), [])

    def add(self, batch: Batch) -> None:
        _, search, waiting = self._state
        search.pack(batch.table)  # refuse now what the distance cannot take
        waiting.append(batch)

    def current(self) -> tuple[Batch, Search]:
        merged, search, waiting = self._state
        if waiting:
            tables, targets, weights = zip(merged, *waiting)
            merged = Batch(concatenate(tables), np.concatenate(targets), np.concatenate(weights))
            search = self._make_search(merged.table)
            self._state = (merged, search, [])
        return merged, search
