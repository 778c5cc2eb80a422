"""Compile many loops at once. Numba holds one lock while it compiles, so only processes work side by side."""

import functools
import os
import queue
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from nearkin._runtime import cache
from nearkin._runtime.compiler import Loop
from nearkin._runtime.errors import NearkinError, NearkinWarning, worded
from nearkin._runtime.imports import import_module
from nearkin._runtime.progress import track
from nearkin._runtime.signatures import Signature

# Every learner reads a table.
_ALWAYS_NEEDED = "data"
_BYTES_PER_STEP = 500
_FEW_ROWS = 400


class Job(NamedTuple):
    loop: Loop
    signature: Signature

    @property
    def request(self) -> bytes:
        number = self.loop.declared.index(self.signature)
        return f"{self.loop.__module__} {self.loop.__name__} {number}\n".encode()

    @property
    def path(self) -> Path:
        return self.loop.cache_path(self.signature)

    @property
    def size(self) -> int:
        return _size(_with_callees(self.loop))


@functools.cache
def _with_callees(loop: Loop) -> frozenset[Loop]:
    named = (loop.py_func.__globals__.get(name) for name in loop.py_func.__code__.co_names)
    callees = (_with_callees(each) for each in named if isinstance(each, Loop) and each is not loop)
    return frozenset({loop}).union(*callees)


def _size(loops: Iterable[Loop]) -> int:
    """Compiling takes a time that is about proportional to the bytecode."""
    return sum(len(loop.py_func.__code__.co_code) for loop in loops)


@functools.cache
def entry_points(package: str) -> list[Loop]:
    paths = sorted((cache.PACKAGE / package).glob("*loops.py"))
    modules = [import_module(f"nearkin.{package}.{path.stem}") for path in paths]
    loops = [(each, module) for module in modules for each in vars(module).values() if isinstance(each, Loop)]
    return [loop for loop, module in loops if loop.is_entry and loop.__module__ == module.__name__]


def _everyday_jobs(packages: Iterable[str], is_large: bool) -> list[Job]:
    """The first signatures that a table needs of these packages, and of those whose loops they call."""
    jobs: list[Job] = []
    wanted = ("always", "on large tables") if is_large else ("always",)
    for package in dict.fromkeys(packages):
        jobs += [Job(loop, loop.declared[0]) for loop in entry_points(package) if loop.needed in wanted]
        jobs += _everyday_jobs(cache.packages_used(cache.PACKAGE / package) - {"_runtime"}, is_large)
    return jobs


class _Batch:
    """Starts workers on jobs that the cache lacks. Each has a thread here that hands it its jobs."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self.jobs = list(dict.fromkeys(jobs))
        self._waiting, self._lock = list(self.jobs), threading.Lock()
        # The functions that each worker has lowered, and need not lower again.
        self._lowered: dict[subprocess.Popen, set[Loop]] = {}
        # A job that is done, or None from a worker that takes no more.
        self._reports = queue.SimpleQueue[Job | None]()
        try:
            with suppress(OSError):
                for _ in range(self._worker_count()):
                    self._lowered[_start_worker()] = set()
            for worker in self._lowered:
                threading.Thread(target=self._serve, args=(worker,), daemon=True).start()
        except BaseException:
            self.stop()
            raise

    def extend(self, jobs: Iterable[Job]) -> None:
        """Take on more jobs, unless the workers have begun to leave."""
        with self._lock:
            added = [job for job in dict.fromkeys(jobs) if self._waiting and job not in self.jobs]
            self.jobs += added
            self._waiting += added

    def _worker_count(self) -> int:
        # The executable of a frozen program is that program, and not Python.
        if not self.jobs or not sys.executable or getattr(sys, "frozen", False):
            return 0
        sizes = [job.size for job in self.jobs]
        useful = min(import_module("joblib").cpu_count(), round(sum(sizes) / max(sizes) + 0.25))
        return useful if useful > 1 else 0

    def _next_job(self, worker: subprocess.Popen) -> Job | None:
        """The longest, except that a job is best left to the worker that has lowered what it calls."""
        with self._lock:
            elsewhere = set().union(*self._lowered.values()) - self._lowered[worker]
            if not self._waiting:
                return None
            job = max(
                self._waiting, key=lambda job: job.size - 2 * _size(_with_callees(job.loop) & elsewhere)
            )
            self._waiting.remove(job)
            self._lowered[worker] |= _with_callees(job.loop)
            return job

    def _serve(self, worker: subprocess.Popen) -> None:
        assert worker.stdin is not None
        assert worker.stdout is not None
        try:
            with suppress(OSError), worker:
                while job := self._next_job(worker):
                    worker.stdin.write(job.request)
                    if not worker.stdout.readline():
                        break
                    self._reports.put(job)
                worker.kill()  # closing its input would not do, if a forked child holds the pipe too
        finally:
            self._reports.put(None)

    def finish(self) -> None:
        """Wait for the workers, and compile here whatever they did not."""
        if not self.jobs:
            return
        checkpoint = import_module("nearkin._runtime.threads").checkpoint
        steps = {job: job.size // _BYTES_PER_STEP + 1 for job in self.jobs}
        with track("Compiling", sum(steps.values())) as advance:

            def count(job: Job) -> None:
                for _ in range(steps.pop(job, 0)):
                    advance()

            working = len(self._lowered)
            while working:
                checkpoint()
                with suppress(queue.Empty):
                    if job := self._reports.get(timeout=0.1):
                        count(job)
                    else:
                        working -= 1
            for job in self.jobs:
                checkpoint()
                job.loop.machine_code(job.signature)
                count(job)

    def stop(self) -> None:
        for worker in self._lowered:
            worker.kill()
            worker.wait()


def _start_worker() -> subprocess.Popen:
    """A worker's errors are not shown: its job is then compiled in place, where they are raised."""
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "nearkin._runtime.worker"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
    )


_one_batch = threading.RLock()
_started_ahead: list[_Batch] = []


def _forget_batches() -> None:
    """A forked child has neither the thread that held the lock nor the workers."""
    global _one_batch
    _one_batch = threading.RLock()
    _started_ahead.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_batches)


def _announce(job: Job) -> None:
    once = "once; later runs start faster"
    lasts = (
        once
        if cache.is_writable(job.path.parent)
        else "on every run; set NUMBA_CACHE_DIR to a writable folder"
    )
    if note := worded(command=f"compiling for this machine, {lasts}", python=""):
        warnings.warn(note, NearkinWarning, stacklevel=1)


def _finish(batch: _Batch) -> None:
    try:
        if batch.jobs:
            _announce(batch.jobs[0])
        batch.finish()
    finally:
        batch.stop()


def _worth_keeping(jobs: list[Job]) -> list[Job]:
    """Without a cache to keep it in, code is compiled only when it is called."""
    missing = [job for job in jobs if not job.loop.is_ready(job.signature)]
    writable = set(filter(cache.is_writable, {job.path.parent for job in missing}))
    return [job for job in missing if job.path.parent in writable]


def _compile(jobs: list[Job]) -> None:
    with _one_batch:
        while _started_ahead:
            _started_ahead[-1].extend(_worth_keeping(jobs))
            _finish(_started_ahead.pop())
        _finish(_Batch(_worth_keeping(jobs)))


def compile_packages(packages: Iterable[str], rows: int) -> None:
    """Compile what these packages of learners need for so many rows, unless the cache has it."""
    _compile(_everyday_jobs([*packages, _ALWAYS_NEEDED], rows > _FEW_ROWS))


@contextmanager
def compiling_ahead(packages: Iterable[str]) -> Iterator[None]:
    """Start `compile_packages` in the background. The block waits for it when it first needs any of it."""
    batch = _Batch(_worth_keeping(_everyday_jobs([*packages, _ALWAYS_NEEDED], is_large=False)))
    _started_ahead.append(batch)
    try:
        yield
    finally:
        _started_ahead.clear()
        batch.stop()


def compile_with_related(loop: Loop, signature: Signature) -> None:
    """For a call that finds its code missing. It is likely to be followed by calls to its neighbours."""
    jobs = [Job(loop, signature)] if signature in loop.declared else []
    if loop.needed == "rarely":
        same_file = (each for each in entry_points(loop.package) if each.file == loop.file)
        jobs += [Job(each, each.declared[0]) for each in same_file if each.needed == "rarely"]
    elif signature == loop.declared[0]:
        jobs += _everyday_jobs([loop.package, _ALWAYS_NEEDED], loop.needed == "on large tables")
    _compile(jobs)
    if not loop.is_ready(signature):
        _announce(Job(loop, signature))


def prepare() -> None:
    """Compile all of nearkin's code for this machine, on every core.

    Otherwise each part is compiled when it is first needed. Call this while you build a container image or
    set up a classroom, so that nobody waits later. The code is kept in the folder that the environment
    variable `NUMBA_CACHE_DIR` names, or else in your user cache folder, which may then be made read-only.

    Raises
    ------
    NearkinError
        If code is missing and the folder cannot be written.

    Examples
    --------
    >>> import nearkin as nk
    >>> nk.prepare()
    """
    packages = sorted({path.parent.name for path in cache.PACKAGE.glob("*/*loops.py")})
    jobs = [Job(loop, each) for name in packages for loop in entry_points(name) for each in loop.declared]
    _compile(jobs)
    for job in jobs:
        # This process may hold code that it read from another folder, or from a file that has gone.
        if cache.read(job.path) is None and job.loop.is_ready(job.signature):
            cache.write(job.path, job.loop.machine_code(job.signature))
        if cache.read(job.path) is None:
            raise NearkinError(
                f"compiled code cannot be written to {cache.cache_folder()}; "
                "set NUMBA_CACHE_DIR to a writable folder"
            )
