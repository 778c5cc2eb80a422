"""Scores and coefficients against a setting."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearkin import selection, workflow
from nearkin.report._palette import BLUE, FAINT, INK, RED, colour
from nearkin.report.plot import _style as style

_NAMED_TERMS, _MAX_TERMS = 10, 300


def validation_curve(
    learner: Any, X: Any, y: Any, param_name: str, param_range: Any, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Training and test score against a parameter; the bands are one standard deviation over the folds.

    The learner is a name or an estimator. `options` go to `nearkin.validation_curve`.
    """
    (estimator, problem), values = workflow.unfitted(learner, X, y), list(param_range)
    options.setdefault("cv", workflow.dealt_folds(problem))
    train, test = selection.validation_curve(
        estimator, problem.X, problem.y, param_name=param_name, param_range=values, **options
    )
    ax = _train_and_test(ax, values, train, test)
    return style.label_axes(ax, "Validation curve", param_name, _score_name(problem.task, options))


def learning_curve(learner: Any, X: Any, y: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Training and test score against the number of training rows, which are drawn at random.

    The learner is a name or an estimator. `options` go to `nearkin.learning_curve`.
    """
    estimator, problem = workflow.unfitted(learner, X, y)
    options = {"shuffle": True, "random_state": 0, "cv": workflow.dealt_folds(problem), **options}
    sizes, train, test, *_ = selection.learning_curve(estimator, problem.X, problem.y, **options)
    ax = _train_and_test(ax, sizes.tolist(), train, test)
    return style.label_axes(ax, "Learning curve", "training rows", _score_name(problem.task, options))


def _score_name(task: str, options: dict[str, Any]) -> str:
    scoring = options.get("scoring") or ("accuracy" if task == "classification" else "R²")
    return scoring.replace("_", " ") if isinstance(scoring, str) else "score"


def _train_and_test(ax: Axes | None, values: Sequence[Any], train: np.ndarray, test: np.ndarray) -> Axes:
    ax, places = style.axes_for(ax, 5.6), np.arange(len(values))
    if all(isinstance(value, Real) and np.isfinite(float(value)) for value in values):
        order = np.argsort(values)
        places, train, test = np.array(values)[order], train[order], test[order]
        if places[0] > 0 and places[-1] >= 30 * places[0]:
            ax.set_xscale("log")
        style.plain_numbers(ax.xaxis)
        if places.dtype.kind == "i" and ax.get_xscale() == "linear":
            ax.locator_params("x", integer=True)
    else:
        slant = {"rotation": 30, "ha": "right"} if sum(len(str(value)) + 2 for value in values) > 45 else {}
        style.label_ticks(ax.xaxis, places, [str(value) for value in values], **slant)
    lines = []
    for scores, shade, look in ((train, BLUE, "--s"), (test, RED, "-o")):
        mean, spread = workflow.mean_and_spread(scores)
        ax.fill_between(places, mean - spread, mean + spread, color=shade, alpha=0.13, linewidth=0)
        lines += ax.plot(places, mean, look, color=shade, markersize=4)
    style.plain_numbers(ax.yaxis)
    style.legend(ax, lines, ["training", "test"])
    return ax


def coefficient_path(learner: Any, X: Any, y: Any, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """How the coefficients of a ridge, lasso, elastic net or logistic model grow as the penalty weakens.

    Each is multiplied by its term's standard deviation, so that they compare; the ten largest are named.
    `label` is the class whose score is shown, by default the last.
    """
    path = workflow.coefficient_path(learner, X, y, label)
    order = np.argsort(-np.abs(path.effects).mean(axis=0), kind="stable")
    named = sorted(order[:_NAMED_TERMS], key=lambda term: -path.effects[-1, term])
    names = [style.label(path.terms[term], 36) for term in named]
    room = style.legend_width(names)
    ax = style.axes_for(ax, 4.8 + room)
    ax.plot(path.values, path.effects[:, order[_NAMED_TERMS:_MAX_TERMS]], color=FAINT, linewidth=0.8)
    ax.axhline(0, color=INK, linewidth=0.7)
    lines = [
        ax.plot(path.values, path.effects[:, term], color=colour(place), ls=style.DASHES[place % 3])[0]
        for place, term in enumerate(named)
    ]
    ax.set_xscale("log")
    if path.values[0] != path.values[-1]:
        ax.set_xlim(path.values[0], path.values[-1])
    style.plain_numbers(ax.yaxis)
    style.legend(ax, lines, names)
    title = "Coefficient path" + ("" if path.label is None else f" for {style.label(path.label)}")
    x = f"{path.parameter} (the penalty weakens to the right)"
    return style.label_axes(ax, title, x, "effect of one standard deviation", taken=0.7 + room)
