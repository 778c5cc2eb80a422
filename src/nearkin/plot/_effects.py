"""Which columns matter, and how."""

import datetime
from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from nearkin._runtime import NearkinError
from nearkin.data import ColumnRanking, Data, Kind
from nearkin.plot import _style as style
from nearkin.report import BLUE, GREY, INK, PERCENTAGES, colour, loss_title
from nearkin.selection import Predictor
from nearkin.workflow import Comparison, Evaluation, Importance, partial_dependence

_MOST_BARS = 20


def effect(
    model: Predictor, X: Data, column: str | int, *, positive: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draw a model's mean prediction against one column: its partial dependence.

    Each of up to 500 rows is predicted with each value of the column in turn. The line is their mean, and the
    band holds the middle half of them. A classifier's prediction is a probability, with a line for each class
    if there are more than two.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor.
    X : table
        Rows with the training columns. They need no target.
    column : str or int
        The name or position of a column of numbers, dates or categories.
    positive : class, optional
        The class to draw. Of two, the default is the rarer.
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
    >>> ax = nk.plot.effect(nk.train("forest", X, y), X, "bmi")
    >>> plt.close(ax.figure)
    """
    found = partial_dependence(model, X, column, positive)
    curves, first, band = found.curves, found.curves[0], found.band
    names = [style.label(each.label, 20) for each in curves]
    room = style.legend_width(names) if len(curves) > 1 else 0
    what = "probability" if found.has_probabilities else "relative score"
    measure = "prediction" if first.label is None else what if room else f"{what} of {names[0]}"
    scale: Axis
    if first.names:
        ax, places = (
            style.axes_for(ax, 4.2 + room, 1.2 + 0.26 * len(first.names)),
            np.arange(len(first.names)),
        )
        if band is not None:
            ax.hlines(places, *band, color=style.tint(BLUE, 0.25), lw=6)
        lines = [
            ax.plot(e.means, places, style.MARKERS[i % 7], color=colour(i))[0] for i, e in enumerate(curves)
        ]
        style.label_ticks(ax.yaxis, places, first.names, fontsize=9)
        ax.set_ylim(len(places) - 0.4, -0.6)
        ax.grid(axis="y", color="#edf0f2")
        scale, labels = ax.xaxis, (f"mean {measure}", "")
    else:
        ax, values = style.axes_for(ax, 4.2 + room, 3.0), np.array(first.values)
        if first.kind == Kind.DATE:
            values = np.datetime64(datetime.date(1970, 1, 1), "s") + values.astype("timedelta64[s]")
            ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        else:
            style.plain_numbers(ax.xaxis)
        if band is not None:
            ax.fill_between(values, *band, color=style.tint(BLUE, 0.15), lw=0)
        marker = "o" if len(values) <= 12 else None
        lines = [
            ax.plot(values, each.means, color=colour(i), ls=style.DASHES[i % 3], lw=1.9, marker=marker, ms=4)[
                0
            ]
            for i, each in enumerate(curves)
        ]
        scale, labels = ax.yaxis, (found.column, f"mean {measure}")
    style.plain_numbers(scale)
    if first.label is not None:
        scale.set_major_formatter(PercentFormatter(1))
    if room:
        style.legend(ax, lines, names)
    taken = 0.7 + room + max(map(len, map(style.label, first.names)), default=0) / 14
    title = f"The effect of {found.column}" + "\n(shaded: the middle half of the rows)" * (band is not None)
    return style.label_axes(ax, title, *labels, taken=taken)


def importance(result: Importance | Evaluation | Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw how much the score worsens without each of the first 20 columns, with one standard error.

    A grey bar is within noise.

    Parameters
    ----------
    result : Importance, Evaluation or Comparison
        The result of `nearkin.importance`, `nearkin.evaluate` or `nearkin.compare`.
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
    >>> ax = nk.plot.importance(nk.evaluate("logistic", *nk.read("sample:wine")))
    >>> plt.close(ax.figure)
    """
    ranking = getattr(result, "importance", result)
    if not isinstance(ranking, ColumnRanking):
        raise NearkinError("this result has no importance to draw; get one from nearkin.importance")
    entries, unit = ranking.entries[:_MOST_BARS], 100 if ranking.metric in PERCENTAGES else 1
    ax, places = style.axes_for(ax, 4.8, 1.1 + 0.25 * len(entries)), np.arange(len(entries))
    values, errors = (
        unit * np.nan_to_num([getattr(e, name) for e in entries]) for name in ("value", "std_error")
    )
    shades = [BLUE if each.is_clear else style.tint(GREY, 0.4) for each in entries]
    ax.barh(places, values, 0.66, xerr=errors, color=shades, error_kw={"lw": 1, "ecolor": INK})
    style.label_ticks(ax.yaxis, places, [each.name for each in entries], fontsize=9)
    ax.set_ylim(len(entries) - 0.4, -0.6)
    ax.axvline(0, color=INK, lw=0.8)
    style.plain_numbers(ax.xaxis)
    ax.xaxis.get_major_locator().set_params(nbins=4)  # type: ignore[call-arg]
    return style.label_axes(ax, "What matters", f"{loss_title(ranking)} when shuffled")
