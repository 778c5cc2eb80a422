"""The numbers behind the plots of scores, thresholds and coefficients."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import NearkinError, quietly
from nearkin.data import CLASSIFICATION, Data, Learner, Vector, encode_classes, learn_table, match_labels
from nearkin.selection import (
    DECISION_VALUES,
    PROBABILITIES,
    Classifier,
    Costs,
    Predictor,
    Split,
    Splitting,
    ThresholdCurve,
    class_index,
    class_indices,
    clone_with,
    cost_matrix,
    fit_weighted,
    is_exact,
    model_response,
    unwrapped,
)
from nearkin.workflow._problem import NameOrEstimator, Problem, as_estimator, task_of

_PATH_STEPS = 40


def _labelled(model: Classifier, X: Data, y: Vector) -> tuple[Data, np.ndarray, np.ndarray]:
    """The rows that have a target, all classes, and each row's index among them."""
    if not hasattr(model, "classes_"):
        raise NearkinError("this plot needs a fitted classifier; fit one on other rows first")
    problem = Problem.of(X, y, CLASSIFICATION)
    target = match_labels(problem.y, model.classes_)
    classes = encode_classes(np.concatenate([model.classes_, target]))[0]
    return problem.X, classes, class_indices(target, classes)


def roc_curves(model: Classifier, X: Data, y: Vector, positive: Hashable = None) -> list[ThresholdCurve]:
    """For `positive`, or the last of two classes, or each of several against the rest."""
    X, classes, truth = _labelled(model, X, y)
    scores = model_response(model, X, DECISION_VALUES, classes)
    indices = np.unique(truth).tolist() if len(classes) > 2 else [len(classes) - 1]
    # Each class's log odds against the rest, which keep their order where probabilities round to one.
    return [
        ThresholdCurve.of(
            classes[index],
            truth == index,
            scores[:, index] - np.logaddexp.reduce(np.delete(scores, index, axis=1), axis=1),
        )
        for index in (indices if positive is None else [class_index(positive, classes)])
    ]


def cost_curve(
    model: Classifier, X: Data, y: Vector, costs: Costs | None, positive: Hashable
) -> tuple[ThresholdCurve, np.ndarray, bool]:
    """The thresholds, the mean cost at each, and whether they are probabilities."""
    X, classes, truth = _labelled(model, X, y)
    if len(classes) != 2:
        raise NearkinError(
            f"a threshold parts two classes, but there are {len(classes)}; use CostSensitive for more"
        )
    index = 1 if positive is None else class_index(positive, classes)
    has_probabilities = hasattr(model, "predict_proba")
    response = model_response(model, X, PROBABILITIES if has_probabilities else DECISION_VALUES, classes)
    scores = response[:, index] - (0 if has_probabilities else response[:, 1 - index])
    curve, order = ThresholdCurve.of(classes[index], truth == index, scores), [1 - index, index]
    return curve, curve.mean_costs(cost_matrix(costs, classes)[np.ix_(order, order)]), has_probabilities


def estimator_and_problem(learner: NameOrEstimator, X: Data, y: Vector) -> tuple[Predictor, Problem]:
    problem = Problem.of(X, y, task_of(learner, None))
    return as_estimator(learner, problem.task, None, 0), problem


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """A linear model's coefficients, from the strongest penalty to the weakest.

    Attributes
    ----------
    effects : ndarray of shape (values, terms)
        Each coefficient times its term's standard deviation, so that units do not matter.
    label
        The class whose score it is, or None for regression.
    """

    parameter: str
    values: np.ndarray
    terms: list[str]
    effects: np.ndarray
    label: Hashable


def coefficient_path(learner: NameOrEstimator, X: Data, y: Vector, label: Hashable = None) -> CoefficientPath:
    from nearkin.linear import penalty_parameter, standardised_coefficients  # other plots need not load it

    estimator, problem = estimator_and_problem(learner, X, y)
    estimator = unwrapped(estimator)
    if not isinstance(estimator, Learner) or (parameter := penalty_parameter(estimator)) is None:
        raise NearkinError("a coefficient path needs a linear model with a penalty: ridge, lasso or logistic")
    table = learn_table(problem.X, estimator.kinds)
    given = getattr(estimator, parameter)
    grid = [each.get(parameter, given) for each in estimator.default_grid(table, problem.y)]
    values = np.geomspace(grid[0], grid[-1], _PATH_STEPS)
    rows = table if is_exact(estimator) else problem.X
    with quietly():
        unfitted_models = (clone_with(estimator, {parameter: value}) for value in values.tolist())
        models = [fit_weighted(model, rows, problem.y, None) for model in unfitted_models]
    last, score, sign = models[-1], -1, 1
    if hasattr(last, "classes_"):
        index = len(last.classes_) - 1 if label is None else class_index(label, last.classes_)
        label = last.classes_[index]
        score, sign = (index, 1) if len(last.classes_) > 2 else (0, 2 * index - 1)
    terms, effects = standardised_coefficients(models, table)
    return CoefficientPath(parameter, values, terms, sign * effects[:, :, score], label)


def shuffled_folds(problem: Problem) -> list[Split]:
    """Five folds, shuffled and stratified, as a file's rows are often sorted."""
    classes = encode_classes(problem.y)[1] if problem.task == CLASSIFICATION else None
    return Splitting(5, classes=classes).split(np.arange(len(problem.y)))
