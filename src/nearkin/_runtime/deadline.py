"""Keep long work to a time limit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The moment, and whether work that passes it is given up.
_deadline: ContextVar[tuple[float, bool] | None] = ContextVar("deadline", default=None)


class OutOfTime(BaseException):
    """Not an `Exception`, so that it is not taken for a learner's fault."""


@contextmanager
def time_limit(seconds: float, gives_up: bool = True) -> Iterator[None]:
    """After `seconds`, work that can be cut short is. If it `gives_up`, a checkpoint raises `OutOfTime`."""
    own, outer = (time.perf_counter() + seconds, gives_up), _deadline.get()
    token = _deadline.set(min(own, outer) if outer else own)
    try:
        yield
    finally:
        _deadline.reset(token)


def is_overdue() -> bool:
    """For work that has a usable result at any step."""
    stop_if_overdue()
    deadline = _deadline.get()
    return deadline is not None and time.perf_counter() > deadline[0]


def stop_if_overdue() -> None:
    deadline = _deadline.get()
    if deadline is not None and deadline[1] and time.perf_counter() > deadline[0]:
        raise OutOfTime
