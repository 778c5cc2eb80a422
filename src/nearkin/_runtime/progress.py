"""Long work reports its steps to whoever listens; by default nobody does."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[], None]
Listener = Callable[[str, int], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_announcer: ContextVar[Callable[[str], None] | None] = ContextVar("announcer", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def track(label: str, steps: int) -> Iterator[Advance]:
    """Yield a function to call after each step. Only the outermost work with several steps is shown."""
    listener = _listener.get()
    if listener is None or not label or steps < 2:
        yield lambda: None
    else:
        with listener(label, steps) as advance, listening(None):
            yield advance


@contextmanager
def announcing(announcer: Callable[[str], None] | None) -> Iterator[None]:
    token = _announcer.set(announcer)
    try:
        yield
    finally:
        _announcer.reset(token)


def announce(message: str) -> None:
    """Tell of the work ahead, if anyone listens. Unlike a notice, it says nothing of the result."""
    if (announcer := _announcer.get()) is not None:
        announcer(message)
