"""Which labels are probably wrong, and which rows are unlike all others."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError
from nearkin.data import CLASSIFICATION, Data, KindOptions, Vector, learn_table
from nearkin.distances import Metric
from nearkin.workflow._listing import Columns, Listing, Side, frame_of
from nearkin.workflow._nearness import isolation, kinds_for_search
from nearkin.workflow._problem import Problem
from nearkin.workflow._suspect_labels import judge_labels

_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Listing):
    """The result of `audit`.

    Attributes
    ----------
    rows : polars.DataFrame
        One for each row with a label, worst first. `suggested` is what models that never saw the row predict.
        `score` is the probability that they give to any other class than `label` or, for a number, the size
        of the error in robust standard deviations. `suspect` marks a label that is probably wrong, and
        `unusual` a row that is unlike all others; `why` explains both. `isolation` is the row's distance from
        its neighbours, where 1 is usual. The table's own columns follow.
    task : str
        "classification" or "regression".
    """

    task: str

    _shown_as = "audit"


def audit(
    X: Data,
    y: Vector | None,
    *,
    distance: Metric | None = None,
    task: str | None = None,
    ignore: Columns = None,
    kinds: KindOptions | None = None,
    seed: int = 0,
) -> Audit:
    """Find the labels that are probably wrong, and the rows that are unlike all others.

    Each row is predicted by models that did not learn from it: boosted trees and a forest or, for series,
    sets, trees and graphs, its nearest neighbours. Nothing is changed.

    Parameters
    ----------
    X : table or list of items
        The rows.
    y : array-like of shape (n_rows,)
        The label or number of each row. Rows without one are left out.
    distance : str, Distance or callable, optional
        A measure of which rows are near. The labels are then judged by the nearest neighbours alone.
    task : {"classification", "regression"}, optional
        By default it is inferred.
    ignore : list, optional
        Columns not to use. Identifiers are never used.
    kinds : dict, optional
        The kind of any column whose values do not tell it, such as `{"zip": "category"}`.
    seed : int, default=0
        The seed for the folds and the models.

    Returns
    -------
    Audit
        Its `rows` has every labelled row, the most suspect first.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> y[3] = "virginica"
    >>> audit(X, y).rows.select("row", "label", "suggested").row(0)
    (3, 'virginica', 'setosa')
    """
    frame, problem = frame_of(X), Problem.of(X, y, task)
    table, y = learn_table(problem.X, kinds_for_search(frame, kinds, ignore) or None), problem.y
    if len(y) < _FEWEST_ROWS or (y == y[0]).all():
        raise NearkinError(f"an audit needs at least {_FEWEST_ROWS} labelled rows, with more than one label")
    y = y if problem.task == CLASSIFICATION else y.astype(np.float64)
    (apart, unusual), rows = isolation(table, distance), range(len(y))
    suggested, scores, suspect = judge_labels(table, y, problem.task, distance, seed)
    why = ["; ".join(each[row] for each in (suspect, unusual) if row in each) or None for row in rows]
    found = {
        "row": problem.rows.astype(np.int64),
        "label": pl.Series(y.tolist(), strict=False),
        "suggested": pl.Series(suggested.tolist(), strict=False),
        "score": scores,
        "suspect": np.isin(rows, list(suspect)),
        "unusual": np.isin(rows, list(unusual)),
        "isolation": apart,
        "why": pl.Series(why, dtype=pl.String),
    }
    worst_first = pl.DataFrame(found)[np.argsort(-scores, kind="stable")]
    return Audit(_found=worst_first, _sides=(Side(frame, "row"),), task=problem.task)
