"""Which of the user's columns matter to a fitted model."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, counted, notify, quietly, track
from nearkin.data import ColumnRanking, Data, Params, Vector, to_jsonable
from nearkin.selection import Predictor, Samples, Splitting, inner_estimator, tested_rows
from nearkin.workflow._decisions import has_intervals, is_cutoff
from nearkin.workflow._mixing import Mixer
from nearkin.workflow._new_rows import NewRows, are_training_rows
from nearkin.workflow._result import Result, with_notices
from nearkin.workflow._shuffling import Shuffling

_MOST_COLUMNS, _PREDICTIONS, _LEAST_PREDICTIONS_PER_COLUMN = 1000, 300_000, 500
_FOLDS, _ENOUGH_ROWS = 5, 2000


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Result, ColumnRanking):
    """The result of `importance`: how much each column matters to a model. Print it to read it.

    Attributes
    ----------
    columns : dict
        For each column's name, by how much the score worsens when it is shuffled. The largest comes first.
    std_errors : dict
        The standard error of each of those values.
    directions : dict
        For the columns that matter, a phrase that says which way each pushes the prediction.
    stand_ins : list of list
        The names of columns that carry nearly the same information. They are shuffled together, and so share
        one value.
    metric : str
        The name of the score.
    score : float
        The score before any shuffling.
    n_rows : int
        The number of rows that were used.
    """

    _shown_as = "importance"

    @classmethod
    def of(cls, ranking: ColumnRanking | None) -> "Importance | None":
        return None if ranking is None else cls(**vars(ranking))

    @property
    def columns(self) -> dict[str, float]:
        return {each.name: each.value for each in self.entries}

    @property
    def std_errors(self) -> dict[str, float]:
        return {each.name: each.std_error for each in self.entries}

    @property
    def directions(self) -> dict[str, str]:
        return {each.name: each.direction for each in self.entries if each.direction}

    @property
    def stand_ins(self) -> list[list[str]]:
        return [[each.name, *each.stand_ins] for each in self.distinct_entries if each.stand_ins]

    def to_dict(self) -> Params:
        names = ("metric", "score", "n_rows", "columns", "std_errors", "directions", "stand_ins")
        return to_jsonable({name: getattr(self, name) for name in names})


@with_notices
def importance(
    model: Predictor,
    X: Data,
    y: Vector,
    *,
    metric: str | None = None,
    positive: Hashable = None,
    sample_weight: Vector | None = None,
    seed: int = 0,
) -> Importance:
    """Rank the columns by how much a model's score worsens when each is shuffled among the rows.

    Give rows that the model was not trained on. If they are a nearkin model's training rows, copies of it are
    fitted on cross-validation folds instead, with a notice.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor, from any library.
    X : table or list of items
        The rows, with the training columns.
    y : array-like of shape (n_rows,)
        The target of each row. Rows with a missing target are left out.
    metric : str, optional
        A metric of `evaluate`. The default is the one that the model was judged by, or else accuracy or RMSE.
        AUC takes the place of average precision, and of accuracy where a class is rare.
    positive : class, optional
        Of two classes, the one that the directions speak of. The default is the rarer.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row in the score.
    seed : int, default=0
        The seed of the shuffling.

    Returns
    -------
    Importance
        The columns in order, with standard errors, directions, and those that stand in for each other.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:diabetes")
    >>> model = nk.train("lasso", X[:300], y[:300])
    >>> found = importance(model, X[300:], y[300:])
    >>> sorted(list(found.columns)[:2]), found.directions["bmi"]
    (['bmi', 's5'], 'higher values raise the prediction')
    """
    new = NewRows.of(model, X, y, sample_weight, metric, positive)
    target, mixer = new.target if metric else new.target.for_importance(), Mixer.of(model, new.X)
    positions, rows = mixer.columns(_MOST_COLUMNS), np.arange(len(target.truth))
    if len(mixer.table.flat) > _MOST_COLUMNS:
        notify(f"ranked only the {_MOST_COLUMNS:,} fullest of the {len(mixer.table.flat):,} columns")
    splits = [(rows[:0], rows)]
    if is_seen := are_training_rows(model, mixer.table) and len(rows) >= 2 * _FOLDS:
        splits = Splitting(_FOLDS, seed=seed, classes=None if target.classes is None else target.truth).split(
            rows
        )
        splits = splits[: _ENOUGH_ROWS // len(splits[0][1]) + 1]
        notify(
            "these are the model's training rows, so copies of it were fitted and tested on "
            f"{counted(len(splits), 'fold')} of them"
        )
    predictions = max(_PREDICTIONS, _LEAST_PREDICTIONS_PER_COLUMN * len(positions))
    shuffling = Shuffling.plan(mixer, positions, target, tested_rows(splits), predictions, seed)
    if shuffling is None:
        raise NearkinError("columns can be ranked only on two rows or more; add rows")
    if is_seen:
        parts, estimator = [], _without_needless_wrapper(model, target.metric.name)
        samples = Samples(estimator, new.X, new.y, target.weights)
        with track("Fitting and shuffling", len(splits)) as advance, quietly():
            for train, test in splits:
                parts.append(shuffling.run(samples.fit(clone(estimator), train, {}), test))
                advance()
    else:
        parts = [shuffling.run(model, rows)]
    if (found := Importance.of(shuffling.ranking(parts, new.positive))) is None:
        raise NearkinError(
            f"{target.metric.name} is not defined on these rows; choose another metric, or add rows"
        )
    return found


def _without_needless_wrapper(model: Any, metric: str) -> Any:
    """Intervals change no prediction, and a cut-off no ranking, but each takes several fits."""
    is_needless = has_intervals(model) or (is_cutoff(model) and metric in ("auc", "average_precision"))
    return inner_estimator(model) if is_needless else model
