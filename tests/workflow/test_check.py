import datetime
import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from every_model import CASES, LABELS
from sklearn.linear_model import Ridge

import nearkin as nk


def generated(rows, seed, first_day=0):
    random = np.random.default_rng(seed)
    days = first_day + random.integers(300, size=rows)
    X = pl.DataFrame(
        {
            "minutes": random.normal(180, 50, rows),
            "balance": random.lognormal(5, 2, rows),
            "refund": random.exponential(50, rows) * (random.random(rows) < 0.1),
            "age": pl.Series(
                np.where(random.random(rows) < 0.2, np.nan, random.integers(18, 80, rows)), nan_to_null=True
            ),
            "plan": random.choice(["basic", "gold", "trial"], rows, p=[0.7, 0.2, 0.1]),
            "town": pl.Series([f"town {each}" for each in random.zipf(1.3, rows)]).cast(pl.Categorical),
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(each)) for each in days],
        }
    )
    return X, np.where(X["minutes"].to_numpy() / 20 + random.logistic(size=rows) > 11, "yes", "no")


X, y = generated(3000, 0)
NEW, TRUTH = generated(1000, 1, first_day=300)
MODEL = nk.evaluate("logistic", X, y, folds=3).model
ROW = pl.int_range(pl.len())


@pytest.mark.parametrize("rows", [1, 5, 30, 300, 20_000])
def test_rows_like_the_training_rows_have_not_drifted(rows):
    assert [nk.check(MODEL, generated(rows, seed, 300)[0]).drifted for seed in range(2, 12)] == [[]] * 10


@pytest.mark.parametrize(
    ("column", "changed", "words"),
    [
        ("minutes", pl.col("minutes") * 60, "times larger; is the unit the same?"),
        ("minutes", pl.col("minutes") + 30, "its middle half is"),
        ("balance", pl.col("balance") / 100, "times smaller"),
        ("refund", pl.col("refund") / 100, "apart from 0"),
        ("refund", pl.lit(5.0), "differs from 0 in 100%|middle half is 5"),
        ("age", pl.lit(None, pl.Float64), "missing in 100% of the rows, against"),
        ("age", pl.col("age").fill_null(-999), "missing in 0%"),
        (
            "plan",
            pl.when(ROW % 4 == 0).then(pl.lit("silver")).otherwise("plan"),
            "25% of its values are new categories: 'silver'",
        ),
        ("plan", pl.when(ROW % 2 == 0).then(pl.lit("gold")).otherwise("plan"), "'gold' makes up"),
        ("day", pl.col("day").dt.offset_by("-54y"), "earlier"),
    ],
)
def test_a_change_is_found_and_described(column, changed, words):
    [drift] = nk.check(MODEL, NEW.with_columns(changed.alias(column))).drift
    assert drift.column == column
    assert any(each in drift.change for each in words.split("|"))


def test_the_most_harmful_drift_comes_first_and_the_score_is_held_to_its_promise():
    result = nk.check(MODEL, NEW.with_columns(pl.col("age") * 12, pl.col("minutes") * 1.6), TRUTH)
    assert (result.drifted, result.is_worse) == (["minutes", "age"], True)
    assert result.drift[0].harm > 0.3
    assert result.promised["accuracy"] > result.scores["accuracy"] + 0.2
    assert json.loads(json.dumps(result.to_dict()))["drifted"] == result.drifted


def test_a_changed_pattern_lowers_the_score_without_drift():
    result = nk.check(MODEL, NEW, TRUTH[::-1])
    assert (result.drifted, result.is_worse) == ([], True)
    assert not nk.check(MODEL, NEW, TRUTH).is_worse


def test_a_goal_is_held_to_its_promise_but_not_on_a_few_rows():
    model = nk.train("logistic", X[["minutes"]], y, recall=0.8)
    result = nk.check(model, NEW.with_columns(pl.col("minutes") - 50), TRUTH)
    assert result.worse == ["recall"]
    assert "is clearly below the promised" in str(result)
    for rows in (np.arange(20), np.flatnonzero(TRUTH == "no")):
        few = nk.check(model, NEW[rows], TRUTH[rows])
        assert (few.is_worse, few.std_error, "too few" in str(few)) == (False, None, True)


def test_the_column_of_time_is_bound_to_rise():
    model = nk.train("tree", X.with_columns(week=ROW // 100), y, time="week")
    assert nk.check(model, NEW.with_columns(week=30 + ROW // 100)).drifted == []


def test_rows_without_a_target_are_not_scored():
    partly = np.where(np.arange(1000) < 600, TRUTH, None)
    with pytest.warns(nk.NearkinWarning):
        result = nk.check(MODEL, NEW, partly)
    assert result.n_labelled == 600
    assert result.scores["accuracy"] == pytest.approx(np.mean(MODEL.predict(NEW[:600]) == TRUTH[:600]))
    assert nk.check(MODEL, NEW, [None] * 1000).scores == {}


@pytest.mark.parametrize(
    "learner",
    [
        nk.DecisionTreeClassifier(max_depth=3),
        nk.learner("logistic"),
        nk.Blend([nk.learner("bayes"), nk.learner("logistic")], [1, 1]),
    ],
    ids=str,
)
def test_any_fit_keeps_a_summary_and_predict_gives_one_notice(learner):
    columns = ["minutes", "balance"]
    model, changed = learner.fit(X[columns], y), NEW[columns].with_columns(pl.all() * 60)
    assert nk.check(model, changed).drifted == columns
    with pytest.warns(nk.NearkinWarning) as notices:
        model.predict(changed)
    assert [str(each.message)[:31] for each in notices] == ["column 'minutes' is far outside"]
    with warnings.catch_warnings(action="error"):
        model.predict(NEW[columns].filter(pl.col("balance") < 1e5))


def test_a_transfer_is_checked_against_its_own_rows():
    later = NEW.with_columns(pl.col("minutes") + 100)
    with warnings.catch_warnings(action="ignore"):
        model = nk.Transfer(MODEL, trust=0.5).fit(later[:500], TRUTH[:500])
    assert nk.check(model, later[500:]).drifted == []
    assert nk.check(model, NEW).drifted == ["minutes"]


def test_a_model_without_a_summary_is_scored_and_says_so():
    rows = X[["minutes", "balance"]].to_numpy()
    extended = nk.KNeighborsRegressor().fit(rows[:9], rows[:9, 0]).partial_fit(rows[9:], rows[9:, 0])
    for model in (Ridge().fit(rows, rows[:, 0]), extended):
        result = nk.check(model, rows[:50], rows[:50, 0])
        assert (result.has_summary, result.drifted) == (False, [])
        assert result.scores["r2"] > 0.5
        assert "keeps no summary" in str(result)


def test_the_training_rows_get_a_notice():
    with pytest.warns(nk.NearkinWarning, match="training rows, so its scores"):
        nk.check(MODEL, X, y)


def test_the_command_can_fail_a_job(nearkin, tmp_path):
    X.with_columns(left=y).write_csv(tmp_path / "old.csv")
    NEW.with_columns(LEFT=TRUTH).write_csv(tmp_path / "same.csv")
    NEW.with_columns(pl.col("minutes") * 60).write_csv(tmp_path / "changed.csv")
    model, page = tmp_path / "model.nk", tmp_path / "page.html"
    nearkin("compare", tmp_path / "old.csv", "-l", "tree", "-x", 3, "-o", model)
    same = nearkin("check", model, tmp_path / "same.csv", "--fail-on-drift", "--json").json
    assert same["scores"]["accuracy"] == pytest.approx(same["promised"]["accuracy"], abs=0.04)
    assert nearkin("check", model, tmp_path / "changed.csv").status == 0
    assert nearkin("check", model, tmp_path / "changed.csv", "--fail-on-drift", "--report", page).status == 3
    assert "is the unit the same?" in page.read_text("utf-8")
    assert "has no column 'left'" in nearkin("importance", model, tmp_path / "changed.csv").error
    assert (
        next(iter(nearkin("importance", model, tmp_path / "same.csv", "--json").json["columns"])) == "minutes"
    )


def test_a_model_of_format_1_is_scored_and_told_that_it_has_no_summary():
    model, case = nk.load(Path(__file__).parents[1] / "storage" / "format-1" / "tree.nk"), CASES["tree"]
    result = nk.check(model, case.X, LABELS)
    assert result.scores["accuracy"] == np.mean(model.predict(case.X) == LABELS)
    assert "keeps no summary" in str(result)
