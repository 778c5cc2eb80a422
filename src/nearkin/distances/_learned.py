"""A distance that is learned so that near rows have like targets."""

import numpy as np

from nearkin.data import Table
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance
from nearkin.measures import (
    Coordinates,
    FitOptions,
    FittedLearned,
    Labels,
    LearnedMap,
    LearnedMeasure,
    Norm,
    Points,
    Target,
    learn_map,
)
from nearkin.symbolic import Expression, join


class Learned(LearnedMeasure[FittedDistance], Distance):
    """A distance that learns from the targets which columns count, and how much. It is a metric.

    It maps each row into Euclidean space, with a weight for each column or, where that predicts held-out rows
    better, a full linear map. The weights make a row's near neighbours predict its target well. It reads
    numbers, dates, categories and missing values, and needs no scaling. A typical distance is 1.

    A learner fits it on its own training rows. On its own, call `fit(X, y)`, and then print it.

    Parameters
    ----------
    random_state : int, default=0
        The seed for the rows that are held out and sampled.

    Attributes
    ----------
    shares_ : dict
        Each column's share of the squared distance between training rows, largest first.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 4))
    >>> next(iter(Learned().fit(X, X[:, 2] > 0).shares_))
    'x2'
    """

    is_metric = True

    def _learn(self, table: Table, target: Target) -> LearnedMap:
        return learn_map(table, target, SoftNeighbors(), self.random_state).map

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedLearned(self, table, self._map_for(table, options))


class _FittedLearned(FittedLearned[Points], FittedDistance[Points]):
    norm: Norm

    def __init__(self, distance: Learned, table: Table, learned: LearnedMap) -> None:
        super().__init__(distance, table, learned)
        # Without a column that varies, one axis of zeros stands in.
        self._axes = learned.axis_count if len(learned.factors) else 1
        weights = np.append(np.ones(self._axes), learned.code_factors**2)
        # A matrix product may round the same row differently in another batch.
        self.norm = Norm(2.0, weights, np.arange(len(weights)) >= self._axes, takes_root=True, floor=1e-26)

    def _pack(self, table: Table) -> Points:
        axes, codes, _ = self.map.apply(table)
        return Points(np.hstack([axes, np.zeros((len(axes), self._axes - axes.shape[1])), codes]))

    def symbolic(self, cells: Expression, rows: Points) -> Expression:
        axes, codes = self.map.symbolic(cells)
        return self.norm.symbolic(join([axes, np.zeros(self._axes - axes.width), codes]), rows)

    def block(self, rows: Points, columns: Points) -> np.ndarray:
        return self.norm.block(rows, columns)


class SoftNeighbors:
    """The squared error of a mean of the other rows' targets, with weights exp(-distance).

    This is metric learning for kernel regression (Weinberger and Tesauro 2007).
    """

    first_width = 10.0
    width_bounds: tuple[float, float] | None = None
    last_width: float | None = 1.0

    def first_parameters(self, labels: Labels) -> np.ndarray:
        return np.empty(0)

    def gradients(
        self, distances: np.ndarray, labels: Labels, parameters: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        exponents = distances.astype(np.float32)
        np.fill_diagonal(exponents, np.inf)
        shares = _shares(exponents, labels.weights)
        means = shares @ labels.values
        loss, slopes = labels.error(means)
        pulls = np.einsum("ij,ij->i", slopes, means)[:, None] - slopes @ labels.values.T
        pulls *= shares
        return loss, pulls, parameters

    def held_out_loss(
        self, known: Coordinates, labels: Labels, new: Coordinates, truth: Labels, parameters: np.ndarray
    ) -> float:
        means = _shares(new.distances(known).astype(np.float32), labels.weights) @ labels.values
        return truth.error(means)[0]


def _shares(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Overwrites the distances. Single precision makes exp three times as fast."""
    np.subtract(distances.min(axis=1, keepdims=True), distances, out=distances)
    shares = np.exp(distances, out=distances) * weights
    shares /= shares.sum(axis=1, keepdims=True) + 1e-300
    return shares
