"""What the lab's script draws from."""

from typing import Any

import numpy as np

from nearkin.data import plain
from nearkin.report import _lab_words as lab_words
from nearkin.report._palette import COLOURS
from nearkin.report._words import shortened
from nearkin.workflow import Lab, picture_of


def _runs(regions: np.ndarray) -> list[int]:
    """Class, length, class, length and so on: regions are mostly long runs."""
    starts = np.flatnonzero(np.diff(regions, prepend=-1))
    return np.column_stack([regions[starts], np.diff(starts, append=len(regions))]).ravel().tolist()


def _rounded(values: np.ndarray) -> list[Any]:
    return [float(f"{value:.6g}") for value in values]


def _across(values: np.ndarray, axis: np.ndarray) -> list[Any]:
    """From 0 at the start of the axis to 1 at its end."""
    return ((values - axis[0]) / (axis[-1] - axis[0])).round(4).tolist()


def lab_data(result: Lab, target: str | None) -> dict[str, Any]:
    picture = picture_of(result)
    classes, class_errors, has_classes = picture.classes, picture.class_errors, picture.classes is not None
    kind = ("classes", "regions") if has_classes else ("scatter", "curve")
    packed = _runs if has_classes else _rounded
    return plain(
        {
            "kind": kind[bool(picture.axes)],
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
            "columns": [
                {
                    "name": shortened(name, 40),
                    "low": axis[0],
                    "high": axis[-1],
                    "steps": len(axis),
                    "points": _across(points, axis),
                }
                for name, axis, points in zip(picture.names, picture.axes, picture.points.T)
            ],
            "truth": picture.truth,
            "frames": [
                [None if each is None else packed(each) for each in own] for own in picture.predictions
            ],
            "pictureErrors": picture.errors,
        }
    )
