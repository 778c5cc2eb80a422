"""A model's predictions over one or two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from nearkin.concepts import VersionSpace
from nearkin.data import Data, Vector
from nearkin.plot import _style as style
from nearkin.report import BLUE, GREY, INK, RED, colour
from nearkin.selection import Predictor, unwrapped
from nearkin.svm import SVC, support_table
from nearkin.workflow import PredictionGrid, dense_columns

_PLANE_STEPS, _LINE_STEPS, _MAX_RECTANGLES = (240, 200), (400,), 30


def decision_regions(
    model: str | Predictor,
    X: Data,
    y: Vector,
    columns: Sequence[str | int] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the class that a classifier predicts over the plane of two numeric columns.

    The rows are drawn on top, at most 2,000 of them. An SVM also shows its support vectors and, with two
    classes, its margins. A version space shows its most specific and most general hypotheses.

    Parameters
    ----------
    model : str or estimator
        A classifier, or the name of one. If it is not fitted, or was fitted on more columns, a copy is
        fitted on the two that are drawn.
    X : array, frame, sparse matrix or list
        The rows, in any form that a learner takes.
    y : array-like of shape (n_rows,)
        The class of each row.
    columns : list of two names or positions, optional
        The columns to draw. The default is the two that tell most about `y`.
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
    >>> ax = nk.plot.decision_regions("knn", X, y, [2, 3])
    >>> plt.close(ax.figure)
    """
    plane = PredictionGrid.of(model, X, y, columns, _PLANE_STEPS)
    names = [style.label(name) for name in plane.classes[: style.MAX_NAMED]]
    room = style.legend_width([*names, "support vectors"])
    ax = style.axes_for(ax, 4.8 + room, max(4, 0.9 + 0.19 * len(names)))
    regions = plane.output()
    for place in np.unique(regions).tolist():
        inside = (regions == place).astype(float)
        ax.contourf(*plane.axes, inside, [0.5, 1.5], colors=[style.tint(colour(place), 0.2)], zorder=0)
        if not inside.all():
            ax.contour(*plane.axes, inside, [0.5], colors=GREY, linewidths=0.6, zorder=1)
    rows = style.sample_rows(len(plane.points))
    size, handles = 26 if len(rows) < 300 else 12, []
    for place in range(len(plane.classes)):
        points = plane.points[rows[plane.truth[rows] == place]]
        shape = style.MARKERS[place % len(style.MARKERS)]
        look: dict[str, Any] = {"color": colour(place), "marker": shape, "edgecolors": "white"}
        handles.append(ax.scatter(points[:, 0], points[:, 1], s=size, linewidths=0.4, zorder=3, **look))
    extras = _margins(ax, plane, rows, size) | _rectangles(ax, plane)
    style.legend(ax, [*handles[: len(names)], *extras.values()], [*names, *extras])
    ax.set(xlim=plane.axes[0][[0, -1]], ylim=plane.axes[1][[0, -1]])
    style.plain_numbers(ax.xaxis, ax.yaxis)
    title = _title(plane, "Decision regions", "these two columns")
    return style.label_axes(ax, title, plane.names[0], plane.names[1], taken=0.7 + room)


def _title(plane: PredictionGrid, what: str, columns: str) -> str:
    alone = "" if plane.has_all_columns else f", from {columns} alone"
    return what + alone + style.sampling_note(len(plane.points))


def _margins(ax: Axes, plane: PredictionGrid, rows: np.ndarray, size: float) -> dict[str, Artist]:
    model, found = plane.model, dict[str, Artist]()
    model = unwrapped(model)
    if not isinstance(model, SVC):
        return found
    points = dense_columns(support_table(model), plane.positions)
    if model.shape_fit_[0] == len(plane.points) > len(rows):
        points = points[np.isin(model.support_, rows)]
    points = points[style.sample_rows(len(points))]
    rings: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.6, "alpha": 0.7}
    found["support vectors"] = ax.scatter(points[:, 0], points[:, 1], s=2.8 * size, zorder=2, **rings)
    if len(model.classes_) == 2:
        scores = plane.output("decision_function")
        if levels := [level for level in (-1, 1) if scores.min() < level < scores.max()]:
            ax.contour(*plane.axes, scores, levels, colors=INK, linewidths=0.9, linestyles="--", zorder=2)
            found["margins"] = Line2D([], [], color=INK, linewidth=0.9, linestyle="--")
    return found


def _rectangles(ax: Axes, plane: PredictionGrid) -> dict[str, Artist]:
    model, found = plane.model, dict[str, Artist]()
    if not isinstance(model, VersionSpace):
        return found
    general = [each for own in model.general_.values() for each in own][:_MAX_RECTANGLES]
    specific = [each for each in model.specific_.values() if each is not None]
    for name, hypotheses, dash in (("S, most specific", specific, "-"), ("G, most general", general, "--")):
        for hypothesis in hypotheses:
            # An open side lies just out of sight.
            (left, right), (low, high) = (
                np.clip(hypothesis.bounds(column), 2 * axis[0] - axis[9], 2 * axis[-1] - axis[-10])
                for column, axis in zip(plane.names, plane.axes)
            )
            box = Rectangle((left, low), right - left, high - low, fill=False, color=INK, ls=dash, zorder=2)
            found[name] = ax.add_patch(box)
    return found


def fitted_curve(
    model: str | Predictor, X: Data, y: Vector, column: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a regressor's prediction along one numeric column, over a scatter plot of the rows.

    Parameters
    ----------
    model : str or estimator
        A regressor, or the name of one. If it is not fitted, or was fitted on more columns, a copy is
        fitted on the column that is drawn.
    X : array, frame, sparse matrix or list
        The rows, in any form that a learner takes.
    y : array-like of shape (n_rows,)
        The target of each row.
    column : str or int, optional
        The name or position of the column. The default is the one that tells most about `y`.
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
    >>> ax = nk.plot.fitted_curve("knn", X, y, "bmi")
    >>> plt.close(ax.figure)
    """
    plane = PredictionGrid.of(model, X, y, column, _LINE_STEPS)
    ax, rows = style.axes_for(ax), style.sample_rows(len(plane.points))
    ax.scatter(plane.points[rows, 0], plane.truth[rows], s=14, color=BLUE, alpha=0.45, linewidths=0)
    # The rows set the range: a polynomial may swing far beyond it.
    low, high = ax.get_ylim()
    ax.plot(plane.axes[0], plane.output(), color=RED, linewidth=2)
    ax.set(xlim=plane.axes[0][[0, -1]], ylim=(low - (high - low) / 20, high + (high - low) / 20))
    style.plain_numbers(ax.xaxis, ax.yaxis)
    title = _title(plane, "Fitted curve", "this column")
    return style.label_axes(ax, title, plane.names[0], str(getattr(y, "name", None) or "target"))
