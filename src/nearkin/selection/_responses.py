"""Turn what a model's methods return into the numbers that metrics read."""

from itertools import repeat
from typing import Final, Literal, TypeAlias, cast

import numpy as np

from nearkin._runtime import NearkinError, listing
from nearkin.data import Data
from nearkin.selection._estimators import final_step
from nearkin.selection._protocols import Classifier, Estimator

# Class indices or predicted values; a probability for each class; a real score for each class.
Response: TypeAlias = Literal["predictions", "probabilities", "decision values"]
PREDICTIONS: Final = "predictions"
PROBABILITIES: Final = "probabilities"
DECISION_VALUES: Final = "decision values"
RESPONSE_METHODS = {PREDICTIONS: "predict", PROBABILITIES: "predict_proba"}

# Keeps the logarithm of a probability of zero within reach of the others.
_LEAST_PROBABILITY = 1e-3


def decision_method(estimator: Estimator) -> str:
    """The name of the estimator's best method for scoring each class."""
    one_a_class = getattr(final_step(estimator)[1], "decision_function_shape", "ovr") == "ovr"
    if one_a_class and hasattr(estimator, "decision_function"):
        return "decision_function"
    return "predict_proba" if hasattr(estimator, "predict_proba") else "predict"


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
    method = RESPONSE_METHODS.get(response) or decision_method(model)
    return as_response(model_output(model, X, method, classes), method, response, classes)
