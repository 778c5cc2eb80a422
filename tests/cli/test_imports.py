"""A command loads only what it uses."""

import json
import subprocess
import sys

import pytest

import nearkin as nk

RUN = """
import json, sys
import sklearn.base
given = set(sys.modules)
from nearkin.cli import main
assert main(sys.argv[1:]) == 0
print(json.dumps([*sys.modules.keys() - given]))
"""
NEVER = {
    *("matplotlib", "jinja2", "distributed", "rich.console", "scipy.io", "scipy.optimize"),
    *("sklearn.datasets", "sklearn.metrics", "sklearn.model_selection", "sklearn.pipeline"),
    *("nearkin.workflow._lab", "nearkin.workflow._compare", "nearkin.selection._search", "nearkin.cli.lab"),
}
ALWAYS = {"_runtime", "catalogue", "cli", "data", "report"}
KNN = {"distances", "measures", "neighbors"}


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("describe sample:iris", {"readers", "workflow", "distances", "measures", "selection"}),
        ("evaluate sample:iris --learner knn", {"readers", "workflow", "selection", *KNN}),
        ("train sample:iris --learner knn -o new.nk", {"readers", "workflow", "selection", "storage", *KNN}),
        ("predict iris.nk sample:iris", {"readers", "workflow", "selection", "storage", *KNN}),
        ("show iris.nk", {"storage", "workflow", *KNN}),
    ],
)
def test_a_command_loads_only_its_own_packages(command, packages, tmp_path):
    nk.save(nk.train("knn", *nk.read("sample:iris")), tmp_path / "iris.nk")
    arguments = [sys.executable, "-c", RUN, *command.split()]
    out = subprocess.run(arguments, capture_output=True, text=True, check=True, cwd=tmp_path).stdout
    loaded = set(json.loads(out.splitlines()[-1]))
    assert not loaded & NEVER
    assert {name.split(".")[1] for name in loaded if name.startswith("nearkin.")} <= ALWAYS | packages


@pytest.mark.parametrize(("command", "status"), [("--version", 0), ("evalute", 2)])
def test_a_command_flushes_its_output_and_runs_exit_handlers(command, status):
    code = "import atexit, nearkin.cli as c; status = c.main(); atexit.register(print, 'bye'); exit(status)"
    ran = subprocess.run([sys.executable, "-c", code, command], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.split()[-1]) == (status, "bye")
