"""The month, weekday and hour of a date, as columns that a learner can use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data._association import p_values
from nearkin.data._state import Saved

_HOUR, _DAY = 3600, 86_400
# About 30,000 years, beyond which a number is no date.
_FARTHEST = 1e12
_ROWS_PER_VALUE, _SIGNIFICANCE = 30, 0.01
ENCODINGS = ("number", "category", "sine", "cosine")


def _months(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype("M8[s]").astype("M8[M]")


def _days_into_month(seconds: np.ndarray) -> np.ndarray:
    return (seconds - _months(seconds).astype("M8[s]").astype(np.int64)) // _DAY


class _Cycle(NamedTuple):
    """`place` turns whole seconds into an index of `values`. A `usual` cycle needs no evidence."""

    seconds: int
    values: tuple[str, ...]
    place: Callable[[Any], Any]
    is_usual: bool = True
    first: int = 0


_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CYCLES = {
    "month": _Cycle(365 * _DAY, _MONTHS, lambda seconds: _months(seconds).astype(np.int64) % 12, first=1),
    "day of month": _Cycle(90 * _DAY, tuple(map(str, range(1, 32))), _days_into_month, False, first=1),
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
        return self._levels[_CYCLES[self.part].place(np.int64(seconds // 1))]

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
