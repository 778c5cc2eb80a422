"""Whether an export gives the model's own answers."""

from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, quietly, quoted
from nearkin.data import Table
from nearkin.exporting._description import Description
from nearkin.exporting._runtimes import Columns

# Of a probability, or as a share of a predicted number.
TOLERANCE = 1e-6
# Scores as close as this tie, and rounding decides between their classes.
_TIE = 1e-9


def largest_difference(
    model: Any, description: Description, rows: Table, found: Columns, where: str
) -> float:
    """Raises unless the classes are the same and the numbers within the tolerance."""
    with quietly():
        if description.classes is None:
            numbers = [model.predict(rows), *([model.predict_interval(rows)] if len(found) > 1 else [])]
        else:
            _check_classes(model, description.classes, rows, found[0], where)
            numbers, found = [model.predict_proba(rows)] if len(found) > 1 else [], found[1:]
    if not numbers:
        return 0.0
    own, theirs = np.column_stack(numbers), np.array(found, np.float64).T
    # Near zero, a prediction is judged by the size of a usual one.
    usual = np.median(np.abs(own)) or np.abs(own).max() or 1
    scale = 1 if description.classes else np.maximum(np.abs(own), usual)
    differences = np.nan_to_num(np.abs(own - theirs) / scale, nan=np.inf)
    if differences.max() > TOLERANCE:
        place = np.unravel_index(differences.argmax(), own.shape)
        raise _disagreement(where, f"{theirs[place]:.9g}", f"{own[place]:.9g}")
    return float(differences.max())


def _check_classes(model: Any, classes: list[Any], rows: Table, found: Any, where: str) -> None:
    places = {label: place for place, label in enumerate(classes)}
    places |= {str(label): place for label, place in places.items()}
    for row, (own, theirs) in enumerate(zip(model.predict(rows).tolist(), found)):
        if places[own] == places.get(theirs):
            continue
        if theirs not in places or not _is_tie(
            model, rows.take(np.array([row])), places[own], places[theirs]
        ):
            raise _disagreement(where, quoted(theirs), quoted(own))


def _is_tie(model: Any, row: Table, first: int, second: int) -> bool:
    for method in ("expected_costs", "predict_proba", "decision_function"):
        if hasattr(model, method):
            scores = np.ravel(getattr(model, method)(row))
            scores = np.append(0, scores) if len(scores) == 1 else scores
            if abs(scores[first] - scores[second]) <= _TIE:
                return True
    return False


def _disagreement(where: str, theirs: str, own: str) -> NearkinError:
    return NearkinError(
        f"on a trial row, the export gives {theirs} in {where} and the model gives {own}, "
        "so nothing was written; if the columns differ much in size, train the model with scaling"
    )
