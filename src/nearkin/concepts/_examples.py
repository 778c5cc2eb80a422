"""The rows that a version space has learned from."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from nearkin.data import Saved, State


@dataclass(frozen=True)
class ExampleBatch:
    """Rows of positive weight, each with its number among all the rows given."""

    # A file may hold these sparse. The model checks them against its schema, and makes them dense.
    values: Annotated[np.ndarray, Saved(read=lambda values: values)]
    labels: Annotated[np.ndarray, Saved(dtype=None, shape=("rows",))]
    weights: Annotated[np.ndarray, Saved(shape=("rows",))]
    row_numbers: Annotated[np.ndarray, Saved("numbers", np.int64, ("rows",), low=0, increasing=True)]


class TrainingExamples:
    """Batches are joined only when all rows are needed, so adding one row copies no others."""

    def __init__(self, *batches: ExampleBatch) -> None:
        self._batches = list(batches)

    def __getstate__(self) -> State:
        """Rows that are mostly zeros are pickled sparse."""
        state = dict(vars(self.all()))
        if 4 * np.count_nonzero(state["values"]) < state["values"].size:
            state["values"] = sparse.csr_matrix(state["values"])
        return state

    def __setstate__(self, state: State) -> None:
        values = state["values"]
        self._batches = [
            ExampleBatch(**state | {"values": values.toarray() if sparse.issparse(values) else values})
        ]

    def add(self, batch: ExampleBatch) -> None:
        self._batches.append(batch)

    def all(self) -> ExampleBatch:
        batches = self._batches
        if len(batches) > 1:
            batches = [ExampleBatch(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches))))]
            self._batches = batches
        return batches[0]
