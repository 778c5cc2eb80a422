"""A decision tree, growing from left to right so that long conditions have room."""

import textwrap
from collections import Counter, defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from nearkin._runtime import NearkinError
from nearkin.plot import _style as style
from nearkin.report import BLUE, FAINT, GREY, INK, colour
from nearkin.selection import Predictor, unwrapped
from nearkin.trees import DecisionTree, TreeNode, evidence_text, leaves_text, nodes_of, prediction_text

# The inches of a node's cell, and the shares of it that its box fills.
_WIDTH, _HEIGHT, _BOX_WIDTH, _BOX_HEIGHT = 2.15, 0.86, 0.87, 0.88
_FONT_SIZE, _LETTERS = 8.5, 28
_DEFAULT_DEPTH, _DEFAULT_TERMINALS, _MAX_TERMINALS = 3, 16, 200


def tree(model: Predictor, max_depth: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted decision tree, from left to right.

    Each box holds a condition and the prediction for the rows that meet it, and its bar shows their
    classes. Leaves are shaded. A number such as +6 counts the leaves below a node that are not drawn.

    Parameters
    ----------
    model : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted tree, or a fitted `GridSearchCV` of one.
    max_depth : int, optional
        The deepest level to draw. The default is as deep as fits a page, and at most 3.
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
    >>> ax = nk.plot.tree(nk.DecisionTreeClassifier().fit(X, y))
    >>> plt.close(ax.figure)
    """
    model = getattr(model, "best_estimator_", model)
    model = unwrapped(model)
    if not isinstance(model, DecisionTree) or not model.__sklearn_is_fitted__():
        raise NearkinError("this plot needs a fitted decision tree")
    nodes = nodes_of(model, _DEFAULT_DEPTH if max_depth is None else max_depth)
    while max_depth is None and len(_terminal_nodes(nodes)) > _DEFAULT_TERMINALS and _depth(nodes) > 1:
        nodes = nodes_of(model, _depth(nodes) - 1)
    terminals, depth = _terminal_nodes(nodes), _depth(nodes)
    if len(terminals) > _MAX_TERMINALS:
        raise NearkinError(
            f"{len(terminals):,} branches are too many to draw; give a lower max_depth, or use to_text()"
        )
    width, height = (depth + 1.15) * _WIDTH, len(terminals) * _HEIGHT
    ax = style.axes_for(ax, width + 0.1, height + 0.4)
    room = style.inches(ax)
    scale = min((room[0] - 0.1) / width, (room[1] - 0.4) / height, 1.3)
    heights = {number: float(place) for place, number in enumerate(terminals)}
    below: dict[int | None, list[float]] = defaultdict(list)
    for node in reversed(nodes):
        if own := below[node.number]:
            y = heights[node.number] = (min(own) + max(own)) / 2
            fork = node.depth + (1 + _BOX_WIDTH) / 2
            ax.hlines(
                [y, *own],
                [node.depth + _BOX_WIDTH, *[fork] * len(own)],
                [fork, *[node.depth + 1] * len(own)],
                GREY,
                lw=0.8,
            )
            ax.vlines(fork, min(own), max(own), GREY, lw=0.8)
        below[node.parent].append(heights[node.number])
        _draw(ax, node, heights[node.number], not own, scale, model.n_outputs_ == 1)
    ax.set(xlim=(-0.01, depth + 1.14), ylim=(len(terminals) - 0.5, -0.5))
    ax.set_axis_off()
    cut = f", drawn to depth {depth} of {model.get_depth()}" if depth < model.get_depth() else ""
    return style.label_axes(ax, leaves_text(model.get_n_leaves()) + cut, taken=0)


def _depth(nodes: list[TreeNode]) -> int:
    return max(node.depth for node in nodes)


def _terminal_nodes(nodes: list[TreeNode]) -> list[int]:
    children = Counter(node.parent for node in nodes)
    return [node.number for node in nodes if not children[node.number]]


def _draw(ax: Axes, node: TreeNode, y: float, is_terminal: bool, scale: float, has_one_target: bool) -> None:
    left, top = node.depth, y - _BOX_HEIGHT / 2
    counts = node.counts if has_one_target else None
    shade = BLUE if counts is None else colour(int(counts.argmax()))
    face, edge = (style.tint(shade, 0.14), shade) if node.is_leaf else ("white", FAINT)
    ax.add_patch(Rectangle((left, top), _BOX_WIDTH, _BOX_HEIGHT, facecolor=face, edgecolor=edge, lw=0.9))
    if counts is not None:
        shares = _BOX_WIDTH * counts / counts.sum()
        starts = left + shares.cumsum() - shares
        for place in np.flatnonzero(shares).tolist():
            corner = (starts[place], top + _BOX_HEIGHT - 0.07)
            ax.add_patch(Rectangle(corner, shares[place], 0.07, color=colour(place), lw=0))
    condition = style.label(str(node.condition or "all rows"), 200)
    test = textwrap.wrap(condition, _LETTERS, max_lines=2, placeholder=" ...", break_on_hyphens=False)
    if is_terminal and not node.is_leaf:
        ax.text(left + _BOX_WIDTH + 0.02, y, f"+{node.leaves:,}", va="center", color=GREY, fontsize=8 * scale)
    lines = [(line, INK, "bold") for line in test]
    lines += [
        (f"→ {style.label(prediction_text(node))}", INK, "normal"),
        (evidence_text(node), GREY, "normal"),
    ]
    for place, (text, ink, weight) in enumerate(lines):
        font = FontProperties(size=_FONT_SIZE, weight=weight)
        needed = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72
        size = _FONT_SIZE * scale * min(1, (_WIDTH * _BOX_WIDTH - 0.2) / max(needed, 0.1))
        spot = left + 0.035, y - 0.03 + 0.175 * (place - (len(lines) - 1) / 2)
        ax.text(*spot, text, va="center", color=ink, fontsize=size, fontweight=weight, parse_math=False)
