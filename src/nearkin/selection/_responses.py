"""Turn what a model's methods return into the numbers that metrics read."""

from collections.abc import Sequence
from itertools import repeat
from typing import Final, Literal, TypeAlias, cast

import numpy as np

from nearkin._runtime import NearkinError, listing
from nearkin.data import Data, Learner
from nearkin.selection._estimators import final_step
from nearkin.selection._exact import is_built_in
from nearkin.selection._protocols import Classifier, Estimator

# Class indices or predicted values; a probability for each class; a real score for each class; the
# two ends of an interval.
Response: TypeAlias = Literal["predictions", "probabilities", "decision values", "intervals"]
PREDICTIONS: Final = "predictions"
PROBABILITIES: Final = "probabilities"
DECISION_VALUES: Final = "decision values"
INTERVALS: Final = "intervals"
RESPONSE_METHODS = {PREDICTIONS: "predict", PROBABILITIES: "predict_proba", INTERVALS: "predict_interval"}

# Keeps the logarithm of a probability of zero within reach of the others.
_LEAST_PROBABILITY = 1e-3


def decision_method(estimator: Estimator) -> str:
    """The name of the estimator's best method for scoring each class."""
    one_a_class = getattr(final_step(estimator)[1], "decision_function_shape", "ovr") == "ovr"
    if one_a_class and hasattr(estimator, "decision_function"):
        return "decision_function"
    return "predict_proba" if hasattr(estimator, "predict_proba") else "predict"


def scoring_response(learner: Estimator) -> Response:
    """What a calibration of this learner reads."""
    return PROBABILITIES if hasattr(learner, "predict_proba") else DECISION_VALUES


def as_decision_values(output: np.ndarray, method: str, classes: np.ndarray | None) -> np.ndarray:
    """A method's output as a (rows, classes) matrix on the scale of log odds, up to a factor."""
    if method == "predict":
        return (output[:, None] == classes).astype(np.float64)
    if method == "predict_proba":
        return np.log(output + _LEAST_PROBABILITY)
    return np.column_stack([-output, output]) / 2 if output.ndim == 1 else output


def as_response(
    output: np.ndarray, method: str, response: Response, classes: np.ndarray | None
) -> np.ndarray:
    if response != PREDICTIONS:
        return as_decision_values(output, method, classes) if response == DECISION_VALUES else output
    output = output.reshape(len(output))
    return output if classes is None else class_indices(output, classes)


def with_all_classes(
    output: np.ndarray, method: str, seen: np.ndarray, classes: np.ndarray | None
) -> np.ndarray:
    """The output of a model that has `seen` only some classes, with a column for each."""
    if method == "predict" or classes is None or len(seen) == len(classes):
        return output
    if method == "decision_function":
        output = as_decision_values(output, method, classes)
    wide = np.full((len(output), len(classes)), 0.0 if method == "predict_proba" else output.min() - 1)
    wide[:, seen] = output
    return wide[:, 1] - wide[:, 0] if method == "decision_function" and len(classes) == 2 else wide


def single_class_output(seen: np.ndarray, count: int, method: str, classes: np.ndarray) -> np.ndarray:
    """The output for `count` rows when training has `seen` one class."""
    if method == "predict":
        return classes[np.repeat(seen, count)]
    return with_all_classes(np.ones((count, 1)), method, seen, classes)


def class_indices(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's index among the sorted classes."""
    if classes.dtype.kind == "U":
        labels = labels.astype(str, copy=False)
    if classes.dtype != object and labels.dtype != object:
        indices = np.searchsorted(classes, labels)
        is_known = classes.take(indices, mode="clip") == labels
    else:
        index_of = {label: index for index, label in enumerate(classes.tolist())}
        indices = np.fromiter(map(index_of.get, labels.tolist(), repeat(-1)), np.int64, len(labels))
        is_known = indices >= 0
    if not is_known.all():
        unknown = listing(dict.fromkeys(labels[~is_known].tolist()))
        raise NearkinError(f"the model gives {unknown}, but the classes are {listing(classes)}")
    return indices


def model_output(
    model: Estimator, X: Data, method: str, classes: np.ndarray | None, seen: np.ndarray | None = None
) -> np.ndarray:
    """Call a fitted model's method, and give the output a column for each of `classes`."""
    output = np.asarray(getattr(model, method)(X))
    if classes is None or method == "predict":
        return output
    # A sampler or a subclass may have dropped some of the classes that it was shown.
    if seen is None or len(getattr(model, "classes_", seen)) != len(seen):
        seen = class_indices(np.asarray(cast(Classifier, model).classes_), classes)
    return with_all_classes(output, method, seen, classes)


def model_response(model: Estimator, X: Data, response: Response, classes: np.ndarray | None) -> np.ndarray:
    """A fitted model's response for X. The model may know only some of the classes."""
    return model_responses(model, X, [response], classes)[response]


def model_responses(
    model: Estimator, X: Data, wanted: Sequence[Response], classes: np.ndarray | None
) -> dict[Response, np.ndarray]:
    """Several responses in the order that they are wanted, from one pass where the model has one."""
    methods = {response: RESPONSE_METHODS.get(response) or decision_method(model) for response in wanted}
    needed, outputs = set(methods.values()), dict[str, np.ndarray]()
    if "predict" in needed and isinstance(model, Learner) and is_built_in(model):
        if "predict_proba" in needed and classes is not None:
            outputs["predict"], own = model.predict_with_proba(X)
            seen = class_indices(np.asarray(model.classes_), classes)
            outputs["predict_proba"] = with_all_classes(own, "predict_proba", seen, classes)
        elif "predict_interval" in needed:
            outputs["predict"], outputs["predict_interval"] = model.predict_with_interval(X)
    for method in methods.values():
        if method not in outputs:
            outputs[method] = model_output(model, X, method, classes)
    return {
        response: as_response(outputs[each], each, response, classes) for response, each in methods.items()
    }
