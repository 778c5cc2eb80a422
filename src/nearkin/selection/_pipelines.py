"""The last step of a pipeline: its name, its weights and what it is given."""

from typing import Any, Self

from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline


def routing_is_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def final_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the parameters of the estimator that predicts, and that estimator."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    return f"{name}__", step


def weight_parameter(estimator: Any) -> str:
    """The name under which `fit` takes row weights. With metadata routing a pipeline's steps ask for them."""
    prefix, step = final_step(estimator)
    return prefix + weight_parameter(step) if prefix and not routing_is_enabled() else "sample_weight"


class _Recorder(BaseEstimator):
    def fit(self, X: Any, y: Any = None) -> Self:
        self.given_ = X, y
        return self

    def predict(self, X: Any) -> Any:
        return X


def fit_head(pipeline: Any, X: Any, y: Any) -> tuple[Any, Any, Any]:
    """Fit all steps but the last. Gives the X and y for that step, and a function that prepares new rows."""
    head = clone(pipeline).set_params(**{pipeline.steps[-1][0]: _Recorder()})
    head.fit(X, y)
    fitted, targets = head.steps[-1][1].given_
    return fitted, targets, head.predict
