"""Whether a model still holds on new rows."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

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
from nearkin.workflow._drift import Drift, find_drift
from nearkin.workflow._mixing import check_fitted, input_table
from nearkin.workflow._new_rows import NewRows, are_training_rows
from nearkin.workflow._result import Result
from nearkin.workflow._testing import Tested, needed_responses, one_sample

# In standard errors of the difference, and as a share of the promised error.
_CLEARLY, _LEAST_LOSS = 3, 0.05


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
        The name of the main score, and `std_error` is its standard error.
    promised : dict
        The scores that were to be expected, if the model was tested when it was made.
    is_worse : bool
        Whether the main score is clearly worse than was promised.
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
    is_worse: bool
    has_summary: bool
    drift: list[Drift]

    _shown_as = "check"

    @property
    def drifted(self) -> list[str]:
        return [each.column for each in self.drift]

    def to_dict(self) -> Params:
        return to_jsonable(vars(self) | {"drifted": self.drifted, "drift": [*map(asdict, self.drift)]})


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
    scores, metric, std_error, labelled, is_worse = dict[str, float](), None, None, 0, False
    if y is not None and not missing_targets(as_target(y)).all():
        new = NewRows.of(fitted, X, y, sample_weight, None, None)
        classes, truth, weights, main = new.target
        with quietly() if drift else nullcontext():
            responses = model_responses(fitted, new.X, needed_responses(fitted, main), classes)
        tested = Tested(one_sample(truth, weights, classes is not None), responses, classes, main)
        (scores, std_error), metric, labelled = tested.scores(fitted), main.name, len(truth)
        if (promised := record.promised.get(metric)) is not None:
            noise = np.hypot(std_error, np.nan_to_num(record.std_error or 0))
            error = abs(promised if main.sign < 0 else 1 - promised)
            is_worse = bool(
                main.sign * (promised - scores[metric]) > max(_CLEARLY * noise, _LEAST_LOSS * error)
            )
    task = CLASSIFICATION if is_classifier(fitted) else REGRESSION
    return Check(
        task,
        count,
        labelled,
        metric,
        scores,
        std_error,
        dict(record.promised),
        is_worse,
        profile is not None,
        drift,
    )
