"""Declared signatures, the cache, and compiling in other processes."""

import itertools
import os
import select
import shutil
import signal
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin as nk
from nearkin._runtime import Floats, Floats3D, Ints2D, Reals, batch, cache, jit, reshaped, row_products
from nearkin._runtime.compiler import undeclared_calls
from nearkin._runtime.signatures import declared_signatures
from nearkin.rules._loops import cut_between
from nearkin.trees._walk_loops import add_upwards

# Only a hang takes so long.
PATIENCE = 300
PACKAGES = sorted({path.parent.name for path in cache.PACKAGE.glob("*/*loops.py")})

# It has no `if __name__ == "__main__"`. Its package is the quickest to compile.
PROGRAM = """
import sys
import numpy as np
from nearkin.concepts._loops import mark_occupied

occupied = np.zeros(2, bool)
mark_occupied(np.array([[[0.0], [1.0]], [[2.0], [3.0]]]), np.array([[2.5]]), occupied)
assert occupied.tolist() == [False, True]
print("compiled here" if "nearkin._runtime.pipeline" in sys.modules else "loaded")
"""
TWO_CORES = "import joblib; joblib.cpu_count = lambda: 2\n"


def start(code, folder, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", TWO_CORES + code],
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    with process:
        out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err) == (0, "")
    return out.strip()


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path


def unloaded(loop):
    """The function as a new process would find it."""
    return jit()(loop.py_func)


class Pair(NamedTuple):
    values: Reals
    spare: Floats | None


def test_annotations_declare_a_signature_for_each_choice():
    def function(pair: Pair, rest: tuple[Ints2D, bool], out: Reals) -> None: ...

    rest = numba.typeof((np.zeros((1, 1), np.int64), True))
    assert declared_signatures(function) == [
        (numba.typeof(Pair(np.zeros(1, real), spare)), rest, numba.typeof(np.zeros(1, real)))
        for real in (np.float32, np.float64)
        for spare in (None, np.zeros(1))
    ]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_entry_point_declares_its_signatures(package):
    assert all(loop.declared for loop in batch.entry_points(package))


def test_workers_import_no_library_that_the_learners_loops_do_not_need(tmp_path):
    code = """
import sys
from nearkin._runtime import batch
from nearkin.catalogue import packages_of
assert batch._everyday_jobs(packages_of(None), is_large=True)
print(*{"sklearn", "polars", "scipy.sparse"} & sys.modules.keys())
"""
    assert output_of(start(code, tmp_path)) == ""


def test_read_only_arrays_and_narrow_integers_take_the_declared_signature():
    values = np.array([0.0, 1.0, 2.0, 9.0])
    values.flags.writeable = False
    assert cut_between(values, np.int32(0), np.uint8(3)) == 3
    assert list(cut_between._loaded) == cut_between.declared


def test_an_undeclared_signature_gives_the_right_answer_and_is_reported(empty_cache):
    sums = np.ones(6)
    unloaded(add_upwards)(np.array([-1, 0, 1], np.int32), sums[::2])
    assert sums.tolist() == [3, 1, 2, 1, 1, 1]
    assert "add_upwards" in undeclared_calls.pop()


def test_python_cannot_call_an_inner_function():
    with pytest.raises(TypeError, match="only compiled code"):
        jit(inner=True)(cut_between.py_func)(np.zeros(2), 0, 1)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[: len(whole) // 2], lambda whole: whole[:999] + b"??" + whole[1001:]],
    ids=["empty", "cut", "altered"],
)
def test_a_damaged_file_is_compiled_again_and_mended(damage, empty_cache):
    [signature] = cut_between.declared
    unloaded(cut_between).machine_code(signature)
    [path] = files_in(empty_cache)
    path.write_bytes(damage(path.read_bytes()))
    loop = unloaded(cut_between)
    assert not loop.is_ready(signature)
    assert loop(np.array([0.0, 1.0, 8.0, 9.0]), 0, 3) == 2
    assert unloaded(cut_between).is_ready(signature)


def test_two_programs_compile_at_once_and_a_copy_of_their_cache_serves_a_copy_of_the_code(tmp_path):
    both = [start(PROGRAM, tmp_path / "cache") for _ in range(2)]
    assert [*map(output_of, both)] == ["loaded", "loaded"]  # their workers did the compiling
    names = sorted(path.name.split("-")[0] for path in files_in(tmp_path / "cache"))
    assert {"_loops.dense_statistics", "_loops.mark_enclosed", "_loops.mark_occupied"} <= {*names}
    assert len(names) == len({*names})

    copy = shutil.copytree(tmp_path / "cache", tmp_path / "copy", copy_function=shutil.copy)
    shutil.copytree(cache.PACKAGE, tmp_path / "source" / "nearkin", copy_function=shutil.copy)
    before = files_in(copy)
    # Root may write to any folder, so the refusal is made here.
    read_only = "from nearkin._runtime import cache; cache.is_writable = lambda _: False"
    assert output_of(start(read_only + PROGRAM, copy, PYTHONPATH=str(tmp_path / "source"))) == "loaded"
    assert files_in(copy) == before


@pytest.mark.parametrize("executable", ["no-such-python", "false"])
def test_code_is_compiled_in_place_if_workers_cannot_start_or_die(executable, empty_cache, monkeypatch):
    monkeypatch.setattr(sys, "executable", executable)
    monkeypatch.setattr(batch._Batch, "_worker_count", lambda _: 2)
    jobs = [batch.Job(unloaded(loop), loop.declared[0]) for loop in (cut_between, add_upwards)]
    batch._compile(jobs)
    assert len(files_in(empty_cache)) == 2


def test_without_a_writable_folder_calls_work_and_prepare_says_so(tmp_path, monkeypatch, nearkin):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert unloaded(cut_between)(np.array([0.0, 1.0, 8.0, 9.0]), 0, 3) == 2
    assert "set NUMBA_CACHE_DIR to a writable folder" in nearkin("prepare").error


def test_nothing_is_missing_after_prepare(nearkin):
    assert nearkin("prepare").status == 0
    before = files_in(cache.cache_folder())
    nk.prepare()
    loops = [loop for package in PACKAGES for loop in batch.entry_points(package)]
    assert all(loop.cache_path(signature) in before for loop in loops for signature in loop.declared)


def test_prepare_fills_a_new_folder_with_the_code_in_memory(tmp_path, monkeypatch):
    nk.prepare()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    nk.prepare()
    assert unloaded(cut_between).is_ready(cut_between.declared[0])


FORKED = f"""
import os, sys, threading
from nearkin._runtime import batch
next_job, started = batch._Batch._next_job, threading.Event()
batch._Batch._next_job = lambda *arguments: started.set() or next_job(*arguments)
compiling = threading.Thread(target=exec, args=({PROGRAM!r}, {{}}))
compiling.start()
started.wait()
reader, writer = os.pipe()
if not os.fork():
    os.close(writer)
    os.read(reader, 1)  # it outlasts the parent's compile
    batch.compile_packages([], 1)
    os._exit(0)
compiling.join()
os.close(writer)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_fork_during_a_compile_stops_neither_process(tmp_path):
    assert output_of(start(FORKED, tmp_path, PYTHONWARNINGS="ignore::DeprecationWarning")) == "loaded"


# Workers inherit the writing end of a pipe, so that its reader can tell when the last of them has gone.
WATCHED = """
import functools, signal, subprocess, sys
from nearkin._runtime import batch
signal.signal(signal.SIGINT, signal.default_int_handler)
subprocess.Popen = functools.partial(subprocess.Popen, pass_fds=[int(sys.argv[1])])
next_job = batch._Batch._next_job

def announced(*arguments):
    print(end=".", flush=True)
    return next_job(*arguments)

batch._Batch._next_job = announced
"""
COMMAND = "from nearkin.cli import main; sys.argv[1:] = ['compare', 'sample:wine']; sys.exit(main())"
LIBRARY = "try: batch.prepare()\nexcept KeyboardInterrupt: sys.exit(sys.stdin.read() or 7)"


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
@pytest.mark.parametrize(
    ("code", "sent", "status"),
    [(COMMAND, "SIGINT", 130), (COMMAND, "SIGTERM", 143), (COMMAND, "SIGKILL", -9), (LIBRARY, "SIGINT", 7)],
    ids=["ctrl-c", "terminated", "killed", "ctrl-c in python"],
)
def test_no_worker_outlives_an_interrupted_compile(code, sent, status, tmp_path):
    reader, writer = os.pipe()
    command = [sys.executable, "-c", TWO_CORES + WATCHED + code, str(writer)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, pass_fds=[writer], text=True, **pipes) as process:
        try:
            os.close(writer)
            assert process.stdout.read(2) == ".."
            process.send_signal(getattr(signal, sent))
            _, err = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert process.returncode == status
    assert "Traceback" not in err
    assert select.select([reader], [], [], PATIENCE)[0]
    os.close(reader)
    # The longest jobs come first, and a worker that went on would have finished one.
    assert not files_in(tmp_path)


def test_bounds_are_checked_on_request(tmp_path):
    code = """
import numpy as np
from nearkin.trees._walk_loops import add_upwards
try:
    add_upwards(np.array([-1, 5], np.int32), np.ones(2))
except IndexError as error:
    print(error)
"""
    assert output_of(start(code, tmp_path, NUMBA_BOUNDSCHECK="1")) == "index is out of bounds"


@numba.njit
def compiled_products(first, second, room):
    row_products(first, second, room[: len(first) * len(second)])
    return reshaped(room, (len(first), len(second)))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 9))
def test_the_compiled_product_and_view_do_what_their_python_says(rows, columns, width):
    random = np.random.default_rng(0)
    first, second = (random.integers(-9, 9, (count, width)).astype(np.float32) for count in (rows, columns))
    plain, compiled = (
        function(first, second, np.full(99, np.nan, np.float32))
        for function in (compiled_products.py_func, compiled_products)
    )
    assert compiled.tolist() == plain.tolist() == (first @ second.T).tolist()


def indexing(cube: Floats3D, first: int, start: int, stop: int, step: int, out: Floats) -> int:
    done = 0
    for part in (cube[first], cube[first, start:stop], cube[first][start:], cube[first, :stop]):
        for row in range(len(part)):
            for value in part[row]:
                out[done], done = value, done + 1
            for value in part[row, start:stop]:
                out[done], done = value, done + 1
    for plane in cube[start:stop]:
        out[done], done = plane[-1, first], done + 1
    for index in range(start, stop):
        out[done], done = index, done + 1
    for index in range(start, stop, step):
        out[done], done = index, done + 1
    return done


def test_views_and_ranges_are_lowered_to_what_python_does(empty_cache):
    indexing.__module__, cube = cut_between.__module__, np.arange(60.0).reshape(3, 4, 5)
    compiled = jit()(indexing)
    compiled.machine_code(compiled.declared[0])
    for numbers in itertools.product([-3, 0, 2], range(-7, 8), range(-7, 8), [-2, 1, 3]):
        ours, plain = np.zeros((2, 300))
        assert compiled(cube, *numbers, ours) == indexing(cube, *numbers, plain)
        assert ours.tolist() == plain.tolist()
