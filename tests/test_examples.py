import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import nearkin as nk

EXAMPLES = Path(__file__).parents[1] / "examples"


def numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(r"-?\d[\d,]*\.?\d*", text)]


def column(lines, pattern, place):
    return [numbers(line)[place] for line in lines if re.search(pattern, line)]


def falls(values):
    return len(values) > 1 and values == sorted(values, reverse=True)


# What each script sets out to teach, as a check of its output.
LESSONS = {
    "curse_of_dimensionality": lambda lines: (
        falls(column(lines, "noise", 0)) and falls(column(lines, "axis", 0)[::-1])
    ),
    "designing_a_kernel": lambda lines: numbers(lines[-1])[0] < 0.5 < min(column(lines[1:-1], ":", 0)),
    "family_cars": lambda lines: "at a price of 27, some of the rectangles say family car" in lines,
    "film_ratings": lambda lines: "Alice would give Cute puppies of love 4.63" in lines,
    "least_squares_as_classifier": lambda lines: numbers(lines[5])[-1] > numbers(lines[4])[-1] + 5,
    "mondrian": lambda lines: "k = 3: yes; with weights 1/d^2, P(yes) = 0.6346" in lines,
    "sorting_fish": lambda lines: falls(column(lines, "accuracy ", -3)) and falls(column(lines, "total", -1)),
    "text_and_numbers": lambda lines: numbers(lines[2])[0] > max(column(lines[:2], "%", 0)) + 10,
    "used_car_prices": lambda lines: falls(column(lines, "RMSE", 1)) and not falls(column(lines, "RMSE", 2)),
}


@pytest.mark.filterwarnings("error::nearkin.NearkinWarning")
@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_shows_what_it_claims(script, capsys):
    runpy.run_path(str(script))
    out = capsys.readouterr().out
    assert LESSONS[script.stem](out.splitlines()), out


@pytest.fixture
def iris(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = nk.read("sample:iris")
    nk.save(nk.train("logistic", X, y), "model.nk")
    return X


def test_the_web_service_answers_a_row_or_says_what_is_wrong(iris):
    client, row = (
        runpy.run_path(str(EXAMPLES / "service" / "app.py"))["app"].test_client(),
        iris.row(0, named=True),
    )
    assert client.post("/predict", json=row).json == {"prediction": ["setosa"]}
    refusal = client.post("/predict", json=row | {iris.columns[0]: "long"})
    assert (refusal.status_code, "'long' is not a number" in refusal.json["error"]) == (400, True)


def test_the_scheduled_job_scores_only_rows_that_have_not_drifted(iris):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for rows, status, files in [(iris.with_columns(pl.first() * 10), 3, 0), (iris, 0, 1)]:
        rows.write_csv("new.csv")
        ran = subprocess.run(["sh", EXAMPLES / "service" / "score.sh", "new.csv"], env=os.environ | path)
        assert (ran.returncode, len([*Path().glob("scores-*.csv")])) == (status, files)
