"""How much importance `evaluate` and `compare` can afford. It follows from the data, not from the clock."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nearkin._runtime import quietly
from nearkin.data import STRUCTURED_KINDS, Data, Table
from nearkin.selection import (
    Estimator,
    MetaLearner,
    Split,
    inner_estimator,
    is_pairwise,
    takes_tables,
    tested_rows,
)
from nearkin.workflow._contenders import entry_of
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._mixing import Mixer
from nearkin.workflow._shuffling import Shuffling, Target

_SHARE_OF_WORK, _MOST_PREDICTIONS = 0.12, 100_000
_MOST_COLUMNS, _FEWEST_FOLDS, _MOST_FOLDS, _TEXT_COST = 300, 3, 20, 4
# On a small table so many predictions take less time than a command's start, even if each meets every cell.
_FREE_PREDICTIONS, _FREE_COMPARISONS = 4000, 1e8


def affordable_predictions(estimator: Estimator, fitted_rows: float, predicted_rows: float) -> float:
    """A share of the work of fitting and predicting so many rows, counted in predictions."""
    while isinstance(estimator, MetaLearner):
        estimator = inner_estimator(estimator)
    return _SHARE_OF_WORK * (entry_of(estimator).predictions_per_fit * fitted_rows + predicted_rows)


def plan_importance(
    experiment: Experiment,
    estimator: Estimator,
    splits: Sequence[Split],
    predictions: float,
    least: float = 0,
) -> Shuffling | None:
    """For the test rows of these splits. Unless the rows are costly to compare, `least` is allowed too."""
    samples = experiment.samples

    def mixer() -> Mixer:
        table = samples.table(estimator)
        return Mixer(table, table if takes_tables(estimator) else samples.X)

    # Each fold that takes part costs a call of its model, so there are no more than the rows need.
    fold_rows = np.mean([len(test) for _, test in splits])
    needed = 2 * max(predictions, least, _FREE_PREDICTIONS) / (fold_rows * _width(samples.X))
    count = int(np.clip(needed, _FEWEST_FOLDS, max(_MOST_FOLDS, len(splits) // 10)))
    tested = tested_rows(list(splits[:: -max(len(splits) // count, 1)]))
    target = Target(
        samples.classes,
        samples.truth,
        samples.weights,
        experiment.metric,
        experiment.positive if experiment.decision.names_a_class else None,
    )
    return None if is_pairwise(estimator) else _plan(experiment, mixer, target, tested, predictions, least)


def _width(X: Data) -> int:
    return len(X.positions) if isinstance(X, Table) else int(np.prod(getattr(X, "shape", ())[1:2]))


def plan_on_rows(
    experiment: Experiment, model: Estimator, X: Data, target: Target, predictions: float
) -> Shuffling | None:
    """The same for separate test rows."""
    return _plan(
        experiment, partial(Mixer.of, model, X), target, np.arange(len(target.truth)), predictions, 0
    )


def _plan(
    experiment: Experiment,
    make_mixer: Callable[[], Mixer],
    target: Target,
    tested: np.ndarray,
    predictions: float,
    least: float,
) -> Shuffling | None:
    try:
        with quietly():
            mixer = make_mixer()
    except (ValueError, TypeError):  # rows that only the user's estimator can read
        return None
    table, count = mixer.table, experiment.samples.count
    if len(table.positions) > _MOST_COLUMNS or len(positions := mixer.columns(_MOST_COLUMNS)) < 2:
        return None
    if all(each not in table.items for each in positions):
        least = max(least, min(_FREE_PREDICTIONS, _FREE_COMPARISONS / (count * len(positions))))
    elif STRUCTURED_KINDS.intersection(table.schema.kinds.values()):
        least = 0
    else:  # a text takes far longer to read than a number
        least, predictions = max(least, _FREE_PREDICTIONS) / _TEXT_COST, predictions / _TEXT_COST
    predictions = min(max(predictions, least), _MOST_PREDICTIONS)
    return Shuffling.plan(
        mixer, positions, target.for_importance(), tested, predictions, experiment.splitting.seed
    )
