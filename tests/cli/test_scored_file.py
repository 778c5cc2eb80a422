import csv
import datetime
import io
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook
from scipy import sparse

import nearkin as nk
from nearkin.report import _xlsx
from nearkin.workflow import _scored_file

RANDOM = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "a": RANDOM.normal(size=300).round(2),
        "b": RANDOM.normal(size=300).round(2),
        "plan": ["x", "y", "z"] * 100,
    }
)
VALUES = (3 * X["a"] - X["b"] + 2 * (X["plan"] == "z").cast(pl.Int64)).to_numpy() + RANDOM.normal(size=300)
LABELS = np.where(VALUES > 3, "buys", "leaves")
ODD = [
    "00042",
    " padded ",
    "NA",
    "1.50",
    "1e3",
    "a,b",
    'say "hi"',
    "two\nlines",
    "é\u00a0",
    "-7",
    "-3,5",
    "",
    "?",
    "12345678901234567890",
]
FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "<r><t>x</t></r>"]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(_scored_file, "_BATCH_ROWS", 64)


@pytest.fixture
def saved(tmp_path):
    def save(model):
        nk.save(model, tmp_path / "model.nk")
        return tmp_path / "model.nk"

    return save


@pytest.fixture
def model(saved):
    return saved(nk.train("logistic", X, LABELS))


@pytest.fixture
def new(tmp_path):
    X.with_columns(id=pl.int_range(300).cast(pl.String).str.zfill(5)).write_csv(tmp_path / "new.csv")
    return tmp_path / "new.csv"


def rows_of(ran):
    assert ran.status == 0, ran.err
    return list(csv.DictReader(io.StringIO(ran.out)))


def with_notes(path, notes, name="note", between=""):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerow([name, "A", "b", "plan"])
        stream.write(between)
        csv.writer(stream).writerows([note, "0.10", "+2", "x"] for note in notes)
    return path


@pytest.mark.parametrize("between", ["", ",1,1,x\r\n\r\n"], ids=["regular", "with an empty line"])
def test_kept_columns_are_as_they_were_written(nearkin, model, tmp_path, between):
    rows = rows_of(
        nearkin(
            "predict", model, with_notes(tmp_path / "odd.csv", ODD * 90, between=between), "--keep", "all"
        )
    )
    assert list(rows[0]) == ["note", "A", "b", "plan", "prediction", "p_buys", "p_leaves"]
    assert [row["note"] for row in rows[bool(between) :]] == ODD * 90
    assert (rows[-1]["A"], rows[-1]["b"]) == ("0.10", "+2")


def test_formulas_stay_text_in_every_format(nearkin, model, tmp_path):
    path = with_notes(tmp_path / "odd.csv", FORMULAS + ODD, "=name")
    ran = nearkin("predict", model, path, "--keep", "1")
    assert [row["'=name"] for row in rows_of(ran)][:5] == [
        *(f"'{each}" for each in FORMULAS[:4]),
        FORMULAS[4],
    ]
    assert "apostrophe before 5 values" in ran.err
    for name in ("out.xlsx", "out.parquet"):
        assert nearkin("predict", model, path, "--keep", "=name,a", "-o", tmp_path / name).status == 0
    header, *cells = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0).to_python()
    assert [header[0], *(row[0] for row in cells)] == ["=name", *FORMULAS, *ODD]
    assert cells[0][1] == 0.1
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    table = pl.read_parquet(tmp_path / "out.parquet")
    assert table[:, 0].fill_null("").to_list() == FORMULAS + ODD
    assert table["p_buys"].to_list() == pytest.approx([row[3] for row in cells])


def test_a_typed_file_keeps_its_types(nearkin, model, tmp_path):
    extra = {"day": datetime.date(2024, 2, 29), "big": 2**60, "tags": ["p", "q"], "prediction": True}
    X.with_columns(**extra).write_parquet(path := tmp_path / "new.parquet")
    for name in ("out.parquet", "out.xlsx"):
        ran = nearkin("predict", model, path, "--keep", "all", "-o", tmp_path / name)
    assert "is called 'prediction (input)'" in ran.err
    assert pl.read_parquet(tmp_path / "out.parquet")[:, :7].rows() == pl.read_parquet(path).rows()
    cells = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0).to_python()[1]
    assert cells[3:7] == [extra["day"], str(2**60), '["p", "q"]', True]
    assert nearkin("predict", model, path, "--keep", "day,tags", "--json").json[0]["day"] == "2024-02-29"
    assert rows_of(nearkin("predict", model, path, "--keep", "tags"))[0]["tags"] == '["p", "q"]'


def test_without_keep_a_notice_points_to_the_identifier(nearkin, model, new):
    ran = nearkin("predict", model, new)
    assert list(rows_of(ran)[0]) == ["prediction", "p_buys", "p_leaves"]
    assert ran.err.count("--keep id") == 1
    assert "unknown column 'name'" in nearkin("predict", model, new, "--keep", "name").error


@pytest.mark.parametrize("name", ["logistic", "tree", "svm"])
@pytest.mark.parametrize(("positive", "count"), [(None, 20), ("LEAVES", 100), (None, 1000)])
def test_top_gives_the_likeliest_rows_in_order(nearkin, saved, new, name, positive, count):
    model = nk.train(name, X, LABELS)
    scores = -model.decision_function(X) if name == "svm" else model.predict_proba(X)[:, 0]
    options = ["--top", count, *(["--positive", positive] if positive else [])]
    expected = np.argsort(scores if positive else -scores, kind="stable")[:count]
    assert [
        int(row["id"]) for row in rows_of(nearkin("predict", saved(model), new, *options, "--keep", "id"))
    ] == expected.tolist()
    assert rows_of(nearkin("predict", saved(model), new, *options))[0]["row"] == str(expected[0] + 1)


def test_a_regression_has_ranges_and_reasons_in_its_own_unit(nearkin, saved, new):
    model = nk.train("linear", X, VALUES, interval=0.9)
    rows = rows_of(nearkin("predict", saved(model), new, "--top", 5, "--reasons", 4))
    best = int(model.predict(X).argmax())
    assert [float(rows[0][end]) for end in ("low", "high")] == pytest.approx(model.predict_interval(X)[best])
    start, amount = rows[0]["reason_1"].split(" by ")
    assert start == f"a = {X['a'][best]} raises the prediction"
    assert float(amount) == pytest.approx(3 * (X["a"][best] - X["a"].mean()), rel=0.06)
    assert rows[0]["reason_4"] == ""


@pytest.mark.parametrize("name", ["logistic", "boosting", "knn", "svm", "rules"])
def test_reasons_speak_of_the_positive_class_for_any_learner(nearkin, saved, tmp_path, name):
    (tmp_path / "two.csv").write_text("a,b,plan\n2.2,0,y\n-1.5,0,y\n")
    rows = rows_of(nearkin("predict", saved(nk.train(name, X, LABELS)), tmp_path / "two.csv", "--reasons", 1))
    assert [row["reason_1"] for row in rows] == [
        "a = 2.2 raises the chance of buys",
        "a = -1.5 lowers the chance of buys",
    ]


def test_reasons_name_the_words_of_a_text(nearkin, saved, tmp_path):
    notes = X.with_columns(
        note=pl.Series(
            [
                f"{'lovely' if each == 'buys' else 'awful'} service on day {row}"
                for row, each in enumerate(LABELS)
            ]
        )
    )
    notes[["b", "note"]].write_csv(tmp_path / "notes.csv")
    model = saved(nk.train("logistic", notes[["b", "note"]], LABELS))
    [row] = rows_of(nearkin("predict", model, tmp_path / "notes.csv", "--top", 1, "--reasons", 1))
    assert row["reason_1"].startswith("note (with 'lovely'")


def test_sparse_rows_have_reasons_but_no_columns_to_keep(nearkin, saved, tmp_path):
    model = saved(
        nk.LinearRegression().fit(sparse.csr_matrix(np.vstack([np.eye(3), np.zeros(3)])), [1, -5, 2, 0])
    )
    (tmp_path / "new.svm").write_text("0 1:1 2:1\n0 3:2\n")
    rows = rows_of(nearkin("predict", model, tmp_path / "new.svm", "--reasons", 1))
    assert [row["reason_1"] for row in rows] == [
        "x1 = 1 lowers the prediction by 5",
        "x2 = 2 raises the prediction by 4",
    ]
    assert "no named columns" in nearkin("predict", model, tmp_path / "new.svm", "--keep", "all").error


def test_a_model_without_a_summary_compares_with_the_file(nearkin, saved, new, tmp_path):
    model = nk.LogisticRegression().fit(X, LABELS)
    model.schema_ = replace(model.schema_, profile=None)
    [row] = rows_of(nearkin("predict", saved(model), new, "--top", 1, "--reasons", 1))
    assert row["reason_1"].endswith("raises the chance of buys")
    X[:3].write_csv(tmp_path / "few.csv")
    assert "train it again" in nearkin("predict", saved(model), tmp_path / "few.csv", "--reasons", 1).error


def test_what_a_workbook_cannot_hold_is_refused_and_nothing_is_written(
    nearkin, model, new, tmp_path, monkeypatch
):
    output, long = tmp_path / "out.xlsx", with_notes(tmp_path / "long.csv", ["a" * 40_000])
    assert "32,767 characters" in nearkin("predict", model, long, "--keep", "all", "-o", output).error
    monkeypatch.setattr(_xlsx, "_MOST_ROWS", 100)
    assert "at most 99 rows" in nearkin("predict", model, new, "-o", output).error
    assert not output.exists()


def test_a_name_decides_the_separator_and_dates_stay_dates(nearkin, model, tmp_path):
    path = with_notes(tmp_path / "days.csv", ["2024-02-29", "", "2025-01-01"])
    for name in ("out.tsv", "out.xlsx"):
        nearkin("predict", model, path, "--keep", "note", "-o", tmp_path / name)
    assert (tmp_path / "out.tsv").read_text().startswith("note\tprediction\t")
    cells = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0).to_python()
    assert [row[0] for row in cells[1:3]] == [datetime.date(2024, 2, 29), ""]


def test_top_says_when_it_cuts_through_equal_rows(nearkin, saved, new):
    model = nk.DecisionTreeClassifier(max_depth=1).fit(X, LABELS)
    equal = np.sum((chances := model.predict_proba(X)[:, 0]) == chances.max())
    assert f"left out {equal - 5} later rows" in nearkin("predict", saved(model), new, "--top", 5).err


def test_a_model_of_series_has_no_columns_to_give_as_reasons(nearkin, saved, tmp_path):
    rows = pl.DataFrame({"series": [[0.0, 1.0], [5.0, 9.0, 2.0]]})
    rows.write_parquet(tmp_path / "new.parquet")
    model = saved(nk.KNeighborsClassifier(1).fit(rows, ["a", "b"]))
    assert "use nearkin explain" in nearkin("predict", model, tmp_path / "new.parquet", "--reasons", 1).error


def test_a_goal_also_guides_the_selection_of_columns(nearkin, tmp_path):
    X.with_columns(y=LABELS).write_csv(tmp_path / "old.csv")
    nearkin(
        "train", tmp_path / "old.csv", "-l", "logistic", "--select", "--recall", 0.8, "-o", tmp_path / "m.nk"
    )
    assert "average_precision on the folds" in nearkin("show", tmp_path / "m.nk").out
