"""Feature selection and unlabelled rows, under the options of `train` and `evaluate`."""

import numpy as np
from sklearn.base import clone

from nearkin.adapt import Transductive
from nearkin.data import Data, Vector
from nearkin.selection import (
    PROBABILITIES,
    Costs,
    Estimator,
    FeatureSelector,
    Predictor,
    as_frame,
    clone_with,
    find_metric,
    row_count,
)
from nearkin.workflow._problem import Problem


def with_feature_selection(
    estimator: Estimator, method: str, task: str, metric: str | None, costs: Costs | None, seed: int
) -> FeatureSelector:
    """The estimator on the columns that do best by the metric or the costs."""
    if costs is None and metric not in (None, "cost"):
        needs_probabilities = find_metric(metric, task).response == PROBABILITIES
        if needs_probabilities and "probability" in estimator.get_params():
            estimator = clone_with(estimator, {"probability": True})
    return FeatureSelector(estimator, method, metric=metric, costs=costs, random_state=seed)


def with_unlabelled(
    model: Predictor, problem: Problem, X: Data, weights: Vector | None, unlabeled: Data
) -> Transductive:
    """A model of the problem's rows, fitted again with the other rows of X and those of `unlabeled`."""
    if isinstance(model, Transductive):
        model = model.learner
    y = np.full(row_count(X), None, dtype=object)
    y[problem.rows] = problem.y
    frame, used = as_frame(X), as_frame(problem.X)
    if frame is not None and used is not None:  # without a column of groups
        X = frame.select(used.columns).to_native()
    return Transductive(clone(model)).fit(X, y, weights, unlabeled=unlabeled)
