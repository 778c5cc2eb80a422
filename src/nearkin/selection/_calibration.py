"""Probabilities that match how often each class occurs, from any classifier's held-out scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from nearkin import symbolic
from nearkin._runtime import NearkinError, setting, single_threaded_blas
from nearkin.data import Data, Params, Saved
from nearkin.selection._engine import held_out_responses
from nearkin.selection._fold import CandidateSet
from nearkin.selection._metrics import METRICS
from nearkin.selection._protocols import Estimator, Split
from nearkin.selection._responses import (
    PROBABILITIES,
    Response,
    as_decision_values,
    decision_method,
    scoring_response,
)
from nearkin.selection._samples import Samples
from nearkin.symbolic import Answers, Expression

# Above zero, so that the probabilities still rank the rows.
_LEAST_SLOPE = 1e-6
# The fall in the loss at which a search ends. A comparison calibrates many candidates, so it is less exact.
_EXACT, _ROUGH = 1e-14, 1e-7
_FLOORS = (1e-3, 1e-15)
# The quantiles of the scores at which a curve may bend, and the rows that it takes.
_KNOTS, _ROWS_FOR_CURVE = (0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1), 300
# What each of a curve's parameters must add to the log likelihood.
_GAIN_PER_PARAMETER = 1.5


@dataclass(frozen=True, eq=False)
class Calibration:
    """p = softmax(slope * scores + offsets): Platt's (1999) scaling, for any number of classes.

    It has a `floor` if it is given probabilities p, and the scores are then log(p + floor). For two classes,
    the log odds may then go through a rising, piecewise linear `curve`: a row of knots over a row of heights.
    """

    slope: Annotated[float, Saved()]
    offsets: Annotated[np.ndarray, Saved(shape=("classes",), finite=True)]
    floor: Annotated[float | None, Saved()] = None
    curve: Annotated[np.ndarray | None, Saved(shape=(2, None), finite=True, optional=True)] = None

    @classmethod
    def of_probabilities(
        cls, truth: np.ndarray, given: np.ndarray, weights: np.ndarray, tolerance: float = _EXACT
    ) -> "Calibration":
        """A count of votes needs a high floor under its zeros; a smooth model's tails need a low one."""
        found = [
            replace(cls.learn(truth, np.log(given + floor), weights, tolerance), floor=floor)
            for floor in _FLOORS
        ]
        return min(found, key=lambda each: METRICS["log_loss"](truth, each.probabilities(given), weights))

    @classmethod
    def learn(
        cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, tolerance: float = _EXACT
    ) -> "Calibration":
        """Maximise the likelihood of held-out rows. Smoothed targets keep separable scores finite."""
        count = scores.shape[1]
        weights, sizes = weights / weights.sum(), np.bincount(truth, weights, count)
        smoothing = 1 / (sizes[truth] + 2)
        targets = np.repeat((smoothing / max(count - 1, 1))[None], count, axis=0)
        targets[truth, np.arange(len(truth))] = 1 - smoothing
        centred = np.ascontiguousarray((scores - scores.mean(axis=1, keepdims=True)).T)
        means = centred @ weights
        centred -= means[:, None]
        unit = float(np.sqrt(np.mean(centred**2 @ weights))) + 1e-9
        centred /= unit

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits = parameters[0] * centred + parameters[1:, None]
            logits -= logits.max(axis=0)
            logits -= np.log(np.exp(logits).sum(axis=0))
            excess = (np.exp(logits) - targets) * weights
            gradient = np.append((excess * centred).sum(), excess.sum(axis=1))
            return -(targets * logits).sum(axis=0) @ weights, gradient

        # A negative slope would only learn the folds: a held-out class is rarer in its training part.
        bounds = [(_LEAST_SLOPE, None), *[(None, None)] * count]
        start = np.append(_LEAST_SLOPE, np.log(targets @ weights))
        found = _minimum(loss, start, bounds, tolerance)
        slope = float(found[0] / unit)
        return cls(slope, found[1:] - slope * means)

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * (scores if self.floor is None else np.log(scores + self.floor)) + self.offsets

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self._logits(scores)
        if self.curve is None:
            return softmax(logits, axis=1)
        odds = logits[:, 1] - logits[:, 0]
        odds = np.interp(odds, *self.curve) + _LEAST_SLOPE * odds
        return expit(np.column_stack([-odds, odds]))

    def symbolic(self, scores: Expression) -> Expression:
        """As `probabilities`."""
        logits = self.slope * (scores if self.floor is None else (scores + self.floor).log()) + self.offsets
        if self.curve is None:
            return symbolic.softmax(logits)
        odds, (knots, heights) = logits[1] - logits[0], self.curve
        rises = symbolic.clip(odds - knots[:-1], 0, np.diff(knots)) * (np.diff(heights) / np.diff(knots))
        return symbolic.log_odds_pair(heights[0] + rises.sum() + _LEAST_SLOPE * odds)

    def with_curve(self, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Calibration":
        """The curve of greatest likelihood. A sigmoid misfits an SVM, whose scores crowd at its margin."""
        odds = np.diff(self._logits(scores), axis=1)[:, 0]
        knots = np.unique(np.quantile(odds, _KNOTS))
        ramps = np.vstack(
            [np.ones(len(odds)), ((odds - knots[:-1, None]) / np.diff(knots)[:, None]).clip(0, 1)]
        )
        weights = weights / weights.mean()
        smoothing = 1 / (np.bincount(truth, weights, 2)[truth] + 2)
        targets, weights = np.where(truth, 1 - smoothing, smoothing), weights / len(weights)

        def loss(rises: np.ndarray) -> tuple[float, np.ndarray]:
            found = np.einsum("k,ki->i", rises, ramps)
            value = np.sum((np.logaddexp(0, found) - targets * found) * weights)
            return value, np.einsum("ki,i->k", ramps, (expit(found) - targets) * weights)

        bounds = [(None, None), *[(0, None)] * (len(knots) - 1)]
        rises = _minimum(loss, np.diff(knots, prepend=0), bounds, _ROUGH)
        return replace(self, curve=np.array([knots, rises.cumsum()]))

    def _after_load(self) -> None:
        if self.curve is not None and (len(self.offsets) != 2 or not self.curve.size):
            raise ValueError("the calibration's curve does not fit its classes")


def _minimum(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: Sequence[tuple],
    tolerance: float,
) -> np.ndarray:
    # On a busy machine, BLAS's threads would wait for each other at every step.
    with single_threaded_blas():
        options = {"ftol": tolerance, "gtol": 1e-9}
        return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def scoring_method(learner: Estimator) -> str:
    return "predict_proba" if hasattr(learner, "predict_proba") else decision_method(learner)


def calibrated_output(
    output: np.ndarray, method: str, classes: np.ndarray, calibration: Calibration | None
) -> np.ndarray:
    """Probabilities from what the learner's `scoring_method` returned."""
    if calibration is None:
        return output
    scores = output if method == "predict_proba" else as_decision_values(output, method, classes)
    return calibration.probabilities(scores)


def calibrated_probabilities(
    model: Estimator, X: Data, classes: np.ndarray, calibration: Calibration | None
) -> np.ndarray:
    method = scoring_method(model)
    return calibrated_output(np.asarray(getattr(model, method)(X)), method, classes, calibration)


def symbolic_probabilities(
    model: Estimator, answers: Answers, classes: np.ndarray, calibration: Calibration | None
) -> Expression:
    """As `calibrated_probabilities`, from the model's `answers`."""
    method = scoring_method(model)
    scores = answers.probabilities if method == "predict_proba" else answers.decision
    if method == "predict":
        scores = answers.prediction.equals(np.arange(len(classes))).as_number()
    if scores is None:
        raise NearkinError(f"this model was fitted without {setting('probability', True)}; fit it again")
    if method == "decision_function" and scores.width == 1:
        scores = symbolic.join([-scores, scores]) / 2
    return scores if calibration is None else calibration.symbolic(scores)


def is_clearly_better(truth: np.ndarray, new: np.ndarray, old: np.ndarray, weights: np.ndarray) -> bool:
    """Schwarz's criterion for probabilities that took one more parameter for each class."""
    gain = METRICS["log_loss"](truth, old, weights) - METRICS["log_loss"](truth, new, weights)
    return bool(2 * gain * weights.sum() > new.shape[1] * np.log(max(weights.sum(), 2)))


def find_calibration(
    truth: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    response: Response,
    always: bool = False,
    tolerance: float = _EXACT,
) -> Calibration | None:
    """None if the held-out `scores` are probabilities that would not clearly gain."""
    if response != PROBABILITIES:
        return Calibration.learn(truth, scores, weights, tolerance)
    found = Calibration.of_probabilities(truth, scores, weights, tolerance)
    return found if always or is_clearly_better(truth, found.probabilities(scores), scores, weights) else None


def find_flexible_calibration(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, response: Response
) -> Calibration | None:
    """`find_calibration`, or one with a curve where there are rows enough to show that it is better."""
    plain, rows = find_calibration(truth, scores, weights, response, False, _ROUGH), np.count_nonzero(weights)
    if scores.shape[1] != 2 or rows < _ROWS_FOR_CURVE:
        return plain
    start = Calibration(1.0, np.zeros(2), _FLOORS[-1]) if plain is None else plain
    curved, loss = start.with_curve(truth, scores, weights), METRICS["log_loss"]
    gain = loss(truth, start.probabilities(scores), weights) - loss(
        truth, curved.probabilities(scores), weights
    )
    return curved if gain * rows > _GAIN_PER_PARAMETER * len(_KNOTS) else plain


def cross_validated_calibrations(
    learner: Estimator,
    samples: Samples,
    params: Sequence[Params],
    splits: list[Split],
    find: Callable[[np.ndarray, np.ndarray, np.ndarray, Response], Calibration | None],
    n_jobs: int | None,
) -> list[Calibration | None]:
    """What `find` makes of each candidate's held-out scores."""
    held_out, response, found = samples.held_out(splits), scoring_response(learner), []
    for scores in held_out_responses(CandidateSet(learner, samples, params), splits, response, n_jobs):
        if scores is None:
            raise NearkinError("a candidate could not be fitted on the folds for calibration")
        found.append(find(held_out.truth, scores, held_out.weights, response))
    return found
