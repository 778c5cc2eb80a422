"""The parameter `class_weight`."""

from collections.abc import Mapping

import numpy as np

from nearkin._runtime import NearkinError, listing
from nearkin.data._checks import check_number
from nearkin.data._labels import as_text


def class_weights(class_weight: object, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The factor for each class, given the total weight of its rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise NearkinError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    known = {key: place for place, label in enumerate(classes.tolist()) for key in (as_text(label), label)}
    places = [known.get(label, known.get(as_text(label))) for label in class_weight]
    unknown = [label for label, place in zip(class_weight, places) if place is None]
    # A fold may lack a class, so an unknown class is a mistake only while some class has no weight.
    if unknown and len(places) - len(unknown) < len(classes):
        raise NearkinError(f"class_weight names {listing(unknown)}, but the classes are {listing(classes)}")
    weights = np.ones(len(classes))
    for place, weight in zip(places, class_weight.values()):
        check_number("each class_weight", weight, 0)
        if place is not None:
            weights[place] = weight
    if np.isinf(weights).any() or not weights @ totals:
        raise NearkinError("each class_weight must be finite, and some class must have weight")
    return weights
