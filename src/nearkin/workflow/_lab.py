"""Training and test error as a learner grows more flexible, and as it gets more rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import NearkinError, listing
from nearkin.catalogue import learner as named_learner
from nearkin.data import Data, KindOptions, Learner, Params, Vector
from nearkin.selection import Samples, clone_for_columns, clone_with, is_pairwise, take_columns, takes_tables
from nearkin.workflow._baseline import constant_answer
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._lab_models import LabModels, Picture, error_of
from nearkin.workflow._lab_sweep import plan_sweep
from nearkin.workflow._lab_verdicts import Curve
from nearkin.workflow._prediction_grid import Columns, column_positions
from nearkin.workflow._problem import NameOrEstimator, Problem, as_estimator, label_of, task_of
from nearkin.workflow._result import Result, with_notices

_FOLDS, _MOST_ROWS, _FEWEST_ROWS, _SHARES = 5, 2500, 8, (8, 4, 2, 1)


@dataclass(frozen=True, eq=False, repr=False)
class Lab(Result):
    """The result of `lab`: training and test error as a learner grows more flexible and gets more rows.

    Print it to read it, or call `save_report` for an interactive page.

    Attributes
    ----------
    learner : str
        The learner's name.
    task : str
        "classification" or "regression".
    metric : str
        "error_rate" or "rmse".
    method : str
        How the rows were split, in words.
    n_rows, n_used : int
        The number of rows that have a target, and how many of them were used; on large data that is a sample.
    columns : list of str or None
        The columns that were learned from, if not all.
    parameter, meaning : str
        The swept parameter, and what it is in plain words.
    values : list
        The values that were tried.
    is_ordered : bool
        Whether `values` run from the simplest model to the most flexible.
    params : dict
        The other parameters that were set.
    sizes : list of int
        The numbers of training rows that were tried.
    train_error, test_error, std_error : ndarray of shape (n_sizes, n_values)
        The errors on the rows of all folds, and the standard error of the test error. They are NaN where
        there are too few rows for a value.
    best : object
        The value with the least test error at the largest size.
    recommended : object
        The simplest value whose test error there is within one standard error of the least.
    baseline_error : float
        The error of always predicting the commonest class, or the mean.
    verdicts : list of list of str
        For each size and value: "underfits", "good" or "overfits", in that order, judged by both errors. If
        the values have no order, "good" within one standard error of the best, and otherwise "worse".
    seed : int
        The seed that was used.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> result = nk.lab("knn", X, y, values=[1, 9])
    >>> result.sizes, result.test_error.shape
    ([15, 30, 60, 120], (4, 2))
    """

    learner: str
    task: str
    metric: str
    method: str
    n_rows: int
    n_used: int
    columns: list[str] | None
    parameter: str
    meaning: str
    values: list[object]
    is_ordered: bool
    params: Params
    sizes: list[int]
    train_error: np.ndarray
    test_error: np.ndarray
    std_error: np.ndarray
    best: object
    verdicts: list[list[str]]
    seed: int
    _picture: Picture
    _curves: list[Curve]
    recommended: object = None
    baseline_error: float = np.nan

    _shown_as = "lab"


def is_within_noise(result: Lab, size: int) -> np.ndarray:
    """For each value, whether it is within noise of the best at the size with this place."""
    return result._curves[size].is_close


def picture_of(result: Lab) -> Picture:
    """What the lab's page draws beside the curves."""
    return result._picture


@with_notices
def lab(
    learner: NameOrEstimator,
    X: Data,
    y: Vector | None,
    *,
    sweep: str | None = None,
    values: Iterable[object] | None = None,
    columns: Columns = None,
    settings: Mapping[str, object] | None = None,
    sample_weight: Vector | None = None,
    task: str | None = None,
    kinds: KindOptions | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Lab:
    """Show underfitting and overfitting, by sweeping a learner from simple to flexible.

    Each value of one parameter is tested by 5-fold cross-validation, with growing numbers of training rows.

    Parameters
    ----------
    learner : str or estimator
        The name of a learner, or one of nearkin's estimators, which is then used as it is.
    X : table or list of items
        The rows: a data frame, an array, a sparse matrix, or a list of texts, series, trees or graphs.
    y : array-like of shape (n_rows,)
        The target of each row. Rows with a missing target are left out.
    sweep : str, optional
        The parameter to vary, by its name or as "k", "size", "degree" or "penalty". The default is the
        learner's main one.
    values : iterable, optional
        The values to try. The default is a range that suits the data.
    columns : list of str or int, optional
        Learn from these columns alone. With two of numbers, the page draws the models' regions, and with one
        for regression, their curves.
    settings : dict, optional
        Other parameters of the learner.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row, which counts in the fits and in the scores.
    task : {"classification", "regression"}, optional
        What to predict. By default it is inferred.
    kinds : dict, optional
        The kind of any column whose values do not tell it, such as `{"zip": "category"}`.
    seed : int, default=0
        The seed for the folds, and for any learner that has none of its own.
    n_jobs : int, optional
        The number of threads. The default is one for each core.

    Returns
    -------
    Lab
        The errors for each value and number of rows. Print it, or write its page with `save_report`.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> result = lab("knn", X, y, sweep="k", values=[1, 9, 99])
    >>> result.parameter, result.values
    ('n_neighbors', [99, 9, 1])
    """
    problem, settings = Problem.of(X, y, task_of(learner, task), sample_weight), dict(settings or {})
    base = (
        named_learner(learner, problem.task, **settings)
        if isinstance(learner, str)
        else clone_with(learner, settings)
    )
    estimator = as_estimator(base, problem.task, kinds, seed)
    if not isinstance(estimator, Learner) or not estimator.takes_tables or is_pairwise(estimator):
        raise NearkinError(f"the lab needs one of nearkin's learners, not {type(estimator).__name__}")
    experiment = Experiment(problem, [estimator], None, None, seed, _FOLDS)
    table, names, given = experiment.samples.table(estimator), None, problem.X
    if columns is not None:
        table = table.select(sorted(column_positions(table, columns)))
        names = [table.schema.name(position) for position in table.positions.tolist()]
        if not takes_tables(estimator):
            given = take_columns(given, table.positions, table.schema.width)
            estimator = clone_for_columns(estimator, table.schema, table.positions)
    samples = Samples(estimator, table if takes_tables(estimator) else given, problem.y, problem.weights)
    rows = experiment.splitting.sample(experiment.all_rows, _MOST_ROWS)
    order = _stratified_order(rows, samples, seed)
    splits = [(order[np.isin(order, train)], test) for train, test in experiment.splitting.split(rows)]
    most = min(len(train) for train, _ in splits)
    if most < 4:
        raise NearkinError(f"the lab needs at least 5 rows, and there are {len(rows)}; add more")
    # The folds differ by a row, so the largest size leaves out at most one.
    sizes = [most // share for share in _SHARES if share == 1 or most // share >= _FEWEST_ROWS]
    plan = plan_sweep(estimator, sweep, values, table.take(rows), samples.targets(rows), most)
    if plan.parameter in settings:
        raise NearkinError(f"{listing([plan.parameter])} cannot be both set and swept; sweep another")
    if isinstance(learner, str) or plan.needs_along_with:
        settings = plan.along_with | settings
    candidates = [{plan.parameter: value} for value in plan.values]
    errors, picture = LabModels(clone_with(estimator, settings), candidates, sizes, splits, n_jobs).run(
        samples, table
    )
    train, test, noise = errors
    if np.isnan(test[-1]).all():
        raise NearkinError(f"every value needs more than the {most:,} training rows; give lower values")
    are_rates = samples.classes is not None
    # One wrong row more or less is always within noise.
    curves = [*map(Curve, train, test, np.maximum(noise, are_rates / len(rows)))]
    baseline = error_of(samples, rows, np.full(len(rows), constant_answer(samples, rows, None)))
    return Lab(
        learner=learner.lower() if isinstance(learner, str) else label_of(learner),
        task=problem.task,
        metric="rmse" if samples.classes is None else "error_rate",
        method=experiment.splitting.describe(splits),
        n_rows=len(problem.y),
        n_used=len(rows),
        columns=names,
        parameter=plan.parameter,
        meaning=plan.meaning,
        values=plan.values,
        is_ordered=plan.is_ordered,
        params=settings,
        sizes=sizes,
        train_error=train,
        test_error=test,
        std_error=noise,
        best=plan.values[curves[-1].best],
        verdicts=[each.verdicts(plan.is_ordered, baseline, are_rates) for each in curves],
        seed=seed,
        _picture=picture,
        _curves=curves,
        recommended=plan.values[int(curves[-1].is_close.argmax()) if plan.is_ordered else curves[-1].best],
        baseline_error=baseline,
    )


def _stratified_order(rows: np.ndarray, samples: Samples, seed: int) -> np.ndarray:
    """In a random order in which every prefix has the classes in proportion."""
    rows = np.random.default_rng(seed).permutation(rows)
    if samples.classes is None:
        return rows
    truth, turn = samples.truth[rows], np.zeros(len(rows))
    for code in np.unique(truth):
        turn[truth == code] = np.linspace(0, 1, (truth == code).sum(), endpoint=False)
    return rows[np.argsort(turn, kind="stable")]
