import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from support import shared

import nearkin as nk
from nearkin.neighbors._search import Search
from nearkin.readers._read import read_batches

FRUIT = "size,colour,kind\n" + "".join(f"{i},red,apple\n{i + 20},yellow,banana\n" for i in range(12))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fruit.csv").write_text(FRUIT)
    return tmp_path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


# For adult, the lower bound is the published accuracy of 3-NN.
@pytest.mark.parametrize(
    ("name", "options", "rows", "metric", "low", "high"),
    [
        ("tables/adult.csv.gz", ["--holdout", 0.05], 48842, "accuracy", 0.7965, 0.86),
        ("arff/credit-g.arff", [], 1000, "accuracy", 0.70, 0.78),
        ("arff/soybean.arff", [], 683, "accuracy", 0.88, 0.95),
        ("tables/auto-mpg.csv", ["--target", "mpg"], 398, "rmse", 2.5, 3.3),
    ],
)
def test_real_files_as_they_stand(nearkin, folder, name, options, rows, metric, low, high):
    path = shared(name)
    result = nearkin("evaluate", path, "--learner", "knn", *options, "--json").json
    assert result["n_rows"] == rows
    assert low < result[metric] < high
    assert nearkin("train", path, *(options if "--target" in options else []), "-o", "m.nk").status == 0
    assert nearkin("predict", "m.nk", path, "-o", "out.csv").status == 0
    assert len(rows_of((folder / "out.csv").read_text())) == rows


def test_wekas_flags(nearkin):
    train, test = shared("tables/vowel-train.csv"), shared("tables/vowel-test.csv")
    ran = nearkin(
        "evaluate",
        train,
        "-c",
        "first",
        "-T",
        test,
        "--set",
        "n_neighbors=1",
        "--set",
        "scale=none",
        "--json",
    )
    assert ran.json["accuracy"] == 260 / 462
    assert "classification, as it holds only 11 whole numbers" in ran.err
    assert "3-fold" in nearkin("evaluate", train, "-c", 1, "-x", 3, "-s", 7).out


def test_wekas_cost_file_follows_the_declared_classes(nearkin, folder):
    (folder / "loans.arff").write_text(
        "@relation r\n@attribute x numeric\n@attribute c {good,unused,bad}\n@data\n"
        + "0,bad\n" * 3
        + "0,good\n" * 7
    )
    (folder / "loans.cost").write_text("3 3\n0 1 1\n1 0 1\n5 1 0\n")
    result = nearkin("evaluate", "loans.arff", "-l", "baseline", "-m", "loans.cost", "-x", 3, "--json").json
    assert result["cost"] == pytest.approx(0.7)


def test_a_sparse_test_file_may_be_narrower(nearkin, folder):
    (folder / "train.libsvm").write_text("1 1:1 3:1\n-1 2:1\n" * 5)
    (folder / "test.libsvm").write_text("+1 1:1\n-1 2:1\n")
    assert nearkin("evaluate", "train.libsvm", "--test", "test.libsvm", "--json").json["accuracy"] == 1
    nearkin("train", "train.libsvm", "-o", "m.nk")
    assert nearkin("predict", "m.nk", "test.libsvm").out.splitlines()[:2] == [
        "prediction,p_-1,p_1",
        "1,0.0,1.0",
    ]


def test_compare_saves_a_winner_that_predicts(nearkin, folder):
    result = nearkin("compare", "fruit.csv", "-x", 3, "-o", "m.nk", "--json").json
    assert result["metric"] == "accuracy"
    assert result["ranking"][0].keys() >= {"learner", "score", "std_error", "params"}
    assert [row["prediction"] for row in nearkin("predict", "m.nk", "fruit.csv", "--json").json] == [
        "apple",
        "banana",
    ] * 12
    assert nearkin("show", "m.nk").out.startswith("Predicts 'kind'")


@pytest.mark.parametrize(
    "text",
    [
        "size,colour\n3,red\n25,yellow\n",
        "Colour;note;SIZE\r\nRED;a;3,0\r\nyellow;b;25,0\r\n",
        "3,red,?\n25,yellow,?\n",
    ],
)
def test_new_rows_in_any_layout(nearkin, folder, text):
    nearkin("train", "fruit.csv", "-o", "m.nk")
    (folder / "new.csv").write_text(text)
    assert (
        nearkin("predict", "m.nk", "new.csv", *(["--no-header"] if text[0] == "3" else [])).out
        == "prediction,p_apple,p_banana\napple,1.0,0.0\nbanana,0.0,1.0\n"
    )


def test_predict_works_a_batch_at_a_time(nearkin, folder, monkeypatch):
    nearkin("train", "fruit.csv", "-o", "m.nk")
    whole = nearkin("predict", "m.nk", "fruit.csv").out
    monkeypatch.setattr("nearkin.workflow._predict.read_batches", lambda *given: read_batches(*given, rows=5))
    assert nearkin("predict", "m.nk", "fruit.csv").out == whole
    assert len(nearkin("predict", "m.nk", "fruit.csv", "--json").json) == 24
    (folder / "out.csv").write_text("earlier")
    (folder / "late.csv").write_text(FRUIT + "big,red,apple\n")
    assert "row 25" in nearkin("predict", "m.nk", "late.csv", "-o", "out.csv").error
    assert (folder / "out.csv").read_text() == "earlier"


def test_an_unseen_category_gets_one_notice(nearkin, folder):
    nearkin("train", "fruit.csv", "-o", "m.nk")
    (folder / "new.csv").write_text("size,colour\n3,green\n4,green\n")
    ran = nearkin("predict", "m.nk", "new.csv")
    assert len(rows_of(ran.out)) == 2
    assert ran.err.count("'green' (2 rows)") == ran.err.count("\n") == 1


def test_written_text_cannot_become_a_formula(nearkin, folder):
    labels = ["=1+1", "@cmd", "-2+3", "+", "-", "-1.5", "plain"]
    nk.save(nk.KNeighborsClassifier(1).fit(np.arange(7.0)[:, None], labels), "m.nk")
    (folder / "new.csv").write_text("x\n" + "\n".join("0123456"))
    ran = nearkin("predict", "m.nk", "new.csv")
    assert [row["prediction"] for row in rows_of(ran.out)] == ["'=1+1", "'@cmd", "'-2+3", *labels[3:]]
    assert "apostrophe before 3 values" in ran.err


def test_users_text_stays_text_in_the_terminal(nearkin, folder):
    (folder / "odd.csv").write_text(FRUIT.replace("size", "[bold]size").replace("apple", "\x1b[2Japple"))
    nearkin("train", "odd.csv", "-o", "m.nk")
    shown = (
        nearkin("describe", "odd.csv").out + nearkin("evaluate", "odd.csv").out + nearkin("show", "m.nk").out
    )
    assert "\x1b" not in shown
    assert "[bold]size" in shown
    assert r"\x1b[2Japple" in shown


def test_describe(nearkin, folder):
    (folder / "mixed.csv").write_text(
        "n,day,zip,y\n1,2024-01-02,10,a\n?,2024-03-04,20,b\n4,2024-01-05,10,a\n"
    )
    result = nearkin("describe", "mixed.csv", "--kind", "zip=category", "--json").json
    assert [(c["name"], c["kind"], c["gaps"]) for c in result["columns"]] == [
        ("n", "number", 1),
        ("day", "date", 0),
        ("zip", "category", 0),
    ]
    assert (result["n_rows"], result["task"], result["target"]["counts"]) == (
        3,
        "classification",
        {"a": 2, "b": 1},
    )
    assert "2024-01-02 to 2024-03-04" in nearkin("describe", "mixed.csv", "--ignore", "n,zip").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate absent.csv", "absent.csv: no such file"),
        ("evaluate fruit.csv --target knd", "did you mean 'kind'"),
        ("evaluate fruit.csv --fold 3", "--fold"),
        ("evaluate fruit.csv --folds 1", "at least 2"),
        ("evaluate fruit.csv --set k=3", "unknown parameter of knn: 'k'"),
        ("evaluate fruit.csv --set n_neighbors", "NAME=VALUE"),
        ("evaluate fruit.csv --set n_neighbors=500", "--set n_neighbors=1"),
        ("evaluate fruit.csv --set metric=Euclid()", "did you mean 'Euclidean'"),
        ("evaluate fruit.csv --task regression", "--task classification"),
        ("evaluate fruit.csv --kind size", "COLUMN=KIND"),
        ("evaluate fruit.csv --group kind", "is the target"),
        ("evaluate empty.csv", "empty.csv"),
        ("evaluate header.csv", "row"),
        ("compare same.csv", "only one class"),
        ("train fruit.csv", "--output"),
        ("train fruit.csv -o fruit.csv", "would overwrite"),
        ("train fruit.csv -o nowhere/m.nk", "no folder"),
        ("predict fruit.csv fruit.csv", "not a nearkin model"),
        ("evalute", "evalute"),
    ],
)
def test_a_mistake_is_one_line(nearkin, folder, command, message):
    for name, text in {"empty": "", "header": "a,b\n", "same": FRUIT.replace("banana", "apple")}.items():
        (folder / f"{name}.csv").write_text(text)
    assert message in nearkin(*command.split()).error
    assert (folder / "fruit.csv").read_text() == FRUIT


def test_help_imports_no_heavy_library():
    code = "import sys, json, nearkin.cli as c; c.main(['evaluate', '-h']); print(json.dumps([*sys.modules]))"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--learner" in out
    assert not {"numpy", "polars", "numba", "sklearn"} & set(json.loads(out.splitlines()[-1]))


def test_explain(nearkin, folder):
    nearkin("train", "fruit.csv", "--set", "n_neighbors=3", "-o", "m.nk")
    why = nearkin("explain", "m.nk", "fruit.csv", "--row", 2, "--json").json
    assert (why["prediction"], list(why["parts"])) == ("banana", ["row 2", "row 4", "row 6"])
    assert nearkin("explain", "m.nk", "fruit.csv", "--row", 2).out.startswith("Row 2: predicted 'banana'")
    assert "has 24 rows, so there is no row 25" in nearkin("explain", "m.nk", "fruit.csv", "--row", 25).error


def test_describe_needs_no_target(nearkin, folder):
    (folder / "dates.csv").write_text("n,day\n1,2024-01-02\n2,2024-01-03\n")
    result = nearkin("describe", "dates.csv", "--json").json
    assert (result["n_columns"], result["target"]) == (2, None)


def test_a_lasso_that_keeps_no_column_says_so(nearkin):
    command = ["evaluate", "sample:diabetes", "--learner", "lasso"]
    assert "alpha=1000 sets every coefficient to zero" in nearkin(*command, "--set", "alpha=1000").err
    assert "zero" not in nearkin(*command).err


@pytest.mark.parametrize(
    "wrap",
    [
        lambda learner: learner,
        lambda learner: nk.GridSearchCV(learner, {"n_neighbors": [3]}),
        lambda learner: nk.CostSensitive(learner, 1 - np.eye(3)),
        lambda learner: nk.FeatureSelector(learner),
    ],
    ids=["alone", "search", "costs", "selector"],
)
def test_predict_searches_for_neighbours_once(nearkin, tmp_path, monkeypatch, wrap):
    X, y = nk.read("sample:iris")
    model, searches, run = wrap(nk.KNeighborsClassifier()).fit(X, y), [], Search.run
    nk.save(model, tmp_path / "m.nk")
    monkeypatch.setattr(Search, "run", lambda *given, **named: searches.append(1) or run(*given, **named))
    rows = nearkin("predict", tmp_path / "m.nk", "sample:iris", "--json").json
    assert len(searches) == 1
    assert [row["prediction"] for row in rows] == model.predict(X).tolist()
    assert [row["p_virginica"] for row in rows] == pytest.approx(model.predict_proba(X)[:, 2])
