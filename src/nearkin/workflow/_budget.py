"""The time that a run may take."""

import math
import time
from dataclasses import dataclass, field

from nearkin.data import check_finite


@dataclass(eq=False)
class Budget:
    """It starts when it is made. None is no limit."""

    seconds: float | None = None
    _start: float = field(default_factory=lambda: time.perf_counter())

    def __post_init__(self) -> None:
        if self.seconds is not None:
            check_finite("budget", self.seconds, 0, above=True)

    @property
    def is_limited(self) -> bool:
        return self.seconds is not None

    def excuse(self, seconds: float) -> None:
        """Do not count this time, which went into compiling."""
        self._start += seconds

    def part(self, share: float) -> "Budget":
        """Its first so many seconds."""
        return Budget(None if self.seconds is None else share * self.seconds, self._start)

    def left(self, share: float = 1.0) -> float:
        """The seconds until this share of it is spent."""
        spent = time.perf_counter() - self._start
        return math.inf if self.seconds is None else share * self.seconds - spent
