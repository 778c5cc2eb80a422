"""A user's rows, made ready to learn from."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from sklearn.base import clone, is_classifier

from nearkin._runtime import NearkinError, counted, option, quoted
from nearkin.catalogue import learner as named_learner
from nearkin.data import (
    CLASSIFICATION,
    MOST_NUMERIC_CLASSES,
    REGRESSION,
    Data,
    KindOptions,
    Vector,
    as_target,
    as_text,
    check_task,
    checked_weights,
    group_numbers,
    infer_task,
    labelled_rows,
    locate_column,
    missing_targets,
    object_array,
    ravel_target,
    time_ranks,
)
from nearkin.selection import Predictor, row_count, take_rows

NameOrEstimator: TypeAlias = str | Predictor


@dataclass(frozen=True)
class Problem:
    """The rows that have a target. `rows` has their numbers in the user's X."""

    X: Data
    y: np.ndarray
    weights: np.ndarray | None
    rows: np.ndarray
    task: str
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    time_column: str | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Vector | None,
        task: str | None,
        weights: Vector | None = None,
        groups: Vector | None = None,
        time: Vector | str | bool | None = None,
    ) -> "Problem":
        count, target = row_count(X), ravel_target(as_target(y))
        if target.ndim != 1 or len(target) != count:
            raise NearkinError(
                f"y needs one target for each of X's {counted(count, 'row')}, not shape {target.shape}"
            )
        if count == 0:
            raise NearkinError("the table is empty; add rows")
        if isinstance(groups, str):
            name = _column_name(X, groups)
            X, groups = nw.from_native(X).drop(name).to_native(), X[name]
        time_column = _column_name(X, time) if isinstance(time, str) else None
        if isinstance(time, bool | str):
            time = X[time_column] if isinstance(time, str) else np.arange(count) if time else None
        rows, target = labelled_rows(target)
        if task is None:
            task = infer_task(target)[0]
            check_are_classes(target, task)
        if check_task(task) == CLASSIFICATION and target.dtype.kind == "f" and (target % 1 != 0).any():
            target = object_array([as_text(value) for value in target])
        return cls(
            X if len(rows) == count else take_rows(X, rows),
            target,
            None if weights is None else checked_weights(weights, count)[rows],
            rows,
            task,
            None if groups is None else group_numbers(groups, rows, count),
            None if time is None else time_ranks(time, rows, count),
            time_column,
        )


def task_of(learner: NameOrEstimator, task: str | None) -> str | None:
    """An estimator knows its task; a name does not."""
    if isinstance(learner, str):
        return task
    if isinstance(learner, type) or not hasattr(learner, "fit") or not hasattr(learner, "predict"):
        raise NearkinError(
            f"the learner must be a name such as 'knn' or an estimator object, not {quoted(learner)}"
        )
    own = CLASSIFICATION if is_classifier(learner) else REGRESSION
    if task is not None and check_task(task) != own:
        raise NearkinError(f"{type(learner).__name__} is a learner for {own}, not {task}")
    return own


def as_estimator(learner: NameOrEstimator, task: str, kinds: KindOptions | None, seed: int) -> Predictor:
    """An unfitted copy, told the columns' kinds, and seeded if it was not."""
    estimator = named_learner(learner, task) if isinstance(learner, str) else clone(learner)
    for name, value in estimator.get_params().items():
        own = name.rpartition("__")[2]
        if own == "kinds" and kinds:
            estimator.set_params(**{name: dict(kinds) | (value or {})})
        if own == "random_state" and value is None:
            estimator.set_params(**{name: seed})
    return estimator


def label_of(learner: NameOrEstimator) -> str:
    """How a result names the learner."""
    return learner if isinstance(learner, str) else " ".join(repr(learner).split())


def check_are_classes(target: np.ndarray, task: str, name: str = "") -> None:
    """Refuse to guess that a column of names or notes is to be classified."""
    known = target[~missing_targets(target)]
    distinct = len(set(known.tolist())) if task == CLASSIFICATION else 0
    if distinct > max(MOST_NUMERIC_CLASSES, len(known) / 2):
        raise NearkinError(
            f"the target{f' {quoted(name)}' if name else ''} has {distinct:,} different values in "
            f"{counted(len(known), 'row')}, like an identifier; choose another with "
            f"{option('target', 'NAME')}, or give {option('task', CLASSIFICATION)} if they are classes"
        )


def _column_name(X: object, name: str) -> str:
    if not hasattr(X, "columns") or not hasattr(X, "__getitem__"):
        raise NearkinError(f"only a dense table with named columns can be split by its column {quoted(name)}")
    names = list(X.columns)
    return names[locate_column(name, [*map(str, names)], len(names))]
