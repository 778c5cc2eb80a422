"""The numbers behind the plots of scores, thresholds and coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, listing, quietly, unknown
from nearkin.data import CLASSIFICATION, as_text, encode_classes, learn_table, match, spelled_like
from nearkin.selection import (
    EVIDENCE,
    PROBABILITIES,
    Split,
    Splitting,
    class_places,
    configured,
    cost_matrix,
    fit_weighted,
    is_exact,
    read_model,
)
from nearkin.workflow._problem import Problem, as_estimator, task_of

_PATH_STEPS = 40


@dataclass(frozen=True, eq=False)
class Thresholds:
    """What follows from calling rows `label` at or above each threshold, from the highest down."""

    label: Any
    thresholds: np.ndarray
    false_positives: np.ndarray
    true_positives: np.ndarray

    @classmethod
    def of(cls, label: Any, is_positive: np.ndarray, scores: np.ndarray) -> "Thresholds":
        if is_positive.all() or not is_positive.any():
            raise NearkinError(f"the rows must include some of class {listing([label])} and some others")
        values, ranks = np.unique(-scores, return_inverse=True)
        false, true = (
            np.append(0, np.bincount(ranks, rows).cumsum()) for rows in (~is_positive, is_positive)
        )
        return cls(label, np.append(np.inf, -values), false, true)

    @property
    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        return self.false_positives / self.false_positives[-1], self.true_positives / self.true_positives[-1]

    @property
    def area(self) -> float:
        return float(np.trapezoid(*self.rates[::-1]))

    def mean_costs(self, matrix: np.ndarray) -> np.ndarray:
        """`matrix[actual, predicted]` has the positive class second."""
        false, true = self.false_positives, self.true_positives
        counts = np.array([[false[-1] - false, false], [true[-1] - true, true]])
        return np.tensordot(matrix, counts) / (false[-1] + true[-1])


def _class_place(label: Any, classes: Any) -> int:
    names = [as_text(each) for each in classes]
    [place] = match([as_text(label)], names)
    if place is None:
        raise unknown("class", label, names)
    return place


def _labelled(model: Any, X: Any, y: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """The rows that have a target, all classes, and each row's place among them."""
    if not hasattr(model, "classes_"):
        raise NearkinError("this plot needs a fitted classifier; fit one on other rows first")
    problem = Problem.of(X, y, CLASSIFICATION, None)
    target = spelled_like(problem.y, model.classes_)
    classes = encode_classes(np.concatenate([model.classes_, target]))[0]
    return problem.X, classes, class_places(target, classes)


def roc_curves(model: Any, X: Any, y: Any, positive: Any = None) -> list[Thresholds]:
    """For `positive`, or the last of two classes, or each of several against the rest."""
    X, classes, truth = _labelled(model, X, y)
    evidence = read_model(model, X, EVIDENCE, classes)
    places = np.unique(truth).tolist() if len(classes) > 2 else [len(classes) - 1]
    # Each class's log odds against the rest, which keep their order where probabilities round to one.
    return [
        Thresholds.of(
            classes[place],
            truth == place,
            evidence[:, place] - np.logaddexp.reduce(np.delete(evidence, place, axis=1), axis=1),
        )
        for place in (places if positive is None else [_class_place(positive, classes)])
    ]


def cost_curve(model: Any, X: Any, y: Any, costs: Any, positive: Any) -> tuple[Thresholds, np.ndarray, bool]:
    """The thresholds, the mean cost at each, and whether they are probabilities."""
    X, classes, truth = _labelled(model, X, y)
    if len(classes) != 2:
        raise NearkinError(
            f"a threshold parts two classes, but there are {len(classes)}; use CostSensitive for more"
        )
    place, has_probabilities = (
        1 if positive is None else _class_place(positive, classes),
        hasattr(model, "predict_proba"),
    )
    answer = read_model(model, X, PROBABILITIES if has_probabilities else EVIDENCE, classes)
    scores = answer[:, place] - (0 if has_probabilities else answer[:, 1 - place])
    curve, order = Thresholds.of(classes[place], truth == place, scores), [1 - place, place]
    return curve, curve.mean_costs(cost_matrix(costs, classes)[np.ix_(order, order)]), has_probabilities


def mean_and_spread(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each row of a (settings, folds) matrix."""
    return scores.mean(axis=1), scores.std(axis=1)


def unfitted(learner: Any, X: Any, y: Any) -> tuple[Any, Problem]:
    problem = Problem.of(X, y, task_of(learner, None), None)
    return as_estimator(learner, problem.task, None, 0), problem


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    parameter: str
    # From the strongest penalty to the weakest.
    values: np.ndarray
    terms: list[str]
    # (values, terms): each coefficient times its term's standard deviation, so that units do not matter.
    effects: np.ndarray
    # The class whose score it is, or None.
    label: Any


def coefficient_path(learner: Any, X: Any, y: Any, label: Any = None) -> CoefficientPath:
    from nearkin.linear import penalty_parameter, standardised_coefficients  # other plots need not load it

    estimator, problem = unfitted(learner, X, y)
    if (parameter := penalty_parameter(estimator)) is None:
        raise NearkinError("a coefficient path needs a linear model with a penalty: ridge, lasso or logistic")
    table = learn_table(problem.X, estimator.kinds)
    grid = [
        each.get(parameter, getattr(estimator, parameter))
        for each in estimator.default_grid(table, problem.y)
    ]
    values = np.geomspace(grid[0], grid[-1], _PATH_STEPS)
    rows = table if is_exact(estimator) else problem.X
    with quietly():
        unfitted_models = (configured(estimator, {parameter: value}) for value in values.tolist())
        models = [fit_weighted(model, rows, problem.y, None) for model in unfitted_models]
    last, score, sign = models[-1], -1, 1
    if hasattr(last, "classes_"):
        place = len(last.classes_) - 1 if label is None else _class_place(label, last.classes_)
        label = last.classes_[place]
        score, sign = (place, 1) if len(last.classes_) > 2 else (0, 2 * place - 1)
    terms, effects = standardised_coefficients(models, table)
    return CoefficientPath(parameter, values, terms, sign * effects[:, :, score], label)


def dealt_folds(problem: Problem) -> list[Split]:
    """Five folds, shuffled and stratified, as a file's rows are often sorted."""
    classes = encode_classes(problem.y)[1] if problem.task == CLASSIFICATION else None
    return Splitting(5, classes=classes).split(np.arange(len(problem.y)))
