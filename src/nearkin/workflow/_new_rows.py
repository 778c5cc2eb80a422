"""Labelled rows for a model that is fitted already."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import NearkinError
from nearkin.data import CLASSIFICATION, REGRESSION, Data, Table, Vector, profile_of
from nearkin.selection import (
    METRICS,
    PROBABILITIES,
    Metric,
    class_index,
    class_indices,
    cost_metric,
    find_metric,
    positive_index,
)
from nearkin.workflow._decisions import is_cutoff
from nearkin.workflow._mixing import check_fitted
from nearkin.workflow._problem import Problem
from nearkin.workflow._shuffling import Target
from nearkin.workflow._testing import metric_on, truth_of


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows that have a target. `positive` is a place among the target's classes."""

    X: Data
    y: np.ndarray
    target: Target
    positive: int | None

    @classmethod
    def of(
        cls, model: Any, X: Data, y: Vector, weights: Vector | None, metric: str | None, positive: Hashable
    ) -> "NewRows":
        check_fitted(model)
        problem = Problem.of(X, y, CLASSIFICATION if is_classifier(model) else REGRESSION, weights)
        classes, truth = truth_of(problem, np.asarray(model.classes_) if is_classifier(model) else None)
        place = None
        if (known := known_positive(model, positive)) is not None and classes is not None:
            place = int(class_indices(np.asarray(model.classes_)[known : known + 1], classes)[0])
        elif classes is not None:
            place = positive_index(None, classes, truth, problem.weights)
        judged_by = metric_on(model, _metric(model, metric, problem.task), classes, place)
        focus = place if positive is not None or is_cutoff(model) else None
        return cls(problem.X, problem.y, Target(classes, truth, problem.weights, judged_by, focus), place)


def known_positive(model: Any, named: Hashable) -> int | None:
    """The place among a model's classes of the one that is named, or that it was made to find, if any."""
    if not is_classifier(model):
        if named is not None:
            raise NearkinError(f"this model predicts numbers, so it has no class {named!r}; leave that out")
        return None
    if named is not None or is_cutoff(model):
        return class_index(model.positive_ if named is None else named, model.classes_)
    return None if (record := getattr(model, "record_", None)) is None else record.positive


def _metric(model: Any, name: str | None, task: str) -> Metric:
    judged_by = None if (record := getattr(model, "record_", None)) is None else record.metric
    if name in (None, "cost") and hasattr(model, "cost_matrix_"):
        return cost_metric(model.cost_matrix_)
    metric = find_metric(judged_by if name is None and judged_by in METRICS else name, task)
    if metric.response == PROBABILITIES and not hasattr(model, "predict_proba"):
        raise NearkinError(f"{type(model).__name__} gives no probabilities; choose another metric")
    return metric


def are_training_rows(model: Any, table: Table) -> bool:
    """Whether the model's own columns of these rows have the very summary that it has kept."""
    kept = table.schema.profile
    is_its_own = kept is getattr(getattr(model, "schema_", None), "profile", None)
    if kept is None or not is_its_own or kept.rows != len(table):
        return False
    own, columns = profile_of(table), table.positions
    return own is not None and np.array_equal(
        own.quantiles[:, columns], kept.quantiles[:, columns], equal_nan=True
    )
