"""Whether a shortcut may stand in for an estimator's own methods.

Sweeps, shared values and encoded tables were written for nearkin's own classes. Anything else may do what
it likes in `fit` and `predict`, so it is refitted, on the rows as the user gave them.
"""

import functools
import inspect
from collections.abc import Mapping, Sequence

import numpy as np

from nearkin.data import PLAIN_TYPES, Data, Learner, Params, is_own_class
from nearkin.measures import Measure, writes_block
from nearkin.selection._estimators import (
    final_step,
    is_pairwise,
    is_pipeline,
    routing_is_enabled,
    weight_parameter,
)
from nearkin.selection._protocols import Estimator, Predictor

# Parameters that bear on how X is encoded or on who sees it, which a sweep settles once for all candidates.
_DECIDE_THE_INPUT = {"kinds", "learner", "source", "estimator", "param_grid", "scoring", "cv"}


def is_built_in(instance: object) -> bool:
    """Its class is nearkin's own, not a subclass, and none of its methods was replaced on the instance."""
    cls: type = type(instance)
    return is_own_class(cls) and _method_names(cls).isdisjoint(vars(instance))


@functools.cache
def _method_names(cls: type) -> frozenset[str]:
    return frozenset(name for name in dir(cls) if callable(getattr(cls, name, None)))


def is_exact(value: object) -> bool:
    """Every estimator and measure in `value`, at any depth, is built in.

    An estimator that shows its rows to a function or object of the user's says so with `_exposes_rows`.
    """
    if type(value) in PLAIN_TYPES:
        return True
    if isinstance(value, Learner) and value.is_plain:
        return not getattr(value, "_exposes_rows", False)
    if isinstance(value, Mapping):
        return PLAIN_TYPES.issuperset(map(type, value.values())) or all(map(is_exact, value.values()))
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return all(map(is_exact, value.flat if isinstance(value, np.ndarray) else value))
    if not hasattr(value, "get_params") and not hasattr(value, "fit"):
        return True
    # Sweeps and refits alike know a user's measure only by its `block`.
    is_block = isinstance(value, Measure) and writes_block(type(value))
    return (
        (is_block or is_built_in(value))
        and hasattr(value, "get_params")
        and not getattr(value, "_exposes_rows", False)
        and is_exact(value.get_params(deep=False))
    )


def takes_tables(estimator: Estimator) -> bool:
    """Whether an encoded table may be passed in place of the user's X."""
    is_learner = isinstance(estimator, Learner) and estimator.takes_tables
    return is_learner and is_exact(estimator) and not is_pairwise(estimator)


def predict_with_proba(model: Predictor, X: Data) -> tuple[np.ndarray, np.ndarray | None]:
    """Predictions, and probabilities or None. A built-in learner does the work that they share once."""
    if not hasattr(model, "predict_proba"):
        return model.predict(X), None
    if isinstance(model, Learner) and is_built_in(model):
        return model.predict_with_proba(X)
    return model.predict(X), model.predict_proba(X)


def is_plain_pipeline(estimator: Estimator) -> bool:
    """scikit-learn's own class, with nothing attached to the instance. Its steps may be anything."""
    if not is_pipeline(estimator):
        return False
    from sklearn.pipeline import Pipeline

    return type(estimator) is Pipeline and vars(estimator).keys() <= estimator.get_params(deep=False).keys()


def last_step_metadata(estimator: Estimator, metadata: Params) -> Params:
    """The arguments of a pipeline's `fit` that hand a learner at its end what a table would have carried."""
    prefix, step = final_step(estimator)
    if not is_plain_pipeline(estimator) or not isinstance(step, Learner) or routing_is_enabled():
        return {}
    taken = inspect.signature(step.fit).parameters.keys() >= metadata.keys()
    return {prefix + name: value for name, value in metadata.items() if taken and value is not None}


def has_sweep(estimator: Estimator, candidates: Sequence[Params] = ()) -> bool:
    """Whether, under every candidate, what predicts is exactly a learner that a sweep was written for."""
    prefix, learner = final_step(estimator)
    if not isinstance(learner, Learner) or not is_exact(learner):
        return False
    if prefix and not is_plain_pipeline(estimator):
        return False
    names = set().union(*candidates)
    if names & {prefix.removesuffix("__"), "steps"}:
        return False
    own = {name for name in names if name.startswith(prefix)}
    if any(name.rpartition("__")[2] in _DECIDE_THE_INPUT for name in own):
        return False
    values = [value for candidate in candidates for name, value in candidate.items() if name in own]
    return PLAIN_TYPES.issuperset(map(type, values)) or is_exact(values)


def sweeps_take(estimator: Estimator, fit_params: Params) -> bool:
    """A sweep takes only the learner's weights. With metadata routing any step of a pipeline may get them."""
    if final_step(estimator)[0] and routing_is_enabled():
        return not fit_params
    return fit_params.keys() <= {weight_parameter(estimator)}
