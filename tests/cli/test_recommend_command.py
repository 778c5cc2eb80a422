import json

import numpy as np
import pytest

import nearkin as nk
from nearkin.cli import main

FILMS = """Film,Alice,Bob,Carol,Dave
Love at last,5,5,0,0
Romance forever,5,?,?,0
Cute puppies of love,?,4,0,?
Nonstop car chases,0,0,5,4
Swords vs. karate,0,0,5,?
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    tastes = np.clip(np.round(3 + random.normal(size=(40, 2)) @ random.normal(size=(2, 15))), 1, 5)
    rows = [f"{u}::{i}::{tastes[u, i]:g}::9783\n" for u, i in np.argwhere(random.random((40, 15)) < 0.6)]
    (tmp_path / "ratings.dat").write_text("".join(rows))
    (tmp_path / "films.csv").write_text(FILMS)

    def run(*arguments, status=0):
        assert main(["recommend", *arguments]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


def test_a_list_from_a_wide_table(run):
    lines = run("films.csv", "--user", "Dave").splitlines()
    assert lines[3].split() == ["1", "Swords", "vs.", "karate", "3.75", "3"]
    [found] = run("films.csv", "--user", "Dave", "--top", "1", "--json")["recommendations"]
    assert found == {"item": "Swords vs. karate", "rating": pytest.approx(3.752, abs=1e-4), "n_neighbors": 3}


def test_an_explanation(run):
    text = run("films.csv", "--user", "Dave", "--item", "Cute puppies of love")
    assert text.splitlines()[-1].split() == ["before", "clipping", "-0.7990"]
    assert "user Carol" in text
    assert "fallback rating (unknown item)" in run("films.csv", "--user", "Dave", "--item", "Up")


def test_a_saved_model_gives_the_same_answers(run, tmp_path):
    fresh = run("ratings.dat", "--user", "3", "--tune", "--set", "by=user", "-o", "model", "--json")
    assert fresh["saved_params"]["by"] == "user"
    assert run("model", "--user", "3", "--json")["recommendations"] == fresh["recommendations"] != []
    best = fresh["recommendations"][0]
    (tmp_path / "pairs.csv").write_text(f"item,user\n{best['item']},3\n1,=nobody\n")
    lines = run("model", "--predict", "pairs.csv").splitlines()
    assert lines[:2] == [
        "user,item,prediction,n_neighbors,fallback",
        f"3,{best['item']},{best['rating']},{best['n_neighbors']},",
    ]
    assert (lines[2][:11], lines[2][-15:]) == ("'=nobody,1,", ",0,unknown user")


def test_a_new_user_rates_on_the_command_line(run):
    found = run("films.csv", "--rate", "Love at last=5", "--rate", "Nonstop car chases=0", "--json")
    items = [each["item"] for each in found["recommendations"]]
    assert (len(items), items[-1]) == (3, "Swords vs. karate")


def test_evaluating_is_the_default(run):
    result = run("ratings.dat", "--json")
    assert result == run("ratings.dat", "--evaluate", "--folds", "5", "--json")
    assert result["rmse"] < result["baseline_rmse"]
    text = run("ratings.dat", "--holdout", "0.2", "--top", "3", "--user", "1")
    assert all(
        part in text for part in ("RMSE", "MAE", "precision at 3", "recall at 3", "Coverage", "For user")
    )


def test_names_cannot_steer_the_terminal(run, tmp_path):
    (tmp_path / "odd.csv").write_text(FILMS.replace("Swords", "\x1b[2JSwords").replace("Carol", "\x1b[2JC"))
    assert "\x1b" not in run("odd.csv", "-u", "Dave") + run(
        "odd.csv", "-u", "Bob", "--item", "Romance forever"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing.csv", "no such file"),
        ("films.csv --item Up", "--user"),
        ("films.csv --rate Up", "ITEM=RATING"),
        ("films.csv --rate Up=4", "unknown item 'Up'"),
        ("films.csv --set seed=3", "unknown parameter"),
        ("films.csv --set by=film", "unknown by"),
        ("films.csv --layout tall", "user-rows"),
        ("films.csv --layout long", "--layout"),
        ("films.csv --columns 1,2", "three columns"),
        ("films.csv --folds 3 --holdout 0.5", "only one"),
        ("films.csv -o films.csv", "overwrite"),
        ("model.nk --tune -u 1", "is a model"),
        ("other.nk -u 1", "not a recommender"),
    ],
)
def test_mistakes_take_one_line(run, arguments, message):
    nk.save(nk.BaselineRegressor().fit([[1], [2]], [1, 2]), "other.nk")
    *_, last = run(*arguments.split(), status=1).splitlines()
    assert last.startswith("error: ")
    assert message in last
