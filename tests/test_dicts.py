"""A dict, a list of dicts and a small frame give what the same rows give in a large frame."""

import csv
import datetime
import decimal
import pickle
import warnings
from types import MappingProxyType

import every_model
import numpy as np
import pandas as pd
import polars as pl
import pytest
from exports import new_rows, quietly, training
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nearkin as nk
from nearkin.catalogue import CATALOGUE
from nearkin.data._calendar import CalendarColumn

X = pl.DataFrame(
    {
        "size": [1.0, 2.5, None, 4.0, 8.0, 3.0],
        "paid": ["true", "false", "true", None, "false", "true"],
        "zip": ["01", "2", "2", "30", "01", None],
        "day": [datetime.datetime(2024, 3, day) for day in (1, 2, 3, 14, 25, 26)],
    }
)
ROW = X.row(0, named=True)
ON_TABLES = [
    name
    for name, case in every_model.CASES.items()
    if hasattr(case.learner, "predict")
    and (case.X is every_model.NUMBERS or isinstance(case.X, pl.DataFrame))
]


@pytest.fixture(scope="module")
def model():
    return nk.learner("ridge", "regression").fit(X, np.arange(6.0))


def with_notices(function, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return function(rows), [str(each.message) for each in caught]


@pytest.mark.parametrize("name", ON_TABLES)
def test_every_model_takes_dicts(name):
    case = every_model.CASES[name]
    model, new = case.fit(), case.X[every_model.TRAINING :]
    records = (
        new.to_dicts()
        if hasattr(new, "columns")
        else [{f"x{i}": x for i, x in enumerate(row)} for row in new]
    )
    for method, expected in case.answers(model).items():
        ask = getattr(model, method)
        for found in (quietly(ask, records), np.concatenate([quietly(ask, each) for each in records])):
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)
            else:
                assert found.tolist() == expected.tolist()
    if case.answers(model)["predict"].ndim == 1:
        whole = quietly(model.explain, new, 1)
        for why in (quietly(model.explain, records[1]), quietly(model.explain, records, 1)):
            assert (why.prediction, why.parts) == (
                pytest.approx(whole.prediction),
                pytest.approx(whole.parts),
            )


@pytest.mark.parametrize("target", ["two", "three", "number"])
@pytest.mark.parametrize("name", ["tree", "logistic", "boosting", "knn", "forest"])
def test_one_row_at_a_time_equals_the_whole_frame(name, target):
    task = "regression" if target == "number" else "classification"
    rows, y = training(target)
    model = nk.learner(name if name in CATALOGUE[task] else "ridge", task).fit(rows, y)
    ask, rows = getattr(model, "predict_proba", model.predict), new_rows(rows)[50:200]
    expected, frame = quietly(ask, rows), rows.to_pandas()
    for singles in (rows.to_dicts(), rows.iter_slices(3), (frame.iloc[i : i + 5] for i in range(0, 150, 5))):
        found = np.concatenate([quietly(ask, each) for each in singles])
        np.testing.assert_allclose(found, expected, rtol=1e-10 * (name == "logistic"))
    np.testing.assert_array_equal(quietly(ask, rows.to_dicts()), expected)


def test_boosted_trees_without_a_split_take_one_row():
    for rounds, least in [(3, 100), (20, 2)]:
        model = nk.BoostedTreesRegressor(n_estimators=rounds, min_samples_leaf=least, early_stopping=False)
        quietly(model.fit, X, np.arange(6.0))
        assert model.predict(X).tolist() == model.predict(pl.concat([X] * 3))[:6].tolist()


@pytest.mark.parametrize(
    "changes",
    [
        *(
            {"size": each}
            for each in (1, True, "1", "1.0", " 1e0", "100%", np.float32(1), decimal.Decimal(1))
        ),
        *({"paid": each} for each in (True, np.True_, 1, "TRUE", np.str_("true"))),
        *({"zip": each} for each in (1, 1.0, "1", np.int64(1))),
        *(
            {"day": each}
            for each in (
                *("2024-03-01", "2024-03-01T00:00:00Z", "2024-03-01 01:30+01:30", "1 March 2024"),
                datetime.date(2024, 3, 1),
                datetime.datetime(2024, 3, 1, 2, tzinfo=datetime.timezone(datetime.timedelta(hours=2))),
                pd.Timestamp("2024-03-01"),
                np.datetime64("2024-03-01"),
                np.datetime64("2024-03-01", "ns"),
            )
        ),
        {"other": [1, 2]},
    ],
    ids=repr,
)
def test_a_cell_may_be_spelled_in_any_usual_way(model, changes):
    assert with_notices(model.predict, ROW | changes) == (pytest.approx(model.predict(X)[:1]), [])


def test_keys_may_differ_in_order_and_case(model):
    records = [ROW, MappingProxyType({name.upper(): cell for name, cell in reversed(ROW.items())})]
    assert model.predict(records) == pytest.approx(model.predict(X)[[0, 0]])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_gaps(model, gap):
    expected = model.predict(X.clear(9))[:1]
    assert model.predict(dict.fromkeys(ROW, gap)) == pytest.approx(expected)
    assert model.predict(dict.fromkeys(ROW, gap) | {"size": "", "day": ""}) == pytest.approx(expected)


@pytest.mark.parametrize("changes", [{"zip": "99"}, {"size": 1e4}, {"size": 20.0}])
def test_notices_are_those_of_a_frame(model, changes):
    found, notices = with_notices(model.predict, ROW | changes)
    expected, of_frame = with_notices(model.predict, pl.DataFrame([ROW | changes]))
    assert (found, notices) == (pytest.approx(expected), of_frame)
    assert notices


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            {"size": 1, "paid": "true", "dya": None},
            "the row lacks 2 columns .* 'zip', 'day'; give None.*'dya'",
        ),
        ([ROW, {}], "row 1 lacks 4 columns"),
        ([ROW, [1, 2]], "the first row is a dict, but row 1 is"),
        ([ROW, ROW | {"size": "big"}], "column 'size', row 1: 'big' is not a number"),
        (ROW | {"size": np.inf}, "holds infinity"),
        (ROW | {"size": 10**400}, "holds infinity"),
        (ROW | {"day": "2024-02-30"}, "is not a date"),
        (ROW | {"day": "01/03/2024"}, "may start with the day or with the month"),
        (ROW | {"day": 5}, "should hold a date"),
        (ROW | {"zip": "\ud800"}, "not valid Unicode"),
        (X.to_dict(as_series=False), "'size' holds several values, but a dict is one row"),
        ([], "there are no rows"),
        (X.to_pandas().iloc[0], "a Series that holds one row.*X.to_dict()"),
    ],
)
def test_bad_rows_are_refused(model, rows, message):
    with pytest.raises(nk.NearkinError, match=message):
        model.predict(rows)


def test_a_row_of_pandas_is_not_taken_for_the_models_only_column():
    frame = pd.DataFrame({"sky": ["sun", "rain"], "town": ["Ayr", "Ely"]}, index=["sky", "sea"])
    model = nk.KNeighborsRegressor(1).fit(frame[["sky"]], [1.0, 2.0])
    with pytest.raises(nk.NearkinError, match="a Series that holds one row"):
        model.predict(frame.iloc[1])
    assert model.predict(frame.iloc[1].to_dict()).tolist() == [2]
    assert model.predict(frame["sky"]).tolist() == model.predict(frame["sky"].rename(None)).tolist() == [1, 2]


@pytest.mark.parametrize("name", ON_TABLES)
def test_no_rows_get_no_answers_or_a_clear_refusal(name):
    case = every_model.CASES[name]
    model = case.fit()
    try:
        outcome = f"{len(model.predict(case.X[:0]))} answers"
    except ValueError as error:
        outcome = str(error)
    assert outcome.startswith(("0 answers", "there are no rows", "Found array with 0 sample"))


@pytest.mark.parametrize("name", ["tree", "knn", "svm", "ridge", "boosting"])
@pytest.mark.parametrize("rows", [X.to_dicts(), X.to_dict(as_series=False)], ids=["list", "dict"])
def test_training_on_dicts_is_refused_with_advice_that_works(name, rows):
    learner = nk.learner(name, "regression")
    with pytest.raises(nk.NearkinError, match=r"as in pandas.DataFrame\(X\)"):
        learner.fit(rows, np.arange(6.0))
    assert len(quietly(learner.fit, pd.DataFrame(rows), np.arange(6.0)).predict(ROW)) == 1


def test_no_frame_is_built(model, monkeypatch):
    expected = quietly(model.predict, pl.DataFrame([ROW | {"zip": "new"}] * 9))
    for name in ("Series", "DataFrame"):
        monkeypatch.setattr(getattr(pl, name), "__init__", None)
    rows = [ROW | {"zip": "new", "day": "2024-03-01"}] * 9
    assert quietly(model.predict, rows) == pytest.approx(expected)
    assert model.explain(ROW).prediction == pytest.approx(model.predict(ROW)[0])


def test_a_model_that_has_read_dicts_can_be_pickled_and_fitted_again(model):
    expected = model.predict(ROW)
    again = pickle.loads(pickle.dumps(model))
    assert again.predict(ROW) == expected
    assert again.fit(X, -np.arange(6.0)).predict(ROW) == pytest.approx(-expected)


def test_dicts_stay_items_to_a_measure_of_the_users():
    items = [{"a": 1}, {"a": 5}, {"a": 9}]
    model = nk.KNeighborsRegressor(1, metric=lambda a, b: abs(a["a"] - b["a"])).fit(items, [1.0, 2, 3])
    assert model.predict([{"a": 8}]).tolist() == [3]


def test_texts_and_ratings():
    model = quietly(nk.KNeighborsClassifier(1).fit, every_model.WORDS, every_model.LABELS)
    assert model.predict({"x0": every_model.WORDS[1]}) == model.predict(every_model.WORDS[1:2])
    recommender = every_model.CASES["recommender"].fit()
    assert recommender.predict({"item": 2, "user": "user 1"}) == recommender.predict([("user 1", 2)])


def test_a_column_of_truth_values_matches_categories_in_every_frame(model):
    rows = pl.concat([X.drop_nulls()] * 4)
    typed = rows.with_columns(pl.col("paid") == "true")
    for frame in (typed, typed.to_pandas(), typed.to_arrow()):
        assert with_notices(model.predict, frame) == (pytest.approx(model.predict(rows)), [])


@given(st.datetimes())
def test_calendar_arithmetic_agrees_with_python(moment):
    seconds = (moment - datetime.datetime(1970, 1, 1)) // datetime.timedelta(seconds=1)
    parts = {
        "month": moment.month,
        "day of month": moment.day,
        "weekday": moment.weekday(),
        "hour": moment.hour,
    }
    for part, expected in parts.items():
        column = CalendarColumn(0, part, "number")
        assert column.value(float(seconds)) == column.values(np.array([float(seconds)]))[0] == expected


@pytest.mark.parametrize("mark", ["", " ", "NA", "?"])
def test_the_marks_of_a_file_are_gaps_in_a_dict_too(model, mark):
    assert with_notices(model.predict, dict.fromkeys(ROW, mark)) == (model.predict(dict.fromkeys(ROW)), [])


@pytest.mark.parametrize(
    "command",
    [
        "train --learner ridge --gaps x=0",
        "train --learner forest --gaps 0,unknown --interval 0.8",
        "compare --learners ridge,tree,knn --gaps x=0",
    ],
)
def test_the_rows_of_a_file_as_dicts_give_what_the_file_gives(command, nearkin, tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "rows.csv"
    lines = ["x;c;day;y"]
    for _ in range(150):
        x, c = (
            random.choice(["0", "1,5", "-2,25", "1.500", "1,500", ""]),
            random.choice(["a", "NA", "unknown", ""]),
        )
        month, day = random.integers(1, [13, 29])
        lines.append(f"{x};{c};{month:02}/{day:02}/2023;{len(x) * 3 + len(c) + month},{day}")
    path.write_text("\n".join(lines))
    verb, *options = command.split()
    assert nearkin(verb, path, *options, "-o", tmp_path / "m.nk").status == 0
    expected = pl.read_csv(nearkin("predict", tmp_path / "m.nk", path).out.encode())
    model, rows = nk.load(tmp_path / "m.nk"), list(csv.DictReader(lines, delimiter=";"))[:40]
    assert [quietly(model.predict, row)[0] for row in rows] == pytest.approx(
        expected["prediction"][:40].to_list()
    )
    if "low" in expected.columns:
        assert quietly(model.predict_interval, rows) == pytest.approx(expected["low", "high"][:40].to_numpy())
    with pytest.raises(nk.NearkinError, match="'25/11/2023' is not a date with the month first"):
        quietly(model.predict, rows[0] | {"day": "25/11/2023"})
    with pytest.warns(nk.NearkinWarning) as caught:
        nk.export(nk.load(tmp_path / "m.nk"), tmp_path / "m.sql") if verb == "train" else model.predict(rows)
    assert any("decimal comma" in str(each.message) for each in caught)


def test_frames_follow_the_training_files_marks_unless_a_new_file_has_its_own(nearkin, tmp_path):
    rows = pl.DataFrame({"x": [-5, 0, 5, 5], "c": ["a", "a", "a", "unknown"], "y": [1.5, 9.5, 3.5, 4.5]})
    many, path = pl.concat([rows] * 10), tmp_path / "m.nk"
    many.write_csv(tmp_path / "rows.csv")
    nearkin("train", tmp_path / "rows.csv", "--learner", "linear", "--gaps=0,unknown", "-o", path)
    model = nk.load(path)
    for frame in (rows, many, rows.to_pandas(), many.to_pandas(), rows.drop("y").to_numpy()):
        assert with_notices(model.predict, frame) == (pytest.approx(many["y"][: len(frame)].to_list()), [])
    assert nk.check(model, many.drop("y"), many["y"]).scores["rmse"] == pytest.approx(0, abs=1e-9)
    found = pl.read_csv(nearkin("predict", path, tmp_path / "rows.csv", "--gaps=unknown").out.encode())
    assert found["prediction"][:4].to_list() == pytest.approx([1.5, 2.5, 3.5, 4.5])


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_marks_hold_in_an_array_without_changing_it(form, nearkin, tmp_path):
    (tmp_path / "rows.csv").write_text("x,z,y\n" + "1,0,1.5\n7,0,9.5\n2,0,2.5\n2,7,3.5\n" * 5)
    options = "--learner", "linear", "--set", "preprocess=false", "--gaps=x=7"
    nearkin("train", tmp_path / "rows.csv", *options, "-o", tmp_path / "m.nk")
    model, rows = nk.load(tmp_path / "m.nk"), form([[7.0, 0], [2, 7]])
    assert model.predict(rows) == pytest.approx([9.5, 3.5])
    assert (rows[0, 0], model.encode_rows(rows).is_sparse) == (7, sparse.issparse(rows))


def test_a_category_named_like_a_mark_is_one_in_a_new_file_too(nearkin, tmp_path):
    rows = pl.DataFrame({"region": ["EU", "NA", "?", None, "EU"], "x": [1, 1, 1, 1, None]})
    nk.save(nk.DecisionTreeRegressor().fit(rows, np.arange(5.0)), tmp_path / "m.nk")
    (tmp_path / "new.csv").write_text("region,x\nEU,1\nNA,1\n?,1\nnull,1\nEU,NA\n")
    found = pl.read_csv(nearkin("predict", tmp_path / "m.nk", tmp_path / "new.csv").out.encode())
    assert found["prediction"].to_list() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("known", [["No", "Yes", "maybe"], ["n", "y"], ["F", "T"], ["0", "1"]])
def test_truth_values_match_the_words_for_them(known):
    model = nk.DecisionTreeRegressor().fit(pl.DataFrame({"x": known}), np.arange(len(known)))
    for cells in ([False, True], [0, 1], ["false", "TRUE"]):
        assert with_notices(model.predict, [{"x": cell} for cell in cells]) == (pytest.approx([0, 1]), [])


def test_letters_among_others_are_no_truth_values():
    model = nk.DecisionTreeRegressor().fit(pl.DataFrame({"colour": ["n", "y", "g"]}), [0, 1, 2])
    with pytest.warns(nk.NearkinWarning, match="not in the training rows: '1'"):
        model.predict({"colour": 1})


def test_a_date_in_a_format_of_digits_may_be_a_number():
    model = nk.DecisionTreeRegressor(kinds={"day": "date:%Y%m%d"})
    model.fit(pl.DataFrame({"day": ["20240131", "20240201"]}), [0, 1])
    assert model.predict([{"day": 20240131}, {"day": 20240201}]).tolist() == [0, 1]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_of_pandas_are_seconds_in_any_unit(unit):
    frame = pd.DataFrame({"wait": np.array([60, 120, "NaT", 180], "m8[s]").astype(f"m8[{unit}]")})
    model = nk.LinearRegression().fit(frame, [1, 2, 9, 3])
    assert model.predict({"wait": 240}) == pytest.approx([4])
    assert model.predict({"wait": datetime.timedelta(minutes=4)}) == pytest.approx([4])
