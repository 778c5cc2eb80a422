"""Where the marks of a page's charts go.

A chart's marks are SVG in a box of 100 by 100, which stretches to any width. Its words are HTML beside
that box, so they keep their size on a phone, and long names wrap.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearkin.data import as_datetime
from nearkin.report._palette import BLUE, GREY
from nearkin.report._words import shared_format

_YEAR, _DAY = 365.25 * 86_400, 86_400
# Of all the labels along the foot of a chart on a phone.
_LETTERS_ACROSS = 34


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @classmethod
    def over(cls, name: str, values: ArrayLike, unit: str = "", margin: float = 0.04) -> "Axis":
        """`unit` is "share" for fractions that are shown as percentages, or "date" for seconds since 1970."""
        known = np.asarray(values, np.float64).ravel()
        known = known[np.isfinite(known)].clip(-1e300, 1e300)
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        room = margin * (high - low) if high - low > 1e-9 * abs(high) else 0.05 * abs(high) or 0.5
        low, high = low - room, high + room
        for most in (5, 4, 3, 2):
            ticks = _date_ticks(low, high, most) if unit == "date" else _number_ticks(low, high, most, unit)
            if sum(len(text) + 2 for _, text in ticks) <= _LETTERS_ACROSS:
                break
        return cls(name, low, high, ticks)

    def place(self, values: ArrayLike) -> np.ndarray:
        """From 0 to 100."""
        return (
            (np.asarray(values, np.float64).clip(-1e300, 1e300) - self.low) / (self.high - self.low) * 100
        ).round(1)

    @property
    def labels(self) -> list[tuple[float, str]]:
        return [(float(self.place(value)), text) for value, text in self.ticks]


def _round_numbers(low: float, high: float, most: int) -> tuple[list[float], float]:
    """And the step between them."""
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= (high - low) / (most + 0.5))
    return [each * step for each in range(math.ceil(low / step), math.floor(high / step) + 1)], step


def _number_ticks(low: float, high: float, most: int, unit: str) -> list[tuple[float, str]]:
    values, step = _round_numbers(low, high, most)
    factor, mark = (100, "%") if unit == "share" else (1, "")
    decimals = max(-math.floor(math.log10(factor * step) + 1e-9), 0)
    comma = "," * (max(-low, high) >= 10_000)  # none in a year
    spec = f"z{comma}.{decimals}f" if max(-low, high) < 1e13 and decimals < 10 else "z.3g"
    return [(value, f"{factor * value:{spec}}{mark}") for value in values]


def _date_ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    if high - low > 3 * _YEAR:
        years = _round_numbers(1970 + low / _YEAR, 1970 + high / _YEAR, most)[0]
        return [((year - 1970) * _YEAR, f"{year:.0f}") for year in years if year % 1 == 0]
    layout = "%Y-%m-%d" if high - low > 2 * _DAY else "%d %b %H:%M"
    moments = np.linspace(low, high, 2 * min(most, 3) + 1)[1::2].tolist()
    return [(each, f"{as_datetime(each):{layout}}") for each in moments]


class Mark(NamedTuple):
    """An SVG path. Its `look` is a CSS class: line, guide, dots, points or area."""

    path: str
    look: str
    colour: str


@dataclass
class Chart:
    """`title` also describes it to those who cannot see it."""

    title: str
    across: Axis
    up: Axis
    marks: list[Mark] = field(default_factory=list)

    def add(self, x: ArrayLike, y: ArrayLike, look: str = "line", colour: str = BLUE) -> "Chart":
        points = np.column_stack([self.across.place(x), (100 - self.up.place(y)).round(1)])
        spots = [f"{x:g} {y:g}" for x, y in points[np.isfinite(points).all(axis=1)].tolist()]
        # A line of no length, with round ends, is a dot that does not stretch with the box.
        path = (
            "".join(f"M{each}h0" for each in dict.fromkeys(spots))
            if look in ("dots", "points")
            else "M" + "L".join(spots)
        )
        self.marks += [Mark(path, look, colour)] * bool(spots)
        return self

    def with_diagonal(self) -> "Chart":
        ends = [max(self.across.low, self.up.low), min(self.across.high, self.up.high)]
        return self.add(ends, ends, "guide", GREY)


class Bar(NamedTuple):
    """A named row of a bar chart. Each of its `parts` has a start, a length and a colour."""

    name: str
    value: str
    parts: list[tuple[float, float, str]]
    note: str = ""


def bars(
    names: Sequence[str],
    values: Sequence[float],
    text: Callable[[float], str] | None = None,
    colours: Sequence[str] | None = None,
    notes: Sequence[str] | None = None,
) -> list[Bar]:
    """From zero, on one scale."""
    finite = np.nan_to_num(np.asarray(values, np.float64), posinf=0, neginf=0)
    axis, text = (
        Axis("", finite.min(initial=0), finite.max(initial=0) or float(finite.min(initial=0) == 0), []),
        text or shared_format(values),
    )
    ends = np.sort([axis.place(finite), axis.place(np.zeros(len(finite)))], axis=0).T.tolist()
    return [
        Bar(name, text(value), [(start, round(stop - start, 1), colour)], note)
        for name, value, (start, stop), colour, note in zip(
            names, values, ends, colours or [BLUE] * len(names), notes or [""] * len(names)
        )
    ]
