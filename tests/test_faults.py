"""Signals, a full disk, threads and forks."""

import multiprocessing
import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_model import CASES, LABELS, NUMBERS, PAIRS, TABLE, VALUES, Case, fitted

import nearkin as nk
from nearkin._runtime import threads

resource = pytest.importorskip("resource", reason="these faults are made by POSIX means")
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

# Only a hang takes so long.
PATIENCE = 300

# A command that is half-way through a file, and in a call that lasts an hour and cannot be interrupted.
STUCK = """
import hashlib, sys
from nearkin._runtime.files import atomic_write
from nearkin.cli import describe, main

def stuck(path: str):
    with atomic_write(path) as stream:
        stream.write(b"later")
        stream.flush()
        print("writing", flush=True)
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 1024)

describe.describe = stuck
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_a_signal_ends_any_command_quietly_and_leaves_the_earlier_file(sent, status, tmp_path):
    path = tmp_path / "out"
    path.write_text("earlier")
    # A shell's background job would inherit a deaf ear for Ctrl-C.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + STUCK
    command = [sys.executable, "-c", code, "describe", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "writing\n"
            process.send_signal(sent)
            assert process.communicate(timeout=PATIENCE) == ("", "")
        finally:
            process.kill()
    assert process.returncode == status
    assert path.read_text() == "earlier"
    assert sent == signal.SIGKILL or os.listdir(tmp_path) == ["out"]


class Pulse:
    """Stands in for a pool's stop signal: counts the chances to stop, and presses Ctrl-C at one of them."""

    def __init__(self, fatal=None):
        self.chances, self.fatal = 0, fatal

    def is_stopped(self):
        self.chances += 1
        if self.chances == self.fatal:
            signal.raise_signal(signal.SIGINT)
        return False

    def during(self, work):
        token = threads._is_stopped.set(self.is_stopped)
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            work()
        finally:
            threads._is_stopped.reset(token)
            signal.signal(signal.SIGINT, handler)
        return self.chances


LONG_JOBS = [
    *("knn", "knn-kd-tree", "svc", "svr", "tree", "rules", "lasso", "logistic", "recommender", "search"),
    *("dtw", "levenshtein", "tree-edit", "graph-edit", "weisfeiler-lehman", "shortest-path", "selector"),
]


@pytest.mark.parametrize("name", LONG_JOBS)
def test_in_python_ctrl_c_ends_a_job_at_its_next_step(name):
    case = CASES[name]
    chances = Pulse().during(lambda: refit(case))
    assert chances > 0
    for fatal in (1, (chances + 1) // 2, chances):
        pulse = Pulse(fatal)
        with pytest.raises(KeyboardInterrupt):
            pulse.during(lambda: refit(case))
        assert pulse.chances == fatal
    assert_same(refit(case), case.answers(fitted(name)))


def test_python_m_nearkin_gives_the_exit_status():
    assert subprocess.run([sys.executable, "-m", "nearkin", "nonsense"], capture_output=True).returncode == 2


@pytest.mark.parametrize("command", [["train", "sample:iris"], ["predict", "model.nk", "sample:iris"]])
def test_a_full_disk_is_one_line_and_leaves_the_earlier_file(nearkin, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nearkin("train", "sample:iris", "-o", "model.nk")
    assert nearkin(*command, "-o", "out").status == 0
    earlier, limits = (tmp_path / "out").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limits[1]))
    try:
        ran = nearkin(*command, "-o", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ran.error == "error: out: File too large"
    assert (tmp_path / "out").read_bytes() == earlier
    assert sorted(os.listdir(tmp_path)) == ["model.nk", "out"]


def assert_same(answers, expected):
    assert answers.keys() == expected.keys()
    for name, values in expected.items():
        assert answers[name].tolist() == (
            pytest.approx(values, abs=1e-9) if values.dtype.kind == "f" else values.tolist()
        )


def refit(case):
    return case.answers(case.fit())


def test_fits_and_predictions_from_several_threads():
    names = [name for name in CASES for _ in range(2)]
    with warnings.catch_warnings(), ThreadPoolExecutor(4) as pool:
        refits = list(pool.map(refit, map(CASES.get, names)))
        shared = {name: fitted(name) for name in CASES}
        answers = list(pool.map(lambda name: CASES[name].answers(shared[name]), names))
    for name, refitted, answered in zip(names, refits, answers):
        assert_same(refitted, CASES[name].answers(shared[name]))
        assert_same(answered, refitted)


FIRST_USE = """
import sys
from concurrent.futures import ThreadPoolExecutor
import nearkin as nk
sys.setswitchinterval(1e-5)
names = ["SVC", "distances", "KNeighborsClassifier", "kernels", "Lasso", "RuleClassifier", "load"]
list(ThreadPoolExecutor(len(names)).map(lambda name: getattr(nk, name), names))
import numba
assert "nearkin-" not in numba.config.CACHE_DIR
"""


def test_threads_may_be_the_first_to_use_a_learner():
    subprocess.run([sys.executable, "-c", FIRST_USE], check=True, timeout=PATIENCE)


FRAME = pd.DataFrame(
    {
        "id": np.arange(len(LABELS)),
        "colour": pd.Categorical(TABLE["colour"].to_list()),
        "when": pd.to_datetime(NUMBERS[:, 0], unit="D", utc=True),
        "wait": pd.to_timedelta(NUMBERS[:, 1], unit="s"),
        "zip": np.arange(len(LABELS)) % 4,
    }
)
PARSED = CASES["two-digit-years"]
FORKED = [
    *(case for case in CASES.values() if case is not PARSED),
    Case(nk.DecisionTreeClassifier(kinds={"zip": "category"}), FRAME),
    Case(nk.NeighborRecommender(), pl.DataFrame(PAIRS, ["user", "item"], orient="row"), VALUES),
    Case(nk.GridSearchCV(nk.SVC(n_jobs=2), {"C": [1, 2]}, cv=2, n_jobs=2), TABLE),
]


def refit_all():
    return [refit(case) for case in FORKED]


def after_fork(work):
    context = multiprocessing.get_context("fork")
    answers = context.Queue()

    def report():
        try:
            answers.put(work())
        except Exception as error:
            answers.put(error)

    child = context.Process(target=report)
    child.start()
    try:
        answer = answers.get(timeout=PATIENCE)
    finally:
        child.kill()
        child.join()
    if isinstance(answer, Exception):
        raise answer
    return answer


def test_fits_after_a_fork():
    expected = refit_all()
    TABLE.sort("size").select(pl.col("colour").str.contains("e"))  # starts Polars' threads
    for forked, own in zip(after_fork(refit_all), expected, strict=True):
        assert_same(forked, own)


@pytest.mark.parametrize("read", [nk.read, nk.read_ratings])
def test_reading_after_a_fork_is_refused_and_does_not_hang(read, tmp_path):
    (tmp_path / "data.csv").write_text("user,item,rating\na,b,1\nc,d,2\n")
    read(tmp_path / "data.csv")
    with pytest.raises(nk.NearkinError, match="forked process.*spawn"):
        after_fork(lambda: read(tmp_path / "data.csv"))


def test_parsing_dates_after_a_fork_is_refused_and_does_not_hang():
    PARSED.fit()
    with pytest.raises(nk.NearkinError, match="forked process.*spawn"):
        after_fork(PARSED.fit)


BROKEN = "caf\udce9"


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([BROKEN, "tea"], [0, 1]),
        ([[BROKEN, 1], ["tea", 2]], [0, 1]),
        (pd.DataFrame([[1], [2]], columns=pd.Index([BROKEN], dtype=object)), [0, 1]),
        ([[1], [2]], [BROKEN, "tea"]),
        ([[1], [2]], np.array([BROKEN, "tea"], dtype=object)),
    ],
    ids=["string", "cell", "column name", "class", "class as an object"],
)
def test_a_lone_surrogate_is_named(X, y):
    with pytest.raises(nk.NearkinError, match=r"'caf\\udce9' is not valid Unicode"):
        nk.KNeighborsClassifier(1).fit(X, y)
