"""What a learned measure is trained to minimise."""

from typing import NamedTuple, Protocol

import numpy as np

from nearkin.data import RowIndex
from nearkin.measures._learned_map import Coordinates, centres_and_spreads, winsorised
from nearkin.measures._target import Target, truncated_weights

# In standard deviations of the target. Without it, one wrong row could outweigh all errors on clean data.
_HUBER_WIDTH = 0.3


class Labels(NamedTuple):
    """Standardised targets or, for classes, centred indicators. The weights have a mean of 1."""

    values: np.ndarray
    weights: np.ndarray
    is_classes: bool

    @classmethod
    def of(cls, target: Target) -> "Labels":
        weights = truncated_weights(target.weights)
        if not target.is_classes:
            values = winsorised(target.values)
            centres, spreads = centres_and_spreads(values)
            is_varied = values.min(axis=0) < values.max(axis=0)
            return cls((values - centres) * is_varied / np.where(is_varied, spreads, 1), weights, False)
        columns = []
        for codes in target.values.T:
            # In the order of their first rows, so that it does not matter how the classes were numbered.
            classes = codes[np.sort(np.unique(codes, return_index=True)[1])]
            columns.append(codes[:, None] == (classes[1:] if len(classes) == 2 else classes))
        values = np.hstack(columns) * 1.0
        values -= values.mean(axis=0)
        return cls(values / (np.sqrt(values.var(axis=0).mean()) or 1), weights, True)

    def take(self, rows: RowIndex) -> "Labels":
        return Labels(self.values[rows], self.weights[rows], self.is_classes)

    def error(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed error and its gradient. It is squared, but for a large error in a number only linear."""
        errors = scores - self.values
        weighted = errors * self.weights[:, None]
        if self.is_classes:
            return float(np.vdot(weighted, errors)), 2 * weighted
        roots = np.sqrt(1 + np.square(errors / _HUBER_WIDTH))
        return 2 * float(np.vdot(weighted, errors / (1 + roots))), 2 * weighted / roots


class Objective(Protocol):
    """The loss of a way to predict from distances. It may have `parameters` of its own, learned alongside."""

    # The root mean square distance between rows to start from, any bounds on it along the way, and any
    # value that it is given at the end.
    first_width: float
    width_bounds: tuple[float, float] | None
    last_width: float | None

    def first_parameters(self, labels: Labels) -> np.ndarray: ...

    def gradients(
        self, distances: np.ndarray, labels: Labels, parameters: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The summed loss of each row as predicted from the others, and its gradients for both arguments."""

    def held_out_loss(
        self, known: Coordinates, labels: Labels, new: Coordinates, truth: Labels, parameters: np.ndarray
    ) -> float:
        """The summed loss of new rows, as predicted from the known ones."""
