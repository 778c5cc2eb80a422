"""The manual's worked guides, run as they are written."""

import gzip
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support import shared

import nearkin as nk

DOCS = Path(__file__).parents[1] / "docs"
NUMBER = r"\d+(?:,\d{3}(?![\d.]))*\.?\d*"


def is_alike(shown, printed):
    """The same words, and numbers within a tenth, since machines round differently."""
    words = [re.sub(NUMBER, "0", " ".join(line.split())) for line in (shown, printed)]
    numbers = (
        [float(each.replace(",", "")) for each in re.findall(NUMBER, line)] for line in (shown, printed)
    )
    return words[0] == words[1] and next(numbers) == pytest.approx(next(numbers), rel=0.1)


@pytest.mark.parametrize(("guide", "table"), [("whom-to-call", "churn"), ("house-prices", "ames")])
def test_a_guide_prints_what_it_shows(guide, table, tmp_path):
    (tmp_path / f"{table}.csv").write_bytes(gzip.decompress(shared(f"medium/{table}.csv.gz").read_bytes()))
    blocks = re.findall(r"```console\n(.*?)```", (DOCS / f"{guide}.md").read_text("utf-8"), re.DOTALL)
    steps = re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert len(steps) > 5
    for command, *shown in map(str.splitlines, steps):
        ran = subprocess.run(
            ["sh", "-c", command], cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stderr
        printed = iter(ran.stdout.splitlines())
        for line in shown:
            assert line == "..." or any(is_alike(line, each) for each in printed), f"{line}\n{ran.stdout}"


def serving_code(language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / "serving.md").read_text("utf-8"), re.DOTALL)[1]


@pytest.fixture
def iris(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = nk.read("sample:iris")
    nk.save(nk.train("logistic", X, y), "model.nk")
    return X


def test_the_web_service_answers_a_row_or_says_what_is_wrong(iris):
    Path("app.py").write_text(serving_code("python"))
    client, row = runpy.run_path("app.py")["app"].test_client(), iris.row(0, named=True)
    assert client.post("/predict", json=row).json == {"prediction": ["setosa"]}
    refusal = client.post("/predict", json=row | {iris.columns[0]: "long"})
    assert (refusal.status_code, "'long' is not a number" in refusal.json["error"]) == (400, True)


def test_the_scheduled_job_scores_only_rows_that_have_not_drifted(iris):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for rows, status, files in [(iris.with_columns(pl.first() * 10), 3, 0), (iris, 0, 1)]:
        rows.write_csv("new.csv")
        ran = subprocess.run(["sh", "-c", serving_code("sh"), "score.sh", "new.csv"], env=os.environ | path)
        assert (ran.returncode, len([*Path().glob("scores-*.csv")])) == (status, files)
