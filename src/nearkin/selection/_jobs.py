"""Run independent jobs on threads, or on a Dask cluster."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from sklearn import config_context, get_config

from nearkin._runtime import (
    NearkinError,
    map_folds,
    notify,
    option,
    quietly,
    quoted,
    single_threaded,
    single_threaded_blas,
    thread_count,
    track,
)
from nearkin.data import Learner, Params
from nearkin.measures import Measure, traits_of
from nearkin.selection._protocols import Cluster, Estimator

if TYPE_CHECKING:
    from distributed import Client

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
# Only on loopback, and on free ports: even without a dashboard the scheduler would take port 8787.
LOCAL_SETTINGS: Params = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}

# Set only inside a job.
_reports: ContextVar[list[str] | None] = ContextVar("reports", default=None)


def report(message: str) -> None:
    """A notice that is never held back. From inside jobs it reaches the user once, when they are done."""
    reports = _reports.get()
    if reports is None:
        Context().run(notify, message)
    else:
        reports.append(message)


def in_job() -> bool:
    return _reports.get() is not None


@contextmanager
def _collecting_reports() -> Iterator[list[str]]:
    token = _reports.set(reports := list[str]())
    try:
        with quietly():
            yield reports
    finally:
        _reports.reset(token)


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    n_jobs: int | None,
    cluster: Cluster = None,
    label: str = "",
) -> list[Result]:
    """`work` of each job, in order, without notices. `work` holds the data, and travels to a cluster once."""
    if cluster is None:
        with _collecting_reports() as reports:
            results = map_folds(work, jobs, n_jobs, label)
    else:
        done = _on_cluster(work, jobs, n_jobs, cluster, label)
        results, reports = [result for result, _ in done], [each for _, own in done for each in own]
    for message in dict.fromkeys(reports):
        report(message)
    return results


def _on_cluster(
    work: Callable[[Job], Result], jobs: Sequence[Job], n_jobs: int | None, cluster: Cluster, label: str
) -> list[tuple[Result, list[str]]]:
    with cluster_client(cluster, n_jobs) as client, track(label, len(jobs)) as advance:
        import cloudpickle
        from distributed import as_completed

        # As a task and not by scatter: the scheduler can then restore it when a worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = client.submit(partial(pickle.loads, cloudpickle.dumps(work)), pure=False)
        futures = [client.submit(_on_worker, held, _Opaque(job), pure=False) for job in jobs]
        try:
            results = {}
            for future, result in as_completed(futures, client.loop, with_results=True):
                results[future.key] = result
                advance()
            return [results[future.key] for future in futures]
        finally:
            client.cancel([held, *futures])


class _Opaque(Generic[Job]):
    """A job and scikit-learn's configuration, in a form that Dask does not read as a task graph."""

    def __init__(self, job: Job) -> None:
        self.job, self.config = job, get_config()


def _on_worker(work: Callable[[Job], Result], wrapped: _Opaque[Job]) -> tuple[Result, list[str]]:
    with (
        _collecting_reports() as reports,
        config_context(**wrapped.config),
        single_threaded(),
        single_threaded_blas(),
    ):
        return work(wrapped.job), reports


@contextmanager
def cluster_client(cluster: Cluster, n_jobs: int | None) -> Iterator["Client"]:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise NearkinError("a cluster needs Dask; install nearkin with its extra [cluster]") from None
    with ExitStack() as stack:
        if isinstance(cluster, Client):
            yield cluster
            return
        if cluster == "local":
            cluster = stack.enter_context(LocalCluster(n_workers=thread_count(n_jobs), **LOCAL_SETTINGS))
        try:
            client = Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError):
            raise NearkinError(
                f"no Dask scheduler answers at {quoted(cluster, 80)}; check its address and port, "
                f"or give {option('cluster', 'local')}"
            ) from None
        yield stack.enter_context(client)


def safe_jobs(estimators: Sequence[Estimator], n_jobs: int | None) -> int | None:
    """One thread if a learner calls a user's function, which need not be safe on several."""
    values = [
        value
        for each in estimators
        if isinstance(each, Learner) and not each.is_plain
        for value in each.get_params().values()
    ]
    calls = (
        traits_of(value).calls_python if isinstance(value, Measure) else callable(value) for value in values
    )
    return 1 if any(calls) else n_jobs
