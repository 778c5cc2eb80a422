"""The month, weekday and hour of a date, as columns that a learner can use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data._association import p_values
from nearkin.data._state import Saved
from nearkin.symbolic import Expression, lookup, where

_HOUR, _DAY = 3600, 86_400
# About 30,000 years, beyond which a number is no date.
_FARTHEST = 1e12
_ROWS_PER_VALUE, _SIGNIFICANCE = 30, 0.01
ENCODINGS = ("number", "category", "sine", "cosine")


def _month_and_day(seconds: Any) -> tuple[Any, Any]:
    """Both from 0, by Hinnant's (2013) `civil_from_days`. Its years start in March, and repeat after 400."""
    day = (seconds // _DAY + 719_468) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day = day - (365 * year + year // 4 - year // 100)
    month = (5 * day + 2) // 153
    return (month + 2) % 12, day - (153 * month + 2) // 5


class _Cycle(NamedTuple):
    """`place` turns whole seconds into an index of `values`. A `usual` cycle needs no evidence.

    It uses only arithmetic, so that it takes a number, an array or an expression.
    """

    seconds: int
    values: tuple[str, ...]
    place: Callable[[Any], Any]
    is_usual: bool = True
    first: int = 0


_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CYCLES = {
    "month": _Cycle(365 * _DAY, _MONTHS, lambda seconds: _month_and_day(seconds)[0], first=1),
    "day of month": _Cycle(
        90 * _DAY, tuple(map(str, range(1, 32))), lambda seconds: _month_and_day(seconds)[1], False, first=1
    ),
    "weekday": _Cycle(7 * _DAY, _WEEKDAYS, lambda seconds: (seconds // _DAY + 3) % 7),
    "hour": _Cycle(_DAY, tuple(map(str, range(24))), lambda seconds: seconds // _HOUR % 24),
    "minute": _Cycle(3 * _HOUR, tuple(map(str, range(60))), lambda seconds: seconds // 60 % 60, False),
}


@dataclass(frozen=True)
class CalendarColumn:
    """One part of the dates in the column at `source`."""

    source: Annotated[int, Saved(low=0)]
    part: Annotated[str, Saved()]
    encoding: Annotated[str, Saved()]

    @property
    def label(self) -> str:
        return self.part if self.encoding in ("number", "category") else f"{self.encoding} of {self.part}"

    @property
    def categories(self) -> tuple[str, ...] | None:
        return _CYCLES[self.part].values if self.encoding == "category" else None

    @cached_property
    def _levels(self) -> np.ndarray:
        """Its value at each place in the cycle."""
        cycle = _CYCLES[self.part]
        places = np.arange(float(len(cycle.values)))
        if self.encoding in ("number", "category"):
            return places + cycle.first * (self.encoding == "number")
        return (np.sin if self.encoding == "sine" else np.cos)(2 * np.pi * places / len(places))

    def values(self, seconds: np.ndarray) -> np.ndarray:
        is_gap = seconds != seconds
        places = _CYCLES[self.part].place(_whole(np.where(is_gap, 0, seconds)))
        return np.where(is_gap, np.nan, self._levels[places])

    def value(self, seconds: float) -> float:
        """For one of Python's dates."""
        if seconds != seconds:
            return seconds
        return self._levels[_CYCLES[self.part].place(int(seconds // 1))]

    def symbolic(self, seconds: Expression) -> Expression:
        whole = where(seconds > _FARTHEST, _FARTHEST, where(seconds < -_FARTHEST, -_FARTHEST, seconds)) // 1
        place = _CYCLES[self.part].place(whole)
        if self.encoding in ("number", "category"):
            return place + self._levels[0] if self._levels[0] else place
        return lookup(place, np.append(self._levels, np.nan))

    def _after_load(self) -> None:
        if self.part not in _CYCLES or self.encoding not in ENCODINGS:
            raise ValueError("a part of a date is unknown")


def _whole(seconds: np.ndarray) -> np.ndarray:
    return np.floor(seconds.clip(-_FARTHEST, _FARTHEST)).astype(np.int64)


def useful_parts(seconds: np.ndarray, outputs: np.ndarray, needs_evidence: bool) -> list[str]:
    """The parts that vary, and whose cycle the dates go round: otherwise a part only repeats the date.

    A part is kept if the target depends on it or, unless it `needs_evidence`, if there are rows enough for it
    to do no harm.
    """
    is_known, parts = seconds == seconds, []
    whole, outputs = _whole(seconds[is_known]), outputs[is_known]
    for name, cycle in _CYCLES.items():
        if not len(whole) or np.ptp(whole) < 0.8 * cycle.seconds:
            continue
        places = cycle.place(whole)
        sizes = np.bincount(places)
        if (count := np.count_nonzero(sizes)) < 2:
            continue
        centred = outputs - outputs.mean(axis=0)
        sums = np.column_stack([np.bincount(places, column) for column in centred.T])
        explained = (sums**2 / np.maximum(sizes, 1)[:, None]).sum(axis=0)
        is_harmless = cycle.is_usual and not needs_evidence and len(whole) >= _ROWS_PER_VALUE * count
        if is_harmless or p_values(explained, centred, int(count) - 1) < _SIGNIFICANCE:
            parts.append(name)
    return parts
