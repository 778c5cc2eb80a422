"""The rows that a version space has learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Batch:
    """Rows of positive weight, each with its number among all the rows given."""

    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    numbers: np.ndarray


class Examples:
    """Batches are joined only when all rows are needed, so adding one row copies no others."""

    def __init__(self, *batches: Batch) -> None:
        self._batches = list(batches)

    def __getstate__(self) -> dict[str, Any]:
        """Rows that are mostly zeros are pickled sparse."""
        state = dict(vars(self.all()))
        if 4 * np.count_nonzero(state["values"]) < state["values"].size:
            state["values"] = sparse.csr_matrix(state["values"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = state["values"]
        self._batches = [Batch(**state | {"values": values.toarray() if sparse.issparse(values) else values})]

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)

    def all(self) -> Batch:
        batches = self._batches
        if len(batches) > 1:
            batches = [Batch(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches))))]
            self._batches = batches
        return batches[0]
