"""Timing, data and printing for all benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

import nearkin as nk

DATA = Path(os.environ.get("NEARKIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
THREADS = 2
# The commit that the targets for start-up and small tables are measured against.
BASELINE = "8614d48"
ONE_THREAD = "nearkin on one thread"
SPLITS = {
    "letter": ("letter", 16_000),
    "shuttle": ("Class", 43_500),
    "adult": ("income", 32_561),
    "spambase": ("type", None),
}

failures = []


class MissingData(Exception):
    pass


def data_file(name):
    if not (DATA / name).exists():
        raise MissingData(f"{name} is not in {DATA}; set NEARKIN_DATA")
    return DATA / name


def table(name):
    """(X, y, X_test, y_test) as arrays: z-scored on the training rows, categories one-hot, USPS as it is."""
    if name == "usps":
        parts = [nk.read(data_file(f"tables/usps-{part}.csv.gz"), "digit") for part in ("train", "test")]
        return [
            array for X, y in parts for array in (X.cast(pl.Float64).to_numpy(order="c", writable=True), y)
        ]
    target, split = SPLITS[name]
    frame, labels = nk.read(data_file(f"tables/{name}.csv.gz"), target)
    numbers = frame.select(pl.selectors.numeric()).cast(pl.Float64).to_numpy(order="c")
    X = (numbers - numbers[:split].mean(axis=0)) / numbers[:split].std(axis=0)
    if numbers.shape[1] < frame.width:
        X = np.hstack([X, frame.select(~pl.selectors.numeric()).cast(pl.String).to_dummies().to_numpy()])
    X, y = np.ascontiguousarray(X), np.unique(labels, return_inverse=True)[1]
    return X[:split], y[:split], X[split:], y[split:]


def race(runs, repeats=7, patience=12.0):
    """Each run's best time and its answer. Runs take turns, after one untimed call to warm up."""
    best, spent, answers = dict.fromkeys(runs, np.inf), dict.fromkeys(runs, 0.0), {}
    for turn in range(repeats + 1):
        for name, run in runs.items():
            if spent[name] > patience:
                continue
            time.sleep(0.15)  # the previous library's threads spin for a moment after their work
            start = time.perf_counter()
            answers[name] = run()
            seconds = time.perf_counter() - start
            spent[name] += seconds if turn else 0
            if turn:
                best[name] = min(best[name], seconds)
    return best, answers


def show(work, times, note=""):
    """The entry ONE_THREAD is nearkin again, for a peer that cannot use a second thread."""
    ours, alone = times["nearkin"], times.get(ONE_THREAD)
    peers = [
        f"{name} {seconds:.3f} s ({seconds / ours:.2f}x"
        + (f"; {seconds / alone:.2f}x on one thread)" if alone and name == "scikit-learn" else ")")
        for name, seconds in times.items()
        if name not in ("nearkin", ONE_THREAD)
    ]
    print(
        f"  {work:<22} nearkin {ours:.3f} s | {' | '.join(peers)}{f'  [{note}]' if note else ''}", flush=True
    )


def on_one_thread(run):
    libraries = ThreadpoolController()  # finding them takes milliseconds, so it is not timed

    def limited():
        with libraries.limit(limits=1):
            return run()

    return limited


def agree(what, holds):
    """A wrong answer fails the whole run."""
    if not holds:
        failures.append(what)
        print(f"  WRONG: {what}")


def target(what, value, least=None, most=None):
    met = value >= least if most is None else value <= most
    goal = f"at least {least}" if most is None else f"at most {most}"
    print(f"  {'met ' if met else 'MISS'} {what}: {value:.4g} ({goal})", flush=True)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def megabytes(field):
    """VmRSS (now) or VmHWM (the peak) of this process. Linux only."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def in_new_process(function, *arguments):
    """What a function prints, split into numbers, when run alone so that its peak memory is its own."""
    call = f"from {function.__module__} import *; {function.__name__}(*{arguments!r})"
    output = subprocess.run(
        [sys.executable, "-c", call], check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    return [float(word) for word in output.split()]


@contextmanager
def baseline_environment():
    """Environment variables under which Python imports nearkin as it was at BASELINE, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "source.tar")
        command = ["git", "archive", "--output", archive, BASELINE, "src"]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
        yield {"PYTHONPATH": str(Path(folder, "src")), "NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
