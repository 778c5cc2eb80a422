"""The wait before a first answer."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import BASELINE, baseline_environment, race, show, target

NEARKIN = (sys.executable, "-m", "nearkin")
EVALUATE = ("evaluate", "sample:iris", "--learner", "knn")
COMPARE = ("compare", "sample:wine")
# What that evaluation cannot do without: the compiler, the table, the command line, and the base classes.
IMPORTS = "import numba, polars, typer, sklearn.base"


def seconds(*command, **environment):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def cold_seconds(*arguments, **environment):
    """With an empty compile cache. A first run that is not timed leaves Python's own bytecode on disk."""
    seconds(*NEARKIN, "describe", "sample:wine", **environment)
    with tempfile.TemporaryDirectory() as empty:
        return seconds(*NEARKIN, *arguments, **environment | {"NUMBA_CACHE_DIR": empty})


def startup():
    """whole commands, with an empty compile cache and then a warm one"""
    with baseline_environment() as earlier:
        for arguments in (EVALUATE, COMPARE):
            turns = [(cold_seconds(*arguments), cold_seconds(*arguments, **earlier)) for _ in range(2)]
            times = dict(zip(("nearkin", BASELINE), map(min, zip(*turns))))
            show(f"{arguments[0]}, cold", times)
    target(f"a cold compare, as a share of {BASELINE}", times["nearkin"] / times[BASELINE], most=0.6)
    print(f"  prepare, cold          nearkin {cold_seconds('prepare'):.3f} s", flush=True)
    times, _ = race(
        {
            "nearkin": lambda: seconds(*NEARKIN, *EVALUATE),
            "imports alone": lambda: seconds(sys.executable, "-c", IMPORTS),
        },
        patience=30,
    )
    show("evaluate, warm", times)
    target("times the imports", times["nearkin"] / times["imports alone"], most=1.15)
    target("seconds for --help", min(seconds(*NEARKIN, "--help") for _ in range(5)), most=0.5)


BENCHMARKS = {"startup": startup}
