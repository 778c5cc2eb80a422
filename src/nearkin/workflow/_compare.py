"""Which model predicts best, and how well."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace

import numpy as np

from nearkin import selection
from nearkin._runtime import counted, printed_on_interrupt, quietly, quoted
from nearkin.data import Data, KindOptions, Vector, check_flag, learn_table
from nearkin.selection import Cluster, Costs, Folds, Split
from nearkin.workflow._baseline import constant_label
from nearkin.workflow._budget import Budget
from nearkin.workflow._cautions import dominant_row, rare_class
from nearkin.workflow._comparison import Comparison, Standings
from nearkin.workflow._contenders import BASELINE, Learners, named_estimators
from nearkin.workflow._decisions import Decision, decision_fields
from nearkin.workflow._experiment import Effort, Experiment
from nearkin.workflow._extrapolation import expected_score
from nearkin.workflow._final_model import affordable_rows
from nearkin.workflow._finding import Finding, Labels
from nearkin.workflow._findings import distorting
from nearkin.workflow._finishing import Winner
from nearkin.workflow._gains import ClassScores
from nearkin.workflow._importance import Importance
from nearkin.workflow._judge import Judge
from nearkin.workflow._nested import NestedTest, inner_race
from nearkin.workflow._outcomes import Outcomes
from nearkin.workflow._problem import Problem
from nearkin.workflow._race import Race
from nearkin.workflow._ranking import SIGNIFICANCE, best_readable, measure_sizes, ranking
from nearkin.workflow._result import with_notices
from nearkin.workflow._stages import FOLDS, Plan
from nearkin.workflow._strict_picks import may_flatter, with_strict_picks
from nearkin.workflow._trials import Trials

# The share of a budget that choosing and fitting the model may take, where outer folds are to follow.
_BEFORE_NESTING = 0.3


@with_notices
def compare(
    X: Data,
    y: Vector,
    *,
    learners: Learners = None,
    metric: str | None = None,
    costs: Costs | None = None,
    folds: Folds = None,
    groups: Vector | None = None,
    time: Vector | str | bool | None = None,
    sample_weight: Vector | None = None,
    task: str | None = None,
    kinds: KindOptions | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    cluster: Cluster = None,
    budget: float | None = None,
    nested: bool = False,
    recall: float | None = None,
    precision: float | None = None,
    share: float | None = None,
    positive: Hashable = None,
    interval: float | None = None,
) -> Comparison:
    """Find the model that predicts best, and estimate how well.

    Every learner is cross-validated with each of its settings, and hopeless ones are dropped on the way. The
    best learner, or a blend of a few, is then fitted on all rows.

    Parameters
    ----------
    X : table or list of items
        The rows: a data frame, an array, a sparse matrix, or a list of texts, series, trees or graphs.
    y : array-like of shape (n_rows,)
        The target of each row. Rows with a missing target are left out.
    learners : list or dict, optional
        Names or estimators, or a dict from labels to them. The default is every learner that suits the data.
        A baseline is always added.
    folds : int, "loo" or splitter, optional
        The folds. The default is 10, of which large data runs only as many as it needs.
    metric : str, optional
        The score to tune and judge by. For classification it is "accuracy" (the default),
        "balanced_accuracy", "kappa", "f1_macro", "auc", "average_precision" or "log_loss". For regression
        it is "rmse" (the default), "mse", "mae" or "r2".
    costs : dict or array-like, optional
        Error costs, as in `CostSensitive`. Learners then predict, and are tuned and judged, by cost.
    groups : array-like or str, optional
        The group of each row, or the name of a column that holds it and is then not a feature. The rows of
        a group stay in one fold.
    time : array-like, str or True, optional
        A date or number for each row, the name of a column that holds it, or True if the rows are in time
        order. Each fold is then tested with a model that was trained on earlier rows only.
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
    cluster : str or Dask client, optional
        Run the folds on a Dask cluster: a scheduler's address, a client, or "local".
    budget : float, optional
        The seconds that the whole run may take, with the last fit but without compiling. The result then
        depends on the machine's speed.
    nested : bool, default=False
        Whether to test the whole procedure on outer folds, which takes several times as long.
    recall, precision, share : float, optional
        A goal that sets the threshold of the positive class, as in `Cutoff`. Give at most one. The default
        metric is then "average_precision".
    positive : class, optional
        The class that is to be found. The default is the rarest.
    interval : float, optional
        For regression, the share of new rows that an interval is to cover, as in `WithIntervals`.

    Returns
    -------
    Comparison
        The ranking, the fitted winner as `best_estimator_`, and the score to expect of it.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> compare(X, y, learners=["knn"], folds=3).winner
    'knn'
    """
    limit = Budget(budget)
    check_flag("nested", nested)
    decision = Decision.of(recall, precision, share, positive, interval)
    problem = Problem.of(X, y, task, sample_weight, groups, time)
    problem, estimators = named_estimators(problem, learners, kinds, seed)
    usual = Effort.for_rows(len(problem.y)).outer_folds if nested else FOLDS
    experiment = Experiment(
        problem,
        [*estimators.values()],
        metric,
        costs,
        seed,
        usual if folds is None else folds,
        None,
        decision,
    )
    limit.excuse(experiment.compile_seconds)
    warnings = _warnings(experiment, kinds)
    rows, splitting, test = experiment.all_rows, experiment.splitting, None
    with running(Trials(experiment, kinds, n_jobs, cluster)) as trials, ExitStack() as stack:
        if nested:
            # A user's own splits are of all rows.
            outer = (
                splitting.sample(rows, experiment.effort.comparing_rows)
                if np.isscalar(splitting.folds)
                else rows
            )
            outer_splits = splitting.split(outer)
            race = inner_race(trials, estimators, rows, limit.part(_BEFORE_NESTING))
        else:
            race = Race(
                trials, estimators, Plan.of(splitting, rows, folds is not None, True, limit.is_limited), limit
            )
        stack.enter_context(printed_on_interrupt(lambda: standings(race)))
        race.run(announces=not nested)
        judge = race.judge()
        verdict = race.verdict(judge)
        fitted_rows = affordable_rows(race, verdict.members)
        winner = Winner.fit(race, judge, verdict, fitted_rows)
        if nested:
            test = NestedTest(race)
            test.run(outer_splits, limit)
        elif may_flatter(race, judge, verdict):
            verdict = with_strict_picks(race, judge, verdict)
    savings, method = _savings(race, judge.splits, fitted_rows), _method(race, judge.splits)
    if test is not None and test.splits:
        judge, verdict = test.verdict(verdict)
        method = f"{splitting.describe(outer_splits)}, tuned on {experiment.effort.inner_folds} inner folds"
        savings += [f"outer folds made of {len(outer):,} rows"] * (len(outer) < len(rows))
        savings += [f"{len(test.splits)} of the outer folds tested"] * (len(test.splits) < len(outer_splits))
    elif nested:
        savings, test = [*savings, "no outer folds, so the scores are those of one pass"], None
    entries = ranking(race, judge, verdict, test, {} if test else measure_sizes(race, verdict))
    purpose = (
        "To keep to the budget" if race.is_cut_short or (nested and limit.is_limited) else "To save time"
    )
    picked, baseline = verdict.picked.estimate, verdict.scored.get(BASELINE, verdict.picked)
    is_ahead, classes = (
        judge.metric.sign * (picked.value - baseline.estimate.value) > 0,
        experiment.samples.classes,
    )
    score = picked.value if test or fitted_rows is not None else expected_score(race, judge, verdict)
    (predicted, scores), numbers = winner.decided(judge, verdict, score), problem.rows[judge.rows]
    return Comparison(
        task=problem.task,
        metric=judge.metric.name,
        higher_is_better=judge.metric.sign > 0,
        n_rows=len(problem.y),
        method=method,
        effort=f"{purpose}: {'; '.join(savings)}." if savings else "",
        ranking=entries,
        winner=verdict.winner,
        best_estimator_=winner.model,
        score=score,
        std_error=picked.std_error,
        picks=dict(Counter(verdict.picks).most_common()),
        beats_baseline=bool(is_ahead and picked.p_value(baseline.estimate, judge.overlap) < SIGNIFICANCE),
        failed=race.failed | (test.failed if test else {}),
        seed=seed,
        nested=test is not None,
        readable=best_readable(race, entries),
        rare_class=None
        if classes is None
        else rare_class(classes, judge.held_out, predicted, baseline.predicted),
        dominant_row=dominant_row(judge.metric, judge.held_out, predicted, numbers)
        if classes is None
        else None,
        warnings=warnings,
        _outcomes=_outcomes(judge, predicted, verdict.picked.values),
        importance=Importance.of(winner.importance),
        **decision_fields(winner.model, scores),
    )


def _warnings(experiment: Experiment, kinds: KindOptions | None) -> list[Finding]:
    samples, problem = experiment.samples, experiment.problem
    try:
        with quietly():
            table = learn_table(samples.X, kinds)
    except (ValueError, TypeError):  # rows that only the user's estimators can read
        return []
    values = samples.truth if samples.classes is None else samples.classes[samples.truth.astype(int)]
    found = distorting(table, Labels(None, problem.rows, values, samples.classes is not None))
    # The rows of a group stay together, so their copies do no harm; and a time is meant to number the rows.
    return [
        each
        for each in found
        if not (each.kind == "duplicate" and problem.groups is not None)
        and not (each.kind == "identifier" and each.message.startswith(quoted(problem.time_column)))
    ]


def _outcomes(judge: Judge, predicted: np.ndarray, values: np.ndarray) -> Outcomes:
    experiment, held_out, scores = judge.experiment, judge.held_out, None
    if (classes := experiment.samples.classes) is not None and experiment.positive is not None:
        scores = ClassScores(classes, held_out.truth, held_out.weights, values, True, experiment.positive)
    constant = constant_label(experiment.samples, experiment.all_rows, experiment.costs)
    return Outcomes(classes, held_out, predicted, constant, scores)


@contextmanager
def running(trials: Trials) -> Iterator[Trials]:
    """All stages use one connection to a cluster."""
    if trials.cluster is None:
        yield trials
    else:
        with selection.cluster_client(trials.cluster, trials.n_jobs) as client:
            yield replace(trials, cluster=client)


def standings(race: Race) -> str:
    """The ranking from what has finished, while the race goes on in another thread."""
    race = copy(race)
    if not race.contenders:
        return ""
    judge = race.judge()
    entries = ranking(race, judge, judge.verdict([*race.contenders.values()], []), None, {})
    return str(Standings(judge.metric.name, _method(race, judge.splits), entries))


def _method(race: Race, splits: Sequence[Split]) -> str:
    splitting, planned = race.experiment.splitting, race.plan.splits
    if race.stage.is_sample:
        held_out = replace(splitting, holdout=0.5).describe(list(splits))
        return f"a sample of {len(race.stage.rows):,} with {held_out}"
    whole = splitting.describe(planned)
    return whole if len(splits) == len(planned) else f"{counted(len(splits), 'fold')} of a {whole}"


def _savings(race: Race, splits: Sequence[Split], fitted_rows: np.ndarray | None) -> list[str]:
    savings = ["settings chosen on a sample"] if race.plan.stages[0].is_sample else []
    if race.stage.is_sample:
        savings.append(f"learners compared on {counted(len(splits[0][0]), 'training row')}")
    elif len(splits) < len(race.plan.splits):
        savings.append(f"{counted(sum(len(test) for _, test in splits), 'row')} tested")
    if fitted_rows is not None:
        savings.append(f"the winner fitted on {counted(len(fitted_rows), 'row')}")
    elif race.stage.is_sample:
        savings.append("the winner fitted on all rows, so it should do better than its score")
    return savings
