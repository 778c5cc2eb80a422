"""What a kernel or an alignment looks like."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from nearkin._runtime import NearkinError
from nearkin.data import as_series, check_number
from nearkin.distances import DTW
from nearkin.kernels import Kernel
from nearkin.plot import _style as style
from nearkin.report import BLUE, GREY, RED, colour

_MAX_LINKS = 120


def kernel(*kernels: Kernel, at: float = 0.0, span: float = 4.0, ax: Axes | None = None) -> Axes:
    """Draw the shape of one or more kernels on a single number.

    Each line is k(x, at) as a function of x: how similar the kernel finds x to the point `at`.

    Parameters
    ----------
    *kernels : Kernel
        Kernels from `nearkin.kernels` that take numbers.
    at : float, default=0.0
        The point that x is compared with.
    span : float, default=4.0
        How far x runs to each side of `at`.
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
    >>> ax = nk.plot.kernel(nk.kernels.RBF(1), nk.kernels.RBF(2))
    >>> plt.close(ax.figure)
    """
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
    a: ArrayLike, b: ArrayLike, distance: DTW | None = None, *, channel: int = 0, ax: Axes | None = None
) -> Axes:
    """Draw two time series, with lines between the steps that dynamic time warping matches.

    Parameters
    ----------
    a : array-like of shape (n_steps,) or (n_channels, n_steps)
        The series that is drawn above.
    b : array-like of shape (n_steps,) or (n_channels, n_steps)
        The series that is drawn below. Its length may differ.
    distance : DTW, optional
        The distance that aligns them, such as `DTW(window=10)`. The default is `DTW()`.
    channel : int, default=0
        The channel to draw. All channels take part in the alignment.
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
    >>> ax = nk.plot.alignment([0, 1, 2, 1, 0], [0, 0, 1, 2, 1, 0])
    >>> plt.close(ax.figure)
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
