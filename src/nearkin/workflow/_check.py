"""Whether a model still holds on new rows."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from nearkin import selection
from nearkin._runtime import NearkinError, notify, quietly
from nearkin.data import (
    CLASSIFICATION,
    REGRESSION,
    Data,
    Params,
    Record,
    Vector,
    as_target,
    missing_targets,
    to_jsonable,
)
from nearkin.selection import Predictor, is_exact, is_pairwise, model_responses, row_count
from nearkin.workflow._decisions import is_cutoff
from nearkin.workflow._drift import Drift, find_drift
from nearkin.workflow._mixing import check_fitted, input_table
from nearkin.workflow._new_rows import NewRows, are_training_rows
from nearkin.workflow._result import Result, with_notices
from nearkin.workflow._testing import Tested, needed_responses, one_sample

# In standard errors of the difference, and as a share of the promised error.
_CLEARLY, _LEAST_LOSS = 3, 0.05
_FEWEST_ROWS, _FEWEST_OF_CLASS = 30, 10
# How far the promise of a recall, a precision or a coverage may itself be off.
_PROMISE_NOISE = 0.015


@dataclass(frozen=True, eq=False, repr=False)
class Check(Result):
    """The result of `check`: a model's scores on new rows, and the columns that have drifted. Print it.

    Attributes
    ----------
    task : str
        "classification" or "regression".
    n_rows, n_labelled : int
        The number of new rows, and of those that have a target.
    scores : dict
        The scores on the rows that have a target. It is empty if none has.
    metric : str or None
        The name of the main score, and `std_error` is its standard error. That is None if there are too
        few rows to judge the score.
    promised : dict
        The scores that were to be expected, if the model was tested when it was made.
    worse : list of str
        The scores that are clearly worse than was promised, of the main one, a cut-off's goal and the
        coverage of intervals. `is_worse` says whether there are any.
    has_summary : bool
        Whether the model keeps a summary of its training columns. Without one, drift cannot be found.
    drifted : list of str
        The names of the columns that have drifted, most harmful first.
    drift : list
        For each of those its `column`, the `change` in words, and its `harm`: the share of the predicted
        classes that the drift changes, or the mean amount by which it moves a regression's predictions.
    """

    task: str
    n_rows: int
    n_labelled: int
    metric: str | None
    scores: dict[str, float]
    std_error: float | None
    promised: dict[str, float]
    worse: list[str]
    has_summary: bool
    drift: list[Drift]

    _shown_as = "check"

    @property
    def drifted(self) -> list[str]:
        return [each.column for each in self.drift]

    @property
    def is_worse(self) -> bool:
        return bool(self.worse)

    def to_dict(self) -> Params:
        return super().to_dict() | to_jsonable(
            {"is_worse": self.is_worse, "drifted": self.drifted, "drift": [*map(asdict, self.drift)]}
        )


@with_notices
def check(
    model: Predictor, X: Data, y: Vector | None = None, *, sample_weight: Vector | None = None
) -> Check:
    """Score a fitted model on new rows, and find the columns that are unlike those it was trained on.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor. One from another library is only scored.
    X : table or list of items
        The new rows, with the training columns.
    y : array-like of shape (n_rows,), optional
        Their targets, of which any may be missing. Without targets, only the columns are checked.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row in the scores.

    Returns
    -------
    Check
        The scores beside those that were promised, and the columns that have drifted.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:wine")
    >>> model = nk.train("tree", X[::2], y[::2])
    >>> check(model, X[1::2]).drifted
    []
    >>> check(model, X[1::2].with_columns(X[1::2]["proline"] / 1000)).drifted
    ['proline']
    """
    fitted: Any = model
    check_fitted(fitted)
    if not (count := row_count(X)):
        raise NearkinError("there are no rows to check; add some")
    is_own = is_exact(fitted) and hasattr(fitted, "schema_") and not is_pairwise(fitted)
    profile, drift = fitted.schema_.profile if is_own else None, []
    if profile is not None:
        with quietly():
            X = table = input_table(fitted, X)
        drift = find_drift(fitted, table, profile)
        if y is not None and are_training_rows(fitted, table):
            notify("these are the model's training rows, so its scores on them are too good")
    record = getattr(fitted, "record_", None) or Record()
    scores, metric, std_error, labelled, worse = dict[str, float](), None, None, 0, list[str]()
    if y is not None and not missing_targets(as_target(y)).all():
        new = NewRows.of(fitted, X, y, sample_weight, None, None)
        classes, truth, weights, main, _ = new.target
        with quietly() if drift else nullcontext():
            responses = model_responses(fitted, new.X, needed_responses(fitted, main), classes)
        tested = Tested(one_sample(truth, weights, classes is not None), responses, classes, main)
        (scores, std_error), metric, labelled = tested.scores(fitted), main.name, len(truth)
        std_error = std_error if _can_judge(new) and np.isfinite(scores[metric]) else None
        worse = [*_fallen(fitted, new, record, scores, std_error)]
    task = CLASSIFICATION if is_classifier(fitted) else REGRESSION
    return Check(
        task,
        count,
        labelled,
        metric,
        scores,
        std_error,
        dict(record.promised),
        worse,
        profile is not None,
        drift,
    )


def _can_judge(new: NewRows) -> bool:
    """With fewer rows, the standard error is itself mostly chance."""
    truth, is_of_class = new.target.truth, new.target.metric.name in ("auc", "average_precision")
    found = np.count_nonzero(truth == new.positive)
    return len(truth) >= _FEWEST_ROWS and not (
        is_of_class and min(found, len(truth) - found) < _FEWEST_OF_CLASS
    )


def _fallen(
    model: Any, new: NewRows, record: Record, scores: dict[str, float], std_error: float | None
) -> Iterator[str]:
    main, rows = new.target.metric, len(new.target.truth)
    if std_error is not None and (promised := record.promised.get(main.name)) is not None:
        noise = np.hypot(std_error, np.nan_to_num(record.std_error or 0))
        error = abs(promised if main.sign < 0 else 1 - promised)
        if main.sign * (promised - scores[main.name]) > max(_CLEARLY * noise, _LEAST_LOSS * error):
            yield main.name
    name = selection.goal_of(model).measure if is_cutoff(model) else "coverage"
    # The rows that each is a share of.
    counts = {
        "coverage": rows,
        "precision": scores.get("share", 0) * rows,
        "recall": np.sum(new.target.truth == new.positive),
    }
    if counts.get(name, 0) >= _FEWEST_OF_CLASS and name in scores and (promised := record.promised.get(name)):
        noise = np.sqrt(promised * (1 - promised) / counts[name] + _PROMISE_NOISE**2 + counts[name] ** -2.0)
        if promised - scores[name] > _CLEARLY * noise:
            yield name
