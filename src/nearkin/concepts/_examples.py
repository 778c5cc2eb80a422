"""The rows that a version space has learned from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Batch:
    """Rows of positive weight, each with its number among all the rows given."""

    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    numbers: np.ndarray


class Examples:
    """Batches are joined only when all rows are needed, so adding one row copies no others."""

    def __init__(self) -> None:
        self._batches: list[Batch] = []

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)

    def all(self) -> Batch:
        batches = self._batches
        if len(batches) > 1:
            batches = [Batch(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches))))]
            self._batches = batches
        return batches[0]
