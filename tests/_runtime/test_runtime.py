import ast
import os
import re
import shutil
import threading
from importlib import import_module

import pytest

from nearkin._runtime.cache import PACKAGE, fingerprint
from nearkin._runtime.compiler import Loop
from nearkin._runtime.errors import NearkinError
from nearkin._runtime.files import atomic_write
from nearkin._runtime.terminal import harmless, one_line
from nearkin._runtime.threads import batches, checkpoint, map_folds, parallel_map, thread_count


def imports_of(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    return [
        (node.module, alias.name)
        for node in nodes
        for alias in node.names
        if node.module.startswith("nearkin")
    ]


def home_of(module, name):
    """The module that defines what `module` exports as `name`."""
    while len(module.split(".")) == 2 and (PACKAGE / module.split(".")[1]).is_dir():
        exported = {n: m for m, n in imports_of(PACKAGE / module.split(".")[1] / "__init__.py")}
        if name not in exported:
            return f"{module}.{name}"
        module = exported[name]
    return module


def test_compiled_code_lives_only_where_the_cache_key_sees_it():
    for path in PACKAGE.glob("[a-z]*/*.py"):
        found = imports_of(path)
        if not path.name.endswith("loops.py"):
            assert "jit" not in [name for _, name in found], path
        else:
            homes = [home_of(*each) for each in found]
            assert all(
                home.endswith(("loops", ".arrays", ".blas", ".compiler", ".lanes", ".memory", ".words"))
                for home in homes
            ), path


def test_python_names_no_function_that_has_no_entry_from_python():
    checked = 0
    for path in PACKAGE.rglob("*.py"):
        for module, name in [] if path.name.endswith("loops.py") else imports_of(path):
            used = []
            if path.name == "__init__.py":
                continue
            if home_of(module, name).endswith("loops") and not name.endswith("loops"):
                used = [getattr(import_module(module), name)]
            elif name.endswith("loops"):
                names = re.findall(rf"\b{name}\.(\w+)", path.read_text())
                used = [getattr(import_module(f"{module}.{name}"), each, None) for each in names]
            for function in (each for each in used if isinstance(each, Loop)):
                assert function.is_entry, (path, function)
                checked += 1
    assert checked > 50


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("neighbors/_kd_loops.py", {"neighbors"}),
        ("measures/_loops.py", {"neighbors", "measures"}),
        ("_runtime/lanes.py", {"neighbors", "measures", "trees"}),
    ],
)
def test_editing_a_compiled_file_changes_the_cache_key_of_what_may_call_it(tmp_path, edited, stale):
    copy = shutil.copytree(PACKAGE, tmp_path / "nearkin", ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / edited).open("a") as source:
        source.write("# edited\n")
    packages = ["neighbors", "measures", "trees"]
    assert {name for name in packages if fingerprint(copy / name) != fingerprint(PACKAGE / name)} == stale


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "out.csv"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="out.csv"), atomic_write(path) as stream:
        stream.write(b"later")
    assert path.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["out.csv"]


def test_parallel_work_keeps_its_order_and_does_not_nest():
    assert parallel_map(lambda n: (n * n, thread_count()), range(5), 2) == [(n * n, 1) for n in range(5)]
    with pytest.raises(NearkinError, match="n_jobs"):
        thread_count(0)


def test_a_fault_stops_the_other_workers():
    started = threading.Event()

    def work(item):
        if item == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        while True:
            checkpoint()

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, [0, 1], 2)


@pytest.mark.parametrize("count", [1, 17, 1000])
def test_batches_cover_every_row_once(count):
    pieces = batches(count, 64, 2)
    assert [row for piece in pieces for row in range(count)[piece]] == list(range(count))
    assert max(piece.stop - piece.start for piece in pieces) <= 64


def test_control_characters_are_shown_not_sent():
    assert one_line("a\x1b[31m\nb\u202e é") == r"a\x1b[31m\nb\u202e é"
    assert harmless("a\r\nb") == "a\\r\nb"


def test_the_first_item_that_fails_gives_the_error():
    later_failed = threading.Event()

    def work(item):
        if item == 0:
            later_failed.wait()
            checkpoint()
        later_failed.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        parallel_map(work, [0, 1, 2], 2)


def test_a_fold_that_would_run_alone_gets_the_threads_of_the_others():
    assert map_folds(lambda _: thread_count(8), range(5), 2) == [1, 1, 1, 1, 2]
    assert thread_count(8) == 8
