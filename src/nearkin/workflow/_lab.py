"""Training and test error as a learner grows more flexible, and as it gets more rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, listing
from nearkin.catalogue import learner as named_learner
from nearkin.data import Learner, Table, concatenate, plain
from nearkin.selection import (
    METRICS,
    PREDICTIONS,
    Examples,
    Fold,
    Split,
    configured,
    is_pairwise,
    narrowed,
    run_jobs,
    safe_jobs,
    standard_error,
    take_columns,
    takes_tables,
)
from nearkin.workflow import _plane
from nearkin.workflow._lab_sweep import plan_sweep
from nearkin.workflow._problem import Problem, as_estimator, task_of
from nearkin.workflow._result import Result
from nearkin.workflow._study import Study

_FOLDS, _MOST_ROWS, _FEWEST_ROWS, _SHARES = 5, 2500, 8, (8, 4, 2, 1)
_PLANE_STEPS, _LINE_STEPS = (140, 110), (240,)


@dataclass(frozen=True, eq=False)
class Picture:
    """The models of the first fold, fitted on one or two columns, or on all if there is none to draw."""

    names: list[str]
    axes: list[np.ndarray]
    # The training rows in the order in which they are added, then the test rows.
    points: np.ndarray
    truth: np.ndarray
    # By size, then value: predictions on the grid, or without one for the test rows; None where unfitted.
    predictions: list[list[np.ndarray | None]]
    # (sizes, values, training or test)
    errors: np.ndarray
    # Classification only. The errors are for (sizes, values, training or test, classes), over all folds.
    classes: np.ndarray | None = None
    class_errors: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Lab(Result):
    learner: str
    task: str
    # "error_rate" or "rmse".
    metric: str
    method: str
    n_rows: int
    # Fewer than `n_rows` on large data.
    n_used: int
    columns: list[str] | None
    parameter: str
    meaning: str
    values: list[Any]
    # Whether `values` run from the simplest model to the most flexible.
    is_ordered: bool
    # What else was set.
    params: dict[str, Any]
    # The numbers of training rows, and the mean errors for (sizes, values); NaN where rows are too few.
    sizes: list[int]
    train_error: np.ndarray
    test_error: np.ndarray
    std_error: np.ndarray
    # At the largest size, the value with the least test error.
    best: Any
    # For (sizes, values): "underfits", "good", "overfits", or "worse" if the values have no order.
    verdicts: list[list[str]]
    seed: int
    _picture: Picture

    _shown_as = "lab"

    def to_dict(self) -> dict[str, Any]:
        return plain({name: value for name, value in vars(self).items() if not name.startswith("_")})


def picture_of(result: Lab) -> Picture:
    """What the lab's page draws beside the curves."""
    return result._picture


def lab(
    learner: Any,
    X: Any,
    y: Any,
    *,
    sweep: str | None = None,
    values: Any = None,
    columns: Any = None,
    settings: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    task: str | None = None,
    kinds: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Lab:
    """Sweep a learner from simple to flexible. Print the result, or write its page with `save_report`.

    Parameters
    ----------
    learner : a name, or one of nearkin's estimators, which is then used as it is.
    sweep : "k", "size", "degree", "C", "gamma", "penalty", or any parameter; by default the main one.
    values : to try; by default a range that suits the data.
    columns : learn from these alone. With two (one for regression) the picture shows the very models of the
        curves.
    settings : other parameters of the learner.
    """
    problem, settings = Problem.of(X, y, task_of(learner, task), sample_weight), dict(settings or {})
    is_named = isinstance(learner, str)
    base = named_learner(learner, problem.task, **settings) if is_named else configured(learner, settings)
    estimator = as_estimator(base, problem.task, kinds, seed)
    if not isinstance(estimator, Learner) or not estimator.takes_tables or is_pairwise(estimator):
        raise NearkinError(f"the lab needs one of nearkin's learners, not {type(estimator).__name__}")
    study = Study(problem, [estimator], None, None, seed, _FOLDS)
    table, names, given = study.examples.table(estimator), None, problem.X
    if columns is not None:
        table = table.select(sorted(_plane.located(table, columns)))
        names = [table.schema.name(position) for position in table.positions.tolist()]
        if not takes_tables(estimator):
            given = take_columns(given, table.positions, table.schema.width)
            estimator = narrowed(estimator, table.schema, table.positions)
    examples = Examples(estimator, table if takes_tables(estimator) else given, problem.y, problem.weights)
    rows = study.splitting.sample(study.everyone, _MOST_ROWS)
    splits = [(_dealt(train, examples, seed), test) for train, test in study.splitting.split(rows)]
    most = min(len(train) for train, _ in splits)
    if most < 4:
        raise NearkinError(f"the lab needs at least 5 rows, and there are {len(rows)}; add more")
    sizes = [most // share for share in _SHARES if share == 1 or most // share >= _FEWEST_ROWS]
    plan = plan_sweep(estimator, sweep, values, table.take(rows), examples.y[rows], most)
    if plan.parameter in settings:
        raise NearkinError(f"{listing([plan.parameter])} cannot be both set and swept; sweep another")
    if is_named or plan.needs_along_with:
        settings = plan.along_with | settings
    sweeper = _Sweeper(configured(estimator, settings), plan.parameter, plan.values)
    jobs, n_jobs = (
        [(train[:size], test) for size in sizes for train, test in splits],
        safe_jobs([estimator], n_jobs),
    )
    found = run_jobs(partial(sweeper.errors, examples), jobs, n_jobs, label="Sweeping")
    errors = np.reshape(found, (len(sizes), len(splits), len(plan.values), 2, -1))
    train, test = errors[..., 0].mean(axis=1).transpose(2, 0, 1)
    if np.isnan(test[-1]).all():
        raise NearkinError(f"every value needs more than the {most:,} training rows; give lower values")
    noise = np.apply_along_axis(standard_error, 1, errors[..., 1, 0])
    by_class = (
        np.ma.masked_invalid(errors[..., 1:]).mean(axis=1).filled(np.nan) if errors.shape[-1] > 1 else None
    )
    picture = sweeper.picture(examples, table, (splits[0][0][:most], splits[0][1]), sizes, n_jobs)
    return Lab(
        learner=learner.lower() if is_named else " ".join(repr(learner).split()),
        task=problem.task,
        metric="rmse" if examples.classes is None else "error_rate",
        method=study.splitting.describe(splits),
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
        best=plan.values[np.nanargmin(test[-1])],
        verdicts=[_verdicts(*own, plan.is_ordered) for own in zip(test, noise)],
        seed=seed,
        _picture=replace(picture, classes=examples.classes, class_errors=by_class),
    )


def _dealt(rows: np.ndarray, examples: Examples, seed: int) -> np.ndarray:
    """In a random order of which every beginning has the classes in proportion."""
    rows = np.random.default_rng(seed).permutation(rows)
    if examples.classes is None:
        return rows
    truth, turn = examples.truth[rows], np.zeros(len(rows))
    for code in np.unique(truth):
        turn[truth == code] = np.linspace(0, 1, (truth == code).sum(), endpoint=False)
    return rows[np.argsort(turn, kind="stable")]


def _verdicts(errors: np.ndarray, noise: np.ndarray, is_ordered: bool) -> list[str]:
    """Good is within one standard error of the best."""
    best = int(np.nan_to_num(errors, nan=np.inf).argmin())

    def verdict(place: int) -> str:
        if errors[place] <= errors[best] + noise[best]:
            return "good"
        return "worse" if not is_ordered else "underfits" if place < best else "overfits"

    return ["" if np.isnan(error) else verdict(place) for place, error in enumerate(errors)]


def _error(examples: Examples, rows: np.ndarray, predicted: np.ndarray) -> float:
    name = "rmse" if examples.classes is None else "accuracy"
    score = METRICS[name](examples.truth[rows], predicted, examples.weights_of(rows))
    return score if name == "rmse" else 1 - score


def _without_kinds(estimator: Any) -> Any:
    """For the drawn columns, which are all numbers."""
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "kinds"]
    return configured(estimator, dict.fromkeys(names))


@dataclass(frozen=True)
class _Sweeper:
    estimator: Any
    parameter: str
    values: list[Any]

    def predictions(self, examples: Examples, train: np.ndarray, asked: list[np.ndarray]) -> list[Any]:
        """For each value, or None where it asks for more neighbours than there are rows."""
        candidates = [{self.parameter: value} for value in self.values]
        bounded = [name for name, each in self.estimator.complexity_parameters.items() if each.at_most_rows]
        counts = [[each.get(name, getattr(self.estimator, name)) for name in bounded] for each in candidates]
        places = [
            i for i, own in enumerate(counts) if not any(isinstance(k, int) and k > len(train) for k in own)
        ]
        candidates = [candidates[place] for place in places]
        fold = Fold(self.estimator, candidates, examples, train, asked)
        answers = {place: fold.read(index, PREDICTIONS) for index, place in enumerate(places)}
        return [answers.get(place) for place in range(len(self.values))]

    def errors(self, examples: Examples, split: Split) -> np.ndarray:
        """(values, training or test, all rows and then each class)"""
        count = 0 if examples.classes is None else len(examples.classes)
        errors = np.full((len(self.values), 2, 1 + count), np.nan)
        for place, answer in enumerate(self.predictions(examples, split[0], list(split))):
            for side, part in enumerate([] if answer is None else np.split(answer, [len(split[0])])):
                rows, truth = split[side], examples.truth[split[side]]
                errors[place, side, 0] = _error(examples, rows, part)
                for code in np.unique(truth) if count else ():
                    errors[place, side, 1 + code] = _error(examples, rows[truth == code], part[truth == code])
        return errors

    def picture(
        self, examples: Examples, table: Table, split: Split, sizes: list[int], n_jobs: int | None
    ) -> Picture:
        rows, steps = np.concatenate(split), _LINE_STEPS if examples.classes is None else _PLANE_STEPS
        table, truth = table.take(rows), examples.truth[rows]
        positions = _plane.telling_columns(table, truth, examples.classes is not None, len(steps))
        blank = Picture([], [], np.empty((len(rows), 0)), truth, [], np.empty(0))
        if len(positions) == len(steps):
            points = _plane.side_by_side(table, positions)
            axes, drawn = _plane.grid_axes(points, steps), table.select(positions)
            drawn = Table(drawn.schema, drawn.flat, drawn.dense())
            both = concatenate([drawn, _plane.grid_table(table, positions, axes)])
            # The grid's rows are only asked about, so their targets are padding.
            padded = np.resize(rows, len(both))
            is_encoded = takes_tables(self.estimator)
            given = both if is_encoded else _plane.like(examples.X, both)
            wide = Examples(self.estimator, given, examples.y[padded], examples.weights_of(padded))
            wide.classes, wide.truth = examples.classes, examples.truth[padded]
            names = [table.schema.name(position) for position in positions]
            local = np.arange(len(split[0])), np.arange(len(split[0]), len(rows))
            # A measure that names other columns cannot be fitted on these, nor a subclass that reads them.
            with suppress(NearkinError) if is_encoded else suppress(ValueError, LookupError, AttributeError):
                sweeper = self if is_encoded else replace(self, estimator=_without_kinds(self.estimator))
                found = sweeper._frames(wide, local, np.arange(len(rows), len(both)), sizes, n_jobs)
                return Picture(names, axes, points, truth, *found)
        if examples.classes is not None:
            return blank
        predictions, errors = self._frames(examples, split, split[1], sizes, n_jobs)
        return replace(blank, predictions=predictions, errors=errors)

    def _frames(
        self, examples: Examples, split: Split, drawn: np.ndarray, sizes: list[int], n_jobs: int | None
    ) -> tuple[list[list[Any]], np.ndarray]:
        def frames(size: int) -> tuple[list[Any], list[list[float]]]:
            train, test = split[0][:size], split[1]
            pictures, errors = [], []
            for answer in self.predictions(examples, train, [train, test, drawn]):
                parts = [] if answer is None else np.split(answer, [size, size + len(test)])
                pictures.append(parts[2] if parts else None)
                errors.append([_error(examples, *pair) for pair in zip((train, test), parts)] or [np.nan] * 2)
            return pictures, errors

        pictures, errors = zip(*run_jobs(frames, sizes, n_jobs, label="Drawing"))
        return list(pictures), np.array(errors)
