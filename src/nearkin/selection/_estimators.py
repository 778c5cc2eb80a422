"""Clone, fit and look inside any estimator, pipelines included."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Self, TypeGuard, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from nearkin.data import Data, Learner, Params, Vector, group_candidates
from nearkin.selection._protocols import Estimator, EstimatorT

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

T = TypeVar("T")


def routing_is_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def is_pairwise(estimator: Estimator) -> bool:
    """Whether X holds distances or kernel values, with a column for each training row."""
    return bool(get_tags(estimator).input_tags.pairwise)


def clone_with(estimator: EstimatorT, params: Params) -> EstimatorT:
    """An unfitted copy with some parameters changed."""
    if isinstance(estimator, Learner) and estimator.is_plain:
        return estimator.with_params(params)
    return clone(estimator).set_params(**clone(params, safe=False))


def is_pipeline(estimator: object) -> "TypeGuard[Pipeline]":
    """Whoever made a pipeline has imported its module, which is too slow to import only for asking."""
    return isinstance(estimator, getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", ()))


def final_step(estimator: Estimator) -> tuple[str, Estimator]:
    """The prefix of the parameters of the estimator that predicts, and that estimator."""
    if not is_pipeline(estimator):
        return "", estimator
    name, step = estimator.steps[-1]
    return f"{name}__", step


def prefixed(prefix: str, candidates: Sequence[Params]) -> list[Params]:
    """An inner estimator's candidates, as the estimator around it names them."""
    return [{prefix + name: value for name, value in candidate.items()} for candidate in candidates]


def group_by_outer_params(
    candidates: Sequence[Params], prefix: str
) -> Iterator[tuple[Params, list[int], list[Params]]]:
    """Group the candidates that differ only in the inner estimator, whose parameters begin with `prefix`.

    Each group has the outer parameters, its candidates' indices, and their inner parameters without prefix.
    """
    inner = {name for candidate in candidates for name in candidate if name.startswith(prefix)}
    unprefixed = [{n.removeprefix(prefix): v for n, v in each.items() if n in inner} for each in candidates]
    for outer, members in group_candidates(candidates, list(inner)):
        yield outer, members, [unprefixed[member] for member in members]


def weight_parameter(estimator: Estimator) -> str:
    """The name under which `fit` takes row weights. With metadata routing a pipeline's steps ask for them."""
    prefix, step = final_step(estimator)
    return prefix + weight_parameter(step) if prefix and not routing_is_enabled() else "sample_weight"


def call_with_target(
    function: Callable[..., T], before: Sequence[object], y: Vector | None, params: Mapping[str, object]
) -> T:
    """Without targets, y is passed only to a function that cannot do without the argument."""
    if y is None:
        try:
            inspect.signature(function).bind(*before, **params)
        except TypeError:
            pass
        else:
            return function(*before, **params)
    return function(*before, y, **params)


def fit_weighted(
    estimator: EstimatorT, X: Data, y: Vector | None, weights: np.ndarray | None, **params: object
) -> EstimatorT:
    """Fit and return the estimator. Without weights, its `fit` need not take any."""
    if weights is not None:
        params[weight_parameter(estimator)] = weights
    call_with_target(estimator.fit, [X], y, params)
    return estimator


class _Recorder(BaseEstimator):
    def fit(self, X: Data, y: Vector | None = None) -> Self:
        self.given_ = X, y
        return self

    def predict(self, X: Data) -> Data:
        return X


def fit_transformers(
    pipeline: "Pipeline", X: Data, y: Vector | None
) -> tuple[Data, Vector | None, Callable[[Data], Data]]:
    """Fit all steps but the last. Gives the X and y for that step, and a function that prepares new rows."""
    head = clone(pipeline).set_params(**{pipeline.steps[-1][0]: _Recorder()})
    head.fit(X, y)
    return *head.steps[-1][1].given_, head.predict
