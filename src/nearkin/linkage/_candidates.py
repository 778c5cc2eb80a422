"""The pairs of rows that are worth a look."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

# For each row.
MOST_CANDIDATES = 12


@dataclass(frozen=True)
class Candidates:
    """A line for each row, best first: other rows and their scores. Where there are too few, -1 and 0."""

    rows: np.ndarray
    scores: np.ndarray

    @classmethod
    def ranked(cls, rows: np.ndarray, scores: np.ndarray) -> "Candidates":
        """Of equal scores, the earlier row comes first."""
        scores = np.where(rows < 0, 0, scores.astype(np.float64).round(6))
        order = np.lexsort((rows, -scores, rows < 0))
        return cls(np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1))

    def at_least(self, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, their candidates and the scores of the pairs that reach it."""
        own, places = np.nonzero((self.scores >= threshold) & (self.rows >= 0))
        return own, self.rows[own, places], self.scores[own, places]


class Scorer(Protocol):
    """Scores the pairs of two tables, or of one, from 0 to 1. Equal rows have 1."""

    candidates: Candidates

    def among(self, groups: list[np.ndarray]) -> list[np.ndarray]:
        """For each group of one table's rows, the scores of its pairs, in the order of SciPy's `pdist`."""
        ...


def without_self(rows: np.ndarray) -> np.ndarray:
    return np.where(rows == np.arange(len(rows))[:, None], -1, rows)
