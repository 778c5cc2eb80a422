"""What the lab's script draws from. All its words and figures are made here."""

import numpy as np

from nearkin.data import as_text, to_jsonable
from nearkin.report import _lab_words as lab_words
from nearkin.report._palette import COLOURS
from nearkin.workflow import Lab, picture_of


def _run_lengths(regions: np.ndarray) -> list[int]:
    """Class, length, class, length and so on: regions are mostly long runs."""
    starts = np.flatnonzero(np.diff(regions, prepend=-1))
    return np.column_stack([regions[starts], np.diff(starts, append=len(regions))]).ravel().tolist()


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in np.nan_to_num(values)]


def _column(name: str, axis: np.ndarray, points: np.ndarray) -> dict[str, object]:
    """The points run from 0 at the start of the axis to 1 at its end."""
    low, high = axis[0], axis[-1]
    fractions = ((points - low) / (high - low)).round(4).tolist()
    return {"name": name, "low": low, "high": high, "steps": len(axis), "points": fractions}


def picture_kind(result: Lab) -> str:
    picture = picture_of(result)
    if picture.classes is None:
        return "scatter" if picture.surfaces is None else "curve"
    return "classes" if not picture.axes else "points" if picture.surfaces is None else "regions"


def lab_data(result: Lab, target: str | None) -> dict[str, object]:
    picture, kind = picture_of(result), picture_kind(result)
    classes, errors = picture.classes, lab_words.error_texts(result)

    def frame(size: int, value: int) -> dict[str, object]:
        verdict, reason = lab_words.verdict(result, size, value)
        fields: dict[str, object] = {"verdict": verdict, "reason": reason}
        if (folds := picture.predictions[size][value]) is None:
            return fields
        fields |= dict(zip(("train", "test"), errors[size][value]))
        if classes is not None:
            fields["wrong"] = np.flatnonzero(np.concatenate(folds) != picture.truth)
        elif kind == "scatter":
            fields["predicted"] = _rounded(np.concatenate(folds))
        if picture.surfaces is not None:
            packed = _rounded if classes is None else _run_lengths
            fields["surfaces"] = [*map(packed, picture.surfaces[size][value] or ())]
        return fields

    fields = {
        "kind": kind,
        "meaning": result.meaning,
        "values": lab_words.value_texts(result),
        "sizes": result.sizes,
        "errorName": lab_words.error_name(result),
        "train": result.train_error,
        "test": result.test_error,
        "baseline": result.baseline_error,
        "verdicts": result.verdicts,
        "colours": COLOURS,
        "target": target or "target",
        "classes": None if classes is None else [*map(as_text, classes)],
        "columns": list(map(_column, picture.names, picture.axes, picture.points.T)),
        "truth": picture.truth,
        "turns": picture.turns,
        "isWeighted": picture.is_weighted,
        "frames": [
            [frame(size, value) for value in range(len(result.values))] for size in range(len(result.sizes))
        ],
    }
    return to_jsonable(fields)
