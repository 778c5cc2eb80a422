"""Probabilities that match how often each class occurs, from any classifier's held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from nearkin._runtime import NearkinError
from nearkin.data import Data, Params, Saved
from nearkin.selection._engine import held_out_responses
from nearkin.selection._fold import CandidateSet
from nearkin.selection._metrics import METRICS
from nearkin.selection._protocols import Estimator, Split
from nearkin.selection._responses import (
    DECISION_VALUES,
    PROBABILITIES,
    Response,
    as_decision_values,
    decision_method,
)
from nearkin.selection._samples import Samples

# Above zero, so that the probabilities still rank the rows.
_LEAST_SLOPE = 1e-6


@dataclass(frozen=True, eq=False)
class Calibration:
    """p = softmax(slope * scores + offsets): Platt's (1999) scaling, for any number of classes.

    It has a `floor` if it is given probabilities p, and the scores are then log(p + floor).
    """

    slope: Annotated[float, Saved()]
    offsets: Annotated[np.ndarray, Saved(shape=("classes",), finite=True)]
    floor: Annotated[float | None, Saved()] = None

    @classmethod
    def of_probabilities(cls, truth: np.ndarray, given: np.ndarray, weights: np.ndarray) -> "Calibration":
        """A count of votes needs a high floor under its zeros; a smooth model's tails need a low one."""
        found = [
            replace(cls.learn(truth, np.log(given + floor), weights), floor=floor) for floor in (1e-3, 1e-15)
        ]
        return min(found, key=lambda each: METRICS["log_loss"](truth, each.probabilities(given), weights))

    @classmethod
    def learn(cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Calibration":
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
        options = {"ftol": 1e-14, "gtol": 1e-9}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        slope = float(found[0] / unit)
        return cls(slope, found[1:] - slope * means)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        scores = scores if self.floor is None else np.log(scores + self.floor)
        return softmax(self.slope * scores + self.offsets, axis=1)


def scoring_response(learner: Estimator) -> Response:
    """What a calibration of this learner reads."""
    return PROBABILITIES if hasattr(learner, "predict_proba") else DECISION_VALUES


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


def is_clearly_better(truth: np.ndarray, new: np.ndarray, old: np.ndarray, weights: np.ndarray) -> bool:
    """Schwarz's criterion for probabilities that took one more parameter for each class."""
    gain = METRICS["log_loss"](truth, old, weights) - METRICS["log_loss"](truth, new, weights)
    return bool(2 * gain * weights.sum() > new.shape[1] * np.log(max(weights.sum(), 2)))


def find_calibration(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, response: Response, always: bool = False
) -> Calibration | None:
    """None if the held-out `scores` are probabilities that would not clearly gain."""
    if response != PROBABILITIES:
        return Calibration.learn(truth, scores, weights)
    found = Calibration.of_probabilities(truth, scores, weights)
    return found if always or is_clearly_better(truth, found.probabilities(scores), scores, weights) else None


def cross_validated_calibrations(
    learner: Estimator,
    samples: Samples,
    params: Sequence[Params],
    splits: list[Split],
    always: bool,
    n_jobs: int | None,
) -> list[Calibration | None]:
    """`find_calibration` for each candidate."""
    held_out, response, found = samples.held_out(splits), scoring_response(learner), []
    for scores in held_out_responses(CandidateSet(learner, samples, params), splits, response, n_jobs):
        if scores is None:
            raise NearkinError("a candidate could not be fitted on the folds for calibration")
        found.append(find_calibration(held_out.truth, scores, held_out.weights, response, always))
    return found
