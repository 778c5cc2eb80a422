"""The look that all plots share. Users' words are never read as Matplotlib's mathematics."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.container import BarContainer
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike

from nearkin._runtime import NearkinError, one_line
from nearkin.report import FAINT, GREY, INK, shortened

# Seven shapes against ten colours: no two of seventy classes share both.
MARKERS = "o^sDvPX"
DASHES = ("-", "--", "-.", ":")
MAX_POINTS, MAX_NAMED = 2000, 24
_LETTERS_PER_INCH = 11.5


def axes_for(ax: Axes | None, width: float = 4.8, height: float = 3.6) -> Axes:
    if ax is None:
        from matplotlib.pyplot import figure  # which chooses a window system

        ax = figure(figsize=(width, height), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise NearkinError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(which="both", color=FAINT, labelcolor=GREY, labelsize=9)
    ax.set_axisbelow(True)
    return ax


def inches(ax: Axes) -> tuple[float, float]:
    """The room that the axes have, with their labels."""
    cell = ax.get_subplotspec()
    if cell is None or ax.figure.get_layout_engine() is None:
        return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
    (rows, columns), whole = cell.get_geometry()[:2], ax.figure.bbox
    width, height = whole.width * len(cell.colspan) / columns, whole.height * len(cell.rowspan) / rows
    return width / ax.figure.dpi, height / ax.figure.dpi


def tint(colour: str, strength: float) -> tuple[float, ...]:
    return tuple(1 - strength * (1 - part) for part in to_rgb(colour))


def label(value: object, width: int = 28) -> str:
    return one_line(shortened(value, width))


def label_axes(ax: Axes, title: str, x: str = "", y: str = "", taken: float = 0.7) -> Axes:
    """`taken` is the inches of width that labels and a legend take from the title."""
    letters = max(int((inches(ax)[0] - taken) * _LETTERS_PER_INCH), 16)
    text = textwrap.fill(one_line(title), letters, max_lines=3, placeholder="...")
    ax.set_title(text, loc="left", fontsize=10.5, color=INK, parse_math=False)
    for name, setter in ((x, ax.set_xlabel), (y, ax.set_ylabel)):
        setter(label(name, 52), fontsize=9.5, color=INK, parse_math=False)
    return ax


def label_ticks(axis: Axis, places: ArrayLike, names: Sequence[object], **style: Any) -> None:
    axis.set_ticks(places, [label(name) for name in names], parse_math=False, **style)
    axis.set_tick_params(length=0, labelcolor=INK)


def plain_numbers(*axes: Axis) -> None:
    """12,000 and 0.001, with no offset or power of ten in a corner."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:z,.11g}"))
        if axis.get_scale() == "linear":
            axis.get_major_locator().set_params(nbins=6)  # type: ignore[call-arg]
        else:
            axis.set_minor_formatter(FuncFormatter(lambda *_: ""))


def legend(
    ax: Axes, handles: Sequence[Artist | BarContainer], names: Sequence[str], size: float = 8.5
) -> None:
    """To the right, where it hides nothing."""
    box = ax.legend(
        handles,
        ["x"] * len(handles),  # a name that starts with an underscore would be dropped
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        borderaxespad=0,
        frameon=False,
        fontsize=size,
        labelspacing=0.35,
        handletextpad=0.5,
    )
    for text, name in zip(box.get_texts(), names):
        text.set(text=name, parse_math=False, color=INK)


def legend_width(names: Sequence[str]) -> float:
    return 0.6 + max(map(len, names), default=0) / 15


def sample_rows(count: int, most: int = MAX_POINTS) -> np.ndarray:
    """The rows to draw: all, or always the same random ones."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def sampling_note(count: int) -> str:
    return f" ({MAX_POINTS:,} of {count:,} rows drawn)" if count > MAX_POINTS else ""
