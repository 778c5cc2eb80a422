"""The options of compare, and what it prints when it is interrupted."""

import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

# The SVM never ends, and says when it has begun.
STUCK = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
from nearkin import SVC
from nearkin.cli import main

def stuck(*_):
    print("begun", flush=True)
    time.sleep(600)

SVC.default_grid = stuck
sys.exit(main())
"""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="it needs a terminal")
def test_ctrl_c_on_a_terminal_prints_the_ranking_so_far(tmp_path):
    screen, terminal = os.openpty()
    command = [
        sys.executable,
        "-c",
        STUCK,
        "compare",
        "sample:iris",
        "-l",
        "svm,bayes",
        "-o",
        tmp_path / "m.nk",
    ]
    with (
        subprocess.Popen(command, stdout=terminal, stderr=subprocess.DEVNULL) as process,
        open(screen) as lines,
    ):
        os.close(terminal)
        try:
            assert lines.readline() == "begun\n"
            process.send_signal(signal.SIGINT)
            shown = [lines.readline() for _ in range(5)]
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert shown[0].startswith("Interrupted, and nothing was saved.")
    assert [line.split()[0] for line in shown[2:]] == ["learner", "bayes", "baseline"]
    assert not os.listdir(tmp_path)


def test_budget_and_nested_reach_the_library(nearkin, tmp_path):
    result = nearkin(
        "compare", "sample:iris", "-l", "bayes", "-x", 3, "--nested", "--budget", 500, "--json"
    ).json
    assert (result["nested"], result["picks"]) == (True, {"bayes": 3})
    assert "budget must be" in nearkin("compare", "sample:iris", "--budget", 0).error
    assert "budget must be" in nearkin("train", "sample:iris", "--budget", -1, "-o", tmp_path / "m.nk").error


def test_a_model_of_text_and_dates_reads_a_new_file_in_another_order(nearkin, tmp_path):
    random = np.random.default_rng(0)
    days, is_urgent = random.integers(200, size=300), random.random(300) < 0.5
    frame = pl.DataFrame(
        {
            "sent": (np.datetime64("2024-01-01") + days).astype(str),
            "subject": [
                f"{'Urgent' if each else 'About'} the order of {random.integers(999)} bolts"
                for each in is_urgent
            ],
            "hours": np.exp(2 * (days % 7 > 4) - 2 * is_urgent + 0.1 * random.normal(size=300)),
        }
    )
    old, new, model = tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "m.nk"
    frame[:250].write_csv(old)
    frame[250:].select("subject", "sent").write_csv(new, separator=";")
    assert nearkin("compare", old, "-l", "ridge", "-o", model, "--json").json["ranking"][0]["target_params"][
        "log_target"
    ]
    predicted = np.array(nearkin("predict", model, new).out.split()[1:], float)
    assert predicted == pytest.approx(frame["hours"][250:].to_numpy(), rel=0.4)
    assert "sent (weekday) = Sat" in nearkin("show", model).out
    assert nearkin("show", model, "--json").json["learner"] == "Ridge"
    assert f"'{frame['subject'][250].split()[0].lower()}'" in nearkin("explain", model, new).out
    tuned = nearkin("evaluate", old, "-l", "ridge", "--set", "log_target=true", "--tune", "-x", 3, "--json")
    assert tuned.json["r2"] > 0.9
