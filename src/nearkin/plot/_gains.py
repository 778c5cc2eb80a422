"""How well the held-out rows are ranked, and whether their probabilities come true."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nearkin.plot import _style as style
from nearkin.report import BLUE, GREY, RED
from nearkin.selection import ThresholdCurve
from nearkin.workflow import Comparison, Evaluation, class_scores_of

_MOST_POINTS = 600


def _square(ax: Axes | None) -> Axes:
    ax = style.axes_for(ax, 4.2, 3.6)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def _note(ax: Axes, text: str, spot: tuple[float, float], colour: str, offset: tuple[int, int]) -> None:
    side = "left" if offset[0] > 0 else "right"
    ax.annotate(
        text, spot, offset, textcoords="offset points", ha=side, va="center", fontsize=9, color=colour
    )


def _mark_cutoff(
    ax: Axes, result: Evaluation | Comparison, curve: ThresholdCurve, across: str, up: str
) -> None:
    if result.cutoff and result.cutoff["positive"] == curve.label:
        spot = result.cutoff[across], result.cutoff[up]
        ax.plot(*spot, "D", color=RED)
        _note(ax, "cut-off", spot, RED, (8, -8) if across == "share" and spot[0] < 0.7 else (-8, -8))


def gains(result: Evaluation | Comparison, *, positive: Hashable = None, ax: Axes | None = None) -> Axes:
    """Draw the share of a class that is found against the share of the rows that are taken, likeliest first.

    Parameters
    ----------
    result : Evaluation or Comparison
        The result of `nearkin.evaluate` or `nearkin.compare` for a classifier.
    positive : class, optional
        The class to find. The default is the run's positive class.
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
    >>> ax = nk.plot.gains(nk.evaluate("logistic", *nk.read("sample:breast_cancer")))
    >>> plt.close(ax.figure)
    """
    curve = class_scores_of(result).curve(positive)
    ax, shown, label = _square(ax), curve.outline(_MOST_POINTS), style.label(curve.label, 20)
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.9, ls="--")
    _note(ax, "at random", (0.55, 0.55), GREY, (8, -6))
    ax.plot(curve.share[shown], curve.recall[shown], color=BLUE, lw=1.9)
    _mark_cutoff(ax, result, curve, "share", "recall")
    title = f"The likeliest tenth holds {np.interp(0.1, curve.share, curve.recall):.0%} of all {label}"
    return style.label_axes(ax, title, "share of the rows taken, likeliest first", f"share of {label} found")


def precision_recall(
    result: Evaluation | Comparison, *, positive: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draw a class's precision against its recall, at every threshold.

    Parameters
    ----------
    result : Evaluation or Comparison
        The result of `nearkin.evaluate` or `nearkin.compare` for a classifier.
    positive : class, optional
        The class to find. The default is the run's positive class.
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
    >>> ax = nk.plot.precision_recall(nk.evaluate("logistic", *nk.read("sample:breast_cancer"), recall=0.99))
    >>> plt.close(ax.figure)
    """
    curve = class_scores_of(result).curve(positive)
    ax, shown, label = _square(ax), curve.outline(_MOST_POINTS)[1:], style.label(curve.label, 20)
    ax.axhline(curve.precision[-1], color=GREY, lw=0.9, ls="--")
    _note(ax, "at random", (0, curve.precision[-1]), GREY, (4, 8))
    recall, precision = np.append(0, curve.recall[shown]), curve.precision[np.append(shown[0], shown)]
    ax.plot(recall, precision, drawstyle="steps-pre", color=BLUE, lw=1.9)
    _mark_cutoff(ax, result, curve, "recall", "precision")
    title = f"Precision against recall for {label}"
    return style.label_axes(
        ax, title, f"recall: share of {label} found", "precision: share of flags that are right"
    )


def calibration(
    result: Evaluation | Comparison, *, positive: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draw how often a class occurred against its mean predicted probability, for each tenth of the rows.

    Points on the diagonal mean that the probabilities can be taken at their word.

    Parameters
    ----------
    result : Evaluation or Comparison
        The result of `nearkin.evaluate` or `nearkin.compare` for a classifier that gives probabilities.
    positive : class, optional
        The class to draw. The default is the run's positive class.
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
    >>> ax = nk.plot.calibration(nk.evaluate("bayes", *nk.read("sample:breast_cancer")))
    >>> plt.close(ax.figure)
    """
    scores = class_scores_of(result)
    tenths, label = scores.calibration(positive), style.label(scores.curve(positive).label, 20)
    ax = _square(ax)
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.9, ls="--")
    ax.plot(tenths["predicted"], tenths["actual"], "o-", color=BLUE, lw=1.4, ms=5)
    title = f"Calibration for {label}, by tenths of the rows"
    return style.label_axes(ax, title, "mean predicted probability", f"share that were {label}")
