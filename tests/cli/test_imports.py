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
    *("sqlglot", "onnx", "duckdb"),
    *("matplotlib", "jinja2", "distributed", "rich.console", "scipy.io", "scipy.optimize"),
    *("sklearn.datasets", "sklearn.metrics", "sklearn.model_selection", "sklearn.pipeline"),
    *("nearkin.workflow._lab", "nearkin.workflow._compare", "nearkin.selection._search", "nearkin.cli.lab"),
}
ALWAYS = {"_runtime", "catalogue", "cli", "data", "report", "symbolic"}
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
    code = "import atexit, nearkin.cli as c; s = c.run_as_program(); atexit.register(print, 'bye'); exit(s)"
    ran = subprocess.run([sys.executable, "-c", code, command], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.split()[-1]) == (status, "bye")


def test_a_script_that_calls_main_keeps_its_own_ending(tmp_path):
    code = "from nearkin.cli import main; log = open('log', 'w'); log.write('kept'); main(); exit(7)"
    ran = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, cwd=tmp_path)
    assert (ran.returncode, (tmp_path / "log").read_text()) == (7, "kept")


def test_a_package_lists_the_names_that_it_has_not_loaded_yet():
    code = "import nearkin.concepts as c; assert {'Hypothesis', 'VersionSpace'} <= set(dir(c))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_help_loads_no_numerical_library():
    code = "import sys; from nearkin.cli import main; main(['--help']); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
