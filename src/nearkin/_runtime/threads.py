"""Run compiled, GIL-free work on a thread pool, with BLAS held to one thread inside it."""

import functools
import numbers
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that compiled code calls, so that the controller sees it)
from threadpoolctl import ThreadpoolController

from nearkin._runtime.errors import NearkinError
from nearkin._runtime.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
_cores = functools.cache(joblib.cpu_count)


class _Stopped(BaseException):
    """Ends a worker whose caller has gone."""


def thread_count(n_jobs: int | None = None) -> int:
    """None and -1 mean every core, -2 all but one. Work inside a pool gets one thread."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise NearkinError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if _stop.get() is not None:
        return 1
    if n_jobs is None:
        return _cores()
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


@contextmanager
def single_threaded() -> Iterator[None]:
    """For work that someone else's pool has already spread over the cores."""
    token = _stop.set(threading.Event())
    try:
        yield
    finally:
        _stop.reset(token)


def checkpoint() -> None:
    """Call between bounded steps of long work: only the main thread sees Ctrl-C."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise _Stopped


class _BlasLimit:
    """The limit is process-wide, so the first pool sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit: Any = None
        if hasattr(os, "register_at_fork"):
            # Another thread may hold the lock, and would never release it in the child.
            lock = self._lock
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
            )

    @functools.cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                self._limit = self._libraries.limit(limits=1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limit.restore_original_limits()


single_threaded_blas = _BlasLimit().held


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None, label: str = ""
) -> list[Result]:
    """`work` of each item, in order. A label shows progress."""
    threads = min(thread_count(n_jobs), len(items))
    with single_threaded_blas(), track(label, len(items)) as advance:

        def step(item: Item) -> Result:
            checkpoint()
            result = work(item)
            advance()
            return result

        if threads <= 1:
            return [step(item) for item in items]
        stop = threading.Event()
        context = copy_context()
        context.run(_stop.set, stop)
        # A pool for each call costs little and leaves no threads behind to break a fork.
        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(lambda item: context.copy().run(step, item), items))
            finally:
                stop.set()


def batches(count: int, largest: int, n_jobs: int | None = None, smallest: int = 16) -> list[slice]:
    """Even slices of at most `largest` rows, with a few for each thread so that none is left waiting."""
    threads = thread_count(n_jobs)
    pieces = max(-(-count // max(largest, 1)), min(2 * threads if threads > 1 else 1, count // smallest), 1)
    if pieces > 1:
        pieces = min(count, -(-pieces // threads) * threads)
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
