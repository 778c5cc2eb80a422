"""The values of one column."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from nearkin import workflow
from nearkin.data import FLAT_KINDS, Data, Kind, Vector
from nearkin.plot import _style as style
from nearkin.report import FAINT, colour
from nearkin.workflow import ColumnHistogram

_MAX_CATEGORIES, _MAX_STACKED = 12, 6


def histogram(X: Data, y: Vector | None = None, column: str | int = 0, *, ax: Axes | None = None) -> Axes:
    """Draw the distribution of one column, for each class or for all rows.

    Numbers and dates get a histogram for each class, each on its own scale. Categories get bars for the 12
    commonest. For a column of time series, a few series of each class are drawn, and for text, sets, trees
    and graphs, their sizes.

    Parameters
    ----------
    X : array, frame, sparse matrix or list
        The rows, in any form that a learner takes.
    y : array-like of shape (n_rows,), optional
        The class of each row. Without it, or with a numeric target, all rows are drawn together.
    column : str or int, default=0
        The name or position of the column.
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
    >>> ax = nk.plot.histogram(X, y, "petal length (cm)")
    >>> plt.close(ax.figure)
    """
    found = workflow.histogram(X, y, column)
    rest = "all rows" if len(found.classes) == 1 else "other classes"
    names = [rest if name is None else style.label(name) for name in found.classes]
    if found.kind is Kind.CATEGORY:
        return _bars(found, names, ax)
    room = 0.3 + max(map(len, names)) / 14
    ax = style.axes_for(
        ax, max(4.4, 2.8 + room), max(2.4, 0.8 + (0.5 if found.bins is None else 0.22) * len(names))
    )
    (_series if found.kind is Kind.SERIES else _ridgelines)(found, ax)
    if found.classes != [None]:
        style.label_ticks(ax.yaxis, 0.4 - np.arange(len(names)), names)
    elif found.kind is Kind.SERIES:
        ax.set_yticks([])
    x = (
        "step, for a few series of each class"
        if found.kind is Kind.SERIES
        else "size" * (found.kind not in FLAT_KINDS)
    )
    return style.label_axes(
        ax, found.name, x, "rows" if found.classes == [None] and found.bins is not None else "", taken=room
    )


def _ridgelines(found: ColumnHistogram, ax: Axes) -> None:
    """Each class has a line and a scale of its own, so that a rare one shows as well as a common one."""
    edges = found.bins
    if found.kind is Kind.DATE:
        edges = (edges * 1000).astype("datetime64[ms]")
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        style.plain_numbers(ax.xaxis)
        ax.locator_params(
            "x", integer=bool((edges % 1 == 0.5).all()), nbins=4 if abs(edges).max() > 1e4 else 5
        )
    if found.classes == [None]:
        style.plain_numbers(ax.yaxis)
        ax.locator_params("y", integer=True)
    for place, counts in enumerate(found.counts):
        heights = counts if found.classes == [None] else 0.85 * counts / max(counts.max(), 1)
        ax.axhline(-place, color=FAINT, linewidth=0.7, zorder=0)
        ax.stairs(heights - place, edges, baseline=-place, fill=True, color=colour(place))


def _series(found: ColumnHistogram, ax: Axes) -> None:
    values = np.concatenate([[], *(series for own in found.counts for _, series in own)])
    known = values[np.isfinite(values)]
    low, span = (known.min(), np.ptp(known) or 1) if len(known) else (0, 1)
    for place, own in enumerate(found.counts):
        for steps, series in own:
            ax.plot(steps, 0.9 * (series - low) / span - place, color=colour(place), lw=0.9, alpha=0.8)


def _bars(found: ColumnHistogram, names: list[str], ax: Axes | None) -> Axes:
    counts, title = found.counts, found.name
    kept = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:_MAX_CATEGORIES])
    if len(kept) < len(found.bins):
        title += f" (the commonest {len(kept)} of {len(found.bins):,})"
    counts, categories = counts[:, kept], [style.label(found.bins[place], 22) for place in kept]
    room = 0.2 + max(map(len, categories), default=0) / 14
    if len(names) > _MAX_STACKED:
        return style.label_axes(_dots(counts, names, categories, ax), title, taken=2)
    key_width = 0 if found.classes == [None] else style.legend_width(names)
    ax = style.axes_for(ax, max(4.4, 2 + room + key_width), max(2.4, 0.9 + 0.22 * len(kept)))
    starts = counts.cumsum(axis=0) - counts
    bars = [
        ax.barh(range(len(kept)), own, 0.7, starts[place], color=colour(place), edgecolor="white", lw=0.6)
        for place, own in enumerate(counts)
    ]
    style.label_ticks(ax.yaxis, range(len(kept)), categories)
    ax.invert_yaxis()
    style.plain_numbers(ax.xaxis)
    ax.locator_params("x", integer=True, nbins=3)
    if key_width and len(kept):
        style.legend(ax, bars, names)
    return style.label_axes(ax, title, "rows", taken=room)


def _dots(counts: np.ndarray, names: list[str], categories: list[str], ax: Axes | None) -> Axes:
    """Too many classes to stack: each has a line, where a dot's area is the share of its rows."""
    longest = max(map(len, categories), default=0)
    width = max(4.4, 0.4 + max(map(len, names)) / 14 + 0.25 * len(categories))
    ax = style.axes_for(ax, width, 0.6 + 0.19 * len(names) + longest / 14)
    down, across = np.nonzero(counts)
    shares = counts[down, across] / counts.sum(axis=1)[down]
    ax.scatter(across, down, s=110 * shares, color=colour(0), linewidths=0)
    style.label_ticks(ax.xaxis, range(len(categories)), categories, rotation=90)
    style.label_ticks(ax.yaxis, range(len(names)), names)
    ax.set(xlim=(-0.6, len(categories) - 0.4), ylim=(len(names) - 0.3, -0.7))
    ax.grid(color="#edf0f2")
    return ax
