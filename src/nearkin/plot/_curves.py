"""Scores and coefficients against a setting."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearkin import selection, workflow
from nearkin.data import Data, Vector
from nearkin.plot import _style as style
from nearkin.report import BLUE, FAINT, INK, RED, colour
from nearkin.selection import Predictor

_NAMED_TERMS, _MAX_TERMS = 10, 300


def validation_curve(
    learner: str | Predictor,
    X: Data,
    y: Vector,
    param_name: str,
    param_range: Iterable[object],
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw the training and test score against the value of one hyperparameter.

    The lines are means over the folds of a cross-validation, and the bands reach one standard deviation to
    each side. A training score far above the test score is a sign of overfitting.

    Parameters
    ----------
    learner : str or estimator
        The name of a learner, such as "knn", or an estimator. It is copied, not changed.
    X : array, frame, sparse matrix or list
        The rows, in any form that a learner takes.
    y : array-like of shape (n_rows,)
        The target of each row.
    param_name : str
        The hyperparameter to vary.
    param_range : iterable
        The values to try.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.
    **options
        Passed to `nearkin.validation_curve`, such as `scoring` and `cv`. The default is five shuffled
        folds, stratified for classification.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> ax = nk.plot.validation_curve("knn", X, y, "n_neighbors", [1, 5, 25])
    >>> plt.close(ax.figure)
    """
    (estimator, problem), values = workflow.estimator_and_problem(learner, X, y), list(param_range)
    options.setdefault("cv", workflow.shuffled_folds(problem))
    train, test = selection.validation_curve(
        estimator, problem.X, problem.y, param_name=param_name, param_range=values, **options
    )
    ax = _train_and_test(ax, values, train, test)
    return style.label_axes(ax, "Validation curve", param_name, _score_name(problem.task, options))


def learning_curve(
    learner: str | Predictor, X: Data, y: Vector, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw the training and test score against the number of training rows.

    The training rows are drawn at random. The lines are means over the folds of a cross-validation, and the
    bands reach one standard deviation to each side. A test score that is still rising at the right suggests
    that more data would help.

    Parameters
    ----------
    learner : str or estimator
        The name of a learner, such as "knn", or an estimator. It is copied, not changed.
    X : array, frame, sparse matrix or list
        The rows, in any form that a learner takes.
    y : array-like of shape (n_rows,)
        The target of each row.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.
    **options
        Passed to `nearkin.learning_curve`, such as `train_sizes`, `scoring` and `cv`. The default is five
        shuffled folds, stratified for classification.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> ax = nk.plot.learning_curve("knn", X, y)
    >>> plt.close(ax.figure)
    """
    estimator, problem = workflow.estimator_and_problem(learner, X, y)
    options = {"shuffle": True, "random_state": 0, "cv": workflow.shuffled_folds(problem), **options}
    sizes, train, test, *_ = selection.learning_curve(estimator, problem.X, problem.y, **options)
    ax = _train_and_test(ax, sizes.tolist(), train, test)
    return style.label_axes(ax, "Learning curve", "training rows", _score_name(problem.task, options))


def _score_name(task: str, options: Mapping[str, object]) -> str:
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
        mean, spread = scores.mean(axis=1), scores.std(axis=1)
        ax.fill_between(places, mean - spread, mean + spread, color=shade, alpha=0.13, linewidth=0)
        lines += ax.plot(places, mean, look, color=shade, markersize=4)
    style.plain_numbers(ax.yaxis)
    style.legend(ax, lines, ["training", "test"])
    return ax


def coefficient_path(
    learner: str | Predictor, X: Data, y: Vector, *, label: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draw how the coefficients of a linear model grow as its penalty weakens.

    Each coefficient is multiplied by the standard deviation of its term, so that columns in different units
    can be compared. The ten largest are named.

    Parameters
    ----------
    learner : str or estimator
        A linear model with a penalty: "ridge", "lasso" or "logistic", or one of those estimators or an
        `ElasticNet`.
    X : array, frame, sparse matrix or list
        The rows, in any form that a learner takes.
    y : array-like of shape (n_rows,)
        The target of each row.
    label : class, optional
        For logistic regression, the class whose coefficients are drawn. The default is the last.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:diabetes")
    >>> ax = nk.plot.coefficient_path("ridge", X, y)
    >>> plt.close(ax.figure)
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
