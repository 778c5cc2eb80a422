"""What the lab's script draws from."""

import numpy as np

from nearkin.data import to_jsonable
from nearkin.report import _lab_words as lab_words
from nearkin.report._palette import COLOURS
from nearkin.report._words import shortened
from nearkin.workflow import Lab, picture_of


def _run_lengths(regions: np.ndarray) -> list[int]:
    """Class, length, class, length and so on: regions are mostly long runs."""
    starts = np.flatnonzero(np.diff(regions, prepend=-1))
    return np.column_stack([regions[starts], np.diff(starts, append=len(regions))]).ravel().tolist()


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def _column(name: str, axis: np.ndarray, points: np.ndarray) -> dict[str, object]:
    """The points run from 0 at the start of the axis to 1 at its end."""
    low, high = axis[0], axis[-1]
    fractions = ((points - low) / (high - low)).round(4).tolist()
    return {"name": shortened(name, 40), "low": low, "high": high, "steps": len(axis), "points": fractions}


def lab_data(result: Lab, target: str | None) -> dict[str, object]:
    picture = picture_of(result)
    classes, class_errors = picture.classes, picture.class_errors
    kinds = ("scatter", "curve") if classes is None else ("classes", "regions")
    packed = _rounded if classes is None else _run_lengths
    fields = {
        "kind": kinds[bool(picture.axes)],
        "parameter": result.parameter,
        "meaning": result.meaning,
        "values": lab_words.value_texts(result),
        "isOrdered": result.is_ordered,
        "start": int(np.nanargmin(result.test_error[-1])),
        "sizes": result.sizes,
        "errorName": lab_words.error_name(result),
        "train": result.train_error,
        "test": result.test_error,
        "verdicts": result.verdicts,
        "colours": COLOURS,
        "target": shortened(target or "target", 40),
        "classes": None if classes is None else [shortened(name) for name in classes],
        "classErrors": None if picture.axes or class_errors is None else class_errors.round(3),
        "columns": list(map(_column, picture.names, picture.axes, picture.points.T)),
        "truth": picture.truth,
        "frames": [[None if each is None else packed(each) for each in own] for own in picture.predictions],
        "pictureErrors": picture.errors,
    }
    return to_jsonable(fields)
