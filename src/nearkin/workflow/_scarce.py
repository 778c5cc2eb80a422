"""Feature selection and unlabelled rows, under the options of `train` and `evaluate`."""

from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone

from nearkin.adapt import Transductive
from nearkin.selection import PROBABILITIES, FeatureSelector, find_metric, row_count
from nearkin.workflow._problem import Problem


def selecting(estimator: Any, method: str, task: str, metric: str | None, costs: Any, seed: int) -> Any:
    """The estimator on the columns that do best by the metric or the costs."""
    if costs is None and metric not in (None, "cost"):
        needs_probabilities = find_metric(metric, task).reads == PROBABILITIES
        if needs_probabilities and "probability" in estimator.get_params():
            estimator = clone(estimator).set_params(probability=True)
    return FeatureSelector(estimator, method, metric=metric, costs=costs, random_state=seed)


def with_unlabelled(model: Any, problem: Problem, X: Any, weights: Any, unlabeled: Any) -> Transductive:
    """A model of the problem's rows, fitted again with the other rows of X and those of `unlabeled`."""
    if isinstance(model, Transductive):
        model = model.learner
    y = np.full(row_count(X), None, dtype=object)
    y[problem.rows] = problem.y
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):  # without a column of groups
        X = frame.select(nw.from_native(problem.X).columns).to_native()
    return Transductive(clone(model)).fit(X, y, weights, unlabeled=unlabeled)
