"""A kernel that is learned so that kernel ridge regression predicts well."""

import numpy as np
from scipy import linalg
from scipy.special import expit, log_expit

from nearkin.data import Table
from nearkin.kernels._embedding import Embedded, SymbolicEmbedded, scaled_exp
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.measures import (
    Coordinates,
    FitOptions,
    FittedLearned,
    Labels,
    LearnedMap,
    LearnedMeasure,
    Learning,
    Target,
    learn_map,
)
from nearkin.symbolic import Expression

_FIRST_PENALTY, _LEAST_PENALTY = 0.1, 1e-4
_LEAST_WEIGHT = 1e-12


class Learned(LearnedMeasure[FittedKernel], Kernel):
    """The kernel exp(-r), where the distance r learns from the targets which columns count, and how much.

    The distance has the form of `nearkin.distances.Learned`, but its weights and its scale are those with
    which kernel ridge regression predicts best. It reads numbers, dates, categories and missing values, and
    needs no scaling.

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
    >>> next(iter(Learned().fit(X, np.sin(2 * X[:, 1])).shares_))
    'x1'
    """

    is_psd = True

    def _learn(self, table: Table, target: Target) -> LearnedMap:
        return learn_kernel(table, target, self.random_state)[0].map

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedLearned(self, table, self._map_for(table, options))


class _FittedLearned(FittedLearned[Embedded], FittedKernel[Embedded]):
    def _pack(self, table: Table) -> Embedded:
        axes, codes, costs = self.map.apply(table)
        return Embedded(axes, [], codes, costs / 2, np.einsum("ij,ij->i", axes, axes) / 2)

    def block(self, rows: Embedded, columns: Embedded) -> np.ndarray:
        return rows.laplace(columns)

    def symbolic(self, cells: Expression, rows: Embedded) -> Expression:
        return (-SymbolicEmbedded(*self.map.symbolic(cells)).squared_distances(rows).sqrt()).exp()

    def diagonal(self, packed: Embedded) -> np.ndarray:
        return np.ones(len(packed))


def learn_kernel(
    table: Table, target: Target, seed: int, for_landmarks: bool = False
) -> tuple[Learning, float]:
    """What `Learned` learns, and the penalty that suits it for weights with a mean of 1."""
    learning = learn_map(table, target, LeaveOneOutRidge(for_landmarks), seed)
    return learning, _penalty(learning.parameters)


def _penalty(parameters: np.ndarray) -> float:
    return float(np.exp(parameters[0])) + _LEAST_PENALTY


class LeaveOneOutRidge:
    """The error of kernel ridge regression on each row, if it were left out (Sundararajan and Keerthi 2001).

    With H = (K + 1 + penalty / weights)^-1, row i's residual is (H y)_i / H_ii. The 1 is an intercept. The
    parameters are the logarithm of the penalty and, for classes, those that turn scores into log-odds: the
    logarithm of a slope, and an offset for each output.
    """

    first_width = 0.5
    last_width: float | None = None

    def __init__(self, for_landmarks: bool = False) -> None:
        # A kernel that is nearly constant would suit no other learner's penalty. One that fades quickly would
        # not reach from the landmarks to the rows between them.
        self.width_bounds: tuple[float, float] | None = 0.3, 0.5 if for_landmarks else np.inf

    def first_parameters(self, labels: Labels) -> np.ndarray:
        if not labels.is_classes:
            return np.log([_FIRST_PENALTY])
        shares = (labels.values > 0).mean(axis=0).clip(1e-3, 1 - 1e-3)
        return np.log([_FIRST_PENALTY, 2.2, *(shares / (1 - shares) if len(shares) == 1 else shares)])

    def gradients(
        self, distances: np.ndarray, labels: Labels, parameters: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        kernel = scaled_exp(-distances, 1.0)
        triangle = linalg.lapack.dpotri(_factor(kernel, labels, parameters), lower=True, overwrite_c=True)[0]
        inverse, diagonal = triangle + triangle.T, triangle.diagonal()[:, None]
        np.fill_diagonal(inverse, diagonal)
        coefficients = inverse @ labels.values
        residuals = coefficients / diagonal
        loss, slopes, own = _loss(labels.values - residuals, labels, parameters)
        slopes /= diagonal
        of_kernel = (inverse @ slopes) @ coefficients.T
        of_kernel -= (inverse * np.einsum("ij,ij->i", slopes, residuals)) @ inverse
        of_penalty = np.exp(parameters[0]) * (of_kernel.diagonal() / labels.weights.clip(_LEAST_WEIGHT)).sum()
        of_kernel *= kernel
        return loss, np.negative(of_kernel, out=of_kernel), np.append(of_penalty, own)

    def held_out_loss(
        self, known: Coordinates, labels: Labels, new: Coordinates, truth: Labels, parameters: np.ndarray
    ) -> float:
        factor = _factor(scaled_exp(-known.distances(known), 1.0), labels, parameters)
        coefficients = linalg.lapack.dpotrs(factor, labels.values, lower=True)[0]
        scores = scaled_exp(-new.distances(known), 1.0) @ coefficients + coefficients.sum(axis=0)
        # The slope was fitted to rows that were learned from, and is calibrated anew in the end.
        shrinkings = (1, 0.7, 0.5, 0.3) if labels.is_classes else (1,)
        return min(_loss(scores * each, truth, parameters)[0] for each in shrinkings)


def _factor(kernel: np.ndarray, labels: Labels, parameters: np.ndarray) -> np.ndarray:
    matrix = kernel + 1
    np.fill_diagonal(matrix, 2 + _penalty(parameters) / labels.weights.clip(_LEAST_WEIGHT))
    return linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]


def _loss(scores: np.ndarray, labels: Labels, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The summed loss, and its gradients for the scores and for the parameters after the penalty."""
    if not labels.is_classes:
        return *labels.error(scores), np.empty(0)
    slope, is_true = np.exp(parameters[1]), labels.values > 0
    odds = slope * scores + parameters[2:]
    if scores.shape[1] == 1:
        chances, logs = expit(odds), log_expit(np.where(is_true, odds, -odds))[:, 0]
    else:
        odds -= odds.max(axis=1, keepdims=True)
        chances = np.exp(odds)
        totals = chances.sum(axis=1)
        chances, logs = chances / totals[:, None], (odds * is_true).sum(axis=1) - np.log(totals)
    of_odds = (chances - is_true) * labels.weights[:, None]
    own = np.append(slope * np.vdot(of_odds, scores), of_odds.sum(axis=0))
    return -float(logs @ labels.weights), slope * of_odds, own
