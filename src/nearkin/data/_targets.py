"""Targets and row weights."""

from decimal import Decimal
from typing import Annotated

import narwhals as nw
import numpy as np
from sklearn.exceptions import DataConversionWarning

from nearkin._runtime import NearkinError, counted, gaps_option, listing, notify, option, quoted, row_label
from nearkin.data._checks import check_choice
from nearkin.data._inputs import object_array
from nearkin.data._kinds import is_gap, match_names
from nearkin.data._labels import as_text, check_unicode
from nearkin.data._state import Saved
from nearkin.data._types import Vector, is_sparse

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
MOST_NUMERIC_CLASSES = 30
# Up to this many, `np.unique` takes longer to set up than to sort.
_FEW_LABELS = 1000


def as_target(y: object) -> np.ndarray:
    """A vector or table of targets as an array."""
    if type(y) is np.ndarray and y.ndim in (1, 2):
        return _numbers_unboxed(y)
    if y is None:
        raise NearkinError("this learner requires y to be passed, but the target y is None")
    if is_sparse(y):
        return y.toarray()
    native = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(native, nw.Series):
        is_plain = native.dtype.is_numeric() and native.dtype != nw.Decimal
        return native.to_numpy() if is_plain else _numbers_unboxed(object_array(native.to_list()))
    target = native.to_numpy() if isinstance(native, nw.DataFrame) else np.asarray(y)
    if isinstance(y, list | tuple) and target.dtype.kind == "U" and any(map(is_gap, y)):
        return object_array(y)  # NumPy would turn NaN into the class "nan"
    if target.ndim not in (1, 2):
        raise NearkinError(f"y should be a 1d array with one target a row, but its shape is {target.shape}")
    return _numbers_unboxed(target)


def _numbers_unboxed(target: np.ndarray) -> np.ndarray:
    """Python numbers as an array of numbers."""
    if target.dtype != object:
        return target
    types = set(map(type, target.flat))
    if types == {str}:
        return target
    if Decimal in types and types <= {Decimal, int, float, type(None)}:
        return _numbers_unboxed(np.frompyfunc(_decimal_as_number, 1, 1)(target))
    is_numeric = all(issubclass(found, int | float | np.number) for found in types)
    return np.array(target.tolist()) if is_numeric else target


def _decimal_as_number(value: Decimal | float | None) -> float:
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0 and abs(value) < 2**63:
        return int(value)
    return np.nan if value is None else float(value)


def missing_targets(target: np.ndarray) -> np.ndarray:
    if target.dtype == object and set(map(type, target.flat)) == {str}:
        gaps = np.zeros(target.shape, bool)
    elif target.dtype == object:
        gaps = np.array([is_gap(value) for value in target.flat], dtype=bool).reshape(target.shape)
    else:
        gaps = target != target
    return np.asarray(gaps.any(axis=1)) if target.ndim == 2 else gaps


def checked_target(y: Vector | None, rows: int, several: bool = False) -> np.ndarray:
    """A target for each row, none of them missing; 2-D only if the learner takes `several` outputs."""
    target = as_target(y)
    if len(target) != rows:
        raise NearkinError(f"X has {rows} rows but y has {len(target)}: inconsistent numbers of samples")
    if target.ndim == 2 and not several:
        if target.shape[1] != 1:
            raise NearkinError(f"y should be a 1d array, but its shape is {target.shape}")
        target = ravel_target(target)
    if target.dtype.kind in "iubU" or (target.dtype.kind == "f" and np.isfinite(target).all()):
        return target
    if target.dtype.kind == "c":
        raise NearkinError("Complex data not supported: y must hold classes or real numbers")
    for row in missing_targets(target).nonzero()[0][:1]:
        raise NearkinError(f"the target is missing (NaN) in {row_label(row)}; fill it or drop the row")
    if target.dtype.kind == "f" and np.isinf(target).any():
        raise NearkinError(f"the target is infinity in {row_label(np.nonzero(np.isinf(target))[0][0])}")
    return target


def ravel_target(target: np.ndarray) -> np.ndarray:
    """A one-column target as a vector, with scikit-learn's warning."""
    if target.ndim == 1 or target.shape[1] > 1:
        return target
    notify("A column-vector y was passed when a 1d array was expected; use y.ravel()", DataConversionWarning)
    return target[:, 0]


def encode_classes(target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    if target.dtype.kind == "f" and (target % 1 != 0).any():
        raise NearkinError(
            "Unknown label type: the target is continuous, and classes are names or whole numbers; "
            "use a regressor, or give the classes as text"
        )
    if target.dtype != object:
        if target.ndim == 1 and 0 < len(target) <= _FEW_LABELS:
            ordered = np.sort(target)
            distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
            codes = distinct.searchsorted(target)
        else:
            distinct, codes = np.unique(target, return_inverse=True)
        check_unicode(distinct.tolist() if target.dtype.kind == "U" else (), "class")
        return distinct, codes
    labels = target.tolist()
    try:
        classes = sorted(set(labels))
    except TypeError:
        raise NearkinError("Unknown label type: the target mixes types; give all classes as text") from None
    check_unicode(classes, "class")
    place = {label: index for index, label in enumerate(classes)}
    return object_array(classes), np.fromiter(map(place.__getitem__, labels), np.int64, len(labels))


def _check_classes(classes: np.ndarray) -> None:
    """Require of labels from a model file that `encode_classes` could have given them."""
    if classes.ndim != 1 or not len(classes) or not np.array_equal(encode_classes(classes)[0], classes):
        raise ValueError("the classes are not a sorted list")


# The declaration of a classifier's `classes_`, which names the dimension "classes".
ClassLabels = Annotated[np.ndarray, Saved(dtype=None, shape=("classes",), check=_check_classes)]
# The same for each of several targets, and empty in regression.
ClassesByOutput = Annotated[
    list[np.ndarray],
    Saved(dtype=None, shape=(None, None), check=lambda outputs: [*map(_check_classes, outputs)]),
]


def require_two_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise NearkinError(
            f"the target has only one class, {listing(classes)}; add rows of another class "
            "or choose another target"
        )


def numeric_target(target: np.ndarray) -> np.ndarray:
    try:
        return np.array(target, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        word = next(value for value in target.flat if not _is_number(value))
        raise NearkinError(
            f"regression needs a target of numbers, not {quoted(word)}; choose another target "
            f"or {option('task', CLASSIFICATION)}"
        ) from None


def _is_number(value: str | float) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def check_task(task: str) -> str:
    check_choice("task", task, TASKS)
    return task


def infer_task(target: np.ndarray) -> tuple[str, str]:
    """The task that undeclared targets suggest, and why."""
    known = _numbers_unboxed(target[~missing_targets(target)])
    if known.dtype.kind not in "iuf":
        return CLASSIFICATION, "it holds categories"
    distinct = np.unique(known)
    if len(distinct) <= MOST_NUMERIC_CLASSES and (distinct == np.round(distinct)).all():
        return CLASSIFICATION, f"it holds only {counted(len(distinct), 'whole number')}"
    return REGRESSION, "it holds numbers"


def labelled_rows(target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a target, and their targets."""
    rows = np.flatnonzero(~missing_targets(target))
    if len(rows) == 0:
        raise NearkinError("no row has a value for the target; fill it in or choose another target")
    if len(rows) < len(target):
        advice = f"; if a mark such as NA is a class, read the file with {gaps_option(['?'])}"
        notify(
            f"left out {counted(len(target) - len(rows), 'row')} with no value for the target"
            + (advice if isinstance(target[rows[0]], str) else "")
        )
    return rows, _numbers_unboxed(target[rows])


def match_labels(target: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Labels from another file, respelled as the known class where they differ only in case or format."""
    labels, codes = encode_classes(target)
    places = match_names(map(as_text, labels), [as_text(label) for label in classes])
    respell = as_text if classes.dtype.kind in "OU" else lambda label: label
    spelled = [respell(label) if place is None else classes[place] for label, place in zip(labels, places)]
    return _numbers_unboxed(object_array(spelled))[codes]


def checked_weights(sample_weight: Vector | None, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError):
        raise NearkinError("sample_weight must hold a number for each row") from None
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise NearkinError(
            f"sample_weight has shape {weights.shape}; give one weight for each of {rows} rows"
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise NearkinError("each sample_weight must be a finite number, zero or more")
    if not weights.any():
        raise NearkinError("every sample weight is zero; at least one must be a non-zero number")
    return weights
