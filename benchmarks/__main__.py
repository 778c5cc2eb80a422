"""python -m benchmarks [NAME]..."""

import pkgutil
import sys
import warnings
from importlib import import_module
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks import harness

MODULES = [
    module.name for module in pkgutil.iter_modules([Path(__file__).parent]) if module.name != "__main__"
]
BENCHMARKS = {
    name: run
    for module in MODULES
    for name, run in getattr(import_module(f"benchmarks.{module}"), "BENCHMARKS", {}).items()
}


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        return f"unknown benchmark {', '.join(sorted(unknown))}; choose from {', '.join(BENCHMARKS)}"
    for category in (nk.NearkinWarning, ConvergenceWarning):
        warnings.simplefilter("ignore", category)
    for name in names or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
        try:
            with threadpool_limits(harness.THREADS):
                BENCHMARKS[name]()
        except (harness.MissingData, ModuleNotFoundError) as reason:
            print(f"  skipped: {reason}")
    return f"answers disagree: {'; '.join(harness.failures)}" if harness.failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
