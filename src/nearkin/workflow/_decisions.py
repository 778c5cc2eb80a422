"""A cut-off or intervals around a model, set on its held-out predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin import selection  # whose wrappers are loaded only if they are used
from nearkin._runtime import NearkinError, option
from nearkin.data import CLASSIFICATION, Params
from nearkin.selection import (
    INTERVALS,
    PREDICTIONS,
    PROBABILITIES,
    Goal,
    HeldOut,
    Predictor,
    Response,
    Samples,
    Split,
    ThresholdCurve,
    clone_with,
    find_metric,
    thresholded,
)

Responses = dict[Response, np.ndarray]


@dataclass(frozen=True)
class Decision:
    """What the user wants beyond a prediction: a cut-off that meets a `goal`, or intervals of a `level`."""

    goal: Goal | None = None
    positive: Hashable = None
    level: float | None = None

    @classmethod
    def of(
        cls,
        recall: float | None,
        precision: float | None,
        share: float | None,
        positive: Hashable,
        interval: float | None,
    ) -> "Decision":
        if interval is not None:
            from nearkin.intervals import check_level  # which loads the forests

            check_level(interval)
        return cls(Goal.of(recall, precision, share), positive, interval)

    @property
    def wraps(self) -> bool:
        return self.goal is not None or self.level is not None

    @property
    def names_a_class(self) -> bool:
        return self.goal is not None or self.positive is not None

    def checked_metric(self, task: str, metric: str | None, has_costs: bool) -> str | None:
        """With a goal, a learner is judged by how it ranks the rows, since the threshold comes later."""
        goal = self.goal and option(self.goal.measure, self.goal.value)
        if task != CLASSIFICATION:
            if goal or self.positive is not None:
                raise NearkinError(
                    f"{goal or option('positive', self.positive)} is about a class, not a regression; "
                    f"for a range around each prediction, give {option('interval', 0.9)}"
                )
        elif self.level is not None:
            raise NearkinError(
                f"{option('interval', self.level)} is for a regression, and the target holds classes; "
                f"if they are amounts, give {option('task', 'regression')}"
            )
        elif goal and has_costs:
            raise NearkinError(f"{goal} and the costs would each set the threshold; give only one of them")
        elif goal and metric is not None and find_metric(metric, task).response == PREDICTIONS:
            raise NearkinError(
                f"with {goal} the metric has to judge how the rows are ranked; choose average_precision, auc "
                f"or log_loss in place of {metric}"
            )
        return metric or ("average_precision" if goal else None)

    def wrapped(
        self,
        model: Predictor,
        samples: Samples,
        positive: int | None,
        splits: Sequence[Split],
        held_out: HeldOut,
        values: np.ndarray,
        seed: int,
    ) -> tuple[Predictor, Responses]:
        """The model in its wrapper, and the wrapper's own responses for the test rows of these splits.

        `values` are the model's held-out predictions, or the `scoring_response` of a classifier.
        """
        unfitted = clone_with(model, {})
        if self.goal is None or samples.classes is None or positive is None:
            from nearkin.intervals import WithIntervals, set_intervals

            ranged = WithIntervals(unfitted, self.level or 0, random_state=seed)
            return ranged, {
                INTERVALS: set_intervals(ranged, model, samples.X, list(splits), held_out, values)
            }
        goal: Params = {self.goal.measure: self.goal.value}
        wrapper = selection.Cutoff(
            unfitted, **goal, positive=samples.classes.tolist()[positive], random_state=seed
        )
        values = selection.set_threshold(wrapper, model, samples.classes, positive, held_out, values)
        return wrapper, {
            PROBABILITIES: values,
            PREDICTIONS: cut_by_others(wrapper, positive, held_out, values),
        }


def cut_by_others(model: Any, positive: int, held_out: HeldOut, probabilities: np.ndarray) -> np.ndarray:
    """Each block's predictions under the threshold that the other blocks give, so that none judges itself."""
    goal, is_positive = selection.goal_of(model), held_out.truth == positive
    thresholds = np.full(len(is_positive), model.threshold_)
    for block in np.unique(held_out.blocks):
        weights = held_out.weights * (held_out.blocks != block)
        if weights[is_positive].any() and weights[~is_positive].any():
            curve = ThresholdCurve.of(model.positive_, is_positive, probabilities[:, positive], weights)
            thresholds[held_out.blocks == block] = goal.threshold(curve, strict=False)
    return thresholded(probabilities, positive, thresholds)


def is_cutoff(model: object) -> bool:
    """Without importing the class for a model that cannot be one."""
    return hasattr(type(model), "positive_") and isinstance(model, selection.Cutoff)


def has_intervals(model: object) -> bool:
    return hasattr(model, "predict_with_interval")


def decision_scores(
    model: Any,
    classes: np.ndarray | None,
    truth: np.ndarray,
    responses: Responses,
    weights: np.ndarray | None,
) -> dict[str, float]:
    """What a cut-off or intervals reached on these rows. Any other model has no such scores."""
    weights = np.ones(len(truth)) if weights is None else weights
    if INTERVALS in responses:
        low, high = responses[INTERVALS].T
        reached = {"coverage": (low <= truth) & (truth <= high), "width": high - low}
        return {name: float(np.average(each, weights=weights)) for name, each in reached.items()}
    if not is_cutoff(model) or classes is None:
        return {}
    positive = classes.tolist().index(model.positive_)
    is_actual, is_called = truth == positive, responses[PREDICTIONS] == positive
    right, called = weights @ (is_actual & is_called), weights @ is_called
    with np.errstate(invalid="ignore"):
        found = right / (weights @ is_actual), right / called, called / weights.sum()
    return dict(zip(("recall", "precision", "share"), map(float, found)))


def decision_fields(model: Any, scores: dict[str, float]) -> Params:
    """A result's `cutoff` or `interval`: what was asked for, and what it reached."""
    if has_intervals(model) and "coverage" in scores:
        return {"interval": {"level": model.level} | {name: scores[name] for name in ("coverage", "width")}}
    if not is_cutoff(model) or "recall" not in scores:
        return {}
    goal = selection.goal_of(model)
    asked = {
        "positive": model.positive_,
        "goal": goal.measure,
        "wanted": goal.value,
        "threshold": model.threshold_,
    }
    return {"cutoff": asked | {name: scores[name] for name in ("recall", "precision", "share")}}
