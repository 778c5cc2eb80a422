from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearkin as nk


@pytest.fixture(autouse=True)
def fish(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, codes = np.random.default_rng(0), np.arange(90) % 3
    frame = pl.DataFrame(
        {
            "length": 10 * codes + random.normal(size=90),
            "noise": random.normal(size=90),
            "dock": random.choice(["1", "2", "x"], 90),
            "fish": np.array(["bass", "salmon", "trout"])[codes],
        }
    )
    frame.write_csv("all.csv")
    frame.filter(pl.col("fish") != "trout").write_csv("old.csv")
    frame.filter(pl.col("dock") != "x").group_by("fish", maintain_order=True).head(3).select(
        frame.columns
    ).write_csv("few.csv")
    frame.select("dock", "noise", "length").write_csv("bare.csv")
    return frame


def predictions(nearkin):
    assert nearkin("predict", "m.nk", "bare.csv", "-o", "out.csv").status == 0
    return pl.read_csv("out.csv")["prediction"].to_list()


@pytest.mark.parametrize("options", [["--select"], ["--select-by", "gain"], ["--select-by", "backward"]])
def test_select(nearkin, fish, options):
    assert nearkin("evaluate", "all.csv", *options, "-x", 3, "--json").json["accuracy"] == 1
    assert nearkin("train", "all.csv", *options, "-o", "m.nk").status == 0
    assert "Selected 1 of 3 columns" in nearkin("show", "m.nk").out
    assert predictions(nearkin) == fish["fish"].to_list()


def test_select_follows_the_other_options(nearkin):
    options = ["--set", "n_neighbors=4", "--tune", "--metric", "log_loss", "--kind", "dock=category"]
    assert nearkin("train", "all.csv", "--select", *options, "-o", "m.nk").status == 0
    model = nk.load("m.nk")
    assert (model.metric, model.learner_.n_neighbors) == ("log_loss", 4)


def test_unlabeled_rows_and_rows_without_a_target(nearkin, fish):
    fish.with_columns(pl.when(pl.int_range(90) < 9).then("fish"))[:20].write_csv("some.csv")
    ran = nearkin("train", "some.csv", "--unlabeled", "bare.csv", "--ignore", "noise,dock", "-o", "m.nk")
    assert "left out" not in ran.err
    labels = fish["fish"].to_list()
    assert nk.load("m.nk").transduction_.tolist() == labels[9:20] + labels
    assert predictions(nearkin) == labels


def test_from_adds_a_class_and_keeps_the_kinds(nearkin, fish):
    assert nearkin("train", "old.csv", "-l", "logistic", "-o", "old.nk").status == 0
    saved = nearkin("train", "few.csv", "--from", "old.nk", "--set", "trust=0.5", "-o", "m.nk", "--json").json
    assert saved["classes"] == ["bass", "salmon", "trout"]
    few = nk.read("few.csv", kinds={"dock": "category"})
    in_python = nk.Transfer(nk.load("old.nk"), trust=0.5).fit(*few)
    Path("old.nk").unlink()
    assert predictions(nearkin) == in_python.predict(fish).tolist()
    assert "trout" in predictions(nearkin)
    assert "trust of 0.5" in nearkin("show", "m.nk").out
    assert "the source" in nearkin("explain", "m.nk", "bare.csv", "--row", 1).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "old.nk", "-l", "tree"], "leave out --learner"),
        (["--from", "old.nk", "--select"], "leave out --learner"),
        (["--from", "old.nk", "--set", "C=3"], "unknown parameter of a transfer"),
        (["--from", "old.nk", "--task", "regression"], "not regression"),
        (["--from", "old.nk", "--ignore", "length"], "'length'"),
        (["--from", "all.csv"], "not a nearkin model"),
        (["--from", "m.nk"], "would overwrite"),
        (["--unlabeled", "m.nk"], "would overwrite"),
        (["--unlabeled", "sample:iris"], "'length'"),
        (["--select", "-l", "best"], "needs one learner"),
        (["--select-by", "luck"], "unknown method"),
    ],
)
def test_mistakes_are_one_line(nearkin, options, message):
    assert nearkin("train", "old.csv", "-o", "old.nk").status == 0
    assert message in nearkin("train", "few.csv", *options, "-o", "m.nk").error
    assert not Path("m.nk").exists()
