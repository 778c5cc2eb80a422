"""What a kernel or an alignment looks like."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from nearkin._runtime import NearkinError
from nearkin.data import as_series, check_number
from nearkin.distances import DTW
from nearkin.kernels import Kernel
from nearkin.report._palette import BLUE, GREY, RED, colour
from nearkin.report.plot import _style as style

_MAX_LINKS = 120


def kernel(*kernels: Kernel, at: float = 0.0, span: float = 4.0, ax: Axes | None = None) -> Axes:
    """The shape of kernels on one number: k(x, at), for x up to `span` to each side of `at`."""
    if not kernels or not all(isinstance(each, Kernel) for each in kernels):
        raise NearkinError("give one or more kernels from nearkin.kernels, as in kernel(K.RBF(2))")
    check_number("span", span, 0, above=True)
    x = np.linspace(at - span, at + span, 601)
    shapes = [each.pairwise(x[:, None], np.array([[at]], float))[:, 0] for each in kernels]
    names = [style.label(repr(each), 44) for each in kernels]
    ax = style.axes_for(ax, 4.6 + style.legend_width(names), 3.2)
    lines = [
        ax.plot(x, shape, color=colour(place), ls=style.DASHES[place % 3])[0]
        for place, shape in enumerate(shapes)
    ]
    style.plain_numbers(ax.xaxis, ax.yaxis)
    style.legend(ax, lines, names)
    return style.label_axes(ax, f"Similarity to {at:g}", "x", f"k(x, {at:g})")


def alignment(
    a: Any, b: Any, distance: DTW | None = None, *, channel: int = 0, ax: Axes | None = None
) -> Axes:
    """Two series, one above the other, with lines between the steps that `distance`, a DTW, matches.

    All channels take part in the matching, and `channel` is drawn.
    """
    distance = DTW() if distance is None else distance
    if not isinstance(distance, DTW):
        raise NearkinError(f"an alignment needs a DTW, as in DTW(window=10), not {distance!r}")
    path, value = np.array(distance.path(a, b)), distance(a, b)
    first, second = (np.asarray(as_series(series)) for series in (a, b))
    if channel not in range(len(first)):
        raise NearkinError(f"channel must be from 0 to {len(first) - 1}, not {channel!r}")
    upper, lower = first[channel], second[channel]
    span = max(np.nanmax(series) - np.nanmin(series) for series in (upper, lower)) or 1
    upper = upper - np.nanmin(upper) + np.nanmax(lower) + span / 4
    shown = path[np.unique(np.linspace(0, len(path) - 1, _MAX_LINKS).astype(int))]
    ax = style.axes_for(ax, 6.4, 3.4)
    links = [[(i, upper[i]), (j, lower[j])] for i, j in shown.tolist()]
    ax.add_collection(LineCollection(links, colors=GREY, linewidths=0.5, alpha=0.5))
    ax.plot(upper, color=BLUE, linewidth=2)
    ax.plot(lower, color=RED, linewidth=2)
    style.label_ticks(ax.yaxis, [np.nanmean(upper), np.nanmean(lower)], ["first", "second"])
    return style.label_axes(ax, f"DTW alignment: distance {value:.4g}", "step")
