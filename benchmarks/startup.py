"""The wait before a first answer."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import race, show, target

NEARKIN = Path(sys.executable).with_name("nearkin")
FIRST = ["evaluate", "sample:iris", "--learner", "knn"]
IMPORTS = "import numba, polars, typer, sklearn.datasets, sklearn.model_selection"


def seconds(*command, **environment):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def startup():
    """whole commands, with an empty compile cache and then a warm one"""
    for arguments, most in ((FIRST, 20), (["compare", "sample:wine"], 45)):
        with tempfile.TemporaryDirectory() as empty:
            target(
                f"seconds for a first {arguments[0]}",
                seconds(NEARKIN, *arguments, NUMBA_CACHE_DIR=empty),
                most=most,
            )
    times, _ = race(
        {
            "nearkin": lambda: seconds(NEARKIN, *FIRST),
            "imports alone": lambda: seconds(sys.executable, "-c", IMPORTS),
        }
    )
    show("evaluate, warm", times)
    target("times the imports", times["nearkin"] / times["imports alone"], most=1.5)
    target("seconds for --help", min(seconds(NEARKIN, "--help") for _ in range(5)), most=0.5)


BENCHMARKS = {"startup": startup}
