"""Run compiled, GIL-free work on a thread pool, with BLAS held to one thread inside it."""

import functools
import numbers
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from itertools import islice
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that compiled code calls, so that the controller sees it)
from threadpoolctl import LibController, ThreadpoolController

from nearkin._runtime.deadline import stop_if_overdue
from nearkin._runtime.errors import NearkinError
from nearkin._runtime.progress import track
from nearkin._runtime.properties import cached_property

Item = TypeVar("Item")
Result = TypeVar("Result")

# Set only inside a pool.
_is_stopped: ContextVar[Callable[[], bool] | None] = ContextVar("is_stopped", default=None)
_lent: ContextVar[int | None] = ContextVar("lent", default=None)
_cores = functools.cache(joblib.cpu_count)


class _Stopped(BaseException):
    """Ends a worker whose caller has gone."""


def thread_count(n_jobs: int | None = None) -> int:
    """None and -1 mean every core, -2 all but one. Work inside a pool gets one thread."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise NearkinError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if _is_stopped.get() is not None:
        return 1
    wanted = _cores() if n_jobs is None else int(n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs)
    return max(1, min(wanted, _lent.get() or wanted))


@contextmanager
def single_threaded() -> Iterator[None]:
    """For work that someone else's pool has already spread over the cores."""
    token = _is_stopped.set(lambda: False)
    try:
        yield
    finally:
        _is_stopped.reset(token)


def checkpoint() -> None:
    """Call between bounded steps of long work: only the main thread sees Ctrl-C."""
    is_stopped = _is_stopped.get()
    if is_stopped is not None and is_stopped():
        raise _Stopped
    stop_if_overdue()


class _BlasLimit:
    """The limit is process-wide, so the first to enter sets it and the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._lowered: list[tuple[LibController, int]] = []
        if hasattr(os, "register_at_fork"):
            # Another thread may hold the lock, and would never release it in the child.
            lock = self._lock
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
            )

    @cached_property
    def _libraries(self) -> list[LibController]:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                # The controller's own `limit` describes every library first, which outlasts a small fit.
                self._lowered = [(library, library.get_num_threads()) for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                for library, threads in self._lowered:
                    library.set_num_threads(threads)


_blas_limit = _BlasLimit()


def single_threaded_blas() -> AbstractContextManager[None]:
    return _blas_limit


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None, label: str = ""
) -> list[Result]:
    """`work` of each item, in order. A label shows progress."""
    threads = min(thread_count(n_jobs), len(items))
    if len(items) == 1:
        checkpoint()
        with _blas_limit:
            return [work(items[0])]
    with _blas_limit, track(label, len(items)) as advance:

        def step(item: Item) -> Result:
            checkpoint()
            result = work(item)
            advance()
            return result

        if threads <= 1:
            return [step(item) for item in items]
        return _on_threads(step, items, threads)


def map_folds(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None, label: str = ""
) -> list[Result]:
    """`parallel_map` for items of about equal size. One that would run alone at the end gets all threads."""
    threads = thread_count(n_jobs)
    if len(items) <= threads or len(items) % threads != 1:
        return parallel_map(work, items, n_jobs, label)
    results, token = parallel_map(work, items[:-1], n_jobs, label), _lent.set(threads)
    try:
        with single_threaded_blas():
            return [*results, work(items[-1])]
    finally:
        _lent.reset(token)


def _on_threads(step: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """The caller is one of the threads. The others last only for this call, so none can break a fork.

    A fault stops only later items, so the error that is raised does not depend on timing.
    """
    results: list[Any] = [None] * len(items)
    errors: dict[int, BaseException] = {}
    waiting, last_wanted = iter([*enumerate(items)]), [len(items)]

    def serve(caught: type[BaseException]) -> None:
        for index, item in waiting:
            _is_stopped.set(lambda own=index: own > min(last_wanted))  # type: ignore[misc]
            try:
                results[index] = step(item)
            except _Stopped:
                return
            except caught as error:
                errors[index] = error
                last_wanted.append(index)

    # scikit-learn keeps its configuration by thread. If it was never imported, it has none.
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    config = get_config() if get_config else None

    def assist() -> None:
        if config:
            sys.modules["sklearn"].set_config(**config)
        serve(BaseException)

    others = [threading.Thread(target=copy_context().run, args=(assist,)) for _ in range(threads - 1)]
    try:
        for thread in others:
            thread.start()
        copy_context().run(serve, Exception)
        for thread in others:
            thread.join()
    finally:
        last_wanted.append(-1)
        for thread in filter(threading.Thread.is_alive, others):
            thread.join()
    if errors:
        raise errors[min(errors)]
    return results


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The items, each made on another thread while the one before is in use."""
    remaining, context = iter(items), copy_context()
    # The first is made here, where Ctrl-C can end a wait for a pipe.
    waiting = list(islice(remaining, 1))
    with ThreadPoolExecutor(1) as pool:
        while waiting:
            coming = pool.submit(context.run, lambda: list(islice(remaining, 1)))
            yield waiting.pop()
            waiting = coming.result()


def batches(count: int, largest: int, n_jobs: int | None = None, smallest: int = 16) -> list[slice]:
    """Even slices of at most `largest` rows, with a few for each thread so that none is left waiting."""
    threads = thread_count(n_jobs)
    if count <= largest and count < 2 * smallest:
        return [slice(0, count)]
    pieces = max(-(-count // max(largest, 1)), min(2 * threads if threads > 1 else 1, count // smallest), 1)
    if pieces > 1:
        pieces = min(count, -(-pieces // threads) * threads)
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


_first_parser = functools.cache(os.getpid)


def refuse_after_fork() -> None:
    """Parsing text starts Polars' threads, which a forked child lacks and would wait for without end."""
    if _first_parser() != os.getpid():
        raise NearkinError(
            "a forked process cannot read files, or text as numbers or dates, once its parent has; "
            "read them in the parent, or use multiprocessing.get_context('spawn')"
        )
