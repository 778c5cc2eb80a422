"""How right the predictions are."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from nearkin import report, workflow
from nearkin._runtime import NearkinError
from nearkin.data import Data, Vector
from nearkin.plot import _style as style
from nearkin.report import BLUE, FAINT, GREY, INK, RED, colour
from nearkin.selection import Classifier, Costs
from nearkin.workflow import Comparison, Evaluation, roc_curves

_MAX_CONFUSION_CLASSES = 30
_SHADES = LinearSegmentedColormap.from_list("shares", ["#ffffff", "#7db8dc", "#00507f"])


def _check_evaluation(result: object, task: str, other_plot: str) -> None:
    if not isinstance(result, Evaluation):
        raise NearkinError(f"this plot takes the result of evaluate, not {type(result).__name__}")
    if result.task != task:
        raise NearkinError(f"this plot is for {task}; for {result.task} use {other_plot}")


def confusion_matrix(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw how many test rows of each actual class were predicted as each class.

    The darker a cell, the larger its share of the actual class. If there are more than 30 classes, the 30
    that take part in most errors are shown.

    Parameters
    ----------
    result : Evaluation
        The result of `nearkin.evaluate` for a classifier.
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
    >>> X, y = nk.read("sample:iris")
    >>> ax = nk.plot.confusion_matrix(nk.evaluate("knn", X, y))
    >>> plt.close(ax.figure)
    """
    _check_evaluation(result, "classification", "residuals")
    if result.confusion is None or result.classes is None:
        raise NearkinError("there are too many classes for a confusion matrix; see per_class")
    whole, title = result.confusion, "Confusion matrix"
    errors = whole.sum(axis=0) + whole.sum(axis=1) - 2 * whole.diagonal()
    kept = np.sort(np.argsort(-errors, kind="stable")[:_MAX_CONFUSION_CLASSES])
    counts, names = whole[np.ix_(kept, kept)], [style.label(name) for name in result.classes[kept]]
    if len(kept) < len(whole):
        title += f": the {len(kept)} most confused of {len(whole):,} classes"
    shares = counts / np.maximum(whole.sum(axis=1)[kept, None], 1e-300)
    texts = {(a, p): report.number(counts[a, p]) for a, p in np.argwhere((counts > 0) | (len(kept) <= 6))}
    longest, room = max(map(len, texts.values())), 0.5 + max(map(len, names)) / 14
    side = max(2.6, len(names) * max(0.26, 0.075 * longest + 0.06))
    is_upright = max(map(len, names)) / 13 > side / len(names)
    ax = style.axes_for(ax, side + room + 0.2, side + 0.3 + (room if is_upright else 0.55))
    cell = (style.inches(ax)[0] - room) / len(names)
    edges = np.arange(len(names) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap=_SHADES, vmin=0, vmax=1, edgecolors="#edf0f2", linewidth=0.5)
    size = min(11, 72 * cell / (0.66 * longest + 0.6))
    for (actual, given), text in texts.items():
        ink = "white" if shares[actual, given] > 0.7 else INK
        ax.text(given, actual, text, ha="center", va="center", color=ink, fontsize=size)
    tick_size = min(9, 60 * cell)
    style.label_ticks(ax.xaxis, range(len(names)), names, rotation=90 * is_upright, fontsize=tick_size)
    style.label_ticks(ax.yaxis, range(len(names)), names, fontsize=tick_size)
    ax.set_ylim(edges[-1], edges[0])
    ax.spines[:].set_visible(False)
    return style.label_axes(ax, title, "predicted", "actual", taken=room)


def residuals(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw each test row's residual (actual minus predicted) against its prediction.

    A curve or a funnel is a pattern that the model misses. At most 2,000 rows are drawn.

    Parameters
    ----------
    result : Evaluation
        The result of `nearkin.evaluate` for a regressor.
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
    >>> ax = nk.plot.residuals(nk.evaluate("knn", X, y))
    >>> plt.close(ax.figure)
    """
    _check_evaluation(result, "regression", "confusion_matrix")
    ax, rows = style.axes_for(ax), style.sample_rows(len(result.actual))
    predicted = result.predicted[rows]
    ax.scatter(predicted, result.actual[rows] - predicted, s=14, color=BLUE, alpha=0.45, linewidths=0)
    ax.axhline(0, color=INK, linewidth=0.9)
    style.plain_numbers(ax.xaxis, ax.yaxis)
    title = "Residuals" + style.sampling_note(len(result.actual))
    return style.label_axes(ax, title, "predicted", "actual minus predicted")


def ranking(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each learner's score in a comparison, with one standard error to each side.

    A diamond marks the chosen learner. A hollow mark is clearly worse than the first.

    Parameters
    ----------
    result : Comparison
        The result of `nearkin.compare`.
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
    >>> X, y = nk.read("sample:iris")
    >>> ax = nk.plot.ranking(nk.compare(X, y, learners=["knn"], folds=3))
    >>> plt.close(ax.figure)
    """
    if not isinstance(result, Comparison):
        raise NearkinError(f"this plot takes the result of compare, not {type(result).__name__}")
    entries = result.ranking
    ax = style.axes_for(ax, 4.8, 1.0 + 0.4 * len(entries))
    for place, entry in enumerate(entries):
        shade, shape = (BLUE, "D") if entry.learner == result.winner else (GREY, "o")
        ax.errorbar(entry.score, place, xerr=np.nan_to_num(entry.std_error), color=shade, lw=1.6)
        ax.plot(entry.score, place, shape, color=shade, mfc=shade if entry.within_noise else "white", ms=6.5)
        text, spot = report.score(result.metric, entry.score), (entry.score, place)
        ax.annotate(text, spot, (0, 7), textcoords="offset points", ha="center", fontsize=8.5, color=INK)
    style.label_ticks(ax.yaxis, range(len(entries)), [entry.learner for entry in entries], fontsize=10)
    ax.set_ylim(len(entries) - 0.6, -0.8)
    ax.margins(x=0.12)
    ax.grid(axis="y", color="#edf0f2")
    style.plain_numbers(ax.xaxis)
    if result.metric in report.PERCENTAGES:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    better = "higher" if result.higher_is_better else "lower"
    return style.label_axes(
        ax, "Scores on unseen rows", f"{report.title(result.metric)} ({better} is better)"
    )


def roc(model: Classifier, X: Data, y: Vector, *, positive: Hashable = None, ax: Axes | None = None) -> Axes:
    """Draw a classifier's ROC curve: the true against the false positive rate, at every threshold.

    The legend gives the area under each curve (AUC).

    Parameters
    ----------
    model : estimator
        A fitted classifier.
    X : array, frame, sparse matrix or list
        Test rows, which the model was not fitted on.
    y : array-like of shape (n_rows,)
        The true class of each row.
    positive : class, optional
        The class that counts as positive. The default is the last of two. With more classes, each is drawn
        against the rest, up to the 24 hardest.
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
    >>> X, y = nk.read("sample:breast_cancer")
    >>> model = nk.learner("knn").fit(X[::2], y[::2])
    >>> ax = nk.plot.roc(model, X[1::2], y[1::2], positive="malignant")
    >>> plt.close(ax.figure)
    """
    curves = roc_curves(model, X, y, positive)
    title = "ROC" if len(curves) == 1 else "ROC, each class against the rest"
    if len(curves) > style.MAX_NAMED:
        title = f"ROC of the {style.MAX_NAMED} hardest of {len(curves):,} classes"
        curves = sorted(curves, key=lambda curve: curve.area)[: style.MAX_NAMED]
    names = [f"{style.label(curve.label)}: AUC {curve.area:.3f}" for curve in curves]
    room = style.legend_width(names)
    ax = style.axes_for(ax, 4 + room, max(3.8, 0.9 + 0.19 * len(names)))
    lines = [
        ax.plot(*curve.rates, color=colour(place), ls=style.DASHES[place % 3], lw=1.7)[0]
        for place, curve in enumerate(curves)
    ]
    lines += ax.plot([0, 1], [0, 1], color=FAINT, zorder=0)
    style.legend(ax, lines, [*names, "guessing"])
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return style.label_axes(ax, title, "false positive rate", "true positive rate", taken=0.7 + room)


def cost_curve(
    model: Classifier,
    X: Data,
    y: Vector,
    costs: Costs | None = None,
    *,
    positive: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean cost of a binary classifier's errors against its decision threshold.

    A diamond marks the cheapest threshold. The threshold applies to the probability of the positive class,
    or to the model's score if it gives no probabilities.

    Parameters
    ----------
    model : estimator
        A fitted classifier of two classes.
    X : array, frame, sparse matrix or list
        Test rows, which the model was not fitted on.
    y : array-like of shape (n_rows,)
        The true class of each row.
    costs : dict or matrix, optional
        The cost of each (actual, predicted) pair of classes, as in `nearkin.CostSensitive`. By default
        every error costs 1.
    positive : class, optional
        The class that is predicted at or above the threshold. The default is the last.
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
    >>> X, y = nk.read("sample:breast_cancer")
    >>> model = nk.learner("knn").fit(X[::2], y[::2])
    >>> ax = nk.plot.cost_curve(model, X[1::2], y[1::2], {("malignant", "benign"): 5})
    >>> plt.close(ax.figure)
    """
    curve, means, are_probabilities = workflow.cost_curve(model, X, y, costs, positive)
    ax, seen = style.axes_for(ax), curve.thresholds[1:]
    margin = float(np.ptp(seen)) / 20 or 1
    top, bottom = (1.0, 0.0) if are_probabilities else (seen[0] + margin, seen[-1] - margin)
    # Each cost holds from its threshold down to the next.
    edges, best = np.r_[top, seen, bottom], int(means.argmin())
    ax.plot(edges, np.append(means, means[-1]), drawstyle="steps-post", color=BLUE, lw=1.7)
    threshold = edges[best : best + 2].mean()
    ax.plot(threshold, means[best], "D", color=RED, clip_on=False)
    ax.set_ylim(bottom=min(0, means.min()))
    style.plain_numbers(ax.xaxis, ax.yaxis)
    title = f"Least cost {means[best]:.3g}, at threshold {threshold:.3g}"
    what = "probability" if are_probabilities else "score"
    return style.label_axes(
        ax, title, f"say {style.label(curve.label, 24)} from this {what} up", "mean cost of a row"
    )
